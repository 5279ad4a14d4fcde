"""Give each row its best class, subject to each class getting its expected number of rows."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints

_SOFTNESS = (0.05, 0.015, 0.004)
_ROUNDS = 60


def quotas(probabilities: Floats) -> Ints:
    """The expected counts, as whole numbers that add up to the rows."""
    expected = probabilities.sum(axis=0) * len(probabilities) / probabilities.sum()
    counts: Ints = expected.astype(np.intp)
    counts[np.argsort(counts - expected, kind="stable")[: len(probabilities) - counts.sum()]] += 1
    return counts


def assign(merit: Floats, counts: Ints, rng: np.random.Generator) -> Ints:
    """Classes with exactly these counts, and nearly the highest total of (rows, classes) merit.

    This is a transport problem. Its solution puts a price on each class and lets every row choose.
    Sinkhorn's iteration finds the prices, in a time that grows with the rows and no faster.
    """
    wanted = np.flatnonzero(counts)
    merit, counts = merit[:, wanted].astype(np.float64), counts[wanted]
    merit -= merit.max(axis=1, keepdims=True)
    merit /= -merit.min() or 1
    for softness in _SOFTNESS:
        appeal = np.exp((merit - merit.max(axis=1, keepdims=True)) / softness)
        factors = np.ones(len(counts))
        for _ in range(_ROUNDS):
            factors = counts / ((1 / (appeal @ factors)) @ appeal)
        merit += softness * np.log(factors)
    merit += _SOFTNESS[-1] * rng.gumbel(size=merit.shape)  # rows that are alike must part
    chosen = merit.argmax(axis=1)
    # A few rows too many or too few are left. Move those that lose least by it.
    while (surplus := np.bincount(chosen, minlength=len(counts)) - counts).any():
        full, short = surplus.argmax(), surplus.argmin()
        members = np.flatnonzero(chosen == full)
        keenest = np.argsort(merit[members, full] - merit[members, short])
        chosen[members[keenest[: min(surplus[full], -surplus[short])]]] = short
    return np.asarray(wanted[chosen])
