"""Models of an outcome, stated or found, and draws that are compatible with them."""
