"""`missingness`: counts and patterns of missing cells, and Little's test."""
