"""Gibbs updates of a probit model with a random intercept (Albert and Chib 1993)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.linear.fitting import fit
from df_impute.linear.truncated import truncated_normal

_VAGUE_PRECISION = 0.01


@dataclass(frozen=True, eq=False)
class Prior:
    """Normal coefficients with a (k, k) `precision`, and an inverse gamma group variance."""

    mean: Floats
    precision: Floats
    shape: float
    scale: float


def vague_precision(x: Floats) -> Floats:
    """A standard deviation of 10 for the coefficients of centred and standardised columns."""
    constant = np.ptp(x, axis=0) == 0
    if not constant.any():
        return _VAGUE_PRECISION * np.diag((x**2).mean(axis=0))
    centre = x.mean(axis=0)
    return np.asarray(_VAGUE_PRECISION * (np.diag(x.var(axis=0)) + np.outer(centre, centre)))


class Parameters(NamedTuple):
    """`intercepts` has one for each row: that of its group. Without groups it is 0."""

    coefficients: Floats
    intercepts: Floats | float
    variance: float


class Probit:
    """`group` numbers each row's group from 0, or is None."""

    def __init__(self, prior: Prior, group: Ints | None) -> None:
        self.prior, self.group = prior, group
        self.sizes = np.zeros(0) if group is None else np.bincount(group)
        self._pull = prior.precision @ prior.mean

    def start(self, x: Floats, y: Floats, rng: np.random.Generator) -> Parameters:
        """Scattered about the maximum likelihood fit, so that R-hat can tell if chains meet."""
        rough = fit("probit", x, y, ridge=x.var(axis=0) + 1e-3 * (np.ptp(x, axis=0) == 0))
        values, vectors = np.linalg.eigh(rough.covariance)
        noise = vectors @ (np.sqrt(np.maximum(values, 0)) * rng.standard_normal(len(values)))
        variance = 0.0 if self.group is None else rng.lognormal(-1)
        return Parameters(rough.coefficients + 3 * noise, 0.0, variance)

    def update(
        self, x: Floats, y: Floats, predictor: Floats, variance: float, rng: np.random.Generator
    ) -> Parameters:
        """Draw the latent values, and from them all the parameters."""
        sign = 2 * y - 1
        errors = truncated_normal(np.array(-np.inf), sign * predictor, rng)[0]
        latent = predictor - sign * errors
        precision, pull = self.prior.precision + x.T @ x, self._pull + latent @ x
        if self.group is None:
            return Parameters(_normal(precision, pull, rng), 0.0, 0.0)

        # The intercepts are integrated out of this draw. Given them, the constant and the
        # coefficients of group-level columns could only creep.
        shrunk = 1 / (self.sizes + 1 / variance)
        sums = np.array([np.bincount(self.group, column) for column in x.T])
        totals = np.bincount(self.group, latent)
        coefficients = _normal(
            precision - (sums * shrunk) @ sums.T, pull - sums @ (shrunk * totals), rng
        )
        intercepts = shrunk * (totals - coefficients @ sums)
        intercepts += np.sqrt(shrunk) * rng.standard_normal(len(shrunk))
        scale = self.prior.scale + intercepts @ intercepts / 2
        variance = scale / rng.standard_gamma(self.prior.shape + len(shrunk) / 2)
        return Parameters(coefficients, intercepts[self.group], variance)


def _normal(precision: Floats, pull: Floats, rng: np.random.Generator) -> Floats:
    """A normal draw with this precision, whose mean is `pull` divided by it."""
    noise = np.linalg.cholesky(precision) @ rng.standard_normal(len(pull))
    return np.linalg.solve(precision, pull + noise)
