"""Draw unknown participation flags, given how many of each cell may have taken part."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._runtime.compiling import kernel
from df_impute.errors import DataError

MAX_STATES = 5_000_000


@dataclass(frozen=True, eq=False)
class Quotas:
    """Limits on sums of flags.

    Attributes
    ----------
    members : positions of the limited flags. Cell c has ``members[edges[c]:edges[c + 1]]``.
    fewest, most : (cells,) the least and the greatest sum of a cell's flags.
    """

    members: Ints
    edges: Ints
    fewest: Ints
    most: Ints

    @classmethod
    def of(cls, cell: Ints, fewest: Floats, most: Floats) -> Self:
        """From each flag's cell, and each cell's limits. Those that cannot bind are dropped."""
        sizes = np.bincount(cell, minlength=len(most))
        fewest = np.maximum(fewest, 0)
        most = np.minimum(most, sizes)
        binding = (fewest > 0) | (most < sizes)
        states = sizes[binding] @ (most[binding] + 1)
        if states > MAX_STATES:
            raise DataError(
                f"The unknown flags times the free places make {states:,.0f}, and the limit is "
                f"{MAX_STATES:,}. Give the counts for smaller cells, with within=."
            )
        order = np.argsort(cell, kind="stable")
        edges = np.append(0, np.cumsum(sizes[binding]))
        members = order[binding[cell[order]]]
        return cls(members, edges, fewest[binding].astype(np.intp), most[binding].astype(np.intp))

    def draw(self, predictor: Floats, rng: np.random.Generator) -> Floats:
        """Independent flags with the chances Φ(predictor), conditioned on the limits, exactly."""
        flags = (rng.standard_normal(len(predictor)) < predictor).astype(np.float64)
        if len(self.members):
            own = predictor[self.members]
            log_odds = special.log_ndtr(own) - special.log_ndtr(-own)
            uniforms = rng.random(len(own))
            noise = rng.gumbel(size=(self.most + 1).sum())  # one for each possible sum
            drawn = np.empty(len(own))
            _draw_cells(log_odds, self.edges, self.fewest, self.most, uniforms, noise, drawn)
            flags[self.members] = drawn
        return flags


@kernel
def _draw_cells(
    log_odds: Floats,
    edges: Ints,
    fewest: Ints,
    most: Ints,
    uniforms: Floats,
    noise: Floats,
    flags: Floats,
) -> None:
    """Draw each cell's sum, and then one flag after another given what is left of it."""
    used = 0
    for cell in range(len(most)):
        first = edges[cell]
        size = edges[cell + 1] - first
        # ways[i, k] is the log of the odds that the flags from i on sum to k, and not to zero.
        ways = np.full((size + 1, most[cell] + 1), -np.inf)
        ways[size, 0] = 0.0
        for i in range(size - 1, -1, -1):
            ways[i, 0] = 0.0
            for k in range(1, min(most[cell], size - i) + 1):
                ways[i, k] = np.logaddexp(log_odds[first + i] + ways[i + 1, k - 1], ways[i + 1, k])
        left = fewest[cell]
        for k in range(left + 1, most[cell] + 1):  # with Gumbel noise, the largest is a draw
            if ways[0, k] + noise[used + k] > ways[0, left] + noise[used + left]:
                left = k
        used += most[cell] + 1
        for i in range(size):
            stays_out = uniforms[first + i] < np.exp(ways[i + 1, left] - ways[i, left])
            flags[first + i] = 0.0 if stays_out else 1.0
            left -= 0 if stays_out else 1
