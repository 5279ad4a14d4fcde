"""Choose a design's terms: screen out main effects if there are too many, and add bends."""

from functools import lru_cache

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.linear.ridge import Ridge
from df_impute._numerics.linear.ridge_kernels import (
    add_moments,
    add_products,
    combine,
    factor,
    forward,
    solve_ridge,
)
from df_impute._numerics.linear.term_table import (
    CLIP,
    CUBE,
    HINGE,
    KNOT_SHARES,
    LEVEL,
    NUMBER,
    PRODUCT,
    TermTable,
    fill,
    matrix,
)
from df_impute._runtime.compiling import FALSE, TRUE, kernel, lean_kernel, variable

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
# All pairwise products are kept untested if they are this few, and each has this many rows.
_MOST_PRODUCTS = 66
_ROWS_PER_PRODUCT = 20
_RAREST_FACTOR = 0.05


def screen(
    design: TermTable, numbers: Floats, rows: Ints, outputs: Floats, weights: Floats, room: int
) -> TermTable:
    """Keep `room` terms: half that go with the outputs, and half that go with what those leave."""
    x = matrix(design.terms, numbers, rows)[1:]
    shares = weights / weights.sum()
    x *= (roots := np.sqrt(shares, dtype=np.float32))
    variances = np.vecdot(x, x) - (x @ roots) ** 2
    chosen = np.zeros(len(x), dtype=bool)
    residuals = outputs - (outputs @ shares)[:, None]
    for count in (room - room // 2, room // 2):
        if chosen.any():
            ridge = Ridge(design.keep(chosen).terms, numbers, rows, weights)
            residuals = residuals - ridge.fitted(ridge.solve(residuals))
        covariances = np.zeros((len(residuals), len(x)))
        add_products(residuals.astype(np.float32, order="C"), roots, x, covariances, False)
        scores = np.where(chosen, 0, (covariances**2).sum(axis=0) / (np.abs(variances) + 1e-4))
        chosen[np.argsort(-scores, kind="stable")[:count]] = True
    return design.keep(chosen)


def with_all_products(terms: Floats, n_rows: int) -> Floats:
    """Main effects followed by their pairwise products, or the same array if rows are too few.

    A product that must first prove itself is lost in the very samples where it looks small, and
    imputing then shrinks it further.
    """
    extended = _with_all_products(terms.tobytes())
    if extended is None or n_rows < _ROWS_PER_PRODUCT * (len(extended) - len(terms)):
        return terms
    return extended


@lru_cache(maxsize=512)  # a step's main effects are the same in every sweep and chain
def _with_all_products(packed: bytes) -> Floats | None:
    terms = np.frombuffer(packed).reshape(-1, 5)
    kinds, features, shares = terms[:, 0], terms[:, 1], terms[:, 3]
    is_number = kinds == NUMBER
    # An ordinal column enters by its trend alone.
    is_dummy = (
        (kinds == LEVEL) & (shares >= _RAREST_FACTOR) & ~np.isin(features, features[is_number])
    )
    factors = np.flatnonzero(is_number | is_dummy)
    first, second = np.nonzero(features[factors, None] < features[factors])
    if not 0 < len(first) <= _MOST_PRODUCTS:
        return None
    products = np.zeros((len(first), 5))
    products[:, 0] = PRODUCT
    products[:, 1] = factors[first]
    products[:, 2] = factors[second]
    return np.vstack((terms, products))


def add_terms(ridge: Ridge, knots: Floats, outputs: Floats, room: int) -> tuple[Floats, Floats]:
    """Extend a fit by forward selection of products, powers and hinges.

    Gives the coefficients and the fitted values. The ridge needs `WORKSPACE` terms of room.
    """
    assert ridge.x is not None
    added, ridge.gram, ridge.root, coefficients, fitted = _extend(
        ridge.x, ridge.numbers, ridge.rows, ridge.weights, ridge.gram, ridge.root, knots,
        np.ascontiguousarray(outputs), max(min(room, MAX_ADDED), 0),
    )  # fmt: skip
    if len(added):
        ridge.terms = np.concatenate((ridge.terms, added))
    return coefficients, fitted


@kernel
def _extend(
    x: Floats,
    numbers: Floats,
    rows: Ints,
    weights: Floats,
    gram: Floats,
    root: Floats,
    knots: Floats,
    outputs: Floats,
    room: int,
) -> tuple[Floats, Floats, Floats, Floats, Floats]:
    """Raw scores against the residuals make a shortlist, and the choice within it is exact."""
    terms = np.zeros((WORKSPACE, 5))
    first = len(gram)
    rounds = _ROUNDS
    fitted = np.empty(outputs.shape)
    residuals = np.empty(outputs.shape, np.float32)
    while True:
        # Fit the terms so far.
        old = len(gram)
        moments = np.zeros((len(outputs), old))
        total = add_moments(outputs, weights, variable(0), x[:old], moments)
        coefficients = solve_ridge(gram, root, moments, total)
        combine(coefficients, x[:old], fitted, variable(0))
        free = room - (old - first)
        shortlist = terms[old - first :]
        if not (rounds and free) or _standardise(outputs, fitted, weights, residuals) < 1e-8:
            break

        # Evaluate a shortlist in the room behind them, and take the best of it.
        count = _shortlist_products(
            x, gram, len(knots), coefficients, weights, residuals, shortlist
        )
        count = _shortlist_bends(x, knots, weights, residuals, shortlist, count)
        fill(shortlist[:count], numbers, rows, x, x[old : old + count])
        cross = np.zeros((count, old + count))
        scores = np.zeros((len(outputs), count))
        add_products(x[old : old + count], weights, x[: old + count], cross, FALSE)
        add_products(residuals, weights, x[old : old + count], scores, FALSE)
        picked, gain = _select(_partial(cross, root), scores, free, gram[0, 0])
        if not len(picked):
            break
        gram = _take_on(gram, cross, picked, x, shortlist)
        root = factor(gram, 1.0)
        # Only a strong term can have hidden others, which another round would find.
        rounds = rounds - 1 if gain >= _STRONG_GAIN * max(1, len(weights) / 2000) else 0
    return terms[: len(gram) - first], gram, root, coefficients, fitted


@lean_kernel
def _standardise(outputs: Floats, fitted: Floats, weights: Floats, residuals: Floats) -> float:
    """Fill in residuals of variance 1, and give the largest variance that they had."""
    largest = 0.0
    for output in range(len(outputs)):
        squares = total = 0.0
        for i in range(len(weights)):
            residual = outputs[output, i] - fitted[output, i]
            squares += weights[i] * residual * residual
            total += weights[i]
        largest = max(largest, squares / total)
        scale = 1 / np.sqrt(squares / total + 1e-9)
        for i in range(len(weights)):
            residuals[output, i] = (outputs[output, i] - fitted[output, i]) * scale
    return largest


@lean_kernel
def _pop_largest(scores: Floats, floor: float) -> int:
    """The place of the largest score above `floor`, which is then cleared; or -1."""
    place = -1
    for i in range(len(scores)):
        if scores[i] > floor:
            place = i
            floor = scores[i]
    if place >= 0:
        scores[place] = -1.0
    return place


@kernel
def _shortlist_products(
    x: Floats,
    gram: Floats,
    mains: int,
    coefficients: Floats,
    weights: Floats,
    residuals: Floats,
    shortlist: Floats,
) -> int:
    """List the products with the best raw scores, and count them."""
    factors, variances = _strongest(gram, mains, coefficients)
    size = len(factors)
    clip = np.float32(CLIP)
    clipped = np.empty((size, len(weights)), np.float32)
    pull = np.empty(len(weights), np.float32)
    for a in range(size):
        source = x[factors[a]]
        for i in range(len(weights)):
            clipped[a, i] = min(max(source[i], -clip), clip)
    scores = np.zeros((size, size))
    for output in range(len(residuals)):
        for i in range(len(weights)):
            pull[i] = residuals[output, i] * weights[i]
        sums = np.zeros((size, size))
        add_products(clipped, pull, clipped, sums, TRUE)
        for a in range(size):
            for b in range(a + 1, size):
                spread = gram[0, 0] * variances[factors[a]] * variances[factors[b]]
                scores[a, b] += sums[a, b] * sums[a, b] / spread
    for count in range(_SHORTLISTED_PRODUCTS):
        place = _pop_largest(scores.ravel(), NEEDED_GAIN / 2)
        if place < 0:
            return count
        row = shortlist[count]
        row[0] = PRODUCT
        row[1] = factors[place // size]
        row[2] = factors[place % size]
    return _SHORTLISTED_PRODUCTS


@kernel
def _strongest(gram: Floats, mains: int, coefficients: Floats) -> tuple[Ints, Floats]:
    """The strongest main effects but rare dummies, whose products are noise; all variances."""
    strengths = np.empty(mains)
    variances = np.empty(mains)
    for term in range(mains):
        mean = gram[0, term] / gram[0, 0]
        variances[term] = gram[term, term] / gram[0, 0] - mean * mean
        strengths[term] = 0.0 if variances[term] > 0.03 else -np.inf
        for output in range(len(coefficients)):
            own = coefficients[output, term]
            strengths[term] += own * own * variances[term]
    factors = np.empty(_MAX_FACTORS, np.intp)
    for count in range(_MAX_FACTORS):
        factors[count] = _pop_largest(strengths, -0.5)
        if factors[count] < 0:
            return factors[:count], variances
    return factors, variances


@kernel
def _shortlist_bends(
    x: Floats, knots: Floats, weights: Floats, residuals: Floats, shortlist: Floats, count: int
) -> int:
    """Add powers and hinges of the terms whose residuals differ most between their knots."""
    scores = np.empty(len(knots))
    zero = np.float32(0)
    n_knots = knots.shape[1]
    for term in range(len(knots)):
        scores[term] = 0.0
        for output in range(0 if np.isnan(knots[term, 0]) else len(residuals)):
            weight_below = sum_below = zero
            for k in range(n_knots + 1):
                knot = knots[term, k] if k < n_knots else np.float32(np.inf)
                weight = total = zero
                for i in range(len(weights)):
                    inside = np.float32(x[term, i] <= knot) * weights[i]
                    weight += inside
                    total += inside * residuals[output, i]
                step = total - sum_below
                scores[term] += step * step / (weight - weight_below + 1)
                weight_below = weight
                sum_below = total
    for _ in range(_SHORTLISTED_BENDS):
        term = _pop_largest(scores, NEEDED_GAIN / 2)
        if term < 0:
            break
        for k in range(-2, n_knots):  # the square, the cube, and a hinge at each distinct knot
            if k > 0 and not knots[term, k] > knots[term, k - 1]:
                continue
            row = shortlist[count]
            count += 1
            row[1] = term
            if k < 0:
                row[0] = PRODUCT if k == -2 else CUBE
                row[2] = term
            else:
                row[0] = HINGE
                row[2] = knots[term, k]
    return count


@kernel
def _partial(cross: Floats, root: Floats) -> Floats:
    """The candidates' cross-products once the old terms are swept out of them, with a penalty."""
    count = len(cross)
    old = len(root)
    known = np.empty((count, old))
    partial = np.empty((count, count))
    for a in range(count):
        for term in range(old):
            known[a, term] = cross[a, term]
    forward(root, known)
    for a in range(count):
        for b in range(count):
            rest = cross[a, old + b]
            for term in range(old):
                rest -= known[a, term] * known[b, term]
            partial[a, b] = rest
        # A term that the others all but span must not win by rounding.
        partial[a, a] += 1 + 1e-4 * cross[a, old + a]
    return partial


@kernel
def _select(partial: Floats, scores: Floats, room: int, total: float) -> tuple[Ints, float]:
    """Pick terms one by one, sweeping each out of the others. Gives them, and the largest gain."""
    count = len(partial)
    unexplained = 1.0  # the share of the residual variance that the picked terms leave
    largest = 0.0
    needed = NEEDED_GAIN + 3 * (len(scores) - 1)  # each further output gains some by chance
    taken = np.zeros(count)
    for _ in range(room):
        best = needed * max(unexplained, 0.01)
        pick = -1
        for term in range(count):
            gain = 0.0
            for output in range(len(scores)):
                gain += scores[output, term] * scores[output, term] / partial[term, term]
            if not taken[term] and gain > best:
                best = gain
                pick = term
        if pick < 0:
            break
        taken[pick] = 1
        largest = max(largest, best)
        unexplained -= best / (total * len(scores))
        for term in range(count):
            if not taken[term]:
                ratio = partial[term, pick] / partial[pick, pick]
                for output in range(len(scores)):
                    scores[output, term] -= ratio * scores[output, pick]
                for other in range(count):
                    partial[term, other] -= ratio * partial[pick, other]
    picked = np.empty(count, np.intp)
    n_picked = 0
    for term in range(count):
        picked[n_picked] = term
        n_picked += taken[term] > 0
    return picked[:n_picked], largest


@kernel
def _take_on(gram: Floats, cross: Floats, picked: Ints, x: Floats, shortlist: Floats) -> Floats:
    """Move the picked candidates up behind the old terms, and give the larger `gram`."""
    old = len(gram)
    larger = np.empty((old + len(picked), old + len(picked)))
    for a in range(len(larger)):
        for b in range(a + 1):
            column = b if b < old else old + picked[b - old]
            larger[a, b] = larger[b, a] = gram[a, b] if a < old else cross[picked[a - old], column]
    for place in range(len(picked)):
        source = x[old + picked[place]]
        target = x[old + place]
        for i in range(len(source)):
            target[i] = source[i]
        for field in range(shortlist.shape[1]):
            shortlist[place, field] = shortlist[picked[place], field]
    return larger
