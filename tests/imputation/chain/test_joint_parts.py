"""The parts of a known total, and the dummies of one answer, are drawn together."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

BILLS = ["power", "gas", "oil"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def homes(rng):
    """Oil heats most homes in the north, and few in the south."""
    north = rng.random(2000) < 0.4
    has_oil = rng.random(2000) < np.where(north, 0.6, 0.03)
    amounts = np.round(rng.lognormal(6.5, 0.5, (3, 2000)))
    frame = pd.DataFrame({"north": north, "power": amounts[0]})
    frame = frame.assign(gas=amounts[1] * ~has_oil, oil=amounts[2] * has_oil)
    return frame.assign(total=frame[BILLS].sum(axis=1))


@pytest.mark.parametrize("method", ["auto", "pmm"])
@pytest.mark.parametrize("all_at_once", [True, False])
def test_zeros_signs_and_shares_stay_right(homes, rng, method, all_at_once):
    holes = np.broadcast_to(rng.random((2000, 1 if all_at_once else 3)) < 0.4, (2000, 3))
    frame = homes.assign(**homes[BILLS].mask(holes))
    survey = frame.mi.declare(derived={"total": "power + gas + oil"})
    done = pd.concat(list(survey.impute(m=4, seed=1, method=method)))
    assert (done[BILLS].sum(axis=1) == done.total).all()
    assert (done[BILLS] >= 0).all(axis=None)
    assert (done[BILLS] % 1 == 0).all(axis=None)
    if method == "auto":  # which alone heeds answers that never meet
        assert ((done.gas > 0) != (done.oil > 0)).all()
    for summary in (lambda x: (x == 0).mean(), lambda x: x.mean() / 700):
        drawn, true = (x.groupby("north")[BILLS].agg(summary) for x in (done, homes))
        assert (drawn - true).abs().max(axis=None) < 0.07  # four times its noise


def test_a_difference_with_cents_keeps_its_bounds(rng):
    gross = np.round(rng.lognormal(8, 0.4, 800), 2)
    tax = np.round(gross * rng.uniform(0.1, 0.4, 800), 2)
    full = pd.DataFrame({"gross": gross, "tax": tax, "net": np.round(gross - tax, 2)})
    frame = full.assign(**full[["gross", "tax"]].where(pd.Series(rng.random(800) < 0.7), axis=0))
    survey = frame.mi.declare(derived={"net": "gross - tax"}, rules=["tax <= 0.4 * gross + 1"])
    done = survey.impute(m=1, seed=1)[0]
    assert (done.gross - done.tax - done.net).abs().max() < 0.005
    assert (done.tax / done.gross).between(0.08, 0.401).all()
    assert (done.tax / done.gross).mean() == pytest.approx(0.25, abs=0.015)


@pytest.fixture
def items(rng):
    scores = rng.normal(size=(800, 1)) + rng.normal(size=(800, 5))
    return pd.DataFrame(np.clip(np.round(scores + 3.5), 1, 6)).add_prefix("q")


@pytest.mark.parametrize("declared", [{}, {"ordinal": [f"q{i}" for i in range(5)]}])
def test_items_of_a_true_score_stay_on_their_scale(items, rng, declared):
    frame = items.mask(rng.random(items.shape) < 0.2).assign(score=items.sum(axis=1))
    survey = frame.mi.declare(derived={"score": " + ".join(items)}, **declared)
    done = survey.impute(m=1, seed=1)[0]
    assert (done[list(items)].sum(axis=1) == done.score).all()
    assert done[list(items)].isin(range(1, 7)).all(axis=None)


@pytest.mark.parametrize(
    ("score", "formula", "words"),
    [
        (lambda x: x.sum(axis=1), "q0 + q1 + q2 + q3 + q4", "answered parts alone"),
        (lambda x: x.sum(axis=1), "total(q0, q1, q2, q3, q4)", "answered parts alone"),
        (lambda x: (5 * x.mean(axis=1)).round(), "q0 + q1 + q2 + q3 + q4", "scaled up"),
        (lambda x: x.mean(axis=1), "(q0 + q1 + q2 + q3 + q4) / 5", "scaled up"),
    ],
)
def test_a_score_made_over_holes_is_refused(items, rng, score, formula, words):
    items = items.mask(rng.random(items.shape) < 0.03)
    survey = items.assign(score=score(items)).mi.declare(derived={"score": formula})
    with pytest.raises(dfi.DataError, match=f"'score' is the .*{words}"):
        survey.impute(m=1)


def test_a_part_that_is_mostly_zero_is_no_sum_over_holes(homes):
    frame = homes.assign(oil=homes.oil.mask((homes.index < 12) & (homes.oil == 0)))
    done = frame.mi.declare(derived={"total": "power + gas + oil"}).impute(m=1)[0]
    assert done.oil.equals(homes.oil)


@pytest.mark.parametrize("dtype", [float, "boolean"])
@pytest.mark.parametrize("all_at_once", [True, False])
def test_dummies_add_up_to_one_and_keep_their_relation(rng, dtype, all_at_once):
    x = rng.normal(size=2000)
    job = np.digitize(x + rng.normal(size=2000), [-1.5, -0.5, 0, 0.5, 2.5])
    full = pd.get_dummies(job, prefix="job").astype(dtype)
    holes = np.broadcast_to(rng.random((2000, 1 if all_at_once else 6)) < 0.3, full.shape)
    frame = full.mask(holes).assign(x=x, other=rng.integers(2, size=2000))
    done = pd.concat(list(frame.mi.impute(m=4, seed=1)))
    dummies = done[list(full)].astype(float)
    assert (dummies.sum(axis=1) == 1).all()
    assert dummies.mean().tolist() == pytest.approx(full.astype(float).mean().tolist(), abs=0.025)
    drawn_job = dummies.to_numpy().argmax(axis=1)
    assert done.x.corr(pd.Series(drawn_job, done.index)) == pytest.approx(
        np.corrcoef(x, job)[0, 1], abs=0.025
    )


def test_a_flag_for_the_holes_is_not_one_of_the_dummies(rng):
    holes = rng.random(300) < 0.2
    dummies = pd.get_dummies(rng.integers(3, size=300), prefix="job").astype(float)
    frame = dummies.where(pd.Series(~holes), axis=0).assign(job_missing=holes * 1)
    assert (frame.mi.impute(m=1, seed=1)[0][list(dummies)].sum(axis=1) == 1).all()


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
def test_ordinal_parts_beside_a_negative_one_among_many_predictors(rng):
    frame = pd.DataFrame(rng.normal(size=(120, 25))).add_prefix("x")
    frame["a"] = rng.integers(-100, 100, 120)
    frame[["b", "c"]] = rng.integers(1, 4, (120, 2)).astype(float)
    frame["sum"] = frame.a + frame.b + frame.c
    frame.loc[:29, ["b", "c"]] = np.nan
    done = frame.mi.declare(derived={"sum": "a + b + c"}, ordinal=["b", "c"]).impute(m=1)[0]
    assert (done.a + done.b + done.c == done["sum"]).all()
