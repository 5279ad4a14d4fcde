"""Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999)."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeAlias

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Label
from df_impute._estimation.design.df_sources import Support
from df_impute._estimation.design.variance import rescaled, variances
from df_impute.errors import DataError

Key: TypeAlias = tuple[Label, ...]  # a term, then its domain's label in each `by` column

JOINT_LIMIT = 1500  # with more estimates than this, only their variances are kept
_KEPT_COVARIANCES = 2_000_000  # up to this many cells, each frame's own covariance is kept too


@dataclass(frozen=True, eq=False)
class Analysis:
    """The result from one completed frame.

    Attributes
    ----------
    estimate : (k,), NaN for what this frame cannot estimate.
    covariance : (k, k), or (k,) if only the variances are known.
    df : the complete-data degrees of freedom, one for all or (k,).
    sizes : (k,) counts such as "n" and "weighted_n", which pooling averages.
    design_based : the covariance is the spread between sampled units, as a sandwich's is. All of
        it is then estimated on `df` degrees of freedom, and not only its scale.
    support : the units that each estimate rests on, if they are known.
    """

    keys: Sequence[Key]
    estimate: Floats
    covariance: Floats
    df: Floats | float = np.inf
    sizes: Mapping[str, Floats] = field(default_factory=dict)
    design_based: bool = False
    support: Support | None = None

    def aligned(self, keys: Sequence[Key]) -> Self:
        """The same results in the order of `keys`, with NaN for those that are absent."""
        if list(self.keys) == list(keys):
            return self
        position = {key: i for i, key in enumerate(self.keys)}
        index = np.array([position.get(key, -1) for key in keys])
        return replace(
            self,
            keys=keys,
            estimate=np.append(self.estimate, np.nan)[index],
            covariance=_select(np.pad(self.covariance, (0, 1)), index),
            df=np.append(np.broadcast_to(self.df, len(self.keys)), np.inf)[index],
            sizes={name: np.append(size, 0)[index] for name, size in self.sizes.items()},
        )


@dataclass(frozen=True, eq=False)
class Pooled:
    """Results over m imputations. With m = 1 they are those of a single, unimputed analysis.

    Attributes
    ----------
    draws : (m, k) estimates.
    within : (k, k) their mean covariance, or (k,) their mean variances.
    design_based, support : as in `Analysis`.
    each_within : (m, k, k) the covariance in each imputation, if it is kept.
    """

    keys: Sequence[Key]
    draws: Floats
    within: Floats
    complete_df: Floats
    sizes: Mapping[str, Floats]
    design_based: bool = False
    support: Support | None = None
    each_within: Floats | None = None

    @property
    def m(self) -> int:
        return len(self.draws)

    @property
    def design_df(self) -> float:
        """The complete-data df, before any allowance for estimates that rest on few units."""
        return self.support.source.design_df if self.support else float(self.complete_df.min())

    @cached_property
    def estimate(self) -> Floats:
        return np.asarray(self.draws[0] + (self.draws - self.draws[0]).mean(axis=0))

    @cached_property
    def within_variance(self) -> Floats:
        return np.where(np.isnan(self.estimate), np.nan, np.maximum(variances(self.within), 0))

    @cached_property
    def between_variance(self) -> Floats:
        return np.asarray(((self.draws - self.estimate) ** 2).sum(axis=0) / max(self.m - 1, 1))

    @property
    def between(self) -> Floats:
        deviations = self.draws - self.estimate
        return deviations.T @ deviations / max(self.m - 1, 1)

    @property
    def covariance(self) -> Floats:
        """The total covariance, in the shape of `within`."""
        if self.within.ndim == 1:
            return self.std_error**2
        return self.within + (1 + 1 / self.m) * self.between

    @cached_property
    def std_error(self) -> Floats:
        return np.sqrt(self.within_variance + (1 + 1 / self.m) * self.between_variance)

    @cached_property
    def riv(self) -> Floats:
        """The relative increase in variance that the missing values cause."""
        added = (1 + 1 / self.m) * self.between_variance
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.std_error == 0, 0, added / self.within_variance)

    @property
    def missing_share(self) -> Floats:
        """Lambda: the share of the total variance that the missing values cause."""
        return 1 - 1 / (1 + self.riv)

    @cached_property
    def df(self) -> Floats:
        if self.m == 1:
            return self.complete_df
        share = self.missing_share
        # Without sampling variance (a census) all that is estimated is the between variance.
        observed = np.where(share == 1, np.inf, observed_df(self.complete_df))
        observed *= np.where(share == 1, 1, 1 - share)
        with np.errstate(divide="ignore"):
            return np.asarray(1 / (share**2 / (self.m - 1) + 1 / observed))

    @property
    def fmi(self) -> Floats:
        """The fraction of missing information."""
        if self.m == 1:
            return self.missing_share
        return self.missing_share + (1 - self.missing_share) * 2 / (self.df + 3)

    @property
    def deff(self) -> Floats | None:
        """Kish's design effect, if it is known. It leaves out the variance between imputations."""
        if "srs_variance" not in self.sizes:
            return None
        srs_variance = self.sizes["srs_variance"]
        return self.within_variance / np.where(srs_variance > 0, srs_variance, np.nan)

    @property
    def relative_efficiency(self) -> Floats:
        return 1 / (1 + self.fmi / self.m)

    @property
    def mc_error(self) -> Floats:
        """How much the estimate would vary between runs with other seeds."""
        return np.sqrt(self.between_variance / self.m)

    @property
    def p_value(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(2 * special.stdtr(self.df, -np.abs(self.estimate / self.std_error)))

    def imputations_needed(self, cv: float) -> int:
        """Von Hippel's (2020) rule, from the upper 95% limit of the largest fmi."""
        if self.m == 1:
            raise DataError("These estimates rest on no imputations. Impute first, as a pilot.")
        fmi = np.max(self.fmi, where=self.between_variance > 0, initial=0, keepdims=True)
        upper = special.expit(special.logit(fmi) + special.ndtri(0.975) * np.sqrt(2 / self.m))
        return max(2, int(np.ceil(1 + (np.nan_to_num(upper[0], nan=1) / cv) ** 2 / 2)))

    def each_frame(self) -> Iterator[Self]:
        """The result of each imputation. Where its own covariance is not kept, the mean serves."""
        own = self.each_within
        # `within` may have been replaced since pooling.
        if own is not None and not np.allclose(own.mean(axis=0), self.within, 1e-9, 0, True):
            own = None
        for i in range(self.m):
            within = self.within if own is None else own[i]
            yield replace(self, draws=self.draws[[i]], within=within, each_within=None)

    def take(self, index: Ints) -> Self:
        each_within = self.each_within
        if each_within is not None:
            each_within = each_within[:, index][:, :, index]
        return replace(
            self,
            keys=[self.keys[i] for i in index],
            draws=self.draws[:, index],
            within=_select(self.within, index),
            complete_df=self.complete_df[index],
            sizes={name: size[index] for name, size in self.sizes.items()},
            support=self.support.take(index) if self.support else None,
            each_within=each_within,
        )

    def with_df(self, complete_df: float) -> Self:
        """With these df for every estimate and test, whatever units they rest on."""
        return replace(self, complete_df=np.full(len(self.keys), float(complete_df)), support=None)

    def with_effective_df(self) -> Self:
        """With the df of the units that each estimate rests on, if they are known."""
        return replace(self, complete_df=self.support.each_df()) if self.support else self

    def without_errors(self, unknown: Mask) -> Self:
        """With no standard error for these estimates."""
        return replace(self, within=rescaled(self.within, np.where(unknown, np.nan, 1.0)))

    def blanked(self, unknown: Mask) -> Self:
        return replace(self, draws=np.where(unknown, np.nan, self.draws))

    def combined(self, keys: Sequence[Key], weights: Floats) -> Self:
        """Linear combinations of the estimates, one for each line of `weights`."""
        used = np.flatnonzero(weights.any(axis=0))
        part = self.take(used)
        weights = weights[:, used]
        if part.within.ndim == 1 and len(used) > 1:
            raise DataError(
                "This result holds variances but no covariances. Past "
                f"{JOINT_LIMIT:,} estimates, narrow the analysis with where=. For pool, return a "
                "covariance matrix: a robust fit of lifelines keeps none, but statsmodels' does."
            )
        each_within = part.each_within
        if each_within is not None:
            is_small = self.m * len(keys) ** 2 <= _KEPT_COVARIANCES
            each_within = weights @ each_within @ weights.T if is_small else None
        return replace(
            self,
            keys=keys,
            draws=part.draws @ weights.T,
            within=weights @ part.within.reshape(len(used), -1) @ weights.T,
            complete_df=np.where(weights != 0, part.complete_df, np.inf).min(axis=1),
            sizes={},
            support=part.support.combined(weights) if part.support else None,
            each_within=each_within,
        )


def pool(analyses: Iterable[Analysis]) -> Pooled:
    """Combine analyses by their keys, holding one large covariance matrix at a time.

    An estimate that any analysis lacks is NaN: the imputations that have it are no random sample.
    The complete-data df are those of the first analysis, as in R's mice.
    """
    keys: dict[Key, None] = {}
    light = []
    first = None
    within: Floats = np.zeros(0)
    each_within = []
    for analysis in analyses:
        keys.update(dict.fromkeys(analysis.keys))
        light.append(replace(analysis, covariance=np.zeros(len(analysis.keys))))
        first = first or analysis
        covariance = analysis.aligned(first.keys).covariance
        within = covariance.copy() if len(light) == 1 else within + covariance
        if covariance.ndim == 2 and covariance.size * len(light) <= _KEPT_COVARIANCES:
            each_within.append(covariance)
    if first is None:
        raise DataError("There is nothing to pool.")
    order = list(keys)
    light = [analysis.aligned(order) for analysis in light]
    same_keys = len(order) == len(first.keys)
    return Pooled(
        order,
        _without_rounding_error(np.array([analysis.estimate for analysis in light])),
        np.pad(within / len(light), (0, len(order) - len(first.keys))),
        np.full(len(order), light[0].df, dtype=float),
        {name: np.mean([each.sizes[name] for each in light], axis=0) for name in first.sizes},
        first.design_based,
        first.support if same_keys else None,
        np.array(each_within) if same_keys and len(each_within) == len(light) else None,
    )


def _without_rounding_error(draws: Floats) -> Floats:
    """A calibrated margin is the same in all (m, k) draws, and must show no missing information."""
    agree = np.ptp(draws, axis=0) <= 1e-13 * np.abs(draws[0])
    return np.where(agree, draws[0], draws)


def observed_df(complete_df: Floats | float) -> Floats:
    """The limit of the pooled degrees of freedom when the imputations all agree."""
    return np.asarray(complete_df * (1 - 2 / (complete_df + 3)))


def _select(covariance: Floats, index: Ints) -> Floats:
    return covariance[np.ix_(index, index)] if covariance.ndim == 2 else covariance[index]
