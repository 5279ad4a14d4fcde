"""GUIDE trees and forests, and CART with surrogate splits, as scikit-learn estimators.

They take arrays, and pandas or polars frames with text, categories, dates and missing values.
`sample_weight` holds sampling weights: they weight the means and the splits, but a row counts once
in GUIDE's tests and in `min_samples_leaf`.

Examples
--------
>>> import pandas as pd, df_impute as dfi
>>> frame = pd.DataFrame({"age": [20, 30, 60, None] * 10, "region": [*"abcde"] * 8})
>>> tree = dfi.estimators.GuideTreeRegressor(random_state=0).fit(frame, [1, 1, 5, 5] * 10)
>>> tree.rules()
all: 3, n = 40
  age <= 45: 1, n = 20  [leaf 1]
  age > 45 or missing: 5, n = 20  [leaf 2]
"""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from df_impute._arrays.array_types import Floats, Ints
from df_impute._display.tree_diagrams import TreeRules, means
from df_impute._numerics.trees.forest import grow_forest, tried_by_default
from df_impute._numerics.trees.prediction_trees import Grower, Growth, KeptTree
from df_impute._numerics.trees.pruning import prune
from df_impute._runtime import limits
from df_impute._sklearn.tree_learners import Classifies, ClassScorer, Learner, Regresses, Scorer

__all__ = [
    "CartClassifier",
    "CartRegressor",
    "GuideForestClassifier",
    "GuideForestRegressor",
    "GuideTreeClassifier",
    "GuideTreeRegressor",
    "importance_scores",
]


class _TreeEstimator(Learner):
    min_samples_leaf: int
    max_depth: int | None
    cv: int | None
    standard_errors: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree, and prune it unless `cv` is None."""
        grower = self._grower(X, y, sample_weight, self._growth())
        if self.cv is None:
            self.tree_ = grower.tree()
        else:
            self.tree_ = self._pruned(grower, self.cv)
        gains = self.tree_.importance(self.n_features_in_)
        self.feature_importances_ = gains / (gains.sum() or 1.0)
        return self

    def apply(self, X: Any) -> Ints:
        """The leaf of each row, numbered as in `rules`."""
        features = self._features(X)
        return self.tree_.leaves(features)

    def rules(self) -> TreeRules:
        """The tree in words, one line for each node."""
        check_is_fitted(self)
        describe = self._verdict if is_classifier(self) else means
        return self._coded.readable(self.tree_, describe)

    def plot(self, ax: Any = None) -> Any:
        """Draw the tree on a matplotlib axis, or on a new figure, and return the axis."""
        return self.rules().plot(ax)

    def _pruned(self, grower: Grower, n_folds: int) -> KeptTree:
        if limits.positive("cv", n_folds) < 2 or not self.standard_errors >= 0:
            raise ValueError("cv must be at least 2, and standard_errors at least 0.")

        def misclassified(tree: KeptTree, nodes: Ints, donors: Ints) -> Floats:
            assert grower.classes is not None
            labels = self._shares(tree.value).argmax(axis=1)
            return np.asarray(labels[nodes] != grower.classes[donors], dtype=np.float64)

        loss = misclassified if is_classifier(self) else None  # None is the squared error
        pruned = prune(
            grower,
            self._rng(),
            loss,
            n_folds=n_folds,
            standard_errors=self.standard_errors,
            min_complexity=getattr(self, "cp", 0.0),  # only CART has one
        )
        return pruned.tree

    def _verdict(self, value: Floats) -> str:
        shares = self._shares(value[None])[0]
        return f"{self.classes_[shares.argmax()]} ({shares.max():.0%})"

    def _values(self, X: Any) -> Floats:
        leaves = self.apply(X)
        return self.tree_.value[leaves]

    def _growth(self) -> Growth:
        raise NotImplementedError


class _GuideTree(_TreeEstimator):
    def __init__(
        self,
        *,
        min_samples_leaf: int = 5,
        max_depth: int | None = None,
        interactions: bool = True,
        cv: int | None = 10,
        standard_errors: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.interactions = interactions
        self.cv = cv
        self.standard_errors = standard_errors
        self.random_state = random_state

    def _growth(self) -> Growth:
        return Growth("guide", pairs=bool(self.interactions), **_limits(self))


class GuideTreeRegressor(Regresses, _GuideTree):
    """A pruned GUIDE regression tree (Loh 2002).

    Chi-squared tests choose each split's predictor, so that none is favoured for having many
    values or many holes.

    Parameters
    ----------
    min_samples_leaf, max_depth : int
    interactions : bool
        Test pairs of predictors where no single one is significant.
    cv : int or None
        The folds for cost-complexity pruning. None leaves the tree unpruned.
    standard_errors : float
        Keep the smallest tree whose validation loss is within this many of the least.
    random_state : int, optional
        Decides the folds.

    Examples
    --------
    >>> GuideTreeRegressor().fit([[0], [1]] * 20, [2, 4] * 20).predict([[1]])
    array([4.])
    """


class GuideTreeClassifier(Classifies, _GuideTree):
    """A GUIDE classification tree (Loh 2009), with the parameters of `GuideTreeRegressor`.

    Examples
    --------
    >>> GuideTreeClassifier().fit([[0], [1]] * 20, ["no", "yes"] * 20).predict([[1]]).tolist()
    ['yes']
    """


class _CartEstimator(_TreeEstimator):
    def __init__(
        self,
        *,
        min_samples_leaf: int = 7,
        max_depth: int | None = 30,
        cp: float = 0.01,
        cv: int | None = 10,
        standard_errors: float = 0.25,
        random_state: Any = None,
    ) -> None:
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.cp = cp
        self.cv = cv
        self.standard_errors = standard_errors
        self.random_state = random_state

    def _growth(self) -> Growth:
        return Growth("surrogates", **_limits(self))


class CartRegressor(Regresses, _CartEstimator):
    """A pruned CART regression tree, which routes missing values by up to five surrogate splits.

    Parameters
    ----------
    cp : float
        In pruning, the share of the root's loss that a branch must remove for each of its splits.
    min_samples_leaf, max_depth, cv, standard_errors, random_state
        As for `GuideTreeRegressor`.

    Examples
    --------
    >>> tree = CartRegressor().fit([[0, 0], [1, 5]] * 20, [2, 4] * 20)
    >>> tree.predict([[float("nan"), 5]])
    array([4.])
    """


class CartClassifier(Classifies, _CartEstimator):
    """A pruned CART classification tree, with the parameters of `CartRegressor`.

    Examples
    --------
    >>> CartClassifier().fit([[0], [1]] * 20, ["no", "yes"] * 20).predict_proba([[1]])
    array([[0., 1.]])
    """


class _GuideForest(Learner):
    def __init__(
        self,
        n_estimators: int = 500,
        *,
        max_features: int | float | None = None,
        min_samples_leaf: int | None = None,
        max_depth: int | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.max_features = max_features
        self.min_samples_leaf = min_samples_leaf
        self.max_depth = max_depth
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees, and predict each row from those that did not draw it."""
        grower = self._grower(X, y, sample_weight, Growth())
        growth = Growth("guide", n_tried=self._tried(), **_limits(self))
        n_trees = limits.positive("n_estimators", self.n_estimators, limits.TREES)
        grower = replace(grower, growth=growth)
        self.forest_ = grow_forest(grower, n_trees, self._rng(), self.n_jobs)
        if is_classifier(self):
            self.oob_decision_function_ = self._shares(self.forest_.out_of_bag)
        else:
            self.oob_prediction_ = self.forest_.out_of_bag[:, 0]
        return self

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the fall in impurity. `importance_scores` is the unbiased kind."""
        check_is_fitted(self)
        return self.forest_.importance(self.n_features_in_)

    def apply(self, X: Any) -> Ints:
        """(rows, trees) leaves."""
        features = self._features(X)
        return self.forest_.leaves(features).T

    def _values(self, X: Any) -> Floats:
        features = self._features(X)
        return self.forest_.predict(features)

    def _tried(self) -> int:
        """The number of columns that each node tests. A float up to 1 is a share of them."""
        given = self.max_features
        count = int(self.n_features_in_)
        if given is None:
            return tried_by_default(count, is_classifier(self))
        if isinstance(given, Real) and not isinstance(given, Integral) and 0 < float(given) <= 1:
            return max(int(given * count), 1)
        return min(limits.positive("max_features", given), count)


class GuideForestRegressor(Regresses, _GuideForest):
    """The mean of unpruned GUIDE trees on bootstrap samples (Loh 2014).

    Parameters
    ----------
    n_estimators : int
    max_features : int or float, optional
        The number or share of the columns that each node tests; a third by default.
    min_samples_leaf : int, optional
        Distinct rows; 5 by default.
    max_depth, n_jobs, random_state : int, optional
        By default all cores work. The forest does not depend on their number.

    Attributes
    ----------
    oob_prediction_ : (rows,) float

    Examples
    --------
    >>> GuideForestRegressor(20).fit([[0], [1]] * 20, [2, 4] * 20).predict([[1]])
    array([4.])
    """


class GuideForestClassifier(Classifies, _GuideForest):
    """As `GuideForestRegressor`, with the root of the number of columns, and leaves of 2.

    Attributes
    ----------
    oob_decision_function_ : (rows, classes) float

    Examples
    --------
    >>> GuideForestClassifier(20).fit([[0], [1]] * 20, ["no", "yes"] * 20).predict_proba([[1]])
    array([[0., 1.]])
    """


def importance_scores(
    X: Any,
    y: Any,
    *,
    n_permutations: int = 300,
    alpha: float = 0.05,
    n_jobs: int | None = None,
    random_state: Any = None,
) -> Any:
    """GUIDE's importance of each column for y, as a frame with the most important first.

    A score compares a column's chi-squared tests in a small tree with the same under permutations
    of y (Loh and Zhou 2021). If no column matters, one is called important with chance `alpha`.
    A y of numbers is taken as an amount, and any other as classes.

    Examples
    --------
    >>> import pandas as pd
    >>> frame = pd.DataFrame({"a": [0, 1] * 30, "b": [*"xyz"] * 20})
    >>> importance_scores(frame, [2, 4] * 30, random_state=0)[["column", "important"]]
      column  important
    0      a       True
    1      b      False
    """
    is_amount = np.asarray(y).dtype.kind in "iuf" and str(getattr(y, "dtype", "")) != "category"
    scorer = (Scorer if is_amount else ClassScorer)(random_state)
    return scorer.scores(X, y, n_permutations, alpha, n_jobs)


def _limits(model: _TreeEstimator | _GuideForest) -> dict[str, Any]:
    leaf = model.min_samples_leaf
    depth = model.max_depth
    if leaf is None:
        leaf = 2 if is_classifier(model) else 5
    return {
        "min_leaf": limits.positive("min_samples_leaf", leaf),
        "max_depth": None if depth is None else limits.positive("max_depth", depth),
    }
