"""Linear panel models, as transformations of the rows that least squares then fits."""

from dataclasses import replace

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._estimation.design.variance import sum_by
from df_impute._numerics.linear.algebra import solve
from df_impute._numerics.linear.families import Rows
from df_impute._numerics.linear.rank import basis_of
from df_impute.errors import DataError


def within(data: Rows, person: Ints) -> Rows:
    """Fixed effects: take out each person's weighted mean. Persons are numbered from 0."""
    return _shrunk(data, person, 1.0)


def quasi_demeaned(data: Rows, person: Ints) -> Rows:
    """Random effects, with the variance components of Swamy and Arora.

    Unbalanced panels follow Baltagi and Chang (1994). The components ignore the weights.
    """
    plain = replace(data, weights=np.ones(len(person)))
    waves = np.bincount(person).astype(float)

    # The regression within persons gives the variance of the noise.
    demeaned = within(plain, person)
    squares, x = _residual_squares(demeaned.x, demeaned.y, plain.weights)
    within_df = len(person) - len(waves) - x.shape[1]

    # That between their means has the variance of the person effects in it too.
    mean_x = _means(data.x, plain, person)
    mean_y = _means(data.y - data.offset, plain, person)
    between_squares, x = _residual_squares(mean_x, mean_y, waves)
    between_df = len(waves) - x.shape[1]
    if min(within_df, between_df) < 1:
        raise DataError(
            "Random effects need more persons than terms, and persons with several waves."
        )
    noise = squares / within_df
    leverage = np.trace(solve((x.T * waves) @ x, (x.T * waves**2) @ x))
    effect = max((between_squares - between_df * noise) / (len(person) - leverage), 0)
    shrinkage = 1 - np.sqrt(noise / (waves * effect + noise))
    return replace(_shrunk(plain, person, shrinkage[person]), weights=data.weights)


def _means(values: Floats, data: Rows, person: Ints) -> Floats:
    sizes = np.bincount(person, data.weights)
    return np.asarray(sum_by(person, len(sizes), values, data.weights / sizes[person]))


def _shrunk(data: Rows, person: Ints, share: Floats | float) -> Rows:
    both = np.column_stack([data.x, data.y - data.offset])
    left = both - _means(both, data, person)[person] * np.reshape(share, (-1, 1))
    constant = np.abs(left).max(axis=0) <= 1e-12 * np.abs(both).max(axis=0)
    left[:, constant] = 0  # rounding error must not pass for variation
    return Rows(left[:, :-1], left[:, -1], data.weights)


def _residual_squares(x: Floats, y: Floats, weights: Floats) -> tuple[float, Floats]:
    """The weighted residual sum of squares, and a basis of x."""
    x = basis_of(x, weights).apply(x)
    residual = y - x @ solve((x.T * weights) @ x, (weights * y) @ x)
    return float(weights @ residual**2), x
