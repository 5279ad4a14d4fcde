"""What is decided once, for all chains: roles, predictors, blocks and the order of visits."""
