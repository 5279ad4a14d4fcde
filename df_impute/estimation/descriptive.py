"""Means, totals, shares, quantiles and correlations for many groups of one frame at once.

Sparse matrices keep the cost in step with the rows, however many groups there are.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Self, TypeAlias

import numpy as np

from df_impute.arrays import Floats, Ints, Mask
from df_impute.estimation.pooling import JOINT_LIMIT
from df_impute.estimation.scales import critical_value
from df_impute.estimation.variance import Design, Matrix

_BATCH = 200  # estimates at a time, when there are too many for one covariance matrix


@dataclass(frozen=True, eq=False)
class Cells:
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

    def batches(self, size: int) -> Iterator[Self]:
        """Runs of whole groups with about `size` estimates in each."""
        order = np.argsort(self.group, kind="stable")
        firsts = np.unique(np.cumsum(self.widths) // size, return_index=True)[1]
        ends = np.append(0, np.cumsum(self.n)).astype(np.intp)
        for first, last in pairwise([*firsts, len(self.widths)]):
            part = order[ends[first] : ends[last]]
            yield replace(
                self,
                rows=self.rows[part],
                group=self.group[part] - first,
                slot=self.slot[part],
                values=self.values[:, part],
                widths=self.widths[first:last],
                quantiles=self.quantiles[first:last],
            )


Statistic: TypeAlias = Callable[[Cells], tuple[Floats, Floats]]  # estimates and their covariance


def compute(statistic: Statistic, cells: Cells) -> tuple[Floats, Floats]:
    """Run a statistic. An empty group gives NaN, and very many estimates give only variances."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if len(cells.owner) <= JOINT_LIMIT:
            return statistic(cells)
        parts = [(e, np.diag(c).copy()) for e, c in map(statistic, cells.batches(_BATCH))]
    return np.concatenate([e for e, _ in parts]), np.concatenate([v for _, v in parts])


def totals(cells: Cells) -> tuple[Floats, Floats]:
    values = cells.spread(cells.values[0])
    return cells.weights @ values, cells.design.covariance_of_total(values, cells.rows)


def means(cells: Cells) -> tuple[Floats, Floats]:
    mean = cells.total(cells.values[0]) / cells.weighted_n
    centred = cells.values[0] - mean[cells.group]
    if (replicates := cells.design.replicates) is not None:
        sums, sizes = cells.replicated(centred, 1.0)
        covariance = replicates.covariance(mean, mean + sums / sizes)
    else:
        influence = cells.spread(centred / cells.weighted_n[cells.group])
        covariance = cells.design.covariance_of_total(influence, cells.rows)
    return mean, _within_groups(cells, covariance)


def shares(cells: Cells) -> tuple[Floats, Floats]:
    indicators = cells.spread(1.0)
    counts = cells.weights @ indicators
    together = np.equal.outer(cells.owner, cells.owner).astype(float)
    sizes = counts @ together
    share = counts / sizes
    if (replicates := cells.design.replicates) is not None:
        [replicated] = cells.replicated(1.0)
        covariance = replicates.covariance(share, replicated / (replicated @ together))
    else:
        slopes = np.nan_to_num((np.eye(len(share)) - share[:, None] * together) / sizes[:, None])
        covariance = slopes @ cells.design.covariance_of_total(indicators, cells.rows) @ slopes.T
    return share, _within_groups(cells, covariance)


def quantiles(cells: Cells) -> tuple[Floats, Floats]:
    """The smallest value with at least the wanted share of the weight at or below it.

    The standard error is Woodruff's: that of the share, carried through the quantile function
    over the share's 95% interval.
    """
    order = np.lexsort((cells.values[0], cells.group))
    groups = np.split(order, np.cumsum(cells.n[:-1]).astype(np.intp))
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
    margin = critical_value(df, 0.95) * np.sqrt(np.diag(covariance))
    low, high = np.maximum(share - margin, 0), np.minimum(share + margin, 1)
    slope = np.where(margin == 0, 0, (at(high) - at(low)) / (high - low))
    slope[share == 1] = np.nan  # the sample says nothing about what lies beyond its maximum
    return estimate, covariance * np.outer(slope, slope)


def correlations(cells: Cells) -> tuple[Floats, Floats]:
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
        return z, _within_groups(cells, replicates.covariance(z, replicated))

    influence = x * y - r[cells.group] * (x * x + y * y) / 2
    influence *= (np.cosh(z) ** 2 / cells.weighted_n)[cells.group]
    covariance = cells.design.covariance_of_total(
        cells.spread(np.nan_to_num(influence)), cells.rows
    )
    if cells.design.independent:
        textbook = np.where(cells.n > 3, 1 / (cells.n - 3), np.nan)
        ratio = np.sqrt(textbook / np.diag(covariance))
        covariance *= np.outer(ratio, ratio)
        np.fill_diagonal(covariance, textbook)
        return z, covariance
    return z, _within_groups(cells, covariance)


def fisher_z(r: Floats) -> Floats:
    return np.arctanh(np.clip(r, -1 + 1e-15, 1 - 1e-15))


def _within_groups(cells: Cells, covariance: Floats) -> Floats:
    """Finish the covariance of statistics that divide by their group's size."""
    factor: Floats = np.where(_unreplicated(cells), np.nan, 1.0)
    if cells.design.independent:  # each group is then a simple random sample of its own
        rows = len(cells.design.weights)
        factor = factor * np.sqrt(cells.n / (cells.n - 1) * (rows - 1) / rows)
    return covariance * np.outer(factor[cells.owner], factor[cells.owner])


def _unreplicated(cells: Cells) -> Mask:
    """Groups inside one sampled unit, where the formula's variance of zero would be false."""
    if not cells.design.stages:
        return cells.n < 2
    unit = cells.design.stages[-1].unit[cells.rows]
    example = np.zeros(len(cells.widths), dtype=np.intp)
    example[cells.group] = unit
    return np.asarray(cells.total(unit != example[cells.group]) == 0)
