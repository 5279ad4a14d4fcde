"""Tell a numeric code for "no answer", such as -9 or 999.9, from the answers beside it.

A code has the shape that codebooks use, and stands apart: no run of answers leads up to it. Neither
is enough alone. A real 99 has neighbours, and a real outlier seldom has that shape.
"""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind

_MAX_WIDTH = 12
_NEAREST = 5  # the answers whose spacing a gap is measured in
_WIDE_GAP = 4  # such steps
_LEAST_GAP = 0.1  # of the range of the answers
_HEAP = 4  # fewer rows may share a value by chance
_MAX_STRAYS = 2  # typing errors beyond a code, which must not hide it


def _shapes() -> Floats:
    """7, 8, 9, 66, 77, 88, 96 to 99, 555, 995 to 999, 99.9, 999.8, 9999.99 and so on."""
    shapes = {7.0, 8.0, 9.0}
    for width in range(2, _MAX_WIDTH + 1):
        spellings = [digit * width for digit in ("678" if width == 2 else "5678")]
        last_digits = "6789" if width == 2 else "56789"
        spellings += ["9" * (width - 1) + last for last in last_digits]
        for decimals in range(min(width, 4)):
            shapes.update(int(spelling) / 10**decimals for spelling in spellings)
    return np.array(sorted(shapes))


_SHAPES = _shapes()
_NEGATIVE_SHAPES = np.union1d(_SHAPES, np.arange(1.0, 7.0))  # without their sign
_LONG_NINES = np.array([10.0**width - below for width in range(4, 13) for below in (4, 3, 2, 1)])


class Codes(NamedTuple):
    """`apart` are beyond reasonable doubt. The `doubtful` ones lie close to the answers."""

    apart: list[float]
    doubtful: list[float]


def find_codes(column: Column) -> Codes:
    """The values of a column of amounts, or of a numbered scale, that look like codes."""
    values = _distinct_numbers(column)
    if len(values) < 2 or not _may_hold_codes(values, column):
        return Codes([], [])
    counts = np.unique(column.values[column.observed], return_counts=True)[1]
    order = np.argsort(values)
    values = values[order]
    counts = counts[order]
    is_code = _has_shape(values, _SHAPES)
    if column.is_float32:  # which rounds eight nines and more up to a power of ten
        is_code |= _has_shape(values, _SHAPES.astype(np.float32).astype(np.float64))

    # Codes at one end would stretch the range against which the other end is judged.
    is_low_code = _has_shape(-values, _NEGATIVE_SHAPES)
    n_high = _n_apart(values[~is_low_code], counts[~is_low_code], is_code[~is_low_code])
    high = values[~is_low_code & is_code][::-1][:n_high]
    rest = ~np.isin(values, high)
    low = _low_codes(values[rest], counts[rest])
    rest &= ~np.isin(values, low)
    doubtful = _doubtful(values[rest], counts[rest])
    return Codes(_plain(sorted([*low, *high])), _plain(doubtful))


def _distinct_numbers(column: Column) -> Floats:
    if column.kind in (Kind.COUNT, Kind.CONTINUOUS):
        return column.support
    if column.kind is Kind.ORDINAL and not any(isinstance(x, str) for x in column.levels):
        return np.array(column.levels, dtype=np.float64)[column.support.astype(np.intp)]
    return np.zeros(0)


def _has_shape(values: Floats, shapes: Floats) -> Mask:
    found: Mask = shapes.take(np.searchsorted(shapes, values), mode="clip") == values
    return found


def _may_hold_codes(values: Floats, column: Column) -> bool:
    """A quick look at the ends, which clears most columns."""
    if column.kind is Kind.ORDINAL or (column.is_float32 and values[-1] >= 1e8):
        return True
    ends = np.concatenate([-values[: _MAX_STRAYS + 1], values[-_MAX_STRAYS - 1 :]])
    if values[0] < 0 and _has_shape(-values[:1], _NEGATIVE_SHAPES)[0]:
        return True
    return bool(_has_shape(ends, _SHAPES).any() or _has_shape(_LONG_NINES, values).any())


def _n_apart(values: Floats, counts: Ints, is_code: Mask) -> int:
    """How many of the largest code-shaped values lie beyond a gap. `values` are ascending."""
    found = 0
    for first in range(len(values) - 1, 0, -1):
        strays = counts[first:][~is_code[first:]].sum()
        if strays > _MAX_STRAYS:
            break
        heap = int(counts[first:][is_code[first:]].max(initial=0))
        if not is_code[first] or heap < 5 * strays:
            continue
        if _stands_apart(values[first], heap, values[:first], counts[:first]):
            found = int(is_code[first:].sum())
    return found


def _stands_apart(code: float, heap: int, answers: Floats, counts: Ints) -> bool:
    """`heap` rows hold a value above all the `answers`."""
    gap = code - answers[-1]
    if len(answers) == 1:  # 0 or 99 may be a price, and there is no spacing to go by
        return bool(code >= 999 and gap >= code / 2)
    spread = answers[-1] - answers[0]
    steps = gap / _spacing(answers[-_NEAREST:])
    if code < 10:
        # Small counts often skip a few numbers, but only after they have thinned out.
        if _ends_abruptly(answers, counts):
            if heap == 1 and counts[-1] < 0.05 * counts.sum():
                return False
            is_rare = heap < 0.15 * counts.sum()  # or else it may be "7 days a week"
            return bool(steps >= 3 and (code == 9 or is_rare))
        is_heaped = heap >= max(5, 2 * counts[-1]) or heap >= 20
        return bool(is_heaped and steps >= _WIDE_GAP and gap >= _LEAST_GAP * spread)
    if heap == 1:
        return bool(steps >= _WIDE_GAP and gap >= (2 if counts.sum() >= 100 else 3) * spread)
    # Two or three rows may meet by chance in a thin tail, but not far beyond a well-filled end.
    if heap < _HEAP and counts[-_NEAREST:].sum() < 15 and gap < spread:
        return False
    # A few people do work 99 hours. Such a tail has gaps of its own, unlike ages that end at 89.
    if code < 100 and gap < spread / 2 and heap < 0.02 * counts.sum():
        steps = gap / (2 * np.diff(answers[-2 * _NEAREST :]).max())
    return bool(steps >= _WIDE_GAP and gap >= _LEAST_GAP * spread)


def _spacing(neighbours: Floats) -> float:
    return float(neighbours[-1] - neighbours[0]) / (len(neighbours) - 1)


def _ends_abruptly(answers: Floats, counts: Ints) -> bool:
    """The answers are all the points of a scale, and many chose the last one."""
    is_scale = bool((np.diff(answers) == 1).all())
    return is_scale and bool(counts[-1] >= np.clip(0.02 * counts.sum(), 10, 25))


def _low_codes(values: Floats, counts: Ints) -> list[float]:
    n_negative = int(np.searchsorted(values, 0))
    if not n_negative:
        return []
    is_code = _has_shape(-values, _SHAPES)
    n_far = _n_apart(-values[::-1], counts[::-1], is_code[::-1])
    far: list[float] = values[is_code][:n_far].tolist()
    negative = values[:n_negative]
    answers = values[n_negative:]
    if len(answers) < 2 or not _has_shape(-negative, _NEGATIVE_SHAPES).all():
        return far
    # From here on, the answers may be amounts that cannot be negative.
    near = negative[n_far:]
    if len(near) and -near[0] == answers[-1]:  # a scale from -2 to 2
        return far
    if far or _cannot_be_negative(negative, counts[:n_negative], answers, counts[n_negative:]):
        return [*negative]
    return []


def _cannot_be_negative(negative: Floats, heaps: Ints, answers: Floats, counts: Ints) -> bool:
    """No tail of the answers runs on to these few negative numbers."""
    heap = heaps.max()
    gap = answers[0] - negative[-1]
    steps = gap / _spacing(answers[:_NEAREST])
    if heap < _HEAP:
        # A thin tail may end in a lone -1. A well-filled end, such as an age of 18, does not.
        is_far = steps >= 2 * _WIDE_GAP and gap >= 0.3 * (answers[-1] - answers[0])
        if is_far and counts.sum() >= 30 and (negative[0] <= -9 or counts[0] >= _HEAP):
            return True
        return bool(steps >= _WIDE_GAP and counts[0] >= 10)
    if steps >= _WIDE_GAP or (heap >= 6 and steps > 1 and gap > 1):
        return True
    # Such as -9, -8 and -1: a tail would pass through the numbers between them.
    if negative[0] <= -7 and heaps[0] >= _HEAP and np.diff([*negative, 0]).max() > _WIDE_GAP:
        return True
    # Losses would be as varied as the gains.
    gains = answers[answers > 0]
    return bool(len(gains) >= 20 and np.median(gains) >= 200 and negative[0] > -10)


def _doubtful(values: Floats, counts: Ints) -> list[float]:
    """Codes that touch the answers, and show only by how many rows hold them."""
    if len(values) < 3:
        return []
    return [
        *_just_below_zero(values, counts),
        *_just_past_a_scale(values, counts),
        *_heaps_of_nines(values, counts),
    ]


def _just_below_zero(values: Floats, counts: Ints) -> Floats:
    """-1 beside ages or counts from 0."""
    zero = int(np.searchsorted(values, 0))
    negative = values[:zero]
    if not 0 < zero <= len(values) - 5 or not _has_shape(-negative, _NEGATIVE_SHAPES).all():
        return values[:0]
    if values[-1] < -2 * values[0]:  # the numbers spread to both sides
        return values[:0]
    # A tail would thin out toward 0, and go on thinning beyond it.
    lowest_positive = counts[zero + 1 : zero + 1 + _NEAREST].max()
    piles_up = counts[:zero].max() >= max(10, 2 * lowest_positive)
    is_full_at_zero = counts[zero] >= max(10, 0.6 * lowest_positive)
    breaks_off = zero == 1 and is_full_at_zero and counts[0] >= 10
    return negative if piles_up or breaks_off else values[:0]


def _just_past_a_scale(values: Floats, counts: Ints) -> Floats:
    """9 after a scale from 1 to 7."""
    skips = np.flatnonzero(np.diff(values) > 1)
    top = int(skips[0]) + 1 if len(skips) else 0
    if top < 2 or not set(values[top:]) <= {7, 8, 9} or counts[top:].max() < 2:
        return values[:0]
    is_full = counts[top - 1] >= 20 and _ends_abruptly(values[:top], counts[:top])
    return values[top:] if is_full else values[:0]


def _heaps_of_nines(values: Floats, counts: Ints) -> list[float]:
    """99999 among incomes."""
    is_heap = _has_shape(values, _LONG_NINES) & (counts >= max(5, 0.01 * counts.sum()))
    # Prices end in nines too, but then so do many of the others.
    if counts[~is_heap & (values % 100 == 99)].sum() >= counts[is_heap].sum():
        return []
    found = []
    for place in np.flatnonzero(is_heap):
        neighbours = ~is_heap & (np.abs(values - values[place]) <= 10) & (values % 10 != 0)
        if counts[neighbours].sum() < counts[place]:
            found.append(values[place])
    return found


def _plain(codes: list[float]) -> list[float]:
    return [int(code) if float(code).is_integer() else float(code) for code in codes]
