"""Files to rows, and rows to examples. Each form is recognised by its content."""
