"""Average predictions and their comparisons, in one domain of one frame.

An average prediction varies with the sample for two reasons: through the fitted parameters, and
through the covariates that it is averaged over. A row's influence is the sum of the two.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._estimation.design.variance import Design
from df_impute._estimation.regression import response_scale
from df_impute._estimation.regression.counterfactuals import Variant
from df_impute._estimation.regression.pooled_regression import DomainData, Regression
from df_impute._estimation.regression.single_fit import (
    ParameterLayout,
    Solution,
    complete_df,
    identifying,
    linearised,
    refitted,
    with_thresholds,
)
from df_impute._numerics.linear.algebra import gram, solve
from df_impute._numerics.linear.families import Rows
from df_impute.errors import DataError

Scenario: TypeAlias = Sequence[Variant]  # its mean is the sum of theirs
Comparison: TypeAlias = Callable[[Floats], Floats]
"""From (..., classes, scenarios) means to (..., classes, estimates), for complex numbers too."""


def as_they_are(means: Floats) -> Floats:
    return means


def differences(means: Floats) -> Floats:
    return means[..., 1:] - means[..., :1]


def log_ratios(means: Floats) -> Floats:
    return differences(np.log(means))


def slope_of_log(means: Floats) -> Floats:
    """From a slope, and the mean that it is the slope of."""
    return means[..., :1] / np.where(means[..., 1:].real > 0, means[..., 1:], np.nan)


class DomainMargins(NamedTuple):
    """The k estimates of one domain, class by class.

    Attributes
    ----------
    estimate : (k,)
    spread : as in `Regressed`. Without a design, the covariance due to the parameters alone.
    from_covariates : (rows, k) the influence of the covariates, where `spread` leaves it out.
    gradient : (k, parameters)
    """

    estimate: Floats
    spread: Floats
    from_covariates: Floats | None
    gradient: Floats
    df: float


@dataclass(frozen=True, eq=False)
class _Predictor:
    """What is kept of a fit in order to predict from it.

    Attributes
    ----------
    parameters : those of the layout, with zeros for what was left out as collinear.
    collinear : (columns, aliased) combinations of columns that are zero in every fitted row.
    drift : (parameters,) where separation is still taking the parameters, or else None.
    """

    layout: ParameterLayout
    parameters: Floats
    collinear: Floats
    drift: Floats | None

    @classmethod
    def of(cls, layout: ParameterLayout, solution: Solution | None, data: Rows) -> Self | None:
        """None if there is no fit, or one that lacks a class of the outcome."""
        if solution is None:
            return None
        fit = solution.fit
        if fit.classes is not None and len(fit.classes) < layout.classes:
            return None
        kept = solution.basis.kept
        collinear = np.eye(len(kept))[:, ~kept]
        if not kept.all():
            x, weights = identifying(layout, data)
            reduced = solution.basis.apply(x)
            weights = np.abs(weights)
            slopes = solve(gram(reduced, weights), (reduced.T * weights) @ x[:, ~kept])
            collinear[kept] = -solution.basis.apply(np.eye(len(kept))[kept]) @ slopes
        drift = solution.jacobian @ fit.drift if fit.separated else None
        return cls(layout, solution.jacobian @ fit.parameters, collinear, drift)

    def values(self, scenario: Scenario, parameters: Floats | None = None) -> Floats:
        """(classes, rows)"""
        parameters = self.parameters if parameters is None else parameters
        return np.asarray(
            sum(
                response_scale.predicted(self.layout, parameters, x, offset).T * multiplier
                for x, offset, multiplier in scenario
            )
        )

    def mean(self, scenario: Scenario, weights: Floats) -> Floats:
        """(classes,) NaN where the data do not determine it."""
        shares = weights / weights.sum()
        mean: Floats = self.values(scenario) @ shares
        if not all(self._is_estimable(variant.x, weights != 0) for variant in scenario):
            return np.full(len(mean), np.nan)
        if self.drift is None:
            return mean
        # Separation does no harm unless it takes this very mean to 0, 1 or infinity.
        moved = np.abs(self.values(scenario, self.parameters + self.drift) @ shares - mean)
        return np.where(moved > 0.01 * np.minimum(np.abs(mean), np.abs(1 - mean)), np.nan, mean)

    def gradient(self, scenario: Scenario, shares: Floats) -> Floats:
        """(classes, parameters)"""
        derivatives = partial(response_scale.gradient, self.layout, self.parameters)
        return np.asarray(
            sum(derivatives(x, offset, shares * multiplier) for x, offset, multiplier in scenario)
        )

    def _is_estimable(self, x: Floats, counted: Mask) -> bool:
        """The rows need no coefficient that is unknown, such as that of an empty cell."""
        if not self.collinear.size:
            return True
        x = with_thresholds(self.layout, x[counted])
        gaps = np.abs(x @ self.collinear).max(axis=0)
        return bool((gaps <= 1e-7 * (1 + np.abs(x).max(axis=0) @ np.abs(self.collinear))).all())


def margins(
    regression: Regression,
    problem: DomainData,
    design: Design | None,
    scenarios: Iterable[Scenario],
    compare: Comparison,
    *,
    fixed_covariates: bool,
) -> DomainMargins | None:
    """Fit, average the predictions of each scenario, and compare them. None if there is no fit.

    Without a `design`, the variance of the parameters is the model's own.
    """
    layout = regression.layout
    absorbed = regression.absorbed(problem)
    try:
        data = regression.transformed(problem)
        solution = Solution.of(layout, data)
        df = complete_df(solution, problem.rows, design, absorbed)
    except DataError:  # which `regress` has reported
        return None
    predictor = _Predictor.of(layout, solution, data)
    if predictor is None:
        return None
    replicates: list[tuple[_Predictor | None, Floats]] = []
    if design is not None and design.replicates is not None:
        weights = design.replicates.weights
        fits = refitted(
            layout, data, solution, weights, problem.rows, partial(_Predictor.of, layout)
        )
        replicates = [
            (fit, data.weights if fixed_covariates else own[problem.rows])
            for fit, own in zip(fits, weights, strict=True)
        ]

    # One scenario's matrices are held at a time.
    total = data.weights.sum()
    means, gradients, deviations, replicated = [], [], [], []
    for scenario in scenarios:
        scenario = [_beside_absorbed(regression, problem, variant) for variant in scenario]
        mean = predictor.mean(scenario, data.weights)
        means.append(mean)
        gradients.append(predictor.gradient(scenario, data.weights / total))
        if replicates:
            unknown = np.full(len(mean), np.nan)
            replicated.append([fit.mean(scenario, w) if fit else unknown for fit, w in replicates])
        elif not fixed_covariates:
            deviations.append((predictor.values(scenario) - np.nan_to_num(mean)[:, None]) / total)

    estimate, slopes = _with_derivatives(compare, np.stack(means, axis=-1))
    gradient = slopes @ np.stack(gradients, axis=1).reshape(-1, layout.size)
    if replicates:
        with np.errstate(divide="ignore", invalid="ignore"):
            spread = compare(np.stack(replicated, axis=-1)).reshape(len(replicates), -1)
        return DomainMargins(estimate, spread, None, gradient, df)
    spread = linearised(solution, gradient @ solution.jacobian, design, absorbed)
    if fixed_covariates:
        return DomainMargins(estimate, spread, None, gradient, df)
    from_covariates = (slopes @ np.stack(deviations, axis=1).reshape(-1, len(problem.rows))).T
    if design is None:
        return DomainMargins(estimate, spread, from_covariates, gradient, df)
    return DomainMargins(estimate, spread + from_covariates, None, gradient, df)


def _beside_absorbed(regression: Regression, problem: DomainData, variant: Variant) -> Variant:
    """Where fixed effects or a baseline hazard are not estimated, predict each row's change."""
    if regression.effects != "fixed" and regression.family != "cox":
        return variant
    data = problem.data
    start = data.y if regression.effects else 0.0
    return variant._replace(x=variant.x - data.x, offset=start + variant.offset - data.offset)


def _with_derivatives(compare: Comparison, means: Floats) -> tuple[Floats, Floats]:
    """The (k,) estimates, and their (k, means) derivatives, which a complex step gives exactly."""
    step = 1e-30
    steps = 1j * step * np.eye(means.size).reshape(-1, *means.shape)
    with np.errstate(divide="ignore", invalid="ignore"):
        estimate = compare(means).ravel()
        slopes = compare(means + steps).imag.reshape(means.size, -1).T / step
    known = np.isfinite(estimate)
    return np.where(known, estimate, np.nan), np.where(known[:, None], slopes, 0)
