"""The scores for classes that a linear model predicts best, as in discriminant analysis."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.linear.ridge import Ridge
from df_impute._numerics.linear.ridge_kernels import forward
from df_impute._runtime.compiling import kernel, lean_kernel

_ITERATIONS = 12


def optimal_scores(
    ridge: Ridge, classes: Ints, shares: Floats, given: Floats, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The (given, classes) scores and `count` more, each with the sum of squares that it explains.

    Under the classes' `shares`, all have mean 0 and variance 1 and are uncorrelated.
    """
    sums = ridge.class_sums(classes, len(shares))
    start = rng.standard_normal((count, len(shares)))
    scores = np.concatenate((given, start))
    return scores, _iterate(sums, ridge.root, shares, len(given), scores)


@kernel
def _iterate(sums: Floats, root: Floats, shares: Floats, given: int, scores: Floats) -> Floats:
    """Power iterations, which for a few classes take a fifth of the time of a call to LAPACK.

    `sums` is (classes, terms). The lines of the (scores, classes) `scores` after the `given` ones
    are improved in place. Returns the sum of squares that each explains.
    """
    forward(root, sums)  # now the terms are orthonormal, and all but the first are centred
    explained = np.zeros(len(scores))
    fit = np.empty(len(root))
    for s in range(given, len(scores)):
        own = scores[s]
        for iteration in range(_ITERATIONS + 1):
            _make_new(own, scores[:s], shares)
            if iteration == _ITERATIONS:
                break
            # Regress the score on the terms.
            explained[s] = 0.0
            for term in range(1, len(fit)):
                total = 0.0
                for c in range(len(own)):
                    total += own[c] * sums[c, term]
                fit[term] = total
                explained[s] += total * total
            # Each class's next score is its mean fitted value.
            for c in range(len(own)):
                total = 0.0
                for term in range(1, len(fit)):
                    total += sums[c, term] * fit[term]
                # A trace of the random start gives a direction where the predictors give none.
                own[c] = total / shares[c] + 1e-6 * (1 + explained[s]) * own[c]
    return explained


@lean_kernel
def _make_new(score: Floats, earlier: Floats, shares: Floats) -> None:
    """Centre a score, take the earlier ones out of it, and scale it."""
    for other in range(-1, len(earlier)):  # -1 stands for the constant
        along = 0.0
        for c in range(len(score)):
            along += shares[c] * score[c] * (earlier[other, c] if other >= 0 else 1.0)
        for c in range(len(score)):
            score[c] -= along * (earlier[other, c] if other >= 0 else 1.0)
    variance = 0.0
    for c in range(len(score)):
        variance += shares[c] * score[c] * score[c]
    for c in range(len(score)):
        score[c] /= np.sqrt(variance)
