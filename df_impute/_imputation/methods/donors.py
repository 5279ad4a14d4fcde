"""Pick donors: from a leaf, or from among the neighbours along an index."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.task import Draw, Task
from df_impute._numerics.searching import count_below, search
from df_impute._numerics.trees.growing import Tree
from df_impute._runtime.compiling import kernel, lean_kernel

# Within a leaf, keys are scaled to lie this far from a whole number at most. A recipient may lie
# a little beyond all donors, and still short of the halfway mark to the next leaf.
_DONOR_SPAN = 0.4
_RECIPIENT_SPAN = 0.45

Pick: TypeAlias = Callable[[Ints], Ints]
"""Takes positions among the recipients, and gives a position among the donors for each."""


def any_donor(task: Task) -> Draw:
    """Observed values at random, whatever the predictors say."""
    return lambda which: task.y[task.rng.integers(len(task.y), size=len(which))]


def from_leaves(tree: Tree, rng: np.random.Generator) -> Pick:
    """A donor from the recipient's leaf, under Bayesian bootstrap weights."""
    # Exponential weights, laid end to end: a donor is picked if a uniform point falls on its own.
    cumulative = rng.standard_exponential(len(tree.order) + 1).cumsum()

    def pick(which: Ints) -> Ints:
        start = tree.start[tree.leaf[which]]
        stop = tree.stop[tree.leaf[which]]
        points = cumulative[start] + rng.random(len(which)) * (cumulative[stop] - cumulative[start])
        places = count_below(cumulative, points) - 1
        places = np.minimum(np.maximum(places, start), stop - 1)  # rounding must not leave the leaf
        return tree.order[places]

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
        keys, wanted = _keys_by_leaf(
            donor_keys, recipient_keys, tree.order, tree.leaf, tree.start, tree.stop, tree.left
        )
        self.order = keys.argsort()
        self._rng = rng
        self._line = _find_windows(
            keys, self.order, weights, wanted, tree.leaf, tree.start, tree.stop, reach
        )

    def __call__(self, which: Ints) -> Ints:
        return self.several(which, 1).ravel()

    def several(self, which: Ints, count: int) -> Ints:
        """(which, count) donors, one from each equal stretch of the neighbourhood."""
        uniforms = self._rng.random((len(which), count, 2))
        return _within_windows(self.order, *self._line, which, uniforms)


def from_nearest(
    donor_keys: Floats, recipient_keys: Floats, count: int, rng: np.random.Generator
) -> Pick:
    """One of the `count` nearest donors. Each recipient breaks ties for itself."""
    order = donor_keys.argsort()
    keys = donor_keys[order]
    ties = _ties(keys)
    above = count_below(keys, recipient_keys)

    def pick(which: Ints) -> Ints:
        places = above[which]
        uniforms = rng.random((len(which), 2))
        _nearest(keys, ties, recipient_keys[which], min(count, len(keys)), uniforms, places)
        return order[places]

    return pick


@kernel
def _ties(keys: Floats) -> Ints:
    """(keys, 2): where the run of equal keys around each place starts and stops."""
    ties = np.empty((len(keys), 2), np.int32)
    last = len(keys) - 1
    start = 0
    stop = len(keys)
    for up in range(len(keys)):
        down = last - up
        if keys[up] != keys[max(up - 1, 0)]:
            start = up
        if keys[down] != keys[min(down + 1, last)]:
            stop = down + 1
        ties[up, 0] = start
        ties[down, 1] = stop
    return ties


@kernel
def _keys_by_leaf(
    donor_keys: Floats,
    recipient_keys: Floats,
    order: Ints,
    leaf: Ints,
    start: Ints,
    stop: Ints,
    left: Ints,
) -> tuple[Floats, Floats]:
    """(donors,) and (recipients,) keys: the `start` of the row's leaf, plus its own key, shrunk."""
    keys = np.empty(len(donor_keys))
    wanted = np.empty(len(leaf))
    largest = 1e-300
    for i in range(len(keys)):
        largest = max(largest, abs(donor_keys[i]))
    scale = _DONOR_SPAN / largest
    for node in range(len(left)):
        if left[node] >= 0:  # not a leaf
            continue
        for i in range(start[node], stop[node]):
            donor = np.uintp(order[np.uintp(i)])
            within = min(max(donor_keys[donor] * scale, -_RECIPIENT_SPAN), _RECIPIENT_SPAN)
            keys[donor] = start[node] + within
    for i in range(len(leaf)):
        within = min(max(recipient_keys[i] * scale, -_RECIPIENT_SPAN), _RECIPIENT_SPAN)
        wanted[i] = start[leaf[i]] + within
    return keys, wanted


@kernel
def _find_windows(
    unsorted: Floats,
    order: Ints,
    weights: Floats,
    wanted: Floats,
    leaf: Ints,
    start: Ints,
    stop: Ints,
    reach: float,
) -> tuple[Ints, Floats, Ints, Floats]:
    """Lay the donors' weights end to end, and find each recipient's stretch of them.

    Returns the ties, the weight before each place, the place of each whole weight, and the
    (recipients, 2) stretches.
    """
    keys = np.empty(len(order))
    cumulative = np.empty(len(order) + 1)
    total = 0.0
    for place in range(len(order)):
        donor = np.uintp(order[place])
        keys[place] = unsorted[donor]
        cumulative[place] = total
        total += weights[donor]
    cumulative[-1] = total

    # A guide table: a search for the donor at some weight starts from that weight's whole part.
    guide = np.zeros(int(total) + 2, np.intp)
    place = 0
    for own in range(len(order)):  # two passes with no branch beat one that hunts for each weight
        guide[np.uintp(np.ceil(cumulative[own]))] = own
    for weight in range(len(guide)):
        place = max(place, guide[weight])
        guide[weight] = place

    ties = _ties(keys)
    places = search(keys, wanted)
    windows = np.empty((len(wanted), 2))
    for i in range(len(wanted)):
        # The donors at places first to end have this recipient's very key.
        first = end = places[i]
        if first < stop[leaf[i]] and keys[first] == wanted[i]:
            end = ties[first, 1]
        low = cumulative[first]
        high = cumulative[end]
        if end - first < reach:  # too few donors are just like this recipient
            middle = (low + high) / 2
            low = max(middle - reach, cumulative[start[leaf[i]]])
            high = min(middle + reach, cumulative[stop[leaf[i]]])
        windows[i, 0] = low
        windows[i, 1] = high
    return ties, cumulative, guide, windows


@kernel
def _within_windows(
    order: Ints,
    ties: Ints,
    cumulative: Floats,
    guide: Ints,
    windows: Floats,
    which: Ints,
    uniforms: Floats,
) -> Ints:
    """(which, count) donors. `uniforms` is (which, count, 2): for the point, and to break a tie."""
    last = len(order) - 1
    count = uniforms.shape[1]
    donors = np.empty((len(which), count), np.intp)
    for i in range(len(which)):
        for k in range(count):
            low = windows[np.uintp(which[i]), 0]
            high = windows[np.uintp(which[i]), 1]
            point = low + (k + uniforms[i, k, 0]) / count * (high - low)
            for _ in range(2):  # a second time only if the first point lands among ties
                place = guide[np.uintp(point)]
                for _ in range(2):  # steps that are usually needed, taken without a branch
                    place += (place < last) & (cumulative[np.uintp(place + 1)] <= point)
                while place < last and cumulative[np.uintp(place + 1)] <= point:
                    place += 1
                first = ties[np.uintp(place), 0]
                end = ties[np.uintp(place), 1]
                start = cumulative[np.uintp(first)]
                stop = cumulative[np.uintp(end)]
                if end - first == 1 or (low <= start and stop <= high):
                    break
                # The window cuts through equal keys, whose order means nothing.
                point = start + uniforms[i, k, 1] * (stop - start)
                low = start
                high = stop
            donors[i, k] = order[np.uintp(place)]
    return donors


@lean_kernel
def _nearest(
    keys: Floats, ties: Ints, wanted: Floats, count: int, uniforms: Floats, places: Ints
) -> None:
    """Fill `places` with one of the `count` nearest of the sorted `keys` to each that is `wanted`.

    `places` comes in holding the first donor at or above each recipient. `uniforms` is
    (recipients, 2): for the rank of the neighbour, and to break a tie.
    """
    for i in range(len(wanted)):
        above = places[i]
        below = place = above - 1
        # Walk outward, always to the nearer side, for a random number of steps.
        for _ in range(int(uniforms[i, 0] * count) + 1):
            if above == len(keys) or (
                below >= 0 and wanted[i] - keys[below] < keys[above] - wanted[i]
            ):
                place = below
                below = below - 1
            else:
                place = above
                above = above + 1
        n_tied = ties[place, 1] - ties[place, 0]
        places[i] = ties[place, 0] + int(uniforms[i, 1] * n_tied)
