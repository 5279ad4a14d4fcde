"""Weighted-average least squares (Magnus, Powell and Prüfer 2010), with the Laplace prior."""

from collections.abc import Sequence

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats
from df_impute._missing_indicator.block_models import BlockFit
from df_impute._numerics.linear.families import LOG_ROOT_TWO_PI, Rows
from df_impute._numerics.linear.rank import basis_of

MAX_AUXILIARY = 2000
_RATE = np.log(2)  # at which a t-ratio is as likely to be above 1 as below


def wals(parts: Sequence[Rows]) -> BlockFit:
    """Shrink the auxiliary coefficients. `parts` holds the complete cases, then each pattern."""
    from scipy.linalg import block_diag

    # A pattern's triangular factor has the same cross products as its rows, and is much shorter.
    joined = (np.column_stack([part.x, part.y - part.offset]) for part in parts)
    factors = [np.asarray(np.linalg.qr(each, mode="r")) for each in joined]
    stacked = np.vstack(factors)
    y = stacked[:, -1]
    focus, triangle = np.linalg.qr(stacked[:, :-1])
    inverse = np.linalg.inv(triangle)

    # The auxiliary regressors z: each pattern's own copy of the columns that it identifies.
    kept = [np.zeros(parts[0].x.shape[1], bool)]
    kept += [basis_of(part.x, part.weights).kept for part in parts[1:]]
    z = block_diag(*(factor[:, :-1][:, own] for factor, own in zip(factors, kept, strict=True)))

    # Along orthogonal axes of what z adds to the focus regressors, the t-ratios are independent.
    rest = z - focus @ (focus.T @ z)
    lengths = np.linalg.norm(rest, axis=0)
    axes, roots, turn = np.linalg.svd(rest / lengths, full_matrices=False)
    residual = y - focus @ (focus.T @ y)
    scores = axes.T @ residual
    df = sum(len(part.y) for part in parts) - focus.shape[1] - z.shape[1]
    spread = np.linalg.norm(residual - axes @ scores) / np.sqrt(df)

    # Shrink each of them on its own, and carry the result back to the coefficients.
    mean, variance = laplace_posterior(scores / spread)
    leak = inverse @ focus.T @ (z / lengths) @ turn.T / roots  # (p, axes)
    estimate = inverse @ (focus.T @ y) - spread * leak @ mean
    covariance = spread**2 * (inverse @ inverse.T + (leak * variance) @ leak.T)
    return BlockFit(estimate, covariance, df, np.nan)


def laplace_posterior(ratios: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and variance of what each t-ratio estimates.

    Examples
    --------
    >>> np.round(laplace_posterior(np.array([1.0])), 5).ravel().tolist()
    [0.61971, 0.67745]
    """
    x = np.abs(ratios)
    below = special.log_ndtr(x - _RATE)
    # The posterior chance of the ratio's own sign, less that of the other sign.
    h = -np.tanh((2 * _RATE * x + special.log_ndtr(-x - _RATE) - below) / 2)
    hazard = np.exp(-0.5 * (x - _RATE) ** 2 - LOG_ROOT_TWO_PI - below)
    mean = np.sign(ratios) * (x - _RATE * h)
    variance = 1 + _RATE**2 * (1 - h**2) - _RATE * (1 + h) * hazard
    return mean, variance
