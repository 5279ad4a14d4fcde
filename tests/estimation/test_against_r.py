"""Every estimator under every design, against frozen results of survey, mice, mitml and plm."""

import json
from functools import cache

import pytest
from estimation.reference import analysis_cases as cases

FROM_R = json.loads((cases.HERE / "analysis.json").read_text())
# R finds these maxima by Fisher scoring, which stops at about seven digits.
ITERATIVE = ("probit", "negative_binomial")


@cache
def imputed(design):
    return cases.imputations(cases.frozen_data(), design)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("design", "name"),
    [
        (design, name)
        for design in ["none", "panel", *cases.DESIGNS]
        for name in cases.cases(design)
    ],
)
def test_agrees_with_r(design, name):
    limit = 1e-8 if design == "none" and name not in ITERATIVE else 1e-6
    assert cases.gap(cases.cases(design)[name](imputed(design)), FROM_R[design][name]) < limit
