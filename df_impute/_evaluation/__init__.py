"""`ampute`, `evaluate` and `variable_importance`: hide known values, and score the methods."""
