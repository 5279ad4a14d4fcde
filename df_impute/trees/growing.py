"""Grow a tree that lowers the weighted sum of squares of one or more outputs.

That covers regression (one output) and classification: on class indicators the sum of squares
is the Gini impurity.
"""

from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.binning import Features
from df_impute.trees import kernels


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
    # A histogram bin sums these lanes: a count, a weight, and each weighted output.
    lanes = np.zeros((len(donors), -(-(2 + len(outputs)) // kernels.LANES) * kernels.LANES))
    squares = np.zeros(len(donors))
    kernels.fill_lanes(np.ascontiguousarray(outputs, dtype=np.float64), weights, lanes, squares)

    rows = np.concatenate((donors, recipients))
    bins = np.empty((len(rows), len(predictors)), dtype=np.uint16)
    kernels.gather(features.bins, rows, predictors, bins)
    offsets = np.zeros(len(predictors) + 1, dtype=np.intp)
    np.cumsum(features.n_bins[predictors], out=offsets[1:])

    # The smaller child goes first, so few histograms wait at any time.
    depth = int(np.log2(max(len(donors) / min_leaf, 1))) + 3
    histograms = np.empty((depth, offsets[-1] * lanes.shape[1]))
    nodes = np.empty((2 * (len(donors) // min_leaf) + 1, kernels.NODE_FIELDS), dtype=np.intp)
    gains, order = np.zeros(len(nodes)), np.arange(len(rows))
    leaf = np.empty(len(rows), dtype=np.intp)
    n_nodes = kernels.grow(
        bins, offsets, features.unordered[predictors], features.coarse[predictors],
        features.numbers, predictors, rows, lanes, squares,
        min_leaf, float(min_gain), min_variances / len(outputs),
        histograms, order, nodes, gains, leaf,
    )  # fmt: skip
    start, stop, slot, left = np.ascontiguousarray(nodes[:n_nodes, :4].T)
    feature = np.append(predictors, -1)[slot]
    return Tree(
        order[: len(donors)], leaf[len(donors) :], start, stop, feature, left, gains[:n_nodes]
    )
