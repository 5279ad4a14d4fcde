"""`predictions` and `effects`, from their arguments to their results."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Label
from df_impute._arrays.grouping import labels_at
from df_impute._arrays.levels import position
from df_impute._display.codebook import Codebook
from df_impute._estimation.curve_estimates import CurveEstimates, Curves
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.level_phrases import level_phrase
from df_impute._estimation.pooling.probability_scales import Probability
from df_impute._estimation.pooling.scales import Exponential, Scale
from df_impute._estimation.recasting import recast
from df_impute._estimation.regression import marginal_means
from df_impute._estimation.regression.counterfactuals import FocalColumn
from df_impute._estimation.regression.model_description import ModelDescription
from df_impute._estimation.regression.pooled_margins import MarginRequest
from df_impute._estimation.regression.pooled_regression import Regression
from df_impute._numerics.linear.maximum_likelihood import WITH_CLASSES
from df_impute.errors import DataError, SchemaError, described, few, suggestion, warn

_MOST_VALUES = 200
_FEW_VALUES = 10  # a number with no more than these is shown at each of them
_PERCENTILES = (5, 25, 50, 75, 95)
_CURVE_POINTS = 41
_NOT_PROBABILITIES = ("gaussian", "poisson", "negative_binomial", "cox")


@dataclass(frozen=True, eq=False)
class FittedRegression:
    """A regression with all that its follow-up questions need. They refit it, frame by frame."""

    estimator: Estimator
    regression: Regression
    description: ModelDescription
    title: str
    notes: tuple[str, ...]


def predictions(
    model: FittedRegression, name: str, at: Any, fixed_covariates: bool
) -> Estimates[Any]:
    """See `RegressionEstimates.predictions`."""
    family = model.regression.family
    if family == "cox":
        raise SchemaError(
            f"A Cox model has no mean to predict. Use effects({name!r}, ratio=True) for hazard "
            f"ratios, or survival(by={name!r}) for the shares that survive."
        )
    column = _ColumnValues(model, name)
    values = column.usual() if at is None else column.checked(at)
    request = column.request(values, marginal_means.as_they_are, fixed_covariates)
    if family in _NOT_PROBABILITIES:
        return _result(model, request, "Adjusted means", Scale())
    return _result(model, request, "Adjusted probabilities", Probability())


def effects(
    model: FittedRegression, name: str, at: Any, ratio: bool, fixed_covariates: bool
) -> Estimates[Any]:
    """See `RegressionEstimates.effects`."""
    column = _ColumnValues(model, name)
    is_cox = model.regression.family == "cox"
    scale = Exponential() if ratio else Scale()
    on_logs = ratio and not is_cox  # a Cox model predicts logarithms already
    what = "Ratios" if ratio else "Differences"
    if is_cox:
        what = "Hazard ratios" if ratio else "Log hazard ratios"

    if at is None and not column.levels:
        column.rows.check_smooth(column.limits)
        compare = marginal_means.slope_of_log if on_logs else marginal_means.as_they_are
        request = MarginRequest(
            column.focal, None, compare, [name], fixed_covariates, column.limits
        )
        heading = f"{what} per unit of {name}" if ratio or is_cox else f"Average slope in {name}"
        return _result(model, request, heading, scale)

    values = column.reference_first() if at is None else column.checked(at)
    if len(values) < 2:
        raise SchemaError("at= needs the value to compare with, and then at least one other.")
    compare = marginal_means.log_ratios if on_logs else marginal_means.differences
    request = column.request(values, compare, fixed_covariates)
    reference = level_phrase(model.regression.universe, name, values[0])
    return _result(model, request, f"{what} against {reference}", scale)


class _ColumnValues:
    """The values that a predictor has in the fitted rows, and may be set to.

    Attributes
    ----------
    rows : those of the first frame.
    levels : its categories, or () if it is a number with more than two values.
    limits : its least and greatest value in any frame, and its standard deviation in the first.
    """

    def __init__(self, model: FittedRegression, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"Name one column, and not {described(name)}.")
        regression = model.regression
        self.focal = FocalColumn(regression, model.estimator.completed, name)
        self.rows = self.focal.rows_of(0, next(regression.scenes()))
        self.rows.check()

        distinct: Floats = np.zeros(0)
        for frame, scene in enumerate(regression.scenes()):
            values = self.focal.table_of(frame, scene)[name].values[scene.rows]
            distinct = np.union1d(distinct, values)
        column = self.rows.column
        self.limits = distinct[0], distinct[-1], float(column.values.std())
        self._distinct = distinct
        as_factor = any(
            factor.column == name and factor.text in regression.matrix.levels
            for factor in self.focal.factors
        )
        has_levels = column.kind.has_levels or as_factor or len(distinct) <= 2
        self.levels = tuple(labels_at(column, distinct)) if has_levels else ()

    def usual(self) -> list[Label]:
        """Each level, or a few round percentiles of a number."""
        column = self.rows.column
        if self.levels or len(self._distinct) <= _FEW_VALUES:
            return labels_at(column, self._distinct)
        percentiles = np.percentile(column.values, _PERCENTILES, method="nearest")
        low, high, deviation = self.limits
        decimals = 1 - int(np.floor(np.log10(min(deviation, np.ptp(percentiles) or deviation))))
        return labels_at(column, np.unique(percentiles.round(decimals).clip(low, high)))

    def reference_first(self) -> list[Label]:
        """The levels, starting with the one that the model's own dummies are compared with."""
        parts = (part for each in self.focal.regression.matrix.parts.values() for part in each)
        references = [part.reference for part in parts if part.column == self.focal.name]
        return sorted(self.levels, key=lambda level: level not in references)

    def checked(self, at: Any) -> list[Label]:
        """The values of `at=`, as the column spells them."""
        given = list(at) if isinstance(at, Iterable) and not isinstance(at, str) else [at]
        given = [each.item() if isinstance(each, np.generic) else each for each in given]
        if not 0 < len(given) <= _MOST_VALUES:
            raise SchemaError(f"at= takes 1 to {_MOST_VALUES} values, and not {len(given):,}.")
        if self.levels:
            return list(dict.fromkeys(map(self._level, given)))

        name = self.focal.name
        if not all(isinstance(each, Real) and np.isfinite(float(each)) for each in given):
            raise SchemaError(f"{name!r} holds numbers, so at= cannot be {described(at)}.")
        low, high, _ = self.limits
        if beyond := [each for each in given if not low <= each <= high]:
            warn(f"{name!r} lies between {low:g} and {high:g}, so {few(beyond)} is extrapolated.")
        return list(dict.fromkeys(labels_at(self.rows.column, np.array(given, dtype=float))))

    def request(
        self, values: list[Label], compare: marginal_means.Comparison, fixed_covariates: bool
    ) -> MarginRequest:
        shown = values if compare is marginal_means.as_they_are else values[1:]
        texts = [f"{value:.10g}" if isinstance(value, float) else value for value in shown]
        terms = [f"{self.focal.name}[{text}]" for text in texts]
        return MarginRequest(
            self.focal, values, compare, terms, fixed_covariates, are_levels=bool(self.levels)
        )

    def _level(self, given: Any) -> Label:
        """A level, by its code or its value label."""
        name = self.focal.name
        labels = self.focal.regression.universe.schema.labels.get(name, {})
        for spellings in (self.levels, [labels.get(level, level) for level in self.levels]):
            place = position(given, spellings)
            if place is not None:
                return self.levels[place]
        raise DataError(
            f"No row of the model has {described(given)} in {name!r}. "
            + suggestion(given, self.levels)
        )


def _impossible_rows(request: MarginRequest) -> list[str]:
    """Warn if setting the column makes rows such as non-smokers with cigarettes. Returns a note."""
    tied = request.focal.tied_by_filters()
    if request.at is None or not tied:
        return []
    note = f"{few(tied)} stays as it is, though a filter ties it to {request.focal.name!r}."
    warn(
        f"{note} So the average includes rows that the questionnaire rules out. Leave it out of "
        "the model, or combine the two in one derived= column."
    )
    return [note]


def _result(
    model: FittedRegression, request: MarginRequest, heading: str, scale: Scale
) -> Estimates[Any]:
    name = request.focal.name
    how = "at each row's own value" if request.at is None else f"with {name} set in every row"
    note = f"Averaged over the rows of the model, {how}."
    if request.fixed_covariates:
        note += " The standard errors take the covariates as fixed."
    regression = model.regression
    notes = [note, *_impossible_rows(request), *model.notes]
    if regression.family in WITH_CLASSES:  # how to read its coefficients does not matter here
        notes = [each for each in notes if each != regression.outcome.note]
    by = tuple(regression.universe.by)
    title = f"{heading}: {model.title}"
    result = model.estimator.wrap(request.pooled(), title, notes, by, _scale=scale)
    _warn_of_gaps(result, is_ratio=isinstance(scale, Exponential))

    if request.at is not None and len(request.at) > 1 and not request.are_levels:
        return recast(result, CurveEstimates, _curves=partial(_curves, model, request, heading))
    if not request.is_effect:
        return result
    # Plotted like coefficients, with a line at no effect.
    return replace(result, _groups={str(term): [str(term)] for term, *_ in result.pooled.keys})


def _warn_of_gaps(result: Estimates[Any], is_ratio: bool) -> None:
    labels = np.array(result.labels)
    absent = np.isnan(result.pooled.estimate)
    if absent.any():
        warn(
            f"No estimate of {few(labels[absent])}. A level or a combination of levels has no "
            "rows or predicts the outcome perfectly, in some imputation or domain at least, or the "
            "column is collinear with others. Merge rare levels."
            + is_ratio
            * " A ratio needs positive means."
        )
    bare = np.isnan(result.pooled.std_error) & ~absent
    if bare.any():
        warn(f"No standard error for {few(labels[bare])}: a level lies in a single PSU or row.")


def _curves(model: FittedRegression, request: MarginRequest, heading: str) -> Curves:
    """The same estimates on a fine grid, between the least and the greatest value asked for."""
    assert request.at is not None
    asked = np.array(request.at, dtype=float)
    grid = np.union1d(np.linspace(asked.min(), asked.max(), _CURVE_POINTS), asked)
    at = [asked[0], *grid] if request.is_effect else list(grid)
    pooled = replace(request, at=at, terms=[str(i) for i in range(len(grid))]).pooled()
    if model.estimator.df is not None:
        pooled = pooled.with_df(model.estimator.df)
    classes = len(request.classes)
    domains = len(pooled.keys) // (classes * len(grid))
    book = Codebook.of(model.estimator.schema)
    outcome = model.description.outcome
    names = ["" if each is None else book.value(outcome, each) for each in request.classes]
    return Curves(
        pooled,
        x=np.tile(grid, classes * domains),
        names=[name for _ in range(domains) for name in names for _ in grid],
        x_label=book.variable(request.focal.name),
        y_label=heading,
        is_effect=request.is_effect,
    )
