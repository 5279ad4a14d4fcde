"""Cox, Kaplan-Meier, predictions and effects, against survey, survival and marginaleffects."""

import json
from functools import cache

import numpy as np
import pytest
from estimation.reference import effects_cases as cases

FROM_R = json.loads((cases.HERE / "effects.json").read_text())


@cache
def imputed(design):
    return cases.imputations(cases.frozen_data(), design)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("design", "name"), [(design, name) for design in FROM_R for name in FROM_R[design]]
)
def test_agrees_with_r(design, name):
    results = cases.CASES[name](imputed(design))
    for column, theirs in FROM_R[design][name].items():
        ours = np.concatenate([getattr(each.pooled, column) for each in results])
        assert ours == pytest.approx(theirs, rel=1e-6)
