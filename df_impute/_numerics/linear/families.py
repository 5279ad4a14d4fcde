"""Likelihoods with one linear predictor, and the interface that all families share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.linear.algebra import gram, solve

LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Rows:
    """The data of a fit: x is (n, p), and the others are (n,). The offset may be a scalar."""

    x: Floats
    y: Floats
    weights: Floats
    offset: Floats | float = 0.0

    def predictor(self, parameters: Floats) -> Floats:
        return self.x @ parameters[: self.x.shape[1]] + self.offset

    def take(self, rows: Ints) -> Self:
        offset = self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset
        return replace(
            self, x=self.x[rows], y=self.y[rows], weights=self.weights[rows], offset=offset
        )


class Family(ABC):
    """A likelihood. Its parameters are the coefficients, then any dispersion or thresholds."""

    equations = 1  # coefficients for each column of x

    @abstractmethod
    def start(self, rows: Rows) -> Floats:
        """Parameters with a finite likelihood."""

    @abstractmethod
    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        """(n,), unweighted."""

    @abstractmethod
    def scores(self, parameters: Floats, rows: Rows) -> Floats:
        """(n, k) derivatives of `log_likelihoods`."""

    @abstractmethod
    def derivatives(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        """The weighted gradient, and a positive definite curvature for Newton's method."""

    @abstractmethod
    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        """(n,) means, or (n, classes) probabilities for an ordered or multinomial outcome."""

    def information(self, parameters: Floats, rows: Rows) -> Floats:
        return self.derivatives(parameters, rows)[1]

    def confine(self, parameters: Floats) -> Floats:
        """The nearest parameters that are allowed."""
        return parameters


def _bordered(matrix: Floats, corner: float) -> Floats:
    """The coefficients' curvature, with one more parameter that is orthogonal to them."""
    result = np.pad(matrix, (0, 1))
    result[-1, -1] = corner
    return result


class Gaussian(Family):
    """The last parameter is the log of the residual variance, by maximum likelihood."""

    def start(self, rows: Rows) -> Floats:
        return self.least_squares(rows, np.zeros(rows.x.shape[1]))[0]

    def least_squares(self, rows: Rows, ridge: Floats) -> tuple[Floats, Floats]:
        """The parameters and their information. `ridge` is added to the diagonal of x'wx."""
        cross = gram(rows.x, rows.weights) + np.diag(ridge)
        target = rows.y - rows.offset
        coefficients = solve(cross, (rows.weights * target) @ rows.x)
        total = rows.weights.sum()
        variance = max(rows.weights @ (target - rows.x @ coefficients) ** 2 / total, 1e-100)
        return np.append(coefficients, np.log(variance)), _bordered(cross / variance, total / 2)

    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        squares = (rows.y - rows.predictor(parameters)) ** 2 * np.exp(-parameters[-1])
        return np.asarray(-0.5 * (squares + parameters[-1]) - LOG_ROOT_TWO_PI)

    def scores(self, parameters: Floats, rows: Rows) -> Floats:
        residual = rows.y - rows.predictor(parameters)
        slope = residual * np.exp(-parameters[-1])
        scores = np.empty((len(slope), len(parameters)), order="F")
        np.multiply(rows.x, slope[:, None], out=scores[:, :-1])
        scores[:, -1] = (slope * residual - 1) / 2
        return scores

    def derivatives(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        cross = gram(rows.x, rows.weights) * np.exp(-parameters[-1])
        gradient = rows.weights @ self.scores(parameters, rows)
        return gradient, _bordered(cross, rows.weights.sum() / 2)

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        return x @ parameters[:-1] + offset


class _SingleIndex(Family):
    """A family whose only parameters are its coefficients."""

    @abstractmethod
    def slopes(self, predictor: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The first and minus the second derivative of a row's log-likelihood."""

    def start(self, rows: Rows) -> Floats:
        return np.zeros(rows.x.shape[1])

    def scores(self, parameters: Floats, rows: Rows) -> Floats:
        return rows.x * self.slopes(rows.predictor(parameters), rows.y)[0][:, None]

    def derivatives(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        slope, curvature = self.slopes(rows.predictor(parameters), rows.y)
        return (rows.weights * slope) @ rows.x, gram(rows.x, rows.weights * curvature)


class Logit(_SingleIndex):
    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        signed = rows.predictor(parameters) * (2 * rows.y - 1)
        return np.asarray(np.minimum(signed, 0) - np.log1p(np.exp(-np.abs(signed))))

    def slopes(self, predictor: Floats, y: Floats) -> tuple[Floats, Floats]:
        sign = 2 * y - 1
        miss = special.expit(-sign * predictor)
        return sign * miss, miss * (1 - miss)

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        return np.asarray(special.expit(x @ parameters + offset))


class Probit(_SingleIndex):
    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        return np.asarray(special.log_ndtr(rows.predictor(parameters) * (2 * rows.y - 1)))

    def slopes(self, predictor: Floats, y: Floats) -> tuple[Floats, Floats]:
        sign = 2 * y - 1
        ratio = _mills(sign * predictor)
        return sign * ratio, np.maximum(ratio * (ratio + sign * predictor), 0)

    def information(self, parameters: Floats, rows: Rows) -> Floats:
        """The expected information, as is usual for a generalised linear model."""
        predictor = rows.predictor(parameters)
        return gram(rows.x, rows.weights * _mills(predictor) * _mills(-predictor))

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        return np.asarray(special.ndtr(x @ parameters + offset))


def _mills(z: Floats) -> Floats:
    """The normal density over the normal distribution function."""
    return np.asarray(np.sqrt(2 / np.pi) / special.erfcx(-z / np.sqrt(2)))


class Poisson(_SingleIndex):
    def start(self, rows: Rows) -> Floats:
        # Least squares on the logs, with each count drawn towards the mean so that none is zero.
        mean = (rows.y + np.average(rows.y, weights=rows.weights)) / 2 + 0.01
        weights = rows.weights * mean
        return solve(gram(rows.x, weights), (weights * (np.log(mean) - rows.offset)) @ rows.x)

    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        predictor = rows.predictor(parameters)
        return np.asarray(rows.y * predictor - np.exp(predictor) - special.gammaln(rows.y + 1))

    def slopes(self, predictor: Floats, y: Floats) -> tuple[Floats, Floats]:
        mean = np.exp(predictor)
        return y - mean, mean

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        return np.exp(x @ parameters + offset)


class NegativeBinomial(Family):
    """The variance is mean + alpha * mean ** 2, and the last parameter is log(alpha)."""

    FLOOR = float(np.log(1e-6))  # counts that are not overdispersed stop here, all but Poisson

    def start(self, rows: Rows) -> Floats:
        return np.append(Poisson().start(rows), -1.0)

    def confine(self, parameters: Floats) -> Floats:
        return np.append(parameters[:-1], max(parameters[-1], self.FLOOR))

    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        size = np.exp(-parameters[-1])
        y = rows.y
        log_odds = rows.predictor(parameters) + parameters[-1]
        ways = -special.betaln(size, y + 1) - np.log(size + y)
        return np.asarray(ways + y * log_odds - (size + y) * np.logaddexp(0, log_odds))

    def scores(self, parameters: Floats, rows: Rows) -> Floats:
        size = np.exp(-parameters[-1])
        y = rows.y
        mean = np.exp(rows.predictor(parameters))
        slope = size * (y - mean) / (size + mean)
        spread = special.digamma(size + y) - special.digamma(size) - np.log1p(mean / size)
        return np.column_stack([rows.x * slope[:, None], slope - size * spread])

    def derivatives(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        size = np.exp(-parameters[-1])
        y = rows.y
        mean = np.exp(rows.predictor(parameters))
        scores = self.scores(parameters, rows)
        gradient = rows.weights @ scores

        # Minus the second derivative by log(alpha).
        counts, index = np.unique(y, return_inverse=True)  # trigamma is slow, and counts repeat
        bend = (special.polygamma(1, size) - special.polygamma(1, size + counts))[index]
        bend -= mean / (size * (size + mean)) + (y - mean) / (size + mean) ** 2
        corner = size**2 * (rows.weights @ bend) - gradient[-1]
        corner = max(corner, abs(gradient[-1]) / 2)  # far from the maximum it can be negative
        if parameters[-1] <= self.FLOOR and gradient[-1] < 0:
            # At the floor, only the coefficients move on.
            gradient[-1] = 0
            corner = rows.weights @ scores[:, -1] ** 2

        curvature = size * mean * (size + y) / (size + mean) ** 2
        return gradient, _bordered(gram(rows.x, rows.weights * curvature), corner)

    def information(self, parameters: Floats, rows: Rows) -> Floats:
        """Expected for the coefficients, which makes them orthogonal to the dispersion."""
        mean = np.exp(rows.predictor(parameters))
        expected = gram(rows.x, rows.weights * mean / (1 + np.exp(parameters[-1]) * mean))
        return _bordered(expected, self.derivatives(parameters, rows)[1][-1, -1])

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        return np.exp(x @ parameters[:-1] + offset)
