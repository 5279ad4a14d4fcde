"""Single trees that know that a far miss is worse than a near one.

To draw, a tree is grown in full under bootstrap weights: pruning would weaken the associations.
To guess, it is pruned by cross-validation, under the loss that the guess minimises.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.class_probabilities import Classes, Classifier
from df_impute._imputation.methods.task import Task
from df_impute._numerics.trees.prediction_trees import Grower, Growth, KeptTree
from df_impute._numerics.trees.pruning import prune

_MIN_GAIN = 1e-4
_FOLDS = 5
# Indicators on this scale sway no split, yet give every node its class shares.
FAINT = 2.0**-16


class SingleTree(Classifier):
    """A tree whose impurity and costs are left to a subclass."""

    min_leaf: int

    @abstractmethod
    def outputs(self, classes: Classes) -> Floats:
        """(outputs, donors), whose sum of squares is the impurity."""

    @abstractmethod
    def costs(self, classes: Classes) -> Floats:
        """(true, guessed)."""

    def priors(self, classes: Classes) -> Floats:
        """How much a row of each class weighs in the impurity."""
        return np.ones(classes.size)

    def merit(self, probabilities: Floats, classes: Classes) -> Floats:
        return -probabilities @ self.costs(classes)

    def probabilities(self, task: Task, classes: Classes, weights: Floats | None) -> Floats:
        grower = self._grower(task, classes)
        priors = self.priors(classes)
        costs = self.costs(classes)

        def shares(tree: KeptTree) -> Floats:
            # (nodes, classes). The last outputs are the faint indicators, weighted by the priors.
            unweighted = tree.value[:, -classes.size :] / priors
            return np.asarray(unweighted / unweighted.sum(axis=1, keepdims=True))

        def loss(tree: KeptTree, nodes: Ints, donors: Ints) -> Floats:
            guesses = (shares(tree) @ costs).argmin(axis=1)
            true = classes.codes[donors]
            # Pruning multiplies by each row's weight, which is its prior: take that out.
            return np.asarray(costs[true, guesses[nodes]] / priors[true])

        if weights is None:
            tree = prune(grower, task.rng, loss, n_folds=_FOLDS).tree
            return shares(tree)[tree.leaves(task.features, task.recipients)]
        tree, leaves = grower.grow(weights, recipients=task.recipients)
        return shares(tree)[leaves]

    def gains(self, task: Task) -> Floats:
        """The impurity that each feature removes, in the tree that cross-validation supports."""
        tree = prune(self._grower(task, Classes.of(task)), task.rng, n_folds=_FOLDS).tree
        return tree.importance(len(task.features.binnings))

    def _grower(self, task: Task, classes: Classes) -> Grower:
        outputs = np.vstack((self.outputs(classes), FAINT * classes.indicators()))
        weights = self.priors(classes)[classes.codes]
        growth = Growth(min_leaf=self.min_leaf, min_gain=_MIN_GAIN)
        return Grower(task.features, task.predictors.all, task.donors, outputs, weights, growth)


@dataclass(frozen=True)
class OrdinalTree(SingleTree):
    """The generalised Gini tree of Galimberti, Soffritti and Di Maso (2012).

    Parameters
    ----------
    impurity : {"absolute", "quadratic"}
        How the distance between two classes counts: ``"ordinal_tree"`` and ``"quadratic_tree"``.
    guess : {"median", "mode"}
        What `BestGuess` takes from a leaf.
    min_leaf : int
        The fewest donors in a leaf.

    Examples
    --------
    >>> import df_impute as dfi
    >>> method = dfi.methods.OrdinalTree("quadratic", min_leaf=20)
    >>> len(dfi.datasets.household_survey(300).impute(m=2, method={"health": method}))
    2
    """

    impurity: Literal["absolute", "quadratic"] = "absolute"
    guess: Literal["median", "mode"] = "median"
    min_leaf: int = 10

    def __post_init__(self) -> None:
        known = self.impurity in ("absolute", "quadratic") and self.guess in ("median", "mode")
        if not known or self.min_leaf < 1:
            raise ValueError(
                'OrdinalTree needs impurity "absolute" or "quadratic", guess "median" or "mode", '
                "and min_leaf >= 1."
            )

    def outputs(self, classes: Classes) -> Floats:
        if not classes.ordered:
            return classes.indicators()
        steps = np.diff(classes.positions) / (np.ptp(classes.positions) or 1)
        if self.impurity == "absolute":
            # The distance between two classes is the sum of the steps that part them.
            return np.asarray(np.sqrt(steps)[:, None] * classes.thresholds())
        return steps[None] @ classes.thresholds()  # the position itself, as in a regression tree

    def costs(self, classes: Classes) -> Floats:
        if classes.ordered and self.guess == "median":
            return np.abs(np.subtract.outer(classes.positions, classes.positions))
        return 1 - np.eye(classes.size)


@dataclass(frozen=True)
class CostTree(SingleTree):
    """CART with the ordinal loss matrix of Podolsky (2021): ``"cost_tree"``.

    With N donors, of whom n[t] are in class t, guessing p for t loses |t - p| (N - n[p]) / n[t], so
    it is dear to miss a rare class. In the Gini impurity each class weighs as much as its mistakes
    lose. `BestGuess` takes a leaf's cheapest class. Draws follow the leaf's real shares.

    Parameters
    ----------
    min_leaf : int
        The fewest donors in a leaf.

    Examples
    --------
    >>> import df_impute as dfi
    >>> method = dfi.methods.CostTree(min_leaf=20)
    >>> len(dfi.datasets.household_survey(300).impute(m=2, method={"health": method}))
    2
    """

    min_leaf: int = 10

    def __post_init__(self) -> None:
        if self.min_leaf < 1:
            raise ValueError("CostTree needs min_leaf >= 1.")

    def outputs(self, classes: Classes) -> Floats:
        return classes.indicators()

    def costs(self, classes: Classes) -> Floats:
        if not classes.ordered:
            return 1 - np.eye(classes.size)
        # The study prints the d-statistic's costs with the true class in columns, but rpart, which
        # grew its trees, reads the true class from the rows.
        return ordinal_costs(np.bincount(classes.codes), classes.positions).T

    def priors(self, classes: Classes) -> Floats:
        totals = self.costs(classes).sum(axis=1)
        if not totals.any():
            return np.ones(classes.size)
        return np.asarray(totals / totals.mean())


def ordinal_costs(sizes: Floats | Ints, positions: Floats | Ints) -> Floats:
    """(true, predicted): the distance, times a factor that is large for predicting a rare class."""
    distances = np.abs(np.subtract.outer(positions, positions))
    return np.asarray(distances * (sizes.sum() - sizes)[:, None] / sizes, dtype=np.float64)
