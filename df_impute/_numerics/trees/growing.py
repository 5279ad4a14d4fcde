"""Grow a tree that lowers the weighted sum of squares of one or more outputs.

That covers regression (one output) and classification: on class indicators the sum of squares
is the Gini impurity.
"""

import math
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.binning import Features
from df_impute._numerics.trees import descent, histogram_kernels
from df_impute._numerics.trees.histogram_kernels import COUNT, FIRST_OUTPUT, WEIGHT
from df_impute._numerics.trees.lanes import LANES, store, zeros
from df_impute._numerics.trees.split_rules import Data
from df_impute._numerics.trees.split_search import Search
from df_impute._runtime.compiling import kernel

_MAX_WAITING = 64  # nodes on the stack; each has at most half the donors of the one below it


class Tree(NamedTuple):
    """A grown tree. Node 0 is the root, and a node's right child follows its left one.

    Attributes
    ----------
    order : (donors,) int
        Positions among the donors, arranged so that node i holds ``order[start[i]:stop[i]]``.
    leaf : (recipients,) int
        The node in which each recipient ends.
    left : (nodes,) int
        A node's left child; -1 for a leaf.
    gain : (nodes,) float
        The fall in the sum of squares from a node's split.
    """

    order: Ints
    leaf: Ints
    start: Ints
    stop: Ints
    left: Ints
    gain: Floats


def grow(
    features: Features,
    predictors: Ints,
    donors: Ints,
    recipients: Ints,
    outputs: Floats,
    weights: Floats,
    *,
    min_leaf: int,
    min_gain: float = 0.0,
    min_variances: float = 0.0,
) -> Tree:
    """Grow a tree on the `donors` rows, but only as far as it sorts the `recipients` rows.

    Parameters
    ----------
    outputs : (outputs, donors) float
    weights : (donors,) float
    min_gain : float
        The share of the root's sum of squares that a split must remove.
    min_variances : float
        What a split must remove, in units of the node's own variance per output.
    """
    rows = np.concatenate((donors, recipients))
    data, squares = local_data(features, predictors, rows, outputs, weights)
    nodes, gains, order, leaf, _ = run(
        data, squares, None, min_leaf, float(min_gain), min_variances / len(outputs)
    )
    fields = nodes.T.copy()
    start = fields[descent.START]
    stop = fields[descent.STOP]
    left = fields[descent.LEFT]
    return Tree(order[: len(donors)], leaf[len(donors) :], start, stop, left, gains)


def stump(n_donors: int, n_recipients: int) -> Tree:
    """A tree that is all one leaf."""
    start, stop, left = np.array([[0], [n_donors], [-1]])
    return Tree(
        np.arange(n_donors), np.zeros(n_recipients, np.intp), start, stop, left, np.zeros(1)
    )


def local_data(
    features: Features, predictors: Ints, rows: Ints, outputs: Floats, weights: Floats
) -> tuple[Data, Floats]:
    """Copy what a tree reads of these rows, donors first. Also gives the weighted squares."""
    outputs = np.ascontiguousarray(outputs, dtype=np.float64)
    bins, offsets, lanes, squares = _copy(
        features.bins, features.n_bins, predictors, rows, outputs, weights
    )
    unordered = features.unordered[predictors]
    coarse = features.coarse[predictors]
    data = Data(bins, offsets, unordered, coarse, features.numbers, predictors, rows, lanes)
    return data, squares


@kernel
def _copy(
    all_bins: Ints, n_bins: Ints, predictors: Ints, rows: Ints, outputs: Floats, weights: Floats
) -> tuple[Ints, Ints, Floats, Floats]:
    """The `bins`, `offsets` and `lanes` of a `Data`, and the (donors,) weighted squares."""
    offsets = np.empty(len(predictors) + 1, np.intp)
    offsets[0] = 0
    for f in range(len(predictors)):
        offsets[f + 1] = offsets[f] + n_bins[predictors[f]]
    # A histogram bin sums these lanes: a count, a weight, and each weighted output.
    n_groups = (FIRST_OUTPUT + len(outputs) + LANES - 1) // LANES
    width = n_groups * LANES
    lanes = np.empty((len(weights), width))
    squares = np.empty(len(weights))
    for row in range(len(weights)):
        store(lanes, (row + 1) * width - LANES, zeros())  # the last group may have unused lanes
        lanes[row, COUNT] = 1.0
        lanes[row, WEIGHT] = weights[row]
        square = 0.0
        for output in range(len(outputs)):
            lanes[row, FIRST_OUTPUT + output] = weights[row] * outputs[output, row]
            square += weights[row] * outputs[output, row] * outputs[output, row]
        squares[row] = square
    return histogram_kernels.gather(all_bins, rows, predictors), offsets, lanes, squares


@kernel
def run(
    data: Data,
    squares: Floats,
    search: Search | None,
    min_leaf: int,
    min_gain: float,
    min_variances: float,
) -> tuple[Ints, Floats, Ints, Ints, int]:
    """Grow, and give the nodes, their gains, the rows' order and leaves, and the count of rules."""
    n_donors, width = data.lanes.shape
    n_rows = len(data.rows)
    n_bins = data.offsets[-1] + 2
    # The smaller child goes first, so few histograms wait at any time.
    depth = int(math.log2(max(n_donors / min_leaf, 1))) + 3
    room = 2 * n_bins  # for the cuts on trial: each may have null on either side
    if search is not None:  # which may cut between any two donors
        depth = 1
        room = max(room, n_rows)
    scratch = histogram_kernels.Scratch(
        every=_counting(n_bins),
        goes_left=np.empty(n_bins, np.bool_),
        sequence=np.empty(room, np.intp),
        keys=np.empty(room),
        axis=np.empty(width),
        sums=np.empty((width // LANES, room * LANES)),
        gains=np.empty(room),
        ends=np.empty(2 * len(data.predictors), np.intp),
        totals=np.empty(width),
        spare=np.empty(n_rows, np.intp),
        waiting=np.empty(_MAX_WAITING, np.intp),
    )
    histograms = np.empty((depth, data.offsets[-1] * width))
    nodes = np.empty((2 * (n_donors // min_leaf) + 1, descent.NODE_FIELDS), np.intp)
    gains = np.empty(len(nodes))
    order = _counting(n_rows)
    leaf = np.empty(n_rows, np.intp)
    n_nodes, n_rules = descent.descend(
        data, squares, min_leaf, min_gain, min_variances, search, scratch,
        histograms, order, nodes, gains, leaf,
    )  # fmt: skip
    return nodes[:n_nodes], gains[:n_nodes], order, leaf, n_rules


@kernel
def _counting(n: int) -> Ints:
    """`numpy.arange`, which is slower to compile."""
    numbers = np.empty(n, np.intp)
    for i in range(n):
        numbers[i] = i
    return numbers
