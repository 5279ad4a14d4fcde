"""The default method: match donors along a flexible linear index, within the leaves of a tree.

Each fit draws Bayesian bootstrap weights, so that the whole model varies between imputations.
The index carries the slopes, which a tree's steps would flatten. The tree is grown on what the
index leaves, and so stays small unless the index misses something.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.default.linear_index import IndexModel, standardised
from df_impute._imputation.methods.default.matching import CANDIDATES, match, tilted
from df_impute._imputation.methods.donors import Pick
from df_impute._imputation.methods.rounding import Rounding
from df_impute._imputation.methods.task import Draw, Task
from df_impute._imputation.methods.thinning import thinned
from df_impute._numerics.searching import count_below

_MAX_SCORES = 6
_INDEXED_SCORES = 3


def auto(task: Task) -> Draw:
    task = thinned(task)
    if task.has_classes:
        return _classes(task)
    if not task.target.spikes_at_zero:
        return _amounts(task)
    positive = task.y > 0
    if not 5 <= positive.sum() < len(positive):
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
    neighbours, residuals = match(task, model.weights, index, scores)
    return tilted(neighbours, index, residuals, task.rng)


def _amounts(task: Task) -> Draw:
    """A neighbour's residual on the recipient's own index, rounded to an observed value."""
    model, target = _bootstrap(task), task.target
    logs = target.skewed and task.tame_y.min() > 0 and model.prefers_logs()
    scores, centre, scale = standardised(np.log(task.tame_y) if logs else task.tame_y)
    index = model.fit(scores)
    neighbours, raw = match(task, model.weights, index, scores, spread=True)
    at_donors, at_recipients, n = index.donors[0], index.recipients[0], len(task.y)
    # A fit flatters its own rows, the more so the more terms it has and the heavier the row.
    flattery = index.n_terms / max(n - index.n_terms, 1)
    residuals = raw[0] * np.sqrt(1.0 + min(flattery, 1.0) * model.weights)
    deviation = float(residuals @ residuals / n) ** 0.5
    rounding = Rounding(task, deviation, index.n_terms, logs)
    # On a coarse scale, rounding a shift at random would add variance. So shift by whole steps,
    # and tilt for the rest, less the share that so few candidates cannot make up.
    step = target.gap / scale
    coarse = not logs and 0.4 * deviation < step < 4 * deviation
    pick = tilted(neighbours, index, residuals[None], task.rng, step) if coarse else neighbours

    def draw(which: Ints) -> Floats:
        donors, own = pick(which), at_recipients[which]
        values: Floats
        if coarse:
            whole = np.rint(steps := (own - at_donors[donors]) / step)
            values = task.y[donors] + target.gap * (whole + (steps - whole) / CANDIDATES)
        else:
            values = centre + scale * (own + residuals[donors])
        values = rounding(np.exp(np.minimum(values, 700)) if logs else values)
        if len(target.heaps):  # a small shift would smear a heap over its neighbours
            close = np.abs(own - at_donors[donors]) < deviation / 2
            heaped = (task.y[donors] == target.heaps[:, None]).any(axis=0)
            values = np.where(close & heaped, task.y[donors], values)
        if task.tame_y is not task.y:
            values = np.where(task.tame_y[donors] == task.y[donors], values, task.y[donors])
        return values

    return draw
