"""Examples, and their splits."""
