"""Weighted ridge regression on a design, fast enough to run for every column in every sweep."""

from collections.abc import Iterable

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.linear import ridge_kernels
from df_impute._numerics.linear.term_table import matrix

_BLOCK = 4096  # rows at a time, of a design matrix that is not kept
_KEPT_CELLS = 4_000_000
_FEW_CLASSES = 16  # up to here, a product with the indicators beats adding row by row


class Ridge:
    """The cross-products of a design over some rows, ready for any outputs.

    The penalty is that of a prior in which a standardised coefficient has the output's own spread.
    It fades as the fit becomes exact, so that a copy of a predictor is reproduced.

    Attributes
    ----------
    x : (terms + room, rows) float32, or None
        The design matrix with room for more terms, unless it is too large to keep.
    gram : (terms, terms) float64
    root : (terms, terms) float64
        The lower Cholesky factor of the penalised `gram`.
    """

    def __init__(
        self, terms: Floats, numbers: Floats, rows: Ints, weights: Floats, room: int = 0
    ) -> None:
        self.terms = terms
        self.numbers = numbers
        self.rows = rows
        self.weights = weights.astype(np.float32)
        kept = room or len(terms) * len(rows) <= _KEPT_CELLS
        self.x = matrix(terms, numbers, rows, room) if kept else None
        self.gram: Floats = np.zeros((len(terms), len(terms)))
        for start, x in self._blocks():
            own_weights = self.weights[start : start + x.shape[1]]
            ridge_kernels.add_products(x, own_weights, x, self.gram, True)
        self.root = ridge_kernels.factor(self.gram, 1.0)

    def solve(self, outputs: Floats) -> Floats:
        """(outputs, terms) coefficients. The outputs should be centred, as float32 is short."""
        moments = np.zeros((len(outputs), len(self.terms)))
        total = 0.0
        outputs = np.ascontiguousarray(outputs, dtype=np.float64)
        for start, x in self._blocks():
            total += ridge_kernels.add_moments(outputs, self.weights, start, x, moments)
        return ridge_kernels.solve_ridge(self.gram, self.root, moments, total)

    def fitted(self, coefficients: Floats) -> Floats:
        """(outputs, rows) predictions for the rows of the fit."""
        return self._combine(coefficients, self._blocks(), len(self.rows))

    def predict(self, coefficients: Floats, rows: Ints) -> Floats:
        """(outputs, rows) predictions for any rows."""
        return self._combine(coefficients, self._blocks_of(rows), len(rows))

    def class_sums(self, classes: Ints, n_classes: int) -> Floats:
        """X'WY as (classes, terms) for class indicators Y."""
        sums = np.zeros((n_classes, len(self.terms)))
        for start, x in self._blocks():
            part = slice(start, start + x.shape[1])
            if n_classes > _FEW_CLASSES:
                ridge_kernels.add_by_class(x, self.weights[part], classes[part], sums)
            else:
                indicators = (classes[part] == np.arange(n_classes)[:, None]).astype(np.float32)
                ridge_kernels.add_products(indicators, self.weights[part], x, sums, False)
        return sums

    def _blocks(self) -> Iterable[tuple[int, Floats]]:
        """The design matrix in pieces, each with its first row."""
        if self.x is None:
            return self._blocks_of(self.rows)
        return [(0, self.x[: len(self.terms)])]

    def _blocks_of(self, rows: Ints) -> Iterable[tuple[int, Floats]]:
        for start in range(0, len(rows), _BLOCK):
            yield start, matrix(self.terms, self.numbers, rows[start : start + _BLOCK])

    @staticmethod
    def _combine(coefficients: Floats, blocks: Iterable[tuple[int, Floats]], n: int) -> Floats:
        result = np.empty((len(coefficients), n))
        for start, x in blocks:
            ridge_kernels.combine(coefficients, x, result, start)
        return result
