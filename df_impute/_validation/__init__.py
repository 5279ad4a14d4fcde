"""Check a frame against its declared schema, through pandera."""
