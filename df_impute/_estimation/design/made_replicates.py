"""Replicate weights for a design that was declared by its strata and units.

They are Fay's balanced half-samples, for any number of units in a stratum. Each unit gets a column
of signs from a Hadamard matrix, and a replicate moves its weight by its sign, less the stratum's
mean sign. As the columns are orthogonal, the variance of a total is exactly the linearised one.
As all strata move at once, that of a median is consistent too, unlike the jackknife's. And as
weights move only half as far as in a half-sample, no replicate loses a row.

With more units than columns, units share columns under random signs. The variance is then still
unbiased, but depends on the seed.
"""

from collections.abc import Iterator

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._estimation.design.variance import Design, ReplicateWeights, Stage

_FEWEST = 64  # fewer would do for totals, but leave the variance of a median noisy
_MOST = 512  # if units must share columns, standard errors then vary by 3% with the seed
_CELLS_AT_ONCE = 100_000


class MadeReplicates:
    """The replicates of one design. They are made in blocks, since all may not fit in memory.

    Attributes
    ----------
    count : how many there are.
    balanced : every unit has a column of its own.
    """

    def __init__(self, design: Design, rng: np.random.Generator) -> None:
        from scipy.linalg import hadamard

        self._design = design
        # A stage that was taken whole adds no variance.
        stages = [stage for stage in design.uncalibrated.stages if stage.scale.any()]
        sizes = [int(stage.sampled.sum()) for stage in stages]
        units = sum(sizes)
        self.count = int(np.clip(2 ** units.bit_length(), _FEWEST, _MOST))
        self.balanced = units < self.count
        # The moves of several stages add up, and together must leave every weight positive.
        self._reach = 0.5 / np.sqrt(max(len(stages), 1))

        # The first column is all ones. Without it, the replicates average to the main weight.
        self._hadamard = hadamard(self.count, float)[:, 1:]
        columns = rng.permutation(max(units, self.count - 1))[:units] % (self.count - 1)
        flips = rng.choice([-1.0, 1.0], units)
        ends = np.cumsum(sizes)
        self._plans = [
            (stage, columns[end - size : end], flips[end - size : end], _places(stage))
            for stage, size, end in zip(stages, sizes, ends, strict=True)
        ]

    def blocks(self) -> Iterator[Floats]:
        """(some replicates, rows) weights, until all replicates have been given."""
        weights = self._design.uncalibrated.weights
        size = max(_CELLS_AT_ONCE // len(weights), 1)
        for start in range(0, self.count, size):
            lines = self._hadamard[start : start + size]
            factors = np.ones((len(lines), len(weights)))
            for stage, columns, flips, places in self._plans:
                moves = _moves(stage, lines[:, columns] * flips, places)
                factors += (self._reach * moves).take(stage.unit, axis=1)
            yield self._design.recalibrated(weights * factors)

    def covariance(self, estimate: Floats, replicated: Floats) -> Floats:
        """(k, k), from the (replicates, k) estimates."""
        scales = np.full(self.count, 1 / (self.count * self._reach**2))
        without_rows = ReplicateWeights(np.zeros((self.count, 0)), scales, mse=False)
        return without_rows.covariance(estimate, replicated)


def _moves(stage: Stage, signs: Floats, places: Ints) -> Floats:
    """(replicates, units at hand) relative changes of weight, from the signs of all sampled units.

    Units without a row here count too, so that the rows at hand are a domain.
    """
    sampled = stage.sampled
    sums = np.add.reduceat(signs, np.cumsum(sampled) - sampled, axis=1)
    own = signs.take(places, axis=1)

    lonely = sampled == 1
    size = np.sqrt(stage.scale * sampled / np.maximum(sampled - 1, 1))
    centre = np.where(lonely, 0, sums / sampled)
    moves = size[stage.stratum] * (own - centre.take(stage.stratum, axis=1))
    # A lone unit is compared with the mean of all units, as in `Stage.covariance`.
    return np.asarray(moves - (sums @ (size * lonely))[:, None] / sampled.sum())


def _places(stage: Stage) -> Ints:
    """Where each unit at hand stands among all sampled units, which go stratum by stratum."""
    order = np.argsort(stage.stratum, kind="stable")
    stratum = stage.stratum[order]
    rank_within = np.arange(len(order)) - np.searchsorted(stratum, stratum)
    starts = np.cumsum(stage.sampled) - stage.sampled
    places = np.empty(len(order), np.intp)
    places[order] = starts[stratum] + rank_within
    return places
