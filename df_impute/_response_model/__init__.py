"""`response_model`: a Bayesian probit of who took part, whose covariates may be missing."""
