"""Little's (1988) test of whether values are missing completely at random."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Column, Kind
from df_impute._estimation.design.effective_df import TOLERATED_SIZE
from df_impute._estimation.design.variance import Design
from df_impute._numerics.linear.algebra import gram_diagonal
from df_impute._numerics.linear.multivariate_normal import fit_normal, patterns
from df_impute.errors import DataError

MAX_LEVELS = 12
QUICK_WORK = 5_000_000  # up to here, printing the missingness runs the test unasked
MAX_WORK = 50_000_000
_COLLINEAR = 1e-3
# Keeps the covariance invertible where a column is a sum of others, and is too small to hide that.
_RIDGE = 1e-6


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
    holes = (distinct @ widths).astype(float)  # (patterns,) the terms that each lacks
    terms = float(widths.sum())
    expectation = (np.bincount(which) + 5) @ holes**2
    maximisation = (len(which) / 100 + terms) * terms**2
    return float(expectation + maximisation)


def little_test(columns: Sequence[Column], design: Design) -> McarTest:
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
    rows = np.flatnonzero(~np.isnan(x).all(axis=1))
    x = x[rows]
    x = (x - np.nanmean(x, axis=0)) / np.nanstd(x, axis=0)
    mean, covariance = fit_normal(x, np.ones(len(x)), prior=_RIDGE * len(x))
    kept = _independent(covariance)
    statistic, df = _distance((x - mean)[:, kept], covariance[np.ix_(kept, kept)])
    if not df:
        return McarTest(statistic, df, np.nan, names)

    # Clusters raise the statistic's mean, and long tails its variance. It is then compared with
    # the scaled chi-squared distribution that has those two moments.
    pattern = patterns(np.isnan(x[:, kept]))[1]
    stretch = max(1 + _excess_variance(columns, rows, pattern) / (2 * df), 1)
    scale = stretch * max(1 + _excess_mean(x[:, kept], rows, pattern, design) / df, 1)
    size_of_textbook_test = chdtrc(df / stretch, chdtri(df, 0.05) / scale)
    if size_of_textbook_test <= TOLERATED_SIZE:
        return McarTest(statistic, df, float(chdtrc(df, statistic)), names)
    return McarTest(statistic, df, float(chdtrc(df / stretch, statistic / scale)), names)


def _excess_variance(columns: Sequence[Column], rows: Ints, pattern: Ints) -> float:
    """What kurtosis adds: one rare answer moves the mean of a small pattern a long way."""
    sizes = np.bincount(pattern)
    excess = 0.0
    for column in columns:
        seen = ~column.missing[rows]
        values = column.values[rows][seen]
        if column.kind is Kind.NOMINAL:  # Haldane's term in the variance of Pearson's statistic
            shares = np.unique(values, return_counts=True)[1] / len(values)
            kurtosis = np.sum(1 / shares) - len(shares) ** 2 - 2 * len(shares) + 2
        else:
            kurtosis = np.mean(((values - values.mean()) / values.std()) ** 4) - 3
        # Each row adds its squared leverage in the comparison of the patterns' means.
        excess += kurtosis * np.sum((1 / sizes[pattern[seen]] - 1 / len(values)) ** 2)
    return float(excess)


def _excess_mean(x: Floats, rows: Ints, pattern: Ints, design: Design) -> float:
    """What clusters add, if the rows of one share both their values and their holes.

    `x` is (rows, terms), standardised, with NaN. This is Rao and Scott's first-order correction.
    """
    from scipy import sparse

    clusters = _unweighted_clusters(design)
    if clusters is None:
        return 0.0
    sizes = np.bincount(pattern)
    excess = 0.0
    for term in x.T:
        values = np.nan_to_num(term)
        by_pattern = sparse.csr_array((values, pattern, np.arange(len(rows) + 1)))
        clustered = clusters.covariance_of_total(by_pattern, rows, gram_diagonal)
        excess += np.sum((clustered - np.bincount(pattern, values**2)) / sizes)
        # The patterns are compared with the overall mean, whose own variance does not count.
        overall = clusters.covariance_of_total(values[:, None], rows).item()
        excess -= (overall - values @ values) / np.count_nonzero(~np.isnan(term))
    return float(excess)


def _unweighted_clusters(design: Design) -> Design | None:
    """The design without its weights and corrections, or None if it has no clusters."""
    ones = np.ones(len(design.weights))
    replicates = design.replicates
    if replicates is not None:
        factors = replicates.weights / np.where(design.weights > 0, design.weights, np.inf)
        return Design(
            ones, design.df, (), replace(replicates, weights=factors, mse=False, off_scale=None)
        )
    stage = design.stages[0]
    if len(stage.stratum) == len(ones):
        return None
    return Design(ones, design.df, (replace(stage, scale=np.ones(len(stage.scale))),))


def _terms(column: Column) -> list[Floats]:
    if column.kind is not Kind.NOMINAL:
        return [column.values]
    return [np.where(column.missing, np.nan, column.values == x) for x in column.support[1:]]


def _independent(covariance: Floats) -> list[int]:
    """The terms that earlier ones do not determine."""
    kept = []
    left = covariance.copy()  # given the terms that are kept so far
    for term in range(len(left)):
        if left[term, term] > _COLLINEAR * covariance[term, term]:
            kept.append(term)
            left -= np.outer(left[term], left[term]) / left[term, term]
    return kept


def _distance(centred: Floats, covariance: Floats) -> tuple[float, int]:
    """The statistic and its df: over the patterns, the Mahalanobis distances of their means."""
    distinct, which = patterns(np.isnan(centred))
    sums = np.column_stack([np.bincount(which, np.nan_to_num(term)) for term in centred.T])
    precision = np.linalg.inv(covariance)
    pulls = sums @ precision
    distances = (pulls * sums).sum(axis=1)
    # The inverse of the observed block follows from the block of the holes, which is smaller.
    for place, holes in enumerate(distinct):
        pull = pulls[place, holes]
        distances[place] -= pull @ np.linalg.solve(precision[np.ix_(holes, holes)], pull)
    statistic = float((distances / np.bincount(which)).sum())
    observed_means = int((~distinct).sum())
    return statistic, observed_means - len(covariance)
