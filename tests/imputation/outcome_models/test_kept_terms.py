"""`regress` tells of the terms that imputing has shrunk, and of no others."""

import ast
import warnings

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi


def frame(incomplete, share=0.3, noise=0, product=1.0):
    rng = np.random.default_rng(0)
    x, z, w, error = rng.normal(size=(4, 1000))
    data = pd.DataFrame(rng.normal(size=(1000, noise))).add_prefix("noise")
    data = data.assign(x=x, z=z, w=w, arm=rng.integers(2, size=1000))
    data["y"] = x + z + product * x * z + error
    data["count"] = rng.poisson(np.exp(0.3 * w))
    return data.assign(**{n: data[n].mask(rng.random(1000) < share) for n in incomplete})


def said(imputed, formula, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        imputed.regress(formula, **options)
    return " ".join(str(w.message) for w in caught if "without regard" in str(w.message))


@pytest.mark.parametrize(
    ("data", "options", "formula", "term"),
    [
        (frame("x"), {"method": "pmm"}, "y ~ x * z", "x:z"),
        (frame("y"), {"method": "pmm"}, "y ~ z * x", "z:x"),
        (frame("x"), {}, "y ~ z + bs(x, df=4) : w", "bs(x, df=4):w"),
        (frame("x"), {}, "y ~ x * z * w", "x:z:w"),
        (frame("x"), {"analysis": "y ~ x + z"}, "y ~ x + z + I(x * z)", "I(x * z)"),
        (frame("x"), {"analysis": "y ~ x * z"}, "y ~ x * z + I(x**2)", "I(x ** 2)"),
        (frame("y", noise=20, product=0.18), {}, "y ~ x * z", "x:z"),
    ],
)
def test_a_lost_term_is_named_with_a_remedy_that_works(data, options, formula, term):
    message = said(data.mi.impute(m=5, seed=1, **options), formula)
    assert repr(term) in message
    analysis = ast.literal_eval(message.partition("analysis=")[2].rstrip("."))
    assert not said(data.mi.impute(m=2, seed=1, **options | {"analysis": analysis}), formula)


@pytest.mark.parametrize(
    ("data", "options", "formula"),
    [
        (frame("x"), {}, "y ~ x * z"),
        (frame("xyz"), {}, "y ~ center(z) * scale(x)"),
        (frame("x", product=0), {}, "y ~ x * z + I(x**2)"),
        (frame("x"), {"method": "pmm"}, "y ~ I(2 * x) + np.exp(z) + C(arm)"),
        (frame("x"), {"method": "pmm"}, "y ~ x + z * w"),
        (frame("x", share=0.02), {"method": "pmm"}, "y ~ x * z"),
        (frame("x"), {"method": "pmm", "by": "arm"}, "y ~ x * arm"),
        (frame("y", product=0.12), {}, "y ~ x * z"),
        (frame("y", noise=20), {}, "y ~ x * z"),
        (frame("x"), {"analysis": "y ~ bs(x, df=4) * z"}, "y ~ poly(x, 2) * z"),
    ],
)
def test_no_false_alarm(data, options, formula):
    assert not said(data.mi.impute(m=5, seed=1, **options), formula)


def test_the_remedy_has_the_family_and_the_other_formulas():
    imputed = frame("x").mi.impute(m=2, seed=1, analysis="y ~ x * z")
    assert "analysis=['y ~ x * z', 'count ~ x * w']" in said(imputed, "count ~ x * w")
    assert "family='poisson'" in said(imputed, "count ~ x * w", family="poisson")


def test_the_record_survives_a_pipe_and_a_file(tmp_path):
    imputed = frame("x").mi.impute(m=2, seed=1, method="pmm")
    for each in (imputed, imputed.pipe(lambda d: d.assign(more=1.0))):
        each.save(tmp_path / "run.dfi")
        assert "'x:z'" in said(dfi.load(tmp_path / "run.dfi"), "y ~ x * z")


def test_imputations_made_elsewhere_are_not_judged():
    frames = list(frame("x").mi.impute(m=2, seed=1, method="pmm"))
    assert not said(dfi.MultiplyImputed.from_frames(frames), "y ~ x * z")
