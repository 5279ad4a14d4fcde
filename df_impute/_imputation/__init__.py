"""`impute`: chained equations, from the arguments to the completed frames."""
