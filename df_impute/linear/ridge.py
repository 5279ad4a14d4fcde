"""Weighted ridge regression on a design, fast enough to run for every column in every sweep."""

from collections.abc import Iterator

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.linear import kernels
from df_impute.linear.design import matrix

_BLOCK = 2048
_KEPT_CELLS = 4_000_000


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
        self.terms, self.numbers, self.rows, self.weights = terms, numbers, rows, weights
        self.weights32 = weights.astype(np.float32)
        kept = room or len(terms) * len(rows) <= _KEPT_CELLS
        self.x = matrix(terms, numbers, rows, room) if kept else None
        gram = np.zeros((len(terms), len(terms)))
        for part, x in self._blocks():
            kernels.add_products(x, self.weights32[part], x, gram, True)
        self._use(gram)

    def extend(self, terms: Floats, gram: Floats) -> None:
        """Take on the terms that now follow the old ones in `x`, with the new `gram`."""
        self.terms = np.concatenate((self.terms, terms))
        self._use(gram)

    def solve(self, outputs: Floats) -> Floats:
        """(outputs, terms) coefficients. The outputs should be centred, as float32 is short."""
        moments, short = np.zeros((len(outputs), len(self.terms))), outputs.astype(np.float32)
        for part, x in self._blocks():
            own = np.ascontiguousarray(short[:, part])
            kernels.add_products(own, self.weights32[part], x, moments, False)
        coefficients = np.empty_like(moments)
        total = float(np.vdot(outputs * self.weights, outputs))
        kernels.solve_ridge(self.gram, self.root, moments, total, coefficients)
        return coefficients

    def fitted(self, coefficients: Floats) -> Floats:
        """(outputs, rows) predictions for the rows of the fit."""
        return self._combine(coefficients, self._blocks(), len(self.rows))

    def predict(self, coefficients: Floats, rows: Ints) -> Floats:
        return self._combine(coefficients, self._blocks_of(rows), len(rows))

    def whitened(self, vectors: Floats) -> Floats:
        """Each row times the inverse of `root`, in place."""
        kernels.forward(self.root, vectors)
        return vectors

    def class_sums(self, classes: Ints, n_classes: int) -> Floats:
        """X'WY as (classes, terms) for class indicators Y."""
        sums = np.zeros((n_classes, len(self.terms)))
        for part, x in self._blocks():
            if n_classes > 16:
                kernels.add_by_class(x, self.weights[part], classes[part], sums)
            else:
                indicators = (classes[part] == np.arange(n_classes)[:, None]).astype(np.float32)
                kernels.add_products(indicators, self.weights32[part], x, sums, False)
        return sums

    def _use(self, gram: Floats) -> None:
        self.gram, self.root = gram, np.zeros(gram.shape)
        kernels.factor(gram, 1.0, self.root)

    def _blocks(self) -> Iterator[tuple[slice, Floats]]:
        if self.x is None:
            return self._blocks_of(self.rows)
        return iter([(slice(0, None), self.x[: len(self.terms)])])

    def _blocks_of(self, rows: Ints) -> Iterator[tuple[slice, Floats]]:
        for start in range(0, len(rows), _BLOCK):
            part = slice(start, start + _BLOCK)
            yield part, matrix(self.terms, self.numbers, rows[part])

    @staticmethod
    def _combine(coefficients: Floats, blocks: Iterator[tuple[slice, Floats]], n: int) -> Floats:
        result = np.zeros((len(coefficients), n))
        for part, x in blocks:
            kernels.combine(coefficients, x, result, part.start)
        return result
