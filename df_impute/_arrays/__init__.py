"""A frame as plain arrays: columns, their levels, and groups of rows."""
