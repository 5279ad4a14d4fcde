"""Turn any model's scores into probabilities that hold for rows it has not seen."""

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._imputation.methods.class_probabilities import Classes
from df_impute._imputation.methods.default.linear_index import IndexModel, standardised
from df_impute._imputation.methods.parametric import logistic
from df_impute._imputation.methods.task import Task

_DIRECTIONS = 4  # the most principal components that enter the regression
_NO_VARIANCE = 1e-9
_FLOOR = 0.01  # added to a probability before its logarithm


def calibrated(
    task: Task,
    classes: Classes,
    held_out: Floats,
    new: Floats,
    weights: Floats | None,
    linear_term: bool,
) -> Floats:
    """Platt's method for several classes: a logistic regression on (donors, k) held-out scores.

    `new` is (fits, recipients, k), and the result is the mean over these fits.

    Noise in the scores dilutes their slope, which pulls recipients towards the average donor. A
    linear prediction beside them keeps the associations that the noise would weaken.
    """
    x, x_new = main_directions(held_out, new.reshape(-1, new.shape[-1]))
    if linear_term:
        model = IndexModel(task, np.ones(len(task.y)) if weights is None else weights)
        if classes.ordered:
            scores = standardised(classes.codes.astype(np.float64))[0]
        else:
            scores = model.class_scores(_DIRECTIONS)
        index = model.fit(scores, bend=False)
        line, line_new = main_directions(index.donors.T, np.tile(index.recipients, len(new)).T)
        x = np.hstack((x, line))
        x_new = np.hstack((x_new, line_new))
    chances = logistic("multinomial", x, classes.codes, x_new, weights)
    return np.asarray(chances.reshape(len(new), -1, classes.size).mean(axis=0))


def main_directions(scores: Floats, new: Floats) -> tuple[Floats, Floats]:
    """The first principal components of (rows, k) scores, for these rows and for new ones."""
    centre = scores.mean(axis=0, dtype=np.float64)
    centred = scores - centre
    variances, axes = np.linalg.eigh(centred.T @ centred / len(scores))
    kept = np.flatnonzero(variances > _NO_VARIANCE)[-_DIRECTIONS:]  # eigh puts the largest last
    # One scale for all, so that the prior damps the directions in which the scores barely vary.
    axes = axes[:, kept] / np.sqrt(variances[kept].max(initial=_NO_VARIANCE))
    return centred @ axes, (new - centre) @ axes


def log_odds(probabilities: Floats) -> Floats:
    """Centred logarithms, with a floor for models that claim certainty."""
    logs = np.log(np.asarray(probabilities, dtype=np.float64) + _FLOOR)
    return np.asarray(logs - logs.mean(axis=1, keepdims=True))
