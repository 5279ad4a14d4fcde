"""Linear and generalised linear models on arrays."""
