"""What users call. Each method checks its arguments, calls down and wraps the result."""
