"""The default method: match donors along a flexible linear index, within the leaves of a tree.

Each fit draws Bayesian bootstrap weights, so that the whole model varies between imputations.
The index carries the slopes, which a tree's steps would flatten. The tree is grown on what the
index leaves, and so stays small unless the index misses something.
"""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.imputation.methods.donors import Neighbours, Pick
from df_impute.imputation.methods.index import Index, IndexModel, thinned
from df_impute.imputation.methods.pmm import standardised
from df_impute.imputation.methods.rounding import Rounding
from df_impute.imputation.task import Draw, Task
from df_impute.searching import count_below
from df_impute.trees.growing import grow

MIN_LEAF = 10
NEEDED_VARIANCES = 24.0
_MAX_SCORES = 6
_INDEXED_SCORES = 3
_CANDIDATES = 4


def auto(task: Task) -> Draw:
    task = thinned(task)
    if task.has_classes:
        return _classes(task)
    positive = task.y > 0
    if not task.target.spikes_at_zero or not 5 <= positive.sum() < len(positive):
        return _amounts(task)
    model = _bootstrap(task)
    scores = standardised(positive.astype(np.float64))[0]
    pick = _class_picker(task, model, scores)
    amount = _amounts(task.among(positive))
    return lambda which: np.where(positive[pick(which)], amount(which), 0.0)


def _bootstrap(task: Task) -> IndexModel:
    weights = task.rng.standard_exponential(len(task.y))
    if task.within_brackets:
        # Donors are scarce where brackets are common, which would bend the index and its residuals.
        shares = task.target.stands_for[count_below(task.target.support, task.y)]
        weights *= shares / shares.mean()
    return IndexModel(task, weights)


def _classes(task: Task) -> Draw:
    model = _bootstrap(task)
    scores = model.class_scores(_MAX_SCORES)
    pick = _class_picker(task, model, scores)
    return lambda which: task.y[pick(which)]


def _class_picker(task: Task, model: IndexModel, scores: Floats) -> Pick:
    index = model.fit(scores[:_INDEXED_SCORES])
    neighbours = match(task, model.weights, index, scores)
    return _tilted(neighbours, index, scores[:_INDEXED_SCORES] - index.donors, task.rng)


def _tilted(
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
    variances = np.einsum("sd,sd->s", residuals, residuals) / residuals.shape[1]
    slopes = residuals / (variances[:, None] + (0 if step else 0.02))

    def pick(which: Ints) -> Ints:
        donors = neighbours.several(which, _CANDIDATES)
        odds = -np.log(rng.standard_exponential(donors.shape))
        for slope, at_donor, own in zip(slopes, index.donors, index.recipients, strict=True):
            distances = own[which, None] - at_donor[donors]
            odds += slope[donors] * (
                distances - step * np.round(distances / step) if step else distances
            )
        chosen: Ints = donors[np.arange(len(which)), odds.argmax(axis=1)]
        return chosen

    return pick


def _amounts(task: Task) -> Draw:
    """A neighbour's residual on the recipient's own index, rounded to an observed value."""
    model, target = _bootstrap(task), task.target
    logs = target.skewed and task.y.min() > 0 and model.prefers_logs()
    scores, centre, scale = standardised(np.log(task.y) if logs else task.y)
    index = model.fit(scores)
    neighbours = match(task, model.weights, index, scores, spread=True)
    residuals = scores[0] - index.donors[0]
    # A fit flatters its own rows, the more so the more terms it has and the heavier the row.
    flattery = index.n_terms / max(len(residuals) - index.n_terms, 1)
    residuals *= np.sqrt(1 + min(flattery, 1) * model.weights)
    deviation = np.sqrt(residuals @ residuals / len(residuals))
    rounding = Rounding(task, float(deviation), index.n_terms, logs)
    # On a coarse scale, rounding a shift at random would add variance. So shift by whole steps,
    # and tilt for the rest, less the share that so few candidates cannot make up.
    step = target.gap / scale
    coarse = not logs and 0.4 * deviation < step < 4 * deviation
    pick = _tilted(neighbours, index, residuals[None], task.rng, step) if coarse else neighbours

    def draw(which: Ints) -> Floats:
        donors, own = pick(which), index.recipients[0, which]
        values: Floats
        if coarse:
            whole = np.round(steps := (own - index.donors[0, donors]) / step)
            values = task.y[donors] + target.gap * (whole + (steps - whole) / _CANDIDATES)
        else:
            values = centre + scale * (own + residuals[donors])
        values = rounding(np.exp(np.minimum(values, 700)) if logs else values)
        if len(target.heaps):  # a small shift would smear a heap over its neighbours
            close = np.abs(own - index.donors[0, donors]) < deviation / 2
            values = np.where(close & np.isin(task.y[donors], target.heaps), task.y[donors], values)
        return values

    return draw


def match(
    task: Task, weights: Floats, index: Index, scores: Floats, spread: bool = False
) -> Neighbours:
    """Pick neighbours along the index, within the leaves of a tree on the residuals."""
    residuals = scores.copy()
    residuals[: len(index.donors)] -= index.donors
    if spread:  # the tree also looks for changes in the residuals' size
        residuals = np.concatenate((residuals, np.abs(residuals)))
    tree = grow(
        task.features,
        task.predictors.plain,
        task.donors,
        task.recipients,
        residuals,
        weights,
        min_leaf=MIN_LEAF,
        min_variances=NEEDED_VARIANCES + 6 * (len(residuals) - 1) + 16 * spread,
        min_gain=1e-6 * weights.sum() / (np.vdot(residuals * weights, residuals) + 1e-300),
    )
    reach = max(np.sqrt(len(weights)) / 2, 4.0) / len(index.donors)
    if task.within_brackets:
        reach *= 4  # few neighbours share a bracket, and among so few the weights would not vary
    keys = _keys(np.hstack((index.donors, index.recipients)), len(weights) / (2 * reach))
    return Neighbours(tree, keys[: len(weights)], keys[len(weights) :], weights, reach, task.rng)


def _keys(indices: Floats, n_cells: float) -> Floats:
    """Places along a path that winds through the space of the indices, strip by strip."""
    if len(indices) == 1:
        return indices.ravel()
    spreads = indices.std(axis=1) + 1e-9
    side = (spreads.prod() / n_cells) ** (1 / len(spreads))
    z = (indices - indices.mean(axis=1, keepdims=True)) / spreads[:, None]
    places = 0.5 + 0.499 * z / np.sqrt(1.5 + z * z)  # roughly uniform between 0 and 1
    keys: Floats = places[0]
    for place, spread in zip(places[1:], spreads[1:], strict=True):
        n_strips = max(round(min(spread / side, np.sqrt(n_cells))), 1)
        strip = (place * n_strips).astype(np.intp)
        keys = (strip + np.where(strip & 1, 1 - keys, keys)) / n_strips
    return keys
