"""Weighted ridge regression on a design, fast enough to run for every column in every sweep."""

from collections.abc import Iterator

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.compiling import kernel
from df_impute.linear.design import matrix

# Sums are taken in float32 within a block of rows, and in float64 across blocks.
BLOCK = 4096
_KEPT_CELLS = 4_000_000
_FLOAT32_NOISE = 2e-6


class Ridge:
    """The cross-products of a design over some rows, ready for any outputs.

    The penalty is that of a prior in which a standardised coefficient has the output's own spread.
    It fades as the fit becomes exact, so that a copy of a predictor is reproduced.

    Attributes
    ----------
    x : (terms, rows) float32, or None
        The design matrix, unless it is too large to keep.
    gram : (terms, terms) float64
    """

    def __init__(self, terms: Floats, numbers: Floats, rows: Ints, weights: Floats) -> None:
        self.terms, self.numbers, self.rows, self.weights = terms, numbers, rows, weights
        self.x = matrix(terms, numbers, rows) if len(terms) * len(rows) <= _KEPT_CELLS else None
        self.gram = np.zeros((len(terms), len(terms)))
        roots = np.sqrt(weights, dtype=np.float32)
        for part, x in self._blocks():
            scaled = x * roots[part]
            self.gram += scaled @ scaled.T

    def extend(self, terms: Floats, x: Floats, cross: Floats, inner: Floats) -> None:
        """Add terms, given their values and their cross-products with the old and the new ones."""
        assert self.x is not None
        old = len(self.terms)
        self.terms, self.x = np.concatenate((self.terms, terms)), np.concatenate((self.x, x))
        gram = np.empty((len(self.terms), len(self.terms)))
        gram[:old, :old], gram[old:, old:] = self.gram, inner
        gram[old:, :old], gram[:old, old:] = cross, cross.T
        self.gram = gram

    def moments(self, outputs: Floats) -> Floats:
        """X'WY as (terms, outputs), from (outputs, rows)."""
        weighted = (outputs * self.weights).astype(np.float32)
        total = np.zeros((len(self.terms), len(outputs)))
        for part, x in self._blocks():
            total += x @ weighted[:, part].T
        return total

    def penalised(self, strength: float = 1.0) -> Floats:
        result = self.gram.copy()
        diagonal = result.reshape(-1)[len(result) + 1 :: len(result) + 1]
        diagonal += strength + _FLOAT32_NOISE * (diagonal + result[0, 0])
        return result

    def solve(self, outputs: Floats) -> Floats:
        """(outputs, terms) coefficients. The outputs should be centred, as float32 is short."""
        moments = self.moments(outputs)
        coefficients = np.linalg.solve(self.penalised(), moments)
        total = np.vdot(outputs * self.weights, outputs)
        explained = 2 * np.vdot(coefficients, moments) - np.vdot(
            coefficients, self.gram @ coefficients
        )
        if explained > 0.5 * total:
            coefficients = np.linalg.solve(self.penalised(max(1 - explained / total, 0)), moments)
        return np.ascontiguousarray(coefficients.T)

    def fitted(self, coefficients: Floats) -> Floats:
        """(outputs, rows) predictions for the rows of the fit."""
        if self.x is None:
            return self.predict(coefficients, self.rows)
        result = np.zeros((len(coefficients), len(self.rows)))
        _combine(coefficients, self.x, result, 0)
        return result

    def predict(self, coefficients: Floats, rows: Ints) -> Floats:
        result = np.zeros((len(coefficients), len(rows)))
        for start in range(0, len(rows), BLOCK):
            x = matrix(self.terms, self.numbers, rows[start : start + BLOCK])
            _combine(coefficients, x, result, start)
        return result

    def class_sums(self, classes: Ints, n_classes: int) -> Floats:
        """X'WY as (classes, terms) for class indicators Y, without building them."""
        sums = np.zeros((len(self.terms), n_classes))
        for part, x in self._blocks(len(self.rows)):
            _add_by_class(x, self.weights[part], classes[part], sums)
        return sums.T

    def _blocks(self, kept_size: int = BLOCK) -> Iterator[tuple[slice, Floats]]:
        size = BLOCK if self.x is None else kept_size
        for start in range(0, len(self.rows), size):
            part = slice(start, start + size)
            if self.x is None:
                yield part, matrix(self.terms, self.numbers, self.rows[part])
            else:
                yield part, self.x[:, part]


@kernel
def _combine(coefficients: Floats, x: Floats, result: Floats, start: int) -> None:
    """Unlike BLAS, this gives equal rows exactly equal predictions, so that ties stay ties."""
    for output in range(len(coefficients)):
        out = result[output, start : start + x.shape[1]]
        for term in range(len(x)):
            coefficient = coefficients[output, term]
            for i in range(len(out)):
                out[i] += coefficient * x[term, i]


@kernel
def _add_by_class(x: Floats, weights: Floats, classes: Ints, sums: Floats) -> None:
    for i in range(len(classes)):
        place, weight = np.uintp(classes[i]), weights[i]
        for term in range(len(x)):
            sums[term, place] += weight * x[term, i]
