"""Round drawn numbers to values that the column can hold."""

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._imputation.methods.task import Target, Task
from df_impute._numerics.searching import search
from df_impute._runtime.compiling import kernel

_BEYOND = "drawn beyond the observed range"
# What clipping at an end may cost the column's mean, in standard errors.
_TOLERATED_BIAS = 0.08


def to_observed(values: Floats, support: Floats, rng: np.random.Generator) -> Floats:
    """One of the two adjacent observed values, at random, so that the mean is kept."""
    return _between(np.array(values, dtype=np.float64), support, rng.random(len(values)))


@kernel
def _between(values: Floats, support: Floats, uniforms: Floats) -> Floats:
    places = search(support, values)
    for i in range(len(values)):
        above = min(places[i], len(support) - 1)
        low, high = support[max(above - 1, 0)], support[above]
        values[i] = high if uniforms[i] * (high - low) < values[i] - low else low
    return values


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
        rounded, (low, high) = to_observed(values, target.support, rng), target.ends
        floor, ceiling = self._limits = self._limits or self._choose_limits(values)
        if floor < low or ceiling > high:
            values = np.clip(values, floor, ceiling)
            beyond = (values < low) | (values > high)
            if count := int(beyond.sum()):
                rounded[beyond] = to_column(values[beyond], target, rng)
                self.task.remarks.setdefault(_BEYOND, count)
        return rounded

    def _choose_limits(self, values: Floats) -> tuple[float, float]:
        target, column, under, over = self.task.target, self.task.target.column, False, False
        floor, ceiling = low, high = target.ends
        if column.low is not None and column.high is not None:
            # Those whose bracket reaches past an end may well lie beyond it.
            rows = self.task.recipients[column.bracketed[self.task.recipients]]
            under = bool((column.low[rows] < low).any())
            over = bool((column.high[rows] > high).any())
        reach, (limited_below, limited_above) = np.inf if self.exact else high - low, target.crowded
        if not limited_below and self._opens(low - values, under):
            smallest = min(low, low / 1e3 if column.decimals is None else 10.0**-column.decimals)
            floor = max(low - reach, smallest if low >= 0 else -np.inf)
        if not limited_above and self._opens(values - high, over):
            ceiling = high + reach
        return floor, ceiling

    def _opens(self, excess: Floats, bracketed: bool) -> bool:
        if self.exact or bracketed:
            return True
        task, beyond = self.task, excess[excess > 0]
        if not self.strong or len(beyond) <= 2:
            return False
        lost = np.minimum(beyond / task.target.spread, 1).sum() * len(task.recipients) / len(excess)
        return bool(lost > _TOLERATED_BIAS * (len(task.donors) + len(task.recipients)) ** 0.5)
