"""Synthetic surveys with known truth, for the manual and for tests. No real person is in them."""

from df_impute.datasets.household import household_survey

__all__ = ["household_survey"]
