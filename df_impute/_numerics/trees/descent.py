"""The loop that grows every tree, depth first. It serves two engines:

- Without a `Search`, the split with the best gain wins. Each waiting node holds the histograms of
  all predictors, and a parent hands them down. These trees only sort recipients to donors.
- With one, each node counts the predictors that it tries, and its split is written down as a rule.
  These trees are kept.

numba settles ``search is None`` as it compiles, so neither engine pays for the other's code.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.trees import histogram_kernels
from df_impute._numerics.trees.histogram_kernels import (
    FIRST_OUTPUT,
    HALF_A_ROW,
    WEIGHT,
    Scratch,
    add_up,
    best_split,
    count,
    partition,
)
from df_impute._numerics.trees.split_rules import Data, mark_sides
from df_impute._numerics.trees.split_search import Search, choose
from df_impute._runtime.compiling import FALSE, TRUE, lean_kernel, variable

# A node is a row of integers with these fields.
START = 0  # its donors are order[START:STOP]
STOP = 1
FEATURE = 2  # the predictor that it splits on, or -1
LEFT = 3  # its left child, which the right one follows; or -1
RULE = 4  # its first rule, in a kept tree
FIRST_RECIPIENT = 5  # its recipients are order[FIRST_RECIPIENT:END_OF_RECIPIENTS]
END_OF_RECIPIENTS = 6
ZOOM = 7  # the coarse predictor that its parent split on, or -1
DEPTH = 8
NODE_FIELDS = 9

# A coarse predictor is binned anew once a node's rows fall into this few of its bins.
FEW_BINS = 6
# A gain below this share of the uncentred sum of squares is rounding error.
_ROUNDING = 1e-10


@lean_kernel
def descend(
    data: Data,
    squares: Floats,
    min_leaf: int,
    min_gain: float,
    min_variances: float,
    search: Search | None,
    scratch: Scratch,
    histograms: Floats,
    order: Ints,
    nodes: Ints,
    gains: Floats,
    leaf: Ints,
) -> tuple[int, int]:
    """Fill `nodes`, `gains` and `leaf`, and return the numbers of nodes and of rules.

    If there are recipients, only the nodes that hold one are split.

    Parameters
    ----------
    squares : (donors,) float
        Each donor's weighted sum of squared outputs.
    histograms : (stack depth, bins * width) float
        Line i belongs to the node at place i of the stack. A `search` needs only one line.
    order : (local rows,) int
        Counts up at first, and is rearranged so that each node's rows are adjacent.
    nodes : (room, NODE_FIELDS) int
    gains : (room,) float
    leaf : (local rows,) int
    """
    bins = data.bins
    offsets = data.offsets
    lanes = data.lanes
    n_donors = len(lanes)
    n_rows = len(data.rows)
    every = scratch.every[: bins.shape[1]]
    totals = scratch.totals

    root = nodes[0]
    root[START] = 0
    root[STOP] = n_donors
    root[FIRST_RECIPIENT] = n_donors
    root[END_OF_RECIPIENTS] = n_rows
    root[ZOOM] = -1
    root[DEPTH] = 0
    if search is None:
        count(bins, offsets, every, order[:n_donors], lanes, histograms[0], FALSE)
    n_nodes = 1
    n_rules = variable(0)

    stack = scratch.waiting
    stack[0] = 0
    top = 0
    while top >= 0:
        number = stack[top]
        node = nodes[number]
        node[RULE] = n_rules
        donors = order[node[START] : node[STOP]]
        recipients = order[node[FIRST_RECIPIENT] : node[END_OF_RECIPIENTS]]
        histogram = histograms[top if search is None else 0]

        wanted = len(recipients) > 0 and len(every) > 0
        if search is not None:
            wanted = (wanted or n_rows == n_donors) and node[DEPTH] < search.max_depth

        # Look for a split.
        gain = 0.0
        f = -1
        if wanted and len(donors) >= 2 * min_leaf:
            if search is None:  # the bins of any one predictor add up to the node
                add_up(totals, histogram, scratch.every[: offsets[1]])
            else:
                add_up(totals, lanes, donors)
            uncentred, spread = _centre(totals, squares, donors)
            if number == 0:  # so far, min_gain was a share of the root's sum of squares
                min_gain *= spread
            needed = max(min_gain, min_variances * spread / totals[WEIGHT], _ROUNDING * uncentred)
            if spread > needed:
                zoom = node[ZOOM]
                if zoom >= 0 and len(donors) > 2 * FEW_BINS:
                    only = every[zoom : zoom + 1]
                    if search is not None:
                        count(bins, offsets, only, donors, lanes, histogram, FALSE)
                    if _zoom_if_narrow(data, zoom, histogram, donors, recipients):
                        count(bins, offsets, only, donors, lanes, histogram, FALSE)
                if search is None:
                    gain, f = best_split(
                        histogram, offsets, data.unordered, every, totals, min_leaf, needed, scratch
                    )
                else:
                    gain, f, n_rules = choose(
                        search, data, donors, histogram, totals, min_leaf, needed, scratch, n_rules
                    )

        node[FEATURE] = f
        if f < 0:  # a leaf
            node[LEFT] = -1
            gains[number] = 0.0
            for members in (donors, recipients):
                for member in members:
                    leaf[member] = number
            top -= 1
            continue

        node[LEFT] = n_nodes
        gains[number] = gain
        smaller, larger = _make_children(data, search, scratch, order, nodes, node)
        n_nodes += 2

        # The larger child takes its parent's place on the stack, and the smaller is grown first.
        stack[top] = larger
        top += 1
        stack[top] = smaller
        if search is None:
            _hand_down(
                data, every, order, nodes[smaller], nodes[larger], min_leaf, histogram,
                histograms[top],
            )  # fmt: skip
    return n_nodes, n_rules


@lean_kernel
def _centre(totals: Floats, squares: Floats, donors: Ints) -> tuple[float, float]:
    """Turn the outputs' totals into means. Returns the raw and the centred sum of squares."""
    uncentred = 0.0
    for i in range(len(donors)):
        uncentred += squares[np.uintp(donors[i])]
    spread = uncentred
    for lane in range(FIRST_OUTPUT, len(totals)):
        spread -= totals[lane] * totals[lane] / totals[WEIGHT]
        totals[lane] /= totals[WEIGHT]
    return uncentred, spread


@lean_kernel
def _zoom_if_narrow(data: Data, f: int, histogram: Floats, donors: Ints, recipients: Ints) -> bool:
    """Bin predictor f anew if the donors fill few of its bins, and say whether that happened."""
    width = data.lanes.shape[1]
    first = data.offsets[f]
    null = data.offsets[f + 1] - first - 1
    occupied = 0
    for b in range(first, first + null):
        occupied += histogram[b * width] > HALF_A_ROW
    if occupied > FEW_BINS:
        return False
    numbers = data.numbers[data.predictors[f]]
    histogram_kernels.zoom(data.bins, f, null, numbers, data.rows, donors, recipients)
    return True


@lean_kernel
def _make_children(
    data: Data, search: Search | None, scratch: Scratch, order: Ints, nodes: Ints, node: Ints
) -> tuple[int, int]:
    """Share out the rows of a node that was just split. Returns its smaller and larger child."""
    f = node[FEATURE]
    left = nodes[node[LEFT]]
    right = nodes[node[LEFT] + 1]
    goes_left = scratch.goes_left
    for start, stop in ((START, STOP), (FIRST_RECIPIENT, END_OF_RECIPIENTS)):
        members = order[node[start] : node[stop]]
        if search is None:
            n_left = partition(members, data.bins, f, goes_left, scratch.spare)
        else:
            # The rule's verdicts serve as a predictor with two bins, of which the first goes left.
            mark_sides(search.rules, node[RULE], data.numbers, data.rows, members, search.sides)
            goes_left[0] = True
            goes_left[1] = False
            n_left = partition(members, search.sides, variable(0), goes_left, scratch.spare)
        left[start] = node[start]
        left[stop] = right[start] = node[start] + n_left
        right[stop] = node[stop]
    left[ZOOM] = right[ZOOM] = f if data.coarse[f] else -1
    left[DEPTH] = right[DEPTH] = node[DEPTH] + 1

    left_is_larger = left[STOP] - left[START] > right[STOP] - right[START]
    return node[LEFT] + left_is_larger, node[LEFT] + 1 - left_is_larger


@lean_kernel
def _hand_down(
    data: Data,
    every: Ints,
    order: Ints,
    smaller: Ints,
    larger: Ints,
    min_leaf: int,
    inherited: Floats,
    fresh: Floats,
) -> None:
    """Give a histogram to each child that may split, reading only the smaller child's rows.

    The smaller child's is counted into `fresh`. The larger child's is what remains of its
    parent's, `inherited`, without those rows.
    """
    members = order[smaller[START] : smaller[STOP]]
    larger_is_open = _is_open(larger, min_leaf)
    if _is_open(smaller, min_leaf):
        count(data.bins, data.offsets, every, members, data.lanes, fresh, FALSE)
        if larger_is_open:
            for i in range(len(fresh)):
                inherited[i] -= fresh[i]
    elif larger_is_open:
        count(data.bins, data.offsets, every, members, data.lanes, inherited, TRUE)


@lean_kernel
def _is_open(node: Ints, min_leaf: int) -> bool:
    """The node is large enough to split, and holds a recipient."""
    large = node[STOP] - node[START] >= 2 * min_leaf
    return bool(large and node[END_OF_RECIPIENTS] > node[FIRST_RECIPIENT])
