"""Find near-copies: columns that, drawn in turn from each other, would freeze a chain."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind
from df_impute._imputation import tuning
from df_impute._numerics.binning import Features
from df_impute._runtime.compiling import kernel

_ROWS = 3000
_COMPANIONS = 8
_ENOUGH_ROWS = 60


def some_rows(n_rows: int, teaches: Mask | None) -> Ints:
    """The rows on which to look for copies, shuffled."""
    rows = np.arange(n_rows) if teaches is None else np.flatnonzero(teaches)
    return np.random.default_rng(0).choice(rows, min(len(rows), _ROWS), replace=False)


def near_copies(features: Features, places: list[int], rows: Ints) -> list[tuple[int, int]]:
    """Pairs of positions in `places`, of which one feature all but determines the other."""
    bins = np.ascontiguousarray(features.bins[rows][:, places].T)
    nulls = features.n_bins[places] - 1
    unexplained = np.ones((len(places), len(places)))
    _compare(bins, nulls, features.unordered[places], unexplained)
    close = np.triu(np.minimum(unexplained, unexplained.T) <= tuning.UNEXPLAINED, 1)
    return [(int(a), int(b)) for a, b in np.argwhere(close)]


def copies_given_others(numbers: Floats, wanted: list[int]) -> Iterator[tuple[int, int]]:
    """Pairs of (features, rows) numbers that are near-copies once a few others are known.

    Such are weight and body mass index given height, or a total and a part given the other parts.
    The first of each pair is among the `wanted`.
    """
    seen, own = ~np.isnan(numbers), numbers.astype(np.float64)
    # Holes at the mean blur these correlations, so they only choose whom to try on complete rows.
    rough = np.abs(_partial_correlations(np.where(seen, own, 0.0)))
    for a in wanted:
        tried, complete = [a], seen[a]
        for b in np.argsort(-rough[a], kind="stable")[: _COMPANIONS + 1].tolist():
            if b != a and np.count_nonzero(fewer := complete & seen[b]) >= _ENOUGH_ROWS:
                tried, complete = [*tried, b], fewer
        if len(tried) > 2:
            close = _partial_correlations(own[tried][:, complete])[0] ** 2 >= 1 - tuning.UNEXPLAINED
            yield from ((a, b) for b, tied in zip(tried[1:], close[1:], strict=True) if tied)


def _partial_correlations(x: Floats) -> Floats:
    centred = x - x.sum(axis=1, keepdims=True) / x.shape[1]
    products = centred @ centred.T
    products.flat[:: len(x) + 1] += 1e-6 * products.diagonal() + 1e-9  # for exact relations
    precision = np.linalg.inv(products)
    roots = np.sqrt(precision.diagonal())
    return np.asarray(-precision / roots / roots[:, None])


@kernel
def _compare(bins: Ints, nulls: Ints, unordered: Mask, unexplained: Floats) -> None:
    """How much b differs between rows that share a bin of a, as a share of how much between any."""
    largest = 0
    for null in nulls:
        largest = max(largest, null)
    last, rows = np.empty(largest, np.intp), np.empty(bins.shape[1] + 1, np.intp)
    for a in range(len(bins)):
        n = 0
        for row in range(bins.shape[1]):
            rows[n] = row
            n += bins[a, row] != nulls[a]
        for b in range(len(bins)):
            for level in range(nulls[a]):
                last[level] = -1
            within = overall = pairs = 0.0
            differing, previous = 0, -1
            for row in rows[:n]:
                own, level = int(np.intp(bins[b, row])), bins[a, row]
                if own == nulls[b]:
                    continue
                if last[level] >= 0:
                    near, far = own - last[level], own - previous
                    within += near != 0 if unordered[b] else near * near
                    overall += far != 0 if unordered[b] else far * far
                    pairs, differing = pairs + 1, differing + (far != 0)
                    if differing == 100 and within > 0.5 * overall:
                        break
                last[level] = previous = own
            if differing >= 10:
                unexplained[a, b] = within / overall


@dataclass(frozen=True, eq=False)
class Recode:
    """A column with few values that is, in every row that has both, a function of `source`."""

    source: str
    inputs: Floats
    outputs: Floats
    by_ranges: bool

    @classmethod
    def find(cls, source: Column, result: Column, teaches: Mask | None) -> Self | None:
        if result.kind is Kind.CONTINUOUS and 5 * len(result.support) > 2 * len(result.values):
            return None
        both = source.observed & result.observed & (True if teaches is None else teaches)
        inputs, first, which = np.unique(
            source.values[both], return_index=True, return_inverse=True
        )
        outputs = result.values[both][first]
        n_results = len(np.unique(outputs))
        if (outputs[which] != result.values[both]).any() or 5 * n_results > both.sum():
            return None
        by_ranges = source.kind is not Kind.NOMINAL and (np.diff(outputs) != 0).sum() < n_results
        if not by_ranges and 5 * len(inputs) > both.sum():
            return None
        return cls(source.name, inputs, outputs, bool(by_ranges and len(inputs) > 2 * n_results))

    def __call__(self, values: Floats) -> Floats:
        """The recoded values, or NaN where the data does not tell."""
        above = np.minimum(np.searchsorted(self.inputs, values), len(self.inputs) - 1)
        known = self.inputs[above] == values
        if self.by_ranges:
            inside = self.outputs[np.maximum(above - 1, 0)] == self.outputs[above]
            known |= inside & ~np.isnan(values)
        return np.where(known, self.outputs[above], np.nan)
