"""Tests of several parameters at once, pooled over imputations: D1, D2, D3 and D4."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats
from df_impute._estimation.pooling.rubins_rules import Pooled, observed_df
from df_impute._numerics.linear.algebra import solve
from df_impute.errors import DataError, warn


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
        riv = f", riv = {self.riv:.3g}" if self.riv else ""
        return (
            f"{self.method}: F({self.df1:g}, {self.df2:.1f}) = {self.statistic:.4g}, "
            f"p_value = {self.p_value:.3g}{riv}"
        )


def wald(pooled: Pooled) -> JointTest:
    """D1 (Li, Raghunathan and Rubin 1991): are all the estimates zero?

    Where the whole covariance is estimated from d df, Wald's statistic is Hotelling's T², which
    outgrows F(k, d) quickly as k nears d. It is then adjusted to F(k, d - k + 1).
    """
    m, k = pooled.draws.shape
    adjusts = pooled.design_based or pooled.support is not None
    if adjusts and k > pooled.design_df:
        raise DataError(
            f"These are {k} hypotheses, and the design has only {pooled.design_df:g} df to "
            "estimate their covariance. Test fewer at once, or merge levels."
        )
    spread = np.sqrt(pooled.within_variance)
    if not spread.all() or np.linalg.eigvalsh(pooled.within / np.outer(spread, spread))[0] < 1e-11:
        raise DataError(
            f"These {k} hypotheses have a singular covariance: one follows from the others, or "
            "they rest on too few PSUs or rows. Test fewer at once, or merge levels."
        )
    riv = float((1 + 1 / m) * np.trace(solve(pooled.within, pooled.between)) / k)
    distance = float(pooled.estimate @ solve(pooled.within, pooled.estimate) / k)
    complete_df = max(pooled.support.joint_df(), k) if pooled.support else pooled.design_df
    if k > 1 and riv > 0 and k * (m - 1) <= 4 and np.isfinite(complete_df):
        warn(
            f"With {m} imputations the variance between them is barely known, and Reiter's df for "
            f"{k} hypotheses are not defined, so this p-value is rough. Impute with a larger m."
        )
    if adjusts and k > 1 and np.isfinite(complete_df):
        return _hotelling(distance, k, m, riv, complete_df)
    if m == 1:
        return JointTest("Wald", distance, k, complete_df, 0.0)
    df = denominator_df(k, m, riv, observed_df(complete_df))
    return JointTest("D1", distance / (1 + riv), k, df, riv)


def _hotelling(distance: float, k: int, m: int, riv: float, complete_df: float) -> JointTest:
    """The adjusted Wald test, from `distance` and `riv` in units of the within covariance.

    If the imputations agree, this is the test of complete data. Otherwise the part of the within
    covariance that comes from drawn values is an average over m frames, so the whole is steadier
    than one frame's. Counting it with 1 + riv times the df keeps the size, whereas D1's usual
    loss of df would leave a test of many hypotheses almost no power.
    """

    def deflation(df: float) -> float:
        """The inverse of a noisy covariance inflates both `distance` and `riv`."""
        return (df - k + 1) / df

    gain = min(1 + riv * deflation(complete_df), m)
    within_df = min(gain * complete_df, complete_df + k - 1)  # so that df2 stays below the design's
    riv *= deflation(within_df)
    statistic = distance * deflation(within_df) / (1 + riv)
    df = within_df - k + 1
    if riv > 0:
        df = 1 / (1 / df + 1 / _large_sample_df(k, m, riv))
    return JointTest("Adjusted Wald" if m == 1 else "Adjusted D1", statistic, k, df, riv)


def chi_squares(statistics: Floats, k: float, complete_df: float = np.inf) -> JointTest:
    """D2 (Li, Meng, Raghunathan and Rubin 1991), from m chi-squared statistics on k df.

    For F tests, pass k times each statistic, and their denominator df as `complete_df`.
    """
    m = len(statistics)
    if m == 1:
        return _likelihood_ratio(statistics, k, complete_df)
    roots = np.sqrt(statistics)
    riv = float((1 + 1 / m) * np.var(roots - roots[0], ddof=1))
    statistic = float(statistics.mean() / k - riv * (m + 1) / (m - 1)) / (1 + riv)
    df = k ** (-3 / m) * (m - 1) * (1 + _inverse(riv)) ** 2
    return JointTest("D2", max(statistic, 0.0), k, _combined_df(df, riv, complete_df), riv)


def likelihood_ratios(method: str, statistics: Floats, common: float, k: int) -> JointTest:
    """D3 (Meng and Rubin 1992) or D4 (Chan and Meng 2022), from m likelihood-ratio statistics.

    `common` is their mean at parameters that all the imputations share: the pooled estimates for
    D3, and the fit to the stacked imputations for D4.
    """
    m = len(statistics)
    if m == 1:
        return _likelihood_ratio(statistics, k)
    t = k * (m - 1)
    riv = max(float((m + 1) * (statistics.mean() - common) / t), 0.0)
    df = _large_sample_df(k, m, riv) if method == "D3" else t * (1 + _inverse(riv)) ** 2
    return JointTest(method, max(common, 0.0) / (k * (1 + riv)), k, df, riv)


def _likelihood_ratio(statistics: Floats, k: float, df: float = np.inf) -> JointTest:
    """With one frame, all three ways of pooling are the plain test."""
    return JointTest("Likelihood ratio", float(statistics[0] / k), k, df, 0.0)


def _inverse(value: float) -> float:
    return 1 / value if value > 1e-100 else np.inf


def denominator_df(k: float, m: int, riv: float, observed: Floats | float) -> float:
    """The df of D1, from the `observed` df that the test would have if the imputations agreed.

    They are Reiter's (2007) where those are defined, and otherwise Barnard and Rubin's.
    """
    observed = float(observed)
    if riv == 0:
        return observed
    if np.isinf(observed):
        return _large_sample_df(k, m, riv)
    t = k * (m - 1)
    if t > 4:
        a = riv * t / (t - 2)
        c1, c2 = observed - 2 * (1 + a), observed - 4 * (1 + a)
        if c2 > 0:
            terms = c1 / ((1 + a) ** 2 * c2) + 8 * c1 / ((1 + a) * c2**2) + 4 / ((1 + a) * c2)
            terms += 4 / (c1 * c2) + 16 * c1 / c2**3 + 8 / c2**2
            return 4 + 1 / (1 / c2 + a**2 / (t - 4) * terms)
    return _combined_df(_large_sample_df(k, m, riv), riv, observed)


def _large_sample_df(k: float, m: int, riv: float) -> float:
    t = k * (m - 1)
    if t > 4:
        return 4 + (t - 4) * (1 + (1 - 2 / t) * _inverse(riv)) ** 2
    return t * (1 + 1 / k) * (1 + _inverse(riv)) ** 2 / 2


def _combined_df(large_sample: float, riv: float, observed: float) -> float:
    """Barnard and Rubin's harmonic sum, in which the holes take their share of the observed df."""
    return _inverse(1 / large_sample + (1 + riv) / observed)
