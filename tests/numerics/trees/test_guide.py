"""GUIDE's tests, and the estimators that users see."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

import df_impute as dfi
from df_impute import estimators
from df_impute._arrays.columns import Kind
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.trees.guide_tests import one_df
from df_impute._numerics.trees.prediction_trees import Grower, Growth
from df_impute.estimators import CartRegressor, GuideTreeClassifier, GuideTreeRegressor


@pytest.mark.parametrize(("x", "df", "w"), [(24.8, 3, 18.5), (90.7, 6, 75.9), (413.1, 8, 334.6)])
def test_conversion_gives_the_values_of_the_guide_program(x, df, w):
    assert one_df(x, df) == pytest.approx(w, abs=0.1)


@pytest.mark.parametrize("df", [2, 3, 8, 39, 3000])
def test_conversion_keeps_the_tail_probability(df):
    for p in (0.9, 0.3, 0.01, 1e-4):
        assert one_df(stats.chi2.isf(p, df), df) == pytest.approx(stats.chi2.isf(p, 1), rel=1e-6)


def test_statistics_are_those_of_the_contingency_tables():
    rng = np.random.default_rng(0)
    x = np.array([rng.permutation(320) % 32, rng.integers(7, size=320)], dtype=float)
    y = rng.normal(size=320) + x[0] / 40
    x[1, :40] = np.nan
    binnings = [Binning.of(Kind.COUNT, x[0]), Binning.of(Kind.NOMINAL, x[1], 7)]
    rows, evidence, growth = np.arange(320), np.zeros(2), Growth("guide", max_depth=1)
    grower = Grower(Features.of(binnings, x, 320), rows[:2], rows, y[None], np.ones(320), growth)
    grower.grow(evidence=evidence)
    for groups, found in zip([x[0] // 8, np.nan_to_num(x[1], nan=7)], evidence, strict=True):
        p = stats.chi2_contingency(pd.crosstab(groups, y > y.mean())).pvalue
        assert found / 320**0.5 == pytest.approx(stats.chi2.isf(p, 1))


def root_shares(runs, n=400):
    """How often each of eight predictors, all unrelated to y, splits the root."""
    rng = np.random.default_rng(0)
    levels = [2, 5, 10, 40, 4, 40, 20, 40]
    kinds = [Kind.NOMINAL] * 4 + [Kind.COUNT] * 2 + [Kind.NOMINAL, Kind.COUNT]
    rows, counts = np.arange(n), {"guide": np.zeros(8), "surrogates": np.zeros(8)}
    for _ in range(runs):
        x = rng.integers(levels, size=(n, 8)).T.astype(float)
        x[6:][rng.random((2, n)) < 0.8] = np.nan
        features = Features.of(list(map(Binning.of, kinds, x, levels)), x, n)
        y = rng.normal(size=(1, n))
        for selection, count in counts.items():
            growth = Growth(selection, max_depth=1)
            count[Grower(features, rows[:8], rows, y, np.ones(n), growth).tree().feature[0]] += 1
    return counts["guide"] / runs, counts["surrogates"] / runs


def test_guide_favours_no_predictor_but_cart_does():
    guide, cart = root_shares(1000)
    print(guide, cart)
    assert np.abs(guide - 1 / 8).max() < 0.04
    assert cart[3] > 0.5
    assert cart[0] < 0.01


def test_interaction_tests_find_a_checkerboard():
    rng = np.random.default_rng(1)
    x = rng.integers(2, size=(400, 30)).astype(float)
    y = x[:, 11] != x[:, 23]
    tree = GuideTreeClassifier(random_state=0).fit(x, y)
    assert set(tree.tree_.feature) == {-1, 11, 23}
    assert tree.score(x, y) == 1
    assert GuideTreeClassifier(interactions=False, max_depth=2).fit(x, y).score(x, y) < 0.7


@pytest.mark.parametrize(
    ("like", "rule"), [(0, "x <= 0.5 or missing"), (1, "x > 0.5 or missing"), (9, "x is missing")]
)
def test_missing_values_go_left_right_or_alone(like, rule):
    frame = pd.DataFrame({"x": [0, 1, None] * 20})
    assert rule in repr(GuideTreeRegressor(max_depth=1).fit(frame, [0, 1, like] * 20).rules())


def test_surrogates_go_by_agreement_and_then_by_the_majority():
    x = np.arange(100.0)
    near, far = -np.where(x % 20 == 0, 99 - x, x), np.where((x > 59) ^ (x % 7 == 0), "hi", "lo")
    tree = CartRegressor(max_depth=1).fit(pd.DataFrame({"x": x, "a": near, "b": far}), x > 59)
    new = pd.DataFrame({"x": [0, None, None, None], "a": [-90, -90, None, None]})
    assert tree.predict(new.assign(b=["hi", "lo", "hi", None])).tolist() == [0, 1, 1, 0]


def test_weights_enter_the_means():
    tree = GuideTreeRegressor().fit([[0], [0], [1], [1]] * 9, [0, 4, 50, 99] * 9, [3, 1, 1, 0] * 9)
    assert tree.predict([[0], [1]]).tolist() == [1, 50]


def test_many_levels_match_by_label_in_either_library():
    codes = np.random.default_rng(2).integers(300, size=3000)
    frame = pd.DataFrame({"job": [f"j{code}" for code in codes]})
    tree = GuideTreeRegressor(random_state=0).fit(frame, codes % 3 == 0)
    assert len(tree.tree_.left) == 3
    new = pl.DataFrame({"job": ["j4", "J3 ", "never seen", None]})
    assert tree.predict(new).tolist() == [0, 1, 0, 0]


def test_a_plot_shows_each_rule_as_plain_text():
    from matplotlib.figure import Figure

    frame = pd.DataFrame({"pay": ["$1 to $5", "more"] * 20})
    axis = GuideTreeClassifier().fit(frame, ["a", "b"] * 20).plot(Figure().add_subplot())
    assert axis.texts[1].get_text().startswith("pay ")
    assert "$1 to $5" in axis.texts[1].get_text()
    assert not axis.texts[1].get_parse_math()


def test_importance_finds_what_matters():
    rng = np.random.default_rng(3)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=[*"abc"])
    frame["many"] = rng.integers(40, size=300).astype(str)
    y = 2 * frame.a + frame.b + rng.normal(size=300)
    scores = estimators.importance_scores(frame, y, n_permutations=100, random_state=0)
    assert scores.column[scores.important].tolist() == ["a", "b"]
    assert ((scores.score > 1) == scores.important).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", [name for name in estimators.__all__ if name[0].isupper()])
def test_scikit_learns_checks(name):
    model = getattr(estimators, name)(**({"n_estimators": 5} if "Forest" in name else {"cv": 3}))
    excused = {"check_sample_weight_equivalence_on_dense_data": "Sampling weights are no counts."}
    check_estimator(model, expected_failed_checks=excused)


@pytest.mark.parametrize("method", ["guide", "forest"])
def test_donors_follow_a_relation(method):
    rng = np.random.default_rng(4)
    x, holes = rng.normal(size=900), rng.random((2, 900)) < 0.3
    y, kind = x**2 + rng.normal(0, 0.2, 900), np.array([*"abc"])[np.digitize(x, [-0.5, 0.5])]
    frame = pd.DataFrame({"x": x, "y": y, "kind": kind})
    holed = frame.assign(y=frame.y.mask(holes[0]), kind=frame.kind.mask(holes[1]))
    first, second = holed.mi.impute(m=2, method=method, seed=1, n_jobs=1)
    assert np.corrcoef(first.y[holes[0]], y[holes[0]])[0, 1] > 0.7
    assert (first.kind == kind)[holes[1]].mean() > 0.85
    assert first.y.isin(holed.y).all()
    assert (first.y != second.y)[holes[0]].mean() > 0.7


def test_bad_input_is_refused():
    with pytest.raises(dfi.DataError, match="'x' holds infinite"):
        GuideTreeRegressor().fit(pd.DataFrame({"x": [1, np.inf]}), [1, 2])
    with pytest.raises(ValueError, match="min_samples_leaf"):
        GuideTreeRegressor(min_samples_leaf=0).fit([[1], [2]], [1, 2])


def test_the_tree_of_an_imputed_column_mentions_no_holes_in_complete_predictors():
    frame = pd.DataFrame(
        {"age": np.arange(100), "pay": [*[3, 4] * 25, *[11, 12] * 20, *[None] * 10]}
    )
    figure = frame.mi.impute(m=2, seed=1).plot.tree("pay")
    shown = [text.get_text() for text in figure.axes[0].texts]
    assert any(text.startswith("age <=") for text in shown)
    assert not any("missing" in text for text in shown)
