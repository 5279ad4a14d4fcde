"""Keep a column's draws clear of answers that never meet with the rest of their row."""

from collections.abc import Callable, Sequence

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation.plan.never_meet import NeverMeet
from df_impute._numerics.binning import Features

Clashes = Callable[[Ints, Floats], Mask]
"""Takes positions among the recipients and their values, and marks the values to avoid."""


class Avoidance:
    """`pairs` all have the drawn column first. `places` are the features of their second ones."""

    def __init__(self, pairs: Sequence[NeverMeet], places: Sequence[int]) -> None:
        self.names = {pair.second.name for pair in pairs}
        self._answers = pairs[0].first
        self._places = np.array(places)
        # For each bin of each other column, one word: its bits are the answers that it rules out.
        bits = np.uint64(1) << np.arange(len(self._answers), dtype=np.uint64)
        words = [np.append(bits @ pair.empty, np.uint64(0))[pair.second.of_bin] for pair in pairs]
        self._words = np.concatenate(words)
        self._starts = np.cumsum([0, *map(len, words[:-1])])
        # The bits of the answers that the column has. The last bin is that of nulls.
        self._every_answer = np.bitwise_or.reduce(bits[self._answers.of_bin[:-1]])

    def clashes(self, features: Features, recipients: Ints) -> Clashes | None:
        """A test of draws for these rows, or None if anything goes."""
        bins = features.bins[recipients[:, None], self._places]  # (recipients, other columns)
        ruled_out = np.bitwise_or.reduce(self._words[self._starts + bins], axis=1)
        # A row whose answers rule out everything is unusual already, so its model decides.
        ruled_out[(ruled_out & self._every_answer) == self._every_answer] = 0
        if not ruled_out.any():
            return None

        def clash(which: Ints, values: Floats) -> Mask:
            answers = np.maximum(self._answers.coded(values), 0).astype(np.uint64)
            return np.asarray((ruled_out[which] >> answers) & np.uint64(1), dtype=bool)

        return clash
