"""Ratios, inequality, tables and design effects under every design, against frozen results of R."""

import json
from functools import cache

import numpy as np
import pytest
from estimation.reference import analysis_cases, estimator_cases

FROM_R = json.loads((analysis_cases.HERE / "estimators.json").read_text())
pytestmark = [
    pytest.mark.filterwarnings("error::df_impute.ImputationWarning"),
    pytest.mark.parametrize("design", analysis_cases.DESIGNS),
]
data = cache(estimator_cases.data)


def test_pooled_estimates(design):
    imputed = analysis_cases.imputations(data(), design)
    gaps = {
        name: analysis_cases.gap(case(imputed), FROM_R[design][name])
        for name, case in estimator_cases.POOLED.items()
    }
    assert not {name: gap for name, gap in gaps.items() if not gap < 1e-6}


def test_complete_data(design):
    first = data().query("imputation == 1")
    survey = first.mi.declare(**analysis_cases.declarations(design, first.columns))
    gaps = {
        name: analysis_cases.gap(np.array(case(survey)), FROM_R[design][name])
        for name, case in estimator_cases.OF_THE_FIRST_FRAME.items()
    }
    assert not {name: gap for name, gap in gaps.items() if not gap < 1e-6}
