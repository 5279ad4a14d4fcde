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


class ContingencyTables(NamedTuple):
    """Room for the tests at one node. `z`, and the lines of `codes`, follow the node's donors."""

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
    if x >= df + 10 * math.sqrt(2 * df):  # the tail is too thin to invert
        fisher = (math.sqrt(2 * x) - math.sqrt(2 * df - 1) + 1) ** 2 / 2
        wilson = (7 / 9 + math.sqrt(df) * ((x / df) ** (1 / 3) - 1 + 2 / (9 * df))) ** 3
        return (fisher + wilson) / 2 if wilson < x else fisher
    half, shape = x / 2, df / 2
    term = math.exp((shape - 1) * math.log(half) - half - math.lgamma(shape))
    if term < 1e-250:
        return 0.0
    tail = math.erfc(math.sqrt(half)) if df & 1 else 0.0
    for _ in range(df // 2):
        tail, shape = tail + term, shape - 1
        term *= shape / half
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
    stride = np.uintp(n_classes)
    for f in among:
        for i in range(np.uintp(offsets[f]) * stride, np.uintp(offsets[f + 1]) * stride):
            counts[i] = 0
    for i in range(len(donors)):
        row, own = np.uintp(donors[i]), np.uintp(z[i])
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
    counts, merged, occupied, group = tables.counts, tables.merged, tables.occupied, tables.group
    stride = np.uintp(len(tables.class_sizes))
    length = largest = size = 0
    for b in range(n_bins):
        at = np.uintp(first + b) * stride
        size = counts[at] + counts[at + np.uintp(1)]
        for z in range(np.uintp(2), stride):
            size += counts[at + z]
        occupied[np.uintp(length)], group[np.uintp(b)] = b, size
        length, largest = length + (size > 0), max(largest, size)
    if largest > n - min_leaf:
        return 0
    nulls = size > 0
    apart = unordered or length - nulls <= 4
    per_row = (n_groups - nulls) / (n - size)
    found, before, current = 0, 0, -1
    for i in range(length):
        b = occupied[np.uintp(i)]
        # By its middle rank, a heap at either end stays apart from the other values.
        size = group[np.uintp(b)]
        quantile = n + b if apart or b == n_bins - 1 else int((before + 0.5 * size) * per_row)
        fresh = quantile != current
        found, before, current = found + fresh, before + size, quantile
        group[np.uintp(b)] = found - 1
        into, at = np.uintp(found - 1) * stride, np.uintp(first + b) * stride
        for z in range(stride):
            merged[into + z] = merged[into + z] * (1 - fresh) + counts[at + z]
    return found


@lean_kernel
def _pearson(merged: Ints, n_groups: int, class_sizes: Ints, n: int) -> tuple[float, int]:
    """The statistic and its degrees of freedom, without the empty groups and classes."""
    stride = np.uintp(len(class_sizes))
    total, groups, classes = 0.0, 0, 0
    for z in range(stride):
        classes += class_sizes[z] > 0
    for g in range(np.uintp(n_groups)):
        size, squares = 0, 0.0
        for z in range(stride):
            count = merged[g * stride + z]
            size, squares = size + count, squares + count * count / max(class_sizes[z], 1)
        total, groups = total + squares / max(size, 1), groups + (size > 0)
    return max(n * (total - 1), 0.0), max((groups - 1) * (classes - 1), 1)


@lean_kernel
def main_effects(
    data: Data, tables: ContingencyTables, among: Ints, donors: Ints, min_leaf: int
) -> int:
    """Fill `statistic` and `df`, with -1 for a predictor that cannot split. Counts the others."""
    offsets, n, tested = data.offsets, len(donors), 0
    tabulate(data.bins, offsets, among, donors, tables.z, len(tables.class_sizes), tables.counts)
    for f in among:
        n_bins, wanted = offsets[f + 1] - offsets[f], 3 if n < 60 else 4
        n_groups = _merge(tables, offsets[f], n_bins, data.unordered[f], n, wanted, min_leaf)
        x, df = _pearson(tables.merged, n_groups, tables.class_sizes, n) if n_groups else (-1.0, 1)
        tables.statistic[f], tables.df[f] = x, df
        tested += n_groups > 0
    return tested


@lean_kernel
def strongest(statistic: Floats, df: Ints, among: Ints) -> int:
    """The predictor with the largest one-df statistic, or -1. Only contenders are converted."""
    best, chosen = -0.5, -1
    for f in among:
        if statistic[f] > best and max(statistic[f] - df[f] + 1, 1.0) > best:
            statistic[f], df[f] = one_df(statistic[f], df[f]), 1
            if statistic[f] > best + 1e-9:
                best, chosen = statistic[f], f
    return chosen


@lean_kernel
def strongest_pair(
    data: Data, tables: ContingencyTables, among: Ints, donors: Ints, min_leaf: int
) -> tuple[float, int, int]:
    """The largest one-df statistic of a pair, and its members. Call `main_effects` first."""
    offsets, n, stride = data.offsets, len(donors), len(tables.class_sizes)
    statistic, paired, codes, merged = tables.statistic, tables.paired, tables.codes, tables.merged
    for f in among:
        statistic[f], tables.df[f] = one_df(statistic[f], tables.df[f]), 1
    n_paired = 0
    while n_paired < len(paired):
        f = strongest(statistic, tables.df, among)
        if f < 0:
            break
        statistic[f] = -2 - statistic[f]  # hidden from `strongest` until the end of this loop
        n_bins = offsets[f + 1] - offsets[f]
        n_groups = _merge(tables, offsets[f], n_bins, data.unordered[f], n, variable(3), min_leaf)
        if n_groups <= MAX_PAIRED_LEVELS:
            paired[n_paired, 0], paired[n_paired, 1] = f, n_groups
            for i in range(n):
                codes[n_paired, i] = tables.group[data.bins[donors[i], f]]
            n_paired += 1
    for f in among:
        statistic[f] = -2 - statistic[f] if statistic[f] < -1 else statistic[f]

    best, first, second = 0.0, -1, -1
    for a in range(n_paired):
        for b in range(a):
            across = paired[b, 1]
            for i in range(paired[a, 1] * across * stride):
                merged[i] = 0
            for i in range(n):
                merged[np.uintp((codes[a, i] * across + codes[b, i]) * stride + tables.z[i])] += 1
            x, df = _pearson(merged, paired[a, 1] * across, tables.class_sizes, n)
            converted = one_df(x, df) if x - df + 1 > best else 0.0
            if converted > best:
                best, first, second = converted, paired[a, 0], paired[b, 0]
    return best, first, second
