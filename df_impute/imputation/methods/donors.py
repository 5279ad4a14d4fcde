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


def from_neighbours(
    tree: Tree,
    donor_keys: Floats,
    recipient_keys: Floats,
    weights: Floats,
    reach: float,
    rng: np.random.Generator,
) -> Pick:
    """A donor from the recipient's leaf, at most `reach` units of weight away along the keys."""
    low = min(donor_keys.min(), recipient_keys.min())
    span = 1.001 * (max(donor_keys.max(), recipient_keys.max()) - low) or 1.0
    # One sort does it all: the whole part of a key is the leaf, and the rest is the place in it.
    leaves = np.flatnonzero(tree.left < 0)
    leaves = leaves[np.argsort(tree.start[leaves])]
    keys = (donor_keys - low) / span
    keys[tree.order] += np.repeat(tree.start[leaves], tree.stop[leaves] - tree.start[leaves])
    order = np.argsort(keys)
    keys, cumulative = keys[order], _cumulative(weights[order])
    start, stop = tree.start[tree.leaf], tree.stop[tree.leaf]
    wanted = (recipient_keys - low) / span + start

    def pick(which: Ints) -> Ints:
        places = np.empty(len(which), dtype=np.intp)
        uniforms = rng.random((len(which), 3))
        _near(keys, cumulative, wanted[which], start[which], stop[which], reach, uniforms, places)
        return order[places]

    return pick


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
def _first_from(values: Floats, start: int, stop: int, limit: float) -> int:
    """The first place from `start` whose value is at least `limit`, or else `stop`."""
    while start < stop:
        middle = (start + stop) >> 1
        start, stop = (middle + 1, stop) if values[middle] < limit else (start, middle)
    return start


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
    reach: float,
    uniforms: Floats,
    places: Ints,
) -> None:
    for i in range(len(wanted)):
        start, stop = starts[i], stops[i]
        first = end = _first_from(keys, start, stop, wanted[i])
        if first < stop and keys[first] == wanted[i]:
            first, end = _ties(keys, start, stop, first)
        point = cumulative[first] + uniforms[i, 0] * (cumulative[end] - cumulative[first])
        if end - first < reach:  # too few donors are just like this recipient
            low = max(point - reach, cumulative[start])
            high = min(point + reach, cumulative[stop])
            point = low + uniforms[i, 1] * (high - low)
        place = _first_from(cumulative, start + 1, stop, point) - 1
        first, end = _ties(keys, start, stop, place)
        if end - first > 1:  # the order within a tie means nothing
            point = cumulative[first] + uniforms[i, 2] * (cumulative[end] - cumulative[first])
            place = _first_from(cumulative, first + 1, end, point) - 1
        places[i] = place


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
