"""Little's (1988) test of whether values are missing completely at random."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from df_impute.arrays import Floats
from df_impute.errors import DataError
from df_impute.linear.normal import fit_normal, patterns
from df_impute.table import Column, Kind

MAX_LEVELS = 12
QUICK_WORK, MAX_WORK = 5_000_000, 50_000_000
_COLLINEAR = 1e-3


class McarTest(NamedTuple):
    """A chi-squared test, and the columns that it compared."""

    statistic: float
    df: int
    p_value: float
    columns: tuple[str, ...]


def testable(column: Column) -> bool:
    few_levels = column.kind is not Kind.NOMINAL or len(column.support) <= MAX_LEVELS
    return len(column.support) > 1 and few_levels


def work(columns: Sequence[Column]) -> float:
    """A rough count of the operations in one step of EM."""
    if not columns:
        return 0.0
    widths = np.array([len(c.support) - 1 if c.kind is Kind.NOMINAL else 1 for c in columns])
    distinct, which = patterns(np.column_stack([column.missing for column in columns]))
    holes, terms = (distinct @ widths).astype(float), float(widths.sum())
    return float((np.bincount(which) + 5) @ holes**2 + (len(which) / 100 + terms) * terms**2)


def little_test(columns: Sequence[Column]) -> McarTest:
    """Compare the means of each pattern of holes with those of a normal model for all rows.

    Nominal columns enter as dummies, and ordinal ones by rank. With nothing to compare, the test
    has no degrees of freedom and no p-value.
    """
    names = tuple(column.name for column in columns)
    if len(columns) < 2 or not any(column.missing.any() for column in columns):
        return McarTest(0.0, 0, np.nan, names)
    if work(columns) > MAX_WORK:
        raise DataError(
            f"These {len(columns):,} columns have too many holes for Little's test. Declare their "
            "filters, or choose the columns of your analysis with missingness(columns=[...])."
        )
    x = np.column_stack([term for column in columns for term in _terms(column)])
    x = x[~np.isnan(x).all(axis=1)]
    x = (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)
    mean, covariance = fit_normal(x, np.ones(len(x)))
    kept = _independent(covariance)
    statistic, df = _distance((x - mean)[:, kept], covariance[np.ix_(kept, kept)])
    return McarTest(statistic, df, float(chdtrc(df, statistic)) if df else np.nan, names)


def _terms(column: Column) -> list[Floats]:
    if column.kind is not Kind.NOMINAL:
        return [column.values]
    return [np.where(column.missing, np.nan, column.values == x) for x in column.support[1:]]


def _independent(covariance: Floats) -> list[int]:
    """The terms that earlier ones do not determine."""
    kept, left = [], covariance.copy()
    for term in range(len(left)):
        if left[term, term] > _COLLINEAR * covariance[term, term]:
            kept.append(term)
            left -= np.outer(left[term], left[term]) / left[term, term]
    return kept


def _distance(centred: Floats, covariance: Floats) -> tuple[float, int]:
    distinct, which = patterns(np.isnan(centred))
    sums = np.column_stack([np.bincount(which, np.nan_to_num(term)) for term in centred.T])
    precision = np.linalg.inv(covariance)
    pulls = sums @ precision
    distances = (pulls * sums).sum(axis=1)
    # The inverse of the observed block follows from the block of the holes, which is smaller.
    for place, holes in enumerate(distinct):
        pull = pulls[place, holes]
        distances[place] -= pull @ np.linalg.solve(precision[np.ix_(holes, holes)], pull)
    return float((distances / np.bincount(which)).sum()), int((~distinct).sum()) - len(covariance)
