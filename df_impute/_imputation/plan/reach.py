"""How far past the observed range a column may be drawn.

Draws that stay within the range are biased if the recipients lie beyond the donors. Draws that
follow a model anywhere can be absurd. So the limits are set once, from observed values alone: no
extrapolated draw can widen them.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation import tuning
from df_impute._imputation.methods.task import Predictors, Target, Task
from df_impute._numerics.binning import Features
from df_impute._numerics.linear.ridge import Ridge
from df_impute._numerics.linear.term_table import matrix


def reach_of(
    target: Target, observed: Features, predictors: Predictors, recipients: Ints
) -> tuple[float, float] | None:
    """The least and greatest draw, or None if these are the observed ones."""
    donors = np.flatnonzero(target.teaches)
    if target.has_classes or len(donors) < tuning.ENOUGH_DONORS or not len(recipients):
        return None
    rng = np.random.default_rng(0)
    task = Task(target, target.seen, donors, recipients, observed, predictors, rng)
    below, above = _excesses(task)
    if not below and not above:
        return None

    low, high = target.ends
    limited_below, limited_above = target.crowded
    # At most one more observed range on each side, and nothing past an end that is a true limit.
    floor = low if limited_below else low - min(below, high - low)
    ceiling = high if limited_above else high + min(above, high - low)
    if low >= 0:  # an amount keeps its sign
        decimals = target.column.decimals
        smallest = low / 1e3 if decimals is None else 10.0**-decimals
        floor = max(floor, min(low, smallest))
    return floor, ceiling


def _excesses(task: Task) -> tuple[float, float]:
    """How far a regression puts the recipients below, and above, all the donors."""
    few = task.sample(tuning.BASE_DONORS)
    y = (task.tame_y[few] - task.tame_y.mean()) / task.target.spread
    terms = task.design.terms
    numbers = task.features.numbers
    ridge = Ridge(terms, numbers, task.donors[few], np.ones(len(y)))
    coefficients = ridge.solve(y[None])
    residuals = y - ridge.fitted(coefficients)[0]
    deviation = float(residuals @ residuals / max(len(y) - len(terms), 1)) ** 0.5
    at_donors = ridge.predict(coefficients, task.donors)[0]
    at_recipients = ridge.predict(coefficients, task.recipients)[0]

    # If holes fell at random, the outermost j rows would all be recipients with chance share ** j.
    share = len(task.recipients) / (len(task.recipients) + len(task.donors))
    needed = np.log(tuning.REACH_CHANCE) / np.log(share)
    needed = int(needed * min(deviation / tuning.NEARLY_EXACT, 1))

    def clear_excess(beyond: Floats) -> float:
        """In the column's units, from how far each of the (recipients,) lies past the donors."""
        outside = np.flatnonzero(beyond > 0)
        if len(outside) <= needed:
            return 0.0
        # The standard errors of the predictions.
        whitened = np.linalg.solve(ridge.root, matrix(terms, numbers, task.recipients[outside]))
        errors = deviation * np.linalg.norm(whitened, axis=0)
        clear = np.sort(beyond[outside] - tuning.REACH_ERRORS * errors)[::-1]
        # A lone far recipient must not set the limit.
        supported = min(clear[0], tuning.REACH_FACTOR * clear[needed])
        return max(float(supported), 0.0) * task.target.spread

    def likely_excess(beyond: Floats) -> float:
        """A small sample can show nothing clearly, and yet clipping may flatten its slopes."""
        lost = np.maximum(beyond, 0).sum() / np.sqrt(len(task.donors) + len(beyond))
        if deviation > tuning.STRONG_FIT or lost < tuning.TOLERATED_BIAS:
            return 0.0
        furthest = (beyond.max() + deviation) * task.target.spread
        return min(float(furthest), tuning.SHORT_REACH * float(np.ptp(task.tame_y)))

    below = at_donors.min() - at_recipients
    above = at_recipients - at_donors.max()
    return (
        max(clear_excess(below), likely_excess(below)),
        max(clear_excess(above), likely_excess(above)),
    )


def tail_end(amounts: Floats, start: float, n_beyond: int) -> float:
    """About the largest of `n_beyond` values that are only known to lie above `start`.

    The tail is taken to be exponential, with the spacing of the largest known amounts. Pass logs
    for a skewed column, whose tail is then Pareto.
    """
    n_known = int(np.ceil(tuning.TAIL_SHARE * (len(amounts) + n_beyond)))
    if len(amounts) <= n_known:
        return np.inf
    top = np.sort(amounts)[-n_known - 1 :]
    # The maximum likelihood estimate, in which each unknown value counts up to `start`.
    exposure = (top - top[0]).sum() + n_beyond * max(start - top[0], 0)
    if exposure <= 0:
        return np.inf
    # The largest of n such values passes this end about one time in four.
    return max(float(start + exposure / n_known * np.log(3 * max(n_beyond, 1))), float(top[-1]))
