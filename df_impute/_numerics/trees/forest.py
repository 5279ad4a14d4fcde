"""Bootstrap forests of kept trees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._numerics.binning import Features
from df_impute._numerics.trees.prediction_trees import Grower, KeptTree
from df_impute._runtime.parallel import Progress, run_all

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


def tried_by_default(n_predictors: int, has_classes: bool) -> int:
    """Breiman's rule for the predictors to draw at each node."""
    if has_classes:
        return max(round(n_predictors**0.5), 1)
    return max(round(n_predictors / 3), 1)


def grow_forest(
    grower: Grower, n_trees: int, rng: np.random.Generator, n_jobs: int | None = 1
) -> Forest:
    """Grow each tree on a bootstrap sample of the donors, alike for any `n_jobs`."""
    return Forest(*_grow(grower, None, n_trees, rng, n_jobs))


def forest_predictions(
    grower: Grower, rows: Ints, n_trees: int, rng: np.random.Generator, n_jobs: int | None = 1
) -> tuple[Floats, Floats]:
    """What that forest predicts out of bag, and for other `rows`. No tree is held in memory."""
    predicted = _grow(grower, rows, n_trees, rng, n_jobs)[1]
    n_donors = len(grower.donors)
    return predicted[:n_donors], predicted[n_donors:]


def _grow(
    grower: Grower, others: Ints | None, n_trees: int, rng: np.random.Generator, n_jobs: int | None
) -> tuple[list[KeptTree], Floats]:
    """The trees, kept only if there are no `others`, and (donors + others, outputs) predictions."""
    # The batches and their seeds are fixed here, so that n_jobs cannot change the forest.
    sizes = np.diff([*range(0, n_trees, _TREES_PER_JOB), n_trees]).tolist()
    shared = (grower, others)
    jobs = list(zip(sizes, rng.spawn(len(sizes)), strict=True))
    if n_jobs == 1 and len(jobs) == 1:  # as within a chain, which has its own progress bar
        batches = [_grow_batch(shared, Progress(), *jobs[0])]
    else:
        large = len(grower.donors) * len(grower.predictors) > _CELLS_WORTH_THREADS
        batches = run_all(_grow_batch, shared, jobs, n_jobs, n_trees, "Growing trees", large)
    trees, sums, counts = zip(*batches, strict=True)
    votes = np.sum(counts, axis=0)[:, None]
    mean = np.average(grower.outputs, axis=1, weights=grower.weights)
    predicted = np.where(votes > 0, sum(sums) / np.maximum(votes, 1), mean)
    return [tree for batch in trees for tree in batch], predicted


def _grow_batch(
    shared: tuple[Grower, Ints | None], progress: Progress, n_trees: int, rng: np.random.Generator
) -> tuple[list[KeptTree], Floats, Ints]:
    """Some trees, and for each row the sum and the number of its out-of-bag predictions."""
    grower, others = shared
    rows = grower.donors
    if others is not None:
        rows = np.concatenate((rows, others))
    counting = np.flatnonzero(grower.weights)  # a donor without weight is never drawn
    trees = []
    sums = np.zeros((len(rows), len(grower.outputs)))
    votes = np.zeros(len(rows), dtype=np.intp)
    for seed in rng.integers(2**63, size=n_trees).tolist():
        drawn = counting[(rng.random(len(counting)) * len(counting)).astype(np.intp)]
        times = np.bincount(drawn, minlength=len(rows))
        tree = grower.tree(times[: len(grower.donors)], seed)
        unseen = np.flatnonzero(times == 0)
        if others is None:
            trees.append(tree)
        sums[unseen] += tree.predict(grower.features, rows[unseen])
        votes[unseen] += 1
        progress.tick()
    return trees, sums, votes
