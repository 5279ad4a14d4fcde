"""The compiled loops behind `ridge` and `term_selection`. Designs are (terms, rows) float32.

At these sizes they beat BLAS and LAPACK: no weighted copy is made, and a call costs a microsecond.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._runtime.compiling import FALSE, kernel, lean_kernel

# Sums are taken in float32 over this many rows, and in float64 beyond.
_STRETCH = 1024
# The relative error of such sums. A penalty of this size keeps collinear terms solvable.
_FLOAT32_NOISE = 2e-6


@lean_kernel
def add_products(a: Floats, weights: Floats, b: Floats, sums: Floats, symmetric: bool) -> None:
    """``sums += (a * weights) @ b.T``, in tiles of 3 by 4 that stay in registers.

    `a` is (m, rows), `b` is (n, rows) and `sums` is (m, n). If `symmetric`, only the upper
    triangle is computed, and then mirrored.
    """
    last_a = len(a) - 1
    last_b = len(b) - 1
    for start in range(0, len(weights), _STRETCH):
        part = slice(start, start + _STRETCH)
        w = weights[part]
        for i in range(0, len(a), 3):
            # A tile that overhangs the edge repeats the last line, and those sums are dropped.
            a0 = a[i][part]
            a1 = a[min(i + 1, last_a)][part]
            a2 = a[min(i + 2, last_a)][part]
            for j in range(i if symmetric else 0, len(b), 4):
                b0 = b[j][part]
                b1 = b[min(j + 1, last_b)][part]
                b2 = b[min(j + 2, last_b)][part]
                b3 = b[min(j + 3, last_b)][part]
                # The tile's three lines are p, q and r. In an array they would leave the registers.
                p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = np.float32(0)
                for k in range(len(w)):
                    p = a0[k] * w[k]
                    q = a1[k] * w[k]
                    r = a2[k] * w[k]
                    c0 = b0[k]
                    c1 = b1[k]
                    c2 = b2[k]
                    c3 = b3[k]
                    p0 = p0 + p * c0
                    p1 = p1 + p * c1
                    p2 = p2 + p * c2
                    p3 = p3 + p * c3
                    q0 = q0 + q * c0
                    q1 = q1 + q * c1
                    q2 = q2 + q * c2
                    q3 = q3 + q * c3
                    r0 = r0 + r * c0
                    r1 = r1 + r * c1
                    r2 = r2 + r * c2
                    r3 = r3 + r * c3
                tile = p0, p1, p2, p3, q0, q1, q2, q3, r0, r1, r2, r3
                for down in range(min(3, len(a) - i)):
                    for across in range(min(4, len(b) - j)):
                        sums[i + down, j + across] += tile[4 * down + across]
    if symmetric:
        for i in range(len(a)):
            for j in range(i):
                sums[i, j] = sums[j, i]


@kernel
def add_moments(outputs: Floats, weights: Floats, start: int, x: Floats, moments: Floats) -> float:
    """Add Y'WX for the rows from `start` on that `x` holds, and give their sum of squares."""
    own = weights[start : start + x.shape[1]]
    total = 0.0
    short = np.empty((len(outputs), len(own)), np.float32)
    for output in range(len(outputs)):
        values = outputs[output][start:]
        for i in range(len(own)):
            short[output, i] = values[i]
            total += own[i] * values[i] * values[i]
    add_products(short, own, x, moments, FALSE)
    return total


@lean_kernel
def add_by_class(x: Floats, weights: Floats, classes: Ints, sums: Floats) -> None:
    """Add each row's weighted terms to the line of its class in the (classes, terms) `sums`."""
    for i in range(len(classes)):
        for term in range(len(x)):
            sums[classes[i], term] += weights[i] * x[term, i]


@lean_kernel
def combine(coefficients: Floats, x: Floats, result: Floats, start: int) -> None:
    """Write ``coefficients @ x`` to the (outputs, rows) `result`, from the row `start` on.

    Unlike BLAS, this gives equal rows exactly equal predictions, so that ties stay ties.
    """
    for first in range(0, x.shape[1], _STRETCH):
        for output in range(len(coefficients)):
            out = result[output][start + first : start + min(first + _STRETCH, x.shape[1])]
            for i in range(len(out)):
                out[i] = 0.0
            for term in range(len(x)):
                coefficient = coefficients[output, term]
                values = x[term][first:]
                for i in range(len(out)):
                    out[i] += coefficient * values[i]


@kernel
def factor(gram: Floats, strength: float) -> Floats:
    """The lower Cholesky factor of `gram`, with a penalty on every term but the constant."""
    root = np.zeros(gram.shape)
    for j in range(len(gram)):  # by column, as its entries need not wait for each other
        penalty = 0.0
        if j > 0:
            penalty = strength + _FLOAT32_NOISE * (gram[j, j] + gram[0, 0])
        for i in range(j, len(gram)):
            rest = gram[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if i == j:
                root[i, j] = np.sqrt(max(rest, 0.0) + penalty)
            else:
                root[i, j] = rest / root[j, j]
    return root


@lean_kernel
def forward(root: Floats, vectors: Floats) -> None:
    """Solve ``root @ x = v`` in place, for each row v."""
    for i in range(len(root)):
        for v in range(len(vectors)):
            rest = vectors[v, i]
            for k in range(i):
                rest -= root[i, k] * vectors[v, k]
            vectors[v, i] = rest / root[i, i]


@lean_kernel
def backward(root: Floats, vectors: Floats) -> None:
    """Solve ``root.T @ x = v`` in place, for each row v."""
    for v in range(len(vectors)):
        for i in range(len(root) - 1, -1, -1):
            solved = vectors[v, i] / root[i, i]
            vectors[v, i] = solved
            for k in range(i):
                vectors[v, k] -= root[i, k] * solved


@kernel
def solve_ridge(gram: Floats, root: Floats, moments: Floats, total: float) -> Floats:
    """Solve under the full penalty; and if that explains most of `total`, under a lighter one."""
    coefficients = np.empty(moments.shape)
    for attempt in range(2):
        for output in range(len(moments)):
            for term in range(len(gram)):
                coefficients[output, term] = moments[output, term]
        forward(root, coefficients)
        backward(root, coefficients)
        # Under a penalty of 1, the residual sum of squares is total - b'X'Wy - b'b.
        explained = 0.0
        for output in range(len(moments)):
            for term in range(len(gram)):
                own = coefficients[output, term]
                explained += own * (moments[output, term] + own)
        if attempt or not explained > 0.5 * total:
            break
        # The lighter penalty is the share that is left unexplained.
        root = factor(gram, max(1 - explained / total, 0.0))
    return coefficients
