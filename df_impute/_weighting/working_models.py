"""Predictions for every row from models that did not see that row's answer."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.binning import Features
from df_impute._numerics.linear.maximum_likelihood import fit
from df_impute._numerics.linear.term_selection import screen
from df_impute._numerics.linear.term_table import MAX_DUMMIES, TermTable, matrix
from df_impute._numerics.trees.forest import forest_predictions, tried_by_default
from df_impute._numerics.trees.prediction_trees import Grower, Growth, KeptTree
from df_impute._numerics.trees.pruning import prune

ModelName: TypeAlias = Literal["guide_forest", "guide_tree", "cart", "linear"]

LEAST_PROPENSITY = 0.05  # of the response rate, so that no weight grows 20 times more than usual
_FOLDS = 5
_MAX_STRETCH = 1.5
_MAX_TERMS, _ROWS_PER_TERM, _PRIOR_PRECISION = 100, 5, 4.0
_SCREENING_ROWS = 10_000


class Predicted(NamedTuple):
    values: Floats  # a line for each row
    tree: KeptTree | None = None


@dataclass(frozen=True, eq=False)
class WorkingModel:
    """One kind of model on one set of predictors."""

    name: ModelName
    features: Features
    n_trees: int = 500
    n_jobs: int | None = 1

    def propensities(
        self, rows: Ints, responded: Mask, times: Floats, rng: np.random.Generator
    ) -> Predicted:
        """Each row's chance to respond. `times` counts its copies; weights play no part."""
        rate, outputs = np.average(responded, weights=times), responded[:, None].astype(np.float64)
        if responded.all() or not responded.any():
            return Predicted(outputs[:, 0])
        everyone = np.ones(len(rows), dtype=bool)
        values, tree = self._fit(rows, everyone, outputs, times, responded.astype(np.intp), rng)
        least, chances = LEAST_PROPENSITY * rate, values[:, 0]
        if self.name == "guide_forest":
            chances = _calibrated(np.clip(chances, least, 0.99), responded, times)
        return Predicted(np.clip(chances, least, 1), tree)

    def outcomes(
        self, rows: Ints, responded: Mask, y: Floats, weights: Floats, rng: np.random.Generator
    ) -> Predicted:
        """(rows, terms) expected values of `y`: one number, or the indicators of classes."""
        if responded.all():
            return Predicted(y)
        seen, classes = y[responded], None
        if y.shape[1] > 1 or np.isin(seen, (0, 1)).all():
            classes = seen.argmax(axis=1) if y.shape[1] > 1 else seen[:, 0].astype(np.intp)
        weights = weights[responded] / weights[responded].mean()
        values, tree = self._fit(rows, responded, seen, weights, classes, rng)
        if self.name == "guide_forest" and classes is None:
            values = _stretched(values[:, 0], responded, seen[:, 0], weights)[:, None]
        return Predicted(values, tree)

    def _fit(
        self,
        rows: Ints,
        known: Mask,
        y: Floats,
        weights: Floats,
        classes: Ints | None,
        rng: np.random.Generator,
    ) -> Predicted:
        values, k = np.empty((len(rows), y.shape[1])), len(self.features.binnings)
        if not k or len(y) < 2 * _FOLDS:
            values[:] = np.average(y, axis=0, weights=weights)
            return Predicted(values)
        if self.name == "linear":
            return Predicted(self._linear(rows, known, y, weights, classes is not None, rng))
        growth = {
            "guide_forest": Growth("guide", n_tried=tried_by_default(k, classes is not None)),
            "guide_tree": Growth("guide", min_leaf=max(5, len(y) // 500), pairs=True),
            "cart": Growth("surrogates", min_leaf=7, max_depth=30),
        }[self.name]
        grower = Grower(self.features, np.arange(k), rows[known], y.T, weights, growth, classes)
        if self.name == "guide_forest":
            values[known], values[~known] = forest_predictions(
                grower, rows[~known], self.n_trees, rng, self.n_jobs
            )
            return Predicted(values)
        tree, values[known] = prune(grower, rng, min_complexity=0.01 * (self.name == "cart"))
        values[~known] = tree.predict(self.features, rows[~known])
        return Predicted(values, tree)

    def _linear(
        self,
        rows: Ints,
        known: Mask,
        y: Floats,
        weights: Floats,
        logistic: bool,
        rng: np.random.Generator,
    ) -> Floats:
        """Cross-fitted main effects. The rows without an answer get the mean over the folds."""
        features, places = self.features, np.flatnonzero(known)
        many = features.unordered & (features.n_bins > max(MAX_DUMMIES, len(y) // 20) + 1)
        whole = TermTable.of(features, np.asarray(np.isnan(features.numbers).any(axis=1)), many)
        room = min(_MAX_TERMS, max(len(y) // _ROWS_PER_TERM, 2))
        fold, values = rng.permutation(len(y)) % _FOLDS, np.zeros((len(rows), y.shape[1]))
        for held in range(_FOLDS):
            taught, design = np.flatnonzero(fold != held), whole
            if len(design.terms) - 1 > room:
                few = np.sort(rng.permutation(taught)[:_SCREENING_ROWS])
                design = screen(
                    design, features.numbers, rows[places[few]], y[few].T, weights[few], room
                )
            x = matrix(design.terms, features.numbers, rows).T.astype(np.float64)
            ridge = np.append(1e-6, np.full(x.shape[1] - 1, _PRIOR_PRECISION))
            family, own = "logit" if logistic else "gaussian", x[places[taught]]
            fitted = np.column_stack(
                [
                    fit(family, own, one[taught], weights[taught], ridge=ridge).predict(x)
                    for one in y.T
                ]
            )
            values[places[fold == held]] = fitted[places[fold == held]]
            values[~known] += fitted[~known] / _FOLDS
        return values / values.sum(axis=1, keepdims=True) if y.shape[1] > 1 else values


def _stretched(predicted: Floats, responded: Mask, y: Floats, weights: Floats) -> Floats:
    """Rescale by the slope of the answers on their predictions, for the reason given below."""
    centred = predicted - np.average(predicted[responded], weights=weights)
    own, mean = centred[responded], np.average(y, weights=weights)
    slope = (weights * own) @ (y - mean) / max(float((weights * own) @ own), 1e-300)
    return np.asarray(np.clip(mean + np.clip(slope, 0, _MAX_STRETCH) * centred, y.min(), y.max()))


def _calibrated(chances: Floats, responded: Mask, times: Floats) -> Floats:
    """Rescale on the logit scale: a forest flattens real differences, and invents small ones."""
    x = np.column_stack((np.ones(len(chances)), special.logit(chances)))
    model = fit("logit", x, responded.astype(np.float64), times, ridge=np.array([0, 1e-3]))
    if model.coefficients[1] <= 0:
        return np.full(len(chances), np.average(responded, weights=times))
    return model.predict(x)
