"""Donors sorted once, so that the neighbours of any later row are found by bisection."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._runtime.compiling import kernel, lean_kernel


class Shelves:
    """Donors by leaf, then in strips along each further index, and last along the first index.

    A leaf or a strip is a stretch of places, and each level sorts within the stretches of the one
    before. Strips hold equal numbers of donors, so no row can land in an empty one.

    Parameters
    ----------
    leaves : (donors,) int
    indices : (indices, donors) float
        The donors must come in a random order, which decides among equal ones.
    reach : float
        A donor is taken from at most this many places away.
    """

    def __init__(self, leaves: Ints, indices: Floats, reach: float) -> None:
        self._reach = reach
        sizes = np.bincount(leaves)
        self._leaf_ends = np.column_stack((sizes.cumsum() - sizes, sizes.cumsum()))
        # (levels, donors): the index at each place, and the ends of the strip that holds the place.
        self._keys = np.empty(indices.shape)
        self._strip_ends = np.empty((*indices.shape, 2), dtype=np.intp)

        spreads = indices.std(axis=1) + 1e-9
        ends = self._leaf_ends[leaves]
        for level in reversed(range(len(indices))):
            self._order = np.lexsort((indices[level], ends[:, 0]))
            self._keys[level] = indices[level, self._order]
            self._strip_ends[level] = _strips(ends[self._order], spreads[: level + 1], reach)
            ends[self._order] = self._strip_ends[level]

    def pick(self, leaves: Ints, indices: Floats, uniforms: Floats) -> Ints:
        """A donor for each of the (rows * tries, indices + 1) `uniforms`."""
        places = _find_places(
            self._keys, self._strip_ends, self._leaf_ends, self._reach, leaves, indices, uniforms
        )
        return self._order[places]


def _strips(ends: Ints, spreads: Floats, reach: float) -> Ints:
    """Cut each stretch along the last of these indices, so that neighbourhoods are about square.

    `ends` and the result are (places, 2): the stretch, and then the strip, that holds each place.
    """
    start = ends[:, 0]
    size = ends[:, 1] - start
    neighbourhoods = np.maximum(size / (2 * reach), 1)
    side = (spreads.prod() / neighbourhoods) ** (1 / len(spreads))
    count = np.rint(np.clip(spreads[-1] / side, 1, np.sqrt(neighbourhoods))).astype(np.intp)
    strip = (np.arange(len(ends)) - start) * count // size
    # The first place of a strip, rounded up.
    return np.column_stack([start - (-each * size // count) for each in (strip, strip + 1)])


@kernel
def _find_places(
    keys: Floats,
    strip_ends: Ints,
    leaf_ends: Ints,
    reach: float,
    leaves: Ints,
    indices: Floats,
    uniforms: Floats,
) -> Ints:
    places = np.empty(len(uniforms), np.intp)
    tries = len(uniforms) // len(leaves)
    for i in range(len(places)):
        row = i // tries
        start = leaf_ends[leaves[row], 0]
        stop = leaf_ends[leaves[row], 1]
        point = 0.0
        ties = 0
        for level in range(len(keys) - 1, -1, -1):
            first = _bisect(keys[level], indices[level, row] - 1e-6, start, stop)
            ties = _bisect(keys[level], indices[level, row] + 1e-6, first, stop) - first
            point = first + uniforms[i, level] * ties
            if level:
                place = min(int(point), stop - 1)
                start = strip_ends[level, place, 0]
                stop = strip_ends[level, place, 1]
        if ties < reach:  # too few donors are just like this row
            point += (2 * uniforms[i, len(keys)] - 1) * min(reach, stop - start)
            # Reflected at the ends, so that every donor is used equally often.
            point = start + abs(point - start)
            point = stop - abs(stop - point)
        places[i] = min(max(int(point), start), stop - 1)
    return places


@lean_kernel
def _bisect(keys: Floats, wanted: float, start: int, stop: int) -> int:
    """The first place in a sorted stretch whose key is not below the wanted one."""
    while start < stop:
        middle = (start + stop) // 2
        if keys[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return start
