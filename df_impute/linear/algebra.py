"""Cross products and symmetric systems, for dense and sparse matrices."""

from typing import Any, TypeAlias

import numpy as np

from df_impute.arrays import Floats

Matrix: TypeAlias = Any  # a numpy array or a scipy sparse array

_SPARSE_SHARE = 0.05  # of cells that are not zero; from here on dense products are about as fast
_FEWEST_SPARSE_COLUMNS = 100


def compact(x: Matrix) -> Matrix:
    """x in the storage that multiplies faster. The dummies of many levels become sparse."""
    if not isinstance(x, np.ndarray):
        return x if x.nnz < _SPARSE_SHARE * np.prod(x.shape) else x.toarray()
    if x.shape[1] < _FEWEST_SPARSE_COLUMNS:
        return x
    if np.count_nonzero(filled := x != 0) >= _SPARSE_SHARE * x.size:
        return x
    from scipy import sparse

    columns, rows = np.divmod(np.flatnonzero(filled.T), len(x))
    return sparse.csr_array((x[rows, columns], (rows, columns)), x.shape)


def gram(x: Matrix, weights: Floats) -> Floats:
    """x' diag(weights) x, for weights that are not negative."""
    if not isinstance(x := compact(x), np.ndarray):
        return np.asarray((x.T @ (x * weights[:, None])).toarray())
    if len(weights) and weights[0] == weights[-1] and (weights == weights[0]).all():
        return np.asarray(weights[0] * (x.T @ x))
    rooted = x * np.sqrt(weights)[:, None]
    return np.asarray(rooted.T @ rooted)


def gram_diagonal(x: Matrix, weights: Floats) -> Floats:
    return np.asarray(weights @ (x * x))


def solve(matrix: Floats, right: Floats) -> Floats:
    """Solve a symmetric system in any units. A singular one gets its shortest solution."""
    diagonal = np.diag(matrix)
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(matrix * unit * unit[:, None])
    kept = values > 1e-15 * len(values)
    root = vectors[:, kept] * unit[:, None] / np.sqrt(values[kept])
    return np.asarray(root @ (root.T @ right))
