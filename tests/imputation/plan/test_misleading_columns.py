"""Columns that would mislead a model, or freeze a chain, if they were taken at face value."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

METHODS = ["auto", "pmm", "cart"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.filterwarnings("ignore:Some values look like codes")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("wild", [1e9, -12345.0, 1e200])
def test_one_wild_value_leaves_the_relation_whole(method, column, wild, rng):
    x = rng.normal(size=2000)
    full = pd.DataFrame({"x": x, "y": x + 0.5 * rng.normal(size=2000), "z": rng.normal(size=2000)})
    frame, holes = full.copy(), np.arange(2000) >= 1400
    frame.loc[0, column], frame.loc[holes, "y"] = wild, np.nan
    drawn = frame.mi.impute(m=1, seed=1, method=method)[0][holes]
    tame = drawn[drawn.y != wild]
    assert len(tame) > 590
    assert tame.y.corr(tame.x) == pytest.approx(full.y.corr(full.x), abs=0.05)
    assert tame.y.std() == pytest.approx(full.y.std(), rel=0.1)


def notes(frame):
    return frame.mi.impute(m=1, seed=1)._completed.run.notes


def test_wild_values_are_reported_and_long_tails_are_not(rng):
    frame = pd.DataFrame({"y": np.where(np.arange(5000) % 9, rng.normal(size=5000), np.nan)})
    frame["rare"] = np.where(np.arange(5000) < 3, rng.uniform(1e4, 1e5, 5000), 0)
    frame["skewed"], frame["heavy"] = rng.lognormal(0, 1.5, 5000), rng.standard_t(3, 5000)
    frame["height"] = np.where(np.arange(5000) == 77, 17_000, rng.normal(170, 9, 5000))
    assert [name for name, note in notes(frame).items() if "wild" in note] == ["height"]


@pytest.mark.parametrize("count", [4, 60])
@pytest.mark.parametrize("evidence", ["staff", "listed"])
def test_giants_that_another_column_bears_out_keep_their_size(count, evidence, rng):
    giant = np.arange(4000) < count
    staff = rng.lognormal(2, 0.3, 4000) * np.where(giant, 500, 1)
    turnover = staff * rng.lognormal(4, 0.1, 4000)
    frame = pd.DataFrame({"staff": staff, "listed": giant, "turnover": turnover})
    frame.loc[::4, "turnover"] = np.nan
    frame = frame[[evidence, "turnover"]]
    assert not notes(frame)
    totals = [done.turnover.sum() for done in frame.mi.impute(m=5, seed=1)]
    assert np.mean(totals) == pytest.approx(turnover.sum(), rel=0.15)


@pytest.mark.parametrize("identity", ["ratio", "sum"])
def test_an_identity_that_nobody_declared_is_drawn_as_a_block(identity, rng):
    a, b, c = rng.normal([[170], [80], [50]], [[9], [15], [12]], size=(3, 2000))
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "other": b + rng.normal(0, 20, 2000)})
    frame["whole"] = b / (a / 100) ** 2 if identity == "ratio" else a + b + c
    frame.loc[:499, ["a", "b", "whole"]] = np.nan
    frame.loc[400:700, "other"] = np.nan  # so that every sweep draws anew
    early, late = (frame.mi.impute(m=1, seed=1, iterations=n) for n in (4, 5))
    assert early._completed.run.notes["whole"].endswith("a, b, whole")
    assert early[0].b[:500].corr(late[0].b[:500]) < 0.5  # frozen chains give 0.99
    done = late[0][:500]
    implied = done.b / (done.a / 100) ** 2 if identity == "ratio" else done.a + done.b + done.c
    assert implied.corr(done.whole) > 0.99


def test_a_zero_weight_for_the_unexamined_does_not_predict_them(rng):
    interview, absent = rng.lognormal(10, 0.8, 6000) + 4000, np.arange(6000) < 400
    examination = np.where(absent, 0, interview * rng.normal(1.05, 0.02, 6000))
    mass = np.where(absent, np.nan, rng.normal(80, 20, 6000))
    frame = pd.DataFrame({"interview": interview, "examination": examination, "mass": mass})
    means = [done.mass[absent].mean() for done in frame.mi.impute(m=10, seed=1)]
    assert means == pytest.approx([80] * 10, abs=4)


@pytest.mark.filterwarnings("ignore:.*never observed in a large group")
def test_zero_earnings_still_predict_tax(rng):
    earnings = np.where(np.arange(3000) < 700, 0, rng.uniform(800, 4000, 3000))
    tax = np.where(earnings > 0, 0.2 * earnings + rng.normal(0, 30, 3000), np.nan)
    frame = pd.DataFrame({"earnings": earnings, "yearly": 12 * earnings, "tax": tax})
    assert frame.mi.impute(m=1, seed=1)[0].tax[:700].mean() < 100


@pytest.mark.filterwarnings("ignore:.*never observed in a large group")
def test_an_age_of_zero_still_predicts(rng):
    age = rng.integers(0, 18, 3000)
    height = np.where(age == 0, np.nan, 70 + 6 * age + rng.normal(0, 3, 3000))
    done = pd.DataFrame({"age": age, "height": height}).mi.impute(m=1, seed=1)[0]
    assert done.height[age == 0].mean() == pytest.approx(70, abs=2)


def test_a_filter_and_its_follow_up_are_no_block(rng):
    has = rng.random(1000) < 0.5
    frame = pd.DataFrame({"has": has * 1.0, "x": rng.normal(size=1000)})
    frame["amount"] = np.where(has, rng.integers(1, 3, 1000) + 20, np.nan)
    frame.loc[:99, ["has", "amount"]] = np.nan
    schema = dfi.Schema(filters={"amount": "has == 1"}, skip_values={"amount": 0})
    assert not frame.mi.declare(schema).impute(m=1, seed=1)._completed.run.notes


@pytest.mark.parametrize("method", METHODS)
def test_a_rare_group_keeps_its_donors_in_a_large_frame(method, rng):
    rare, x = np.arange(150_000) % 1000 == 0, rng.normal(size=150_000)
    holes = rare & (rng.random(150_000) < 0.4)
    y = 0.5 * x + 8 * rare + rng.normal(0, 0.3, 150_000)
    frame = pd.DataFrame({"rare": rare, "x": x, "y": np.where(holes, np.nan, y)})
    for done in frame.mi.impute(m=3, seed=1, method=method):
        assert (done.y - y)[holes].mean() == pytest.approx(0, abs=0.25)
        assert done.y[holes].nunique() > 20


def test_a_rare_combination_keeps_its_donors_too(rng):
    a, b, c = rng.integers(7, size=(3, 200_000))
    cell = (a == 0) & (b == 0) & (c == 0)
    holes, y = cell & (rng.random(200_000) < 0.3), rng.normal(size=200_000) + 3 * cell
    frame = pd.DataFrame({"a": a, "b": b, "c": c}, dtype="category")
    imputed = frame.assign(y=np.where(holes, np.nan, y)).mi.impute(m=3, seed=1)
    assert np.mean([done.y[holes].mean() for done in imputed]) == pytest.approx(3, abs=0.3)


def test_an_unrelated_curve_does_not_hide_a_product(rng):
    a, b, age, noise, other = rng.normal(size=(5, 2000))
    frame = pd.DataFrame({"a": a, "b": b, "age": age, "y": a + b + a * b + noise})
    frame["mood"] = other - 1.5 * age**2
    frame.loc[:399, "a"] = frame.loc[300:699, "b"] = np.nan
    assert "terms found" in notes(frame)["y"]


@pytest.mark.parametrize("column", ["y", "b"])
def test_a_wild_value_does_not_spoil_a_found_model(column, rng):
    a, b, noise = rng.normal(size=(3, 3000))
    full = pd.DataFrame({"a": a, "b": b, "y": a + b + a * b + noise})
    frame = full.assign(a=np.where(full.index < 1000, np.nan, a))
    frame.loc[2999, column] = 123_456.0
    done = frame.mi.impute(m=1, seed=1)[0][:1000]
    assert done.a.corr(done.y) == pytest.approx(full.a.corr(full.y), abs=0.1)


def test_a_tiny_block_is_drawn_anew_in_later_sweeps_and_stays_close(rng):
    x = rng.normal(size=1000)
    frame = pd.DataFrame({"a": x, "b": x + rng.normal(0, 0.1, 1000), "c": rng.normal(size=1000)})
    frame.loc[:19, "a"] = frame.loc[17:59, "b"] = frame.loc[500:599, "c"] = np.nan
    sweeps = pd.concat([frame.mi.impute(m=1, seed=1, iterations=n)[0][17:20] for n in range(1, 7)])
    assert (sweeps.a.groupby(level=0).nunique() >= 4).all()  # a draw may repeat an observed value
    assert sweeps.a.tolist() == pytest.approx(sweeps.b.tolist(), abs=0.5)


def voters(rng, n=3000):
    """60% voted, and 15% do not say. Those who did not vote were not asked for their party."""
    voted = pd.Series(np.where(rng.random(n) < 0.6, "yes", "no"))
    frame = pd.DataFrame({"age": rng.integers(18, 80, n), "voted": voted})
    return frame, rng.random(n) < 0.15


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["nominal", "numeric"])
def test_a_skip_code_does_not_answer_an_undeclared_filter(rng, method, kind):
    frame, silent = voters(rng)
    frame["voted"] = frame.voted.mask(silent)
    frame["party"] = np.where(frame.voted == "yes", rng.integers(1, 4, len(frame)), 66)
    survey = frame.mi.declare(**{kind: ["party"]}, skip_codes={"party": [66]})
    imputed = survey.impute(m=5, seed=1, method=method)
    drawn = np.mean([(d.voted[silent] == "yes").mean() for d in imputed])
    assert drawn == pytest.approx(0.6, abs=0.06)


def test_a_follow_up_tells_answers_that_were_lost_after_the_interview(rng):
    frame, lost = voters(rng)
    frame["party"] = np.where(frame.voted == "yes", rng.integers(1, 4, len(frame)), 66)
    holed = frame.assign(voted=frame.voted.mask(lost))
    imputed = holed.mi.declare(skip_codes={"party": [66]}).impute(m=2, seed=1)
    assert (imputed[0].voted == frame.voted)[lost].mean() > 0.95


def test_copied_columns_are_not_called_unmixed(rng, recwarn):
    person = np.arange(400) // 4
    long = pd.DataFrame({"p": person, "t": np.arange(400) % 4, "y": rng.normal(size=400)})
    long["start"] = rng.normal(size=100)[person]
    panel = long[long.t <= rng.integers(5, size=100)[person]].mi.declare(panel=("p", "t"))
    panel.impute(m=15, seed=1, missed_waves=True)
    assert not [w for w in recwarn if "start" in str(w.message)]
