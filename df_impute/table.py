"""A frame as plain arrays: what the layers below the frame libraries work on."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    takes_new_numbers : bool
        False for dates and for numbers stored as labels, which can only repeat an observed value.
    low, high : (n,) float64, or None
        What a bracket, a coarse answer or censoring says: ``low <= value < high``. Rows without
        such an answer hold -inf and inf.
    labels : mapping
        The value label of each code, if declared.
    """

    name: str
    kind: Kind
    values: Floats
    skipped: Mask
    levels: tuple[Label, ...] = ()
    limits: tuple[float, float] = (-np.inf, np.inf)
    takes_new_numbers: bool = False
    low: Floats | None = None
    high: Floats | None = None
    labels: Mapping[Label, str] = field(default_factory=dict)

    @cached_property
    def observed(self) -> Mask:
        return ~np.isnan(self.values) & ~self.skipped

    @cached_property
    def missing(self) -> Mask:
        """Missing or undetermined: no value, and not known to be skipped."""
        return np.isnan(self.values) & ~self.skipped

    @cached_property
    def bracketed(self) -> Mask:
        if self.low is None or self.high is None:
            return np.broadcast_to(False, len(self.values))
        return np.isfinite(self.low) | np.isfinite(self.high)

    @property
    def answered(self) -> Mask:
        """The respondent gave a value or a bracket, and so must have been asked."""
        return self.observed if self.low is None else self.observed | self.bracketed

    @property
    def is_float32(self) -> bool:
        return 1e38 < self.limits[1] < 1e39

    @cached_property
    def decimals(self) -> int | None:
        """The decimal places to which the observed values were rounded, if they were."""
        for places in range(5):
            scaled = self.support * 10.0**places
            # The slack admits values that were stored as float32.
            slack = np.minimum(2e-7 * np.abs(scaled), 0.01) if places else 0
            if (np.abs(scaled - np.round(scaled)) <= slack).all():
                return places
        return None

    @cached_property
    def support(self) -> Floats:
        """The distinct observed values, in order."""
        return np.unique(self.values[self.observed])


Table: TypeAlias = dict[str, Column]


def label_key(label: object) -> str | float:
    """What a label means, whatever its case, Unicode form, outer space or type.

    So 1, 1.0 and " 1" agree.
    """
    if isinstance(label, int | float):
        return label
    text = unicodedata.normalize("NFC", str(label)).strip().casefold()
    return float(text) if _PLAIN_NUMBER.fullmatch(text) else text


def position(label: object, levels: Sequence[Label]) -> int | None:
    """Where a label stands among the levels: its exact spelling, or else its meaning."""
    if label in levels:
        return levels.index(label)
    key = label_key(label)
    return next((i for i, level in enumerate(levels) if label_key(level) == key), None)


# "01" stays text: in a code, a leading zero may be all that tells two answers apart.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.0+)?")
