"""Examples: reading, checking, splitting and generating them."""
