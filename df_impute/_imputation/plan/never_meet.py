"""Find answers that never meet in the observed rows, though chance would often join them.

Such are a region and a division outside it, or "no internet" and a streaming service. Chance is
reckoned among the rows that answered both questions. So a pair that is merely rare is not found,
and neither is one that is unseen only because of who answered.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column
from df_impute._imputation import tuning
from df_impute._numerics.binning import Binning

_SCREENED_ROWS = 20_000
_SCREENED_CELLS = 30_000_000
_ANSWERS_AT_ONCE = 512


@dataclass(frozen=True, eq=False)
class CommonAnswers:
    """A column's common answers, numbered from 0. All its other values share the next number.

    Attributes
    ----------
    values : (answers,) the value of each: a number, or a position in the column's levels.
    of_bin : (bins,) the answer in each bin of `binning`, and -1 for the null bin.
    of_row : (rows,) the answer of each observed row, and -1 for the others.
    """

    name: str
    binning: Binning
    values: Floats
    of_bin: Ints
    of_row: Ints

    @classmethod
    def of(cls, column: Column, binning: Binning, bins: Ints, teaches: Mask | None) -> Self:
        # An answer is a value with a bin to itself: a level, or a point mass such as 0 or 40.
        support_bins = binning.bins(column.support)
        is_alone = np.bincount(support_bins)[support_bins] == 1
        counts = np.where(is_alone, binning.counts[support_bins], 0)
        common = np.argsort(-counts, kind="stable")[: tuning.MOST_ANSWERS]
        common = common[counts[common] >= tuning.EXPECTED_MEETINGS]

        of_bin = np.full(len(binning.counts), len(common), dtype=np.int8)
        of_bin[support_bins[common]] = np.arange(len(common))
        of_bin[-1] = -1
        of_row = of_bin[bins]
        counted = column.observed if teaches is None else column.observed & teaches
        of_row[~counted] = -1
        return cls(column.name, binning, column.support[common], of_bin, of_row)

    def __len__(self) -> int:
        """The number of answers, counting the one for all other values."""
        return len(self.values) + 1

    def coded(self, values: Floats) -> Ints:
        """The answer that each value counts as, and -1 for NaN."""
        return self.of_bin[self.binning.bins(values)]


@dataclass(frozen=True, eq=False)
class NeverMeet:
    """Two columns, and the pairs of their answers that no row holds.

    Attributes
    ----------
    empty : (answers of first, answers of second) bool
    share : the share of rows that would hold such a pair, if the columns were independent.
    """

    first: CommonAnswers
    second: CommonAnswers
    empty: Mask
    share: float

    def reversed(self) -> "NeverMeet":
        return NeverMeet(self.second, self.first, self.empty.T, self.share)

    def broken(self, first_values: Floats, second_values: Floats) -> Mask:
        """The rows in which these values of the two columns make such a pair."""
        first = self.first.coded(first_values)
        second = self.second.coded(second_values)
        return self.empty[first, second] & (first >= 0) & (second >= 0)


def never_meeting(columns: Sequence[Column], incomplete: Collection[str]) -> list[NeverMeet]:
    """The pairs of columns with such answers. The first of each pair is one of `incomplete`."""
    answers = []
    for column in columns:
        binning = Binning.of(column.kind, column.values, len(column.levels))
        answers.append(CommonAnswers.of(column, binning, binning.bins(column.values), None))
    return among(answers, incomplete)


def among(columns: Sequence[CommonAnswers], incomplete: Collection[str]) -> list[NeverMeet]:
    """As `never_meeting`, for columns that are coded already."""
    # With the incomplete columns in front, each pair is tried once.
    columns = [column for column in columns if len(column) > 1]
    columns.sort(key=lambda column: column.name not in incomplete)
    n_incomplete = sum(column.name in incomplete for column in columns)
    if len(columns) < 2 or not n_incomplete:
        return []
    pairs = (_cross(columns[a], columns[b]) for a, b in _shortlist(columns, n_incomplete))
    return [pair for pair in pairs if pair.empty.any()]


def _cross(first: CommonAnswers, second: CommonAnswers) -> NeverMeet:
    """Tabulate two columns over all rows that answered both."""
    shape = (len(first) + 1, len(second) + 1)  # no answer goes in front, and is then cut off
    cells = (first.of_row + np.intp(1)) * shape[1] + second.of_row + 1
    counts = np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)[1:, 1:]
    total = max(counts.sum(), 1)
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / total
    empty = (counts == 0) & (expected >= tuning.EXPECTED_MEETINGS)
    return NeverMeet(first, second, empty, float(expected[empty].sum() / total))


def _shortlist(columns: Sequence[CommonAnswers], n_incomplete: int) -> Iterator[tuple[int, int]]:
    """The pairs worth a table of their own. Products of indicators cross all columns at once."""
    sizes = np.array([len(column) for column in columns])
    starts = np.cumsum(sizes) - sizes  # each column's first place among all answers
    owner = np.repeat(np.arange(len(columns)), sizes)  # (all answers,) the column of each

    # (all answers, screened rows). A sample of the rows gets a lower bar, as its counts are lower.
    n_rows = len(columns[0].of_row)
    step = 1 + n_rows // min(_SCREENED_ROWS, _SCREENED_CELLS // len(owner) + 1)
    indicators = np.concatenate(
        [column.of_row[::step] == np.arange(len(column))[:, None] for column in columns],
        dtype=np.float32,
    )
    needed = tuning.EXPECTED_MEETINGS if step == 1 else tuning.EXPECTED_MEETINGS / 3

    batch_of = starts[:n_incomplete] // _ANSWERS_AT_ONCE
    for batch in np.unique(batch_of):
        own = np.flatnonzero(batch_of == batch)
        first = starts[own[0]]
        last = starts[own[-1]] + sizes[own[-1]]
        counts = indicators[first:last] @ indicators.T  # (own answers, all answers)
        row_sums = np.add.reduceat(counts, starts, axis=1)  # (own answers, all columns)
        column_sums = np.add.reduceat(counts, starts[own] - first)  # (own columns, all answers)
        totals = np.add.reduceat(row_sums, starts[own] - first)  # (own columns, all columns)

        # Answer i of column a never meets answer j of a later column b.
        i, j = np.nonzero((counts == 0) & (owner[first:last, None] < owner))
        a = owner[first + i]
        b = owner[j]
        # The expected count is the product of the two margins over the table's total.
        products = row_sums[i, b] * column_sums[a - own[0], j]
        likely = products >= needed * np.maximum(totals[a - own[0], b], 1)
        for pair in np.unique(a[likely] * len(columns) + b[likely]).tolist():
            yield divmod(pair, len(columns))
