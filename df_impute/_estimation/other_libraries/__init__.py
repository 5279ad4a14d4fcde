"""`pool` and `pool_test`: the results of statsmodels, linearmodels, lifelines and scipy."""
