"""GUIDE's importance scores (Loh and Zhou 2021)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._numerics.trees.prediction_trees import Grower
from df_impute._runtime.parallel import Progress, run_all


class Importance(NamedTuple):
    """For each predictor, its evidence as a multiple of that under chance, and the verdict.

    If some predictors are important and some are not, the scores are scaled to part them at 1.
    """

    score: Floats
    important: Mask


def importance(
    grower: Grower,
    rng: np.random.Generator,
    n_permutations: int = 300,
    alpha: float = 0.05,
    n_jobs: int | None = None,
) -> Importance:
    """Sum the tests in a tree of four levels, and compare with the same on shuffled outputs."""
    growth = replace(grower.growth, selection="guide", max_depth=4, n_tried=None, pairs=True)
    grower = replace(grower, growth=growth)
    jobs = [(None,), *((own,) for own in rng.spawn(n_permutations))]  # the first is not shuffled
    raw, *shuffled = run_all(_evidence, grower, jobs, n_jobs, len(jobs), "Permuting")
    chance = np.mean(shuffled, axis=0)
    score = np.divide(raw, chance, out=np.zeros(len(raw)), where=chance > 0)

    # Comparing with the largest evidence of each shuffle holds the family-wise error at alpha.
    critical = np.quantile(np.max(shuffled, axis=1), 1 - alpha)
    count = np.count_nonzero(raw > critical)
    order = np.argsort(-score, kind="stable")
    if 0 < count < len(score):  # put 1 midway between the last important score and the next
        score /= score[order[count - 1 : count + 1]].mean()
    ranks = np.argsort(order)
    return Importance(score, ranks < count)


def _evidence(grower: Grower, progress: Progress, rng: np.random.Generator | None) -> Floats:
    """(predictors,) sums of the test statistics in one tree, on shuffled outputs if given `rng`."""
    if rng is not None:
        grower = grower.shuffled(rng)
    evidence = np.zeros(len(grower.predictors))
    grower.grow(evidence=evidence)
    progress.tick()
    return evidence
