"""What the scikit-learn trees and forests share: reading X and y, and keeping the columns."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    check_random_state,
    column_or_1d,
    validate_data,
)

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Column, Kind, Label, label_key
from df_impute._arrays.levels import renumbered
from df_impute._frames.libraries import Labels, Numbers, library_of
from df_impute._numerics.binning import MAX_LEVELS, Features
from df_impute._numerics.trees.guide_importance import importance
from df_impute._numerics.trees.prediction_trees import Grower, Growth
from df_impute._runtime import limits
from df_impute._weighting.predictor_choice import Coded
from df_impute.errors import DataError, few


class Learner(BaseEstimator):  # type: ignore[misc]
    """Takes arrays, and pandas or polars frames with labels and holes."""

    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _grower(self, X: Any, y: Any, sample_weight: Any, growth: Growth) -> Grower:
        """Learn the coding of X, and the classes."""
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        columns = [_column(name, stored) for name, stored in self._read(X, reset=True).items()]
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        weights = np.ones(len(y))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64)
        check_consistent_length(columns[0].values, y, weights)
        if weights.ndim != 1 or weights.min() < 0 or not weights.any():
            raise DataError("sample_weight needs one weight a row, none negative and not all zero.")
        coded = Coded.of(columns, len(y))
        self._coded = coded.without_rows()
        classes = None
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_, classes = np.unique(y, return_inverse=True)
            shown = np.arange(len(self.classes_))[len(self.classes_) == 2 :]
            outputs = (classes == shown[:, None]).astype(np.float64)
        else:
            outputs = y.astype(np.float64)[None]
        rows = np.arange(len(y))
        return Grower(
            coded.features, np.arange(len(columns)), rows, outputs, weights, growth, classes
        )

    def _features(self, X: Any) -> Features:
        check_is_fitted(self)
        stored = self._read(X, reset=False).values()
        values = [_like(*pair) for pair in zip(self._coded.columns, stored, strict=True)]
        return Features.of(self._coded.features.binnings, values, len(values[0]))

    def _read(self, X: Any, reset: bool) -> dict[str, Numbers | Labels]:
        if not isinstance(X, pd.DataFrame | pl.DataFrame):
            X = validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")
            return {f"x{i}": Numbers(values) for i, values in enumerate(X.T)}
        validate_data(self, X, reset=reset, skip_check_array=True)
        if 0 in X.shape:
            raise DataError("The frame is empty. Check the selection that it came from.")
        library, found = library_of(X), {}
        for name, series in library.columns(X).items():
            if (stored := library.read(series)) is None:
                raise DataError(f"{name!r} holds lists or objects. Use numbers, labels or dates.")
            if isinstance(stored, Numbers) and np.isinf(stored.values).any():
                raise DataError(f"{name!r} holds infinite values. Make them missing.")
            found[name] = stored
        return found

    def _rng(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.Generator):
            return self.random_state
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _shares(self, values: Floats) -> Floats:
        """One column for each class, from the outputs of a tree."""
        return np.hstack((1 - values, values)) if len(self.classes_) == 2 else values


class Classifies(ClassifierMixin, Learner):  # type: ignore[misc]
    def predict_proba(self, X: Any) -> Floats:
        """(rows, classes) shares, in the order of `classes_`."""
        return self._shares(np.clip(self._values(X), 0, 1))

    def predict(self, X: Any) -> Any:
        """The most likely class of each row."""
        shares = self.predict_proba(X)
        return self.classes_[shares.argmax(axis=1)]


class Regresses(RegressorMixin, Learner):  # type: ignore[misc]
    def predict(self, X: Any) -> Floats:
        """The expected value of each row."""
        return np.asarray(self._values(X)[:, 0])


class Scorer(Learner):
    """Reads X and y for `importance_scores`."""

    def __init__(self, random_state: Any) -> None:
        self.random_state = random_state

    def scores(self, X: Any, y: Any, n_permutations: int, alpha: float, n_jobs: int | None) -> Any:
        if not 0 < alpha < 1:
            raise ValueError(f"alpha must lie between 0 and 1, such as 0.05; got {alpha!r}.")
        grower = self._grower(X, y, None, Growth("guide"))
        n_permutations = limits.positive("n_permutations", n_permutations, limits.RESAMPLES)
        score, important = importance(grower, self._rng(), n_permutations, alpha, n_jobs)
        order = np.argsort(-score, kind="stable")
        names = [self._coded.columns[i].name for i in order]
        table = {"column": names, "score": score[order], "important": important[order]}
        return (pl if isinstance(X, pl.DataFrame) else pd).DataFrame(table)


class ClassScorer(ClassifierMixin, Scorer):  # type: ignore[misc]
    pass


def _column(name: str, stored: Numbers | Labels) -> Column:
    never = np.zeros(0, dtype=bool)
    if isinstance(stored, Numbers):
        return Column(name, Kind.DATE if stored.is_date else Kind.CONTINUOUS, stored.values, never)
    spellings: dict[object, Label] = {}
    for label in stored.labels:
        spellings.setdefault(label_key(label), label)
    spellings.pop("", None)
    if len(spellings) > MAX_LEVELS:
        raise DataError(f"{name!r} has {len(spellings):,} different labels. Drop or group them.")
    kind = Kind.ORDINAL if stored.ordered else Kind.NOMINAL
    column = Column(name, kind, np.zeros(0), never, tuple(spellings.values()))
    return replace(column, values=_like(column, stored))


def _like(column: Column, stored: Numbers | Labels) -> Floats:
    """New cells in the terms of a fitted column. An unseen label counts as missing."""
    if isinstance(stored, Numbers):
        if not column.kind.has_levels:
            return stored.values
        numbers, codes = np.unique(stored.values, return_inverse=True)
        stored = Labels(codes, numbers.tolist())
    elif not column.kind.has_levels:
        if (stored.codes >= 0).any():
            raise DataError(f"{column.name!r} held numbers in fit, and now {few(stored.labels)}.")
        return np.full(len(stored.codes), np.nan)
    return renumbered(stored.codes, stored.labels, column.levels)
