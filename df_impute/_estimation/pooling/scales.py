"""From the scale on which estimates are pooled to the one on which they are shown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats
from df_impute._estimation.pooling.rubins_rules import Pooled
from df_impute.errors import suggestion

Interval: TypeAlias = Literal["wilson", "agresti_coull", "korn_graubard", "logit"]


class Shown(NamedTuple):
    """`slope` carries a standard error to the shown scale, by the delta method."""

    estimate: Floats
    slope: Floats | float
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Scale:
    """Estimates as they were pooled, with Student's t intervals."""

    pooled_as: ClassVar[str] = ""  # said only where it is not what is shown

    def show(self, pooled: Pooled, level: float) -> Shown:
        margin = critical_value(pooled.df, level) * pooled.std_error
        return Shown(pooled.estimate, 1.0, pooled.estimate - margin, pooled.estimate + margin)

    def shares(self, pooled: Pooled) -> Sequence[Sequence[str]]:
        """The terms that are shares, column by column."""
        return ()


@dataclass(frozen=True)
class Exponential(Scale):
    pooled_as = "logarithms"

    def show(self, pooled: Pooled, level: float) -> Shown:
        estimate, _, low, high = super().show(pooled, level)
        with np.errstate(over="ignore"):
            return Shown(np.exp(estimate), np.exp(estimate), np.exp(low), np.exp(high))


@dataclass(frozen=True)
class Correlation(Scale):
    pooled_as = "Fisher's z"

    def show(self, pooled: Pooled, level: float) -> Shown:
        z, _, low, high = super().show(pooled, level)
        return Shown(np.tanh(z), 1 - np.tanh(z) ** 2, np.tanh(low), np.tanh(high))


@dataclass(frozen=True)
class RSquared(Scale):
    """Pooled as Fisher's z of its root (Harel 2009). Without a design the interval is `normal`."""

    pooled_as = "Fisher's z"
    normal: bool

    def show(self, pooled: Pooled, level: float) -> Shown:
        z = pooled.estimate
        margin = critical_value(np.inf if self.normal else pooled.df, level) * pooled.std_error
        r, low, high = np.tanh([z, np.maximum(z - margin, 0), z + margin])
        return Shown(r**2, 2 * r * (1 - r**2), low**2, high**2)


@dataclass(frozen=True)
class Proportion(Scale):
    """Binomial intervals at the effective sample size, which reflects design and imputation.

    `columns` holds the terms of each column. Without it, all terms are levels of one column.
    """

    interval: Interval
    columns: Sequence[Sequence[str]] = ()

    def __post_init__(self) -> None:
        if self.interval not in (known := get_args(Interval)):
            raise ValueError(f"No interval {self.interval!r}. {suggestion(self.interval, known)}")

    def show(self, pooled: Pooled, level: float) -> Shown:
        p, t = np.clip(pooled.estimate, 0, 1), critical_value(pooled.df, level)
        size = effective_size(pooled)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            low, high = self._limits(p, size, t, pooled.sizes["n"], level)
        low, high = (np.where(np.isinf(size), p, np.clip(limit, 0, 1)) for limit in (low, high))
        return Shown(p, 1.0, np.minimum(low, p), np.maximum(high, p))

    def shares(self, pooled: Pooled) -> Sequence[Sequence[str]]:
        return self.columns or [list(dict.fromkeys(str(key[0]) for key in pooled.keys))]

    def _limits(
        self, p: Floats, size: Floats, t: Floats, rows: Floats, level: float
    ) -> tuple[Floats, Floats]:
        if self.interval == "korn_graubard":
            size = size * (critical_value(rows - 1, level) / t) ** 2
            yes, no, tail = size * p, size * (1 - p), (1 - level) / 2
            low = np.where(p == 0, 0, special.betaincinv(yes, no + 1, tail))
            return low, np.where(p == 1, 1, special.betaincinv(yes + 1, no, 1 - tail))
        centre = (size * p + t**2 / 2) / (size + t**2)
        if self.interval == "agresti_coull":
            margin = t * np.sqrt(centre * (1 - centre) / (size + t**2))
        else:
            margin = t * np.sqrt(size * p * (1 - p) + t**2 / 4) / (size + t**2)
        low, high = centre - margin, centre + margin
        if self.interval == "logit":  # at 0 and 1, where there is no logit, Wilson's limits stay
            margin, inside = t / np.sqrt(size * p * (1 - p)), (p > 0) & (p < 1)
            low = np.where(inside, special.expit(special.logit(p) - margin), low)
            high = np.where(inside, special.expit(special.logit(p) + margin), high)
        return low, high


@dataclass(frozen=True)
class Means(Scale):
    """Means, of which the `binary` ones are shares, and get Wilson's interval."""

    binary: Sequence[str]

    def show(self, pooled: Pooled, level: float) -> Shown:
        shown = super().show(pooled, level)
        places = np.flatnonzero([key[0] in self.binary for key in pooled.keys])
        wilson = Proportion("wilson").show(pooled.take(places), level)
        shown.low[places] = wilson.low
        shown.high[places] = wilson.high
        return shown

    def shares(self, pooled: Pooled) -> Sequence[Sequence[str]]:
        return [[term] for term in self.binary]


@dataclass(frozen=True)
class StandardisedMeans(Means):
    """Standardised shares are not those of a two-way table, so they are tested as means are."""

    def shares(self, pooled: Pooled) -> Sequence[Sequence[str]]:
        return ()


@dataclass(frozen=True)
class Positive(Scale):
    """Estimates above zero, such as standard deviations, with intervals for their logarithms."""

    def show(self, pooled: Pooled, level: float) -> Shown:
        estimate = pooled.estimate
        margin = critical_value(pooled.df, level) * pooled.std_error
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            factor = np.where(margin == 0, 1, np.exp(margin / estimate))
            return Shown(estimate, 1.0, estimate / factor, estimate * factor)


@dataclass(frozen=True)
class Totals(Scale):
    """Totals, of which the `counts` have no limit below zero."""

    counts: frozenset[str]

    def show(self, pooled: Pooled, level: float) -> Shown:
        shown = super().show(pooled, level)
        is_count = [key[0] in self.counts for key in pooled.keys]
        return shown._replace(low=np.where(is_count, np.maximum(shown.low, 0), shown.low))


def effective_size(shares: Pooled) -> Floats:
    """The size of the simple random sample in which each share would have its variance."""
    p = np.clip(shares.estimate, 0, 1)
    edge = (p == 0) | (p == 1)  # no variance to go by, so the weights alone give the size
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        return np.where(edge, shares.sizes["kish_n"], p * (1 - p) / shares.std_error**2)


def critical_value(df: Floats | float, level: float) -> Floats:
    if not 0 < level < 1:
        raise ValueError(f"level= must lie between 0 and 1, such as 0.95, and not be {level!r}.")
    return np.asarray(special.stdtrit(np.minimum(df, 1e15), (1 + level) / 2))
