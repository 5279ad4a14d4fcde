"""Design-based estimates and pooling, on arrays."""
