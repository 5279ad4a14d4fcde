"""Likelihoods for an outcome with several classes, coded 0, 1, ..., each of which occurs."""

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.linear.algebra import gram
from df_impute._numerics.linear.families import LOG_ROOT_TWO_PI, Family, Rows

_FAR = 1e3  # stands for an infinite threshold, and keeps inf * 0 out of the derivatives


class Ordered(Family):
    """P(y <= j) = F(threshold j - x'b). x has no constant; the thresholds follow the slopes."""

    def __init__(self, classes: int, *, probit: bool) -> None:
        self.classes = classes
        self.probit = probit

    def start(self, rows: Rows) -> Floats:
        totals = np.bincount(rows.y.astype(np.intp), rows.weights, self.classes)
        shares = np.cumsum(totals)[:-1] / totals.sum()
        thresholds = special.ndtri(shares) if self.probit else special.logit(shares)
        return np.append(np.zeros(rows.x.shape[1]), thresholds + np.mean(rows.offset))

    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        with np.errstate(divide="ignore"):  # thresholds out of order have no likelihood
            return np.log(np.maximum(self._between(*self._edges(parameters, rows)), 0))

    def scores(self, parameters: Floats, rows: Rows) -> Floats:
        low, high = self._edges(parameters, rows)
        below, above = self._ratios(low, high)
        thresholds = np.zeros((len(low), self.classes + 1))
        index = np.arange(len(low))
        y = rows.y.astype(np.intp)
        # A row depends only on the two thresholds around its class. The outermost are infinite.
        thresholds[index, y] = -below
        thresholds[index, y + 1] = above
        return np.hstack([rows.x * (below - above)[:, None], thresholds[:, 1:-1]])

    def derivatives(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        low, high = self._edges(parameters, rows)
        below, above = self._ratios(low, high)
        x = rows.x
        weights = rows.weights
        y = rows.y.astype(np.intp)
        # Minus the second derivatives by the lower edge, by the upper edge, and by both.
        lower = weights * below * (below + self._log_density_slope(low))
        upper = weights * above * (above - self._log_density_slope(high))
        both = -weights * below * above

        def by_threshold(of_upper: Floats, of_lower: Floats) -> Floats:
            return self._by_class(y, of_upper)[:-1] + self._by_class(y, of_lower)[1:]

        gradient = np.append(
            (weights * (below - above)) @ x, by_threshold(weights * above, -weights * below)
        )

        # The curvature has blocks for the slopes, for the thresholds, and for one of each.
        mixed = np.zeros((x.shape[1], self.classes - 1))
        of_upper = upper + both
        of_lower = lower + both
        for j, column in enumerate(x.T):
            mixed[j] = -by_threshold(column * of_upper, column * of_lower)
        neighbours = np.diag(self._by_class(y, both)[1:-1], 1)
        thresholds = np.diag(by_threshold(upper, lower)) + neighbours + neighbours.T
        slopes = gram(x, np.maximum(of_upper + of_lower, 0))
        return gradient, np.block([[slopes, mixed], [mixed.T, thresholds]])

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        width = x.shape[1]
        predictor = x @ parameters[:width] + offset
        edges = np.sort(parameters[width:]) - predictor[:, None]  # a draw may cross thresholds
        return np.diff(self._cdf(edges), axis=1, prepend=0, append=1)

    def _by_class(self, y: Ints, values: Floats) -> Floats:
        return np.asarray(np.bincount(y, values, self.classes), dtype=float)

    def _edges(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        """(n,) the two values of the latent error between which each row's class lies."""
        thresholds = np.concatenate([[-np.inf], parameters[rows.x.shape[1] :], [np.inf]])
        predictor = rows.predictor(parameters)
        y = rows.y.astype(np.intp)
        low = thresholds[y] - predictor
        high = thresholds[y + 1] - predictor
        return np.maximum(low, -_FAR), np.minimum(high, _FAR)

    def _cdf(self, z: Floats) -> Floats:
        return np.asarray(special.ndtr(z) if self.probit else special.expit(z))

    def _between(self, low: Floats, high: Floats) -> Floats:
        sign = np.where(low > 0, -1.0, 1.0)  # the lower tail keeps its digits
        return np.asarray(sign * (self._cdf(sign * high) - self._cdf(sign * low)))

    def _ratios(self, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """The density at each edge, over the probability between them."""
        probability = np.maximum(self._between(low, high), 1e-300)
        return self._density(low) / probability, self._density(high) / probability

    def _density(self, z: Floats) -> Floats:
        if self.probit:
            return np.asarray(np.exp(-0.5 * z * z - LOG_ROOT_TWO_PI))
        tail = np.exp(-np.abs(z))
        return np.asarray(tail / (1 + tail) ** 2)

    def _log_density_slope(self, z: Floats) -> Floats:
        return -z if self.probit else -np.tanh(z / 2)


class Multinomial(Family):
    """Log odds against class 0. The parameters are class 1's coefficients, then class 2's, ..."""

    def __init__(self, classes: int) -> None:
        self.equations = classes - 1

    def start(self, rows: Rows) -> Floats:
        return np.zeros(self.equations * rows.x.shape[1])

    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        logs = special.log_softmax(self._logits(parameters, rows.x, rows.offset), axis=0)
        return np.asarray(logs[rows.y.astype(np.intp), np.arange(len(rows.y))])

    def scores(self, parameters: Floats, rows: Rows) -> Floats:
        probabilities = self.predict(parameters, rows.x, rows.offset)[:, 1:]
        return _expand(self._indicators(rows.y) - probabilities, rows.x)

    def derivatives(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        x = rows.x
        weights = rows.weights
        width = x.shape[1]
        probabilities = self.predict(parameters, x, rows.offset)[:, 1:]
        gradient = ((self._indicators(rows.y) - probabilities).T * weights) @ x

        # The block of classes j and k has the weights p_j (1[j = k] - p_k).
        curvature = np.zeros((len(parameters),) * 2)
        step = max(256, 2**20 // max(len(parameters), 1))  # rows at a time, to bound the memory
        for first in range(0, len(x), step):
            part = slice(first, first + step)
            curvature -= gram(_expand(probabilities[part], x[part]), weights[part])
        for j, share in enumerate(probabilities.T):
            block = slice(j * width, (j + 1) * width)
            curvature[block, block] = gram(x, weights * share * (1 - share))
        return gradient.ravel(), curvature

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        return np.asarray(special.softmax(self._logits(parameters, x, offset), axis=0).T)

    def _logits(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        logits = np.zeros((self.equations + 1, len(x)))
        logits[1:] = parameters.reshape(self.equations, x.shape[1]) @ x.T + offset
        return logits

    def _indicators(self, y: Floats) -> Floats:
        return np.equal.outer(y, np.arange(1, self.equations + 1)).astype(float)


def _expand(by_class: Floats, x: Floats) -> Floats:
    """Each row of x once for each class, times that class's value."""
    return (by_class[:, :, None] * x[:, None, :]).reshape(len(x), -1)
