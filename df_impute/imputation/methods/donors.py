"""Pick donors: from a leaf, or from among the neighbours along an index."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.compiling import kernel
from df_impute.imputation.task import Draw, Task
from df_impute.searching import count_below
from df_impute.trees.growing import Tree

Pick: TypeAlias = Callable[[Ints], Ints]
"""Takes positions among the recipients, and gives a position among the donors for each."""


def any_donor(task: Task) -> Draw:
    """Observed values at random, whatever the predictors say."""
    return lambda which: task.y[task.rng.integers(len(task.y), size=len(which))]


def from_leaves(tree: Tree, weights: Floats, rng: np.random.Generator) -> Pick:
    """A donor from the recipient's leaf, with probability proportional to its weight."""
    cumulative = np.zeros(len(tree.order) + 1)
    weights[tree.order].cumsum(out=cumulative[1:])

    def pick(which: Ints) -> Ints:
        start, stop = tree.start[tree.leaf[which]], tree.stop[tree.leaf[which]]
        points = cumulative[start] + rng.random(len(which)) * (cumulative[stop] - cumulative[start])
        return tree.order[
            np.minimum(np.maximum(count_below(cumulative, points) - 1, start), stop - 1)
        ]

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
        # One sort does it all: a key's whole part is its leaf, and the rest is the place in it.
        keys, wanted = np.empty(len(donor_keys)), np.empty(len(recipient_keys))
        _keys_by_leaf(
            donor_keys,
            recipient_keys,
            tree.order,
            tree.leaf,
            tree.start,
            tree.stop,
            tree.left,
            keys,
            wanted,
        )
        self._order = keys.argsort()
        keys = keys[self._order]
        self._ties, self._cumulative = _ties(keys), np.zeros(len(keys) + 1)
        weights[self._order].cumsum(out=self._cumulative[1:])
        self._guide = np.empty(int(self._cumulative[-1]) + 1, dtype=np.intp)
        self._windows = np.empty((len(wanted), 2))
        _find_windows(
            keys, self._ties, self._cumulative, wanted, count_below(keys, wanted),
            tree.start[tree.leaf], tree.stop[tree.leaf], reach, self._guide, self._windows,
        )  # fmt: skip
        self._rng = rng

    def __call__(self, which: Ints) -> Ints:
        return self.several(which, 1)[:, 0]

    def several(self, which: Ints, count: int) -> Ints:
        """(which, count) donors, one from each equal stretch of the neighbourhood."""
        donors = np.empty((len(which), count), dtype=np.intp)
        uniforms = self._rng.random((len(which), count, 2))
        _within_windows(
            self._order,
            self._ties,
            self._cumulative,
            self._guide,
            self._windows,
            which,
            uniforms,
            donors,
        )
        return donors


def from_nearest(
    donor_keys: Floats, recipient_keys: Floats, count: int, rng: np.random.Generator
) -> Pick:
    """One of the `count` nearest donors. Each recipient breaks ties for itself."""
    order = donor_keys.argsort()
    keys = donor_keys[order]
    ties, above = _ties(keys), count_below(keys, recipient_keys)

    def pick(which: Ints) -> Ints:
        places, uniforms = above[which], rng.random((len(which), 2))
        _nearest(keys, ties, recipient_keys[which], min(count, len(keys)), uniforms, places)
        return order[places]

    return pick


def _ties(keys: Floats) -> Ints:
    """(keys, 2): where the run of equal keys around each place starts and stops."""
    ties = np.empty((len(keys), 2), dtype=np.int32)
    _mark_ties(keys, ties)
    return ties


@kernel
def _mark_ties(keys: Floats, ties: Ints) -> None:
    start, stop = 0, len(keys)
    for up in range(len(keys)):
        down = len(keys) - 1 - up
        ties[up, 0] = start = start if keys[up] == keys[start] else up
        ties[down, 1] = stop = stop if keys[down] == keys[stop - 1] else down + 1


@kernel
def _keys_by_leaf(
    donor_keys: Floats,
    recipient_keys: Floats,
    order: Ints,
    leaf: Ints,
    start: Ints,
    stop: Ints,
    left: Ints,
    keys: Floats,
    wanted: Floats,
) -> None:
    largest = 1e-300
    for key in donor_keys:
        largest = max(largest, abs(key))
    scale = 0.4 / largest
    for node in range(len(left)):
        for i in range(start[node], stop[node] if left[node] < 0 else 0):
            keys[order[i]] = start[node] + min(max(donor_keys[order[i]] * scale, -0.45), 0.45)
    for i in range(len(leaf)):
        wanted[i] = start[leaf[i]] + min(max(recipient_keys[i] * scale, -0.45), 0.45)


@kernel
def _find_windows(
    keys: Floats,
    ties: Ints,
    cumulative: Floats,
    wanted: Floats,
    places: Ints,
    starts: Ints,
    stops: Ints,
    reach: float,
    guide: Ints,
    windows: Floats,
) -> None:
    """Fill each recipient's stretch of weight, and `guide`: the place of each whole weight."""
    place = 0
    for weight in range(len(guide)):
        while place + 1 < len(keys) and cumulative[place + 1] <= weight:
            place += 1
        guide[weight] = place
    for i in range(len(wanted)):
        first = end = places[i]
        if first < stops[i] and keys[first] == wanted[i]:
            end = ties[first, 1]
        low, high = cumulative[first], cumulative[end]
        if end - first < reach:  # too few donors are just like this recipient
            middle = (low + high) / 2
            low, high = (
                max(middle - reach, cumulative[starts[i]]),
                min(middle + reach, cumulative[stops[i]]),
            )
        windows[i, 0], windows[i, 1] = low, high


@kernel
def _within_windows(
    order: Ints,
    ties: Ints,
    cumulative: Floats,
    guide: Ints,
    windows: Floats,
    which: Ints,
    uniforms: Floats,
    donors: Ints,
) -> None:
    last, count = len(order) - 1, donors.shape[1]
    for i in range(len(which)):
        for k in range(count):
            low, high = windows[which[i], 0], windows[which[i], 1]
            point = low + (k + uniforms[i, k, 0]) / count * (high - low)
            for _ in range(2):
                place = guide[int(point)]
                while place < last and cumulative[place + 1] <= point:
                    place += 1
                start, stop = cumulative[ties[place, 0]], cumulative[ties[place, 1]]
                if ties[place, 1] - ties[place, 0] == 1 or (low <= start and stop <= high):
                    break
                # The window cuts through equal keys, whose order means nothing.
                point, low, high = start + uniforms[i, k, 1] * (stop - start), start, stop
            donors[i, k] = order[place]


@kernel
def _nearest(
    keys: Floats, ties: Ints, wanted: Floats, count: int, uniforms: Floats, places: Ints
) -> None:
    """`places` comes in holding the first donor at or above each recipient."""
    for i in range(len(wanted)):
        above = places[i]
        below = place = above - 1
        for _ in range(int(uniforms[i, 0] * count) + 1):
            if above == len(keys) or (
                below >= 0 and wanted[i] - keys[below] < keys[above] - wanted[i]
            ):
                place, below = below, below - 1
            else:
                place, above = above, above + 1
        places[i] = ties[place, 0] + int(uniforms[i, 1] * (ties[place, 1] - ties[place, 0]))
