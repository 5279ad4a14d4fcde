"""GUIDE's tests of a predictor, or a pair of them, against the class or the residual's sign.

A table is flat: the count of class z in bin b of predictor f is at ``(offsets[f] + b) * J + z``.
"""

import math
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.trees.split_rules import Data
from df_impute._runtime.compiling import lean_kernel, variable

MAX_PAIRED = 40  # of more predictors, only those with the largest main effects are paired
MAX_PAIRED_LEVELS = 16
_SMALL_NODE = 60  # with fewer donors, numbers are cut into three groups instead of four
_FEW_VALUES = 4  # each of so few values gets a group to itself


class ContingencyTables(NamedTuple):
    """Room for the tests at one node.

    Attributes
    ----------
    z : (donors,) int
        The class of each of the node's donors.
    class_sizes : (classes,) int
    counts : (all bins * classes,) int
        The flat table of every predictor's bins.
    merged : (groups * classes,) int
        The table under test, whose rows are groups of bins.
    occupied, group : (bins,) int
        Of the predictor under test: the bins that hold a donor, and the group of each bin.
    statistic, df : (predictors,)
        Chi-squared and its degrees of freedom. A statistic of -1 rules a predictor out.
    paired : (paired predictors, 2) int
        The predictor, and its number of groups.
    codes : (paired predictors, donors) int
        The group of each of the node's donors.
    """

    z: Ints
    class_sizes: Ints
    counts: Ints
    merged: Ints
    occupied: Ints
    group: Ints
    statistic: Floats
    df: Ints
    paired: Ints
    codes: Ints


@lean_kernel
def one_df(x: float, df: int) -> float:
    """The chi-squared on one degree of freedom that is as extreme as `x` is on `df`."""
    if df == 1 or x <= 0:
        return x
    if x >= df + 10 * math.sqrt(2 * df):
        # Ten standard deviations out, the tail is too thin to invert. Use Fisher's approximation,
        # and Wilson and Hilferty's.
        fisher = (math.sqrt(2 * x) - math.sqrt(2 * df - 1) + 1) ** 2 / 2
        wilson: float = (7 / 9 + math.sqrt(df) * ((x / df) ** (1 / 3) - 1 + 2 / (9 * df))) ** 3
        if wilson < x:
            return (fisher + wilson) / 2
        return fisher

    # The upper tail is a finite sum of gamma densities, plus a normal tail if df is odd.
    half = x / 2
    shape = df / 2
    term = math.exp((shape - 1) * math.log(half) - half - math.lgamma(shape))
    if term < 1e-250:  # x is so far below df that the tail is 1
        return 0.0
    tail = 0.0
    if df & 1:
        tail = math.erfc(math.sqrt(half))
    for _ in range(df // 2):
        tail = tail + term
        shape = shape - 1
        term *= shape / half

    # On one degree of freedom, the tail beyond 2 * root**2 is erfc(root).
    wanted = math.log(min(tail, 1.0))
    root = math.sqrt(-wanted)
    for _ in range(5):  # Newton's method on log erfc, from above
        found = math.erfc(root)
        root += (math.log(found) - wanted) * found * math.exp(root * root) * math.sqrt(math.pi) / 2
    return 2 * root * root


@lean_kernel
def tabulate(
    bins: Ints, offsets: Ints, among: Ints, donors: Ints, z: Ints, n_classes: int, counts: Ints
) -> None:
    """Fill the flat `counts` of these predictors. `z` holds the class of each of `donors`."""
    stride = np.uintp(n_classes)
    for f in among:
        for i in range(np.uintp(offsets[f]) * stride, np.uintp(offsets[f + 1]) * stride):
            counts[i] = 0
    for i in range(len(donors)):
        row = np.uintp(donors[i])
        own = np.uintp(z[i])
        for f in among:
            at = np.uintp(offsets[np.uintp(f)] + bins[row, np.uintp(f)])
            counts[at * stride + own] += 1


@lean_kernel
def _merge(
    tables: ContingencyTables,
    first: int,
    n_bins: int,
    unordered: bool,
    n: int,
    n_groups: int,
    min_leaf: int,
) -> int:
    """Merge a predictor's bins into quantile groups, or one for each level, and one for null.

    Returns the number of groups, or 0 if one bin holds so many rows that no split is possible.
    """
    counts = tables.counts
    merged = tables.merged
    occupied = tables.occupied
    group = tables.group
    stride = np.uintp(len(tables.class_sizes))

    # List the occupied bins. For now, `group` holds the size of each bin.
    length = largest = size = 0
    for b in range(n_bins):
        at = np.uintp(first + b) * stride
        size = counts[at] + counts[at + np.uintp(1)]
        for z in range(np.uintp(2), stride):
            size += counts[at + z]
        occupied[np.uintp(length)] = b
        group[np.uintp(b)] = size
        length = length + (size > 0)
        largest = max(largest, size)
    if largest > n - min_leaf:
        return 0

    n_nulls = size  # of the last bin
    has_nulls = n_nulls > 0
    apart = unordered or length - has_nulls <= _FEW_VALUES
    groups_per_row = (n_groups - has_nulls) / (n - n_nulls)
    found = 0
    before = 0
    current = -1
    for i in range(length):
        b = occupied[np.uintp(i)]
        size = group[np.uintp(b)]
        if apart or b == n_bins - 1:
            quantile = n + b  # which no other bin can share
        else:
            # By its middle rank, a heap at either end stays apart from the other values.
            quantile = int((before + 0.5 * size) * groups_per_row)
        fresh = quantile != current
        found = found + fresh
        before = before + size
        current = quantile
        group[np.uintp(b)] = found - 1
        into = np.uintp(found - 1) * stride
        at = np.uintp(first + b) * stride
        for z in range(stride):  # a fresh group starts from zero
            merged[into + z] = merged[into + z] * (1 - fresh) + counts[at + z]
    return found


@lean_kernel
def _pearson(merged: Ints, n_groups: int, class_sizes: Ints, n: int) -> tuple[float, int]:
    """The statistic and its degrees of freedom, without the empty groups and classes."""
    stride = np.uintp(len(class_sizes))
    total = 0.0
    groups = 0
    classes = 0
    for z in range(stride):
        classes += class_sizes[z] > 0
    for g in range(np.uintp(n_groups)):
        size = 0
        squares = 0.0
        for z in range(stride):
            count = merged[g * stride + z]
            size = size + count
            squares = squares + count * count / max(class_sizes[z], 1)
        total = total + squares / max(size, 1)
        groups = groups + (size > 0)
    # Chi-squared is n * (the sum of count**2 / (row total * column total) - 1).
    return max(n * (total - 1), 0.0), max((groups - 1) * (classes - 1), 1)


@lean_kernel
def main_effects(
    data: Data, tables: ContingencyTables, among: Ints, donors: Ints, min_leaf: int
) -> int:
    """Fill `statistic` and `df`, with -1 for a predictor that cannot split. Counts the others."""
    offsets = data.offsets
    n = len(donors)
    tested = 0
    tabulate(data.bins, offsets, among, donors, tables.z, len(tables.class_sizes), tables.counts)
    wanted = 3 if n < _SMALL_NODE else 4
    for f in among:
        n_bins = offsets[f + 1] - offsets[f]
        n_groups = _merge(tables, offsets[f], n_bins, data.unordered[f], n, wanted, min_leaf)
        x = -1.0
        df = 1
        if n_groups:
            x, df = _pearson(tables.merged, n_groups, tables.class_sizes, n)
        tables.statistic[f] = x
        tables.df[f] = df
        tested += n_groups > 0
    return tested


@lean_kernel
def strongest(statistic: Floats, df: Ints, among: Ints) -> int:
    """The predictor with the largest one-df statistic, or -1. Only contenders are converted."""
    best = -0.5  # above the -1 of those that are ruled out
    chosen = -1
    for f in among:
        # Neither bound is below the converted statistic, which is slow to compute.
        if statistic[f] > best and max(statistic[f] - df[f] + 1, 1.0) > best:
            statistic[f] = one_df(statistic[f], df[f])
            df[f] = 1
            if statistic[f] > best + 1e-9:
                best = statistic[f]
                chosen = f
    return chosen


@lean_kernel
def strongest_pair(
    data: Data, tables: ContingencyTables, among: Ints, donors: Ints, min_leaf: int
) -> tuple[float, int, int]:
    """The largest one-df statistic of a pair, and its members. Call `main_effects` first."""
    offsets = data.offsets
    n = len(donors)
    stride = len(tables.class_sizes)
    statistic = tables.statistic
    paired = tables.paired
    codes = tables.codes
    merged = tables.merged
    for f in among:
        statistic[f] = one_df(statistic[f], tables.df[f])
        tables.df[f] = 1

    # Take the predictors by the strength of their main effects, and cut each into three groups.
    n_paired = 0
    while n_paired < len(paired):
        f = strongest(statistic, tables.df, among)
        if f < 0:
            break
        statistic[f] = -2 - statistic[f]  # hidden from `strongest` until the end of this loop
        n_bins = offsets[f + 1] - offsets[f]
        n_groups = _merge(tables, offsets[f], n_bins, data.unordered[f], n, variable(3), min_leaf)
        if n_groups <= MAX_PAIRED_LEVELS:
            paired[n_paired, 0] = f
            paired[n_paired, 1] = n_groups
            for i in range(n):
                codes[n_paired, i] = tables.group[data.bins[donors[i], f]]
            n_paired += 1
    for f in among:
        if statistic[f] < -1:
            statistic[f] = -2 - statistic[f]

    # Test the cells of each pair's grid against the class.
    best = 0.0
    first = -1
    second = -1
    for a in range(n_paired):
        for b in range(a):
            across = paired[b, 1]
            for i in range(paired[a, 1] * across * stride):
                merged[i] = 0
            for i in range(n):
                cell = codes[a, i] * across + codes[b, i]
                merged[np.uintp(cell * stride + tables.z[i])] += 1
            x, df = _pearson(merged, paired[a, 1] * across, tables.class_sizes, n)
            if not x - df + 1 > best:  # nor could it win once converted
                continue
            converted = one_df(x, df)
            if converted > best:
                best = converted
                first = paired[a, 0]
                second = paired[b, 0]
    return best, first, second
