"""The current values of one chain, and views of what they would be after a draw."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import YES, Cells, Remembering

Saved = Mapping[str, tuple[Floats, Ints]]


class State:
    """A cell that is asked and NaN is pending: its column's next visit draws it."""

    def __init__(self, questionnaire: Questionnaire, layout: FeatureLayout) -> None:
        self.questionnaire = questionnaire
        self.layout = layout
        self.features = layout.observed.copy()
        self.cells = dict(questionnaire.known)
        for name in layout.roles.changing:
            values, asked, unanswered = self.cells[name]
            if name in questionnaire.schema.parents:  # only a filter or formula can change this
                asked = asked.copy()
            dtype = _smallest_dtype(len(layout.table[name].levels))
            self.cells[name] = Cells(values.astype(dtype), asked, unanswered)

    def values(self, name: str, rows: Ints) -> Floats:
        return self.cells[name].values[rows].astype(np.float64, copy=False)

    def set(self, name: str, rows: Ints, values: Floats) -> None:
        """Store draws, and evaluate again the filters and formulas that depend on them."""
        followers = self.questionnaire.followers(name)
        if followers:  # which need work only in the rows that changed
            moved = values != self.cells[name].values[rows]
            rows = rows[moved]
            values = values[moved]
        self._store(name, rows, values)
        self.settle(followers, rows)

    def settle(self, followers: Sequence[str], rows: Ints) -> None:
        """Evaluate the filters and formulas of these columns, in this order."""
        if not len(rows):
            return
        view = View(self, rows)
        for follower in followers:
            current = self.cells[follower]
            kept = current.values[rows]
            if follower in self.questionnaire.skip_values:  # a skip value is no answer
                recorded = self.questionnaire.table[follower].values[rows]
                kept = np.where(current.asked[rows] == YES, kept, recorded)
            settled = self.questionnaire.settle(follower, view, rows, kept)
            view[follower] = settled
            self._store(follower, rows, settled.values, settled.asked)

    def save(self, names: Collection[str], rows: Ints) -> Saved:
        return {n: (self.cells[n].values[rows], self.cells[n].asked[rows]) for n in names}

    def restore(self, saved: Saved, rows: Ints, which: Ints | slice = slice(None)) -> None:
        for name, (values, asked) in saved.items():
            self._store(name, rows[which], values[which], asked[which])

    def _store(self, name: str, rows: Ints, values: Floats, asked: Ints | None = None) -> None:
        cells = self.cells[name]
        cells.values[rows] = values
        if asked is not None and name in self.questionnaire.schema.parents:
            cells.asked[rows] = asked
        self.layout.refresh(self.features, name, rows, cells.values)


def _smallest_dtype(n_levels: int) -> type[np.floating[Any]]:
    """One that holds a column's values exactly. A column of numbers has no levels."""
    if not n_levels:
        return np.float64
    if n_levels <= 2048:  # float16 holds every whole number up to here
        return np.float16
    return np.float32


class View(Remembering):
    """Some rows of a state, fetched on demand. `unsettled` columns follow from their parents."""

    def __init__(self, state: State, rows: Ints, unsettled: Collection[str] = ()) -> None:
        super().__init__()
        self.state = state
        self.rows = rows
        self.unsettled = unsettled

    def __missing__(self, name: str) -> Cells:
        questionnaire = self.state.questionnaire
        rows = self.rows
        if name in self.unsettled:
            # Parents first, in a loop: recursion would limit the depth of a chain of filters.
            pending = [name]
            while pending:
                last = pending[-1]
                parents = questionnaire.schema.parents.get(last, ())
                waiting = [n for n in parents if n in self.unsettled and n not in self]
                if waiting:
                    pending.append(waiting[0])
                else:
                    pending.pop()
                    recorded = questionnaire.table[last].values[rows]
                    self[last] = questionnaire.settle(last, self, rows, recorded)
        else:
            _, asked, unanswered = self.state.cells[name]
            self[name] = Cells(self.state.values(name, rows), asked[rows], unanswered[rows])
        return self[name]
