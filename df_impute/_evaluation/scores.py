"""How far imputed values are from true ones. Classes are positions from 0 up."""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints


class DParts(NamedTuple):
    """``d = hypot(error_rate, relative_cost)``. The rows of `costs` are the true classes."""

    d: float
    error_rate: float
    relative_cost: float
    costs: Floats


def transitions(true: Ints, predicted: Ints, n_classes: int) -> Ints:
    """(true, predicted) counts. `predicted` may hold one line for each imputation."""
    pairs = (true * n_classes + predicted).ravel()
    return np.bincount(pairs, minlength=n_classes**2).reshape(n_classes, n_classes)


def d_parts(counts: Ints, costs: Floats) -> DParts:
    """From (true, predicted) counts, and the cost of each such pair."""
    error_rate = float(1 - np.trace(counts) / counts.sum())
    worst = counts.sum(axis=1) @ costs.max(axis=1)
    relative_cost = float((counts * costs).sum() / worst) if worst else 0.0
    return DParts(float(np.hypot(error_rate, relative_cost)), error_rate, relative_cost, costs)


def share_gaps(true: Ints, predicted: Ints, weights: Floats | None = None) -> Floats:
    """Each class's predicted share minus its true share."""
    n_classes = max(true.max(), predicted.max()) + 1
    before = np.bincount(true, weights, n_classes)
    after = np.bincount(predicted, weights, n_classes)
    return np.asarray(after / after.sum() - before / before.sum())


def crps(true: Floats, draws: Floats) -> float:
    """The continuous ranked probability score of (m, n) draws, unbiased for any m (Ferro, 2014).

    On class positions it is the ranked probability score.
    """
    m = len(draws)
    # Sorted, the sum of all differences between pairs is a weighted sum of the draws.
    half_spread = (2 * np.arange(m) - m + 1) @ np.sort(draws, axis=0) / max(m * (m - 1), 1)
    return float(np.mean(np.abs(draws - true).mean(axis=0) - half_spread))


def distances(true: Floats, imputed: Floats, weights: Floats | None = None) -> tuple[float, float]:
    """The largest gap between the two distribution functions, and the area between them."""
    shares = [np.ones(len(x)) if weights is None else weights for x in (true, imputed)]
    points, places = np.unique(np.concatenate((true, imputed)), return_inverse=True)
    # True values step the gap up, and imputed ones step it down.
    steps = np.concatenate((shares[0] / shares[0].sum(), -shares[1] / shares[1].sum()))
    gaps = np.abs(np.cumsum(np.bincount(places, steps)))[:-1]
    return float(gaps.max(initial=0)), float(gaps @ np.diff(points))
