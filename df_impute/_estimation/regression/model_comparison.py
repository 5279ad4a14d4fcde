"""What is computed from whole models: likelihood-ratio tests and R-squared."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._estimation.descriptive.statistics import (
    GroupedValues,
    compute,
    correlations,
    fisher_z,
)
from df_impute._estimation.design.effective_df import TOLERATED_SIZE, orthonormal
from df_impute._estimation.design.variance import Design
from df_impute._estimation.hypothesis_tests import joint_tests
from df_impute._estimation.regression.single_fit import ParameterLayout, Solution
from df_impute._numerics.linear.cox import RiskSets, SurvivalRows
from df_impute._numerics.linear.families import Rows
from df_impute._numerics.linear.maximum_likelihood import ORDERED, Fit
from df_impute.errors import DataError


class Likelihoods(NamedTuple):
    """A model's log-likelihood in each imputation, their mean at shared parameters, its size.

    The rest is known for our own models only. `fit` is that of the first imputation.
    """

    own: Floats
    shared: float
    parameters: int
    rows: float = np.inf
    family: str = ""
    fit: Fit | None = None


def likelihoods(method: str, layout: ParameterLayout, frames: Sequence[Rows]) -> Likelihoods:
    """Fit each imputation in the coordinates of the stack, so that parameters can be averaged."""
    stack = _stacked(frames)
    stacked = Solution.of(layout, stack)
    fits = [Solution.of(layout, each, stacked).fit for each in frames]
    own = np.array([fit.log_likelihood for fit in fits])
    shared = stacked.fit.log_likelihood / len(frames)
    if method == "D3":
        mean = _mean_parameters(layout, fits)
        shared = float(np.mean([fit.log_likelihoods(mean).sum() for fit in fits]))
    rows = len(stack.y) / len(frames)
    return Likelihoods(own, shared, len(stacked.fit.parameters), rows, layout.family, fits[0])


def _stacked(frames: Sequence[Rows]) -> Rows:
    x = np.vstack([each.x for each in frames])
    y = np.concatenate([each.y for each in frames])
    offset = np.concatenate([np.broadcast_to(each.offset, len(each.y)) for each in frames])
    sets = [each.risk_sets for each in frames if isinstance(each, SurvivalRows)]
    if not sets:
        return Rows(x, y, np.ones(len(y)), offset)
    # Each imputation keeps risk sets of its own, so that the likelihood is the sum of theirs.
    stratum = np.concatenate([each.stratum * len(sets) + i for i, each in enumerate(sets)])
    risk_sets = RiskSets(np.concatenate([each.time for each in sets]), y, stratum)
    return SurvivalRows(x, y, np.ones(len(y)), offset, risk_sets=risk_sets)


def likelihood_test(method: str, full: Likelihoods, null: Likelihoods) -> joint_tests.JointTest:
    k = full.parameters - null.parameters
    statistics = 2 * (full.own - null.own)
    if k < 1 or (statistics < -1e-8 * np.abs(full.own)).any():
        raise DataError("The second model must be the first with some of its terms left out.")
    factor = _bartlett(k, full, null)
    statistics = factor * np.maximum(statistics, 0)
    if method == "D2":
        return joint_tests.chi_squares(statistics, k)
    return joint_tests.likelihood_ratios(
        method, statistics, factor * 2 * (full.shared - null.shared), k
    )


def _bartlett(k: int, full: Likelihoods, null: Likelihoods) -> float:
    """The factor that brings a small or sparse sample's likelihood ratio to its chi-squared mean.

    Where the plain test keeps its size the factor is 1, so that it agrees with other software.
    """
    factor = max(1 - (full.parameters - k / 2) / full.rows, 0.0)  # that of the linear model
    if full.fit and null.fit and full.family in ("logit", "probit", "poisson"):
        mean = null.fit.predict(null.fit.rows.x, offset=null.fit.rows.offset)
        of_full = _excess(full.fit.rows.x, mean, full.family)
        of_null = _excess(null.fit.rows.x, mean, full.family)
        factor = min(factor, k / (k + max(of_full - of_null, 0)))
    # How often the plain test would reject a true null at the 5% level.
    size = special.chdtrc(k, factor * special.chdtri(k, 0.05))
    return factor if size > TOLERATED_SIZE else 1.0


def _excess(x: Floats, mean: Floats, family: str) -> float:
    """By how much a model's expected likelihood ratio against the truth exceeds its parameters.

    A group that expects v events adds about 1 / (6 v), and each row takes its leverage's part.
    """
    variance = np.maximum(mean if family == "poisson" else mean * (1 - mean), 1e-12)
    leverage = (orthonormal(x * np.sqrt(variance)[:, None]) ** 2).sum(axis=1)
    per_parameter = leverage / (6 * variance) * (1 if family == "poisson" else 1 - variance)
    # Below about one expected event, the true excess stops growing.
    return float(leverage @ np.minimum(per_parameter, 1 / 6))


def _mean_parameters(layout: ParameterLayout, fits: Sequence[Fit]) -> Floats:
    if len({len(fit.parameters) for fit in fits}) > 1:
        raise DataError('A class of the outcome is absent from some imputations. Use method="D4".')
    parameters = np.array([fit.parameters for fit in fits])
    mean: Floats = parameters.mean(axis=0)
    if layout.family not in ORDERED and len(mean) > len(fits[0].coefficients):
        mean[-1] = np.log(np.exp(parameters[:, -1]).mean())  # the dispersion itself, not its log
    return mean


def r_squared_as_z(r_squared: Floats, rows: Floats) -> tuple[Floats, Floats]:
    """Fisher's z of the multiple correlation, and its variance in a simple random sample."""
    return fisher_z(np.sqrt(np.maximum(r_squared, 0))), 1 / np.where(rows > 3, rows - 3, np.nan)


def explained(
    layout: ParameterLayout, domains: Iterable[tuple[Rows, Ints]], design: Design, *, adjusted: bool
) -> tuple[Floats, Floats]:
    """The same for a linear model with a constant, in each domain and under any design.

    R is the correlation of the outcome with its fitted values. These maximise it, so their own
    sampling error adds nothing to its variance, to first order.
    """
    rows, values, shrinkage = [], [], []
    for data, positions in domains:
        solution = Solution.of(layout, data)
        fitted = solution.fit.predict(solution.fit.rows.x)
        rows.append(positions)
        values.append([data.y - data.offset, fitted])
        shrinkage.append((len(positions) - 1) / solution.residual_df if adjusted else 1.0)
    group = np.repeat(np.arange(len(rows)), [len(each) for each in rows])
    cells = GroupedValues.of_groups(
        design, np.concatenate(rows), group, np.hstack(values), len(rows)
    )
    z, covariance = compute(correlations, cells)
    r_squared = 1 - (1 - np.tanh(np.nan_to_num(z)) ** 2) * shrinkage
    return r_squared_as_z(r_squared, cells.n)[0], covariance


def r_squared_term(adjusted: bool) -> str:
    return "adjusted_r_squared" if adjusted else "r_squared"
