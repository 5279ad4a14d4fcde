"""Grow a tree that lowers the weighted sum of squares of one or more outputs.

That covers regression (one output) and classification: on class indicators the sum of squares
is the Gini impurity.
"""

from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.binning import Features
from df_impute.trees import descent, kernels
from df_impute.trees.choosing import Search
from df_impute.trees.rules import Data


class Tree(NamedTuple):
    """A grown tree. Node 0 is the root, and a node's right child follows its left one.

    Attributes
    ----------
    order : (donors,) int
        Positions among the donors, arranged so that node i holds ``order[start[i]:stop[i]]``.
    leaf : (recipients,) int
        The node in which each recipient ends.
    feature, left : (nodes,) int
        The feature that a node splits on, and its left child; -1 for a leaf.
    gain : (nodes,) float
        The fall in the sum of squares from a node's split.
    """

    order: Ints
    leaf: Ints
    start: Ints
    stop: Ints
    feature: Ints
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
    room = scratch_for(data)
    nodes, gains, order, leaf, _ = run(
        data, squares, room, None, min_leaf, min_gain, min_variances / len(outputs)
    )
    start, stop, slot, left = np.ascontiguousarray(nodes[:, :4].T)
    feature = np.append(predictors, -1)[slot]
    return Tree(order[: len(donors)], leaf[len(donors) :], start, stop, feature, left, gains)


def local_data(
    features: Features, predictors: Ints, rows: Ints, outputs: Floats, weights: Floats
) -> tuple[Data, Floats]:
    """Copy what a tree reads of these rows, donors first. Also gives the weighted squares."""
    # A histogram bin sums these lanes: a count, a weight, and each weighted output.
    lanes = np.zeros((len(weights), -(-(2 + len(outputs)) // kernels.LANES) * kernels.LANES))
    squares = np.zeros(len(weights))
    kernels.fill_lanes(np.ascontiguousarray(outputs, dtype=np.float64), weights, lanes, squares)
    bins = np.empty((len(rows), len(predictors)), dtype=np.uint16)
    kernels.gather(features.bins, rows, predictors, bins)
    offsets = np.zeros(len(predictors) + 1, dtype=np.intp)
    np.cumsum(features.n_bins[predictors], out=offsets[1:])
    unordered, coarse = features.unordered[predictors], features.coarse[predictors]
    return Data(
        bins, offsets, unordered, coarse, features.numbers, predictors, rows, lanes
    ), squares


def scratch_for(data: Data) -> kernels.Scratch:
    n_rows, n_bins, width = len(data.rows), data.offsets[-1] + 2, data.lanes.shape[1]
    return kernels.Scratch(
        every=np.arange(len(data.predictors)),
        goes_left=np.zeros(n_bins, dtype=bool),
        sequence=np.empty(max(n_bins, n_rows), dtype=np.intp),
        keys=np.empty(max(n_bins, n_rows)),
        sums=np.empty(width),
        totals=np.empty(width),
        spare=np.empty(n_rows, dtype=np.intp),
        waiting=np.empty(64, dtype=np.intp),
    )


def run(
    data: Data,
    squares: Floats,
    scratch: kernels.Scratch,
    search: Search | None,
    min_leaf: int,
    min_gain: float,
    min_variances: float = 0.0,
) -> tuple[Ints, Floats, Ints, Ints, int]:
    """Grow, and give the nodes, their gains, the rows' order and leaves, and the count of rules."""
    n_donors, width = data.lanes.shape
    # The smaller child goes first, so few histograms wait at any time.
    depth = int(np.log2(max(n_donors / min_leaf, 1))) + 3 if search is None else 1
    histograms = np.empty((depth, data.offsets[-1] * width))
    nodes = np.empty((2 * (n_donors // min_leaf) + 1, descent.NODE_FIELDS), dtype=np.intp)
    gains, order = np.zeros(len(nodes)), np.arange(len(data.rows))
    leaf = np.empty(len(order), dtype=np.intp)
    n_nodes, n_rules = descent.descend(
        data, squares, min_leaf, float(min_gain), min_variances, search, scratch,
        histograms, order, nodes, gains, leaf,
    )  # fmt: skip
    return nodes[:n_nodes], gains[:n_nodes], order, leaf, n_rules
