"""Bootstrap forests of kept trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.binning import Features
from df_impute.parallel import Progress, run_all
from df_impute.trees.kept import Grower, KeptTree

_TREES_PER_JOB = 25
_CELLS_WORTH_THREADS = 20_000


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees, and what those that never saw a donor predict for it.

    Attributes
    ----------
    out_of_bag : (donors, outputs) float
        A donor that every tree drew gets the mean of all donors.
    """

    trees: Sequence[KeptTree]
    out_of_bag: Floats

    def predict(self, features: Features, rows: Ints | None = None) -> Floats:
        """(rows, outputs): the mean of the leaves' means."""
        return np.asarray(sum(t.predict(features, rows) for t in self.trees) / len(self.trees))

    def leaves(self, features: Features, rows: Ints | None = None) -> Ints:
        """(trees, rows)"""
        return np.array([tree.leaves(features, rows) for tree in self.trees])

    def importance(self, n_features: int) -> Floats:
        """Each feature's share of the fall in the sum of squares."""
        gains = np.sum([tree.importance(n_features) for tree in self.trees], axis=0)
        return np.asarray(gains / (gains.sum() or 1.0))


class _Batch(NamedTuple):
    trees: list[KeptTree]
    sums: Floats
    votes: Ints


def grow_forest(
    grower: Grower, n_trees: int, rng: np.random.Generator, n_jobs: int | None = 1
) -> Forest:
    """Grow each tree on a bootstrap sample of the donors. The result does not depend on `n_jobs`."""
    sizes = np.diff([*range(0, n_trees, _TREES_PER_JOB), n_trees]).tolist()
    jobs = list(zip(sizes, rng.spawn(len(sizes)), strict=True))
    if n_jobs == 1 and len(jobs) == 1:  # as within a chain, which has its own progress bar
        batches = [_grow_batch(grower, Progress(), *jobs[0])]
    else:
        large = len(grower.donors) * len(grower.predictors) > _CELLS_WORTH_THREADS
        batches = run_all(_grow_batch, grower, jobs, n_jobs, n_trees, "Growing trees", large)
    sums = np.sum([batch.sums for batch in batches], axis=0)
    votes = np.sum([batch.votes for batch in batches], axis=0)[:, None]
    mean = np.average(grower.outputs, axis=1, weights=grower.weights)
    out_of_bag = np.where(votes > 0, sums / np.maximum(votes, 1), mean)
    return Forest([tree for batch in batches for tree in batch.trees], out_of_bag)


def _grow_batch(
    grower: Grower, progress: Progress, n_trees: int, rng: np.random.Generator
) -> _Batch:
    n = len(grower.donors)
    counting = np.flatnonzero(grower.weights)
    batch = _Batch([], np.zeros((n, len(grower.outputs))), np.zeros(n, dtype=np.intp))
    for seed in rng.integers(2**63, size=n_trees).tolist():
        drawn = counting[(rng.random(len(counting)) * len(counting)).astype(np.intp)]
        times = np.bincount(drawn, minlength=n)
        tree, unseen = grower.tree(times, seed), np.flatnonzero(times == 0)
        batch.trees.append(tree)
        batch.sums[unseen] += tree.predict(grower.features, grower.donors[unseen])
        batch.votes[unseen] += 1
        progress.tick()
    return batch
