"""A quick slice of the coverage studies, and draws that fit an analysis model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from benchmarks.validity import estimands, hard_cases, published
from benchmarks.validity.study import arrays, simulate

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


def test_near_copies_in_a_stated_model_keep_their_relation_to_its_outcome():
    study = next(study for study in hard_cases.studies() if study.name == "near-copies")
    full, holes = study.sample(np.random.default_rng(0), 6000)
    frame = full.assign(**{name: full[name].mask(gone) for name, gone in holes.items()})
    for analysis in (None, "x1 ~ y + band", "x1 ~ y + I(y**2)"):
        done = frame.mi.impute(m=1, seed=1, analysis=analysis)[0]
        assert done.y.corr(done.x1) == pytest.approx(full.y.corr(full.x1), abs=0.02)


def test_bends_that_selection_makes_are_not_taken_for_an_analysis_model():
    study = next(study for study in hard_cases.studies() if study.name == "poor overlap")
    for run in range(20):
        assert not study.draw(run)[1].mi.impute(m=1)._completed.run.notes


@pytest.mark.parametrize("name", ["weak product", "covariate missing by outcome"])
def test_a_weak_product_is_found_and_kept(name):
    study = next(study for study in hard_cases.studies() if study.name == name)
    full, holes = study.sample(np.random.default_rng(0), 8000)
    frame = full.assign(**{column: full[column].mask(gone) for column, gone in holes.items()})
    imputed = frame.mi.impute(m=3, seed=1)
    assert "terms found" in imputed._completed.run.notes["y"]
    found = np.mean([study.estimands(arrays(done))["x1:x2"][0] for done in imputed])
    assert found == pytest.approx(study.estimands(arrays(full))["x1:x2"][0], abs=0.03)
