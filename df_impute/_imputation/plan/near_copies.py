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
_COMPANIONS = 8  # the most other columns that are held fixed
_ENOUGH_ROWS = 60
# Of the pairs of rows that differ in a column: so many allow a verdict, and so many an early no.
_FEWEST_DIFFERING = 10
_PLENTY_DIFFERING = 100
_ROWS_PER_VALUE = 5  # with fewer, a column could look like a function of another by chance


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
    seen = ~np.isnan(numbers)
    own = numbers.astype(np.float64)
    # Holes at the mean blur these correlations, so they only choose whom to try on complete rows.
    rough = np.abs(_partial_correlations(np.where(seen, own, 0.0)))
    for a in wanted:
        tried = [a]
        complete = seen[a]
        for b in np.argsort(-rough[a], kind="stable")[: _COMPANIONS + 1].tolist():
            if b == a:
                continue
            fewer = complete & seen[b]
            if np.count_nonzero(fewer) >= _ENOUGH_ROWS:
                tried.append(b)
                complete = fewer
        if len(tried) > 2:
            with_a = _partial_correlations(own[tried][:, complete])[0]
            close = with_a**2 >= 1 - tuning.UNEXPLAINED
            yield from ((a, b) for b, tied in zip(tried[1:], close[1:], strict=True) if tied)


def _partial_correlations(x: Floats) -> Floats:
    """Of each two lines of (features, rows), given all the others."""
    centred = x - x.sum(axis=1, keepdims=True) / x.shape[1]
    products = centred @ centred.T
    products.flat[:: len(x) + 1] += 1e-6 * products.diagonal() + 1e-9  # for exact relations
    precision = np.linalg.inv(products)
    roots = np.sqrt(precision.diagonal())
    return np.asarray(-precision / roots / roots[:, None])


@kernel
def _compare(bins: Ints, nulls: Ints, unordered: Mask, unexplained: Floats) -> None:
    """How much b differs between rows that share a bin of a, as a share of how much between any.

    `bins` is (features, rows), with the rows shuffled. Each row is compared with the latest one in
    its bin of a, and with the one just before it. The shares go to ``unexplained[a, b]``.
    """
    largest = 0
    for null in nulls:
        largest = max(largest, null)
    last = np.empty(largest, np.intp)  # for each bin of a, the latest row's bin of b
    rows = np.empty(bins.shape[1] + 1, np.intp)
    for a in range(len(bins)):
        # List the rows in which a is observed.
        n = 0
        for row in range(bins.shape[1]):
            rows[n] = row
            n += bins[a, row] != nulls[a]
        for b in range(len(bins)):
            for level in range(nulls[a]):
                last[level] = -1
            within = overall = 0.0
            differing = 0
            previous = -1
            for row in rows[:n]:
                own = int(np.intp(bins[b, row]))
                level = bins[a, row]
                if own == nulls[b]:
                    continue
                if last[level] >= 0:
                    near = own - last[level]
                    far = own - previous
                    if unordered[b]:
                        within += near != 0
                        overall += far != 0
                    else:
                        within += near * near
                        overall += far * far
                    differing += far != 0
                    if differing == _PLENTY_DIFFERING and within > 0.5 * overall:
                        break  # clearly no copy
                last[level] = previous = own
            if differing >= _FEWEST_DIFFERING:
                unexplained[a, b] = within / overall


@dataclass(frozen=True, eq=False)
class Recode:
    """A column with few values that is, in every row that has both, a function of `source`.

    Attributes
    ----------
    inputs, outputs : (distinct values of the source,) float
        The observed values in order, and what each is recoded to.
    by_ranges : bool
        It cuts the source into bands, as age groups do, so values in between are known too.
    """

    source: str
    inputs: Floats
    outputs: Floats
    by_ranges: bool

    @classmethod
    def find(cls, source: Column, result: Column, teaches: Mask | None) -> Self | None:
        if result.kind is Kind.CONTINUOUS and 5 * len(result.support) > 2 * len(result.values):
            return None  # a quick way out for an amount whose values seldom repeat
        both = source.observed & result.observed
        if teaches is not None:
            both &= teaches
        inputs, first, which = np.unique(
            source.values[both], return_index=True, return_inverse=True
        )
        outputs = result.values[both][first]
        n_results = len(np.unique(outputs))
        is_function = (outputs[which] == result.values[both]).all()
        if not is_function or _ROWS_PER_VALUE * n_results > both.sum():
            return None
        # Bands: along the source's order, no result comes back once it has been left.
        n_changes = (np.diff(outputs) != 0).sum()
        by_ranges = source.kind is not Kind.NOMINAL and n_changes < n_results
        if not by_ranges and _ROWS_PER_VALUE * len(inputs) > both.sum():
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
