"""Random effects for clusters, and for predictors with too many levels for dummies."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints


def draw_effects(
    residuals: Floats, levels: Ints, n_levels: int, weights: Floats, rng: np.random.Generator
) -> Floats:
    """One posterior draw of each level's effect, under a one-way random effects model.

    `weights` are Bayesian bootstrap weights, or all ones.
    """
    counts = np.bincount(levels, minlength=n_levels)
    seen, n = int(np.count_nonzero(counts)), len(levels)
    if seen < 2 or n - seen < 2:
        return np.zeros(n_levels)
    centred = residuals - residuals.mean()
    between = (np.bincount(levels, centred, n_levels) ** 2 / np.maximum(counts, 1)).sum()
    within = max(centred @ centred - between, 0) / (n - seen)
    typical_size = (n - counts @ counts / n) / (seen - 1)
    variance = (between / rng.chisquare(max(seen - 1, 3)) - within) / typical_size
    if variance <= 0:
        return np.zeros(n_levels)
    shrinkage = variance * counts / (variance * counts + within + 1e-300)
    totals = np.bincount(levels, weights, n_levels)
    means = np.bincount(levels, weights * residuals, n_levels) / (totals + 1e-300)
    # Bootstrap weights already vary each mean, so only the rest of the posterior variance is added.
    rest = (1 - shrinkage) if weights.min() == weights.max() else (1 - shrinkage) ** 2
    effects: Floats = shrinkage * means + np.sqrt(variance * rest) * rng.standard_normal(n_levels)
    return effects
