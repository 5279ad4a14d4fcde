"""Chained equations on arrays."""
