"""Synthetic surveys with known truth, for the manual and for tests. No real person is in them."""

from df_impute.datasets.household import household_survey
from df_impute.datasets.life_course import life_course_survey

__all__ = ["household_survey", "life_course_survey"]
