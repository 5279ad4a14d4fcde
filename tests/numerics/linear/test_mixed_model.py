"""The draws of a mixed model, against known truth and dense algebra."""

import numpy as np
import pytest
from scipy.special import expit

from df_impute._numerics.linear.mixed_model import draw_mixed

COVARIANCE = np.array([[0.5, 0.2], [0.2, 0.3]])


def sample(n_units, size, rng):
    unit = np.repeat(np.arange(n_units), size)
    x = np.vstack([np.ones(len(unit)), rng.normal(size=(2, len(unit)))])
    effects = rng.multivariate_normal([0, 0], COVARIANCE, n_units)
    return unit, x, effects, np.array([0.3, 0.5, -0.4]) @ x + np.vecdot(effects[unit], x[:2].T)


def test_the_effects_have_their_posterior():
    rng = np.random.default_rng(0)
    unit, x, effects, predictor = sample(3000, 6, rng)
    y = predictor + rng.normal(0, 0.8, len(unit))
    drawn = draw_mixed(x, y, np.array([0, 1]), unit, 4000, rng)
    assert drawn.coefficients == pytest.approx([0.3, 0.5, -0.4], abs=0.06)
    assert drawn.covariance == pytest.approx(COVARIANCE, abs=0.06)
    assert drawn.variance == pytest.approx(0.64, abs=0.04)

    z = x[:2, :6]
    dense = np.linalg.inv(z @ z.T / drawn.variance + np.linalg.inv(drawn.covariance))
    assert drawn.uncertainty[0] == pytest.approx(dense)
    # A posterior draw lies as far from the truth as from another draw.
    errors = np.cov((drawn.effects[:3000] - effects).T)
    assert errors == pytest.approx(2 * drawn.uncertainty[:3000].mean(axis=0), abs=0.02)
    assert np.cov(drawn.effects[3000:].T) == pytest.approx(COVARIANCE, abs=0.08)


def test_a_logistic_model_with_large_units():
    rng = np.random.default_rng(0)
    unit, x, _, predictor = sample(500, 80, rng)
    y = 1.0 * (rng.random(len(unit)) < expit(predictor))

    def linearise(at):
        weights = expit(at) * expit(-at)
        return at + (y - expit(at)) / weights, weights

    drawn = draw_mixed(x, y, np.array([0, 1]), unit, 500, rng, linearise)
    assert drawn.coefficients == pytest.approx([0.3, 0.5, -0.4], abs=0.12)
    assert drawn.covariance == pytest.approx(COVARIANCE, abs=0.12)


@pytest.mark.parametrize(("n_units", "size"), [(1, 40), (2, 20), (40, 1)])
@pytest.mark.parametrize("noise", [0, 1])
def test_degenerate_data_give_finite_draws(n_units, size, noise):
    rng = np.random.default_rng(0)
    unit, x, _, _ = sample(n_units, size, rng)
    x = np.vstack([x, x[1], 0 * x[1]])
    y = x[1] + noise * rng.normal(size=40)
    drawn = draw_mixed(x, y, np.array([0, 1, 3, 4]), unit, n_units, rng)
    fitted = drawn.coefficients @ x + np.vecdot(drawn.effects[unit], x[[0, 1, 3, 4]].T)
    assert np.abs(fitted - y).max() < 8
