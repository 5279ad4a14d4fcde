"""Impute a synthetic survey, and print a pooled regression table."""

import df_impute as dfi

frame = dfi.datasets.household_survey(2000).data  # a plain pandas frame with holes

survey = frame.mi.declare(
    ids=["person", "pay_band"],
    filters={"pay": "employed == 'yes'", "cigarettes": "smokes == 'yes'"},
    derived={"bmi": "weight / (height / 100) ** 2"},
    weights="w",
    strata="region",
    psu="area",
)
print(survey.impute(m=15, seed=1).regress("np.log(pay) ~ age + education + sex"))
