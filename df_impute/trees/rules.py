"""Splits as rules on a predictor's numbers, which outlast the bins that they were found on."""

from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints, Mask
from df_impute.compiling import kernel
from df_impute.trees import kernels

RULE_FIELDS = 5
FEATURE, IF_TRUE, IF_NULL, FIRST_LEVEL, END_OF_LEVELS = range(RULE_FIELDS)
LEFT, RIGHT, NEXT_RULE = range(3)


class Data(NamedTuple):
    """The local rows of a growing tree. `predictors` and `rows` point into the whole `numbers`."""

    bins: Ints
    offsets: Ints
    unordered: Mask
    coarse: Mask
    numbers: Floats
    predictors: Ints
    rows: Ints
    lanes: Floats


class Rules(NamedTuple):
    """A rule asks whether a level is among its sorted `levels`, or else ``number <= threshold``.

    Its `fields` give the side for a yes, and the side for a null, which may be that of the next
    rule: a surrogate.
    """

    fields: Ints
    thresholds: Floats
    levels: Ints


@kernel
def _side(rules: Rules, rule: int, numbers: Floats, row: int) -> int:
    fields = rules.fields
    number = numbers[fields[rule, FEATURE], row]
    while np.isnan(number) and fields[rule, IF_NULL] == NEXT_RULE:
        rule += 1
        number = numbers[fields[rule, FEATURE], row]
    low, end = fields[rule, FIRST_LEVEL], fields[rule, END_OF_LEVELS]
    holds = number <= rules.thresholds[rule]
    if low < end:
        while end - low > 1:
            middle = (low + end) >> 1
            low, end = (middle, end) if rules.levels[middle] <= number else (low, middle)
        holds = rules.levels[low] == number
    return int(fields[rule, IF_NULL] if np.isnan(number) else fields[rule, IF_TRUE] ^ (1 - holds))


@kernel
def mark_sides(
    rules: Rules, rule: int, numbers: Floats, rows: Ints, members: Ints, sides: Ints
) -> None:
    for member in members:
        sides[member, 0] = _side(rules, rule, numbers, rows[member])


@kernel
def route(rules: Rules, rule: Ints, left: Ints, numbers: Floats, rows: Ints, leaf: Ints) -> None:
    for i in range(len(rows)):
        node = 0
        while left[node] >= 0:
            node = left[node] + _side(rules, rule[node], numbers, rows[i])
        leaf[i] = node


@kernel
def record(data: Data, donors: Ints, f: int, goes_left: Mask, rules: Rules, rule: int) -> bool:
    """Write a split of bins as a rule. That fails if float32 cannot tell its sides apart."""
    fields, null = rules.fields, data.offsets[f + 1] - data.offsets[f] - 1
    end = fields[rule - 1, END_OF_LEVELS] if rule else 0
    fields[rule, FEATURE], fields[rule, IF_NULL] = data.predictors[f], 1 - goes_left[null]
    fields[rule, FIRST_LEVEL] = fields[rule, END_OF_LEVELS] = end
    rules.thresholds[rule] = np.inf
    if data.unordered[f]:
        on_left = 0
        for b in range(null):
            on_left += goes_left[b]
        list_left = 2 * on_left <= null  # the shorter list
        for b in range(null):
            if goes_left[b] == list_left:
                rules.levels[end] = b
                end += 1
        listed = end > fields[rule, FIRST_LEVEL]
        fields[rule, IF_TRUE], fields[rule, END_OF_LEVELS] = list_left != listed, end
        return True
    left_low = right_low = np.inf
    left_high = right_high = -np.inf
    feature = data.predictors[f]
    for member in donors:
        b, number = data.bins[member, f], data.numbers[feature, data.rows[member]]
        if b != null and goes_left[b]:
            left_low, left_high = min(left_low, number), max(left_high, number)
        elif b != null:
            right_low, right_high = min(right_low, number), max(right_high, number)
    if -np.inf < left_high < right_low:
        fields[rule, IF_TRUE], rules.thresholds[rule] = LEFT, (left_high + right_low) / 2
    else:
        fields[rule, IF_TRUE], rules.thresholds[rule] = RIGHT, (right_high + left_low) / 2
    return bool(left_high < right_low or right_high < left_low)


@kernel
def sharpen(
    data: Data,
    donors: Ints,
    f: int,
    null_side: int,
    threshold: float,
    min_leaf: int,
    scratch: kernels.Scratch,
    cells: Floats,
    totals: Floats,
) -> float:
    """The best threshold among all distinct numbers in the two bins that meet at this one."""
    bins, lanes, width = data.bins, data.lanes, data.lanes.shape[1]
    null, feature = data.offsets[f + 1] - data.offsets[f] - 1, data.predictors[f]
    keys, near, goes_left = scratch.keys, scratch.sequence, scratch.goes_left
    below, above = -1, null
    for member in donors:
        b = bins[member, f]
        below = max(below, b if goes_left[b] and b != null else -1)
        above = min(above, null if goes_left[b] else b)
    length = 0
    for member in donors:
        if below <= bins[member, f] <= above:
            keys[length], near[length] = data.numbers[feature, data.rows[member]], member
            length += 1
    kernels.sort(keys, near, length)

    # One cell for each distinct number. The first and the last also take the rows beyond them.
    for i in range(length * width):
        cells[i] = 0.0
    last = 0
    for i in range(length):
        last += keys[i] > keys[last]
        for lane in range(0, width, kernels.LANES):
            kernels.add_lanes(cells, last * width + lane, lanes, near[i] * width + lane)
        keys[last] = keys[i]
    for lane in range(width):
        totals[lane] = 0.0
    for member in donors:
        b = bins[member, f]
        side = null_side if b == null else 1 - goes_left[b]
        for lane in range(0, width if side != NEXT_RULE else 0, kernels.LANES):
            kernels.add_lanes(totals, lane, lanes, member * width + lane)
            if not below <= b <= above:
                kernels.add_lanes(cells, side * last * width + lane, lanes, member * width + lane)
    for lane in range(2, width):
        totals[lane] /= totals[1]
    for i in range(last + 1):
        near[i] = i
    cut = kernels.scan(cells, near, last + 1, totals, min_leaf, 0.0, scratch.sums)[1]
    return threshold if cut < 0 else float(keys[cut] + keys[cut + 1]) / 2
