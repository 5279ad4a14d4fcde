"""Choose a design's terms: screen out main effects if there are too many, and add bends."""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.compiling import kernel
from df_impute.linear.design import CLIP, CUBE, HINGE, KNOT_SHARES, PRODUCT, Design, fill, matrix
from df_impute.linear.kernels import add_products
from df_impute.linear.ridge import Ridge

MAX_ADDED = 12
# What a term must cut from the weighted residual sum of squares, in residual variances.
NEEDED_GAIN = 12.0
_STRONG_GAIN = 60.0
_MAX_FACTORS = 36
_SHORTLISTED_PRODUCTS = 10
_SHORTLISTED_BENDS = 2
_SHORTLIST = _SHORTLISTED_PRODUCTS + _SHORTLISTED_BENDS * (2 + len(KNOT_SHARES))
_ROUNDS = 3
WORKSPACE = MAX_ADDED + _SHORTLIST


def screen(
    design: Design, numbers: Floats, rows: Ints, outputs: Floats, weights: Floats, room: int
) -> Design:
    """Keep `room` terms: half that go with the outputs, and half that go with what those leave."""
    x = matrix(design.terms, numbers, rows)[1:]
    shares = (weights / weights.sum()).astype(np.float32)
    variances = np.einsum("ti,ti,i->t", x, x, shares) - (x @ shares) ** 2
    chosen = np.zeros(len(x), dtype=bool)
    residuals = outputs - (outputs @ shares)[:, None]
    for count in (room - room // 2, room // 2):
        if chosen.any():
            ridge = Ridge(design.keep(chosen).terms, numbers, rows, weights)
            residuals = residuals - ridge.fitted(ridge.solve(residuals))
        covariances = x @ (residuals * shares).astype(np.float32).T
        scores = np.where(chosen, 0, (covariances**2).sum(axis=1) / (np.abs(variances) + 1e-4))
        chosen[np.argsort(-scores, kind="stable")[:count]] = True
    return design.keep(chosen)


def add_terms(ridge: Ridge, knots: Floats, outputs: Floats, room: int) -> Floats:
    """Extend a fit by forward selection of products, powers and hinges, and give its coefficients.

    Raw scores against the residuals make a shortlist, and the choice within it is exact. The ridge
    needs `WORKSPACE` terms of room.
    """
    assert ridge.x is not None
    coefficients, room = ridge.solve(outputs), min(room, MAX_ADDED)
    x, weights, shortlist = ridge.x, ridge.weights32, np.zeros((_SHORTLIST, 5))
    standardised = np.empty(outputs.shape, dtype=np.float32)
    for _ in range(_ROUNDS if room > 0 else 0):
        if _standardise(outputs, ridge.fitted(coefficients), ridge.weights, standardised) < 1e-8:
            break
        count = _shortlist_products(ridge, len(knots), coefficients, standardised, shortlist)
        count = _shortlist_bends(x, knots, weights, standardised, shortlist, count)
        if not count:
            break
        old = len(ridge.terms)
        candidates, gains = x[old : old + count], np.zeros(count)
        fill(shortlist[:count], ridge.numbers, ridge.rows, x, candidates)
        cross, scores = np.zeros((count, old + count)), np.zeros((len(outputs), count))
        add_products(candidates, weights, x[: old + count], cross, False)
        add_products(standardised, weights, candidates, scores, False)
        known = ridge.whitened(cross[:, :old].copy())
        partial = cross[:, old:] - known @ known.T
        needed = NEEDED_GAIN + 3 * (len(outputs) - 1)
        _select(partial, cross, scores, needed, room, ridge.gram[0, 0], gains)
        if not len(picked := gains.nonzero()[0]):
            break
        gram = np.empty((old + len(picked), old + len(picked)))
        _take_on(ridge.gram, cross, picked, x, gram)
        ridge.extend(shortlist[picked], gram)
        coefficients, room = ridge.solve(outputs), room - len(picked)
        if room <= 0 or gains.max() < _STRONG_GAIN * max(1, len(weights) / 2000):
            break
    return coefficients


def _shortlist_products(
    ridge: Ridge, mains: int, coefficients: Floats, residuals: Floats, shortlist: Floats
) -> int:
    """List the products with the best raw scores, and count them."""
    assert ridge.x is not None
    factors, variances = np.empty(min(mains, _MAX_FACTORS), dtype=np.intp), np.empty(mains)
    clipped = np.empty((len(factors), len(ridge.rows)), dtype=np.float32)
    count = _choose_factors(ridge.x, ridge.gram, coefficients, variances, factors, clipped)
    sums, clipped = np.zeros((len(residuals), count, count)), clipped[:count]
    for pull, own in zip(residuals * ridge.weights32, sums, strict=True):
        add_products(clipped, pull, clipped, own, True)
    return _best_products(sums, factors, variances, ridge.gram[0, 0], shortlist)


@kernel
def _standardise(outputs: Floats, fitted: Floats, weights: Floats, residuals: Floats) -> float:
    """Fill in residuals of variance 1, and give the largest variance that they had."""
    largest = 0.0
    for output in range(len(outputs)):
        squares = total = 0.0
        for i in range(len(weights)):
            residual = outputs[output, i] - fitted[output, i]
            squares, total = squares + weights[i] * residual * residual, total + weights[i]
        largest, factor = max(largest, squares / total), 1 / np.sqrt(squares / total + 1e-9)
        for i in range(len(weights)):
            residuals[output, i] = (outputs[output, i] - fitted[output, i]) * factor
    return largest


@kernel
def _pop_largest(scores: Floats, floor: float) -> int:
    """The place of the largest score above `floor`, which is then cleared; or -1."""
    place = -1
    for i in range(len(scores)):
        if scores[i] > floor:
            place, floor = i, scores[i]
    if place >= 0:
        scores[place] = -1.0
    return place


@kernel
def _choose_factors(
    x: Floats, gram: Floats, coefficients: Floats, variances: Floats, factors: Ints, clipped: Floats
) -> int:
    """The strongest main effects, without rare dummies, whose products are noise."""
    strengths, clip = np.empty(len(variances)), np.float32(CLIP)
    for term in range(len(variances)):
        mean = gram[0, term] / gram[0, 0]
        variances[term] = gram[term, term] / gram[0, 0] - mean * mean
        strengths[term] = 0.0 if variances[term] > 0.03 else -np.inf
        for output in range(len(coefficients)):
            strengths[term] += (
                coefficients[output, term] * coefficients[output, term] * variances[term]
            )
    for count in range(len(factors)):
        term = factors[count] = _pop_largest(strengths, -0.5)
        if term < 0:
            return count
        for i in range(x.shape[1]):
            clipped[count, i] = min(max(x[term, i], -clip), clip)
    return len(factors)


@kernel
def _best_products(
    sums: Floats, factors: Ints, variances: Floats, total: float, shortlist: Floats
) -> int:
    size = sums.shape[1]
    scores = np.empty(size * size)
    for a in range(size):
        for b in range(size):
            squares = 0.0
            for output in range(len(sums) if a < b else 0):
                squares += sums[output, a, b] * sums[output, a, b]
            scores[a * size + b] = squares / (total * variances[factors[a]] * variances[factors[b]])
    for count in range(_SHORTLISTED_PRODUCTS):
        place = _pop_largest(scores, NEEDED_GAIN / 2)
        if place < 0:
            return count
        shortlist[count, 0] = PRODUCT
        shortlist[count, 1], shortlist[count, 2] = factors[place // size], factors[place % size]
    return _SHORTLISTED_PRODUCTS


@kernel
def _shortlist_bends(
    x: Floats, knots: Floats, weights: Floats, residuals: Floats, shortlist: Floats, count: int
) -> int:
    """Add powers and hinges of the terms whose residuals differ most between their knots."""
    scores, zero, n_knots = np.empty(len(knots)), np.float32(0), knots.shape[1]
    for term in range(len(knots)):
        scores[term] = 0.0
        for output in range(0 if np.isnan(knots[term, 0]) else len(residuals)):
            weight_below = sum_below = zero
            for k in range(n_knots + 1):
                knot = knots[term, k] if k < n_knots else np.float32(np.inf)
                weight = total = zero
                for i in range(len(weights)):
                    inside = np.float32(x[term, i] <= knot) * weights[i]
                    weight, total = weight + inside, total + inside * residuals[output, i]
                step = total - sum_below
                scores[term] += step * step / (weight - weight_below + 1)
                weight_below, sum_below = weight, total
    for _ in range(_SHORTLISTED_BENDS):
        term = _pop_largest(scores, NEEDED_GAIN / 2)
        if term < 0:
            break
        for k in range(-2, n_knots):
            if k <= 0 or knots[term, k] > knots[term, k - 1]:
                row, count = shortlist[count], count + 1
                row[0] = PRODUCT if k == -2 else CUBE if k == -1 else HINGE
                row[1], row[2] = term, term if k < 0 else knots[term, k]
    return count


@kernel
def _select(
    partial: Floats,
    cross: Floats,
    scores: Floats,
    needed: float,
    room: int,
    total: float,
    gains: Floats,
) -> None:
    """Pick terms one by one, sweeping each out of the others. The picked ones get a gain."""
    count, unexplained = len(gains), 1.0
    for term in range(count):  # a term that the others all but span must not win by rounding
        partial[term, term] += 1 + 1e-4 * cross[term, cross.shape[1] - count + term]
    for _ in range(room):
        best, pick = needed * max(unexplained, 0.01), -1
        for term in range(count):
            gain = 0.0
            for output in range(len(scores)):
                gain += scores[output, term] * scores[output, term] / partial[term, term]
            if gains[term] == 0 and gain > best:
                best, pick = gain, term
        if pick < 0:
            return
        gains[pick], unexplained = best, unexplained - best / (total * len(scores))
        for term in range(count):
            if gains[term] == 0:
                ratio = partial[term, pick] / partial[pick, pick]
                for output in range(len(scores)):
                    scores[output, term] -= ratio * scores[output, pick]
                for other in range(count):
                    partial[term, other] -= ratio * partial[pick, other]


@kernel
def _take_on(old_gram: Floats, cross: Floats, picked: Ints, x: Floats, gram: Floats) -> None:
    """Move the picked candidates up behind the old terms, and fill in the larger `gram`."""
    old = len(old_gram)
    for a in range(len(gram)):
        for b in range(a + 1):
            column = b if b < old else old + picked[b - old]
            gram[a, b] = gram[b, a] = old_gram[a, b] if a < old else cross[picked[a - old], column]
        if a >= old:
            source, target = x[old + picked[a - old]], x[a]
            for i in range(len(source)):
                target[i] = source[i]
