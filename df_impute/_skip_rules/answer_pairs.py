"""Pairs of answers that together, but not alone, go with an empty column: the mark of an `or`."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.columns import Column

Answer: TypeAlias = tuple[Column, float]

_MAX_VALUES = 6
_SCREENED_ROWS = 5_000
_PAIRED = 40
_FEWEST_ANSWERS = 10


class FrequentAnswers:
    """The common answers of the columns that have only a few."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.names = [c.name for c in columns if 1 < len(c.support) <= _MAX_VALUES]
        self._answers = [(c, x) for c in columns if c.name in self.names for x in c.support]
        n = len(columns[0].values) if columns else 0
        self._rows = np.random.default_rng(0).permutation(n)[:_SCREENED_ROWS]
        # (answers, screened rows) 1 where a row gave the answer.
        self._given = np.array([c.values[self._rows] == x for c, x in self._answers], np.float32)

    def empty_pairs(
        self, open_: Mask, answered: Mask, barred: Collection[str]
    ) -> Iterator[tuple[tuple[Answer, Answer], int, float]]:
        """Each pair with its number of open rows, the largest first, and the response expected.

        That is the product of the response under each answer without the other, which is what
        two separate causes of nonresponse would leave.
        """
        if not self._answers or not (answered & open_).any():
            return
        within = open_[self._rows]
        full = (open_ & answered)[self._rows]

        # Only the answers under which the column falls furthest short of its usual response.
        sizes = self._given @ within.astype(np.float32)
        answers = self._given @ full.astype(np.float32)
        shortfall = sizes * full.sum() / max(within.sum(), 1) - answers
        shortfall[[column.name in barred for column, _ in self._answers]] = 0
        best = np.sort(np.argsort(-shortfall, kind="stable")[:_PAIRED])
        best = best[shortfall[best] > 0]

        # (best, best) the open rows with both answers, where none of them has answered.
        given = self._given[best]
        together = (given * within) @ given.T
        never_answered = (given * full) @ given.T == 0
        empty = np.triu(together * never_answered, 1)

        for place in np.argsort(-empty, axis=None, kind="stable")[:_PAIRED]:
            if not empty.flat[place]:
                return
            first, second = (self._answers[best[i]] for i in divmod(int(place), len(best)))
            a, b = (open_ & (column.values == value) for column, value in (first, second))
            response = _response(first[0], a, open_ & ~b, answered)
            response *= _response(second[0], b, open_ & ~a, answered)
            yield (first, second), int(np.count_nonzero(a & b)), response


def _response(column: Column, given: Mask, without: Mask, answered: Mask) -> float:
    """Where one answer is `given`, `without` the other. It is 0 if the other adds nothing."""
    alone = given & without
    if not alone.any():
        # As it must be for a question that only the other answer opens.
        return float(without.any() and column.observed[without].mean() < 0.1)
    return float(answered[alone].mean()) if answered[alone].sum() >= _FEWEST_ANSWERS else 0.0
