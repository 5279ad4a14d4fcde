"""Pick donors: from a leaf, or from among the neighbours along an index."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.compiling import kernel
from df_impute.imputation.task import Draw, Task
from df_impute.trees.growing import Tree

Pick: TypeAlias = Callable[[Ints], Ints]
"""Takes positions among the recipients, and gives a position among the donors for each."""


def any_donor(task: Task) -> Draw:
    """Observed values at random, whatever the predictors say."""
    return lambda which: task.y[task.rng.integers(len(task.y), size=len(which))]


def from_leaves(tree: Tree, weights: Floats, rng: np.random.Generator) -> Pick:
    """A donor from the recipient's leaf, with probability proportional to its weight."""
    cumulative = _cumulative(weights[tree.order])

    def pick(which: Ints) -> Ints:
        start, stop = tree.start[tree.leaf[which]], tree.stop[tree.leaf[which]]
        points = cumulative[start] + rng.random(len(which)) * (cumulative[stop] - cumulative[start])
        return tree.order[np.clip(np.searchsorted(cumulative, points) - 1, start, stop - 1)]

    return pick


class Neighbours:
    """Picks a donor from the recipient's leaf, at most `reach` units of weight away along keys."""

    def __init__(
        self,
        tree: Tree,
        donor_keys: Floats,
        recipient_keys: Floats,
        weights: Floats,
        reach: float,
        rng: np.random.Generator,
    ) -> None:
        low = min(donor_keys.min(), recipient_keys.min())
        span = 1.001 * (max(donor_keys.max(), recipient_keys.max()) - low) or 1.0
        # One sort does it all: a key's whole part is the leaf, and the rest is the place in it.
        keys = (donor_keys - low) / span
        _add_leaves(keys, tree.order, tree.start, tree.stop, tree.left)
        self._order = keys.argsort()
        self._keys, self._cumulative = keys[self._order], _cumulative(weights[self._order])
        self._start, self._stop = tree.start[tree.leaf], tree.stop[tree.leaf]
        self._wanted = (recipient_keys - low) / span + self._start
        self._reach, self._rng = reach, rng

    def __call__(self, which: Ints) -> Ints:
        return self.several(which, 1)[:, 0]

    def several(self, which: Ints, count: int) -> Ints:
        """(which, count) donors, one from each equal stretch of the neighbourhood."""
        places = np.empty((len(which), count), dtype=np.intp)
        uniforms = self._rng.random((len(which), count, 2))
        _near(
            self._keys, self._cumulative, self._wanted, self._start, self._stop,
            which, self._reach, uniforms, places,
        )  # fmt: skip
        return self._order[places]


def from_nearest(
    donor_keys: Floats, recipient_keys: Floats, count: int, rng: np.random.Generator
) -> Pick:
    """One of the `count` nearest donors. Each recipient breaks ties for itself."""
    order = np.argsort(donor_keys)
    keys = donor_keys[order]

    def pick(which: Ints) -> Ints:
        places = np.empty(len(which), dtype=np.intp)
        uniforms = rng.random((len(which), 2))
        _nearest(keys, recipient_keys[which], min(count, len(keys)), uniforms, places)
        return order[places]

    return pick


def _cumulative(weights: Floats) -> Floats:
    cumulative = np.zeros(len(weights) + 1)
    np.cumsum(weights, out=cumulative[1:])
    return cumulative


@kernel
def _add_leaves(keys: Floats, order: Ints, start: Ints, stop: Ints, left: Ints) -> None:
    for node in range(len(left)):
        if left[node] < 0:
            for i in range(start[node], stop[node]):
                keys[order[i]] += start[node]


@kernel
def _first_from(values: Floats, start: int, stop: int, limit: float) -> int:
    """The first place from `start` whose value is at least `limit`, or else `stop`."""
    length = stop - start
    while length > 1:  # without a branch to mispredict
        half = length >> 1
        start += half * (values[np.uintp(start + half - 1)] < limit)
        length -= half
    return start + (length == 1 and values[start] < limit)


@kernel
def _ties(keys: Floats, start: int, stop: int, place: int) -> tuple[int, int]:
    """The run of equal keys around a place."""
    first, end, key = place, place + 1, keys[place]
    if first > start and keys[first - 1] == key:
        first = _first_from(keys, start, place, key)
    if end < stop and keys[end] == key:
        end = _first_from(keys, end, stop, np.nextafter(key, np.inf))
    return first, end


@kernel
def _near(
    keys: Floats,
    cumulative: Floats,
    wanted: Floats,
    starts: Ints,
    stops: Ints,
    which: Ints,
    reach: float,
    uniforms: Floats,
    places: Ints,
) -> None:
    for i in range(len(which)):
        start, stop, key = starts[which[i]], stops[which[i]], wanted[which[i]]
        first = end = _first_from(keys, start, stop, key)
        if first < stop and keys[first] == key:
            first, end = _ties(keys, start, stop, first)
        low, high = cumulative[first], cumulative[end]
        alike = end - first >= reach  # enough donors are just like this recipient
        if not alike:
            low = max((low + high) / 2 - reach, cumulative[start])
            high = min((cumulative[first] + high) / 2 + reach, cumulative[stop])
            first, end = (
                max(first - int(4 * reach + 30), start),
                min(end + int(4 * reach + 30), stop),
            )
        for k in range(places.shape[1]):
            point = low + (k + uniforms[i, k, 0]) / places.shape[1] * (high - low)
            place = _first_from(cumulative, first + 1, end, point) - 1
            if not alike:  # the order within a tie means nothing
                tied, untied = _ties(keys, start, stop, place)
                if untied - tied > 1:
                    weight = cumulative[untied] - cumulative[tied]
                    point = cumulative[tied] + uniforms[i, k, 1] * weight
                    place = _first_from(cumulative, tied + 1, untied, point) - 1
            places[i, k] = place


@kernel
def _nearest(keys: Floats, wanted: Floats, count: int, uniforms: Floats, places: Ints) -> None:
    start = np.intp(0)  # a literal would compile the helpers once more
    for i in range(len(wanted)):
        above = _first_from(keys, start, len(keys), wanted[i])
        below = place = above - 1
        for _ in range(int(uniforms[i, 0] * count) + 1):
            if above == len(keys) or (
                below >= 0 and wanted[i] - keys[below] < keys[above] - wanted[i]
            ):
                place, below = below, below - 1
            else:
                place, above = above, above + 1
        first, end = _ties(keys, start, len(keys), place)
        places[i] = first + int(uniforms[i, 1] * (end - first))
