"""Round drawn numbers to values that the column can hold."""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.imputation.task import Target, Task
from df_impute.searching import count_below

_BEYOND = "drawn beyond the observed range"
# What clipping at an end may cost the column's mean, in standard errors.
_TOLERATED_BIAS = 0.08


def to_observed(values: Floats, support: Floats, rng: np.random.Generator) -> Floats:
    """One of the two adjacent observed values, at random, so that the mean is kept."""
    above = np.minimum(count_below(support, values), len(support) - 1)
    low, high = support[np.maximum(above - 1, 0)], support[above]
    return np.where(rng.random(len(values)) * (high - low) < values - low, high, low)


def to_column(values: Floats, target: Target, rng: np.random.Generator) -> Floats:
    """Numbers with as many decimals as the observed ones, if the column can hold new numbers."""
    column = target.column
    if not column.takes_new_numbers:
        return to_observed(values, target.support, rng)
    if column.decimals is None:
        return values
    unit = 10.0**column.decimals
    return np.floor(values * unit + rng.random(len(values))) / unit


class Rounding:
    """Rounds to observed values, except at an end of their range where that would distort.

    Only a model that fits well, on many donors, is trusted past an end. `deviation` is that of its
    residuals, in units of the column's own.
    """

    def __init__(self, task: Task, deviation: float, n_terms: int, logs: bool) -> None:
        self.task = task
        donors = len(task.donors)
        founded = donors >= max(50, 4 * n_terms, len(task.recipients) / 4)
        self.exact = founded and deviation < 0.05
        # On logs, a slight misfit at an end would be blown up.
        self.strong = founded and deviation < 0.7 and not logs
        self._limits: tuple[float, float] | None = None

    def __call__(self, values: Floats) -> Floats:
        target, rng = self.task.target, self.task.rng
        rounded = to_observed(values, target.support, rng)
        low, high = self._limits = self._limits or self._choose_limits(values)
        if low < target.support[0] or high > target.support[-1]:
            values = np.clip(values, low, high)
            beyond = (values < target.support[0]) | (values > target.support[-1])
            rounded[beyond] = to_column(values[beyond], target, rng)
            if beyond.any():
                self.task.remarks.setdefault(_BEYOND, int(beyond.sum()))
        return rounded

    def _choose_limits(self, values: Floats) -> tuple[float, float]:
        target, rows = self.task.target, self.task.recipients
        column, low, high = target.column, target.support[0], target.support[-1]
        # Those whose bracket reaches past an end may well lie beyond it.
        bracketed = rows[column.bracketed[rows]]
        under = column.low is not None and bool((column.low[bracketed] < low).any())
        over = column.high is not None and bool((column.high[bracketed] > high).any())
        reach = np.inf if self.exact else high - low
        smallest = min(low, low / 1e3 if column.decimals is None else 10.0**-column.decimals)
        floor = max(low - reach, smallest if low >= 0 else -np.inf)
        return (
            floor if self._opens(low - values, target.counts[:2], under) else low,
            high + reach if self._opens(values - high, target.counts[:-3:-1], over) else high,
        )

    def _opens(self, excess: Floats, outermost: Ints, bracketed: bool) -> bool:
        """`outermost` counts the observed value at this end, and the one next to it."""
        if not (self.exact or self.strong or bracketed):
            return False
        task, beyond = self.task, excess[excess > 0]
        # A crowd at an end marks a true limit, such as the top of a scale or a top code.
        if outermost[0] > max(min(0.02 * task.target.counts.sum(), outermost[-1]), 3):
            return False
        lost = np.minimum(beyond / task.target.spread, 1).sum() * len(task.recipients) / len(excess)
        tolerated = _TOLERATED_BIAS * (len(task.donors) + len(task.recipients)) ** 0.5
        return bool(self.exact or bracketed or (len(beyond) > 2 and lost > tolerated))
