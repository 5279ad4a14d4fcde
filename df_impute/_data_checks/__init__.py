"""Look over a loaded frame for what should have been declared, such as a code of -9."""
