"""Round drawn numbers to values that the column can hold."""

import numpy as np

from df_impute.arrays import Floats
from df_impute.imputation.methods.index import Index
from df_impute.imputation.task import Target, Task

_BEYOND = "drawn beyond the observed range, like the predictors"


def to_observed(values: Floats, support: Floats, rng: np.random.Generator) -> Floats:
    """One of the two adjacent observed values, at random, so that the mean is kept."""
    above = np.minimum(np.searchsorted(support, values), len(support) - 1)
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
    """Rounds to observed values, except at an end where many recipients outrun every donor."""

    def __init__(self, task: Task, index: Index) -> None:
        self.task = task
        support, counts = task.target.support, task.target.counts
        self.low, self.high = support[0], support[-1]
        donors, recipients = index.donors[0], index.recipients[0]
        many = max(0.02 * len(recipients), 5 + 3 * len(recipients) / len(donors))
        # A crowd at an end marks a true limit, such as the top of a scale.
        is_open = counts[[0, -1]] <= max(0.02 * counts.sum(), 2)
        if is_open[0] and (recipients < donors.min()).sum() > many:
            self.low = self.low / 1e3 if self.low >= 0 else -np.inf
        if is_open[1] and (recipients > donors.max()).sum() > many:
            self.high = np.inf

    def __call__(self, values: Floats) -> Floats:
        target, rng = self.task.target, self.task.rng
        rounded = to_observed(values, target.support, rng)
        if self.low < target.support[0] or self.high > target.support[-1]:
            values = np.clip(values, self.low, self.high)
            beyond = (values < target.support[0]) | (values > target.support[-1])
            rounded[beyond] = to_column(values[beyond], target, rng)
            self.task.remarks.setdefault(_BEYOND, int(beyond.sum()))
        return rounded
