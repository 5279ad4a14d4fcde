"""Judge from their traces whether the chains have forgotten their starting values.

A run has few sweeps, so R-hat is noisy, and a fixed threshold would cry wolf on any wide frame.
The verdict comes from two tests instead, which share their error rate among all the columns.
"""

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Mask
from df_impute._imputation.run import Run
from df_impute.errors import few, warn

FEWEST_SWEEPS = 3
_FALSE_ALARMS = 0.002
_FEWEST_CELLS = 10
# A chain may keep this correlation with its start after all its sweeps.
_MEMORY = 0.05
_TRACED_CELLS, _TRACED_ROWS = 100_000, 2000


def associations(numbers: Floats) -> Floats:
    """For each row of (features, rows), the sum of its squared correlations with the others.

    Random starting values have the right mean and spread. What they lack, and what a slow chain
    is slow to build up, is their relation to the other columns.
    """
    step = 1 + numbers.shape[1] // max(_TRACED_CELLS // max(len(numbers), 1), _TRACED_ROWS)
    x = np.array(numbers[:, ::step])
    x[np.isnan(x)] = 0
    x -= x.sum(axis=1, keepdims=True) / x.shape[1]
    products = (x @ x.T).astype(np.float64)
    squares = products.diagonal() + 1e-12
    products.flat[:: len(x) + 1] = 0
    return products**2 @ (1 / squares) / squares


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    """Of the values that are not NaN."""
    values = values[values == values]
    if not len(values):
        return np.nan, np.nan
    values -= (mean := float(values.sum()) / len(values))
    return mean, float(values @ values / len(values)) ** 0.5


def later_sweeps(traces: Floats) -> Floats:
    """What R-hat is computed on: the second half of a long run, and most of a short one."""
    sweeps = traces.shape[1]
    return traces[:, -max(sweeps // 2, min(sweeps - 1, 8), 4) :]


def unmixed(run: Run) -> list[str]:
    """The columns whose chains still drift together, or barely move."""
    if len(run.chains) < 2 or run.sweeps < FEWEST_SWEEPS:
        return []
    names = [name for name in run.iterated if len(run.rows[name]) >= _FEWEST_CELLS]
    # Cells that are copied, as from a person's other waves, are the same in every chain.
    names = [name for name in names if np.ptp(run.traces(name)[:, :, 0]) != 0]
    if not names:
        return []
    traces = np.stack([run.traces(name) for name in names], axis=2)
    level = _FALSE_ALARMS / (2 * traces[0, 0].size)
    with np.errstate(divide="ignore", invalid="ignore"):
        suspect = _drifting(traces, level) | _stuck(traces, level)
    return [name for name, flags in zip(names, suspect, strict=True) if flags.any()]


def warn_if_unmixed(run: Run) -> None:
    if names := unmixed(run):
        warn(
            f"The chains have not mixed for {few(names)} after {run.sweeps} sweeps, so estimates "
            "may be biased and intervals too narrow. Look at imputed.plot.traces(), and go on "
            f"with imputed = imputed.resume({3 * run.sweeps})."
        )


def _drifting(traces: Floats, level: float) -> Mask:
    """The last sweeps moved all chains one way, by more than the chains differ: a t-test."""
    m, sweeps = traces.shape[:2]
    moves = traces[:, -1] - traces[:, -1 - max(sweeps // 4, 1)]
    drift = np.abs(moves.mean(axis=0))
    chance = 2 * special.stdtr(m - 1, -drift / moves.std(axis=0, ddof=1) * np.sqrt(m))
    # Few cells make a trace so coarse that all moves can be equal by chance.
    real = (drift > traces[:, -1].std(axis=0, ddof=1)) & (moves.std(axis=0) > 1e-6 * drift)
    return (chance < level) & real  # type: ignore[no-any-return]


def _stuck(traces: Floats, level: float) -> Mask:
    """The chains differ by far more than a sweep moves them: an F-test of the autocorrelation."""
    m, sweeps = traces.shape[:2]
    steps = np.diff(traces[:, sweeps // 3 :], axis=1)
    spread = traces[:, -1].var(axis=0, ddof=1)
    allowed = _MEMORY ** (1 / sweeps)
    ratio = 2 * (1 - allowed) * spread / (steps**2).mean(axis=(0, 1))
    return special.fdtrc(m - 1, m * steps.shape[1], ratio) < level  # type: ignore[no-any-return]
