"""`regress`: one fit in each completed frame, and comparisons of whole models."""
