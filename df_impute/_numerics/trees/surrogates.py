"""CART's treatment of nulls: split on the observed rows, and send the rest by look-alike splits."""

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.trees import histogram_kernels
from df_impute._numerics.trees.guide_tests import ContingencyTables, tabulate
from df_impute._numerics.trees.histogram_kernels import COUNT, FIRST_OUTPUT, WEIGHT
from df_impute._numerics.trees.split_rules import IF_NULL, NEXT_RULE, Data, Rules, record
from df_impute._runtime.compiling import lean_kernel, variable

MAX_SURROGATES = 5
_FEWEST_SENT = 2  # rows that a surrogate must send each way, as in rpart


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
    """As `histogram_kernels.best_split`, but each predictor is judged without its nulls.

    `observed` is (width,) room for the totals of the rows in which a predictor is observed.
    """
    width = len(totals)
    chosen = -1
    for k in range(len(among)):
        null = (data.offsets[among[k] + 1] - 1) * width
        observed[COUNT] = totals[COUNT] - histogram[null + COUNT]
        observed[WEIGHT] = totals[WEIGHT] - histogram[null + WEIGHT]
        if observed[COUNT] < 2 * min_leaf:
            continue
        for lane in range(FIRST_OUTPUT, width):
            observed_sum = totals[lane] * totals[WEIGHT] - histogram[null + lane]
            observed[lane] = observed_sum / observed[WEIGHT]
        histogram[null + COUNT] = 0.0  # the search passes over an empty bin
        best, f = histogram_kernels.best_split(
            histogram, data.offsets, data.unordered, among[k : k + 1], observed, min_leaf, best,
            scratch,
        )  # fmt: skip
        if f >= 0:
            chosen = f
    return best, chosen


@lean_kernel
def _mimic(
    counts: Ints, first: int, null: int, unordered: bool, mostly_left: bool, goes_left: Mask
) -> int:
    """Find the split that agrees most with the sides in `counts`, and count the rows that do.

    `counts` is a flat (bins, 2) table of the rows that the primary split sends left and right.
    This predictor's bins start at `first`.
    """
    lefts = rights = 0
    for b in range(first, first + null):
        lefts = lefts + counts[2 * b]
        rights = rights + counts[2 * b + 1]
    most_sent = lefts + rights - _FEWEST_SENT
    best = sent = 0

    if unordered:  # each level follows the majority of its rows
        for b in range(null):
            left = counts[2 * (first + b)]
            right = counts[2 * (first + b) + 1]
            goes_left[b] = mostly_left if left == right else left > right
            best = best + max(left, right)
            sent = sent + goes_left[b] * (left + right)
        return best if _FEWEST_SENT <= sent <= most_sent else 0

    # Move the bins to the left one at a time. The mirror image of each split is a candidate too.
    agreeing = rights
    cut = 0
    low_left = True
    for b in range(null):
        left = counts[2 * (first + b)]
        right = counts[2 * (first + b) + 1]
        agreeing = agreeing + left - right
        sent = sent + left + right
        either = max(agreeing, lefts + rights - agreeing)
        if either > best and _FEWEST_SENT <= sent <= most_sent:
            best = either
            cut = b
            low_left = either == agreeing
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
    offsets = data.offsets
    agreement = tables.statistic
    goes_left = scratch.goes_left

    # Only the donors in which the primary predictor f is observed have a side to agree with.
    n = n_right = 0
    for member in donors:
        if data.bins[member, f] != offsets[f + 1] - offsets[f] - 1:
            scratch.sequence[n] = member
            tables.z[n] = sides[member, 0]
            n = n + 1
            n_right = n_right + sides[member, 0]
    observed = scratch.sequence[:n]
    mostly_left = 2 * n_right <= n
    tabulate(data.bins, offsets, among, observed, tables.z, variable(2), tables.counts)
    for g in among:
        null = offsets[g + 1] - offsets[g] - 1
        agreement[g] = _mimic(
            tables.counts, offsets[g], null, data.unordered[g], mostly_left, goes_left
        )

    g = f
    for _ in range(MAX_SURROGATES):
        agreement[g] = 0  # f itself at first, and then the surrogate that was just taken
        for other in among:
            if agreement[other] > agreement[g]:
                g = other
        if agreement[g] <= max(n_right, n - n_right):
            break
        null = offsets[g + 1] - offsets[g] - 1
        _mimic(tables.counts, offsets[g], null, data.unordered[g], mostly_left, goes_left)
        if record(data, observed, g, goes_left, rules, rule + 1):
            rules.fields[rule, IF_NULL] = NEXT_RULE
            rule += 1
    # A row that no rule can place goes with the majority.
    rules.fields[rule, IF_NULL] = not mostly_left
    return rule
