"""The Gini coefficient, and poverty rates at a fixed line or at a share of the median."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.grouping import members
from df_impute._estimation.descriptive.estimands import Estimand, amounts_in
from df_impute._estimation.descriptive.measures import (
    Computed,
    GroupedValues,
    Measure,
    under_replicates,
)
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.design.variance import Design
from df_impute._estimation.universe import Universe
from df_impute._numerics.linear.algebra import gram
from df_impute.errors import DataError, warn

_SHARE_OF_MEDIAN = 0.6  # Eurostat's at-risk-of-poverty line


def ginis(cells: GroupedValues) -> Computed:
    """Half the mean absolute difference between two rows, over the mean."""
    return Measure(_gini, _gini_influence)(_by_income(cells))


def _by_income(cells: GroupedValues) -> GroupedValues:
    """The same cells, group by group and from the lowest value up."""
    order = np.argsort(cells.values[0])
    if len(cells.widths) > 1:
        order = order[np.concatenate(members(cells.group[order], len(cells.widths)))]
    return replace(
        cells, rows=cells.rows[order], group=cells.group[order], values=cells.values.take(order, 1)
    )


def _gini(cells: GroupedValues, weights: Floats) -> Floats:
    income = cells.values[0]
    size = cells.total(1.0, weights)
    total = cells.total(income, weights)
    # Twice the weight below the middle of each row, which is its rank if all weights are 1.
    rank = 2 * _running(cells, weights, size) - weights
    ranked = cells.total(income, weights * rank)
    return np.where(total > 0, ranked / (size * total) - 1, np.nan)


def _gini_influence(cells: GroupedValues, gini: Floats) -> Floats:
    income = cells.values[0]
    totals = cells.total(income)
    size = cells.weighted_n[cells.group]
    total = totals[cells.group]
    size_below = _running(cells, cells.weights, cells.weighted_n)
    total_below = _running(cells, cells.weights * income, totals)
    distances = income * (2 * size_below - size) + total - 2 * total_below  # to all other rows
    return np.asarray(distances / (size * total) - gini[cells.group] * (1 / size + income / total))


def _running(cells: GroupedValues, values: Floats, totals: Floats) -> Floats:
    """Running sums of (..., cells) values that start anew in each group, given their totals."""
    before = np.cumsum(totals, axis=-1) - totals
    return np.asarray(np.cumsum(values, axis=-1) - before.take(cells.group, axis=-1))


def about_losses(universe: Universe, names: Sequence[str]) -> list[str]:
    """A note for each column with values below zero."""
    scene = next(universe.scenes())
    negative = [name for name in names if (amounts_in(scene.table[name])[scene.rows] < 0).any()]
    return [f"Negative values of {name} count as they are, so 1 is no limit." for name in negative]


def below(target: Estimand, line: float | str) -> Estimand:
    """The indicator of an amount at or below a fixed line, or at or below another column."""
    [name] = target.names

    def read(table: ArrayTable) -> list[Floats]:
        limit = amounts_in(table[line]) if isinstance(line, str) else table[name].held(float(line))
        return [(amounts_in(table[name]) <= limit).astype(float)]

    return replace(target, names=(name, line) if isinstance(line, str) else (name,), read=read)


def check_line(universe: Universe, names: Sequence[str], line: float) -> None:
    """Warn of a line that looks like a share of the median, such as 0.5 beside annual incomes."""
    table = next(universe.scenes()).table
    if 0 < line < 1 and all(np.nanmedian(amounts_in(table[name])) > 100 for name in names):
        warn(f"line={line:g} is an amount, in the units of the column, and no share of the median.")


class RelativePoverty:
    """The `Statistic` of the share at or below 60% of the whole sample's median.

    That line is an estimate too, so every row of the sample has an influence on every domain.
    """

    def __init__(self, names: Sequence[str], sample: Sample) -> None:
        self._names = names
        # Recomputing a median under the jackknife gives no consistent variance.
        self._recomputes = sample.replicates is not None and sample.replicates.kind != "jackknife"
        self._lines: list[list[float]] = []

    @property
    def note(self) -> str:
        """The lines, averaged over the frames that have been computed."""
        lines = zip(self._names, np.mean(self._lines, axis=0), strict=True)
        listed = ", ".join(f"{line:,.6g} for {name}" for name, line in lines)
        return f"Poor: at or below {_SHARE_OF_MEDIAN:.0%} of the whole sample's median, {listed}."

    def __call__(self, cells: GroupedValues) -> Computed:
        design = cells.design
        wholes = [_WholeSample(design, cells.table, name) for name in self._names]
        lines = [_SHARE_OF_MEDIAN * whole.median for whole in wholes]
        self._lines.append(lines)
        # The groups run through the domains of one column, and then through those of the next.
        column = np.arange(len(cells.widths)) * len(wholes) // len(cells.widths)
        line = np.array(lines)[column[cells.group]]
        is_poor = (cells.values[0] <= line).astype(float)
        rate = cells.total(is_poor) / cells.weighted_n

        if design.replicates is not None and self._recomputes:
            replicated = self._replicated(cells, wholes, column)
            covariance = design.replicates.covariance(rate, replicated, cells.form)
        else:
            influence = (is_poor - rate[cells.group]) / cells.weighted_n[cells.group]
            covariance = self._linearised(cells, wholes, column, influence, line)
        return Computed(rate, cells.within_groups(covariance))

    @staticmethod
    def _replicated(cells: GroupedValues, wholes: Sequence["_WholeSample"], column: Ints) -> Floats:
        assert cells.design.replicates is not None
        medians = [under_replicates(cells.design, whole.rows, whole.median_of) for whole in wholes]
        lines = _SHARE_OF_MEDIAN * np.transpose(medians)
        own_column = column[cells.group]
        rates = []
        for all_weights, line in zip(cells.design.replicates.weights, lines, strict=True):
            weights = all_weights[cells.rows]
            is_poor = cells.values[0] <= line[own_column]
            rates.append(cells.total(is_poor, weights) / cells.total(1.0, weights))
        return np.array(rates)

    @staticmethod
    def _linearised(
        cells: GroupedValues,
        wholes: Sequence["_WholeSample"],
        column: Ints,
        influence: Floats,
        line: Floats,
    ) -> Floats:
        """From the `influence` at a fixed line, and that of the median on the line."""
        # The covariance of the rates at fixed lines, and of the medians after them.
        rows = np.concatenate([cells.rows, *(whole.rows for whole in wholes)])
        of_medians = np.repeat(np.arange(len(wholes)), [len(whole.rows) for whole in wholes])
        group = np.concatenate([cells.group, len(column) + of_medians])
        values = np.concatenate([influence, *(whole.influence for whole in wholes)])
        both = GroupedValues.of_groups(
            cells.design, rows, group, values[None], len(column) + len(wholes)
        )
        joint = cells.design.covariance_of_total(both.spread(values), rows)

        # A rate rises with its line by its group's density there.
        bandwidth = np.array([whole.bandwidth for whole in wholes])[column[cells.group]]
        density = cells.total(_kernel(cells.values[0] - line, bandwidth)) / cells.weighted_n
        slope = _SHARE_OF_MEDIAN * np.nan_to_num(density)
        own = np.arange(len(column))
        median = len(column) + column
        covariance = joint[:, own] + slope * joint[:, median]
        covariance = covariance[own] + slope[:, None] * covariance[median]
        return np.asarray(covariance if cells.form is gram else np.diag(covariance))


class _WholeSample:
    """A column in all rows that have a value and a weight, from the lowest value up."""

    def __init__(self, design: Design, table: ArrayTable, name: str) -> None:
        amounts = amounts_in(table[name])
        rows = np.flatnonzero(~np.isnan(amounts) & (design.weights != 0))
        if not len(rows):
            raise DataError(f"No row has a value of {name!r}.")
        self.rows = rows[np.argsort(amounts[rows])]
        self.values = amounts[self.rows]
        self.weights = design.weights[self.rows]
        self._running = np.cumsum(self.weights)
        self.median = float(self._quantile(self._running, 0.5))
        if self.median <= 0:
            raise DataError(
                f"The median of {name!r} is {self.median:g}, so a share of it is no poverty line. "
                "Give one with line=."
            )

    def median_of(self, weights: Floats) -> Floats:
        """Under (..., rows) other weights."""
        return self._quantile(np.cumsum(weights, axis=-1), 0.5)

    def _quantile(self, running: Floats, share: float) -> Floats:
        """As `statistics.quantiles` defines it, from the running sums of the weights."""
        reached = running >= share * running[..., -1:] * (1 - 1e-13)
        return np.asarray(self.values[reached.argmax(axis=-1)])

    @cached_property
    def bandwidth(self) -> float:
        """Silverman's rule, at Kish's effective sample size. A long tail does not widen it."""
        share = self.weights / self.weights.sum()
        deviation = np.sqrt(share @ (self.values - share @ self.values) ** 2)
        lower, upper = (self._quantile(self._running, each) for each in (0.25, 0.75))
        # Heaps can make either measure of spread zero.
        spread = min(deviation, float(upper - lower) / 1.34) or deviation or self.median
        return float(0.9 * spread * (share @ share) ** 0.2)

    @property
    def influence(self) -> Floats:
        """(rows,) on the median."""
        is_lower = self.values <= self.median
        lower_share = self._running[is_lower.sum() - 1] / self._running[-1]  # a half, but for ties
        weight_per_unit = self.weights @ _kernel(self.values - self.median, self.bandwidth)
        return np.asarray((lower_share - is_lower) / weight_per_unit)


def _kernel(distance: Floats, bandwidth: Floats | float) -> Floats:
    """The normal density."""
    return np.asarray(np.exp(-0.5 * (distance / bandwidth) ** 2) / (bandwidth * np.sqrt(2 * np.pi)))
