"""A quick slice of the coverage studies, and draws that fit an analysis model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.validity import estimands, published
from benchmarks.validity.study import simulate

STUDIES = {study.name: study for study in published.studies()}


@pytest.mark.parametrize("name", ["ds1, strong MAR", "interactions"])
def test_the_default_covers_and_an_overconfident_method_would_not(name):
    study = STUDIES[name]
    table = simulate(study, {"auto": "auto", "cart": "cart"}, 80, study.truth(400_000))
    coverage = table.groupby("method").coverage.mean()
    # The mean of nine coverages over 80 runs has a standard error of about 1.3.
    assert coverage["cart"] < 91 < coverage["auto"] < 99


def slopes(imputed, outcome, logistic=False):
    def fit(d):
        terms = {"x": d.x, "z": d.z, "x:z": d.x * d.z}
        return estimands.slopes(d[outcome].to_numpy(float), terms, logistic=logistic)

    return np.mean([[estimate for estimate, _ in fit(d).values()] for d in imputed], axis=0)


@pytest.fixture
def covariates():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 5000))
    linear = 0.5 * x + 0.5 * z + x * z
    outcomes = {"y": linear + rng.normal(size=5000), "ill": rng.random(5000) < expit(linear)}
    holes = {
        "x": pd.Series(x).mask(rng.random(5000) < 0.3),
        "z": pd.Series(z).mask(rng.random(5000) < 0.3),
    }
    return pd.DataFrame(outcomes | holes)


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        ("y", {}),
        ("y", {"analysis": "y ~ x * z", "method": "pmm"}),
        ("y", {"analysis": "y ~ poly(x, 2) + x:z + z"}),
        ("ill", {"analysis": "ill ~ x * z"}),
    ],
)
def test_draws_keep_an_interaction_of_incomplete_covariates(covariates, outcome, options):
    imputed = covariates[[outcome, "x", "z"]].mi.impute(m=4, seed=1, **options)
    tolerance = 0.15 if outcome == "ill" else 0.06
    assert slopes(imputed, outcome, outcome == "ill") == pytest.approx([0.5, 0.5, 1], abs=tolerance)


def test_plain_matching_loses_that_interaction(covariates):
    imputed = covariates[["y", "x", "z"]].mi.impute(m=2, seed=1, method="pmm")
    assert slopes(imputed, "y")[2] < 0.7
