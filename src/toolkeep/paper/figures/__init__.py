"""The figures and tables that compare a sweep's runs."""
