import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import df_impute as dfi
from df_impute import metrics

LEVELS = ["low", "middle", "high"]
COUNTS = np.array([[6, 3, 1], [4, 10, 6], [2, 8, 60]])
TRUE, PREDICTED = np.array(LEVELS)[np.repeat(np.indices((3, 3)).reshape(2, -1), COUNTS.ravel(), 1)]


def test_d_on_the_worked_example():
    assert dfi.d_statistic(TRUE, PREDICTED, levels=LEVELS) == pytest.approx(0.27120, abs=5e-6)
    parts = metrics.d_parts(TRUE, PREDICTED, LEVELS)
    assert (parts.error_rate, parts.relative_cost) == pytest.approx((0.24, 78.9286 / 625))
    np.testing.assert_allclose(parts.costs, [[0, 4.5, 18 / 7], [8, 0, 8 / 7], [6, 1.5, 0]])


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: pd.Series(pd.Categorical(x, LEVELS, ordered=True)),
        lambda x: pl.Series(x, dtype=pl.Enum(LEVELS)),
        lambda x: [10 * LEVELS.index(label) ** 2 for label in x],
    ],
)
def test_the_order_comes_from_the_dtype_or_the_numbers(convert):
    assert dfi.d_statistic(convert(TRUE), convert(PREDICTED)) == pytest.approx(0.27120, abs=5e-6)


def test_class_scores():
    by_class = metrics.accuracy_by_class(TRUE, PREDICTED, LEVELS)
    assert by_class == pytest.approx({"low": 0.6, "middle": 0.5, "high": 6 / 7})
    assert metrics.mean_absolute_class_error(TRUE, PREDICTED, LEVELS) == pytest.approx(0.27)
    assert metrics.share_distance(TRUE, PREDICTED) == pytest.approx(0.03)
    table = metrics.transition_table(pl.Series(TRUE), PREDICTED, LEVELS)
    np.testing.assert_array_equal(table.select(LEVELS), COUNTS)
    assert metrics.transition_table(TRUE, PREDICTED, LEVELS, shares=True).middle[0] == 0.3


def test_crps_of_few_draws_estimates_the_ranked_probability_score():
    rng, chances = np.random.default_rng(0), [0.2, 0.5, 0.3]
    true = rng.integers(3, size=40_000)
    exact = metrics.ranked_probability_score(true, np.tile(chances, (len(true), 1)))
    assert exact == pytest.approx((0.73 + 0.13 + 0.53) / 3, abs=0.005)
    draws = rng.choice(3, (3, len(true)), p=chances)
    assert metrics.crps(true, draws) == pytest.approx(exact, abs=0.01)


def test_distances_agree_with_scipy():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=50).round(1), rng.gamma(2, size=70).round(1)
    assert metrics.distribution_distance(a, b) == pytest.approx(stats.ks_2samp(a, b).statistic)
    area = metrics.distribution_distance(a, b, "wasserstein")
    assert area == pytest.approx(stats.wasserstein_distance(a, b))


def test_an_empty_class_needs_sizes():
    with pytest.raises(dfi.DataError, match="sizes="):
        dfi.d_statistic([1, 1, 3], [1, 2, 3])
    parts = metrics.d_parts([1, 1, 3], [1, 2, 3], sizes=[10, 20, 70])
    assert parts.relative_cost == pytest.approx(4.5 / (2 * 4.5 + 6))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dfi.d_statistic(TRUE, PREDICTED), "levels="),
        (lambda: dfi.d_statistic(TRUE, PREDICTED, LEVELS[:2]), "'high'"),
        (lambda: dfi.d_statistic([1, 2], [1]), "paired"),
        (lambda: dfi.d_statistic([1, None], [1, 2]), "nulls"),
        (lambda: dfi.d_statistic([], []), "at least one"),
        (lambda: metrics.rmse([1, 2], [1, np.nan]), "nulls"),
        (lambda: metrics.crps([1, 2, 3], [[1, 2]] * 3), "paired"),
        (lambda: metrics.ranked_probability_score([1, 2], [[1, 1], [1, 0]]), "sum to 1"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(dfi.DataError, match=message):
        call()
