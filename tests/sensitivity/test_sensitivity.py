import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

SURVEY = dfi.datasets.household_survey(600).declare(bounds={"weight": (30, 170)})
IMPUTED = SURVEY.impute(m=4, seed=1)
CHECKS = SURVEY.schema.to_pandera(completed=True)


def test_only_drawn_cells_move_and_derived_columns_follow():
    before, after = IMPUTED[2], IMPUTED.shift("weight", 5)[2]
    assert (after.weight - before.weight).tolist() == pytest.approx(5 * SURVEY.data.weight.isna())
    assert after.bmi.tolist() == pytest.approx(after.weight / (after.height / 100) ** 2)
    pd.testing.assert_frame_equal(
        after.drop(columns=["weight", "bmi"]), before.drop(columns=["weight", "bmi"])
    )


def test_values_stop_at_their_bounds_and_brackets():
    heavy = IMPUTED.shift("weight", 500)[0]
    assert heavy.weight[SURVEY.data.weight.isna()].between(169.8, 170).all()
    before, after = IMPUTED[0], CHECKS.validate(IMPUTED.shift("pay", scale=3)[0])
    free = SURVEY.data.pay.isna() & SURVEY.data.pay_band.isna() & before.pay.notna()
    assert after.pay[free].tolist() == pytest.approx(3 * before.pay[free])
    assert (after.pay[SURVEY.data.pay_band == "middle"] == 2999).all()


def test_shifting_a_steering_answer_opens_and_closes_its_follow_up():
    holes = SURVEY.data.employed.isna()
    for by, answer in ((1, "yes"), (-1, "no")):
        done = CHECKS.validate(IMPUTED.shift("employed", by)[0])
        assert (done.employed[holes] == answer).all()
        assert done.pay.notna().equals(done.employed == "yes")


def test_the_tipping_point_is_where_the_interval_meets_the_threshold():
    frame = pd.DataFrame({"y": np.random.default_rng(0).normal(1, 1, 400)})
    imputed = frame.mask(frame.index.to_series() % 4 == 0).mi.impute(m=10, seed=1)
    found = imputed.tipping_point("y", lambda shifted: shifted.mean("y"), threshold=np.float64(0.5))
    assert imputed.shift("y", found.value).mean("y").to_frame().conf_low[0] == pytest.approx(
        0.5, abs=0.002
    )
    # A quarter of the rows move, and the interval widens only a little.
    assert found.value == pytest.approx(
        4 * (0.5 - imputed.mean("y").to_frame().conf_low[0]), rel=0.15
    )
    assert f"{found.value:.4g}" in repr(found)
    assert (
        imputed.tipping_point("y", lambda s: s.mean("y"), threshold=-50, scale=True).value is None
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: IMPUTED.shift("wieght", 1), "Did you mean 'weight'"),
        (lambda: IMPUTED.shift("health", scale=2), "cannot be scaled"),
        (lambda: IMPUTED.pipe(lambda d: d).shift("pay", 1), "before any pipe"),
        (lambda: IMPUTED.tipping_point("pay", lambda i: i.regress("pay ~ age")), "Name one"),
    ],
)
def test_mistakes_are_explained(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("answers", [(0, 1), (1, 2), (0, 100), (1, 2, 3, 4, 5), (0, 50, 100)])
@pytest.mark.parametrize("by", [-200, -1, 0.3, 1, 200])
def test_a_shift_keeps_to_the_points_of_a_scale(answers, by):
    rng = np.random.default_rng(0)
    given = pd.Series(rng.choice(answers, 300)).mask(rng.random(300) < 0.3)
    imputed = pd.DataFrame({"x": rng.normal(size=300), "q": given}).mi.impute(m=2, seed=1)
    before, after = imputed[0].q, imputed.shift("q", by)[0].q
    assert set(after) == set(answers)
    assert (np.sign(by) * (after - before) >= 0).all()
    if len(answers) == 2 and by == 1:
        assert (after[given.isna()] == answers[1]).all()
