"""The one loop that grows every tree."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.trees import histogram_kernels
from df_impute._numerics.trees.split_rules import Data, mark_sides
from df_impute._numerics.trees.split_search import Search, choose
from df_impute._runtime.compiling import FALSE, TRUE, lean_kernel, variable

NODE_FIELDS = 9
START, STOP, FEATURE, LEFT, RULE, FIRST_RECIPIENT, END_OF_RECIPIENTS, ZOOM, DEPTH = range(
    NODE_FIELDS
)
# A coarse predictor is binned anew once a node's rows fall into this few of its bins.
FEW_BINS = 6


@lean_kernel
def descend(
    data: Data,
    squares: Floats,
    min_leaf: int,
    min_gain: float,
    min_variances: float,
    search: Search | None,
    scratch: histogram_kernels.Scratch,
    histograms: Floats,
    order: Ints,
    nodes: Ints,
    gains: Floats,
    leaf: Ints,
) -> tuple[int, int]:
    """Grow depth first, and return the numbers of nodes and of rules.

    Without a `search`, whose code is then not compiled, the best gain wins and waiting node i
    owns histogram i. With one, each node counts the predictors that it tries. If there are
    recipients, only the nodes that hold one are split.
    """
    bins, offsets, lanes, rows = data.bins, data.offsets, data.lanes, data.rows
    n_donors, width = lanes.shape
    every, totals, spare = scratch.every[: bins.shape[1]], scratch.totals, scratch.spare
    nodes[0, START], nodes[0, STOP], nodes[0, ZOOM], nodes[0, DEPTH] = 0, n_donors, -1, 0
    nodes[0, FIRST_RECIPIENT], nodes[0, END_OF_RECIPIENTS] = n_donors, len(rows)
    if search is None:
        histogram_kernels.count(bins, offsets, every, order[:n_donors], lanes, histograms[0], FALSE)
    waiting = scratch.waiting
    n_nodes, n_rules, top, waiting[0] = 1, variable(0), 0, 0
    while top >= 0:
        node, histogram = nodes[waiting[top]], histograms[top if search is None else 0]
        donors = order[node[START] : node[STOP]]
        recipients = order[node[FIRST_RECIPIENT] : node[END_OF_RECIPIENTS]]
        gain, f, node[RULE] = 0.0, -1, n_rules
        wanted = len(recipients) > 0 and len(every) > 0
        if search is not None:
            wanted = (wanted or len(rows) == n_donors) and node[DEPTH] < search.max_depth
        if len(donors) >= 2 * min_leaf and wanted:
            if search is None:
                histogram_kernels.add_up(totals, histogram, scratch.every[: offsets[1]])
            else:
                histogram_kernels.add_up(totals, lanes, donors)
            raw = 0.0
            for i in range(len(donors)):
                raw += squares[np.uintp(donors[i])]
            spread = raw
            for lane in range(2, width):
                spread -= totals[lane] * totals[lane] / totals[1]
                totals[lane] /= totals[1]
            if n_nodes == 1:
                min_gain *= spread
            needed = max(min_gain, min_variances * spread / totals[1], 1e-10 * raw)
            if spread > needed:
                zoom = node[ZOOM]
                if zoom >= 0 and len(donors) > 2 * FEW_BINS:
                    only = every[zoom : zoom + 1]
                    if search is not None:
                        histogram_kernels.count(
                            bins, offsets, only, donors, lanes, histogram, FALSE
                        )
                    occupied, null = 0, offsets[zoom + 1] - offsets[zoom] - 1
                    for b in range(offsets[zoom], offsets[zoom] + null):
                        occupied += histogram[b * width] > 0.5
                    if occupied <= FEW_BINS:
                        numbers = data.numbers[data.predictors[zoom]]
                        histogram_kernels.zoom(bins, zoom, null, numbers, rows, donors, recipients)
                        histogram_kernels.count(
                            bins, offsets, only, donors, lanes, histogram, FALSE
                        )
                if search is None:
                    gain, f = histogram_kernels.best_split(
                        histogram, offsets, data.unordered, every, totals, min_leaf, needed, scratch
                    )
                else:
                    gain, f, n_rules = choose(
                        search, data, donors, histogram, totals, min_leaf, needed, scratch, n_rules
                    )
        node[FEATURE], node[LEFT] = f, n_nodes if f >= 0 else -1
        gains[waiting[top]] = gain if f >= 0 else 0.0
        if f < 0:
            for members in (donors, recipients):
                for member in members:
                    leaf[member] = waiting[top]
            top -= 1
            continue

        left, right, goes_left = nodes[n_nodes], nodes[n_nodes + 1], scratch.goes_left
        for field, members in ((START, donors), (FIRST_RECIPIENT, recipients)):
            if search is None:
                n_left = histogram_kernels.partition(members, bins, f, goes_left, spare)
            else:
                mark_sides(search.rules, node[RULE], data.numbers, rows, members, search.sides)
                goes_left[0], goes_left[1] = True, False
                n_left = histogram_kernels.partition(
                    members, search.sides, variable(0), goes_left, spare
                )
            left[field], right[field + 1] = node[field], node[field + 1]
            left[field + 1] = right[field] = node[field] + n_left
        left[ZOOM] = right[ZOOM] = f if data.coarse[f] else -1
        left[DEPTH] = right[DEPTH] = node[DEPTH] + 1
        smaller = n_nodes + (2 * (left[STOP] - left[START]) > len(donors))
        larger = 2 * n_nodes + 1 - smaller
        waiting[top], waiting[top + 1] = larger, smaller
        top, n_nodes = top + 1, n_nodes + 2

        if search is None:
            # The larger child's histogram is what remains of its parent's.
            small = nodes[smaller]
            own, members = histograms[top], order[small[START] : small[STOP]]
            subtract = _is_open(nodes[larger], min_leaf)
            if _is_open(small, min_leaf):
                histogram_kernels.count(bins, offsets, every, members, lanes, own, FALSE)
                for i in range(len(own) if subtract else 0):
                    histogram[i] -= own[i]
            elif subtract:
                histogram_kernels.count(bins, offsets, every, members, lanes, histogram, TRUE)
    return n_nodes, n_rules


@lean_kernel
def _is_open(node: Ints, min_leaf: int) -> bool:
    """The node is large enough to split, and holds a recipient."""
    large = node[STOP] - node[START] >= 2 * min_leaf
    return bool(large and node[END_OF_RECIPIENTS] > node[FIRST_RECIPIENT])
