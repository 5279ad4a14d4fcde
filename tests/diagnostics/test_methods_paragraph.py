"""The paragraph tells of each option that changes the draws or their analysis."""

import numpy as np
import pandas as pd
import pytest

from df_impute._display import figure_style

pytestmark = pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")


@pytest.fixture
def trial(monkeypatch):
    monkeypatch.setattr(figure_style, "find_spec", lambda name: None)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "months": rng.exponential(size=200)})
    frame = frame.assign(died=rng.integers(2, size=200), arm=rng.choice(["a", "b"], 200))
    frame.loc[:30, "x"] = None
    return frame.mi.declare(survival=("months", "died"))


def methods(survey, **options):
    return survey.impute(m=2, seed=1, iterations=2, **options).report().methods


def test_a_declared_survival_outcome_is_told_only_where_it_shaped_the_draws(trial):
    declared = "a Cox model of months and died"
    assert declared in methods(trial)
    assert declared not in methods(trial, exclude="months")
    stated = methods(trial, analysis=["Surv(months, died) ~ x"])
    assert "compatible with the model Surv(months, died) ~ x." in stated
    assert declared not in stated


def test_groups_and_calibration_are_told(trial):
    text = methods(trial.calibrate({"arm": {"a": 10, "b": 30}}), by="arm")
    assert "each of the 2 groups of arm" in text
    assert "calibrated to arm" in text
