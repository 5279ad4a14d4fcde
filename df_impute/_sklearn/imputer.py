"""`Imputer`: a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
import pandas as pd
import polars as pl
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from df_impute._frames.libraries import library_of, names_of
from df_impute._imputation.completed_frames import Drawn
from df_impute._sklearn import stacking
from df_impute._sklearn.fitted.fitted_models import FittedModels
from df_impute._sklearn.new_rows import fill_new_rows
from df_impute.schema import Schema
from df_impute.survey import Survey


class Imputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Learn from training rows, and fill new rows without learning from them.

    A frame comes back as a frame of its library, and an array as an array. Each hole gets one
    random draw within the schema's rules. For inference, use `Survey.impute` and pool.

    Parameters
    ----------
    schema : Schema, optional
        Training rows and new rows must both obey it. Skipped cells stay null, unless it has
        ``skip_values``.
    method, columns, exclude, predictors, iterations
        As for `Survey.impute`.
    seed : int, optional
        A fitted imputer always gives the same result for the same rows. With a seed, so does a
        new fit.

    Attributes
    ----------
    imputed_ : MultiplyImputed
        The one imputation of the training rows, with its `diagnostics`.
    n_features_in_ : int
    feature_names_in_ : array of str

    Examples
    --------
    >>> import df_impute as dfi
    >>> survey = dfi.datasets.household_survey(500)
    >>> imputer = dfi.Imputer(survey.schema, seed=1).fit(survey.data[:400])
    >>> int(imputer.transform(survey.data[400:]).health.isna().sum())
    0
    """

    def __init__(
        self,
        schema: Schema | None = None,
        *,
        method: Any = "auto",
        columns: Any = None,
        exclude: Any = None,
        predictors: Any = None,
        iterations: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.schema = schema
        self.method = method
        self.columns = columns
        self.exclude = exclude
        self.predictors = predictors
        self.iterations = iterations
        self.seed = seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Complete the training rows, and fit a model of each column. `y` is never used.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.Imputer().fit([[1, 2], [2, None], [3, 6]]).n_features_in_
        2
        """
        options = self.get_params(deep=False)
        survey = Survey(self._frame(X, fitting=True), options.pop("schema"))
        self.imputed_ = survey.impute(1, **options)
        self._models = FittedModels.of(self._drawn)
        return self

    def transform(self, X: Any) -> Any:
        """Fill the holes of `X`. Columns are matched by name, and levels by label.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.Imputer().fit([[1, 5], [2, 5], [3, 5]]).transform([[2, None]])
        array([[2., 5.]])
        """
        check_is_fitted(self)
        new = self._frame(X, fitting=False)
        drawn = self._drawn
        may_be_training = self._models is None and library_of(new) is library_of(drawn.source)
        if may_be_training and new.equals(drawn.source):  # which spares fitting everything again
            filled = drawn.frame(0)
        else:
            filled = fill_new_rows(new, drawn, self._models, self.iterations)
        return filled if _is_frame(X) else filled.to_numpy()

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The columns of the input, and then any derived columns that it lacks.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.Imputer().fit([[1, 2], [2, None], [3, 6]]).get_feature_names_out().tolist()
        ['x0', 'x1']
        """
        names = super().get_feature_names_out(input_features)
        present = names_of(self._drawn.source)
        added = [name for name in self._drawn.run.table if name not in present]
        return np.array([*names, *added], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _drawn(self) -> Drawn:
        assert isinstance(self.imputed_._completed, Drawn)
        return self.imputed_._completed

    def _frame(self, X: Any, fitting: bool) -> Any:
        """`X` as a frame, with the training columns in their order."""
        if not _is_frame(X):
            floats = (np.float64, np.float32)
            array = validate_data(
                self, X, reset=fitting, dtype=floats, ensure_all_finite="allow-nan"
            )
            return pd.DataFrame(array, columns=None if fitting else self._drawn.source.columns)
        frame = library_of(X).own(X)
        if fitting:
            validate_data(self, frame, skip_check_array=True)
            return frame
        names = names_of(self._drawn.source)
        if names_of(frame) == names:
            return frame
        stacking.check_same_columns(names_of(frame), names)
        labels = dict(zip(names_of(frame), frame.columns, strict=True))
        return frame[[labels[name] for name in names]]


def _is_frame(X: Any) -> bool:
    return isinstance(X, pd.DataFrame | pl.DataFrame | pl.LazyFrame)
