"""The response model, against R, exact distributions and known truth."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special, stats

import df_impute as dfi
from df_impute._response_model.unknown_flags import Quotas

REFERENCE = json.loads((Path(__file__).parent / "probit.json").read_text())
DATA = pd.DataFrame(REFERENCE["data"])
FORMULA = "y ~ sex + mark + size"
QUICK = {"chains": 1, "iterations": 40, "seed": 1}

pytestmark = pytest.mark.filterwarnings(
    "ignore:The chains have not mixed", "ignore:.*never observed"
)


def with_holes(frame=DATA):
    rng = np.random.default_rng(0)
    holes = {name: frame[name].mask(rng.random(len(frame)) < 0.1) for name in ("sex", "mark", "y")}
    return frame.assign(**holes, size=frame["size"].mask(frame.school < 3))


@pytest.mark.parametrize(
    ("case", "declared", "prior"),
    [
        ("plain", {}, {"prior_mean": 0.2, "prior_precision": 4}),
        ("grouped", {"group": "school"}, {"prior_precision": 0.01}),
    ],
)
def test_the_posterior_agrees_with_r(case, declared, prior):
    model = DATA.mi.declare(**declared).response_model(FORMULA, iterations=3000, seed=1, **prior)
    ours, theirs = model.to_frame(), pd.DataFrame(REFERENCE[case])
    error = theirs.sd * np.sqrt(1 / ours.ess + 1 / theirs.ess)  # of a mean, between the two runs
    assert (abs(ours.estimate - theirs["mean"]) < 3.5 * error).all()
    assert (abs(ours.std_error - theirs.sd) < 3.5 * error).all()
    assert (
        12 * error.values
        > abs(ours[["conf_low", "conf_high"]].values - theirs[["low", "high"]].values).T
    ).all()
    assert (ours.r_hat < 1.01).all()


def test_the_constrained_draw_has_the_known_marginals():
    cells, chances = 100_000, np.array([0.2, 0.5, 0.7, 0.9])
    quotas = Quotas.of(np.repeat(np.arange(cells), 4), np.zeros(cells), np.full(cells, 2.0))
    flags = quotas.draw(np.tile(special.ndtri(chances), cells), np.random.default_rng(1))
    marginals = flags.reshape(cells, 4).mean(axis=0)
    assert marginals == pytest.approx([0.0680, 0.2568, 0.5357, 0.8418], abs=0.005)


@pytest.mark.parametrize(("fewest", "most"), [(2, 2), (0, 1), (0, 0), (4, 4), (0, 9)])
def test_the_constrained_draw_has_the_exact_joint_distribution(fewest, most):
    cells, chances = 20_000, np.array([0.2, 0.5, 0.7, 0.9])
    outcomes = np.array(list(product([0, 1], repeat=4)))
    exact = np.where(outcomes, chances, 1 - chances).prod(axis=1)
    exact *= (outcomes.sum(axis=1) >= fewest) & (outcomes.sum(axis=1) <= most)
    quotas = Quotas.of(np.tile(np.arange(cells), 4), np.full(cells, fewest), np.full(cells, most))
    flags = quotas.draw(np.repeat(special.ndtri(chances), cells), np.random.default_rng(1))
    seen = np.bincount(([8, 4, 2, 1] @ flags.reshape(4, cells)).astype(int), minlength=16)
    assert not seen[exact == 0].any()
    assert seen / cells == pytest.approx(exact / exact.sum(), abs=0.012)


def test_a_total_is_met_against_all_odds():
    quotas = Quotas.of(np.zeros(300, int), np.array([299.0]), np.array([299.0]))
    assert quotas.draw(np.full(300, -40.0), np.random.default_rng(1)).sum() == 299


def test_known_counts_inform_the_model():
    """Only participants' flags are lost, which nothing but the totals can reveal."""
    frame = DATA.assign(y=DATA.y.mask((DATA.y == 1) & (DATA.index % 2 == 0)))
    frame["n"] = DATA.groupby(["school", "sex"]).y.transform("sum")
    totals = DATA.groupby("sex").y.sum().to_dict()

    def share(**counts):
        model = frame.mi.response_model("y ~ 1", chains=1, iterations=400, seed=1, **counts)
        return model.propensity.mean()

    assert share() == pytest.approx(frame.y.mean(), abs=0.01)
    assert share(total="n", within=["school", "sex"]) == pytest.approx(DATA.y.mean(), abs=0.01)
    assert share(total=totals, within="sex") == pytest.approx(DATA.y.mean(), abs=0.01)
    assert share(at_most=int(frame.y.sum())) == pytest.approx(frame.y.sum() / 400, abs=0.01)


def test_drawn_covariates_remove_the_bias_of_the_complete_cases():
    rng = np.random.default_rng(1)
    x, luck = rng.normal(size=(2, 3000))
    y = 0.7 * x + luck > 0
    frame = pd.DataFrame({"y": y, "x": np.where(rng.random(3000) < 0.6 * ~y, np.nan, x)})
    model = frame.mi.response_model("y ~ x", chains=1, iterations=300, seed=1)
    assert model.pooled.estimate == pytest.approx([0, 0.7], abs=0.1)
    assert model.complete_cases.pooled.estimate[0] > 0.4


def test_the_posterior_keeps_the_variance_between_imputations():
    rng = np.random.default_rng(1)
    x, luck = rng.normal(size=(2, 1000))
    frame = pd.DataFrame({"y": 1 + 0.5 * x + luck > 0, "x": x})
    frame["x"] = frame.x.mask(rng.random(1000) < 0.6)
    rubin = frame.mi.impute(m=200, method="cart", seed=1).regress("y ~ x", "probit").pooled
    ours = frame.mi.response_model("y ~ x", chains=1, iterations=2500, seed=1).pooled
    assert rubin.missing_share[1] > 0.4
    assert ours.std_error[1] == pytest.approx(rubin.std_error[1], rel=0.1)


def test_marginal_effects_follow_transforms_and_products():
    frame = DATA.assign(kind=np.array([*"abc"])[DATA.index % 3])
    model = frame.mi.response_model("y ~ sex * mark + I(mark ** 2) + kind + size", **QUICK)
    b = {term: draws[0][:, None] for term, draws in model.draws.items()}
    sex, mark, size, kind = (frame[name].to_numpy() for name in ("sex", "mark", "size", "kind"))

    def index(sex=sex, kind=kind):
        slope = b["mark"] + b["sex:mark"] * sex + b["I(mark ** 2)"] * mark
        kinds = b["kind[T.b]"] * (kind == "b") + b["kind[T.c]"] * (kind == "c")
        return b["Intercept"] + b["sex"] * sex + slope * mark + kinds + b["size"] * size

    cdf, density = special.ndtr, stats.norm.pdf(index())
    expected = {
        "sex": cdf(index(sex=1)) - cdf(index(sex=0)),
        "mark": density * (b["mark"] + b["sex:mark"] * sex + 2 * b["I(mark ** 2)"] * mark),
        "kind[T.b]": cdf(index(kind="b")) - cdf(index(kind="a")),
        "kind[T.c]": cdf(index(kind="c")) - cdf(index(kind="a")),
        "size": density * b["size"],
    }
    effects = model.marginal_effects().draws
    assert effects.keys() == expected.keys()
    for name, values in expected.items():
        assert effects[name][0] == pytest.approx(values.mean(axis=1), abs=1e-6)


def test_population_effects_integrate_the_intercept_out():
    model = DATA.mi.declare(group="school").response_model("y ~ mark", **QUICK)
    constant, slope, variance = (draws[0][:, None] for draws in model.draws.values())
    density = stats.norm.pdf(constant + slope * DATA.mark.values, scale=np.sqrt(1 + variance))
    effect = model.marginal_effects("population").draws["mark"][0]
    assert effect == pytest.approx((density * slope).mean(axis=1))


def test_the_weights_restore_the_sample():
    rng = np.random.default_rng(1)
    x, luck = rng.normal(size=(2, 5000))
    y = np.where(rng.random(5000) < 0.1, np.nan, 0.5 + 0.5 * x + luck > 0)
    survey = pd.DataFrame({"y": y, "x": x, "w": rng.uniform(1, 3, 5000)}).mi.declare(weights="w")
    weights = survey.response_model("y ~ x", chains=1, iterations=200, seed=1).weights()
    assert ((weights > 0) == (y == 1)).all()
    assert weights.sum() == pytest.approx(survey.data.w.sum(), rel=0.02)
    assert np.average(x, weights=weights) == pytest.approx(x.mean(), abs=0.04)
    assert x[y == 1].mean() - x.mean() > 0.15  # what the weights had to remove
    adjusted = survey.pipe(lambda d: d.assign(w2=weights)).declare(weights="w2")
    assert adjusted.schema.weights == "w2"


def test_the_default_prior_does_not_depend_on_units():
    moved = DATA.assign(mark=2000 + DATA.mark / 1000)
    settings = {"chains": 1, "iterations": 1500, "seed": 1}
    ours, expected = (f.mi.response_model("y ~ mark", **settings).pooled for f in (moved, DATA))
    assert ours.estimate[1] / 1000 == pytest.approx(expected.estimate[1], abs=0.02)
    assert ours.std_error[1] / 1000 == pytest.approx(expected.std_error[1], rel=0.15)


def test_a_contrast_is_computed_draw_by_draw():
    model = DATA.mi.response_model(FORMULA, **QUICK)
    (ours,) = model.contrast("mark - 2 * sex").draws.values()
    assert ours == pytest.approx(model.draws["mark"] - 2 * model.draws["sex"])


def test_priors_can_be_set_by_term():
    survey = DATA.mi.declare(group="school")
    tight = {"prior_mean": {"sex": 1.5}, "prior_precision": {"sex": 1e6}}
    draws = survey.response_model(FORMULA, **tight, prior_variance=(1e6, 2e6), **QUICK).draws
    assert [draws["sex"].mean(), draws["(group variance)"].mean()] == pytest.approx([1.5, 2], 0.01)
    model = DATA.mi.response_model("y ~ 1", prior_mean="complete", prior_precision=1e8, **QUICK)
    assert model.pooled.estimate == pytest.approx([special.ndtri(DATA.y.mean())], abs=1e-3)


def test_the_seed_fixes_the_draws_in_any_library_and_for_any_n_jobs():
    def draws(frame, **settings):
        model = frame.mi.declare(group="school").response_model(FORMULA, **QUICK | settings)
        return model.draws["mark"]

    frame = with_holes()
    before, first = frame.copy(), draws(frame, chains=2, n_jobs=1)
    assert (first == draws(pl.from_pandas(frame), chains=2, n_jobs=2)).all()
    assert (first[0] != first[1]).all()
    assert (first[0] != draws(frame, seed=2)).all()
    pd.testing.assert_frame_equal(frame, before)


def test_the_questionnaire_says_who_was_asked_and_who_must_have_answered():
    frame = DATA.assign(y=DATA.y.map({0: "no", 1: "yes"}), score=DATA.mark.where(DATA.y == 1))
    frame.loc[frame.school == 1, ["y", "score"]] = None
    frame.loc[frame.score > 1, "y"] = None
    filters = {"y": "school != 1", "score": "y == 'yes'"}
    survey = frame.mi.declare(filters=filters)
    model = survey.response_model("y ~ mark", **QUICK)
    assert f"380 rows: {DATA.y[20:].sum()} took part" in repr(model)
    assert "The event is y == 'yes'" in repr(model)
    assert np.isnan(model.propensity[:20]).all()
    with pytest.raises(dfi.SchemaError, match="'score' follows from 'y'"):
        survey.response_model("y ~ score")


def test_no_complete_cases_leave_their_column_empty():
    frame = DATA.assign(sex=DATA.sex[::2], mark=DATA.mark[1::2])
    model = frame.mi.response_model(FORMULA, **QUICK)
    assert model.complete_cases.to_frame().estimate.isna().all()
    assert model.to_frame().estimate.notna().all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"y": 1}, {}, "same in every row"),
        ({"y": DATA.index % 3}, {}, "more than two values"),
        ({"size": 2 * DATA.mark}, {}, "'size' is constant, or a combination"),
        ({"mark": DATA.mark.where(DATA.y == 1)}, {}, "'mark' is not observed both"),
        ({"mark": np.nan}, {}, "'mark'"),
        ({"school": 1}, {}, "several groups"),
        ({}, {"at_most": 1}, "cannot be met for 1"),
        ({}, {"total": {3: 21}}, "cannot be met for 3"),
        ({}, {"total": {99: 1}}, "names 99"),
        ({}, {"at_most": "sex"}, "varies within a cell"),
        ({}, {"at_most": 20.5}, "must count participants"),
        ({"sex": DATA.sex[5:]}, {"total": 1, "within": "sex"}, "totals cannot be counted"),
        ({}, {"at_most": [1, 2]}, "a column, a number or a dict"),
        ({}, {"within": "sex"}, "within="),
        ({}, {"prior_mean": {"marks": 1}}, "Did you mean 'mark'"),
        ({}, {"prior_precision": 0}, "must be positive"),
        ({}, {"prior_variance": 1}, "shape and scale"),
        ({}, {"burn_in": 40}, "burn_in"),
        ({}, {"auxiliary": "marks"}, "no column 'marks'"),
    ],
)
def test_refusals_name_the_cause(change, options, message):
    survey = DATA.assign(**change).mi.declare(group="school")
    with pytest.raises(ValueError, match=message):
        survey.response_model(FORMULA, **QUICK | options)


def test_short_chains_and_separation_are_reported():
    frame = DATA.assign(keen=(DATA.y == 1) & (DATA.index < 40))
    with pytest.warns(dfi.ImputationWarning) as caught:
        frame.mi.response_model("y ~ keen", **QUICK)
    assert "'keen' predicts 'y' perfectly" in str(caught[0].message)
    assert "have not mixed" in str(caught[1].message)


def test_the_plot_has_a_trace_and_an_autocorrelation_for_each_chain():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    model = DATA.mi.response_model(FORMULA, **QUICK | {"chains": 2})
    figure = model.plot_chains(["sex", "mark"])
    trace, memory = figure.axes[2:]
    pyplot.close(figure)
    assert trace.lines[1].get_ydata() == pytest.approx(model.draws["mark"][1])
    centred = model.draws["mark"][1] - model.draws["mark"][1].mean()
    expected = [1, centred[1:] @ centred[:-1] / (centred @ centred)]
    assert memory.lines[-1].get_ydata()[:2] == pytest.approx(expected)
