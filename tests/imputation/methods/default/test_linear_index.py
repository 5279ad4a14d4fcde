"""The compiled pieces of the default method, against plain numpy and scipy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from df_impute._arrays.columns import Kind
from df_impute._imputation.methods.donors import Neighbours, from_nearest
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.linear import ridge, term_table
from df_impute._numerics.linear.discriminants import optimal_scores
from df_impute._numerics.linear.multivariate_normal import fit_normal
from df_impute._numerics.linear.random_effects import draw_effects
from df_impute._numerics.linear.term_selection import WORKSPACE, add_terms, screen
from df_impute._numerics.linear.truncated_normal import truncated_normal
from df_impute._numerics.searching import count_below
from df_impute._numerics.trees.growing import grow
from df_impute._numerics.trees.histogram_kernels import gather


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def coded(columns):
    features = Features.of(
        [Binning.of(Kind.CONTINUOUS, x) for x in columns], columns, len(columns[0])
    )
    nothing = np.zeros(len(columns), dtype=bool)
    return features, term_table.TermTable.of(features, nothing, nothing)


@given(st.lists(st.integers(-9, 9)), st.lists(st.integers(-11, 11)))
def test_count_below_is_searchsorted(ordered, values):
    ordered, values = np.sort(np.array(ordered, dtype=float)), np.array(values, dtype=float)
    assert count_below(ordered, values).tolist() == np.searchsorted(ordered, values).tolist()


@pytest.mark.parametrize("kept", [True, False])
def test_ridge_is_weighted_least_squares(kept, rng, monkeypatch):
    monkeypatch.setattr(ridge, "_KEPT_CELLS", 10**9 * kept)
    x, weights, rows = rng.normal(size=(6, 5001)), rng.exponential(size=5001), np.arange(5001)
    y = np.stack([x[0] - x[5], x[2]]) + rng.normal(size=(2, 5001))
    features, mains = coded(x)
    model = ridge.Ridge(mains.terms, features.numbers, rows, weights)
    plain = np.column_stack([np.ones(5001), x.T])
    expected = plain @ np.linalg.solve((plain.T * weights) @ plain, (plain.T * weights) @ y.T)
    assert model.fitted(model.solve(y)) == pytest.approx(expected.T, abs=2e-3)
    classes = rng.integers(20, size=5001)
    for count in (3, 20):
        totals = np.bincount(classes % count, weights)
        assert model.class_sums(classes % count, count)[:, 0] == pytest.approx(totals, rel=1e-4)


def test_forward_selection_finds_products_and_bends(rng):
    x, rows = rng.normal(size=(8, 3000)), np.arange(3000)
    signal = x[1] * x[6] + 0.5 * x[3] ** 2 + 2 * np.maximum(x[4], 0)
    y = (signal + rng.normal(size=3000))[None]
    features, mains = coded(x)
    model = ridge.Ridge(mains.terms, features.numbers, rows, np.ones(3000), WORKSPACE)
    coefficients, fitted = add_terms(model, mains.knots, y, 12)
    assert fitted == pytest.approx(model.predict(coefficients, rows))
    assert len(model.terms) <= 9 + 5
    assert (model.predict(coefficients, rows)[0] - signal).std() < 0.15
    assert model.gram == pytest.approx(
        ridge.Ridge(model.terms, features.numbers, rows, np.ones(3000)).gram, abs=0.1
    )


def test_screening_keeps_a_predictor_that_matters_only_beside_another(rng):
    x = rng.normal(size=(200, 1000))
    x[7] += x[150]
    features, mains = coded(x)
    y = (x[7] - x[150] + 0.3 * rng.normal(size=1000))[None]
    assert {7, 150} <= set(
        screen(mains, features.numbers, np.arange(1000), y, np.ones(1000), 6).sources
    )


def test_neighbours_are_picked_by_weight_within_the_leaf_and_the_reach(rng):
    side = np.append(np.arange(400) % 2, [0, 1]).astype(float)
    features, _ = coded([side])
    weights, keys = rng.exponential(size=400), np.arange(400.0)
    tree = grow(
        features,
        np.array([0]),
        np.arange(400),
        np.array([400, 401]),
        side[None, :400],
        weights,
        min_leaf=5,
    )
    neighbours = Neighbours(tree, keys, np.array([200.5, 9999.0]), weights, 10.0, rng)
    middle, beyond = (neighbours(np.full(40_000, i)) for i in (0, 1))
    assert set(middle % 2) == {0}
    assert set(beyond % 2) == {1}
    assert weights[np.unique(beyond)[1:]].sum() < 10 <= weights[np.unique(beyond)].sum()
    inner = np.unique(middle)[1:-1]
    assert np.bincount(middle)[inner] / 40_000 == pytest.approx(weights[inner] / 20, abs=0.01)


def test_the_nearest_donors_are_equally_likely(rng):
    keys = rng.normal(size=300)
    picked = from_nearest(keys, np.array([0.3]), 5, rng)(np.zeros(5000, dtype=int))
    donors, counts = np.unique(picked, return_counts=True)
    assert set(donors) == set(np.argsort(np.abs(keys - 0.3))[:5])
    assert counts == pytest.approx(1000, abs=120)


@pytest.mark.parametrize(("low", "high"), [(-1, 2), (30, np.inf), (-np.inf, -8), (-np.inf, np.inf)])
def test_truncated_normal(low, high, rng):
    draws, log_mass = truncated_normal(np.full(4000, float(low)), np.full(4000, float(high)), rng)
    assert stats.kstest(draws, stats.truncnorm(low, high).cdf).pvalue > 0.001
    mass = (
        stats.norm.sf(low) - stats.norm.sf(high)
        if low > 0
        else np.diff(stats.norm.cdf([low, high]))[0]
    )
    assert log_mass[0] == pytest.approx(np.log(mass))


def test_em_gives_the_closed_form_for_a_monotone_pattern(rng):
    x = rng.normal(size=2000)
    y, seen = x + rng.normal(size=2000), x < 0.5
    mean, covariance = fit_normal(np.column_stack([x, np.where(seen, y, np.nan)]), np.ones(2000))
    slope, intercept = np.polyfit(x[seen], y[seen], 1)
    assert mean[1] == pytest.approx(intercept + slope * x.mean(), abs=1e-3)
    assert covariance[0, 1] == pytest.approx(slope * x.var(), abs=2e-3)


def test_drawn_effects_have_the_posterior_spread(rng):
    levels, true = np.repeat(np.arange(2000), 8), rng.normal(0, 0.5, 2500)
    effects = draw_effects(true[levels] + rng.normal(size=16_000), levels, 2500, rng)
    posterior_variance = 1 / (8 + 1 / 0.25)
    assert ((effects - true)[:2000] ** 2).mean() == pytest.approx(2 * posterior_variance, rel=0.15)
    assert effects[2000:].std() == pytest.approx(0.5, rel=0.15)


@pytest.mark.parametrize("given", [0, 1])
def test_class_scores_are_the_canonical_ones(given, rng):
    x, rows = rng.normal(size=(5, 4000)), np.arange(4000)
    utility = np.stack([2 * x[0], -2 * x[0], 0.7 * x[1], 0 * x[0]]) + rng.gumbel(size=(4, 4000))
    classes = utility.argmax(axis=0)
    shares = np.bincount(classes) / 4000
    ranks = (np.arange(4) - classes.mean()) / classes.std()
    features, mains = coded(x)
    model = ridge.Ridge(mains.terms, features.numbers, rows, np.ones(4000))
    scores, explained = optimal_scores(model, classes, shares, ranks[None][:given], 1, rng)

    # The best direction among the class indicators, once the known ones are projected out.
    known = np.linalg.qr(np.column_stack([np.ones(4000), ranks[classes]][: 1 + given]))[0]
    indicators = np.eye(4)[classes]
    free = np.linalg.svd(indicators - known @ (known.T @ indicators), full_matrices=False)[0]
    free, predictors = free[:, : 3 - given], np.linalg.qr(x.T - x.mean(axis=1))[0]
    directions, correlations, _ = np.linalg.svd(free.T @ predictors)
    best = free @ directions[:, 0] * np.sqrt(4000)
    assert abs(best @ scores[-1, classes]) / 4000 == pytest.approx(1, abs=1e-3)
    assert explained[-1] == pytest.approx(4000 * correlations[0] ** 2, rel=0.01)


def test_the_log_term_is_the_logarithm():
    numbers = np.geomspace(1e-4, 1e4, 500, dtype=np.float32)[None]
    found = term_table.matrix(np.array([[term_table.LOG, 0, 0, 1e-6, 0]]), numbers, np.arange(500))
    assert found == pytest.approx(np.log(numbers), abs=1e-4)


@given(st.lists(st.integers(0, 9)), st.lists(st.integers(0, 6)))
def test_gather_is_indexing(rows, predictors):
    bins = np.arange(70, dtype=np.uint16).reshape(10, 7)
    rows, predictors = np.array(rows, dtype=np.intp), np.array(predictors, dtype=np.intp)
    assert np.array_equal(gather(bins, rows, predictors), bins[rows][:, predictors])
