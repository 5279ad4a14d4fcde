"""Draws that fit a mixed model, a Cox model or several formulas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import expit

import df_impute as dfi
from benchmarks.relations_studies import last_slope, log_hazard_ratio, unit_slopes


def arrays(frame):
    return {name: frame[name].to_numpy().astype(float) for name in frame.columns}


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    z, own = rng.normal(size=(2, 5000))
    x = 0.5 * z + 0.87 * own
    death, end = rng.exponential(np.exp(-2 * x - 0.5 * z)), rng.exponential(2, 5000)
    full = pd.DataFrame({"time": np.minimum(death, end), "died": 1.0 * (death <= end), "z": z})
    full = full.assign(x=x, site=rng.integers(3, size=5000))
    return full, full.assign(x=full.x.mask(rng.random(5000) < expit(0.7 * z - 0.4)))


def hazard(frames):
    return np.mean([log_hazard_ratio(("x", "z"), arrays(frame))[0] for frame in frames])


@pytest.mark.parametrize(
    ("schema", "options"),
    [
        ({"survival": ("time", "died")}, {}),
        ({"survival": ("time", "died")}, {"by": "site"}),
        ({}, {"analysis": "Surv(time, died == 1) ~ x + z + strata(site)"}),
    ],
)
def test_a_hazard_ratio_is_kept(cohort, schema, options):
    full, frame = cohort
    imputed = pl.from_pandas(frame).mi.declare(**schema).impute(m=3, seed=1, **options)
    assert hazard(imputed) == pytest.approx(hazard([full]), rel=0.04)


def test_it_is_lost_without_the_declaration(cohort):
    full, frame = cohort
    assert hazard(frame.mi.impute(m=2, seed=1)) != pytest.approx(hazard([full]), rel=0.04)


def test_holes_in_the_time_and_the_event(cohort):
    full, frame = cohort
    gone = np.random.default_rng(1).random((2, 5000)) < 0.15
    frame = frame.assign(time=frame.time.mask(gone[0]), died=frame.died.mask(gone[1]))
    imputed = frame.mi.declare(survival=("time", "died")).impute(m=3, seed=1)
    assert imputed[0].time.min() >= 0
    assert hazard(imputed) == pytest.approx(hazard([full]), rel=0.06)


@pytest.fixture(scope="module")
def schools():
    rng = np.random.default_rng(0)
    school = np.arange(8000) // 20
    level, slope, w = rng.normal(size=(3, 400))[:, school]
    x, error = rng.normal(size=(2, 8000))
    y = 0.5 * level + 0.5 * w + (0.5 + 0.4 * slope + 0.5 * w) * x + error
    full = pd.DataFrame({"school": school, "w": w, "x": x, "y": y})
    holes = {"x": rng.random(8000) < 0.3, "w": (rng.random(400) < 0.3)[school]}
    return full, full.assign(**{name: full[name].mask(gone) for name, gone in holes.items()})


def test_covariates_of_pupils_and_of_schools_fit_a_mixed_model(schools):
    def effects(frame):
        d = arrays(frame)
        slopes, noise = unit_slopes(d, 20)
        w, means = d["w"][::20], d["y"].reshape(-1, 20).mean(axis=1)
        return slopes.var() - noise.mean(), last_slope(slopes, w)[0], last_slope(means, w)[0]

    full, frame = schools
    imputed = frame.mi.impute(m=3, seed=1, analysis="y ~ x * w + (1 + x | school)")
    assert imputed.schema.group == "school"
    assert (imputed[0].groupby("school").w.nunique() == 1).all()
    kept = np.mean([effects(done) for done in imputed], axis=0)
    assert kept == pytest.approx(effects(full), abs=0.045)


def test_a_loaded_run_resumes_as_a_longer_one(schools, tmp_path):
    frame, options = schools[1][:1000], {"m": 1, "seed": 1, "analysis": ["y ~ w + (x | school)"]}
    frame.mi.impute(iterations=5, **options).save(tmp_path / "run.dfi")
    resumed = dfi.load(tmp_path / "run.dfi").resume(2)
    pd.testing.assert_frame_equal(resumed[0], frame.mi.impute(iterations=7, **options)[0])


def test_two_formulas_in_any_order():
    rng = np.random.default_rng(0)
    x, z, error = rng.normal(size=(3, 5000))
    y = x + x * z + error
    frame = pd.DataFrame({"x": x, "z": z, "y": y, "ill": rng.random(5000) < expit(y * z / 2)})
    frame = frame.assign(**{name: frame[name].mask(rng.random(5000) < 0.25) for name in "xzy"})
    imputed = frame.mi.impute(m=3, seed=1, analysis=["y ~ x * z", "ill ~ y * z"])
    assert imputed.regress("y ~ x * z").to_frame().estimate.iloc[-1] == pytest.approx(1, abs=0.06)
    logistic = imputed.regress("ill ~ y * z", family="logit").to_frame()
    assert logistic.estimate.iloc[-1] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"analysis": "z ~ (x | site / died)"}, "random effects of one column"),
        ({"analysis": "z ~ (x | sight)"}, "sight"),
        ({"analysis": "Surv(time, died) ~ x + (1 | site)"}, "not for 'cox'"),
        ({"analysis": "Surv(time, died) ~ x", "family": "poisson"}, "Leave out family"),
        ({"analysis": "Surv(time, died) ~ z + strata(x > 0)"}, "needs a value in every row"),
        ({"analysis": "Surv(time, died > 1) ~ x"}, "No row has an observed event"),
        ({"analysis": ["z ~ x", "z ~ site"]}, "two models of 'z'"),
        ({"analysis": ["z ~ x", "x ~ z"]}, "terms of each other"),
        ({"analysis": 3}, "is a formula"),
    ],
)
def test_what_cannot_be_done_is_refused(cohort, options, message):
    with pytest.raises((dfi.SchemaError, dfi.DataError), match=message):
        cohort[1][:300].mi.impute(m=1, **options)
