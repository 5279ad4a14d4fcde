"""Panels and groups."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
PANEL = {"panel": ("person", "wave")}


@pytest.fixture
def panel():
    """Four waves in which y follows its own past, and z the previous wave's x."""
    rng, n = np.random.default_rng(0), 900
    x, y = rng.normal(size=(2, 4, n))
    for wave in range(1, 4):
        y[wave] = 0.8 * y[wave - 1] + 0.6 * y[wave]
    z = np.roll(x, 1, axis=0) + 0.5 * rng.normal(size=(4, n))
    wave, person = np.indices((4, n))
    sex = np.where(y[0] + rng.normal(size=n) > 0, "f", "m")[person]
    columns = {"person": person, "wave": wave, "sex": sex, "x": x, "y": y, "z": z}
    return pd.DataFrame({k: v.ravel() for k, v in columns.items()}).sample(frac=1, random_state=0)


def with_holes(frame, share, *names):
    rng = np.random.default_rng(1)
    return frame.assign(**{n: frame[n].mask(rng.random(len(frame)) < share) for n in names})


def lagged(frame, later, earlier):
    wide = frame.pivot(index="person", columns="wave")
    return np.mean([wide[later][t].corr(wide[earlier][t - 1]) for t in (1, 2, 3)])


@pytest.mark.parametrize("method", ["auto", "pmm"])
def test_waves_inform_each_other_in_an_unbalanced_panel(panel, method):
    holes = with_holes(panel.iloc[300:], 0.4, "y", "z")
    done = holes.mi.declare(**PANEL).impute(m=1, seed=1, method=method)[0]
    assert done.index.equals(holes.index)
    assert lagged(done, "y", "y") == pytest.approx(0.8, abs=0.04)
    assert lagged(done, "z", "x") == pytest.approx(0.89, abs=0.06)


def test_a_constant_column_is_imputed_once_for_each_person(panel):
    holes = with_holes(panel, 0.3, "sex", "y")
    holes.loc[holes.person < 300, "sex"] = None
    done = holes.mi.declare(**PANEL).impute(m=1, seed=1)[0]
    assert (done.groupby("person").sex.nunique(dropna=False) == 1).all()
    known = holes.groupby("person").sex.transform("count") > 0
    assert done.sex[known].equals(panel.sex[known])
    assert (done.sex == panel.sex)[~known].mean() > 0.56


def test_a_column_asked_in_one_wave_can_be_declared_constant(panel):
    once = panel.assign(sex=panel.sex.where(panel.wave == 0))
    done = once.mi.declare(**PANEL, constant={"sex": "person"}).impute(m=1, seed=1)[0]
    assert done.sex.equals(panel.sex)
    with pytest.raises(dfi.DataError, match="'x' is declared constant within 'person'"):
        panel.mi.declare(**PANEL, constant={"x": "person"}).impute(m=1)


@pytest.mark.parametrize("library", [pd, pl])
def test_missed_waves_are_added_and_filled(panel, library):
    kept = panel.iloc[500:].reset_index(drop=True)
    frame = kept if library is pd else pl.from_pandas(kept)
    done = frame.mi.declare(**PANEL).impute(m=1, seed=1, missed_waves=True)[0]
    done = done if library is pd else done.to_pandas()
    pd.testing.assert_frame_equal(done.iloc[: len(kept)], kept)
    assert (done.groupby("person").wave.nunique() == 4).all()
    both = done.iloc[len(kept) :].merge(panel, on=["person", "wave"])
    assert both.sex_x.equals(both.sex_y)
    assert both.y_x.corr(both.y_y) > 0.55


@pytest.fixture
def schools():
    rng, school = np.random.default_rng(0), np.repeat(np.arange(150), 15)
    effect, intake = rng.normal(size=(2, 150))
    budget = np.round(10 + 2 * intake + 0.5 * rng.normal(size=150), 1)
    columns = {
        "school": school,
        "budget": budget[school],
        "x": intake[school] + rng.normal(size=2250),
    }
    return pd.DataFrame(columns | {"y": effect[school] + rng.normal(size=2250)})


def intraclass(frame):
    within = frame.groupby("school").y.var().mean()
    return 1 - within / frame.y.var()


@pytest.mark.parametrize("method", ["auto", "pmm", "linear", "cart"])
@pytest.mark.parametrize("keyword", ["group", "psu"])
def test_draws_keep_the_intraclass_correlation(schools, method, keyword):
    survey = with_holes(schools, 0.4, "y").mi.declare(**{keyword: "school"})
    found = np.mean([intraclass(done) for done in survey.impute(m=4, seed=1, method=method)])
    assert found == pytest.approx(intraclass(schools), abs=0.05)


def test_a_group_column_is_drawn_from_aggregates_and_obeys_every_members_rules(schools):
    holes = schools.school % 3 == 0
    frame = schools.assign(budget=schools.budget.mask(holes))
    frame["spent"] = schools.budget - np.random.default_rng(2).exponential(20, 2250)
    survey = frame.mi.declare(group="school", rules=["spent <= budget"])
    done = survey.impute(m=1, seed=1, exclude=["spent"])[0]
    assert (done.groupby("school").budget.nunique(dropna=False) == 1).all()
    assert (done.spent <= done.budget).all()
    assert done.budget[holes].corr(schools.budget[holes]) > 0.75


def test_psus_numbered_within_strata_are_told_apart(schools):
    frame = schools.assign(stratum=schools.school // 2, psu=schools.school % 2)
    survey = with_holes(frame, 0.4, "y").mi.declare(strata="stratum", psu="psu", ids=["school"])
    by_school = with_holes(frame, 0.4, "y").mi.declare(strata="stratum", psu="school", ids=["psu"])
    found, expected = (list(map(intraclass, x.impute(m=8, seed=1))) for x in (survey, by_school))
    assert np.mean(found) == pytest.approx(np.mean(expected), abs=0.015)
    assert np.mean(found) == pytest.approx(intraclass(schools), abs=0.05)
