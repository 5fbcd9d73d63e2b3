"""Models for stock runtimes."""
