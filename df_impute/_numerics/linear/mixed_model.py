"""Draw the parameters of a model whose intercept and some slopes vary between units.

A Gibbs sampler would need hundreds of rounds where a variance is small. So the covariance of the
effects is estimated by REML under a Bayesian bootstrap of the units, and the coefficients and
effects are drawn from their normal posterior given it. No draw depends on an earlier one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.linear.algebra import solve

Linearise: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""From the linear predictor of a model that is not gaussian to a working outcome and weights."""

_RIDGE = 0.1  # as the terms may be collinear
_ROUNDS = 3
_LINEARISED_ROUNDS = 7


@dataclass(frozen=True, eq=False)
class MixedDraw:
    """One draw, for q varying terms.

    Attributes
    ----------
    coefficients : (terms,)
    effects : (units, q) what each unit adds to the coefficients of the varying terms.
    uncertainty : (units, q, q) the covariance of a unit's effects, given its rows.
    covariance : (q, q) of the effects between units.
    variance : of the errors. It is 1 for a linearised model.
    """

    coefficients: Floats
    effects: Floats
    uncertainty: Floats
    covariance: Floats
    variance: float


class _CrossProducts(NamedTuple):
    """Of the terms X with the outcome y as their last column, and the varying terms Z."""

    overall: Floats  # (terms + 1, terms + 1): [X y]' [X y]
    by_unit: Floats  # (units, q, terms + 1): Z' [X y]


class _Estimate(NamedTuple):
    """Generalised least squares, for a given covariance V of each unit's rows."""

    coefficients: Floats  # (terms,)
    covariance: Floats  # (terms, terms), of the coefficients
    whitened: Floats  # (units, q, terms + 1): Z' inv(V) [X y]
    inverse: Floats  # (units, q, q): inv(variance + Z'Z covariance)

    def pulls(self, coefficients: Floats) -> Floats:
        """(units, q): Z' inv(V) times the residuals. Times the covariance, the expected effects."""
        return self.whitened[:, :, -1] - self.whitened[:, :, :-1] @ coefficients


def draw_mixed(
    x: Floats,
    y: Floats,
    varying: Ints,
    unit_of_row: Ints,
    n_units: int,
    rng: np.random.Generator,
    linearise: Linearise | None = None,
) -> MixedDraw:
    """Draw all parameters. Units without a row get effects from the prior.

    Parameters
    ----------
    x : (terms, rows) standardised, with the constant first.
    y : (rows,)
    varying : (q,) the terms whose coefficients vary.
    unit_of_row : (rows,) in ascending order.
    linearise : if given, the fit is by penalised quasi-likelihood.
    """
    starts = np.flatnonzero(np.diff(unit_of_row, prepend=-1))
    present = unit_of_row[starts]
    bootstrap = rng.standard_exponential(len(present))
    if linearise is None:
        variance = float(y.var()) / 2 + 1e-12
        sums = _cross_products(x, y, np.ones(len(y)), varying, starts)
    else:
        variance = 1.0
        sums = _cross_products(x, *linearise(np.zeros(len(y))), varying, starts)
    covariance: Floats = np.eye(len(varying)) * variance / 10

    for _ in range(_ROUNDS if linearise is None else _LINEARISED_ROUNDS):
        estimate = _least_squares(sums, varying, covariance, variance)
        expected = estimate.pulls(estimate.coefficients) @ covariance
        if linearise is None:
            squares, df = _error_squares(sums, varying, estimate, expected, covariance, len(y))
            variance = squares / df
        else:
            own = np.repeat(expected, np.diff(starts, append=len(y)), axis=0)
            predictor = estimate.coefficients @ x + np.vecdot(own, x[varying].T)
            sums = _cross_products(x, *linearise(predictor), varying, starts)
        covariance = _scoring_step(estimate, varying, covariance, bootstrap)
    if linearise is None:
        variance = squares / rng.chisquare(df)

    estimate = _least_squares(sums, varying, covariance, variance)
    coefficients = estimate.coefficients + _normal(estimate.covariance, rng)
    uncertainty = np.tile(covariance, (n_units, 1, 1))
    uncertainty[present] = variance * covariance @ estimate.inverse
    effects = _normal(uncertainty, rng)
    effects[present] += estimate.pulls(coefficients) @ covariance
    return MixedDraw(coefficients, effects, uncertainty, covariance, variance)


def _cross_products(
    x: Floats, y: Floats, weights: Floats, varying: Ints, starts: Ints
) -> _CrossProducts:
    both = np.vstack((x, y))
    weighted = both * weights
    by_unit = [np.add.reduceat(weighted * x[term], starts, axis=1).T for term in varying]
    return _CrossProducts(weighted @ both.T, np.stack(by_unit, axis=1))


def _least_squares(
    sums: _CrossProducts, varying: Ints, covariance: Floats, variance: float
) -> _Estimate:
    """By Woodbury's identity, only a q by q matrix is inverted for each unit."""
    squares = sums.by_unit[:, :, varying]
    inverse = np.linalg.inv(variance * np.eye(len(varying)) + squares @ covariance)
    whitened = inverse @ sums.by_unit
    width = len(sums.overall)
    absorbed = sums.by_unit.reshape(-1, width).T @ (covariance @ whitened).reshape(-1, width)
    cross = (sums.overall - absorbed) / variance
    ridge = np.eye(width - 1) * (_RIDGE / variance)
    ridge[0, 0] *= 1e-6  # the constant is all but free
    of_coefficients = np.linalg.inv(cross[:-1, :-1] + ridge)
    return _Estimate(of_coefficients @ cross[:-1, -1], of_coefficients, whitened, inverse)


def _error_squares(
    sums: _CrossProducts,
    varying: Ints,
    estimate: _Estimate,
    effects: Floats,
    covariance: Floats,
    n_rows: int,
) -> tuple[float, float]:
    """The sum of squares that the coefficients and effects leave, and its degrees of freedom."""
    contrast = np.append(-estimate.coefficients, 1)
    fitted = (sums.by_unit[:, :, varying] @ effects[:, :, None])[:, :, 0]
    explained = (effects * (2 * sums.by_unit @ contrast - fitted)).sum()
    squares = contrast @ sums.overall @ contrast - explained
    spent = len(estimate.coefficients) + (estimate.whitened[:, :, varying] * covariance).sum()
    # The floor keeps an outcome that the terms determine from making the next round singular.
    return max(float(squares), 1e-9 * sums.overall[-1, -1], 1e-30), max(n_rows - spent, 1.0)


def _scoring_step(
    estimate: _Estimate, varying: Ints, covariance: Floats, weights: Floats
) -> Floats:
    """One step of Fisher scoring on the units' weighted REML likelihood, kept semidefinite."""
    q = len(varying)
    pulls = estimate.pulls(estimate.coefficients)
    of_terms = estimate.whitened[:, :, :-1]
    precision = of_terms[:, :, varying]
    expected = precision - of_terms @ estimate.covariance @ of_terms.mT
    score = (pulls.T * weights) @ pulls - (expected.T @ weights).T

    flat = precision.reshape(-1, q * q)
    information = ((flat.T * weights) @ flat).reshape(q, q, q, q).transpose(0, 2, 1, 3)
    step = solve(information.reshape(q * q, q * q), score.ravel()).reshape(q, q)
    values, vectors = np.linalg.eigh(covariance + step)
    return np.asarray((vectors * np.maximum(values, 0)) @ vectors.T)


def _normal(covariance: Floats, rng: np.random.Generator) -> Floats:
    """A centred draw for each (..., k, k) covariance, which may be singular."""
    values, vectors = np.linalg.eigh(covariance)
    noise = np.sqrt(np.maximum(values, 0)) * rng.standard_normal(values.shape)
    return np.asarray((vectors @ noise[..., None])[..., 0])
