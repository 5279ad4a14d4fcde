"""Find each recipient's neighbours along an index, within the leaves of a tree."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.default.linear_index import Index
from df_impute._imputation.methods.donors import Neighbours, Pick
from df_impute._imputation.methods.task import Task
from df_impute._numerics.trees.growing import grow
from df_impute._runtime.compiling import kernel

MIN_LEAF = 10
NEEDED_VARIANCES = 24.0
CANDIDATES = 4


def match(
    task: Task, weights: Floats, index: Index, scores: Floats, spread: bool = False
) -> tuple[Neighbours, Floats]:
    """The neighbours, and the residuals on which the tree was grown.

    With `spread`, the tree also looks for changes in the residuals' size.
    """
    outputs, squares, total = _residuals(scores, index.donors, weights, spread)
    tree = grow(
        task.features,
        task.predictors.plain,
        task.donors,
        task.recipients,
        outputs,
        weights,
        min_leaf=MIN_LEAF,
        min_variances=NEEDED_VARIANCES + 6 * (len(outputs) - 1) + 16 * spread,
        min_gain=1e-6 * total / (squares + 1e-300),
    )
    n, n_indices = len(weights), len(index.donors)
    reach = max(n**0.5 / 2, 4.0) / n_indices
    if task.within_brackets:
        reach *= 4  # few neighbours share a bracket, and among so few the weights would not vary
    if task.resampled and spread:
        reach = max(reach, n / 8)  # the likelihood may favour a residual that few neighbours have
    keys, wanted = index.donors[0], index.recipients[0]
    if n_indices > 1:
        path = _winding(np.concatenate((index.donors, index.recipients), axis=1), n / (2 * reach))
        keys, wanted = path[:n], path[n:]
    return Neighbours(tree, keys, wanted, weights, reach, task.rng), outputs[:n_indices]


def tilted(
    neighbours: Neighbours,
    index: Index,
    residuals: Floats,
    rng: np.random.Generator,
    step: float = 0.0,
) -> Pick:
    """Among a few neighbours, favour those whose value is likelier at the recipient's own index.

    This stands in for a shift, which a class cannot take. Without it, recipients at the edge of
    the donors would be drawn toward the middle. Whole multiples of `step` are left to a real shift.
    """
    variances = np.vecdot(residuals, residuals) / residuals.shape[1] + (0 if step else 0.02)

    def pick(which: Ints) -> Ints:
        donors = neighbours.several(which, CANDIDATES)
        clocks = np.log(rng.standard_exponential(donors.shape))
        return _first_to_ring(
            clocks, donors, which, index.donors, index.recipients, residuals, variances, step
        )

    return pick


@kernel
def _first_to_ring(
    clocks: Floats,
    donors: Ints,
    which: Ints,
    at_donors: Floats,
    at_recipients: Floats,
    residuals: Floats,
    variances: Floats,
    step: float,
) -> Ints:
    """Of exponential clocks that run at the donors' odds, each rings first with its own chance.

    `clocks` holds the logarithms of their times at even odds.
    """
    chosen = np.empty(len(which), np.intp)
    for i in range(len(which)):
        best = -np.inf
        for k in range(donors.shape[1]):
            donor, log_odds = donors[i, k], -clocks[i, k]
            for s in range(len(residuals)):
                distance = at_recipients[s, which[i]] - at_donors[s, donor]
                distance -= step * np.rint(distance / step) if step else 0.0
                log_odds += residuals[s, donor] / variances[s] * distance
            if k == 0 or log_odds > best:
                best, chosen[i] = log_odds, donor
    return chosen


@kernel
def _residuals(
    scores: Floats, fitted: Floats, weights: Floats, spread: bool
) -> tuple[Floats, float, float]:
    """The tree's outputs, their weighted sum of squares, and the sum of the weights."""
    outputs = np.empty((len(scores) * (1 + spread), len(weights)))
    squares = total = 0.0
    for s in range(len(outputs)):
        own, total = s % len(scores), 0.0
        for i in range(len(weights)):
            residual = scores[own, i] - (fitted[own, i] if own < len(fitted) else 0.0)
            outputs[s, i] = residual if s == own else abs(residual)
            squares, total = squares + weights[i] * residual * residual, total + weights[i]
    return outputs, squares, total


@kernel
def _winding(indices: Floats, n_cells: float) -> Floats:
    """Places along a path that winds through the space of the indices, strip by strip."""
    n, volume = indices.shape[1], 1.0
    means, spreads, keys = np.empty(len(indices)), np.empty(len(indices)), np.empty(n)
    for s in range(len(indices)):
        total = squares = 0.0
        for i in range(n):
            total, squares = total + indices[s, i], squares + indices[s, i] * indices[s, i]
        means[s] = total / n
        spreads[s] = np.sqrt(max(squares / n - means[s] * means[s], 0.0)) + 1e-9
        volume *= spreads[s]
    side = (volume / n_cells) ** (1 / len(indices))
    for s in range(len(indices)):
        n_strips = max(np.rint(min(spreads[s] / side, np.sqrt(n_cells))), 1.0)
        for i in range(n):
            z = (indices[s, i] - means[s]) / spreads[s]
            place = 0.5 + 0.499 * z / np.sqrt(1.5 + z * z)  # roughly uniform between 0 and 1
            strip = np.floor(place * n_strips)
            along = keys[i] if strip == 2 * np.floor(strip / 2) else 1 - keys[i]
            keys[i] = (strip + along) / n_strips if s else place
    return keys
