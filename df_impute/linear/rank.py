"""Which columns of a model matrix can be estimated, and coordinates in which that is accurate."""

from dataclasses import dataclass

import numpy as np

from df_impute.arrays import Floats, Mask
from df_impute.linear.families import gram


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns of x that add something to the earlier ones.

    Attributes
    ----------
    kept : (p,)
    entangled : (p,) the columns that are not kept, and those that they are a combination of.
    rotation : (kept, kept) upper triangular, or None if x is accurate enough as it is.
        `x[:, kept] @ rotation` is orthonormal, and `rotation @ b` turns coefficients back.
    scale : (p,) each column's root mean square.
    """

    kept: Mask
    entangled: Mask
    rotation: Floats | None
    scale: Floats

    def apply(self, x: Floats) -> Floats:
        return x if self.rotation is None else x[:, self.kept] @ self.rotation


def basis_of(x: Floats, weights: Floats) -> Basis:
    """Find the basis over the rows with a positive weight. Of collinear columns the last goes."""
    weights = weights / weights.sum()
    cross = gram(x, weights)
    scale = np.sqrt(np.diag(cross))
    width = len(scale)
    if scale.all() and np.linalg.eigvalsh(cross / np.outer(scale, scale)).min(initial=1) > 1e-6:
        return Basis(np.ones(width, bool), np.zeros(width, bool), None, scale)

    # Cross products square the condition number, so the delicate cases work on x itself.
    unit = np.where(scale > 0, scale, 1)
    reduced = np.asarray(np.linalg.qr(x * np.sqrt(weights)[:, None] / unit, mode="r"))
    kept = np.zeros(width, bool)
    axes = np.zeros((len(reduced), width))
    for j, column in enumerate(reduced.T):
        for _ in range(2):  # the second pass removes the rounding error of the first
            column = column - axes @ (column @ axes)
        if (length := np.linalg.norm(column)) > 1e-7:
            kept[j], axes[:, j] = True, column / length
    coordinates = axes[:, kept].T @ reduced
    inverse = np.linalg.inv(np.triu(coordinates[:, kept]))
    entangled = ~kept
    entangled[kept] = (np.abs(inverse @ coordinates[:, ~kept]) > 1e-6).any(axis=1)
    return Basis(kept, entangled, inverse / unit[kept, None], scale)
