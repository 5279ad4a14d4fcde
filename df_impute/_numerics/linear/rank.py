"""Which columns of a model matrix can be estimated, and coordinates in which that is accurate."""

from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._numerics.linear.algebra import gram

_CLEARLY_REGULAR = 1e-6  # the least eigenvalue at which cross products are accurate enough
_COLLINEAR = 1e-7  # a unit column with no more than this left over adds nothing
_INVOLVED = 1e-6  # the least coefficient that counts in a combination of unit columns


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

    @property
    def is_plain(self) -> bool:
        """The coordinates are the columns of x themselves."""
        return self.rotation is None and bool(self.kept.all())

    def apply(self, x: Floats) -> Floats:
        """(rows, p) columns as (rows, kept) coordinates."""
        if not self.kept.all():
            x = x[:, self.kept]
        if self.rotation is None:
            return x
        return x @ self.rotation


def basis_of(x: Floats, weights: Floats) -> Basis:
    """Find the basis over the rows with a weight. Of collinear columns the last goes."""
    weights = np.abs(weights)
    weights = weights / weights.sum()
    cross = gram(x, weights)
    scale = np.sqrt(np.diag(cross))
    used = scale > 0  # the dummy of an absent level is all zeros
    width = len(scale)
    correlation = cross[np.ix_(used, used)] / np.outer(scale[used], scale[used])
    if np.linalg.eigvalsh(correlation).min(initial=1) > _CLEARLY_REGULAR:
        return Basis(used, ~used, None, scale)

    # Cross products square the condition number, so the delicate cases work on x itself.
    unit = np.where(used, scale, 1)
    reduced = np.asarray(np.linalg.qr(x * np.sqrt(weights)[:, None] / unit, mode="r"))
    # Gram-Schmidt from left to right, so that the earlier columns are the ones kept.
    kept = np.zeros(width, bool)
    axes = np.zeros((len(reduced), width))
    for j, column in zip(np.flatnonzero(used), reduced.T[used], strict=True):
        for _ in range(2):  # the second pass removes the rounding error of the first
            column = column - axes @ (column @ axes)
        length = np.linalg.norm(column)
        if length > _COLLINEAR:
            kept[j] = True
            axes[:, j] = column / length
    coordinates = axes[:, kept].T @ reduced
    inverse = np.linalg.inv(np.triu(coordinates[:, kept]))
    entangled = ~kept
    combinations = inverse @ coordinates[:, ~kept]  # each dropped column in terms of the kept
    entangled[kept] = (np.abs(combinations) > _INVOLVED).any(axis=1)
    return Basis(kept, entangled, inverse / unit[kept, None], scale)
