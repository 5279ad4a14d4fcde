"""Descriptive statistics of some columns, in every domain of every completed frame, pooled."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._arrays.grouping import labels_at, numbers_of
from df_impute._estimation.descriptive.measures import Computed, GroupedValues, Statistic
from df_impute._estimation.descriptive.statistics import correlations, totals
from df_impute._estimation.design.df_sources import Groups, Support
from df_impute._estimation.design.variance import Design, variances
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT, Analysis, Key, Pooled, pool
from df_impute._estimation.universe import Scene, Universe
from df_impute.errors import DataError


@dataclass(frozen=True, eq=False)
class Estimand:
    """Something to estimate in each domain: one number, or one for each of `classes`.

    By default a statistic gets the numbers in the columns `names`, or a row's class is its value
    in the first. `read` gives other (rows,) arrays in their place, and NaN leaves a row out.
    """

    names: tuple[str, ...]
    terms: tuple[str, ...]
    classes: Floats | None = None
    quantile: float = np.nan
    read: Callable[[ArrayTable], list[Floats]] | None = None


def amount(universe: Universe, name: str, quantile: float = np.nan) -> Estimand:
    """A column as a number. One with two labels stands for the share of the second."""
    column = universe.columns[name]
    if column.kind is Kind.DATE:
        raise DataError(f"{name!r} holds dates. Turn them into years or days with pipe.")
    suffix = "" if np.isnan(quantile) else f"[{quantile:g}]"
    if _is_amount(column):
        return Estimand((name,), (name + suffix,), quantile=quantile)
    if len(column.levels) == 2 and not suffix:
        return Estimand((name,), (f"{name}[{column.levels[1]}]",))
    raise DataError(
        f"{name!r} holds labels or codes, not amounts. Use proportion({name!r}), or give its "
        "levels numbers with pipe."
    )


def number(universe: Universe, name: str) -> Estimand:
    """A column that must hold amounts, as an income does."""
    if not _is_amount(universe.columns[name]):
        raise DataError(f"{name!r} holds labels or codes. Give its levels amounts with pipe.")
    return amount(universe, name)


def is_indicator(universe: Universe, target: Estimand) -> bool:
    """Whether each row counts 0 or 1, so that the mean is a share and the total a count."""
    name = target.names[0]
    if target.classes is not None or not _is_amount(universe.columns[name]):
        return True
    for scene in universe.scenes():
        values = amounts_in(scene.table[name])
        if not ((values == 0) | (values == 1) | np.isnan(values)).all():
            return False
    return True


def tally(universe: Universe, name: str) -> Estimand:
    """The total of a number, or the weighted count of each label."""
    column = universe.columns[name]
    return amount(universe, name) if _is_amount(column) else levels(universe, name)


def levels(universe: Universe, name: str) -> Estimand:
    """One indicator for each level, or for each number that occurs."""
    column = universe.columns[name]
    classes: Floats = np.arange(len(column.levels), dtype=float)
    if not column.kind.has_levels:
        for scene in universe.scenes():
            classes = np.union1d(classes, scene.table[name].values[scene.answering([name]).rows])
    if len(classes) > JOINT_LIMIT:
        raise DataError(
            f"{name!r} has {len(classes):,} different values, and {JOINT_LIMIT:,} is the limit. "
            "Group them with pipe, or use mean or quantile."
        )
    terms = tuple(f"{name}[{label}]" for label in labels_at(column, classes))
    return Estimand((name,), terms, classes)


def pairs(universe: Universe, names: Sequence[str]) -> list[Estimand]:
    """Every two of these columns."""
    return [
        Estimand((*a.names, *b.names), (f"{a.terms[0]} ~ {b.terms[0]}",))
        for a, b in combinations([amount(universe, name) for name in names], 2)
    ]


def summarise(universe: Universe, targets: Sequence[Estimand], statistic: Statistic) -> Pooled:
    """Pool a statistic of each target in each domain."""
    keys = [(term, *domain) for t in targets for domain in universe.domains for term in t.terms]

    def analyses() -> Iterator[Analysis]:
        for i, (scene, design) in enumerate(
            zip(universe.scenes(), universe.designs(), strict=True)
        ):
            cells = _cells(scene, design, targets, len(universe.domains))
            with np.errstate(divide="ignore", invalid="ignore"):  # an empty group gives NaN
                computed = statistic(cells)
            df = _textbook_df(statistic, cells) if design.independent else design.df
            yield as_analysis(keys, cells, computed, df, first=i == 0)

    pooled = pool(analyses())
    answered = np.flatnonzero(pooled.sizes["n"])
    if not len(answered):
        raise DataError("None of the selected rows has a value to analyse. Widen the selection.")
    return pooled.take(answered)


def as_analysis(
    keys: Sequence[Key], cells: GroupedValues, computed: Computed, df: Floats | float, first: bool
) -> Analysis:
    """One frame's estimates with their sizes. The `first` frame also tells their units, for all."""
    design = cells.design
    estimate, covariance, srs_variance = computed
    squares = np.maximum(cells.total(cells.weights), 1e-300)
    sizes = {
        "n": cells.n[cells.owner],
        "weighted_n": cells.weighted_n[cells.owner],
        "kish_n": (cells.weighted_n**2 / squares)[cells.owner],
    }
    if srs_variance is not None and not design.independent:
        sizes["srs_variance"] = srs_variance
    support = None
    comparable = len(keys) > 1 and covariance.ndim == 2
    if first and comparable and np.isfinite(df).all():
        groups = Groups.of(design, cells.rows, cells.group, cells.owner, variances(covariance))
        support = Support.of(groups, len(keys))
    return Analysis(keys, estimate, covariance, df, sizes, not design.independent, support)


def _textbook_df(statistic: Statistic, cells: GroupedValues) -> Floats | float:
    if statistic is correlations:  # the variance of Fisher's z is known, not estimated
        return np.inf
    return cells.design.df if statistic is totals else np.maximum(cells.n - 1, 1)[cells.owner]


def _cells(
    scene: Scene, design: Design, targets: Sequence[Estimand], domains: int
) -> GroupedValues:
    rows: list[Ints] = []
    groups: list[Ints] = []
    slots: list[Ints] = []
    values = []
    for i, target in enumerate(targets):
        part = scene.answering(target.names)
        columns = _read(target, scene.table)
        if target.read is not None:
            part = part.only(~np.isnan(np.sum(columns, axis=0))[part.rows])
        rows.append(part.rows)
        groups.append(i * domains + part.domain)
        if target.classes is None:
            slots.append(np.zeros(len(part.rows), np.intp))
            values.append([column[part.rows] for column in columns])
        else:
            slots.append(_slots(target.classes, columns[0][part.rows]))
            values.append([np.ones(len(part.rows))])
    return GroupedValues(
        design,
        np.concatenate(rows),
        np.concatenate(groups),
        np.concatenate(slots),
        np.concatenate(values, axis=1),
        np.repeat([len(target.terms) for target in targets], domains),
        np.repeat([target.quantile for target in targets], domains),
        scene.table,
    )


def _slots(classes: Floats, values: Floats) -> Ints:
    """Where each value stands among the sorted classes. Codes from 0 up need no search."""
    if np.array_equal(classes, np.arange(len(classes))):
        return values.astype(np.intp)
    return np.searchsorted(classes, values)


def _is_amount(column: Column) -> bool:
    if not column.kind.has_levels or column.levels == (False, True):
        return True
    return column.kind is Kind.ORDINAL and numbers_of(column) is not None


def _read(target: Estimand, table: ArrayTable) -> list[Floats]:
    if target.read is not None:
        return target.read(table)
    if target.classes is not None:
        return [table[name].values for name in target.names]
    return [amounts_in(table[name]) for name in target.names]


def amounts_in(column: Column) -> Floats:
    """A column's numbers. Of two labels, the second counts as 1."""
    numbers = numbers_of(column) if _is_amount(column) else None
    return column.values if numbers is None else numbers
