"""Drawn cells that join two answers which never meet in the observed rows."""

from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column
from df_impute._display.cell_values import worded
from df_impute._imputation.plan.never_meet import NeverMeet, never_meeting
from df_impute._imputation.run import Run


@dataclass(frozen=True)
class UnseenPairs:
    """The drawn cells of one column that make such a pair with any other column.

    Attributes
    ----------
    cells : how many there are, as a mean over the imputations.
    example : a pair with the column that they clash with most often, in words.
    """

    cells: float
    example: str


def unseen_pairs(run: Run) -> dict[str, UnseenPairs]:
    """For each filled column that has any."""
    columns = [column for name, column in run.table.items() if not run.is_carried(name)]
    pairs_of: dict[str, list[NeverMeet]] = {name: [] for name in run.methods}
    for pair in never_meeting(columns, run.methods):
        pairs_of[pair.first.name].append(pair)
        if pair.second.name in pairs_of:
            pairs_of[pair.second.name].append(pair.reversed())
    found = {name: _clashes(run, name, pairs) for name, pairs in pairs_of.items() if pairs}
    return {name: clashes for name, clashes in found.items() if clashes.cells}


def _clashes(run: Run, name: str, pairs: list[NeverMeet]) -> UnseenPairs:
    """`name` is the first column of each pair."""
    total = 0
    most = 0
    example = ""
    for chain in range(len(run.chains)):
        rows, drawn = run.cells(chain, name)
        clashing: Mask = np.zeros(len(rows), dtype=bool)
        for pair in pairs:
            other = run.column(chain, pair.second.name)
            answers = _answers(other, rows)
            broken = pair.broken(drawn, answers)
            clashing |= broken
            count = int(np.count_nonzero(broken))
            if count > most:
                most = count
                cell = broken.argmax()
                example = (
                    f"{worded(run.table[name], drawn[cell])!r} where {other.name} is "
                    f"{worded(other, answers[cell])!r}"
                )
        total += int(np.count_nonzero(clashing))
    return UnseenPairs(total / len(run.chains), example)


def _answers(column: Column, rows: Ints) -> Floats:
    """The value that the schema gives to a skipped cell is no answer."""
    return np.where(column.skipped[rows], np.nan, column.values[rows])
