"""Cost-complexity pruning, with the size chosen by cross-validation."""

import heapq
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.trees.prediction_trees import Grower, KeptTree
from df_impute._runtime import interrupts

Loss: TypeAlias = Callable[[KeptTree, Ints, Ints], Floats]
"""``loss(tree, nodes, donors)``: what each donor, by position, loses if its node predicts it."""


class Pruned(NamedTuple):
    """A pruned tree, and for each donor the prediction of its fold's tree, pruned alike."""

    tree: KeptTree
    held_out: Floats


def squared_error(grower: Grower) -> Loss:
    return lambda tree, nodes, donors: ((tree.value[nodes] - grower.outputs.T[donors]) ** 2).sum(1)


@interrupts.watched()
def prune(
    grower: Grower,
    rng: np.random.Generator,
    loss: Loss | None = None,
    *,
    n_folds: int = 10,
    standard_errors: float = 0.25,
    min_complexity: float = 0.0,
) -> Pruned:
    """The smallest tree whose validation loss is within `standard_errors` of the least.

    A branch must also remove the share `min_complexity` of the root's loss for each of its splits
    (rpart's cp). The default loss is the squared error.
    """
    loss = loss or squared_error(grower)
    weights = grower.weights
    counting = np.flatnonzero(weights)
    tree = grower.tree()
    complexity, root_risk = _complexities(grower, tree, counting, loss)

    # The pruned tree changes only at these steps. As in CART, try their geometric midpoints.
    floor = max(min_complexity, 1e-12) * root_risk
    steps = np.unique(np.append(complexity[complexity > floor], floor))
    candidates = np.append(np.sqrt(steps[:-1] * steps[1:]), np.inf)

    n_folds = min(n_folds, len(counting))
    fold = np.arange(len(weights)) % n_folds  # donors without weight get a prediction too
    fold[counting] = rng.permutation(len(counting)) % n_folds
    if n_folds < 2:
        return Pruned(tree, tree.predict(grower.features, grower.donors))

    # Each line holds the changes, from one candidate to the next, of a sum over held-out rows.
    changes = np.zeros((3, len(candidates) + 1))
    grown = []
    for k in range(n_folds):
        own = grower.tree(fold != k)
        held = np.flatnonzero(fold == k)
        gone_at, _ = _complexities(grower, own, counting[fold[counting] != k], loss)
        # A node is a leaf from its own candidate on, until its parent is one.
        first = np.searchsorted(candidates, gone_at)
        end = np.append(first, len(candidates))[own.parent]
        for nodes, donors in _paths(grower, own, held):
            lost = weights[donors] * loss(own, nodes, donors)
            amounts = (lost, lost * lost, lost * weights[donors])
            for line, amount in zip(changes, amounts, strict=True):
                line += np.bincount(first[nodes], amount, len(line))
                line -= np.bincount(end[nodes], amount, len(line))
        grown.append((own, gone_at, held))
    sums = np.cumsum(changes, axis=1)[:, :-1]
    chosen = candidates[_simplest_near_best(sums, weights, standard_errors)]

    held_out = np.empty(grower.outputs.T.shape)
    for own, gone_at, held in grown:
        small = own.collapsed(gone_at <= chosen)
        held_out[held] = small.predict(grower.features, grower.donors[held])
    return Pruned(tree.collapsed(complexity <= chosen), held_out)


def _simplest_near_best(sums: Floats, weights: Floats, standard_errors: float) -> int:
    """The last candidate whose loss is within `standard_errors` of the least.

    `sums` is (3, candidates): of the weighted losses, their squares, and their products with the
    weights.
    """
    total, squares, products = sums
    best = np.argmin(total)
    mean = total[best] / weights.sum()
    # The sum over the donors of (weight * (loss - mean))**2, multiplied out.
    variance = squares[best] - 2 * mean * products[best] + mean**2 * (weights @ weights)
    rounding = 1e-10 * total[-1]
    allowed = total[best] + standard_errors * np.sqrt(max(variance, 0)) + rounding
    return int(np.flatnonzero(total <= max(allowed, total[best]))[-1])


def weakest_links(tree: KeptTree, risk: Floats) -> Floats:
    """The cost per leaf from which each node is a leaf or gone, given its `risk` as a leaf."""
    complexity = [0.0] * len(risk)
    left = tree.left.tolist()
    risks = risk.tolist()
    # Each subtree keeps a heap of the branches that go together, the last to go on top.
    # An entry is (-risk saved per split, risk saved, splits).
    heaps: list[list[tuple[float, float, int]]] = [[] for _ in left]
    for node in tree.inner[::-1].tolist():
        smaller, heap = sorted(heaps[left[node] : left[node] + 2], key=len)
        while smaller:
            heapq.heappush(heap, smaller.pop())
        saved = risks[node] - risks[left[node]] - risks[left[node] + 1]
        splits = 1
        # Branches below that save more per split than this one can only go with it.
        while heap and -heap[0][0] >= saved / splits:
            _, more_saved, more_splits = heapq.heappop(heap)
            saved = saved + more_saved
            splits = splits + more_splits
        complexity[node] = max(saved / splits, 0.0)
        heaps[node] = heap
        heapq.heappush(heap, (-saved / splits, saved, splits))
    # No node outlasts its parent.
    for node, parent in enumerate(tree.parent[1:].tolist(), 1):
        complexity[node] = min(complexity[node], complexity[parent])
    return np.array(complexity)


def _complexities(grower: Grower, tree: KeptTree, donors: Ints, loss: Loss) -> tuple[Floats, float]:
    """The weakest links and the root's risk, for each unit of weight."""
    risk = np.zeros(len(tree.left))
    for nodes, passing in _paths(grower, tree, donors):
        risk += np.bincount(nodes, grower.weights[passing] * loss(tree, nodes, passing), len(risk))
    risk /= tree.weight[0]
    return weakest_links(tree, risk), float(risk[0])


def _paths(grower: Grower, tree: KeptTree, donors: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every node that these donors pass, with the donor, from their leaves up."""
    nodes = tree.leaves(grower.features, grower.donors[donors])
    while len(nodes):
        yield nodes, donors
        donors = donors[nodes > 0]
        nodes = tree.parent[nodes[nodes > 0]]
