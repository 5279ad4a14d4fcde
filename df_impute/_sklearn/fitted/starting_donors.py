"""Starting values for a row with several holes: those of one training row that is like it.

Holes that go together, such as the items of a scale, hold each other in place, so a few sweeps
would not forget a poor start. One donor's values fit each other, and matching makes them fit the
row's answers. This is predictive mean matching for several columns at once (Little, 1988).
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.binning import Features
from df_impute._numerics.linear.term_table import TermTable, matrix

CANDIDATES = 64
_CELLS_AT_ONCE = 1_000_000
# Added to the variances, as a share of them, so that copies do not make the matrix singular.
_RIDGE = 0.01


class StartingDonors:
    """The training `rows` that can donate, and a joint normal model of the design's terms."""

    def __init__(self, design: TermTable, features: Features, rows: Ints) -> None:
        self._design = design
        # (terms, donors), as is `_pulls`: the precision matrix times each donor's terms.
        self._x = self._terms_of(features, rows)
        centred = self._x - self._x.mean(axis=1, keepdims=True)
        covariance = centred @ centred.T / len(rows)
        share = _RIDGE + len(covariance) / len(rows)
        covariance.flat[:: len(covariance) + 1] += share * covariance.diagonal() + 1e-4
        self._precision = np.linalg.inv(covariance)
        self._pulls = self._precision @ self._x

    def pick(self, features: Features, rows: Ints, holes: Mask, uniforms: Floats) -> Ints:
        """For each row, the nearest of some random donors, as a position among the training `rows`.

        `holes` is (rows, features), and `uniforms` is (rows, CANDIDATES).
        """
        candidates = (uniforms * self._x.shape[1]).astype(np.intp)
        chosen: Ints = candidates[:, 0].copy()
        unknown = holes[:, self._design.sources]
        known = np.where(unknown, 0.0, self._terms_of(features, rows).T)
        counts = unknown.sum(axis=1)
        # Rows with equally many unknown terms have matrices of one shape, and go together.
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            at_once = max(_CELLS_AT_ONCE // (count * max(CANDIDATES, known.shape[1])), 1)
            for start in range(0, len(alike), at_once):
                some = alike[start : start + at_once]
                terms = unknown[some].nonzero()[1].reshape(-1, count)
                nearest = self._distances(known[some], terms, candidates[some]).argmin(axis=1)
                chosen[some] = candidates[some, nearest]
        return chosen

    def _distances(self, known: Floats, terms: Ints, candidates: Ints) -> Floats:
        """(rows, candidates): how far apart the two predictions of the unknown `terms` are.

        With precision P, known terms K and unknown terms U, the predictions differ by
        inv(P[U, U]) @ gap, where gap = P[U, K] @ (donor[K] - row[K]). The distance is that
        difference in units of what stays unexplained.
        """
        inner = self._precision[terms[:, :, None], terms[:, None, :]]
        cells = terms[:, :, None] * self._x.shape[1] + candidates[:, None, :]
        gaps = self._pulls.take(cells) - inner @ self._x.take(cells)
        gaps -= self._precision[terms] @ known[:, :, None]
        distances: Floats = (gaps * (np.linalg.inv(inner) @ gaps)).sum(axis=1)
        return distances

    def _terms_of(self, features: Features, rows: Ints) -> Floats:
        return matrix(self._design.terms, features.numbers, rows)[1:].astype(np.float64)
