"""The multivariate normal distribution with missing values."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask

_TOLERANCE = 1e-4
_MAX_STEPS = 500
_CELLS_AT_ONCE = 2_000_000


def patterns(missing: Mask) -> tuple[Mask, Ints]:
    """The distinct rows of a (rows, columns) mask, and which of them each row is."""
    packed = np.ascontiguousarray(np.packbits(missing, axis=1))
    keys = packed.view(f"V{packed.shape[1]}").ravel()  # each row as one value, which sorts fast
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return missing[first], which


def conditional(covariance: Floats, own: Mask, given: Mask) -> tuple[Floats, Floats]:
    """The (given, own) slopes, and the covariance that remains."""
    cross = covariance[np.ix_(given, own)]
    slopes = np.linalg.solve(covariance[np.ix_(given, given)], cross)
    return slopes, covariance[np.ix_(own, own)] - cross.T @ slopes


def fit_normal(x: Floats, weights: Floats, prior: float = 0.0) -> tuple[Floats, Floats]:
    """The mean and covariance of roughly standardised (rows, columns) with NaN, by EM.

    `prior` is the weight of made-up rows without correlation, which keep the covariance regular.
    """
    missing = np.isnan(x)
    total = weights.sum()
    seen = np.maximum(weights @ ~missing, 1e-9)
    mean = weights @ np.nan_to_num(x) / seen
    variances = np.maximum(weights @ np.nan_to_num(x - mean) ** 2 / seen, 1e-6)
    covariance = np.diag(variances)
    batches = _batches(missing)
    for _ in range(_MAX_STEPS):
        # E step: fill the holes with their conditional means, and sum their covariances.
        precision = np.linalg.inv(covariance)
        centred = np.where(missing, 0.0, x - mean)
        pull = centred @ precision
        products = np.diag((prior + 1e-9 * total) * variances)
        for rows, holes, which in batches:
            # Given the rest, the holes of a row have the inverse of their block of the precision.
            block = holes[:, :, None] * len(mean) + holes[:, None, :]
            spread = np.linalg.inv(precision.take(block))
            cells = (rows[:, None], holes[which])
            centred[cells] = -np.einsum("rab,rb->ra", spread[which], pull[cells])
            spread *= np.bincount(which, weights[rows])[:, None, None]
            sums = np.bincount(block.ravel(), spread.ravel(), products.size)
            products += sums.reshape(products.shape)

        # M step: the moments of the completed rows.
        step = weights @ centred / total
        products += (centred.T * weights) @ centred - total * np.outer(step, step)
        mean = mean + step
        previous = covariance
        covariance = products / (total + prior)
        if max(np.abs(step).max(), np.abs(covariance - previous).max()) < _TOLERANCE:
            break
    return mean, covariance


def _batches(missing: Mask) -> list[tuple[Ints, Ints, Ints]]:
    """Rows with equally many holes: the rows, the holes of each pattern, and each row's pattern."""
    counts = missing.sum(axis=1)
    batches = list[tuple[Ints, Ints, Ints]]()
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        n_parts = -(-len(rows) * count**2 // _CELLS_AT_ONCE)  # rounded up
        for part in np.array_split(rows, n_parts):
            distinct, which = patterns(missing[part])
            batches.append((part, np.nonzero(distinct)[1].reshape(-1, count), which))
    return batches
