"""Means, totals, shares, quantiles and correlations for many groups of one frame at once.

Sparse matrices keep the cost in step with the rows, however many groups there are.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.grouping import members, renumber
from df_impute._estimation.design.variance import Design, Form, rescaled, sum_by, variances
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT
from df_impute._estimation.pooling.scales import critical_value
from df_impute._numerics.linear.algebra import Matrix, gram, gram_diagonal


@dataclass(frozen=True, eq=False)
class GroupedValues:
    """The values that enter some estimates. A group is one target in one domain.

    Attributes
    ----------
    rows, group, slot : (cells,) the frame's row, its group, and which of the group's estimates.
    values : (columns, cells)
    widths : (groups,) how many estimates each group has: its levels, or 1.
    quantiles : (groups,) the quantile that each group wants, if any.
    """

    design: Design
    rows: Ints
    group: Ints
    slot: Ints
    values: Floats
    widths: Ints
    quantiles: Floats

    @classmethod
    def of_groups(cls, design: Design, rows: Ints, group: Ints, values: Floats, count: int) -> Self:
        """With one estimate in each of `count` groups."""
        widths = np.ones(count, np.intp)
        return cls(design, rows, group, np.zeros_like(group), values, widths, widths * np.nan)

    @property
    def form(self) -> Form:
        """Very many estimates get only their variances."""
        return gram if len(self.owner) <= JOINT_LIMIT else gram_diagonal

    @cached_property
    def weights(self) -> Floats:
        return self.design.weights[self.rows]

    @cached_property
    def n(self) -> Floats:
        return np.bincount(self.group, minlength=len(self.widths)).astype(float)

    @cached_property
    def weighted_n(self) -> Floats:
        return self.total(1.0)

    @cached_property
    def owner(self) -> Ints:
        """The group of each estimate."""
        return np.repeat(np.arange(len(self.widths)), self.widths)

    def total(self, values: Floats | float) -> Floats:
        return np.bincount(self.group, self.weights * values, len(self.widths)).astype(float)

    def spread(self, values: Floats | float) -> Matrix:
        """(cells, estimates): each value in the column of its own estimate."""
        from scipy import sparse

        count = len(self.rows)
        column = (np.cumsum(self.widths) - self.widths)[self.group] + self.slot
        entries = (np.full(count, values), column, np.arange(count + 1))
        return sparse.csr_array(entries, (count, len(self.owner)))

    def replicated(self, *values: Floats | float) -> list[Floats]:
        """(replicates, estimates) totals of each of `values`."""
        assert self.design.replicates is not None
        weights = self.design.replicates.weights[:, self.rows]
        return [weights @ self.spread(each) for each in values]

    def covariance_of_total(self, values: Floats | float) -> Floats:
        """Of each estimate's weighted sum of its cells' values."""
        return self.design.covariance_of_total(self.spread(values), self.rows, self.form)


Statistic: TypeAlias = Callable[
    [GroupedValues], tuple[Floats, Floats]
]  # estimates and their covariance


def compute(statistic: Statistic, cells: GroupedValues) -> tuple[Floats, Floats]:
    """Run a statistic. An empty group gives NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return statistic(cells)


def totals(cells: GroupedValues) -> tuple[Floats, Floats]:
    return cells.weights @ cells.spread(cells.values[0]), cells.covariance_of_total(cells.values[0])


def means(cells: GroupedValues) -> tuple[Floats, Floats]:
    mean = cells.total(cells.values[0]) / cells.weighted_n
    centred = cells.values[0] - mean[cells.group]
    if (replicates := cells.design.replicates) is not None:
        sums, sizes = cells.replicated(centred, 1.0)
        covariance = replicates.covariance(mean, mean + sums / sizes, cells.form)
    else:
        covariance = cells.covariance_of_total(centred / cells.weighted_n[cells.group])
    return mean, _within_groups(cells, covariance)


def shares(cells: GroupedValues) -> tuple[Floats, Floats]:
    def whole(counts: Floats) -> Floats:
        """For each estimate's line, the sum over its group."""
        return np.asarray(sum_by(cells.owner, len(cells.widths), counts)[cells.owner])

    indicators = cells.spread(1.0)
    counts = cells.weights @ indicators
    sizes = whole(counts)
    share = counts / sizes
    if (replicates := cells.design.replicates) is not None:
        [replicated] = cells.replicated(1.0)
        covariance = replicates.covariance(share, replicated / whole(replicated.T).T, cells.form)
        return share, _within_groups(cells, covariance)
    # A share varies as its count does, less that share of its group's count.
    known = np.nan_to_num(share)
    if cells.form is gram:
        covariance = cells.covariance_of_total(1.0)
        for _ in ("lines", "columns"):
            covariance = (covariance - known[:, None] * whole(covariance)).T
    else:
        form = partial(_squares_about_shares, known, cells.owner)
        covariance = cells.design.covariance_of_total(indicators, cells.rows, form)
    return share, _within_groups(cells, rescaled(covariance, 1 / sizes))


def _squares_about_shares(share: Floats, owner: Ints, counts: Matrix, weights: Floats) -> Floats:
    """`gram_diagonal` of each count less its share of its group's, without filling in the zeros."""
    from scipy import sparse

    entries = sparse.coo_array(counts)
    line, level, count = entries.row.astype(np.intp), entries.col, entries.data
    cell, example = renumber(line * len(share) + owner[level])
    whole = np.bincount(cell, count)
    own = weights[line] * count * (count - 2 * share[level] * whole[cell])
    squares = np.bincount(owner[level[example]], weights[line[example]] * whole**2, len(share))
    return np.asarray(np.bincount(level, own, len(share)) + share**2 * squares[owner])


def quantiles(cells: GroupedValues) -> tuple[Floats, Floats]:
    """The smallest value with at least the wanted share of the weight at or below it.

    The standard error is Woodruff's: that of the share, carried through the quantile function
    over the share's 95% interval.
    """
    groups = members(cells.group, len(cells.widths))
    groups = [part[np.argsort(cells.values[0, part])] for part in groups]
    ladders = [(cells.values[0, part], np.cumsum(cells.weights[part])) for part in groups]

    def at(wanted: Floats) -> Floats:
        found = np.full(len(ladders), np.nan)
        for i, (values, weight) in enumerate(ladders):
            if len(values) and not np.isnan(wanted[i]):
                found[i] = values[np.searchsorted(weight, wanted[i] * weight[-1] * (1 - 1e-13))]
        return found

    estimate = at(cells.quantiles)
    below = (cells.values <= estimate[cells.group]).astype(float)
    share, covariance = means(replace(cells, values=below))
    df = cells.n - 1 if cells.design.independent else max(cells.design.df, 1)
    margin = critical_value(df, 0.95) * np.sqrt(variances(covariance))
    low, high = np.maximum(share - margin, 0), np.minimum(share + margin, 1)
    slope = np.where(margin == 0, 0, (at(high) - at(low)) / (high - low))
    slope[share == 1] = np.nan  # the sample says nothing about what lies beyond its maximum
    return estimate, rescaled(covariance, slope)


def correlations(cells: GroupedValues) -> tuple[Floats, Floats]:
    """Fisher's z of Pearson's correlation."""

    def standardised(values: Floats) -> Floats:
        mean = cells.total(values) / cells.weighted_n
        centred = values - mean[cells.group]
        spread = np.sqrt(cells.total(centred**2) / cells.weighted_n)
        return centred / np.where(spread > 1e-13 * np.abs(mean), spread, np.nan)[cells.group]

    x, y = map(standardised, cells.values)
    r = cells.total(x * y) / cells.weighted_n
    z = fisher_z(r)
    if (replicates := cells.design.replicates) is not None:
        size, *sums = cells.replicated(1.0, x, y, x * x, y * y, x * y)
        mx, my, xx, yy, xy = np.array(sums) / size
        replicated = fisher_z((xy - mx * my) / np.sqrt((xx - mx**2) * (yy - my**2)))
        return z, _within_groups(cells, replicates.covariance(z, replicated, cells.form))

    influence = x * y - r[cells.group] * (x * x + y * y) / 2
    influence *= (np.cosh(z) ** 2 / cells.weighted_n)[cells.group]
    covariance = cells.covariance_of_total(np.nan_to_num(influence))
    if not cells.design.independent:
        return z, _within_groups(cells, covariance)
    textbook = np.where(cells.n > 3, 1 / (cells.n - 3), np.nan)
    if covariance.ndim == 1:
        return z, textbook
    covariance = rescaled(covariance, np.sqrt(textbook / variances(covariance)))
    np.fill_diagonal(covariance, textbook)
    return z, covariance


def fisher_z(r: Floats) -> Floats:
    return np.arctanh(np.clip(r, -1 + 1e-15, 1 - 1e-15))


def _within_groups(cells: GroupedValues, covariance: Floats) -> Floats:
    """Finish the covariance of statistics that divide by their group's size."""
    alone = cells.design.within_one_unit(cells.rows, cells.group, len(cells.widths))
    factor: Floats = np.where(alone, np.nan, 1.0)
    if cells.design.independent:  # each group is then a simple random sample of its own
        rows = len(cells.design.weights)
        factor = factor * np.sqrt(cells.n / (cells.n - 1) * (rows - 1) / rows)
    return rescaled(covariance, factor[cells.owner])
