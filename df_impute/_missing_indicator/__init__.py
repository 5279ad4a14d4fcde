"""`missing_indicator`: average the regressions between complete cases and filled-in data."""
