"""Predictors as small integer codes for trees, and as standardised numbers for linear models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Kind
from df_impute._numerics.searching import search
from df_impute._runtime.compiling import kernel

MAX_BINS = 32
MAX_LEVELS = 10_000
_SHARE_OF_A_MASS = 0.05
_MANY_VALUES = 12  # an amount with no more distinct values than this gets no logarithm

Fences: TypeAlias = tuple[float, float]
NO_FENCES = (-np.inf, np.inf)


class PointMass(NamedTuple):
    """A number far more common than its neighbours: no income, 40 hours, or a top code."""

    value: float
    share: float


@dataclass(frozen=True, eq=False)
class Binning:
    """How one predictor is coded. The last bin holds nulls, and levels that were never observed.

    Attributes
    ----------
    counts : (bins,) int
        How often each bin was observed.
    lookup : (levels + 1,) int, or None
        The bin of each level, and then of null. Unordered levels are numbered by first
        appearance, so that their labels and listed order cannot affect a draw.
    edges : (bins - 2,) float, or None
        For numbers: bin i ends at ``edges[i]``, included.
    coarse : bool
        Some bin holds several distinct numbers.
    log_floor : float
        For a skewed amount, what stands in for zero under a logarithm; otherwise 0.
    fences : (low, high)
        Values beyond them are wild, such as a mistyped height of 17,000 cm.
    ends : (low, high)
        Linear models take any value beyond them to lie on them. They are within the fences.
    masses : tuple of PointMass
        The commonest first.
    """

    kind: Kind
    counts: Ints
    lookup: Ints | None = None
    edges: Floats | None = None
    coarse: bool = False
    centre: float = 0.0
    scale: float = 1.0
    log_floor: float = 0.0
    fences: Fences = NO_FENCES
    ends: Fences = NO_FENCES
    masses: tuple[PointMass, ...] = ()

    @classmethod
    def of(cls, kind: Kind, values: Floats, n_levels: int = 0, fences: Fences = NO_FENCES) -> Self:
        """Learn the coding from `values`, in which NaN is ignored."""
        seen = values[~np.isnan(values)]
        if kind.has_levels:
            return cls._of_levels(kind, seen, n_levels)
        return cls._of_numbers(kind, seen, fences)

    @classmethod
    def _of_levels(cls, kind: Kind, seen: Floats, n_levels: int) -> Self:
        positions = seen.astype(np.intp)
        counts = np.bincount(positions, minlength=n_levels)
        used = np.flatnonzero(counts)
        if kind is not Kind.ORDINAL:
            first = np.full(len(counts), len(positions))
            np.minimum.at(first, positions, np.arange(len(positions)))
            used = used[np.argsort(first[used])]
        lookup = np.full(len(counts) + 1, len(used))
        lookup[used] = np.arange(len(used))
        return cls(kind, np.append(counts[used], 0), lookup=lookup)

    @classmethod
    def _of_numbers(cls, kind: Kind, seen: Floats, fences: Fences) -> Self:
        if not len(seen):
            return cls(kind, np.zeros(2, dtype=np.intp), edges=np.empty(0), coarse=True)
        distinct, frequencies = np.unique(seen, return_counts=True)
        coarse = len(distinct) > MAX_BINS
        edges = distinct[:-1]
        if coarse:
            edges = _quantile_edges(distinct, frequencies)
        counts = np.bincount(np.searchsorted(edges, distinct), frequencies, len(edges) + 2)

        tame = np.clip(seen, *fences)
        log_floor = 0.0
        if tame.min() >= 0 and len(distinct) > _MANY_VALUES and is_skewed(tame):
            log_floor = float(distinct[distinct > 0][0]) / 2  # half the smallest positive amount
        return cls(
            kind,
            counts.astype(np.intp),
            edges=edges,
            coarse=coarse,
            centre=float(tame.mean()),
            scale=float(tame.std()) or 1.0,
            log_floor=log_floor,
            fences=fences,
            ends=fences,
            masses=_point_masses(distinct, frequencies),
        )

    def bins(self, values: Floats) -> Ints:
        return self.code(values)[0]

    def code(self, values: Floats) -> tuple[Ints, Floats]:
        """The bins, and the standardised numbers. A level's number is its bin; a null's is NaN."""
        values = np.array(values, dtype=np.float64)  # of one layout, so that one kernel serves
        if self.lookup is not None:
            return _code_levels(values, self.lookup, len(self.counts) - 1)
        assert self.edges is not None
        return _code_numbers(values, self.edges, self.centre, self.scale, *self.ends)


def _quantile_edges(distinct: Floats, frequencies: Ints) -> Floats:
    """The upper ends of bins that hold about equally many rows."""
    ranks = np.arange(1, MAX_BINS) * frequencies.sum() // MAX_BINS
    places = np.searchsorted(np.cumsum(frequencies), ranks, side="right")
    # A value that fills a bin, such as zero, must not share it with the values below.
    last = len(distinct) - 1
    filling = places[1:][(places[1:] == places[:-1]) | (places[1:] == last)]
    ends: Ints = np.union1d(places[places < last], np.maximum(filling - 1, 0))
    return distinct[ends]


def _point_masses(distinct: Floats, frequencies: Ints) -> tuple[PointMass, ...]:
    """The values that are common, and over twice as common as the next on either side."""
    if len(distinct) < 4:  # every value is then a mass, and a slope serves
        return ()
    total = frequencies.sum()
    padded = np.concatenate(([0], frequencies, [0]))
    is_common = frequencies > max(_SHARE_OF_A_MASS * total, 4)
    stands_out = frequencies > 2 * np.maximum(padded[:-2], padded[2:])
    places = np.flatnonzero(is_common & stands_out)
    places = places[np.argsort(-frequencies[places], kind="stable")]
    return tuple(PointMass(float(distinct[i]), float(frequencies[i] / total)) for i in places)


@kernel
def _code_levels(values: Floats, lookup: Ints, null: int) -> tuple[Ints, Floats]:
    bins = np.empty(len(values), np.intp)
    numbers = np.empty(len(values))
    for i in range(len(values)):
        # NaN fails the comparison, and so takes the last place of the lookup.
        place = values[i] if values[i] < len(lookup) else len(lookup) - 1
        bins[i] = lookup[np.uintp(place)]
        numbers[i] = bins[i] if bins[i] < null else np.nan
    return bins, numbers


@kernel
def _code_numbers(
    values: Floats, edges: Floats, centre: float, scale: float, low: float, high: float
) -> tuple[Ints, Floats]:
    bins = search(edges, values)
    numbers = np.empty(len(values))
    for i in range(len(values)):
        value = values[i]
        if np.isnan(value):
            bins[i] = len(edges) + 1
        tame = value  # NaN stays NaN
        if value < low:
            tame = low
        elif value > high:
            tame = high
        numbers[i] = (tame - centre) / scale
    return bins, numbers


def is_skewed(amounts: Floats) -> bool:
    """Whether the right tail is so long that the logs of these amounts may be easier to model."""
    return skewness(amounts) > 1


def skewness(values: Floats) -> float:
    centred = values - values.mean()
    squares = centred * centred
    return float((squares @ centred) / len(values) / (squares.mean() ** 1.5 or 1.0))


@dataclass(frozen=True, eq=False)
class Features:
    """Coded predictors.

    Attributes
    ----------
    bins : (rows, features) uint16
    numbers : (features, rows) float32
    """

    binnings: Sequence[Binning]
    bins: Ints
    numbers: Floats

    @classmethod
    def of(cls, binnings: Sequence[Binning], columns: Sequence[Floats], n_rows: int) -> Self:
        shape = (len(binnings), n_rows)
        # Columns are written fastest feature by feature, but trees read the bins row by row.
        by_feature = cls(binnings, np.empty(shape, np.uint16).T, np.empty(shape, np.float32))
        for feature, values in enumerate(columns):
            by_feature.update(feature, slice(None), values)
        return cls(binnings, np.ascontiguousarray(by_feature.bins), by_feature.numbers)

    def update(self, feature: int, rows: Ints | slice, values: Floats) -> None:
        bins, numbers = self.binnings[feature].code(values)
        self.bins[:, feature][rows] = bins
        self.numbers[feature][rows] = numbers

    def copy(self) -> Self:
        return type(self)(self.binnings, self.bins.copy(), self.numbers.copy())

    @cached_property
    def n_bins(self) -> Ints:
        return np.array([len(binning.counts) for binning in self.binnings], dtype=np.intp)

    @cached_property
    def unordered(self) -> Mask:
        return np.array([binning.kind is Kind.NOMINAL for binning in self.binnings], dtype=bool)

    @cached_property
    def coarse(self) -> Mask:
        return np.array([binning.coarse for binning in self.binnings], dtype=bool)
