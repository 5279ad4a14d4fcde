"""How far the groups of Table 1 differ: standardised differences, and tests."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._estimation.descriptive import statistics
from df_impute._estimation.descriptive.estimands import summarise
from df_impute._estimation.descriptive.measures import Computed, GroupedValues, Statistic
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.pooling.scales import Proportion, Scale
from df_impute._estimation.universe import Universe
from df_impute._tables.characteristics import Characteristic, ShownAs


def standardised_difference(characteristic: Characteristic) -> float:
    """The second group less the first, averaged over the frames.

    Of more than two groups, the largest in size. Groups without any value are left out.
    """
    is_shares = characteristic.shown_as is ShownAs.SHARES
    # (frames, groups, figures), without the overall line
    figures = np.array(characteristic.shares if is_shares else characteristic.moments)[:, 1:]
    if is_shares:
        figures = figures[:, :, np.nansum(figures, axis=(0, 1)) > 0]
    between = _between_shares if is_shares else _between_means
    known = np.flatnonzero(~np.isnan(figures).any(axis=(0, 2)))
    with np.errstate(divide="ignore", invalid="ignore"):
        pairs = [between(figures[:, a], figures[:, b]).mean() for a, b in combinations(known, 2)]
    if not pairs:
        return np.nan
    return float(pairs[0] if figures.shape[1] == 2 else np.fmax.reduce(np.abs(pairs)))


def _between_means(first: Floats, second: Floats) -> Floats:
    """Both are (frames, 2) means and standard deviations."""
    variance = (first[:, 1] ** 2 + second[:, 1] ** 2) / 2
    return np.asarray((second[:, 0] - first[:, 0]) / np.sqrt(variance))


def _between_shares(first: Floats, second: Floats) -> Floats:
    """Mahalanobis' distance between (frames, levels) shares, as in Yang and Dalton (2012).

    With two levels it has the sign of the second level's difference.
    """
    gap = second - first
    total = first + second
    # The mean covariance is diag(total) / 2 less a matrix of rank two, which gives a closed form.
    chi_squared = np.where(total > 0, gap**2 / total, 0).sum(axis=1)
    distance = np.sqrt(2 * chi_squared / np.maximum(1 - chi_squared / 2, 0))
    return np.asarray(distance * np.sign(gap[:, 1]) if gap.shape[1] == 2 else distance)


def equal_groups(
    estimator: Estimator, universe: Universe, characteristic: Characteristic
) -> JointTest:
    """The pooled test, under the design, that a column is the same in every group."""
    target = characteristic.target
    statistic: Statistic = statistics.means
    scale = Scale()
    if characteristic.shown_as is ShownAs.SHARES:
        statistic = statistics.shares
        scale = Proportion("wilson", [target.terms])
    elif characteristic.shown_as is ShownAs.MEDIAN:
        statistic = _mean_ranks
    pooled = summarise(universe, [target], statistic)
    return estimator.wrap(pooled, "", (), tuple(universe.by), _scale=scale).test(equal=True)


def _mean_ranks(cells: GroupedValues) -> Computed:
    """Each group's mean of the weighted mid-ranks, for Lumley and Scott's (2013) rank test."""
    _, place = np.unique(cells.values[0], return_inverse=True)
    weight = np.bincount(place, cells.weights)
    ranks = (np.cumsum(weight) - weight / 2) / weight.sum()
    return statistics.means(replace(cells, values=ranks[place][None]))
