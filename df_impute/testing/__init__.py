"""Hypothesis strategies for questionnaires and their answers. Needs ``df_impute[testing]``."""

from df_impute.testing.answers import frames
from df_impute.testing.questionnaires import schemas

__all__ = ["frames", "schemas"]
