"""Cross products and symmetric systems, for dense and sparse matrices."""

from typing import Any, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats

Matrix: TypeAlias = Any  # a numpy array or a scipy sparse array

_SPARSE_SHARE = 0.05  # of cells that are not zero; from here on dense products are about as fast
_WIDE = 100  # with fewer columns, the plain way is fast enough
_WELL_CONDITIONED = 1e-10  # the least reciprocal condition number for a Cholesky solve


def compact(x: Matrix) -> Matrix:
    """x in the storage that multiplies faster. The dummies of many levels become sparse."""
    if not isinstance(x, np.ndarray):
        if x.nnz < _SPARSE_SHARE * np.prod(x.shape):
            return x
        return x.toarray()
    if x.shape[1] < _WIDE:
        return x
    filled = x != 0
    if np.count_nonzero(filled) >= _SPARSE_SHARE * x.size:
        return x
    from scipy import sparse

    columns, rows = np.divmod(np.flatnonzero(filled.T), len(x))
    return sparse.csr_array((x[rows, columns], (rows, columns)), x.shape)


def gram(x: Matrix, weights: Floats) -> Floats:
    """x' diag(weights) x."""
    x = compact(x)
    if not isinstance(x, np.ndarray):
        return np.asarray((x.T @ (x * weights[:, None])).toarray())
    if len(weights) and weights[0] == weights[-1] and (weights == weights[0]).all():
        return np.asarray(weights[0] * (x.T @ x))
    if weights.min(initial=0) < 0:  # as some replicate weights are
        return np.asarray((x.T * weights) @ x)
    # BLAS does half the work for the product of a matrix with its own transpose.
    rooted = x * np.sqrt(weights)[:, None]
    return np.asarray(rooted.T @ rooted)


def gram_diagonal(x: Matrix, weights: Floats) -> Floats:
    return np.asarray(weights @ (x * x))


def solve(matrix: Floats, right: Floats) -> Floats:
    """Solve a symmetric system in any units. A singular one gets its shortest solution."""
    diagonal = np.diag(matrix)
    unit = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    scaled = matrix * unit * unit[:, None]
    if len(matrix) >= _WIDE:  # Cholesky's is ten times as fast, but only safe far from singular
        from scipy.linalg import lapack

        factor, failed = lapack.dpotrf(scaled)
        if not failed and lapack.dpocon(factor, np.linalg.norm(scaled, 1))[0] > _WELL_CONDITIONED:
            solution, _ = lapack.dpotrs(factor, (right.T * unit).T)
            return np.asarray(solution.T * unit).T
    # The pseudo-inverse, without the directions whose eigenvalues are rounding error.
    values, vectors = np.linalg.eigh(scaled)
    kept = values > 1e-15 * len(values)
    root = vectors[:, kept] * unit[:, None] / np.sqrt(values[kept])
    return np.asarray(root @ (root.T @ right))
