"""Calibrated estimates against frozen results of survey and mitools. The margins are imputed."""

import json
from functools import cache

import numpy as np
import pytest
from estimation.reference import analysis_cases
from estimation.reference import calibration_cases as cases

import df_impute as dfi

FROM_R = json.loads((cases.HERE / "calibration.json").read_text())


@cache
def imputed(design):
    long = analysis_cases.frozen_data()
    frames = [frame.reset_index(drop=True) for _, frame in long.groupby("imputation")]
    declared = {"weights": "w"} | analysis_cases.declarations(design, long.columns)
    return dfi.MultiplyImputed.from_frames(frames, **declared)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("design", "method"), [(design, method) for design in FROM_R for method in FROM_R[design]]
)
def test_agrees_with_r(design, method):
    calibrated = cases.METHODS[method](imputed(design))
    for name, estimator in cases.ESTIMATORS.items():
        ours = estimator(calibrated).pooled
        theirs = FROM_R[design][method][name]
        np.testing.assert_allclose(ours.estimate, theirs["estimate"], rtol=1e-6, err_msg=name)
        np.testing.assert_allclose(ours.std_error, theirs["std_error"], rtol=1e-6, err_msg=name)
