"""Splits as rules on a predictor's numbers, which outlast the bins that they were found on."""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.trees import histogram_kernels
from df_impute._numerics.trees.histogram_kernels import FIRST_OUTPUT, WEIGHT
from df_impute._runtime.compiling import kernel, lean_kernel, variable

# A rule is a row of integers with these fields.
FEATURE = 0
IF_TRUE = 1  # the side for a yes
IF_NULL = 2  # the side for a null
FIRST_LEVEL = 3  # its levels are levels[FIRST_LEVEL:END_OF_LEVELS]
END_OF_LEVELS = 4
RULE_FIELDS = 5

# The sides.
LEFT = 0
RIGHT = 1
NEXT_RULE = 2


class Data(NamedTuple):
    """The local rows of a growing tree: its donors, and then its recipients.

    Attributes
    ----------
    bins : (local rows, predictors) uint16
    offsets : (predictors + 1,) int
        Where each predictor's bins start in a histogram.
    unordered, coarse : (predictors,) bool
    numbers : (all features, all rows) float32
        Not copied: `predictors` and `rows` point into it.
    lanes : (donors, width) float
        What each donor adds to a histogram.
    """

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


@lean_kernel
def mark_sides(
    rules: Rules, rule: int, numbers: Floats, rows: Ints, members: Ints, sides: Ints
) -> None:
    """Apply a rule, and then its surrogates to the rows that it could not place.

    The side of each of the `members` is written to the (local rows, 1) `sides`.
    """
    fields = rules.fields
    levels = rules.levels
    first_rule = rule
    if_null = NEXT_RULE
    while if_null == NEXT_RULE:
        feature = np.uintp(fields[rule, FEATURE])
        threshold = rules.thresholds[rule]
        if_false = 1 - fields[rule, IF_TRUE]
        if_null = fields[rule, IF_NULL]
        first = fields[rule, FIRST_LEVEL]
        count = fields[rule, END_OF_LEVELS] - first
        for i in range(len(members)):
            member = np.uintp(members[i])
            if rule > first_rule and sides[member, 0] != NEXT_RULE:
                continue
            number = numbers[feature, np.uintp(rows[member])]
            holds = number <= threshold
            if count:
                at = first
                span = count
                while span > 1:  # a binary search with no branch to mispredict
                    half = span >> 1
                    at = at + half * (levels[np.uintp(at + half)] <= number)
                    span = span - half
                holds = levels[np.uintp(at)] == number
            # No branch: the other side if the rule holds, and `if_null` for NaN.
            side = if_false ^ holds
            sides[member, 0] = side + np.isnan(number) * (if_null - side)
        rule += 1


@kernel
def route(rules: Rules, rule: Ints, left: Ints, numbers: Floats, rows: Ints) -> Ints:
    """The leaf of each row. Going node by node keeps each feature's numbers in the cache."""
    n = len(rows)
    n_nodes = len(left)
    leaf = np.empty(n, np.intp)
    order = np.empty(n, np.intp)
    spare = np.empty(n, np.intp)
    start = np.empty(n_nodes, np.intp)
    stop = np.empty(n_nodes, np.intp)
    sides = np.empty((n, 1), np.uint16)
    goes_left = np.empty(2, np.bool_)  # `sides` serves as a predictor with two bins
    goes_left[LEFT] = True
    goes_left[RIGHT] = False
    for i in range(n):
        order[i] = i
    start[0] = 0
    stop[0] = n

    for node in range(n_nodes):
        members = order[start[node] : stop[node]]
        child = left[node]
        if child < 0:
            for member in members:
                leaf[member] = node
            continue
        mark_sides(rules, rule[node], numbers, rows, members, sides)
        n_left = histogram_kernels.partition(members, sides, variable(0), goes_left, spare)
        middle = start[node] + n_left
        start[child] = start[node]
        stop[child] = middle
        start[child + 1] = middle
        stop[child + 1] = stop[node]
    return leaf


@lean_kernel
def record(data: Data, donors: Ints, f: int, goes_left: Mask, rules: Rules, rule: int) -> bool:
    """Write a split of bins as a rule. That fails if float32 cannot tell its sides apart."""
    fields = rules.fields
    null = data.offsets[f + 1] - data.offsets[f] - 1
    end = 0
    if rule:  # its levels follow those of the rule before
        end = fields[rule - 1, END_OF_LEVELS]
    fields[rule, FEATURE] = data.predictors[f]
    fields[rule, IF_NULL] = 1 - goes_left[null]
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
        # A rule without levels holds for every number, as its threshold is infinite.
        listed = end > fields[rule, FIRST_LEVEL]
        fields[rule, IF_TRUE] = list_left != listed
        fields[rule, END_OF_LEVELS] = end
        return True

    # Find the range of the numbers on each side. The threshold lies midway between them.
    left_low = right_low = np.inf
    left_high = right_high = -np.inf
    bins = data.bins
    numbers = data.numbers[data.predictors[f]]
    rows = data.rows
    for i in range(len(donors)):
        member = np.uintp(donors[i])
        number = numbers[np.uintp(rows[member])]
        left = goes_left[bins[member, np.uintp(f)]]
        # Every comparison with NaN fails, which passes over the nulls and the other side.
        mine = number if left else np.nan
        other = np.nan if left else number
        left_low = mine if mine < left_low else left_low
        left_high = mine if mine > left_high else left_high
        right_low = other if other < right_low else right_low
        right_high = other if other > right_high else right_high
    if -np.inf < left_high < right_low:
        fields[rule, IF_TRUE] = LEFT
        rules.thresholds[rule] = (left_high + right_low) / 2
    else:  # the low numbers go right, as they may in a surrogate
        fields[rule, IF_TRUE] = RIGHT
        rules.thresholds[rule] = (right_high + left_low) / 2
    return bool(left_high < right_low or right_high < left_low)


@lean_kernel
def sharpen(
    data: Data,
    donors: Ints,
    f: int,
    null_side: int,
    threshold: float,
    min_leaf: int,
    scratch: histogram_kernels.Scratch,
    cells: Floats,
    totals: Floats,
) -> float:
    """The best threshold among all distinct numbers in the two bins that meet at this one."""
    bins = data.bins
    lanes = data.lanes
    width = data.lanes.shape[1]
    null = data.offsets[f + 1] - data.offsets[f] - 1
    feature = data.predictors[f]
    keys = scratch.keys
    near = scratch.sequence
    goes_left = scratch.goes_left

    # The bins that meet: the highest that goes left, and the lowest that goes right.
    below = -1
    above = null
    for member in donors:
        b = bins[member, f]
        below = max(below, b if goes_left[b] and b != null else -1)
        above = min(above, null if goes_left[b] else b)

    # Sort the donors in those bins by their numbers.
    length = 0
    for member in donors:
        if below <= bins[member, f] <= above:
            keys[length] = data.numbers[feature, data.rows[member]]
            near[length] = member
            length += 1
    histogram_kernels.sort(keys, near, length)

    # One cell for each distinct number. The first and the last also take the rows beyond them.
    for i in range(length * width):
        cells[i] = 0.0
    last = 0
    for i in range(length):
        last += keys[i] > keys[last]
        histogram_kernels.add_row(cells, last, lanes, near[i])
        keys[last] = keys[i]
    for lane in range(width):
        totals[lane] = 0.0
    for member in donors:
        b = bins[member, f]
        side = null_side if b == null else 1 - goes_left[b]
        if side != NEXT_RULE:
            histogram_kernels.add_row(totals, variable(0), lanes, member)
            if not below <= b <= above:
                histogram_kernels.add_row(cells, side * last, lanes, member)
    for lane in range(FIRST_OUTPUT, width):
        totals[lane] /= totals[WEIGHT]

    # Try a cut between each two cells.
    for i in range(last + 1):
        near[i] = i
    n_cuts = histogram_kernels.accumulate(
        cells, variable(0), near, last + 1, scratch.sums, variable(0)
    )
    _, cut = histogram_kernels.best_cut(scratch, n_cuts, totals, min_leaf, 0.0)
    if cut < 0:
        return threshold
    return float(keys[cut] + keys[cut + 1]) / 2
