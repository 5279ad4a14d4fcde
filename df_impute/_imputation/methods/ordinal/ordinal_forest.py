"""The ordinal forest of Hornung (2020): a regression forest on optimised class scores."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.class_probabilities import Classes, Classifier
from df_impute._imputation.methods.ordinal.ordinal_trees import FAINT
from df_impute._imputation.methods.probability_calibration import calibrated, log_odds
from df_impute._imputation.methods.task import Task
from df_impute._numerics.trees.forest import Forest, grow_forest
from df_impute._numerics.trees.prediction_trees import Grower, Growth
from df_impute._runtime import limits

_SEARCH_TREES = 15
_SEARCH_ROWS = 2000
_SHARE_AVERAGED = 0.2


@dataclass(frozen=True)
class OrdinalForest(Classifier):
    """A forest on class scores that are found by a random search: ``"ordinal_forest"``.

    Each candidate cuts the unit interval into classes, and is judged out of bag by a forest of 15
    trees on about 2,000 rows. The best fifth are averaged. A chain searches once for each column.
    The final forest's class shares are calibrated out of bag, as a forest's are too flat.

    Parameters
    ----------
    n_trees : int
        The trees of the final forest.
    n_candidates : int
        The partitions to try. With 0 the classes are equally spaced.
    criterion : {"probability", "equal", "proportional"}
        Judge by the ranked probability score, or by Youden's index, with the classes weighted
        equally or by their size.
    min_leaf : int
        The fewest donors in a leaf.
    linear_term : bool
        Add a linear prediction when calibrating. Without it draws weaken the associations.

    Examples
    --------
    >>> import df_impute as dfi
    >>> method = dfi.methods.OrdinalForest(n_trees=25, n_candidates=5)
    >>> len(dfi.datasets.household_survey(300).impute(m=2, method=method, columns="health"))
    2
    """

    n_trees: int = 100
    n_candidates: int = 20
    criterion: Literal["probability", "equal", "proportional"] = "probability"
    min_leaf: int = 10
    linear_term: bool = True

    def __post_init__(self) -> None:
        known = self.criterion in ("probability", "equal", "proportional")
        if not known or self.n_trees < 10 or self.n_candidates < 0 or self.min_leaf < 1:
            raise ValueError(
                "OrdinalForest needs n_trees >= 10, n_candidates >= 0, min_leaf >= 1, and "
                'criterion "probability", "equal" or "proportional".'
            )
        limits.positive("n_trees", self.n_trees, limits.TREES)
        limits.positive("n_candidates", self.n_candidates, limits.CANDIDATES, least=0)

    def probabilities(self, task: Task, classes: Classes, weights: Floats | None) -> Floats:
        forest = self._final(task, classes, weights)
        predicted = forest.predict(task.features, task.recipients)
        # The last outputs are the faint class indicators.
        held_out = log_odds(forest.out_of_bag[:, -classes.size :] / FAINT)
        new = log_odds(predicted[:, -classes.size :] / FAINT)
        return calibrated(task, classes, held_out, new[None], weights, self.linear_term)

    def gains(self, task: Task) -> Floats:
        """The impurity that each feature removes."""
        return self._final(task, Classes.of(task), None).importance(len(task.features.binnings))

    def partition(self, task: Task, classes: Classes) -> Floats:
        """The borders, from 0 to 1, of the classes on the uniform scale."""
        few = task.sample(_SEARCH_ROWS)
        task = task.among(few)
        codes = classes.codes[few]
        candidates = np.sort(task.rng.random((self.n_candidates, classes.size - 1)), axis=1)
        candidates = np.pad(candidates, ((0, 0), (1, 1)), constant_values=(0, 1))
        seed = task.rng.integers(2**63)
        losses = []
        indicators = classes.indicators()[:, few]
        for borders in candidates:
            # All get the same bootstrap samples, or luck would decide among them.
            rng = np.random.default_rng(seed)
            outputs = np.vstack((_scores(borders)[codes], FAINT * indicators))
            forest = grow_forest(self._grower(task, outputs, None), _SEARCH_TREES, rng)
            losses.append(self._loss(forest.out_of_bag, codes, borders))
        n_best = max(round(_SHARE_AVERAGED * len(losses)), 1)
        best = np.argsort(losses)[:n_best]
        return np.asarray(candidates[best].mean(axis=0))

    def _loss(self, out_of_bag: Floats, codes: Ints, borders: Floats) -> float:
        """`out_of_bag` is (donors, 1 + classes): the score, and then the faint indicators."""
        truth = codes[:, None] == np.arange(len(borders) - 1)
        if self.criterion == "probability":
            # The ranked probability score: the squared errors of the cumulative probabilities.
            errors = np.cumsum(out_of_bag[:, 1:] / FAINT - truth, axis=1)
            return float((errors**2).sum())
        guessed = np.searchsorted(ndtri(borders[1:-1]), out_of_bag[:, 0])
        said = guessed[:, None] == np.arange(len(borders) - 1)
        sizes = truth.sum(axis=0)
        sensitivity = (said & truth).sum(axis=0) / np.maximum(sizes, 1)
        false_alarms = (said & ~truth).sum(axis=0) / np.maximum(len(codes) - sizes, 1)
        youden = sensitivity - false_alarms
        class_weights = sizes if self.criterion == "proportional" else sizes > 0
        return -float(youden @ class_weights)

    def _final(self, task: Task, classes: Classes, weights: Floats | None) -> Forest:
        if not classes.ordered:
            scores = classes.indicators()
        elif classes.size <= 2 or not self.n_candidates:
            scores = classes.codes[None].astype(np.float64)
        else:
            key = f"{self!r} borders of {classes.size} classes of {task.target.column.name}"
            if key not in task.memory:
                task.memory[key] = self.partition(task, classes)
            scores = _scores(task.memory[key])[None, classes.codes]
        outputs = np.vstack((scores, FAINT * classes.indicators()))
        return grow_forest(self._grower(task, outputs, weights), self.n_trees, task.rng)

    def _grower(self, task: Task, outputs: Floats, weights: Floats | None) -> Grower:
        predictors = task.predictors.all
        # With a choice of one or two, most splits would be spent on noise.
        n_tried = max(int(len(predictors) ** 0.5), min(len(predictors), 3))
        growth = Growth(min_leaf=self.min_leaf, n_tried=n_tried)
        if weights is None:
            weights = np.ones(len(task.y))
        return Grower(task.features, predictors, task.donors, outputs, weights, growth)


def _scores(borders: Floats) -> Floats:
    """Each class's score: the normal quantile of the middle of its interval."""
    return np.asarray(ndtri((borders[1:] + borders[:-1]) / 2))
