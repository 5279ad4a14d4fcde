"""Draws leave the observed range only as far as the data support."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi
from df_impute._imputation.plan.reach import tail_end

pytestmark = pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_counts_and_their_ratios_do_not_drive_each_other_away(rng):
    cells = pd.DataFrame(rng.lognormal(3, 1.5, (220, 4)), columns=list("abcd"))
    ratios = {f"{x}{y}": cells[x] / cells[y] for x, y in ("ab", "cd", "ac", "bd", "ad")}
    full = cells.assign(**ratios)
    frame = full.mask(rng.random(full.shape) < 0.4)
    done = pd.concat(list(frame.mi.impute(m=5, seed=1, iterations=20)))
    assert (done.max() <= 2 * frame.max()).all()
    assert (done.min() > 0).all()


@pytest.mark.parametrize("code", [0, 1, -1, 9e6])
def test_a_code_that_only_recipients_have_does_not_predict(rng, code):
    interview, absent = rng.lognormal(10, 0.8, 3000) + 4000, np.arange(3000) < 100
    exam = np.where(absent, code, interview * rng.normal(1.05, 0.02, 3000))
    mass = np.where(absent, np.nan, rng.normal(80, 20, 3000))
    frame = pd.DataFrame({"interview": interview, "exam": exam, "mass": mass})
    imputed = frame.mi.declare(bounds={"exam": (min(code, 0), 9e6)}).impute(m=15, seed=1)
    assert np.std([done.mass[absent].mean() for done in imputed]) < 5


def test_a_price_per_foot_of_zero_does_not_make_a_house_huge(rng):
    area, per_foot = np.round(rng.lognormal(7.3, 0.35, 900)), rng.gamma(6, 14, 900)
    unknown = np.arange(900) < 18
    frame = pd.DataFrame({"area": np.where(unknown, np.nan, area), "price": area * per_foot})
    frame["per_foot"] = np.where(unknown, 0, per_foot)
    done = pd.concat(each[unknown] for each in frame.mi.impute(m=5, seed=1))
    assert done.area.mean() == pytest.approx(area[unknown].mean(), rel=0.2)


def test_the_next_step_of_a_scale_still_predicts(rng):
    age = rng.integers(0, 60, 3000)
    height = pd.Series(50 + 2.0 * age + rng.normal(0, 3, 3000))
    frame = pd.DataFrame({"age": age, "height": height.mask(age == 0)})
    assert frame.mi.impute(m=1, seed=1)[0].height[age == 0].mean() == pytest.approx(50, abs=2.5)


def test_an_open_bracket_above_a_top_code_has_an_end(rng):
    debt = np.round(rng.lognormal(7.5, 1.8, 500))
    in_bracket = np.flatnonzero(debt > 35_000)[:2]
    frame = pd.DataFrame({"debt": np.where(debt > 35_000, 54_000, debt), "low": np.nan})
    frame.loc[in_bracket, ["debt", "low"]] = [np.nan, 35_000]
    survey = frame.assign(high=np.nan, x=rng.normal(size=500)).mi.declare(
        brackets={"debt": dfi.Brackets(lower="low", upper="high")}
    )
    drawn = np.concatenate([done.debt[in_bracket] for done in survey.impute(m=60, seed=1)])
    assert drawn.min() >= 35_000
    assert 60_000 < drawn.max() < 250_000


def test_the_end_of_a_tail_is_about_its_largest_value(rng):
    def passes():
        values = rng.exponential(size=2000)
        return values.max() > tail_end(values[values < 3], 3.0, np.count_nonzero(values >= 3))

    assert np.mean([passes() for _ in range(300)]) == pytest.approx(1 - np.exp(-1 / 3), abs=0.08)
