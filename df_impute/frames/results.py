"""Read the results of other libraries: statsmodels, linearmodels, lifelines, or a plain pair."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from df_impute.errors import DataError, few
from df_impute.estimation.pooling import Analysis

# For whole-model statistics, the names that the libraries use.
_STATISTICS = {
    "log_likelihood": ("llf", "loglik", "log_likelihood_"),
    "r_squared": ("rsquared",),
    "adjusted_r_squared": ("rsquared_adj",),
    "n": ("nobs",),
}


def read_fit(result: Any) -> Analysis:
    """Estimates and covariance by their full names. The df are infinite if there are none."""
    df = None
    if isinstance(result, tuple | list) and len(result) in (2, 3):
        estimates, covariance, df = (*result, None)[:3]
    elif hasattr(result, "cov_params"):
        estimates, covariance = result.params, result.cov_params()
        df = _number(result, "df_resid_inference", "df_resid")
    elif hasattr(result, "params") and hasattr(result, "cov"):
        estimates, covariance, df = result.params, result.cov, _number(result, "df_resid")
    elif hasattr(result, "params_") and hasattr(result, "variance_matrix_"):
        estimates, covariance = result.params_, result.variance_matrix_
    elif hasattr(result, "variance_matrix_"):  # lifelines' models without covariates
        estimates, covariance = result.summary["coef"], result.variance_matrix_
    else:
        raise DataError(
            f"Cannot read estimates and their covariance from {type(result).__name__}. Return a "
            "fitted model of statsmodels, linearmodels or lifelines, or a pair (estimates, "
            "covariance)."
        )
    terms, values = _estimates(estimates, covariance)
    if len(set(terms)) < len(terms):
        raise DataError(f"The terms {few(terms)} repeat a name, so they cannot be aligned.")
    rows = _number(result, "nobs")
    return Analysis(
        [(term,) for term in terms],
        values,
        _covariance(covariance, terms),
        np.inf if df is None else float(df),
        {} if rows is None else {"n": np.full(len(terms), rows)},
    )


def read_statistics(result: Any) -> dict[str, float]:
    """Those of a fit's log-likelihood, R-squared and number of rows that it has."""
    found = {name: _number(result, *spellings) for name, spellings in _STATISTICS.items()}
    return {name: value for name, value in found.items() if value is not None}


def _number(result: Any, *spellings: str) -> float | None:
    for spelling in spellings:
        try:
            return float(np.asarray(getattr(result, spelling)).item())
        except (AttributeError, NotImplementedError, TypeError, ValueError):
            continue
    return None


def _name(label: Any) -> str:
    return ": ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _estimates(estimates: Any, covariance: Any) -> tuple[list[str], Any]:
    if isinstance(estimates, Mapping):
        estimates = pd.Series(estimates)
    values = np.asarray(estimates, dtype=float).ravel(order="F")  # one equation after another
    if isinstance(estimates, pd.Series):
        labels = list(estimates.index)
    elif isinstance(covariance, pd.DataFrame | pd.Series) and len(covariance) == len(values):
        labels = list(covariance.index)
    elif isinstance(estimates, pd.DataFrame):
        labels = [(equation, term) for equation in estimates.columns for term in estimates.index]
    else:
        labels = ["estimate"] if np.ndim(estimates) == 0 else list(range(len(values)))
    return [_name(label) for label in labels], values


def _covariance(covariance: Any, terms: list[str]) -> Any:
    if isinstance(covariance, Mapping):
        covariance = pd.Series(covariance)
    values = np.atleast_1d(np.asarray(covariance, dtype=float))
    if values.shape not in [(len(terms),), (len(terms),) * 2]:
        raise DataError(f"{len(terms)} estimates came with a covariance of shape {values.shape}.")
    labelled = isinstance(covariance, pd.DataFrame | pd.Series)
    for axis, index in enumerate(covariance.axes if labelled else ()):
        position = {_name(label): i for i, label in enumerate(index)}
        if not isinstance(index, pd.RangeIndex):
            if absent := [term for term in terms if term not in position]:
                raise DataError(f"The covariance has no entry for {few(absent)}.")
            values = values.take([position[term] for term in terms], axis)
    if ((np.diag(values) if values.ndim == 2 else values) < 0).any():
        raise DataError("A variance is negative. Check that the fit converged.")
    return values.reshape(1, 1) if len(terms) == 1 else values
