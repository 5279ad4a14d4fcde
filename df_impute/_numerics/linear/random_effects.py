"""Random intercepts for clusters, and for predictors with too many levels for dummies."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints


def draw_effects(
    residuals: Floats, levels: Ints, n_levels: int, rng: np.random.Generator
) -> Floats:
    """One posterior draw of each level's effect, under a one-way random effects model.

    The rows have no bootstrap weights. A level's mean would follow its heavy rows, and as these
    donate most, the draws would vary too little within the level.
    """
    counts = np.bincount(levels, minlength=n_levels)
    n_rows = len(levels)
    n_seen = int(np.count_nonzero(counts))
    if n_seen < 2 or n_rows - n_seen < 2:
        return np.zeros(n_levels)

    # The analysis of variance, with the mean square between levels drawn from its posterior.
    mean = residuals.sum() / n_rows
    centred = residuals - mean
    means = np.bincount(levels, centred, n_levels) / np.maximum(counts, 1)
    between = counts @ means**2
    within = max(centred @ centred - between, 0) / (n_rows - n_seen)
    typical_size = (n_rows - counts @ counts / n_rows) / (n_seen - 1)
    variance = (between / rng.chisquare(max(n_seen - 1, 3)) - within) / typical_size
    if variance <= 0:
        return np.zeros(n_levels)

    shrinkage = variance * counts / (variance * counts + within + 1e-300)
    noise = np.sqrt(variance * (1 - shrinkage)) * rng.standard_normal(n_levels)
    return np.asarray(shrinkage * (mean + means) + noise)
