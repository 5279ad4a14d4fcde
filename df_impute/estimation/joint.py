"""Tests of several parameters at once, pooled over imputations: D1, D2, D3 and D4."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from df_impute.arrays import Floats
from df_impute.errors import DataError, warn
from df_impute.estimation.pooling import Pooled, observed_df
from df_impute.linear.algebra import solve


@dataclass(frozen=True, repr=False)
class JointTest:
    """A pooled test: `statistic` is compared with an F distribution on `df1` and `df2`.

    `riv` is the average relative increase in variance that the missing values cause.
    """

    method: str
    statistic: float
    df1: float
    df2: float
    riv: float

    @property
    def p_value(self) -> float:
        if self.df2 > 1e12:
            return float(special.chdtrc(self.df1, self.df1 * self.statistic))
        return float(special.fdtrc(self.df1, self.df2, self.statistic))

    def __repr__(self) -> str:
        return (
            f"{self.method}: F({self.df1:g}, {self.df2:.1f}) = {self.statistic:.4g}, "
            f"p_value = {self.p_value:.3g}, riv = {self.riv:.3g}"
        )


def wald(pooled: Pooled, null: Floats | float = 0.0) -> JointTest:
    """D1 (Li, Raghunathan and Rubin 1991): do all the estimates equal `null`?"""
    m, k = pooled.draws.shape
    spread = np.sqrt(pooled.within_variance)
    if not spread.all() or np.linalg.eigvalsh(pooled.within / np.outer(spread, spread))[0] < 1e-11:
        raise DataError(
            f"These {k} hypotheses have a singular covariance: one follows from the others, or "
            "the design has too few PSUs for so many. Test fewer at once."
        )
    riv = float((1 + 1 / m) * np.trace(solve(pooled.within, pooled.between)) / k)
    gap = pooled.estimate - null
    statistic = float(gap @ solve(pooled.within, gap) / (k * (1 + riv)))
    complete_df = float(pooled.complete_df.min())
    if m == 1:
        return JointTest("Wald", statistic, k, complete_df, 0.0)
    return JointTest("D1", statistic, k, _small_sample_df(k, m, riv, complete_df), riv)


def chi_squares(statistics: Floats, k: float) -> JointTest:
    """D2 (Li, Meng, Raghunathan and Rubin 1991), from m chi-squared statistics on k df."""
    m = len(statistics)
    roots = np.sqrt(statistics)
    riv = float((1 + 1 / m) * np.var(roots - roots[0], ddof=1))
    statistic = float(statistics.mean() / k - riv * (m + 1) / (m - 1)) / (1 + riv)
    df = k ** (-3 / m) * (m - 1) * (1 + _inverse(riv)) ** 2
    return JointTest("D2", max(statistic, 0.0), k, df, riv)


def likelihood_ratios(method: str, statistics: Floats, common: float, k: int) -> JointTest:
    """D3 (Meng and Rubin 1992) or D4 (Chan and Meng 2022), from m likelihood-ratio statistics.

    `common` is their mean at parameters that all the imputations share: the pooled estimates for
    D3, and the fit to the stacked imputations for D4.
    """
    m = len(statistics)
    t = k * (m - 1)
    riv = max(float((m + 1) * (statistics.mean() - common) / t), 0.0)
    df = _large_sample_df(k, m, riv) if method == "D3" else t * (1 + _inverse(riv)) ** 2
    return JointTest(method, max(common, 0.0) / (k * (1 + riv)), k, df, riv)


def _inverse(riv: float) -> float:
    return 1 / riv if riv > 1e-100 else np.inf


def _large_sample_df(k: int, m: int, riv: float) -> float:
    t = k * (m - 1)
    if t > 4:
        return 4 + (t - 4) * (1 + (1 - 2 / t) * _inverse(riv)) ** 2
    return t * (1 + 1 / k) * (1 + _inverse(riv)) ** 2 / 2


def _small_sample_df(k: int, m: int, riv: float, complete_df: float) -> float:
    """Reiter (2007) where it is defined, and otherwise the construction of Barnard and Rubin."""
    if np.isinf(complete_df):
        return _large_sample_df(k, m, riv)
    t, observed = k * (m - 1), float(observed_df(complete_df))
    if t > 4:
        a = riv * t / (t - 2)
        c1, c2 = observed - 2 * (1 + a), observed - 4 * (1 + a)
        if c2 > 0:
            terms = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
            terms += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
            return 4 + 1 / (1 / c2 + a**2 / (t - 4) * terms)
    if k > 1:  # for one hypothesis the fallback is the t test of the results table
        warn(
            f"Reiter's degrees of freedom are not defined for {k} hypotheses, {m} imputations and "
            f"{complete_df:g} complete-data df, so the test uses Barnard and Rubin's construction."
        )
    return 1 / (1 / _large_sample_df(k, m, riv) + (1 + riv) / observed)
