"""A frame's margins as a matrix, checked against the totals that they must meet."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable, Column, Kind, Label
from df_impute._arrays.grouping import cross, labels_at, numbers_of, pick, renumber
from df_impute._schema.binding import literal
from df_impute._schema.known_totals import Calibration, Counts, margin_name
from df_impute.errors import DataError, SchemaError, few

ROUNDING = 1e-6  # the share by which published totals may contradict each other
_MOST_CODES = 2**50  # keeps the code of a combination of levels exact


class Margin(NamedTuple):
    """One entry of the totals, as the rows of one frame meet it.

    Attributes
    ----------
    codes : (rows,) which line of `adds` holds for each row.
    adds : (codes, totals) what a row adds to each total: 1 for its level, or its number.
    levels : what messages call each level. None for a number.
    counts_all : every row with a weight is in one of the levels.
    totals : (levels,) or (1,)
    """

    name: str
    codes: Ints
    adds: Floats
    levels: list[str] | None
    counts_all: bool
    totals: Floats

    def describe(self, level: int) -> str:
        return self.name if self.levels is None else f"{self.levels[level]} in {self.name}"


@dataclass(frozen=True, eq=False)
class Margins:
    """All the margins. Rows that agree in all of them get one factor, so they form one cell.

    Attributes
    ----------
    cell : (rows,) the cell of each row.
    x : (cells, p) what one unit of weight in each cell adds to each total.
    totals, owner : (p,) each total, and the position of its margin in `each`.
    population : the number of people, if a margin counts them all.
    """

    each: list[Margin]
    cell: Ints
    x: Floats
    totals: Floats
    owner: Ints
    population: float | None

    @classmethod
    def of(cls, table: ArrayTable, declared: Calibration, weights: Floats) -> Self:
        """Rows without one of the start `weights` may hold anything."""
        counted = weights > 0
        if holes := columns_with_holes(table, declared, counted):
            raise DataError(
                f"The weights cannot be calibrated while {few(holes)} has missing values. Impute "
                "it: each completed frame is then calibrated on its own. If those rows were not "
                "asked, declare filters=. To leave them out, drop them before calibrating."
            )
        each = []
        for names, known in declared.totals.items():
            columns = [table[name] for name in names]
            if isinstance(known, Mapping):
                each.append(_counted_margin(columns, known, weights))
            else:
                each.append(_summed_margin(columns[0], known, counted))
        cell, example = _cells(each)
        x = np.hstack([margin.adds[margin.codes[example]] for margin in each])
        totals = np.concatenate([margin.totals for margin in each])
        owner = np.repeat(np.arange(len(each)), [len(margin.totals) for margin in each])
        return cls(each, cell, x, totals, owner, _population(each))

    @property
    def surplus(self) -> Mask:
        """(p,) the last level of each margin that counts the population once more."""
        surplus = np.zeros(len(self.totals), bool)
        ends = np.cumsum([len(margin.totals) for margin in self.each])
        counting = [end for end, margin in zip(ends, self.each, strict=True) if margin.counts_all]
        surplus[[end - 1 for end in counting[1:]]] = True
        return surplus

    def in_cells(self, weights: Floats) -> Floats:
        """(cells,) sums of the rows' weights."""
        return np.asarray(np.bincount(self.cell, weights, len(self.x)), dtype=float)

    def describe(self, total: int) -> str:
        """What messages call one of the p totals."""
        margin = int(self.owner[total])
        first = int(np.searchsorted(self.owner, margin))
        return self.each[margin].describe(total - first)

    def names(self, totals: Mask) -> str:
        """The margins that own some of the p totals."""
        return ", ".join(self.each[i].name for i in np.unique(self.owner[totals]))


def columns_with_holes(table: ArrayTable, declared: Calibration, counted: Mask) -> list[str]:
    return [name for name in declared.columns if (table[name].missing & counted).any()]


def _summed_margin(column: Column, total: float, counted: Mask) -> Margin:
    name = margin_name((column.name,))
    numbers = numbers_of(column)
    is_flag = set(column.levels) <= {0, 1}
    holds_codes = column.kind in (Kind.NOMINAL, Kind.BINARY) and not is_flag
    if numbers is None or holds_codes or column.kind is Kind.DATE:
        raise DataError(
            f"The margin {name} holds labels, codes or dates, which have no total. "
            "Give it {level: count}."
        )
    # Those who were not asked add nothing.
    values = np.where(counted & ~np.isnan(numbers), numbers, 0.0)
    if np.isinf(values).any():
        raise DataError(f"The margin {name} holds infinite values. Correct them.")
    codes, example = renumber(values)
    return Margin(name, codes, values[example, None], None, False, np.array([total]))


def _counted_margin(columns: list[Column], counts: Counts, weights: Floats) -> Margin:
    name = margin_name(tuple(column.name for column in columns))
    wanted = _counts_by_values(name, columns, counts)

    # A row that was not asked, and has no declared value for that, is in none of the levels.
    has_level = np.all([~np.isnan(column.values) for column in columns], axis=0)
    rows = np.flatnonzero(has_level & (weights > 0))
    values = [pick(column.values, rows) for column in columns]
    level, example = cross(values, len(rows)) if len(columns) > 1 else renumber(values[0])
    found = [tuple(float(column.values[row]) for column in columns) for row in rows[example]]

    if unlisted := [_shown(columns, key) for key in found if key not in wanted]:
        raise DataError(
            f"The margin {name} has no count for {_first(unlisted)}, which the sample has. Give "
            "every level its count, or merge levels. If it marks no answer, declare missing_codes=."
        )
    if unwanted := [_shown(columns, key) for key in found if wanted[key] == 0]:
        raise DataError(
            f"The margin {name} has a count of 0 for {_first(unwanted)}, which the sample has. "
            "Merge levels, or drop those rows before calibrating."
        )
    absent = wanted.keys() - set(found)
    if empty := [_shown(columns, key) for key in wanted if key in absent and wanted[key] > 0]:
        raise DataError(
            f"The margin {name} cannot be met: no row with a weight has {_first(empty)}. "
            "Merge it with another level, in the data and in the totals."
        )
    totals = np.array([wanted[key] for key in found])
    _refuse_shares(name, totals.sum(), pick(weights, rows).sum())

    # The last code is for the rows in no level, which add nothing.
    codes = np.full(len(weights), len(found))
    codes[rows] = level
    adds = np.eye(len(found) + 1, len(found))
    levels = [_shown(columns, key) for key in found]
    return Margin(name, codes, adds, levels, len(rows) == np.count_nonzero(weights), totals)


def _cells(margins: list[Margin]) -> tuple[Ints, Ints]:
    """Each row's cell, and one row of each cell."""
    combined: Ints = np.zeros(len(margins[0].codes), np.intp)
    count = 1
    for margin in margins:
        if count * len(margin.adds) > _MOST_CODES:
            combined, example = renumber(combined)
            count = len(example)
        combined = combined * len(margin.adds) + margin.codes
        count *= len(margin.adds)
    return renumber(combined)


def _counts_by_values(
    name: str, columns: list[Column], counts: Counts
) -> dict[tuple[float, ...], float]:
    """The counts, under the values by which this frame holds their levels or value labels."""
    wanted = {}
    for labels, count in counts.items():
        try:
            key = tuple(map(literal, labels, columns))
        except SchemaError as error:
            if count == 0:
                continue
            raise DataError(f"The margin {name} cannot be met: {error}") from None
        if key in wanted:
            raise DataError(f"The margin {name} has two counts for {_shown(columns, key)}.")
        wanted[key] = count
    return wanted


def _refuse_shares(name: str, total: float, weighted: float) -> None:
    """Shares would give the right means, but totals that are wrong by a large factor."""
    looks_like_shares = any(abs(total - whole) <= 0.02 * whole for whole in (1, 100))
    if looks_like_shares and weighted > 2 * total:
        raise DataError(
            f"The margin {name} adds up to {total:g}, so it seems to hold shares or percentages. "
            "Give counts: multiply each share by the size of the population."
        )


def _population(margins: list[Margin]) -> float | None:
    """The sum of each margin that counts every row. They must agree."""
    sizes = {margin.name: float(margin.totals.sum()) for margin in margins if margin.counts_all}
    if not sizes:
        return None
    first, population = next(iter(sizes.items()))
    for name, size in sizes.items():
        if abs(size - population) > ROUNDING * population:
            raise DataError(
                f"The margin {first} adds up to {population:,.10g}, but {name} to {size:,.10g}. "
                "Both count the same population, so scale one of them to the other's sum."
            )
    return population


def _shown(columns: list[Column], key: tuple[float, ...]) -> str:
    """A level, or a cell of a crossed margin, with any value labels."""
    parts = []
    for column, value in zip(columns, key, strict=True):
        code: Label = labels_at(column, np.array([value]))[0]
        label = column.labels.get(code)
        parts.append(repr(code) if label is None else f"{code!r} ({label})")
    return " x ".join(parts)


def _first(levels: list[str], limit: int = 5) -> str:
    rest = f" and {len(levels) - limit:,} more" if len(levels) > limit else ""
    return ", ".join(levels[:limit]) + rest
