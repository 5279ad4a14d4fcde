"""CART's treatment of nulls: split on the observed rows, and send the rest by look-alike splits."""

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.trees import histogram_kernels
from df_impute._numerics.trees.guide_tests import ContingencyTables, tabulate
from df_impute._numerics.trees.split_rules import IF_NULL, NEXT_RULE, Data, Rules, record
from df_impute._runtime.compiling import lean_kernel, variable

MAX_SURROGATES = 5


@lean_kernel
def best_observed_split(
    data: Data,
    among: Ints,
    histogram: Floats,
    totals: Floats,
    min_leaf: int,
    best: float,
    scratch: histogram_kernels.Scratch,
    observed: Floats,
) -> tuple[float, int]:
    """As `kernels.best_split`, but each predictor is judged without its nulls."""
    width, chosen = len(totals), -1
    for k in range(len(among)):
        null = (data.offsets[among[k] + 1] - 1) * width
        observed[0], observed[1] = totals[0] - histogram[null], totals[1] - histogram[null + 1]
        if observed[0] < 2 * min_leaf:
            continue
        for lane in range(2, width):
            observed[lane] = (totals[lane] * totals[1] - histogram[null + lane]) / observed[1]
        histogram[null] = 0.0
        best, f = histogram_kernels.best_split(
            histogram, data.offsets, data.unordered, among[k : k + 1], observed, min_leaf, best,
            scratch,
        )  # fmt: skip
        chosen = f if f >= 0 else chosen
    return best, chosen


@lean_kernel
def _mimic(
    counts: Ints, first: int, null: int, unordered: bool, mostly_left: bool, goes_left: Mask
) -> int:
    """Find the split that agrees most with the sides in `counts`, and count the rows that do."""
    lefts = rights = 0
    for b in range(first, first + null):
        lefts, rights = lefts + counts[2 * b], rights + counts[2 * b + 1]
    best = sent = 0
    if unordered:
        for b in range(null):
            left, right = counts[2 * (first + b)], counts[2 * (first + b) + 1]
            goes_left[b] = mostly_left if left == right else left > right
            best, sent = best + max(left, right), sent + goes_left[b] * (left + right)
        return best if 2 <= sent <= lefts + rights - 2 else 0
    agreeing, cut, low_left = rights, 0, True
    for b in range(null):
        left, right = counts[2 * (first + b)], counts[2 * (first + b) + 1]
        agreeing, sent = agreeing + left - right, sent + left + right
        either = max(agreeing, lefts + rights - agreeing)
        if either > best and 2 <= sent <= lefts + rights - 2:
            best, cut, low_left = either, b, either == agreeing
    for b in range(null):
        goes_left[b] = (b <= cut) == low_left
    return best


@lean_kernel
def add_surrogates(
    data: Data,
    tables: ContingencyTables,
    among: Ints,
    donors: Ints,
    sides: Ints,
    f: int,
    scratch: histogram_kernels.Scratch,
    rules: Rules,
    rule: int,
) -> int:
    """Follow `rule` with those that beat the majority, best first. Returns the last one."""
    offsets, agreement, goes_left = data.offsets, tables.statistic, scratch.goes_left
    n = n_right = 0
    for member in donors:
        if data.bins[member, f] != offsets[f + 1] - offsets[f] - 1:
            scratch.sequence[n], tables.z[n] = member, sides[member, 0]
            n, n_right = n + 1, n_right + sides[member, 0]
    observed, mostly_left = scratch.sequence[:n], 2 * n_right <= n
    tabulate(data.bins, offsets, among, observed, tables.z, variable(2), tables.counts)
    for g in among:
        null = offsets[g + 1] - offsets[g] - 1
        agreement[g] = _mimic(
            tables.counts, offsets[g], null, data.unordered[g], mostly_left, goes_left
        )
    g = f
    for _ in range(MAX_SURROGATES):
        agreement[g] = 0
        for other in among:
            g = other if agreement[other] > agreement[g] else g
        if agreement[g] <= max(n_right, n - n_right):
            break
        null = offsets[g + 1] - offsets[g] - 1
        _mimic(tables.counts, offsets[g], null, data.unordered[g], mostly_left, goes_left)
        if record(data, observed, g, goes_left, rules, rule + 1):
            rules.fields[rule, IF_NULL] = NEXT_RULE
            rule += 1
    rules.fields[rule, IF_NULL] = not mostly_left
    return rule
