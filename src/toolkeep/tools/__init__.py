"""Tools, catalogs and their differences, calls, syntaxes, and running a call."""
