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

# The linear model
_MAX_TERMS = 100
_ROWS_PER_TERM = 5
_PRIOR_PRECISION = 4.0  # of each standardised coefficient: a weak ridge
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
        outputs = responded[:, None].astype(np.float64)
        if responded.all() or not responded.any():
            return Predicted(outputs[:, 0])
        everyone = np.ones(len(rows), dtype=bool)
        values, tree = self._fit(rows, everyone, outputs, times, responded.astype(np.intp), rng)
        least = LEAST_PROPENSITY * np.average(responded, weights=times)
        chances = values[:, 0]
        if self.name == "guide_forest":
            chances = _rescaled_logits(np.clip(chances, least, 0.99), responded, times)
        return Predicted(np.clip(chances, least, 1), tree)

    def outcomes(
        self, rows: Ints, responded: Mask, y: Floats, weights: Floats, rng: np.random.Generator
    ) -> Predicted:
        """(rows, terms) expected values of `y`: one number, or the indicators of classes."""
        if responded.all():
            return Predicted(y)
        seen = y[responded]
        classes = None
        if y.shape[1] > 1:
            classes = seen.argmax(axis=1)
        elif np.isin(seen, (0, 1)).all():
            classes = seen[:, 0].astype(np.intp)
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
        """(rows, terms) predictions. `y`, `weights` and `classes` are those of the `known` rows."""
        values = np.empty((len(rows), y.shape[1]))
        k = len(self.features.binnings)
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
        # Pruning cross-validates, which gives each known row a prediction made without it.
        min_complexity = 0.01 if self.name == "cart" else 0.0
        tree, values[known] = prune(grower, rng, min_complexity=min_complexity)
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
        features = self.features
        places = np.flatnonzero(known)
        has_many_levels = features.unordered & (
            features.n_bins > max(MAX_DUMMIES, len(y) // 20) + 1
        )
        has_nulls = np.asarray(np.isnan(features.numbers).any(axis=1))
        all_terms = TermTable.of(features, has_nulls, has_many_levels)
        room = min(_MAX_TERMS, max(len(y) // _ROWS_PER_TERM, 2))
        family = "logit" if logistic else "gaussian"

        fold = rng.permutation(len(y)) % _FOLDS
        values = np.zeros((len(rows), y.shape[1]))
        for held in range(_FOLDS):
            taught = np.flatnonzero(fold != held)
            table = all_terms
            if len(table.terms) - 1 > room:
                # Screening is repeated in each fold, or it would see the rows that are held out.
                few = np.sort(rng.permutation(taught)[:_SCREENING_ROWS])
                table = screen(
                    table, features.numbers, rows[places[few]], y[few].T, weights[few], room
                )
            x = matrix(table.terms, features.numbers, rows).T.astype(np.float64)
            ridge = np.append(1e-6, np.full(x.shape[1] - 1, _PRIOR_PRECISION))
            x_taught = x[places[taught]]
            fits = [fit(family, x_taught, one[taught], weights[taught], ridge=ridge) for one in y.T]
            fitted = np.column_stack([each.predict(x) for each in fits])
            held_out = places[fold == held]
            values[held_out] = fitted[held_out]
            values[~known] += fitted[~known] / _FOLDS
        if y.shape[1] > 1:  # each class had a model of its own
            values /= values.sum(axis=1, keepdims=True)
        return values


def _stretched(predicted: Floats, responded: Mask, y: Floats, weights: Floats) -> Floats:
    """Rescale by the slope of the answers on their predictions, which a forest flattens."""
    centred = predicted - np.average(predicted[responded], weights=weights)
    own = centred[responded]
    mean = np.average(y, weights=weights)
    slope = (weights * own) @ (y - mean) / max(float((weights * own) @ own), 1e-300)
    stretched = mean + np.clip(slope, 0, _MAX_STRETCH) * centred
    return np.asarray(np.clip(stretched, y.min(), y.max()))


def _rescaled_logits(chances: Floats, responded: Mask, times: Floats) -> Floats:
    """Rescale on the logit scale: a forest flattens real differences, and invents small ones."""
    x = np.column_stack((np.ones(len(chances)), special.logit(chances)))
    model = fit("logit", x, responded.astype(np.float64), times, ridge=np.array([0, 1e-3]))
    if model.coefficients[1] <= 0:
        return np.full(len(chances), np.average(responded, weights=times))
    return model.predict(x)
