"""Choose a design's terms: screen out main effects if there are too many, and add bends."""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.compiling import kernel
from df_impute.linear.design import CLIP, CUBE, HINGE, PRODUCT, Design, fill, matrix
from df_impute.linear.ridge import Ridge

MAX_ADDED = 12
# What a term must cut from the weighted residual sum of squares, in residual variances.
NEEDED_GAIN = 12.0
_STRONG_GAIN = 60.0
_MAX_FACTORS = 40
_SHORTLISTED_PRODUCTS = 10
_SHORTLISTED_BENDS = 2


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

    Raw scores against the residuals make a shortlist, and the choice within it is exact.
    """
    coefficients = ridge.solve(outputs)
    room = min(room, MAX_ADDED)
    weights = ridge.weights.astype(np.float32)
    for _ in range(3):
        assert ridge.x is not None
        residuals = outputs - ridge.fitted(coefficients)
        variances = (residuals * residuals) @ ridge.weights / ridge.gram[0, 0]
        if room <= 0 or variances.max() < 1e-8:
            break
        pull = (residuals * ridge.weights / np.sqrt(variances + 1e-9)[:, None]).astype(np.float32)
        shortlist = _shortlist(ridge, knots, coefficients, weights, pull)
        if not len(shortlist):
            break
        candidates = np.empty((len(shortlist), len(weights)), dtype=np.float32)
        fill(shortlist, ridge.numbers, ridge.rows, ridge.x, candidates)
        weighted = candidates * weights
        cross, inner = (weighted @ ridge.x.T).astype(float), (weighted @ candidates.T).astype(float)
        partial = inner - cross @ np.linalg.solve(ridge.penalised(), cross.T)
        partial += np.diag(1 + 1e-4 * inner.diagonal())
        gains, needed = np.zeros(len(shortlist)), NEEDED_GAIN + 3 * (len(outputs) - 1)
        _select(partial, (candidates @ pull.T).astype(float), needed, room, ridge.gram[0, 0], gains)
        picked = np.flatnonzero(gains)
        if not len(picked):
            break
        ridge.extend(shortlist[picked], candidates[picked], cross[picked], inner[picked][:, picked])
        coefficients, room = ridge.solve(outputs), room - len(picked)
        if gains.max() < _STRONG_GAIN * max(1, len(weights) / 2000):
            break
    return coefficients


def _shortlist(
    ridge: Ridge, knots: Floats, coefficients: Floats, weights: Floats, pull: Floats
) -> Floats:
    """The terms with the best raw scores. `pull` holds weighted, standardised residuals."""
    assert ridge.x is not None
    mains, total = len(knots), ridge.gram[0, 0]
    variances = ridge.gram.diagonal()[:mains] / total - (ridge.gram[0, :mains] / total) ** 2
    factors = np.flatnonzero(variances > 0.03)  # products with rare dummies are noise
    if len(factors) > _MAX_FACTORS:
        strength = (coefficients[:, factors] ** 2).sum(axis=0) * variances[factors]
        factors = np.sort(factors[np.argsort(-strength, kind="stable")[:_MAX_FACTORS]])
    clipped = np.clip(ridge.x[factors], -CLIP, CLIP)
    scores = sum(((clipped * row) @ clipped.T).astype(float) ** 2 for row in pull)
    scores = np.triu(scores / (total * np.outer(variances[factors], variances[factors])), 1).ravel()
    best = np.argsort(-scores, kind="stable")[:_SHORTLISTED_PRODUCTS]
    first, second = np.divmod(best[scores[best] > NEEDED_GAIN / 2], max(len(factors), 1))
    terms = [(PRODUCT, a, b, 0, 0) for a, b in zip(factors[first], factors[second], strict=True)]

    bends = np.zeros(mains)
    _score_bends(ridge.x, knots, weights, pull, bends)
    for term in np.argsort(-bends, kind="stable")[:_SHORTLISTED_BENDS].tolist():
        if bends[term] > NEEDED_GAIN / 2:
            terms += [(PRODUCT, term, term, 0, 0), (CUBE, term, 0, 0, 0)]
            terms += [(HINGE, term, knot, 0, 0) for knot in dict.fromkeys(knots[term].tolist())]
    return np.array(terms, dtype=np.float64).reshape(-1, 5)


@kernel
def _score_bends(x: Floats, knots: Floats, weights: Floats, pull: Floats, scores: Floats) -> None:
    """How much of the residuals a step at each knot of a term would explain."""
    zero = np.float32(0)
    for term in range(len(knots)):
        if np.isnan(knots[term, 0]):
            continue
        for output in range(len(pull)):
            weight_below = pull_below = zero
            for k in range(knots.shape[1] + 1):
                knot = knots[term, k] if k < knots.shape[1] else np.float32(np.inf)
                weight = total = zero
                for i in range(len(weights)):
                    inside = np.float32(x[term, i] <= knot)
                    weight += inside * weights[i]
                    total += inside * pull[output, i]
                scores[term] += (
                    (total - pull_below) * (total - pull_below) / (weight - weight_below + 1)
                )
                weight_below, pull_below = weight, total


@kernel
def _select(
    partial: Floats, scores: Floats, needed: float, room: int, total: float, gains: Floats
) -> None:
    """Pick terms one by one, sweeping each out of the others. The picked ones get a gain."""
    left = total * scores.shape[1]
    for _ in range(room):
        best, pick = needed * max(left / (total * scores.shape[1]), 0.01), -1
        for term in range(len(gains)):
            gain = 0.0
            for score in scores[term]:
                gain += score * score / partial[term, term]
            if gains[term] == 0 and gain > best:
                best, pick = gain, term
        if pick < 0:
            return
        gains[pick], left = best, left - best
        for term in range(len(gains)):
            if gains[term] == 0:
                ratio = partial[term, pick] / partial[pick, pick]
                for output in range(scores.shape[1]):
                    scores[term, output] -= ratio * scores[pick, output]
                for other in range(len(gains)):
                    partial[term, other] -= ratio * partial[pick, other]
