"""Donors from GUIDE trees and from forests."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.donors import any_donor, from_leaves
from df_impute._imputation.methods.task import Draw, Method, Task
from df_impute._numerics.trees.growing import Tree
from df_impute._numerics.trees.prediction_trees import Grower, Growth, KeptTree

_MAX_CLASSES = 30
_TREES = 10


def guide(task: Task) -> Draw:
    """As "cart", with each split's predictor chosen by GUIDE's tests: the GMICE of Loh et al."""
    if not len(task.predictors.all):
        return any_donor(task)
    tree, leaf = _grower(task, Growth("guide", min_gain=1e-4)).grow(recipients=task.recipients)
    pick = from_leaves(_sorted(task, tree, leaf), task.rng)
    return lambda which: task.y[pick(which)]


def forest(task: Task) -> Draw:
    """A donor from the recipient's leaves in ten bootstrap trees, as in mice's "rf"."""
    if not len(task.predictors.all):
        return any_donor(task)
    n = len(task.y)
    rng = task.rng
    min_leaf = 1 if task.has_classes else 5  # randomForest's defaults
    n_tried = int(np.sqrt(len(task.predictors.all)))
    grower = _grower(task, Growth(min_leaf=min_leaf, n_tried=n_tried))
    trees = []
    for seed in rng.integers(2**63, size=_TREES).tolist():
        times = np.bincount(rng.integers(n, size=n), minlength=n)
        kept, leaf = grower.grow(times, seed, task.recipients)
        trees.append(_sorted(task, kept, leaf))

    # A recipient's leaves are laid end to end, so a larger one is more likely to give the donor.
    order = np.array([tree.order for tree in trees])  # (trees, donors)
    start = np.array([tree.start[tree.leaf] for tree in trees])  # (trees, recipients)
    stop = np.array([tree.stop[tree.leaf] for tree in trees])
    ends = np.cumsum(stop - start, axis=0)

    def draw(which: Ints) -> Floats:
        place = rng.integers(ends[-1, which])
        tree = np.count_nonzero(ends[:, which] <= place, axis=0)
        from_the_end = ends[tree, which] - place
        donors: Ints = order[tree, stop[tree, which] - from_the_end]
        return task.y[donors]

    return draw


def _grower(task: Task, growth: Growth) -> Grower:
    outputs = task.tame_y[None]
    classes = None
    if task.has_classes:
        outputs = task.indicators(_MAX_CLASSES)
        classes = outputs.argmax(axis=0)
        if len(outputs) == 1:  # two classes have one indicator
            classes = outputs[0].astype(np.intp)
    ones = np.ones(len(task.y))
    return Grower(task.features, task.predictors.all, task.donors, outputs, ones, growth, classes)


def _sorted(task: Task, tree: KeptTree, leaf: Ints) -> Tree:
    """All the donors, arranged by their leaf."""
    own = tree.leaves(task.features, task.donors)
    sizes = np.bincount(own, minlength=len(tree.left))
    stop = np.cumsum(sizes)
    order = np.argsort(own, kind="stable")
    return Tree(order, leaf, stop - sizes, stop, tree.left, np.zeros(len(stop)))


METHODS: dict[str, Method] = {"guide": guide, "forest": forest}
