"""Choose and record the split of one node in a tree that is kept."""

import math
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.trees import guide_tests, histogram_kernels
from df_impute._numerics.trees.guide_tests import ContingencyTables
from df_impute._numerics.trees.histogram_kernels import (
    COUNT,
    FIRST_OUTPUT,
    HALF_A_ROW,
    TIE_FACTOR,
    WEIGHT,
)
from df_impute._numerics.trees.split_rules import (
    IF_NULL,
    NEXT_RULE,
    Data,
    Rules,
    mark_sides,
    record,
    sharpen,
)
from df_impute._numerics.trees.surrogates import add_surrogates, best_observed_split
from df_impute._runtime.compiling import FALSE, lean_kernel

# The ways to select a predictor.
BY_GAIN, BY_TESTS, WITH_SURROGATES = range(3)
# The significance levels of GUIDE's tests, before Bonferroni's correction.
MAIN_LEVEL = 0.10
PAIR_LEVEL = 0.20
MAX_LEVELS_FOR_SUBSETS = 11
MAX_ATTEMPTS = 8  # at splitting a node on the next strongest predictor
# Knuth's 64-bit congruential generator.
_MULTIPLIER = 6364136223846793005
_INCREMENT = 1442695040888963407


class Search(NamedTuple):
    """How to choose splits, and the room to do it in.

    Attributes
    ----------
    classes : (donors,) int
        What GUIDE tests against; if empty, the sign of the first output's residual.
    pool : (predictors,) int
        Shuffled in place, from the generator in `state`, to draw `n_tried` at a time.
    evidence : (predictors,) float
        Sums GUIDE's statistics over the nodes, unless it is empty.
    sides : (local rows, 1) uint16
        Where the latest split sends each row.
    cells, totals : (donors * width,) and (width,) float
        Room for a histogram of distinct numbers, and for the totals of a part of a node.
    """

    selection: int
    n_tried: int
    max_depth: int
    classes: Ints
    pool: Ints
    state: Ints
    evidence: Floats
    sides: Ints
    cells: Floats
    totals: Floats
    tables: ContingencyTables
    rules: Rules


@lean_kernel
def _draw(pool: Ints, first: int, last: int, state: Ints) -> None:
    """Fill ``pool[first:last]`` at random from ``pool[first:]``: part of a Fisher-Yates shuffle."""
    for i in range(first, last):
        state[0] = state[0] * _MULTIPLIER + _INCREMENT
        high_bits = (state[0] >> 33) & 0x7FFFFFFF  # the low ones are far from random
        j = i + ((high_bits * (len(pool) - i)) >> 31)
        pool[i], pool[j] = pool[j], pool[i]


@lean_kernel
def _best_subset(
    cells: Floats, totals: Floats, min_leaf: int, best: float, scratch: histogram_kernels.Scratch
) -> float:
    """Try every subset of a few levels: with three classes, no order need hold the best one."""
    width = len(totals)
    present = scratch.sequence
    sums = scratch.axis
    goes_left: Mask = scratch.goes_left
    length = 0
    for b in range(len(cells) // width):
        present[length] = b
        length += cells[b * width] > HALF_A_ROW
    if not 3 < length <= MAX_LEVELS_FOR_SUBSETS:
        return best

    for lane in range(width):
        sums[lane] = 0.0
    subset = 0  # bit i is set if the level present[i] is on the left
    for step in range(1, 1 << (length - 1)):  # a Gray code: one level moves at a time
        moved = 0
        while not (step >> moved) & 1:
            moved += 1
        subset ^= 1 << moved
        sign = 2.0 * ((subset >> moved) & 1) - 1  # 1 if it joins the left side, -1 if it leaves
        between = 0.0
        for lane in range(width):
            sums[lane] += sign * cells[present[moved] * width + lane]
        for lane in range(FIRST_OUTPUT, width):
            between += (sums[lane] - sums[WEIGHT] * totals[lane]) ** 2
        gain = between * totals[WEIGHT] / (sums[WEIGHT] * (totals[WEIGHT] - sums[WEIGHT]))
        if gain > best and min_leaf <= sums[COUNT] <= totals[COUNT] - min_leaf:
            best = gain * TIE_FACTOR
            for b in range(len(cells) // width):  # absent levels go to the larger side
                goes_left[b] = 2 * sums[COUNT] >= totals[COUNT]
            for i in range(length):
                goes_left[present[i]] = (subset >> i) & 1
    return best


@lean_kernel
def _label(classes: Ints, lanes: Floats, donors: Ints, mean: float, z: Ints, sizes: Ints) -> None:
    """Fill `z` with each donor's class, or else the sign of its residual, and count each kind."""
    for i in range(len(sizes)):
        sizes[i] = 0
    for i, member in enumerate(donors):
        if len(classes):
            z[i] = classes[member]
        else:
            z[i] = lanes[member, FIRST_OUTPUT] > mean * lanes[member, WEIGHT]
        sizes[z[i]] += 1


@lean_kernel
def _nominate(
    data: Data,
    tables: ContingencyTables,
    tried: Ints,
    donors: Ints,
    min_leaf: int,
    evidence: Floats,
) -> int:
    """Run the tests. Returns 2 if a pair wins, which then heads `occupied`, and otherwise 0."""
    statistic = tables.statistic
    n = len(donors)
    nominated = 0
    k = guide_tests.main_effects(data, tables, tried, donors, min_leaf)
    if len(tables.paired) and k > 1:
        # The p-value of a chi-squared x on one degree of freedom is erfc(sqrt(x / 2)).
        main = statistic[guide_tests.strongest(statistic, tables.df, tried)]
        level = PAIR_LEVEL / (k * (k - 1))
        largest_possible = n * (len(tables.class_sizes) - 1)
        within_reach = math.erfc(math.sqrt(largest_possible / 2)) < level
        # Pairs are tested only if no predictor is significant by itself.
        if within_reach and math.erfc(math.sqrt(main / 2)) >= MAIN_LEVEL / k:
            pair, first, second = guide_tests.strongest_pair(data, tables, tried, donors, min_leaf)
            if math.erfc(math.sqrt(pair / 2)) < level:
                statistic[first] = statistic[second] = pair
                tables.occupied[0] = first
                tables.occupied[1] = second
                nominated = 2
    for f in range(len(evidence)):
        evidence[f] += math.sqrt(n) * max(guide_tests.one_df(statistic[f], tables.df[f]), 0.0)
    return nominated


@lean_kernel
def choose(
    search: Search,
    data: Data,
    donors: Ints,
    histogram: Floats,
    totals: Floats,
    min_leaf: int,
    needed: float,
    scratch: histogram_kernels.Scratch,
    rule: int,
) -> tuple[float, int, int]:
    """Record a split from `rule` on. Returns its gain, its predictor or -1, and the next rule."""
    pool = search.pool
    tables = search.tables
    rules = search.rules
    offsets = data.offsets
    by_tests = search.selection == BY_TESTS
    surrogates = search.selection == WITH_SURROGATES
    if by_tests:
        mean = totals[FIRST_OUTPUT]
        _label(search.classes, data.lanes, donors, mean, tables.z, tables.class_sizes)

    gain = needed
    f = -1
    first = 0
    width = len(totals)
    attempts = 0
    while f < 0 and first < len(pool) and attempts < MAX_ATTEMPTS:
        # More are drawn if none of those tried can split.
        last = min(first + search.n_tried, len(pool))
        if search.n_tried < len(pool):
            _draw(pool, first, last, search.state)
        among = tried = pool[first:last]
        first = last
        pair = 0
        if by_tests:
            pair = _nominate(data, tables, tried, donors, min_leaf, search.evidence)
        # GUIDE goes down its ranking until a predictor can split. The others take one turn.
        while f < 0 and attempts < MAX_ATTEMPTS:
            if by_tests:
                if not pair:
                    tables.occupied[0] = guide_tests.strongest(tables.statistic, tables.df, tried)
                    if tables.occupied[0] < 0:
                        break
                among = tables.occupied[: max(pair, 1)]
                pair = 0
                attempts = attempts + 1
                for g in among:  # so that they are not nominated again
                    tables.statistic[g] = -1.0
            histogram_kernels.count(data.bins, offsets, among, donors, data.lanes, histogram, FALSE)
            if surrogates:
                gain, f = best_observed_split(
                    data, among, histogram, totals, min_leaf, needed, scratch, search.totals
                )
            else:
                gain, f = histogram_kernels.best_split(
                    histogram, offsets, data.unordered, among, totals, min_leaf, needed, scratch
                )
            if f >= 0 and by_tests and data.unordered[f] and len(tables.class_sizes) > 2:
                cells = histogram[offsets[f] * width : offsets[f + 1] * width]
                gain = _best_subset(cells, totals, min_leaf, gain, scratch)
            if f >= 0 and not record(data, donors, f, scratch.goes_left, rules, rule):
                f = -1
            if not by_tests:
                break

    if f < 0:
        return 0.0, f, rule
    # The best threshold may lie within a bin that holds several numbers.
    if data.coarse[f] and rules.thresholds[rule] < np.inf:
        null_side = NEXT_RULE if surrogates else rules.fields[rule, IF_NULL]
        rules.thresholds[rule] = sharpen(
            data, donors, f, null_side, rules.thresholds[rule], min_leaf, scratch, search.cells,
            search.totals,
        )  # fmt: skip
    if surrogates:
        mark_sides(rules, rule, data.numbers, data.rows, donors, search.sides)
        rule = add_surrogates(data, tables, pool, donors, search.sides, f, scratch, rules, rule)
    return gain, f, rule + 1
