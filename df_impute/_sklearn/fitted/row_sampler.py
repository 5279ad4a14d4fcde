"""Fill new rows from fitted models. No step mixes rows, so each gets what it would get alone."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._imputation.chain.fallback import Fallback, _BracketRegression
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.state import State
from df_impute._imputation.methods.task import Task
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import NO, YES, truth
from df_impute._sklearn.fitted.column_model import UNIFORMS
from df_impute._sklearn.fitted.fitted_models import FittedColumn, FittedModels
from df_impute._sklearn.fitted.row_luck import row_keys, uniforms
from df_impute._sklearn.fitted.starting_donors import CANDIDATES

# The start is nearly a draw already, so few sweeps are needed.
SWEEPS = 3
_TRIES = (1, 8, 64)


class RowSampler:
    """Chained equations within each row.

    `questionnaire` holds the new rows under the training levels, and `ids` their declared ids.
    """

    def __init__(
        self, models: FittedModels, questionnaire: Questionnaire, ids: Sequence[Sequence[Any]]
    ) -> None:
        self._models = models
        self._questionnaire = questionnaire
        table = questionnaire.resolved
        self._holes = {name: table[name].missing for name in models.columns}
        self._holes = {name: holes for name, holes in self._holes.items() if holes.any()}
        self._changing = list(
            dict.fromkeys((*self._holes, *questionnaire.descendants(self._holes)))
        )

        layout = copy.copy(models.layout)
        layout.table = table
        layout.roles = replace(layout.roles, changing=self._changing)
        layout.observed = models.features_of(table)
        self._state = State(questionnaire, layout)
        self._guards = {
            name: Guard(questionnaire, name, holes.nonzero()[0])
            for name, holes in self._holes.items()
        }
        content = [_comparable(table[name], models.layout.table[name]) for name in layout.place]
        n_rows = len(layout.observed.bins)
        self._keys = row_keys(np.reshape(content, (-1, n_rows)), ids, models.seed)
        self._place = {name: place for place, name in enumerate(models.columns)}

    def fill(self, sweeps: int) -> tuple[ArrayTable, Ints]:
        """The columns that changed, and the rows in which the rules left some hole no value."""
        if not self._holes:
            return {}, np.empty(0, dtype=np.intp)
        has_several = np.sum(list(self._holes.values()), axis=0) > 1
        if has_several.any():
            self._start(has_several)
        # A row's only hole depends on no other draw, so one visit is final.
        again = {name: (holes & has_several).nonzero()[0] for name, holes in self._holes.items()}
        for sweep in range(1, sweeps + 1):
            for name, holes in self._holes.items():
                rows = self._asked(name, holes.nonzero()[0] if sweep == 1 else again[name])
                if len(rows):
                    self._state.set(name, rows, self._allowed(name, rows, sweep))

        cells = self._state.cells
        stuck = [np.isnan(cells[name].values) & (cells[name].asked == YES) for name in self._holes]
        table = self._questionnaire.resolved
        filled = {
            name: replace(table[name], values=cells[name].values.astype(np.float64))
            for name in self._changing
        }
        return filled, np.any(stuck, axis=0).nonzero()[0]

    def _start(self, chosen: Mask) -> None:
        """Copy each chosen row's holes from one donor, as far as the rules allow."""
        models = self._models
        state = self._state
        rows: Ints = chosen.nonzero()[0]
        table = self._questionnaire.resolved
        holes = np.array([table[name].missing[rows] for name in models.layout.place]).T
        luck = uniforms(self._keys[rows], -1, 1, CANDIDATES)
        donor_of = np.zeros(len(chosen), dtype=np.intp)
        donor_of[rows] = models.starting_donors.pick(state.features, rows, holes, luck)
        for name, own_holes in self._holes.items():
            rows = self._asked(name, (own_holes & chosen).nonzero()[0])
            if not len(rows):
                continue
            values = models.starting_values[name][donor_of[rows]]
            refused = ~self._guards[name].allows(state, rows, values)
            if refused.any():
                values[refused] = self._allowed(name, rows[refused], sweep=0)
            state.set(name, rows, values)

    def _asked(self, name: str, rows: Ints) -> Ints:
        if name not in self._questionnaire.schema.parents:
            return rows
        is_asked: Mask = self._state.cells[name].asked[rows] == YES
        return rows[is_asked]

    def _allowed(self, name: str, rows: Ints, sweep: int) -> Floats:
        """A draw that the rules allow for each row, by rejection sampling. NaN if there is none."""
        state = self._state
        fitted = self._models.columns[name]
        guard = self._guards[name]
        first_purpose = (sweep * len(self._place) + self._place[name]) * len(_TRIES)
        values = np.full(len(rows), np.nan)
        waiting = np.arange(len(rows))
        for purpose, tries in zip(count(first_purpose), _TRIES):
            asking = rows[waiting]
            # The first number decides on a value that the training rows make less likely.
            luck = uniforms(self._keys[asking], purpose, tries, 1 + UNIFORMS)
            proposed = self._proposed(fitted, asking, luck[:, 1:].copy())
            tried = asking.repeat(tries)
            accepted = guard.allows(state, tried, proposed)
            if fitted.silence:
                accepted &= luck[:, 0] < self._chances(fitted, guard, tried, proposed)
            if tries == 1 and accepted.all():
                return proposed
            first = accepted.reshape(-1, tries).argmax(axis=1) + tries * np.arange(len(waiting))
            values[waiting] = np.where(accepted[first], proposed[first], np.nan)
            waiting = waiting[~accepted[first]]
            if not len(waiting):
                return values

        # Keeping the current value, if it still stands, leaves the distribution as it is.
        current = state.values(name, rows[waiting])
        stands = guard.allows(state, rows[waiting], current)
        values[waiting[stands]] = current[stands]
        for place in waiting[~stands]:
            rng = np.random.default_rng([int(self._keys[rows[place]]), first_purpose])
            values[place] = _RowFallback(fitted, guard, state, rows[place], rng).value()
        return values

    def _proposed(self, fitted: FittedColumn, rows: Ints, luck: Floats) -> Floats:
        features = self._state.features
        values = fitted.model.draw(features, rows, luck)
        if not fitted.copies or not all(name in self._holes for name in fitted.copies):
            return values
        lacks_copies = np.all([self._holes[name][rows] for name in fitted.copies], axis=0)
        others = fitted.without_copies.draw(features, rows, luck)
        return np.where(lacks_copies.repeat(len(luck) // len(rows)), others, values)

    def _chances(self, fitted: FittedColumn, guard: Guard, rows: Ints, values: Floats) -> Floats:
        """A value that opens a filter is less likely where all its follow-ups are blank."""
        view = guard.view(self._state, rows, values)
        chances = np.ones(len(rows))
        for condition, share in fitted.silence.items():
            opens_in_silence = truth(condition, view) != NO
            if condition in guard.opened:
                opens_in_silence &= ~guard.opened[condition][rows]
            chances[opens_in_silence] *= share
        return chances


class _RowFallback(Fallback):
    """The chain's last resort, for one new row, and with the fitted model as its regression."""

    def __init__(
        self, fitted: FittedColumn, guard: Guard, state: State, row: int, rng: np.random.Generator
    ) -> None:
        self._fitted = fitted
        nobody = np.empty(0, dtype=np.intp)
        predictors = state.layout.predictors(state.layout.mask(()))
        learned = fitted.target
        task = Task(learned, np.empty(0), nobody, np.array([row]), state.features, predictors, rng)
        super().__init__(task, guard, state)
        # The column's scale and values are those of the training rows, and the brackets the row's.
        if not learned.column.kind.has_levels:
            _ = self._known, self._tail_ends
        task.target = replace(learned, column=guard.column)
        vars(task.target)["_distinct"] = learned.support, learned.counts

    def value(self) -> float:
        return float(self(np.zeros(1, dtype=np.intp))[0])

    @cached_property
    def _regression(self) -> _BracketRegression:
        model = self._fitted.model

        def predict(rows: Ints) -> Floats:
            return np.asarray(model.indices(self.state.features, rows)[0])

        sigma = max(model.deviation, 1e-3)
        return _BracketRegression(model.to_scale, model.from_scale, predict, sigma)


def _comparable(column: Column, learned: Column) -> Floats:
    """The values, with one number for all unseen levels, whose own numbers depend on the batch."""
    if len(column.levels) > len(learned.levels):
        return np.minimum(column.values, len(learned.levels))
    return column.values
