"""The default method, "auto". Other methods borrow its linear index."""
