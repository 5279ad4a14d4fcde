"""`numpy.searchsorted`, several times as fast for values in no particular order."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._runtime.compiling import kernel

_BATCH = 256


def count_below(ordered: Floats, values: Floats) -> Ints:
    """How many of the `ordered` float64 numbers lie below each value; 0 for NaN."""
    return search(ordered, np.array(values, dtype=np.float64))


@kernel
def search(ordered: Floats, values: Floats) -> Ints:
    """Many searches advance in step, with no branch, so that none waits for another's loads."""
    counts = np.zeros(len(values), np.intp)
    for start in range(0, len(values), _BATCH):
        wanted = values[start : start + _BATCH]
        found = counts[start : start + _BATCH]
        # Each count lies between found[i] and found[i] + length.
        length = len(ordered)
        while length:
            half = max(length >> 1, 1)
            for i in range(len(wanted)):
                found[i] += half * (ordered[np.uintp(found[i] + half - 1)] < wanted[i])
            length -= half
    return counts
