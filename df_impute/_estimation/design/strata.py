"""The strata and units of one stage of sampling, and the checked reading of design columns."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Label
from df_impute._arrays.grouping import cross, keys_at, numbers_of
from df_impute._estimation.design.variance import Stage
from df_impute.errors import DataError, few


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata of one stage of sampling, in the full sample.

    Attributes
    ----------
    columns : the columns that name a stratum, those of the earlier stages included.
    unit : the column that names a sampled unit within its stratum. None if rows were sampled.
    position : where each stratum's labels point in the two arrays.
    sampled : how many units were sampled in each stratum.
    fraction : the share of the stratum's units that this is, or 0 without a correction.
    """

    columns: tuple[str, ...]
    unit: str | None
    position: dict[tuple[Label, ...], int]
    sampled: Ints
    fraction: Floats

    @classmethod
    def count(
        cls, table: ArrayTable, columns: tuple[str, ...], unit: str | None, fpc: str | None
    ) -> Self:
        stratum, example, _, unit_rows = nest(table, columns, unit)
        keys = keys_at([table[name] for name in columns], example)
        sampled = np.bincount(stratum[unit_rows])
        fraction: Floats = np.zeros(len(keys))
        if fpc is not None:
            fraction = _sampling_fractions(table, fpc, stratum, example, sampled)
        return cls(columns, unit, {key: i for i, key in enumerate(keys)}, sampled, fraction)

    def locate(self, table: ArrayTable, reach: Floats) -> tuple[Stage, Floats]:
        """Place a frame's rows. Also returns each row's sampling fraction at this stage."""
        stratum, example, unit, unit_rows = nest(table, self.columns, self.unit)
        keys = keys_at([table[name] for name in self.columns], example)
        if unknown := [key for key in keys if key not in self.position]:
            raise DataError(
                f"The declared sample has no {few(unknown)} in {few(self.columns)}. "
                "Leave the design columns as they are, or declare the changed frame anew."
            )
        known = np.array([self.position[key] for key in keys], dtype=np.intp)
        sampled = self.sampled[known]
        fraction = self.fraction[known]
        if (np.bincount(stratum[unit_rows], minlength=len(keys)) > sampled).any():
            units = f"values of {self.unit!r}" if self.unit else "rows"
            raise DataError(
                f"There are more {units} than the declared sample had. If rows were repeated, "
                "declare psu= with the column that names the sampled unit."
            )
        scale = reach[example] * (1 - fraction)
        return Stage(unit, stratum[unit_rows], sampled, scale), fraction[stratum]


def nest(
    table: ArrayTable, columns: tuple[str, ...], unit: str | None
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's stratum, a row of each stratum, each row's unit, and a row of each unit."""
    length = row_count(table)
    stratum, example = cross((_complete(table, name) for name in columns), length)
    if unit is None:
        return stratum, example, np.arange(length), np.arange(length)
    return stratum, example, *cross([stratum, _complete(table, unit)], length)


def row_count(table: ArrayTable) -> int:
    return len(next(iter(table.values())).values)


def _complete(table: ArrayTable, name: str) -> Floats:
    values = table[name].values
    holes = np.flatnonzero(np.isnan(values))
    if len(holes):
        raise DataError(
            f"The design column {name!r} has no value in rows {few(holes)}. "
            "Fill it in from the survey's documentation, or drop those rows before declaring."
        )
    return values


def _amounts(table: ArrayTable, name: str) -> Floats:
    _complete(table, name)
    numbers = numbers_of(table[name])
    if numbers is None:
        raise DataError(f"The design column {name!r} holds text. Convert it to numbers.")
    bad = np.flatnonzero((numbers < 0) | np.isinf(numbers))
    if len(bad):
        raise DataError(
            f"The design column {name!r} is negative or infinite in rows {few(bad)}. "
            "Correct those values, or drop the rows before declaring."
        )
    return numbers


def read_weights(table: ArrayTable, name: str | None) -> Floats:
    return np.ones(row_count(table)) if name is None else _amounts(table, name)


def _sampling_fractions(
    table: ArrayTable, name: str, stratum: Ints, example: Ints, sampled: Ints
) -> Floats:
    """(strata,) from a column of fractions, or of the numbers of units in the population."""
    values = _amounts(table, name)
    remedy = "Give each stratum's number of units in the population, or its sampling fraction."
    odd = np.flatnonzero(~np.isclose(values, values[example][stratum], atol=0))
    if len(odd):
        raise DataError(f"fpc {name!r} varies within a stratum, in rows {few(odd)}. {remedy}")
    given = values[example]
    if given.max() <= 1 and given.all():
        return given
    short = given < sampled
    if short.any():
        raise DataError(
            f"fpc {name!r} is {few(given[short])} in strata where {few(sampled[short])} units "
            f"were sampled. {remedy}"
        )
    return sampled / given
