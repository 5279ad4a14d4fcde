"""The one mechanism: a statistic gives its value and its rows' influence, the design the rest.

A row's influence is the derivative of the statistic by that row's weight. To add an estimator,
write these two functions, make a `Measure` of them, and hand it to `descriptives.describe`.

All groups of a frame are computed at once. Sparse matrices keep the cost in step with the rows,
however many groups there are.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._estimation.design.variance import Design, Form, rescaled
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT
from df_impute._numerics.linear.algebra import Matrix, gram, gram_diagonal

_WIDEST_DENSE = 4  # up to this many estimates, filling in the zeros costs less than avoiding them
_CELLS_AT_ONCE = 200_000  # replicates are worked on in blocks that fit the processor's cache


@dataclass(frozen=True, eq=False)
class GroupedValues:
    """The values that enter some estimates. A group is one target in one domain.

    A cell is one row in one group.

    Attributes
    ----------
    rows, group, slot : (cells,) the frame's row, its group, and which of the group's estimates.
    values : (columns, cells)
    widths : (groups,) how many estimates each group has: its levels, or 1.
    quantiles : (groups,) the quantile that each group wants, if any.
    table : the columns in full, for a statistic that looks beyond its group.
    """

    design: Design
    rows: Ints
    group: Ints
    slot: Ints
    values: Floats
    widths: Ints
    quantiles: Floats
    table: ArrayTable = field(default_factory=dict)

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

    @cached_property
    def place(self) -> Ints:
        """The estimate of each cell."""
        if len(self.owner) == len(self.widths):
            return self.group
        return np.asarray((np.cumsum(self.widths) - self.widths)[self.group] + self.slot)

    @cached_property
    def mean(self) -> Floats:
        """(groups,) the mean of the first column."""
        return self.total(self.values[0]) / self.weighted_n

    @cached_property
    def centred(self) -> Floats:
        """(cells,) the first column less its group's mean. Sums of these lose no digits."""
        return np.asarray(self.values[0] - self.mean[self.group])

    def total(self, values: Floats | float, weights: Floats | None = None) -> Floats:
        """(..., groups) weighted sums, under the main weights or under (..., cells) others."""
        weights = self.weights if weights is None else weights
        return totals_by(self.group, len(self.widths), values, weights)

    def spread(self, values: Floats | float) -> Matrix:
        """(cells, estimates): each value in the column of its own estimate."""
        return _spread(self.place, len(self.owner), values)

    def replicated(self, value: Callable[[Floats], Floats]) -> Floats:
        """(replicates, estimates): a function of (..., cells) weights, under each replicate."""
        return under_replicates(self.design, self.rows, value)

    def covariance_of_total(self, values: Floats | float) -> Floats:
        """Of each estimate's weighted sum of its cells' values."""
        return self.design.covariance_of_total(self.spread(values), self.rows, self.form)

    def srs_variance(self, influence: Floats) -> Floats:
        """(groups,) the variance in a simple random sample of as many rows, with replacement."""
        squares = self.total(influence**2)
        return np.asarray(self.weighted_n * squares / (self.n - 1))

    def within_groups(self, covariance: Floats) -> Floats:
        """Finish the covariance of statistics that divide by their group's size."""
        alone = self.design.within_one_unit(self.rows, self.group, len(self.widths))
        factor: Floats = np.where(alone, np.nan, 1.0)
        if self.design.independent:  # each group is then a simple random sample of its own
            rows = len(self.design.weights)
            factor = factor * np.sqrt(self.n / (self.n - 1) * (rows - 1) / rows)
        return rescaled(covariance, factor[self.owner])


class Computed(NamedTuple):
    """A statistic in one frame. `srs_variance` is the denominator of its design effect."""

    estimate: Floats
    covariance: Floats
    srs_variance: Floats | None = None


Statistic: TypeAlias = Callable[[GroupedValues], Computed]


@dataclass(frozen=True)
class Measure:
    """A `Statistic` with one number in each group, which rescaling the weights does not change.

    Attributes
    ----------
    value : from the cells and (..., cells) weights to the (..., groups) estimates.
    influence : from the cells and the (groups,) estimates to each cell's influence.
    """

    value: Callable[[GroupedValues, Floats], Floats]
    influence: Callable[[GroupedValues, Floats], Floats]

    def __call__(self, cells: GroupedValues) -> Computed:
        estimate = self.value(cells, cells.weights)
        estimate[np.isinf(estimate)] = np.nan
        influence = self.influence(cells, estimate)
        # A group without an estimate must not spoil the covariance of the others.
        influence = np.where(np.isfinite(influence), influence, 0)
        replicates = cells.design.replicates
        if replicates is None:
            covariance = cells.covariance_of_total(influence)
        else:
            replicated = cells.replicated(lambda weights: self.value(cells, weights))
            covariance = replicates.covariance(estimate, replicated, cells.form)
        return Computed(estimate, cells.within_groups(covariance), cells.srs_variance(influence))


def under_replicates(design: Design, rows: Ints, value: Callable[[Floats], Floats]) -> Floats:
    """A function of the (..., rows) weights of these rows, with one line for each replicate."""
    assert design.replicates is not None
    weights = design.replicates.weights
    size = max(_CELLS_AT_ONCE // max(len(rows), 1), 1)
    blocks = (weights[start : start + size] for start in range(0, len(weights), size))
    return np.concatenate([value(block.take(rows, axis=1)) for block in blocks])


def totals_by(group: Ints, count: int, values: Floats | float, weights: Floats) -> Floats:
    """(..., count) sums of `values` in each group, under (..., cells) weights."""
    if count == 1:
        return np.asarray(weights @ _spread(group, 1, values))
    if weights.ndim == 1:
        return np.bincount(group, weights * values, count).astype(float)
    return np.asarray(weights @ _spread(group, count, values))


def _spread(column: Ints, width: int, values: Floats | float) -> Matrix:
    """A (cells, width) matrix with one value in each line. It is sparse unless it is narrow."""
    count = len(column)
    if width == 1:
        return np.full(count, values)[:, None]
    if width <= _WIDEST_DENSE:
        matrix = np.zeros((count, width))
        matrix[np.arange(count), column] = values
        return matrix
    from scipy import sparse

    entries = (np.full(count, values), column, np.arange(count + 1))
    return sparse.csr_array(entries, (count, width))
