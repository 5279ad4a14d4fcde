"""Imputation methods. Each takes a `Task` and returns a function that draws."""
