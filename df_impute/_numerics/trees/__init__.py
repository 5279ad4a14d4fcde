"""One tree engine, on histograms of binned predictors."""
