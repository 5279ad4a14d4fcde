"""Classification and regression trees with Bayesian bootstrap donors (Burgette and Reiter)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from df_impute._imputation.methods.donors import from_leaves
from df_impute._imputation.methods.task import Draw, Task
from df_impute._imputation.methods.thinning import thinned
from df_impute._numerics.trees.growing import Tree, grow

_MAX_CLASSES = 30


@dataclass(frozen=True)
class Cart:
    """The published tree method. Its intervals are too narrow; the default's are not.

    Parameters
    ----------
    min_leaf : int
        The fewest donors in a leaf.
    min_gain : float
        The share of the root's impurity that a split must remove.
    start : {"observed", "tree"}
        Start from random observed values, or from trees on the columns filled so far.

    Examples
    --------
    >>> import df_impute as dfi
    >>> method = dfi.methods.Cart(min_gain=0.01, start="tree")
    >>> len(dfi.datasets.household_survey(300).impute(m=2, method=method, seed=1))
    2
    """

    min_leaf: int = 5
    min_gain: float = 1e-4
    start: Literal["observed", "tree"] = "observed"

    def __post_init__(self) -> None:
        known = self.start in ("observed", "tree")
        if not known or self.min_leaf < 1 or not 0 <= self.min_gain < 1:
            raise ValueError(
                'Cart needs min_leaf >= 1, 0 <= min_gain < 1, start "observed" or "tree".'
            )

    def __call__(self, task: Task) -> Draw:
        task = thinned(task)
        pick = from_leaves(self.tree(task), task.rng)
        return lambda which: task.y[pick(which)]

    def tree(self, task: Task) -> Tree:
        y = task.tame_y
        if task.has_classes:
            outputs = task.indicators(_MAX_CLASSES)
        else:
            mean = y.sum() / len(y)
            outputs = y[None] - mean  # centred, for accurate sums of squares
        return grow(
            task.features,
            task.predictors.all,
            task.donors,
            task.recipients,
            outputs,
            np.ones(len(task.y)),
            min_leaf=self.min_leaf,
            min_gain=self.min_gain,
        )
