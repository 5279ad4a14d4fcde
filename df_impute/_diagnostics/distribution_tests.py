"""Compare the distribution of a column's imputed values with that of its observed ones."""

from typing import NamedTuple

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Mask

_LEAST_EXPECTED = 5
_MOST_STRATA = 50


class DistributionTest(NamedTuple):
    """A chi-squared test for levels, and a Kolmogorov-Smirnov test for numbers.

    Attributes
    ----------
    distance : the total variation distance for levels; the largest gap between CDFs for numbers.
    p_value : of observed against imputed values, as two samples.
    p_completed : of the completed column's fit to the observed distribution.
    """

    statistic: float
    distance: float
    p_value: float
    p_completed: float


UNKNOWN = DistributionTest(np.nan, np.nan, np.nan, np.nan)


def compare(
    observed: Floats, imputed: Floats, has_levels: bool, weights: Floats | None = None
) -> DistributionTest:
    """`weights` are those of the observed values, which then count by their effective number.

    Examples
    --------
    >>> round(compare(np.arange(100.0), np.arange(50.0, 150), has_levels=False).distance, 2)
    0.5
    """
    weights = np.ones(len(observed)) if weights is None else weights
    if not len(imputed) or not weights.any():
        return UNKNOWN
    values = np.concatenate((observed, imputed))
    codes = values.astype(np.intp) if has_levels else np.unique(values, return_inverse=True)[1]
    # The share of each distinct value, among the observed and among the draws.
    before = np.bincount(codes[: len(observed)], weights, codes.max() + 1) / weights.sum()
    drawn = np.bincount(codes[len(observed) :], minlength=len(before)) / len(imputed)
    n_observed = weights.sum() ** 2 / (weights @ weights)
    n_imputed = len(imputed)
    n = n_observed + n_imputed
    # The effective sizes of the two tests. The completed column differs from the observed one by
    # n_imputed / n of what the draws do.
    sizes = np.array([n_observed * n_imputed, n_imputed * n_imputed]) / n
    if not has_levels:
        gap = float(np.abs(np.cumsum(before - drawn)).max())
        return DistributionTest(gap, gap, *special.kolmogorov(np.sqrt(sizes) * gap))

    distance = np.abs(before - drawn).sum() / 2
    completed = (n_observed * before + n_imputed * drawn) / n
    merged = _rare_merged(np.array([before, drawn, completed]), min(n_observed, n_imputed))
    before, drawn, completed = merged
    expected = np.array([completed, before])  # under the null of each test
    with np.errstate(divide="ignore"):
        statistics = sizes * ((before - drawn) ** 2 / expected).sum(axis=1)
    df = len(before) - 1
    chances = special.chdtrc(df, statistics) if df else (np.nan, np.nan)
    return DistributionTest(statistics[0], distance, *chances)


def balancing_weights(observed: Floats, imputed: Floats) -> tuple[Floats, Mask]:
    """From the rows' response propensities: weights that give observed rows those of imputed rows.

    Also returns which imputed rows lie in a stratum of the propensity that has observed rows.
    """
    count = int(np.clip(np.sqrt(min(len(observed), len(imputed))), 1, _MOST_STRATA))
    edges = np.quantile(np.concatenate((observed, imputed)), np.arange(1, count) / count)
    observed_strata = np.searchsorted(edges, observed)
    imputed_strata = np.searchsorted(edges, imputed)
    answered = np.bincount(observed_strata, minlength=count)
    filled = np.bincount(imputed_strata, minlength=count)
    odds = filled / np.maximum(answered, 1)
    return odds[observed_strata], answered[imputed_strata] > 0


def _rare_merged(shares: Floats, size: float) -> Floats:
    """Merge the levels, rarest first by the last row of shares, until each is expected enough."""
    shares = shares[:, np.argsort(shares[-1], kind="stable")]
    starts = [0]
    expected = 0.0
    for place, share in enumerate(shares[-1, :-1], 1):
        expected += share * size
        if expected >= _LEAST_EXPECTED:
            starts.append(place)
            expected = 0.0
    return np.add.reduceat(shares, starts, axis=1)
