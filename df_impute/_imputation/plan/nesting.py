"""Rows nested in groups or persons: what the rest of a unit says about a row."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Column
from df_impute._imputation import tuning
from df_impute.errors import DataError, few


@dataclass(frozen=True, eq=False)
class Units:
    """The group or person of each row, numbered from 0."""

    name: str
    of_row: Ints

    @classmethod
    def of(cls, column: Column) -> Self:
        _, first, which = np.unique(column.values, return_index=True, return_inverse=True)
        by_first_appearance = np.argsort(np.argsort(first))  # so that the labels play no part
        return cls(column.name, by_first_appearance[which])

    @cached_property
    def count(self) -> int:
        return int(self.of_row.max()) + 1

    def shared(self, values: Floats) -> Floats:
        """For each row, a value that its unit holds, or NaN if it holds none."""
        by_unit = np.full(self.count, np.nan)
        present = ~np.isnan(values)
        by_unit[self.of_row[present]] = values[present]
        return by_unit[self.of_row]

    def is_constant(self, column: Column, declared: bool) -> bool:
        """Whether a column has one value for each unit, beyond what chance would give."""
        values = np.where(column.observed, column.values, np.nan)
        differing = np.flatnonzero(column.observed & (values != self.shared(values)))
        if declared and len(differing):
            raise DataError(
                f"{column.name!r} is declared constant within {self.name!r}, but rows "
                f"{few(differing)} differ from the rest of theirs. Correct or blank them."
            )
        if declared or len(differing) or not column.observed.any():
            return declared
        units, first = np.unique(self.of_row[column.observed], return_index=True)
        _, counts = np.unique(values[column.observed][first], return_counts=True)
        shares = counts / len(units)
        chance_to_differ = 1 - shares @ shares  # of two values drawn at random
        repeats = column.observed.sum() - len(units)
        return bool(repeats * chance_to_differ >= tuning.ENOUGH_DISAGREEMENTS)

    def mean(self, values: Floats, level: float | None = None, others: bool = False) -> Floats:
        """The unit's mean, or its share of `level`; with `others`, leaving out the row itself."""
        present = ~np.isnan(values)
        counted = values if level is None else values == level
        values = np.where(present, counted, 0.0)
        sums = np.bincount(self.of_row, values)[self.of_row].astype(np.float64)
        counts = np.bincount(self.of_row, present)[self.of_row].astype(np.float64)
        if others:
            sums = sums - values
            counts = counts - present
        means = sums / np.where(counts > 0, counts, np.nan)
        # Rounding, as a sum less one of its parts must not betray that part in its last digits.
        return means.astype(np.float32).astype(np.float64)


def at_rows(rows: Ints, values: Floats) -> Floats:
    """The values in these rows, and NaN for row -1."""
    return np.where(rows >= 0, values[rows].astype(np.float64), np.nan)
