"""Means, totals, ratios, deviations, shares, quantiles and correlations, on arrays."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.grouping import members, renumber
from df_impute._estimation.descriptive.measures import Computed, Measure, Statistic
from df_impute._estimation.descriptive.measures import GroupedValues as GroupedValues
from df_impute._estimation.design.variance import rescaled, sum_by, variances
from df_impute._estimation.pooling.scales import critical_value
from df_impute._numerics.linear.algebra import Matrix, gram


def compute(statistic: Statistic, cells: GroupedValues) -> tuple[Floats, Floats]:
    """A statistic's estimates and their covariance. An empty group gives NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return statistic(cells)[:2]


def _mean(cells: GroupedValues, weights: Floats) -> Floats:
    if weights is cells.weights:
        return cells.mean.copy()
    return cells.mean + cells.total(cells.centred, weights) / cells.total(1.0, weights)


def _mean_influence(cells: GroupedValues, mean: Floats) -> Floats:
    return np.asarray(cells.centred / cells.weighted_n[cells.group])


means = Measure(_mean, _mean_influence)


def _ratio(cells: GroupedValues, weights: Floats) -> Floats:
    numerator, denominator = cells.values
    return cells.total(numerator, weights) / cells.total(denominator, weights)


def _ratio_influence(cells: GroupedValues, ratio: Floats) -> Floats:
    numerator, denominator = cells.values
    residual = numerator - ratio[cells.group] * denominator
    return np.asarray(residual / cells.total(denominator)[cells.group])


ratios = Measure(_ratio, _ratio_influence)


def _deviation(cells: GroupedValues, weights: Floats) -> Floats:
    """With the factor n / (n - 1), so that equal weights give the textbook's value."""
    size = cells.total(1.0, weights)
    shift = cells.total(cells.centred, weights) / size
    variance = cells.total(cells.centred**2, weights) / size - shift**2
    return np.sqrt(np.maximum(variance, 0) * cells.n / (cells.n - 1))


def _deviation_influence(cells: GroupedValues, deviation: Floats) -> Floats:
    squares = cells.centred**2 * (cells.n / (cells.n - 1))[cells.group]
    excess = squares - deviation[cells.group] ** 2
    return np.asarray(excess / (2 * deviation * cells.weighted_n)[cells.group])


deviations = Measure(_deviation, _deviation_influence)


def totals(cells: GroupedValues) -> Computed:
    values = cells.values[0]
    total = cells.weights @ cells.spread(values)
    # A cell counts as zero in the other estimates of its group.
    size = cells.weighted_n[cells.owner]
    is_count = cells.widths[cells.owner] > 1
    of_amounts = cells.total(cells.centred**2)[cells.owner]
    squares = np.where(is_count, total * (1 - total / size), of_amounts)
    srs_variance = size * squares / (cells.n - 1)[cells.owner]
    return Computed(total, cells.covariance_of_total(values), srs_variance)


def shares(cells: GroupedValues) -> Computed:
    """The means of one indicator for each level, without the cost of filling in their zeros."""

    def whole(counts: Floats) -> Floats:
        """For each estimate's line, the sum over its group."""
        return np.asarray(sum_by(cells.owner, len(cells.widths), counts)[cells.owner])

    indicators = cells.spread(1.0)
    counts = cells.weights @ indicators
    sizes = whole(counts)
    share = counts / sizes
    srs_variance = share * (1 - share) / (cells.n - 1)[cells.owner]
    replicates = cells.design.replicates
    if replicates is not None:
        replicated = cells.replicated(lambda weights: weights @ indicators)
        covariance = replicates.covariance(share, replicated / whole(replicated.T).T, cells.form)
        return Computed(share, cells.within_groups(covariance), srs_variance)
    # A share varies as its count does, less that share of its group's count.
    known = np.nan_to_num(share)
    if cells.form is gram:
        covariance = cells.covariance_of_total(1.0)
        for _ in ("lines", "columns"):
            covariance = (covariance - known[:, None] * whole(covariance)).T
    else:
        form = partial(_squares_about_shares, known, cells.owner)
        covariance = cells.design.covariance_of_total(indicators, cells.rows, form)
    return Computed(share, cells.within_groups(rescaled(covariance, 1 / sizes)), srs_variance)


def _squares_about_shares(share: Floats, owner: Ints, counts: Matrix, weights: Floats) -> Floats:
    """`gram_diagonal` of each count less its share of its group's, without filling in the zeros."""
    from scipy import sparse

    entries = sparse.coo_array(counts)
    line = entries.row.astype(np.intp)
    level = entries.col
    count = entries.data
    cell, example = renumber(line * len(share) + owner[level])
    whole = np.bincount(cell, count)
    own = weights[line] * count * (count - 2 * share[level] * whole[cell])
    squares = np.bincount(owner[level[example]], weights[line[example]] * whole**2, len(share))
    return np.asarray(np.bincount(level, own, len(share)) + share**2 * squares[owner])


def quantile_function(cells: GroupedValues) -> Callable[[Floats], Floats]:
    """From a share for each group to that group's quantile. The values are sorted once."""
    groups = members(cells.group, len(cells.widths))
    groups = [part[np.argsort(cells.values[0, part])] for part in groups]
    ladders = [(cells.values[0, part], np.cumsum(cells.weights[part])) for part in groups]

    def at(wanted: Floats) -> Floats:
        found = np.full(len(ladders), np.nan)
        for i, (values, weight) in enumerate(ladders):
            if len(values) and not np.isnan(wanted[i]):
                found[i] = values[np.searchsorted(weight, wanted[i] * weight[-1] * (1 - 1e-13))]
        return found

    return at


def quantiles(cells: GroupedValues) -> Computed:
    """The smallest value with at least the wanted share of the weight at or below it.

    The standard error is Woodruff's: that of the share, carried through the quantile function
    over the share's 95% interval.
    """
    at = quantile_function(cells)
    estimate = at(cells.quantiles)
    below = (cells.values <= estimate[cells.group]).astype(float)
    share, covariance, srs_variance = means(replace(cells, values=below))
    assert srs_variance is not None
    df = cells.n - 1 if cells.design.independent else max(cells.design.df, 1)
    margin = critical_value(df, 0.95) * np.sqrt(variances(covariance))
    low = np.maximum(share - margin, 0)
    high = np.minimum(share + margin, 1)
    slope = np.where(margin == 0, 0, (at(high) - at(low)) / (high - low))
    slope[share == 1] = np.nan  # the sample says nothing about what lies beyond its maximum
    return Computed(estimate, rescaled(covariance, slope), srs_variance * slope**2)


def _fisher_z(cells: GroupedValues, weights: Floats) -> Floats:
    """Of two columns that have been standardised."""
    x, y = cells.values
    size = cells.total(1.0, weights)
    mx, my, xx, yy, xy = (cells.total(v, weights) / size for v in (x, y, x * x, y * y, x * y))
    return fisher_z((xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2)))


def _fisher_z_influence(cells: GroupedValues, z: Floats) -> Floats:
    x, y = cells.values
    of_r = x * y - np.tanh(z)[cells.group] * (x * x + y * y) / 2
    return np.asarray(of_r * (np.cosh(z) ** 2 / cells.weighted_n)[cells.group])


def correlations(cells: GroupedValues) -> Computed:
    """Fisher's z of Pearson's correlation."""

    def standardised(values: Floats) -> Floats:
        mean = cells.total(values) / cells.weighted_n
        centred = values - mean[cells.group]
        spread = np.sqrt(cells.total(centred**2) / cells.weighted_n)
        return centred / np.where(spread > 1e-13 * np.abs(mean), spread, np.nan)[cells.group]

    values = np.array([standardised(column) for column in cells.values])
    computed = Measure(_fisher_z, _fisher_z_influence)(replace(cells, values=values))
    if not cells.design.independent:
        return computed
    # Independent rows get the textbook's variance, and keep their correlations between estimates.
    textbook = np.where(cells.n > 3, 1 / (cells.n - 3), np.nan)
    if computed.covariance.ndim == 1:
        return Computed(computed.estimate, textbook)
    covariance = np.nan_to_num(computed.covariance)
    covariance = rescaled(covariance, np.sqrt(textbook / variances(covariance)))
    np.fill_diagonal(covariance, textbook)
    return Computed(computed.estimate, covariance)


def fisher_z(r: Floats) -> Floats:
    return np.arctanh(np.clip(r, -1 + 1e-15, 1 - 1e-15))
