"""One multivariate normal model for all columns, by bootstrapped EM (Honaker, King, Blackwell)."""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Kind
from df_impute._imputation.methods.class_probabilities import from_probabilities
from df_impute._imputation.methods.rounding import to_column
from df_impute._imputation.methods.task import Draw, Task
from df_impute._numerics.binning import Features
from df_impute._numerics.linear.multivariate_normal import conditional, fit_normal
from df_impute._numerics.linear.term_table import LEVEL, MAX_DUMMIES, NUMBER, TermTable, matrix
from df_impute.errors import DataError

MAX_VARIABLES = 150


class _Joint(NamedTuple):
    """The model's variables as rows of a `TermTable`, and their drawn moments."""

    terms: Floats
    mean: Floats
    covariance: Floats


def joint_normal(task: Task) -> Draw:
    """Draw from the conditional normal. The parameters are drawn once for the whole chain."""
    if "joint_normal" not in task.memory:
        memory = task.memory
        memory["joint_normal"] = _fit(memory["observed"], memory["teaches"], memory["seed"])
    terms, mean, covariance = task.memory["joint_normal"]
    target = task.target
    rng = task.rng
    sources = terms[:, 1].astype(np.intp)
    own = sources == target.feature
    given = np.isin(sources, task.predictors.plain)
    if not own.any():
        if len(target.support) == 1:
            return lambda which: np.full(len(which), target.support[0])
        raise DataError(
            f"{target.column.name!r} has over {MAX_DUMMIES} levels, too many for joint_normal. "
            'Give it another method, such as "auto".'
        )

    slopes, spread = conditional(covariance, own, given)
    x = matrix(terms[given], task.features.numbers, task.recipients)
    centres = mean[own] + (x.T - mean[given]) @ slopes
    root = np.linalg.cholesky(spread)
    binning = target.binning
    _, _, shift, factor, _ = terms[own].T
    # The level that each bin stands for.
    levels: Floats = np.empty(len(binning.counts))
    levels[binning.bins(target.support)] = target.support

    def draw(which: Ints) -> Floats:
        z = centres[which] + rng.standard_normal((len(which), len(root))) @ root.T
        if not target.column.kind.has_levels:
            return to_column(binning.centre + binning.scale * z[:, 0], target, rng)
        top = len(levels) - 2  # the highest bin but that of null
        if terms[own][0, 0] == NUMBER:
            # An ordinal column: as in Amelia, the number gives the mean of a binomial level.
            level = z[:, 0] / factor + shift
            places: Ints = rng.binomial(top, np.clip(level / top, 0, 1))
            return levels[places]
        # Dummies: each is read as its level's probability, and the reference level gets the rest.
        # For these terms `shift` is the level, and `factor` the share that it was centred by.
        shares = np.clip(z + factor, 0, 1)
        shares = np.column_stack((shares, np.maximum(1 - shares.sum(axis=1), 0)))
        dummies = shift.astype(np.intp)
        order = np.append(dummies, np.setdiff1d(np.arange(top + 1), dummies))
        return from_probabilities(shares, levels[order], rng)(np.arange(len(which)))

    return draw


def _fit(observed: Features, teaches: Mask | None, seed: int) -> _Joint:
    """Fit under Bayesian bootstrap weights, on the rows that may teach the model."""
    ordinal = np.array([binning.kind is Kind.ORDINAL for binning in observed.binnings])
    many = observed.unordered & (observed.n_bins > MAX_DUMMIES + 1)
    terms = TermTable.of(observed, np.zeros_like(many), many).terms
    kinds = terms[:, 0]
    sources = terms[:, 1].astype(np.intp)
    # An ordinal column with three levels or more enters by its trend alone.
    has_trend = (ordinal & (observed.n_bins > 3))[sources]
    kept = (kinds == NUMBER) | ((kinds == LEVEL) & ~has_trend)
    if kept.sum() > MAX_VARIABLES:
        raise DataError(
            f"joint_normal takes {MAX_VARIABLES} numbers and dummies, and this frame makes "
            f"{kept.sum():,}. Leave columns out with exclude=, or use the default method."
        )
    n = observed.numbers.shape[1]
    rng = np.random.default_rng(seed)
    x = matrix(terms[kept], observed.numbers, np.arange(n)).astype(np.float64)
    x[np.isnan(observed.numbers[sources[kept]])] = np.nan
    if teaches is not None:
        x = x[:, teaches]
    weights = rng.standard_exponential(len(x.T))
    mean, covariance = fit_normal(x.T, weights, prior=1.0)
    return _Joint(terms[kept], mean, covariance)
