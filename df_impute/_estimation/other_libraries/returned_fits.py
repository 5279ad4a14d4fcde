"""Read what a user's analysis returns: a fit of another library, or a plain pair."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from df_impute._arrays.array_types import Floats
from df_impute._estimation.other_libraries.library_fits import (
    LibraryFit,
    number,
    read_library_fit,
    term_name,
)
from df_impute.errors import DataError, few

# For whole-model statistics, the names that the libraries use.
_STATISTICS = {
    "log_likelihood": ("llf", "loglik", "log_likelihood_"),
    "r_squared": ("rsquared",),
    "adjusted_r_squared": ("rsquared_adj",),
    "n": ("nobs",),
    "restricted": ("reml",),
}
_WHAT_TO_RETURN = (
    "Return a fitted model of statsmodels, linearmodels or lifelines, or a pair (estimates, "
    "covariance). For a test, use pool_test."
)


def read_fit(result: Any) -> LibraryFit:
    """Estimates and their covariance, by their full names."""
    refusal = (
        f"Cannot read estimates and their covariance from {type(result).__name__}. "
        + _WHAT_TO_RETURN
    )
    if _is_pair(result):
        fit = _read_pair(*result)
    else:
        try:
            found = read_library_fit(result)
        except DataError:
            raise
        except (AttributeError, NotImplementedError, TypeError, ValueError) as error:
            raise DataError(refusal) from error  # such as a penalised fit, which has no covariance
        if found is None or len(found.terms) != len(found.estimate):
            raise DataError(refusal)
        fit = found
    if len(set(fit.terms)) < len(fit.terms):
        raise DataError(f"The terms {few(fit.terms)} repeat a name, so they cannot be aligned.")
    return fit


def read_statistics(result: Any) -> dict[str, float]:
    """Those of the whole-model statistics that a fit has."""
    found = {name: number(result, *spellings) for name, spellings in _STATISTICS.items()}
    return {name: value for name, value in found.items() if value is not None}


def _is_pair(result: Any) -> bool:
    """Test results are tuples too, but of classes of their own, whose second field is a p-value."""
    if not isinstance(result, tuple | list) or len(result) not in (2, 3):
        return False
    if type(result) in (tuple, list):
        return True
    fields = getattr(result, "_fields", ("", ""))
    return bool(fields[1].startswith(("cov", "var", "vcov")))


def _read_pair(estimates: Any, covariance: Any, df: Any = None) -> LibraryFit:
    if isinstance(estimates, Mapping):
        estimates = pd.Series(estimates)
    if isinstance(covariance, Mapping) and len(covariance) == 1:  # one named variance
        covariance = pd.DataFrame([list(covariance.values())], list(covariance), list(covariance))
    if isinstance(covariance, Mapping):
        covariance = pd.Series(covariance)
    try:
        values = np.asarray(estimates, dtype=float).ravel(order="F")  # one equation after another
        matrix = np.asarray(covariance, dtype=float)
        df = np.inf if df is None else float(df)
    except (TypeError, ValueError):
        raise DataError(f"The pair holds other things than numbers. {_WHAT_TO_RETURN}") from None
    if not df > 0:
        raise DataError(f"The third item is the df, which must be positive, and not {df:g}.")

    terms = _terms(estimates, covariance, len(values))
    if matrix.shape == values.shape:
        raise DataError(
            "The second item is a vector, which may hold variances or standard errors. Return the "
            "covariance matrix, or else df_impute.Estimates.single(names, estimates, variances)."
        )
    matrix = _aligned(np.atleast_2d(matrix), covariance, terms)
    if len(terms) == 1 and _is_p_value(matrix.item(), values.item(), df):
        raise DataError(
            f"The pair ({values.item():.4g}, {matrix.item():.4g}) is a test statistic and its "
            f"p-value. {_WHAT_TO_RETURN}"
        )
    return LibraryFit(terms, values, matrix, df)


def _terms(estimates: Any, covariance: Any, count: int) -> list[str]:
    labels: list[Any]
    if isinstance(estimates, pd.Series):
        labels = list(estimates.index)
    elif isinstance(covariance, pd.DataFrame) and len(covariance) == count:
        labels = list(covariance.index)
    elif isinstance(estimates, pd.DataFrame):
        labels = [(equation, term) for equation in estimates.columns for term in estimates.index]
    elif np.ndim(estimates) == 0:
        labels = ["estimate"]
    else:
        labels = list(range(count))
    return [term_name(label) for label in labels]


def _aligned(matrix: Floats, given: Any, terms: list[str]) -> Floats:
    """The (k, k) covariance in the order of the terms."""
    if matrix.shape != (len(terms), len(terms)):
        raise DataError(f"{len(terms)} estimates came with a covariance of shape {matrix.shape}.")
    for axis, index in enumerate(given.axes if isinstance(given, pd.DataFrame) else ()):
        if isinstance(index, pd.RangeIndex):
            continue
        position = {term_name(label): i for i, label in enumerate(index)}
        absent = [term for term in terms if term not in position]
        if absent:
            raise DataError(f"The covariance has no entry for {few(absent)}.")
        matrix = matrix.take([position[term] for term in terms], axis)
    variances = np.diag(matrix)
    if (variances < 0).any():
        raise DataError("A variance is negative. Check that the fit converged.")
    if (np.abs(matrix - matrix.T) > 1e-4 * np.sqrt(np.outer(variances, variances))).any():
        raise DataError(f"The second item is not symmetric, as a covariance is. {_WHAT_TO_RETURN}")
    return matrix


def _is_p_value(second: float, first: float, df: float) -> bool:
    """statsmodels' z and t tests return plain tuples. No variance equals their tail by chance."""
    if first == 0 or not 0 < second < 1:
        return False
    tail = special.stdtr(df, -abs(first))
    tails = [tail, 2 * tail, 1 - tail, special.chdtrc(1, abs(first))]
    return bool(np.isclose(second, tails, rtol=1e-9, atol=0).any())
