"""Gibbs updates of a probit model with a random intercept (Albert and Chib 1993)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.linear import families
from df_impute._numerics.linear.algebra import gram
from df_impute._numerics.linear.maximum_likelihood import fit
from df_impute._numerics.linear.truncated_normal import truncated_normal

_VAGUE_PRECISION = 0.01
_LONGEST_SHIFT = 2.0  # of any row's predictor; further than this, one Newton step is a poor guide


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
        return np.diag(_VAGUE_PRECISION * (x**2).mean(axis=0))
    centre = x.mean(axis=0)
    return np.asarray(_VAGUE_PRECISION * (np.diag(x.var(axis=0)) + np.outer(centre, centre)))


class Parameters(NamedTuple):
    """`intercepts` has one for each row: that of its group. Without groups it is 0."""

    coefficients: Floats
    intercepts: Floats | float
    variance: float


class ProbitSampler:
    """`group` numbers each row's group from 0, or is None."""

    def __init__(self, prior: Prior, group: Ints | None) -> None:
        self.prior = prior
        self.group = group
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
        # Each latent value is normal about its predictor, and above 0 just if the row took part.
        sign = 2 * y - 1
        latent = predictor - sign * truncated_normal(np.array(-np.inf), sign * predictor, rng)[0]

        # Given them, the model is a linear one with a residual variance of 1.
        ones = np.ones(len(y))
        pull = self._pull + latent @ x
        coefficients, intercepts = self._solve(x, ones, pull, latent, variance, rng)
        if self.group is None:
            return Parameters(coefficients, 0.0, 0.0)
        scale = self.prior.scale + float(intercepts @ intercepts) / 2
        variance = scale / rng.standard_gamma(self.prior.shape + len(intercepts) / 2)
        return Parameters(coefficients, intercepts[self.group], variance)

    def follow(self, parameters: Parameters, old: Floats, new: Floats, y: Floats) -> Parameters:
        """Move the parameters as far as a change of x moves their posterior mode. y may have NaN.

        One update goes only part of the way to the posterior of the new x. As the next x does not
        depend on the parameters, the chain would average over imputations and lose most of the
        variance between them.
        """
        coefficients, intercepts, variance = parameters
        known = ~np.isnan(y)
        y = (y == 1) * 1.0
        slopes = families.Probit().slopes

        # One Newton step, on the change that the new x makes to the score.
        before = slopes(old @ coefficients + intercepts, y)[0] * known
        after, curvature = slopes(new @ coefficients + intercepts, y)
        after = known * after
        curvature = known * curvature
        pull = after @ new - before @ old
        step, by_group = self._solve(new, curvature, pull, after - before, variance, None)
        by_row = 0.0 if self.group is None else by_group[self.group]
        share = _LONGEST_SHIFT / max(np.abs(new @ step + by_row).max(), _LONGEST_SHIFT)
        return Parameters(coefficients + share * step, intercepts + share * by_row, variance)

    def _solve(
        self,
        x: Floats,
        weights: Floats,
        pull: Floats,
        targets: Floats,
        variance: float,
        rng: np.random.Generator | None,
    ) -> tuple[Floats, Floats]:
        """The coefficients and each group's intercept in a linear mixed model: a draw, or the mean.

        The intercepts are integrated out first. Given them, the constant and the coefficients of
        group-level columns could only creep.
        """
        precision = self.prior.precision + gram(x, weights)
        if self.group is None:
            return _normal(precision, pull, rng), np.zeros(0)
        # (groups,) the posterior variance of each intercept, and (k, groups) the sums of x.
        shrunk = 1 / (np.bincount(self.group, weights) + 1 / variance)
        sums = np.array([np.bincount(self.group, column) for column in x.T * weights])
        totals = np.bincount(self.group, targets)
        precision = precision - (sums * shrunk) @ sums.T
        pull = pull - sums @ (shrunk * totals)
        coefficients = _normal(precision, pull, rng)
        noise = 0 if rng is None else np.sqrt(shrunk) * rng.standard_normal(len(shrunk))
        return coefficients, shrunk * (totals - coefficients @ sums) + noise


def _normal(precision: Floats, pull: Floats, rng: np.random.Generator | None) -> Floats:
    """A normal draw with this precision, or its mean, which is `pull` divided by it."""
    noise = 0 if rng is None else np.linalg.cholesky(precision) @ rng.standard_normal(len(pull))
    return np.linalg.solve(precision, pull + noise)
