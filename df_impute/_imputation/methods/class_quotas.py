"""Give each row its best class, subject to each class getting its expected number of rows."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints

_SOFTNESS = (0.05, 0.015, 0.004)  # falling temperatures of the softmax; merits span 1
_ROUNDS = 60  # at each


def quotas(probabilities: Floats) -> Ints:
    """The expected counts, as whole numbers that add up to the rows."""
    expected = probabilities.sum(axis=0) * len(probabilities) / probabilities.sum()
    counts: Ints = expected.astype(np.intp)
    # The rows that rounding down leaves over go to the classes with the largest remainders.
    left_over = len(probabilities) - counts.sum()
    by_remainder = np.argsort(counts - expected, kind="stable")
    counts[by_remainder[:left_over]] += 1
    return counts


def assign(merit: Floats, counts: Ints, rng: np.random.Generator) -> Ints:
    """Classes with exactly these counts, and nearly the highest total of (rows, classes) merit.

    This is a transport problem. Its solution puts a price on each class and lets every row choose.
    Sinkhorn's iteration finds the prices, in a time that grows with the rows and no faster.
    """
    wanted = np.flatnonzero(counts)
    merit = merit[:, wanted].astype(np.float64)
    counts = counts[wanted]
    merit -= merit.max(axis=1, keepdims=True)
    merit /= -merit.min() or 1

    for softness in _SOFTNESS:
        appeal = np.exp((merit - merit.max(axis=1, keepdims=True)) / softness)
        factors = np.ones(len(counts))
        for _ in range(_ROUNDS):  # scale the rows to sum to 1, and the classes to their counts
            row_factors = 1 / (appeal @ factors)
            factors = counts / (row_factors @ appeal)
        merit += softness * np.log(factors)
    merit += _SOFTNESS[-1] * rng.gumbel(size=merit.shape)  # rows that are alike must part
    chosen = merit.argmax(axis=1)

    # A few rows too many or too few are left. Move those that lose least by it.
    while True:
        surplus = np.bincount(chosen, minlength=len(counts)) - counts
        if not surplus.any():
            return np.asarray(wanted[chosen])
        full = surplus.argmax()
        short = surplus.argmin()
        members = np.flatnonzero(chosen == full)
        keenest = np.argsort(merit[members, full] - merit[members, short])
        n_moved = min(surplus[full], -surplus[short])
        chosen[members[keenest[:n_moved]]] = short
