"""The declaration of a calibration: the population's known totals, and how weights meet them."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Literal, Self, TypeAlias

from df_impute._arrays.columns import Label
from df_impute._schema import coercion
from df_impute._schema.coercion import Frozen
from df_impute.errors import SchemaError, described, suggestion

CalibrationMethod: TypeAlias = Literal["raking", "linear"]
Counts: TypeAlias = Mapping[tuple[Label, ...], float]  # by the level of each of a margin's columns

_METHODS = ("raking", "linear")


@dataclass(frozen=True)
class Calibration:
    """Known population totals that the weights must reproduce. `Survey.calibrate` declares one.

    Parameters
    ----------
    totals : dict
        By column, ``{level: count}`` or the total of a number. A tuple of columns is a crossed
        margin, with ``{(level, level): count}``.
    method : {"raking", "linear"}
    bounds : (low, high), optional
        Limits on the ratio of each new weight to its old one.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.Calibration({"sex": {"female": 3400, "male": 3300}, "income": 9.1e7}).columns
    ('sex', 'income')
    """

    totals: Mapping[Any, Any]  # held as {columns: Counts or a total}
    _: KW_ONLY
    method: CalibrationMethod = "raking"
    bounds: tuple[float | None, float | None] | None = None

    def __post_init__(self) -> None:
        if self.method not in _METHODS:
            raise SchemaError(
                f"There is no calibration method {self.method!r}. "
                f"{suggestion(self.method, _METHODS)}"
            )
        if not isinstance(self.totals, Mapping) or not self.totals:
            raise SchemaError(
                'Give the totals as a dict, such as {"sex": {"female": 3400, "male": 3300}}, '
                f"and not {described(self.totals)}."
            )
        margins = Frozen(_margin(key, given) for key, given in self.totals.items())
        coercion.assign(self, totals=margins, bounds=_ratio_bounds(self.bounds))

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns of all the margins."""
        return tuple(dict.fromkeys(name for columns in self.totals for name in columns))

    def to_plain(self) -> dict[str, Any]:
        """For JSON, whose keys cannot be tuples or numbers."""
        margins = [
            [columns, list(known.items()) if isinstance(known, Mapping) else known]
            for columns, known in self.totals.items()
        ]
        return {"totals": margins, "method": self.method, "bounds": self.bounds}

    @classmethod
    def from_plain(cls, plain: Mapping[str, Any]) -> Self:
        totals = {}
        for columns, known in plain["totals"]:
            if isinstance(known, list):
                known = {tuple(cell): count for cell, count in known}
            totals[tuple(columns)] = known
        return cls(totals, method=plain["method"], bounds=plain["bounds"])


def margin_name(columns: tuple[str, ...]) -> str:
    """What messages call a margin."""
    return " x ".join(map(repr, columns))


def _margin(key: Any, given: Any) -> tuple[tuple[str, ...], Counts | float]:
    columns = coercion.names(key)
    try:
        if not columns:
            raise SchemaError("name at least one column.")
        if hasattr(given, "items"):  # a dict, or a pandas Series as value_counts gives it
            return columns, _counts(given, len(columns))
        if len(columns) > 1:
            raise SchemaError("a crossed margin needs {(level, level): count}.")
        return columns, _finite(given, "{level: count} or a total")
    except SchemaError as error:
        raise SchemaError(f"In the margin {margin_name(columns)}: {error}") from None


def _counts(given: Any, width: int) -> Counts:
    counts = {}
    for cell, count in _cells(given):
        if len(cell) != width:
            raise SchemaError(f"{cell!r:.80} must have one level for each of its columns.")
        if cell in counts:
            raise SchemaError(f"{cell!r:.80} is listed twice.")
        counts[cell] = _finite(count, "a count")
        if counts[cell] < 0:
            raise SchemaError(f"the count of {cell!r:.80} is negative.")
    if not any(counts.values()):
        raise SchemaError("give a count above 0 for at least one level.")
    return Frozen(counts.items())


def _cells(given: Any) -> Iterator[tuple[tuple[Label, ...], Any]]:
    """The levels and the count of each cell. Nested dicts stand for tuples of levels."""
    for key, value in given.items():
        outer = coercion.labels(key)
        if isinstance(value, Mapping):
            yield from (((*outer, *inner), count) for inner, count in _cells(value))
        else:
            yield outer, value


def _finite(given: Any, expected: str) -> float:
    if isinstance(given, bool) or not isinstance(given, Real) or not math.isfinite(given):
        raise SchemaError(f"expected {expected}, and got {described(given)}.")
    return float(given)


def _ratio_bounds(given: Any) -> tuple[float, float | None] | None:
    if given is None:
        return None
    try:
        low, high = coercion.number_range(given)
    except SchemaError as error:
        raise SchemaError(f"In bounds=: {error}") from None
    low = low or 0.0
    if not 0 <= low < 1 or (high is not None and high <= 1):
        raise SchemaError(
            "bounds= limits the ratio of each new weight to its old one, so it needs "
            f"0 <= low < 1 < high, as in (0.3, 3). Got {given!r}."
        )
    return float(low), None if high is None else float(high)
