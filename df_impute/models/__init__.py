"""Two models of their own, on arrays: missing-indicator regression and the response probit."""
