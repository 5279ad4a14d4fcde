from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import special

import df_impute as dfi
from df_impute._estimation.design.variance import Design, Stage
from df_impute._numerics.linear.algebra import gram
from df_impute._weighting.adjustment_problem import rao_wu
from df_impute._weighting.doubly_robust import Adjustment

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
QUICK = {"n_trees": 25, "seed": 1, "n_jobs": 1}


def selective(n=1500, seed=0):
    """Those with a high x earn more and answer more often. `full` is y without its holes."""
    rng = np.random.default_rng(seed)
    x, group = rng.normal(size=n), rng.choice([*"ab"], n)
    full = 10 + 2 * np.sign(x) + (group == "b") + rng.normal(size=n)
    y = np.where(rng.random(n) < np.where(x > 0, 0.9, 0.4), full, np.nan)
    design = {"w": rng.uniform(1, 3, n), "psu": np.arange(n) % 40, "stratum": np.arange(n) % 4}
    return pd.DataFrame({"x": x, "group": group, "y": y, **design}), full


def row(result):
    return result.to_frame().iloc[0]


@pytest.mark.parametrize("model", ["guide_forest", "guide_tree", "cart", "linear"])
@pytest.mark.parametrize("method", ["doubly_robust", "ipw", "regression"])
def test_the_selection_is_undone(method, model):
    frame, full = selective()
    survey, truth = (
        frame.assign(high=frame.x > 0).mi.declare(weights="w"),
        frame.w @ full / frame.w.sum(),
    )
    assert frame.y.mean() - truth > 0.7
    found = row(survey.adjusted_mean("y", method=method, model=model, **QUICK))
    assert found.estimate == pytest.approx(truth, abs=0.15)
    assert 0.05 < found.std_error < 0.15


def test_observed_is_the_design_based_mean_of_the_respondents():
    survey = selective()[0].mi.declare(weights="w", psu="psu", strata="stratum")
    ours = survey.adjusted_mean("y", method="observed", by="group").to_frame()
    filled = survey.pipe(lambda d: d.dropna()).impute(m=2).mean("y", by="group").to_frame()
    for name in ("estimate", "std_error", "n"):
        assert ours[name].tolist() == pytest.approx(filled[name].tolist())


def test_the_formulas_of_the_paper():
    w, y = np.array([1.0, 2, 3, 4]), np.array([[5.0], [7], [0], [0]])
    chance, guess = np.array([0.5, 0.25, 0.3, 0.3]), np.array([[4.0], [9], [1], [2]])
    fitted = Adjustment(np.arange(4), np.zeros(4, int), 1, w, y[:, 0] > 0, y, chance, guess)
    assert fitted.estimate("ipw") == pytest.approx((2 * 5 + 8 * 7) / 10)
    assert fitted.estimate("regression") == pytest.approx((5 + 14 + 3 + 8) / 10)
    assert fitted.estimate("doubly_robust") == pytest.approx(3.3 + (2 * 1 - 8 * 2) / 10)


@pytest.mark.parametrize("wrong", ["propensity", "predicted"])
def test_one_wrong_model_does_no_harm(wrong):
    rng, n = np.random.default_rng(1), 100_000
    x = rng.normal(size=n)
    chance, y = special.expit(x), (x + rng.normal(size=n))[:, None]
    seen = rng.random(n) < chance
    right = Adjustment(
        np.arange(n), np.zeros(n, int), 1, np.ones(n), seen, y * seen[:, None], chance, x[:, None]
    )
    fitted = replace(right, **{wrong: np.full_like(getattr(right, wrong), 0.5)})
    alone = "ipw" if wrong == "propensity" else "regression"
    assert abs(fitted.estimate("doubly_robust")) < 0.03
    assert fitted.estimate(alone) > 0.3
    assert fitted.covariance(alone, Design.of_independent_rows(n)) > 0.3**2


def test_a_census_still_has_the_variance_of_its_nonresponse():
    frame = selective()[0].assign(size=1500)
    found = row(frame.mi.declare(fpc="size").adjusted_mean("y", method="observed"))
    answers = frame.y.dropna()
    assert found.std_error == pytest.approx(answers.sem() * (1 - len(answers) / 1500) ** 0.5, 0.01)


def test_refitting_agrees_with_the_influence_values():
    frame, rng = selective(400)[0].drop(columns=["psu", "stratum"]), np.random.default_rng(0)
    replicates = {f"r{i}": frame.w * rng.poisson(size=400) for i in range(60)}
    replicated = frame.assign(**replicates).mi.declare(
        weights="w", replicates=dfi.Replicates(list(replicates), kind="bootstrap")
    )
    plain, options = frame.mi.declare(weights="w"), QUICK | {"n_trees": 15, "n_bootstrap": 60}
    usual = row(plain.adjusted_mean("y", **options)).std_error
    for survey, variance in (
        (plain, "bootstrap"),
        (replicated, "replicates"),
        (replicated, "influence"),
    ):
        found = row(survey.adjusted_mean("y", variance=variance, **options))
        assert found.std_error == pytest.approx(usual, rel=0.3)


def test_the_bootstrap_has_the_variance_of_the_design():
    rng = np.random.default_rng(0)
    stratum, values = np.array([1, 0, 1, 0, 1]), np.array([3.0, 9, 4, 1, 8, 2])
    stage = Stage(np.array([0, 1, 2, 3, 4, 4]), stratum, np.array([2, 5]), np.array([1, 0.5]))
    totals = [rao_wu(stage, True, rng) @ values for _ in range(3000)]
    expected = stage.covariance(values[:, None], np.arange(6), np.ones(6), gram).item()
    assert np.var(totals) == pytest.approx(expected, rel=0.08)


def test_the_adjustment_can_be_inspected():
    frame = selective()[0]
    result = frame.mi.declare(weights="w").adjusted_mean("y", method="ipw", **QUICK)
    weights, seen = result.weights, frame.y.notna()
    assert weights.sum() == pytest.approx(frame.w.sum())
    assert np.average(frame.y[seen], weights=weights[seen]) == pytest.approx(row(result).estimate)
    assert result.propensities[frame.x < 0].mean() == pytest.approx(0.4, abs=0.06)
    assert result.effective_sample_size == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert seen.groupby(result.cells).any().all()
    assert repr(result.tree).splitlines()[1].startswith("  x <=")
    worst = result.balance().iloc[0]
    assert (worst.term, worst["sample"]) == ("x", pytest.approx(np.average(frame.x, None, frame.w)))
    assert abs(worst.gap_after) < 0.3 * abs(worst.gap_before)


def test_shares_by_domain_in_both_libraries():
    frame, full = selective()
    labels = np.array(["low", "mid", "top"])[np.digitize(full, [9, 12])]
    frame["y"] = pd.Series(labels).where(frame.y.notna())
    table = frame.mi.adjusted_mean("y", by="group", **QUICK).to_frame()
    truth = pd.crosstab(labels, frame.group, normalize="columns").to_numpy().ravel()
    assert table.estimate.tolist() == pytest.approx(truth, abs=0.05)
    assert table.groupby("group").estimate.sum().tolist() == pytest.approx([1, 1])
    other = pl.from_pandas(frame).mi.adjusted_mean("y", by="group", **QUICK | {"n_jobs": 2})
    assert other.to_frame()["estimate"].to_list() == table.estimate.tolist()


@pytest.mark.parametrize("skip_values", [{}, {"y": 0}])
def test_filters_set_the_universe_even_where_unanswered(skip_values):
    frame, full = selective(3000)
    rng = np.random.default_rng(1)
    works = rng.random(3000) < 0.7
    unknown = rng.random(3000) < np.where(frame.x > 0, 0.5, 0.05)
    frame["works"] = pd.Series(np.where(works, "yes", "no")).mask(unknown)
    frame["y"] = frame.y.where(works & ~unknown)
    survey = frame.mi.declare(filters={"y": "works == 'yes'"}, skip_values=skip_values)
    result = survey.adjusted_mean("y", **QUICK)
    truth = (full * works).mean() if skip_values else full[works].mean()
    assert row(result).estimate == pytest.approx(truth, abs=0.2)
    assert (result.cells[~works | unknown] == -1).all()


def test_giveaways_stay_out():
    frame, full = selective()
    seen, rich = frame.y.notna(), frame.y > 11
    frame = frame.assign(flag=np.where(seen, "D", "C"), saves=frame.x.where(rich))
    frame["band"] = (full > 10) * pd.Series(1.0, frame.index).where(~seen & (frame.w > 2))
    with pytest.warns(dfi.ImputationWarning, match="exclude=\\['flag', 'saves', 'band'\\]"):
        result = frame.mi.adjusted_mean("y", **QUICK)
    assert row(result).estimate == pytest.approx(full.mean(), abs=0.15)
    declared = frame.mi.declare(filters={"saves": "y > 11"})
    result = declared.adjusted_mean("y", predictors=["x", "saves"], **QUICK)
    assert (result.predictors, list(result.left_out)) == (["x"], ["saves"])


def test_a_total_that_contains_the_target_is_named():
    rng = np.random.default_rng(2)
    part, rest, house = rng.lognormal([0, 1, 2], size=(2000, 3)).T
    frame = pd.DataFrame({"y": part, "total": part + rest, "house": house + rest})
    frame.loc[::3, "y"] = np.nan
    with pytest.warns(dfi.ImputationWarning, match="nearly contain 'y'.*exclude=\\['total'\\]"):
        frame.mi.adjusted_mean("y", **QUICK)
    assert frame.mi.adjusted_mean("y", exclude="total", **QUICK).predictors == ["house"]


def test_poor_overlap_is_quoted_and_cells_keep_donors():
    frame = selective()[0]
    frame.loc[frame.x < -0.8, "y"] = np.nan
    with pytest.warns(dfi.ImputationWarning, match=r"Poor overlap: \d+ rows \(\d+\.\d% of"):
        result = frame.mi.adjusted_mean("y", model="guide_tree", **QUICK)
    assert frame.y.notna().groupby(result.cells).any().all()


@pytest.mark.parametrize("model", ["guide_forest", "guide_tree", "cart", "linear"])
def test_tiny_frames(model):
    frame = pd.DataFrame({"y": [1, 2, 6, None], "x": [1, None, 3, 4], "w": [1, 1, 1, 0]})
    for part in (frame[["y"]], frame, frame.dropna(subset="y"), frame.mi.declare(weights="w")):
        result = part.mi.adjusted_mean("y", model=model, **QUICK)
        assert row(result).estimate == pytest.approx(3)
        assert result.cells[:3].tolist() == [0, 0, 0]


def test_a_domain_without_respondents_has_no_estimate():
    frame = selective(300)[0]
    frame.loc[frame.y.isna().to_numpy().nonzero()[0][:3], "group"] = "c"
    with pytest.warns(dfi.ImputationWarning, match=r"estimate 'y\[group=c\]'"):
        table = frame.mi.adjusted_mean("y", by="group", **QUICK).to_frame()
    assert table.std_error.isna().tolist() == table.estimate.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "ipww"}, "Did you mean 'ipw'"),
        ({"exclude": ["xx"]}, "no column 'xx'"),
        ({"variance": "replicates"}, "Declare replicates="),
        ({"where": "y > 3"}, "partly unknown"),
        ({"by": "y"}, "not known without"),
        ({"n_trees": 0}, "n_trees must be"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        selective(50)[0].mi.adjusted_mean("y", **options)


def test_linear_models_take_the_bracket_of_another_column(household):
    result = household.adjusted_mean("smokes", model="linear", seed=1, n_jobs=1)
    assert "pay_band" in result.predictors
    assert np.isfinite(result.pooled.std_error).all()
