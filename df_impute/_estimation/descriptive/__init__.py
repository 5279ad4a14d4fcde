"""`mean`, `total`, `proportion`, `quantile` and `corr`."""
