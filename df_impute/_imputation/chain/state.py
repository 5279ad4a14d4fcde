"""The current values of one chain, and views of what they would be after a draw."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import YES, Cells, Remembering

Saved = Mapping[str, tuple[Floats, Ints]]


class State:
    """A cell that is asked and NaN is pending: its column's next visit draws it."""

    def __init__(self, questionnaire: Questionnaire, layout: FeatureLayout) -> None:
        self.questionnaire, self.layout = questionnaire, layout
        self.features = layout.observed.copy()
        self.cells = dict(questionnaire.known)
        for name in layout.roles.changing:
            values, asked, unanswered = self.cells[name]
            n_levels = len(layout.table[name].levels)  # float16 holds 0 to 2048 exactly
            dtype = np.float64 if not n_levels else np.float16 if n_levels <= 2048 else np.float32
            asked = asked.copy() if name in questionnaire.schema.parents else asked
            self.cells[name] = Cells(values.astype(dtype), asked, unanswered)

    def values(self, name: str, rows: Ints) -> Floats:
        return self.cells[name].values[rows].astype(np.float64, copy=False)

    def set(self, name: str, rows: Ints, values: Floats) -> None:
        """Store draws, and evaluate again the filters and formulas that depend on them."""
        if followers := self.questionnaire.followers(name):
            moved = values != self.cells[name].values[rows]
            rows, values = rows[moved], values[moved]
        self._store(name, rows, values)
        self.settle(followers, rows)

    def settle(self, followers: Sequence[str], rows: Ints) -> None:
        """Evaluate the filters and formulas of these columns, in this order."""
        view = View(self, rows)
        for follower in followers if len(rows) else ():
            current = self.cells[follower]
            kept = current.values[rows]
            if follower in self.questionnaire.skip_values:  # a skip value is no answer
                recorded = self.questionnaire.table[follower].values[rows]
                kept = np.where(current.asked[rows] == YES, kept, recorded)
            view[follower] = settled = self.questionnaire.settle(follower, view, rows, kept)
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


class View(Remembering):
    """Some rows of a state, fetched on demand. `unsettled` columns follow from their parents."""

    def __init__(self, state: State, rows: Ints, unsettled: Collection[str] = ()) -> None:
        super().__init__()
        self.state, self.rows, self.unsettled = state, rows, unsettled

    def __missing__(self, name: str) -> Cells:
        questionnaire, rows = self.state.questionnaire, self.rows
        if name in self.unsettled:
            # Parents first, in a loop: recursion would limit the depth of a chain of filters.
            pending = [name]
            while pending:
                parents = questionnaire.schema.parents.get(last := pending[-1], ())
                if waiting := [n for n in parents if n in self.unsettled and n not in self]:
                    pending.append(waiting[0])
                else:
                    recorded = questionnaire.table[pending.pop()].values[rows]
                    self[last] = questionnaire.settle(last, self, rows, recorded)
        else:
            _, asked, unanswered = self.state.cells[name]
            self[name] = Cells(self.state.values(name, rows), asked[rows], unanswered[rows])
        return self[name]
