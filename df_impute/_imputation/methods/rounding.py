"""Round drawn numbers to values that the column can hold."""

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._imputation.methods.task import Target, Task
from df_impute._numerics.searching import search
from df_impute._runtime.compiling import kernel

_BEYOND = "drawn beyond the observed range"


def to_observed(values: Floats, support: Floats, rng: np.random.Generator) -> Floats:
    """One of the two adjacent observed values, at random, so that the mean is kept."""
    return _between(np.array(values, dtype=np.float64), support, rng.random(len(values)))


@kernel
def _between(values: Floats, support: Floats, uniforms: Floats) -> Floats:
    places = search(support, values)
    for i in range(len(values)):
        above = min(places[i], len(support) - 1)
        low = support[max(above - 1, 0)]
        high = support[above]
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
    # Up or down at random, so that the mean is kept.
    return np.floor(values * unit + rng.random(len(values))) / unit


def within_reach(values: Floats, task: Task) -> Floats:
    """Observed values, or new ones past their range as far as `Target.reach` allows."""
    target = task.target
    rounded = to_observed(values, target.support, task.rng)
    if target.reach is None:
        return rounded
    low, high = target.ends
    values = np.clip(values, *target.reach)
    beyond = (values < low) | (values > high)
    count = int(beyond.sum())
    if count:
        rounded[beyond] = to_column(values[beyond], target, task.rng)
        task.remarks.setdefault(_BEYOND, count)
    return rounded
