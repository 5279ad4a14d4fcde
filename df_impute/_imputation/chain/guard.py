"""Judge candidate values against the questionnaire. Every method's draws pass through here."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation.chain.state import State, View
from df_impute._imputation.plan.near_copies import Recode
from df_impute._schema.expressions import COMPARISONS, Node, call, column
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import NO, YES, Cells, number, truth

Preference = Callable[[Ints, Floats], Floats]

_LARGEST = float(np.finfo(np.float64).max)
_SECANT_STEPS = 30
_SECANT_TOLERANCE = 1e-13  # relative


class Guard:
    """What restricts one column in some rows.

    The columns that it steers, and the `released` ones, are drawn later in the sweep. Their
    missing cells count as unknown here, so that their old draws do not hold this column in place.

    Attributes
    ----------
    affected : set of str
        The column, and those that it steers or computes.
    unsettled : set of str
        The columns that must be worked out anew for each candidate value.
    answered : list of str
        The followers that hold an answer in some of the rows.
    identities : list of str
        The derived ones among them, whose formula must give what was observed.
    """

    def __init__(
        self,
        questionnaire: Questionnaire,
        name: str,
        rows: Ints,
        released: Sequence[str] = (),
        recodes: Sequence[tuple[str, Recode]] = (),
    ) -> None:
        self.questionnaire = questionnaire
        self.column = questionnaire.table[name]
        table = questionnaire.table
        followers = questionnaire.followers(name)
        self.unsettled = {*followers, *released, *questionnaire.descendants(released)} - {name}
        self.recodes = [(other, recode) for other, recode in recodes if other not in self.unsettled]
        self.affected = {name, *followers}
        self.lowest, self.highest = np.clip(self.column.limits, -_LARGEST, _LARGEST).tolist()
        self.rules = [
            rule for rule in questionnaire.rules if self.affected.intersection(rule.names)
        ]
        self.answered = [n for n in followers if table[n].answered[rows].any()]
        self.identities = [other for other in self.answered if other in questionnaire.formulas]
        # For each filter: the rows in which an answer further down shows that it was open.
        self.opened: dict[Node, Mask] = {}
        for witness in self.answered:
            for other in questionnaire.prerequisites(witness):
                if other != name and other in self.affected:
                    condition = questionnaire.filters[other]
                    shown = questionnaire.witnesses(witness)
                    if condition in self.opened:
                        shown = self.opened[condition] | shown
                    self.opened[condition] = shown

    @cached_property
    def names(self) -> set[str]:
        """The columns whose current values the guard reads."""
        formulas = (self.questionnaire.formulas[name] for name in self.identities)
        found = [name for node in (*self.rules, *self.opened, *formulas) for name in node.names]
        found = self.questionnaire.schema.with_ancestors(found)
        return {*found, *(other for other, _ in self.recodes)} - self.unsettled - {self.column.name}

    def view(self, state: State, rows: Ints, values: Floats) -> View:
        """The rows as they would be with these values."""
        view = View(state, rows, self.unsettled)
        asked = np.full(len(rows), YES)
        view[self.column.name] = Cells(values, asked, asked)
        return view

    def allows(
        self, state: State, rows: Ints, values: Floats, released: Mapping[str, Floats] | None = None
    ) -> Mask:
        """Whether each value is allowed, beside those of `released` columns that are drawn too."""
        own = self.column
        allowed: Mask = (values >= self.lowest) & (values <= self.highest)
        if own.low is not None and own.high is not None:
            allowed &= (values >= own.low[rows]) & (values < own.high[rows])
        if self.rules or self.opened or self.identities:
            view = self.view(state, rows, values)
            for name, drawn in (released or {}).items():
                _, asked, unanswered = state.cells[name]
                view[name] = Cells(drawn, asked[rows], unanswered[rows])
            # Only a definite NO forbids: an unknown may still come right later in the sweep.
            for rule in self.rules:
                allowed &= truth(rule, view) != NO
            for condition, answered in self.opened.items():
                allowed &= ~answered[rows] | (truth(condition, view) != NO)
            for name in self.identities:
                observed = self.questionnaire.table[name].observed[rows]
                allowed &= ~(observed & self.questionnaire.mismatch(name, view))
        return allowed

    def preference(self, state: State, rows: Ints, unrestricted: Floats) -> Preference | None:
        """The chance with which to keep an allowed value, where it is not always 1.

        If people who left a steering question blank often answered its follow-up, a blank
        follow-up is evidence that the filter was closed. Keeping every draw would count the open
        filters twice: once by their answers and once by the model.
        """
        if not self.opened and not self.recodes:
            return None
        view = self.view(state, rows, unrestricted)
        formulas = self.questionnaire.formulas
        drawn_later = self.affected - {self.column.name} - formulas.keys()
        # For each filter: of the rows in which it may be open, the share with no answer behind it.
        silence = {}
        for condition, answered in self.opened.items():
            if drawn_later.isdisjoint(condition.names):
                n_open = (truth(condition, view) != NO).sum()
                silence[condition] = max(1 - answered[rows].sum() / max(n_open, 1), 0)

        def chance(rows: Ints, values: Floats) -> Floats:
            view = self.view(state, rows, values)
            result = np.ones(len(rows))
            for condition, share in silence.items():
                opens_in_silence = ~self.opened[condition][rows] & (truth(condition, view) != NO)
                result[opens_in_silence] *= share
            for other, recode in self.recodes:
                contradicts = np.abs(recode(values) - view[other].values) > 0  # NaN does not
                result[contradicts] = 0
            return result

        return chance

    def turning_points(self, state: State, rows: Ints, near: float, step: float) -> Floats:
        """(rows, points): the numbers at which a comparison changes its answer; NaN for none."""
        conditions = [*self.rules, *self.opened]
        for name in self.affected & self.questionnaire.filters.keys() - {self.column.name}:
            conditions.append(self.questionnaire.filters[name])
        conditions += [self.questionnaire.formulas[name] for name in self.identities]
        # A comparison turns where the gap between its two sides is zero.
        gaps = [call("-", self.questionnaire.formulas[n], column(n)) for n in self.identities]
        for node in dict.fromkeys(node for condition in conditions for node in condition.walk()):
            if node.op in (*COMPARISONS, "in", "not in") and self.affected.intersection(node.names):
                gaps += [call("-", node.args[0], other) for other in node.args[1:]]
        points = [self._root(gap, state, rows, near, step) for gap in dict.fromkeys(gaps)]
        found = [point for point in points if not np.isnan(point).all()]
        return np.column_stack([np.empty((len(rows), 0)), *found])

    def _root(self, gap: Node, state: State, rows: Ints, near: float, step: float) -> Floats:
        """The secant method, which for a linear rule is exact after one step."""

        def at(values: Floats) -> Floats:
            view = self.view(state, rows, values)
            for name in self.answered:  # a trial value that closes a filter must not hide answers
                recorded = self.questionnaire.table[name]
                cells = view[name]
                seen = recorded.observed[rows]
                view[name] = cells._replace(
                    values=np.where(seen, recorded.values[rows], cells.values),
                    asked=np.where(seen, YES, cells.asked),
                )
            return number(gap, view).values

        x = np.full(len(rows), near + step)
        previous = np.full(len(rows), near)
        with np.errstate(all="ignore"):
            earlier = at(previous)
            for _ in range(_SECANT_STEPS):
                value = at(x)
                done = (value == 0) | (np.abs(x - previous) <= _SECANT_TOLERANCE * np.abs(x))
                move = np.where(done, 0, value * (x - previous) / (value - earlier))
                previous = x
                earlier = value
                x = np.where(np.isfinite(move), x - move, np.nan)
                if not (np.abs(move) > 0).any():
                    break
        return x
