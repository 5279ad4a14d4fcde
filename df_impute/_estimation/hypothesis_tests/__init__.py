"""`test` and `contrast`: linear hypotheses, pooled joint tests and two-way tables."""
