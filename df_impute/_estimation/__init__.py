"""Estimates under the sample design, pooled over the imputations, and tests of them."""
