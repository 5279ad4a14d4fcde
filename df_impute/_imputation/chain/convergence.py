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
_FALSE_ALARMS = 0.002  # the chance of a warning in a run that has mixed
_FEWEST_CELLS = 10  # a column with fewer holes is not judged
_FEWEST_EVENTS = 3
# A chain may keep this correlation with its start after all its sweeps.
_MEMORY = 0.05
_TRACED_CELLS = 100_000
_TRACED_ROWS = 2000


def associations(numbers: Floats) -> Floats:
    """For each row of (features, rows), the sum of its squared correlations with the others.

    Random starting values have the right mean and spread. What they lack, and what a slow chain
    is slow to build up, is their relation to the other columns.
    """
    n_features, n_rows = numbers.shape
    rows_wanted = max(_TRACED_CELLS // max(n_features, 1), _TRACED_ROWS)
    step = 1 + n_rows // rows_wanted
    x = np.array(numbers[:, ::step])
    x[np.isnan(x)] = 0
    x -= x.sum(axis=1, keepdims=True) / x.shape[1]
    products = (x @ x.T).astype(np.float64)
    squares = products.diagonal() + 1e-12
    np.fill_diagonal(products, 0)
    return products**2 @ (1 / squares) / squares


def mean_and_deviation(values: Floats) -> tuple[float, float]:
    """Of the values that are not NaN."""
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan, np.nan
    mean = float(values.sum()) / len(values)
    values -= mean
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
    # (chains, sweeps, columns, statistics)
    traces = np.stack([run.traces(name) for name in names], axis=2)
    level = _FALSE_ALARMS / (2 * traces[0, 0].size)  # Bonferroni, for two tests of each trace
    with np.errstate(divide="ignore", invalid="ignore"):
        suspect = _drifting(traces, level) | _stuck(traces, level)
    # Only the association of a rare event can be judged: its count may stand still by chance.
    suspect[[_is_rare_event(run, name) for name in names], :2] = False
    return [name for name, flags in zip(names, suspect, strict=True) if flags.any()]


def _is_rare_event(run: Run, name: str) -> bool:
    """Whether a column has two values, and its drawn cells hold only a few of the rarer one."""
    support = run.table[name].support
    if len(support) != 2:
        return False
    variance = np.mean(run.traces(name)[:, :, 1] ** 2) / np.ptp(support) ** 2
    return bool(variance * len(run.rows[name]) < _FEWEST_EVENTS)


def warn_if_unmixed(run: Run) -> None:
    names = unmixed(run)
    if names:
        warn(
            f"The chains have not mixed for {few(names)} after {run.sweeps} sweeps, so estimates "
            "may be biased and intervals too narrow. Look at imputed.plot.traces(), and go on "
            f"with imputed = imputed.resume({3 * run.sweeps})."
        )


def _drifting(traces: Floats, level: float) -> Mask:
    """The last sweeps moved all chains one way, by more than the chains differ: a t-test."""
    m, sweeps = traces.shape[:2]
    lag = max(sweeps // 4, 1)
    moves = traces[:, -1] - traces[:, -1 - lag]
    drift = np.abs(moves.mean(axis=0))
    t = drift / moves.std(axis=0, ddof=1) * np.sqrt(m)
    chance = 2 * special.stdtr(m - 1, -t)
    beyond_the_spread = drift > traces[:, -1].std(axis=0, ddof=1)
    # Few cells make a trace so coarse that all moves can be equal by chance.
    moves_differ = moves.std(axis=0) > 1e-6 * drift
    real = beyond_the_spread & moves_differ
    return (chance < level) & real  # type: ignore[no-any-return]


def _stuck(traces: Floats, level: float) -> Mask:
    """The chains differ by far more than a sweep moves them: an F-test of the autocorrelation."""
    m, sweeps = traces.shape[:2]
    steps = np.diff(traces[:, sweeps // 3 :], axis=1)
    spread = traces[:, -1].var(axis=0, ddof=1)
    # With an autocorrelation of r, a step's mean square is 2 * (1 - r) times the variance.
    allowed = _MEMORY ** (1 / sweeps)
    ratio = 2 * (1 - allowed) * spread / (steps**2).mean(axis=(0, 1))
    return special.fdtrc(m - 1, m * steps.shape[1], ratio) < level  # type: ignore[no-any-return]
