"""A frame as plain arrays: what the layers below the frame libraries work on."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import TypeAlias

import numpy as np

from df_impute.arrays import Floats, Mask

Label: TypeAlias = str | int | float | bool


class Kind(StrEnum):
    """What a column's values mean."""

    CONTINUOUS = "continuous"
    COUNT = "count"  # any whole numbers
    DATE = "date"  # dates, times and durations, as numbers
    BINARY = "binary"
    ORDINAL = "ordinal"
    NOMINAL = "nominal"

    @property
    def has_levels(self) -> bool:
        return self in (Kind.BINARY, Kind.ORDINAL, Kind.NOMINAL)


@dataclass(frozen=True, eq=False)
class Column:
    """One column. Its arrays are shared, and never written to.

    Attributes
    ----------
    values : (n,) float64
        The numbers, or positions in `levels` if the kind has levels. NaN where there is no value.
    skipped : (n,) bool
        The question was not asked. Such a cell is NaN unless the schema gives it a value.
    levels : tuple
        Labels in their declared or natural order; some may be unused.
    limits : (low, high)
        The smallest and largest number that the frame's dtype can hold.
    """

    name: str
    kind: Kind
    values: Floats
    skipped: Mask
    levels: tuple[Label, ...] = ()
    limits: tuple[float, float] = (-np.inf, np.inf)

    @cached_property
    def observed(self) -> Mask:
        return ~np.isnan(self.values) & ~self.skipped

    @cached_property
    def missing(self) -> Mask:
        """Missing or undetermined: no value, and not known to be skipped."""
        return np.isnan(self.values) & ~self.skipped

    @cached_property
    def support(self) -> Floats:
        """The distinct observed values, in order."""
        return np.unique(self.values[self.observed])


Table: TypeAlias = dict[str, Column]
