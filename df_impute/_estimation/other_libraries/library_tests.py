"""Read the chi-squared and F tests of scipy, statsmodels, linearmodels and lifelines."""

from collections.abc import Callable
from typing import Any

import numpy as np

from df_impute._estimation import estimate_warnings
from df_impute._estimation.design.calibrated_frames import with_calibrated_weights
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.hypothesis_tests import joint_tests
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute.errors import DataError, described, few, warn

_REMEDY = (
    "Return (statistic, df) for a chi-squared test, or (statistic, df1, df2) for an F test. "
    "For a t or z test, pass the estimate and its variance to pool."
)


def pool_tests(estimator: Estimator, test: Callable[[Any], Any]) -> JointTest:
    """See `MultiplyImputed.pool_test`."""
    tests = []
    frames = with_calibrated_weights(estimator.completed, estimator.sample)
    for i in range(len(frames)):
        result = test(frames.frame(i))
        tests.append(read_test(result))
    if not estimator.sample.independent and ignores_design(result):
        warn(
            "scipy's tests take rows to be independent and unweighted, so this p-value ignores "
            "the declared design. For a table, use proportion(a, by=b).test(equal=True)."
        )
    if len(dfs := sorted({each.df1 for each in tests})) > 1:
        raise DataError(f"The tests have different df, {few(dfs)}. Merge rare levels.")
    statistics = np.array([each.df1 * each.statistic for each in tests])
    complete_df = min(each.df2 for each in tests)
    if 0 < estimator.sample.df < complete_df:
        complete_df = estimator.sample.df
        estimate_warnings.few_units(estimator.schema, estimator.sample, None)
    return joint_tests.chi_squares(statistics, dfs[0], complete_df)


def read_test(result: Any) -> JointTest:
    """Any test as an F test. A chi-squared statistic is divided by its df, and has df2 = inf."""
    if isinstance(result, JointTest):
        return result
    statistic, df1, df2 = _parts(result)
    if not (0 <= statistic < np.inf and 1 <= df1 < np.inf and df2 > 0):
        raise DataError(
            f"Cannot read a chi-squared or F statistic and its df from {described(result)}. "
            + _REMEDY
        )
    test = JointTest("F", statistic, df1, df2, 0.0)
    # A result that prints another p-value is not the test that we took it for.
    own = _number(result, "pvalue", "p_value", "pval")
    if abs(own - test.p_value) > 1e-6:
        raise DataError(
            f"This {type(result).__name__} has a p-value of {own:.4g}, but its statistic and df "
            f"give {test.p_value:.4g}, so it is no plain chi-squared or F test. {_REMEDY}"
        )
    return test


def ignores_design(result: Any) -> bool:
    """Whether the result comes from a library whose tests all assume independent rows."""
    return type(result).__module__.startswith("scipy.")


def _parts(result: Any) -> tuple[float, float, float]:
    """The F statistic and its two df, with NaN for what cannot be found."""
    # Only plain sequences: the named tuples of scipy hold a p-value in second place.
    if type(result) in (tuple, list):
        numbers = [_as_number(value) for value in result]
        if len(numbers) == 2:
            return _from_chi_square(*numbers)
        if len(numbers) == 3:
            return numbers[0], numbers[1], numbers[2]
        return np.nan, np.nan, np.nan

    statistic = _number(result, "statistic", "test_statistic", "stat")
    distribution = getattr(result, "distribution", None)  # statsmodels' Wald tests
    if distribution == "F":
        return statistic, _number(result, "df_num"), _number(result, "df_denom")
    if distribution == "chi2":
        return _from_chi_square(statistic, _number(result, "df_denom", "df"))
    if hasattr(result, "stat") and getattr(result, "df_denom", None):  # linearmodels
        return statistic, _number(result, "df"), _number(result, "df_denom")
    if hasattr(result, "df_num"):  # statsmodels' analyses of variance
        return statistic, _number(result, "df_num"), _number(result, "df_denom")
    if ignores_design(result):  # in scipy, a plain `df` belongs to a t test
        return _from_chi_square(statistic, _number(result, "dof"))
    if distribution is None:
        return _from_chi_square(statistic, _number(result, "degrees_of_freedom", "df"))
    return np.nan, np.nan, np.nan


def _from_chi_square(statistic: float, df: float) -> tuple[float, float, float]:
    return (statistic / df if df else np.nan), df, np.inf


def _number(result: Any, *spellings: str) -> float:
    """The first of these attributes that holds one number, or NaN."""
    numbers = (_as_number(getattr(result, spelling, None)) for spelling in spellings)
    return next((number for number in numbers if not np.isnan(number)), np.nan)


def _as_number(value: Any) -> float:
    try:
        return float(np.asarray(value).item())
    except (TypeError, ValueError):
        return np.nan
