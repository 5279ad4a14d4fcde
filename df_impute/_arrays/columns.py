"""A frame as plain arrays: what the layers below the frame libraries work on."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Mask

Label: TypeAlias = str | int | float | bool

LARGEST_EXACT = 2**53  # float64 holds every whole number up to here
_SAS_ZERO = 2.0**-260  # what pandas.read_sas makes of a 0 in a transport file
_POWERS_OF_TEN = 10.0 ** np.arange(23)  # all that float64 holds exactly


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
        The value label of each code, if declared. For dates held as text, the text of each.
    replaces_text : bool
        Only its marks for no answer made text of these numbers, so completed frames hold numbers.
    verbatim : bool
        The values have not been through `as_typed`. See `Declarations.verbatim`.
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
    replaces_text: bool = False
    verbatim: bool = False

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
        if self.low is None:
            return self.observed
        return self.observed | self.bracketed

    @property
    def is_float(self) -> bool:
        """The frame's dtype is float32 or float64: no integer type reaches so far."""
        return 1e38 < self.limits[1] < np.inf

    @property
    def is_float32(self) -> bool:
        return 1e38 < self.limits[1] < 1e39

    def held(self, number: float) -> float:
        """A threshold or a bound, as the column would hold that number."""
        if self.verbatim:
            return number
        if self.is_float32 and abs(number) < self.limits[1]:
            number = float(np.float32(number))
        return _one_as_typed(number)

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


ArrayTable: TypeAlias = dict[str, Column]


def as_typed(values: Floats) -> Floats:
    """Numbers as they were typed, before a file format changed them.

    float32 holds 1.1 as 1.10000002, which fails ``x <= 1.1``, and stays so when a reader widens it
    to float64. Such a value becomes the decimal of up to seven digits that float32 rounds to it.
    """
    with np.errstate(over="ignore"):
        is_single = values.astype(np.float32) == values
    has_fraction = np.floor(values) != values
    rows = np.flatnonzero((is_single & has_fraction) | (values == _SAS_ZERO))
    if not len(rows):
        return values
    stored = values[rows]
    typed = stored.copy()
    magnitude = np.floor(np.log10(np.abs(stored))).astype(np.intp)
    for digits in (7, 6):  # the shorter spelling wins
        scale = _POWERS_OF_TEN.take(digits - 1 - magnitude, mode="clip")
        rounded = np.rint(stored * scale) / scale
        np.copyto(typed, rounded, where=rounded.astype(np.float32) == stored.astype(np.float32))
    result = values.copy()
    result[rows] = typed
    return result


@lru_cache(maxsize=4096)
def _one_as_typed(number: float) -> float:
    return float(as_typed(np.array([number]))[0])


def is_long(label: object) -> bool:
    """A whole number that float64 could not tell from its neighbours."""
    return isinstance(label, int) and abs(label) > LARGEST_EXACT


def label_key(label: object) -> str | float:
    """What a label means, whatever its case, Unicode form, outer space or type.

    So 1, 1.0 and " 1" agree.
    """
    if isinstance(label, float) and not label.is_integer():
        return _one_as_typed(label)
    if isinstance(label, int | float):
        return label
    text = unicodedata.normalize("NFC", str(label)).strip().casefold()
    if _PLAIN_NUMBER.fullmatch(text):
        return int(text.partition(".")[0])
    return text


# "01" stays text: in a code, a leading zero may be all that tells two answers apart.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,99})(\.0+)?")
