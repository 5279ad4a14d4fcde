"""What a model predicts on the scale of its outcome, and how that moves with its parameters.

The parameters are in the order of a `ParameterLayout`. A Cox model predicts its log hazard.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats
from df_impute._estimation.regression.single_fit import ParameterLayout
from df_impute._numerics.linear.categorical_families import Multinomial, Ordered
from df_impute._numerics.linear.families import LOG_ROOT_TWO_PI
from df_impute._numerics.linear.maximum_likelihood import ORDERED

_Function = Callable[[Floats], Floats]


def _normal_density(z: Floats) -> Floats:
    return np.asarray(np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI))


def _logistic_density(z: Floats) -> Floats:
    tail = np.exp(-np.abs(z))
    return np.asarray(tail / (1 + tail) ** 2)


# The inverse of each family's link, and its derivative.
_INVERSE_LINKS: dict[str, tuple[_Function, _Function]] = {
    "gaussian": (np.asarray, np.ones_like),
    "cox": (np.asarray, np.ones_like),
    "logit": (special.expit, _logistic_density),
    "probit": (special.ndtr, _normal_density),
    "poisson": (np.exp, np.exp),
    "negative_binomial": (np.exp, np.exp),
}


def predicted(
    layout: ParameterLayout, parameters: Floats, x: Floats, offset: Floats | float
) -> Floats:
    """(rows, 1) means, or (rows, classes) probabilities."""
    if layout.family == "multinomial":
        return Multinomial(layout.classes).predict(parameters, x, offset)
    if layout.family in ORDERED:
        family = Ordered(layout.classes, probit=layout.family == "ordered_probit")
        return family.predict(parameters, x, offset)
    inverse_link = _INVERSE_LINKS[layout.family][0]
    return inverse_link(x @ parameters[: layout.width] + offset)[:, None]


def gradient(
    layout: ParameterLayout, parameters: Floats, x: Floats, offset: Floats | float, weights: Floats
) -> Floats:
    """(1 or classes, parameters): the derivatives of ``weights @ predicted(...)``."""
    if layout.family == "multinomial":
        shares = predicted(layout, parameters, x, offset)
        others = np.arange(1, layout.classes)
        # The share of class c moves with the log odds of class j by p_c (1[c = j] - p_j).
        by_log_odds = (
            (weights * share)[:, None] * ((others == c) - shares[:, 1:])
            for c, share in enumerate(shares.T)
        )
        return np.array([(each.T @ x).ravel() for each in by_log_odds])

    predictor = x @ parameters[: layout.width] + offset
    if layout.family in ORDERED:
        density = _INVERSE_LINKS[layout.family.removeprefix("ordered_")][1]
        slopes = density(parameters[layout.width :, None] - predictor) * weights
        cumulative = np.hstack([-slopes @ x, np.diag(slopes.sum(axis=1))])  # of P(y <= j)
        return np.diff(cumulative, axis=0, prepend=0, append=0)

    slope = _INVERSE_LINKS[layout.family][1](predictor)
    derivatives = np.zeros((1, layout.size))  # dispersion moves no mean
    derivatives[0, : layout.width] = (weights * slope) @ x
    return derivatives
