"""Weights, strata, PSUs and replicates: sampling variances and their degrees of freedom."""
