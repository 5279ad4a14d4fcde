"""`suggest_filters`: find the skip rules that the data show."""
