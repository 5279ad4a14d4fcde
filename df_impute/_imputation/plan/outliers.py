"""Find wild values, such as a mistyped 17,000 cm. One of them would decide a whole regression.

A giant firm lies as far out, and must keep its size. It differs in that other columns bear it out.
"""

from collections.abc import Iterable

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column
from df_impute._imputation import tuning
from df_impute._numerics.binning import NO_FENCES, Fences

_FEWEST_VALUES = 20
_VALUES_PER_SUSPECT = 50  # only the outer 2% at either end can be wild
_FEW_DISTINCT = 12  # so few values have no range to speak of


def fences(column: Column, others: Iterable[Column], teaches: Mask | None) -> Fences:
    """Just past the values that are not wild."""
    if column.kind.has_levels or column.low is not None:
        return NO_FENCES
    seen = _seen(column, teaches)
    values = column.values[seen]
    if len(values) < _FEWEST_VALUES:
        return NO_FENCES
    outer = max(len(values) // _VALUES_PER_SUSPECT, 1)
    values.partition((outer, -outer - 1))
    inner = values[outer:-outer]
    low = -_fence(-values[: outer + 1], -inner[-1], -inner)  # the lower tail, mirrored
    high = _fence(values[-outer - 1 :], inner[0], inner)
    if (low, high) == NO_FENCES:
        return NO_FENCES

    rows = np.flatnonzero(seen & ((column.values < low) | (column.values > high)))
    are_few = len(rows) <= max(tuning.FEW_WILD, tuning.FEW_WILD_SHARE * len(values))
    are_one_code = np.ptp(column.values[rows]) == 0  # such as an undeclared 9999
    borne_out = any(_stand_out(other, rows, teaches) for other in others if other is not column)
    if (are_few or are_one_code) and not borne_out:
        return low, high
    return NO_FENCES


def _seen(column: Column, teaches: Mask | None) -> Mask:
    if teaches is None:
        return column.observed
    return column.observed & teaches


def _fence(tail: Floats, bottom: float, inner: Floats) -> float:
    """A tenth of the range past the last value before a gap that dwarfs that range."""
    tail = np.sort(tail)
    gaps = np.flatnonzero(tail[1:] - tail[:-1] > tuning.WILD_GAP * (tail[:-1] - bottom))
    if not len(gaps) or len(np.unique(inner)) <= _FEW_DISTINCT:
        return np.inf
    last_tame = tail[gaps[0]]
    return float(last_tame + (last_tame - bottom) / 10)


def _stand_out(column: Column, rows: Ints, teaches: Mask | None) -> bool:
    """Most of these rows are far out in this column too, or have a level nearly to themselves."""
    seen = _seen(column, teaches)
    own = column.values[rows[seen[rows]]]
    values = column.values[seen]
    if not len(own):
        return False
    if column.kind.has_levels:
        level_sizes = np.bincount(values.astype(np.intp))[own.astype(np.intp)]
        is_no_id = 5 * len(column.support) < len(values)  # in an id, every level is rare
        return bool(is_no_id and np.mean(level_sizes <= 5 * len(rows)) > 0.5)
    low, high = np.quantile(values, [0.05, 0.95])
    beyond = np.maximum(low - own, own - high) > tuning.BORNE_OUT * (high - low)
    return bool(beyond.mean() > 0.5)
