"""Examples and tools from the files that users have."""
