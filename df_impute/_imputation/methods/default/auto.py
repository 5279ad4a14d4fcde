"""The default method: match donors along a flexible linear index, within the leaves of a tree.

Each fit draws Bayesian bootstrap weights, so that the whole model varies between imputations.
The index carries the slopes, which a tree's steps would flatten. The tree keeps apart the groups
that the index misses. A draw is a neighbour's own value, so it has the column's heaps and gaps.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation import tuning
from df_impute._imputation.methods.default.linear_index import IndexModel, standardised
from df_impute._imputation.methods.default.matching import Matching, tree_outputs
from df_impute._imputation.methods.donors import Pick
from df_impute._imputation.methods.rounding import within_reach
from df_impute._imputation.methods.task import Draw, Task
from df_impute._imputation.methods.thinning import thinned
from df_impute._numerics.searching import count_below

_FEWEST_POSITIVE = 5
_LARGEST_LOG_SHIFT = 50.0  # short of overflow


def auto(task: Task) -> Draw:
    """Fit the model that suits the column: of classes, of an amount with zeros, or of an amount."""
    task = thinned(task)
    if task.has_classes:
        return _classes(task)
    positive = task.y > 0
    if task.target.spikes_at_zero and _FEWEST_POSITIVE <= positive.sum() < len(positive):
        return _zero_or_amount(task)
    return _amounts(task)


def donor_picker(model: IndexModel, scores: Floats) -> Pick:
    """Picks donors whose (scores, donors) suit the recipient. The scores are standardised."""
    index = model.fit(scores[: tuning.INDEXED_SCORES])
    residuals = scores.copy()
    residuals[: len(index.donors)] -= index.donors
    # On the scores themselves, a leaf can be pure. No index can give a class the chance 0.
    matching = Matching(model, index, residuals, scores, tuning.SPLIT_VARIANCES)
    return matching.pick


def bootstrap(task: Task) -> IndexModel:
    """A model, not yet fitted, under new Bayesian bootstrap weights."""
    weights = task.rng.standard_exponential(len(task.y))
    if task.within_brackets:
        # Donors are scarce where brackets are common, which would bend the index and its residuals.
        shares = task.target.stands_for[count_below(task.target.support, task.y)]
        weights *= shares / shares.mean()
    return IndexModel(task, weights)


def _classes(task: Task) -> Draw:
    model = bootstrap(task)
    pick = donor_picker(model, model.class_scores(tuning.MOST_SCORES))

    def draw(which: Ints) -> Floats:
        donors = pick(which)
        return task.persisting(task.y[donors], which, donors)

    return draw


def _zero_or_amount(task: Task) -> Draw:
    """Two parts: whether there is any amount, and then how much."""
    positive = task.y > 0
    scores = standardised(positive.astype(np.float64))[0]
    pick = donor_picker(bootstrap(task), scores)
    with_amounts = task.among(positive)
    if task.adjacent is not None:  # whether a zero persists has been decided already
        with_amounts.adjacent = np.where(task.adjacent > 0, task.adjacent, np.nan)
    amount = _amounts(with_amounts)
    return lambda which: np.where(positive[pick(which)], amount(which), 0.0)


def _amounts(task: Task) -> Draw:
    """A neighbour's value, shifted if the recipient's index lies far from the neighbour's."""
    model = bootstrap(task)
    logs = task.target.skewed and task.tame_y.min() > 0 and model.prefers_logs()
    scores, _, scale = standardised(np.log(task.tame_y) if logs else task.tame_y)
    index = model.fit(scores)
    residuals = scores - index.donors
    deviation = float(residuals[0] @ residuals[0] / len(task.y)) ** 0.5 + 1e-9

    # A fit flatters its own rows, the more so the more terms it has and the heavier the row.
    # Moving a donor's index away from its value gives its residual the size of a new row's.
    flattery = min(index.n_terms / max(len(task.y) - index.n_terms, 1), 1.0)
    inflation = np.sqrt(1.0 + flattery * model.weights) - 1
    origins = index.donors - inflation * residuals

    unit = _shift_unit(deviation, gap=0.0 if logs else task.target.gap / scale)
    outputs = tree_outputs(task, scores, residuals, deviation)
    matching = Matching(
        model, index, residuals, outputs, tuning.SPLIT_VARIANCES_OF_AMOUNTS, origins, unit
    )

    def draw(which: Ints) -> Floats:
        donors = matching.pick(which)
        values = task.y[donors]
        # How many whole units of shift lie between each recipient and its donor.
        units = np.rint((index.recipients[0, which] - origins[0, donors]) / unit)
        moved = units.nonzero()[0]
        if len(moved):
            shifts = units[moved] * (unit * scale)
            if logs:
                shifted = values[moved] * np.exp(np.minimum(shifts, _LARGEST_LOG_SHIFT))
            else:
                shifted = values[moved] + shifts
            values[moved] = within_reach(shifted, task)
        return task.persisting(values, which, donors)

    return draw


def _shift_unit(deviation: float, gap: float) -> float:
    """About one residual deviation, in whole steps of the column's scale.

    A value is shifted by whole units only. Smaller shifts would smear heaps, and rounding them
    would add variance. The tilt among the candidates makes up the rest.
    """
    if not 1e-3 * deviation < gap < 4 * deviation:  # no steps to speak of, or an exact relation
        return deviation
    return gap * max(1, round(deviation / gap))
