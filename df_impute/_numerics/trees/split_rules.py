"""Splits as rules on a predictor's numbers, which outlast the bins that they were found on."""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.trees import histogram_kernels
from df_impute._runtime.compiling import kernel, lean_kernel, variable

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


@lean_kernel
def mark_sides(
    rules: Rules, rule: int, numbers: Floats, rows: Ints, members: Ints, sides: Ints
) -> None:
    """Apply a rule, and then its surrogates to the rows that it could not place."""
    fields, levels, first_rule = rules.fields, rules.levels, rule
    if_null = NEXT_RULE
    while if_null == NEXT_RULE:
        feature, threshold = np.uintp(fields[rule, FEATURE]), rules.thresholds[rule]
        if_false, if_null = 1 - fields[rule, IF_TRUE], fields[rule, IF_NULL]
        first, count = fields[rule, FIRST_LEVEL], fields[rule, END_OF_LEVELS]
        count -= first
        for i in range(len(members)):
            member = np.uintp(members[i])
            if rule > first_rule and sides[member, 0] != NEXT_RULE:
                continue
            number = numbers[feature, np.uintp(rows[member])]
            holds = number <= threshold
            if count:
                at, span = first, count
                while span > 1:  # a binary search with no branch to mispredict
                    half = span >> 1
                    at, span = at + half * (levels[np.uintp(at + half)] <= number), span - half
                holds = levels[np.uintp(at)] == number
            side = if_false ^ holds
            sides[member, 0] = side + np.isnan(number) * (if_null - side)
        rule += 1


@kernel
def route(rules: Rules, rule: Ints, left: Ints, numbers: Floats, rows: Ints) -> Ints:
    """The leaf of each row. Going node by node keeps each feature's numbers in the cache."""
    n, n_nodes = len(rows), len(left)
    leaf, order, spare = np.empty(n, np.intp), np.empty(n, np.intp), np.empty(n, np.intp)
    start, stop = np.empty(n_nodes, np.intp), np.empty(n_nodes, np.intp)
    sides, goes_left = np.empty((n, 1), np.uint16), np.empty(2, np.bool_)
    goes_left[LEFT], goes_left[RIGHT] = True, False
    for i in range(n):
        order[i] = i
    start[0], stop[0] = 0, n
    for node in range(n_nodes):
        members, child = order[start[node] : stop[node]], left[node]
        if child < 0:
            for member in members:
                leaf[member] = node
            continue
        mark_sides(rules, rule[node], numbers, rows, members, sides)
        middle = start[node] + histogram_kernels.partition(
            members, sides, variable(0), goes_left, spare
        )
        start[child], stop[child] = start[node], middle
        start[child + 1], stop[child + 1] = middle, stop[node]
    return leaf


@lean_kernel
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
    bins, numbers, rows = data.bins, data.numbers[data.predictors[f]], data.rows
    for i in range(len(donors)):
        member = np.uintp(donors[i])
        number, left = numbers[np.uintp(rows[member])], goes_left[bins[member, np.uintp(f)]]
        # Every comparison with NaN fails, which passes over the nulls and the other side.
        mine, other = number if left else np.nan, np.nan if left else number
        left_low = mine if mine < left_low else left_low
        left_high = mine if mine > left_high else left_high
        right_low = other if other < right_low else right_low
        right_high = other if other > right_high else right_high
    if -np.inf < left_high < right_low:
        fields[rule, IF_TRUE], rules.thresholds[rule] = LEFT, (left_high + right_low) / 2
    else:
        fields[rule, IF_TRUE], rules.thresholds[rule] = RIGHT, (right_high + left_low) / 2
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
    for lane in range(2, width):
        totals[lane] /= totals[1]
    for i in range(last + 1):
        near[i] = i
    n_cuts = histogram_kernels.accumulate(
        cells, variable(0), near, last + 1, scratch.sums, variable(0)
    )
    cut = histogram_kernels.best_cut(scratch, n_cuts, totals, min_leaf, 0.0)[1]
    return threshold if cut < 0 else float(keys[cut] + keys[cut + 1]) / 2
