"""One visit to one column: fit its method, draw what the questionnaire allows, store it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints, Mask
from df_impute.imputation.copies import Recode
from df_impute.imputation.fallback import Fallback, starved
from df_impute.imputation.guard import Guard
from df_impute.imputation.methods.donors import any_donor
from df_impute.imputation.nesting import Units
from df_impute.imputation.outcome import Outcome
from df_impute.imputation.state import State
from df_impute.imputation.task import Draw, Method, Predictors, Target, Task
from df_impute.schema.evaluation import YES

Phase = Literal["start", "first", "later"]

NO_DONOR = "no donor was allowed, so drawn from a fallback model within the limits"
_TRIES = (3, 12, 48)
_TILTED_CANDIDATES = 16


class Model(NamedTuple):
    """A method, what it may learn from, and what it may predict with."""

    method: Method
    donors: Mask
    predictors: Predictors


@dataclass
class Context:
    """What the steps of one chain share."""

    state: State
    rng: np.random.Generator
    memory: dict[str, Any]
    events: Counter[tuple[str, str]]


@dataclass(frozen=True, eq=False)
class Step:
    """Some missing cells of one column, and how they are drawn.

    Attributes
    ----------
    models : the model for the starting values, the first sweep, and later sweeps
    units : if set, all rows of a unit share one draw
    known : values to try before the method's: a unit's observed one, or a recode of another column
    outcome : the analysis model, if this column is its outcome or one of its covariates
    """

    target: Target
    rows: Ints
    models: dict[Phase, Model]
    guard: Guard
    units: Units | None = None
    known: Floats | Recode | None = None
    outcome: Outcome | None = None

    @property
    def name(self) -> str:
        return self.target.column.name

    def run(self, context: Context, phase: Phase, only: Mask | None = None) -> Ints:
        """Draw the cells that are asked now, and give the rows in which nothing was allowed."""
        state = context.state
        rows = self.rows if only is None else self.rows[only[self.rows]]
        rows = rows[state.cells[self.name].asked[rows] == YES]
        if not len(rows):
            return rows
        values = self._known(state, rows)
        left = np.isnan(values)
        if left.any():
            values[left] = self._draw(context, phase, rows[left])
        state.set(self.name, rows, values)
        return rows[np.isnan(values)]

    def task(self, context: Context, phase: Phase, recipients: Ints) -> Task:
        state, model = context.state, self.models[phase]
        donors = np.flatnonzero(model.donors)
        y = state.values(self.name, donors)
        if model.donors is not self.target.teaches:  # drawn cells donate too, if they hold a value
            usable = ~np.isnan(y) & (state.cells[self.name].asked[donors] == YES)
            donors, y = donors[usable], y[usable]
        return Task(
            self.target, y, donors, recipients, state.features, model.predictors, context.rng,
            memory=context.memory,
        )  # fmt: skip

    def _known(self, state: State, rows: Ints) -> Floats:
        if self.known is None:
            return np.full(len(rows), np.nan)
        if isinstance(self.known, Recode):
            values = self.known(state.values(self.known.source, rows))
        else:
            values = self.known[rows]
        return np.where(self.guard.allows(state, rows, values), values, np.nan)

    def _draw(self, context: Context, phase: Phase, rows: Ints) -> Floats:
        if self.units is not None:
            return self._draw_units(context, phase, rows, self.units)
        state, outcome = context.state, None if phase == "start" else self.outcome
        if outcome is not None and outcome.name == self.name:
            outcome.predict_into(state, context.rng)
        task = self.task(context, phase, rows)

        def allows(which: Ints, values: Floats) -> Mask:
            return self.guard.allows(state, rows[which], values)

        everyone = np.arange(len(rows))
        if outcome is None or outcome.name == self.name:
            return self._allowed(context, phase, task, everyone, allows)
        # One draw of the outcome model serves all covariates of a sweep.
        fitted, served = context.memory.get("outcome", (None, {self}))
        if self in served:
            fitted, served = context.memory["outcome"] = outcome.fit(state, context.rng), set()
        served.add(self)
        informed = np.flatnonzero(~np.isnan(outcome.y[rows]))
        which = np.concatenate((everyone, np.tile(informed, _TILTED_CANDIDATES)))
        values, candidates = np.split(
            self._allowed(context, phase, task, which, allows), [len(rows)]
        )
        if len(informed):
            # With the current value among the candidates, resampling leaves the posterior exact.
            current, first = state.values(self.name, rows[informed]), np.arange(len(informed))
            candidates[first] = np.where(allows(informed, current), current, candidates[first])
            view = self.guard.view(state, rows[which[len(rows) :]], candidates)
            scores = outcome.log_likelihoods(view, fitted)
            scores -= np.log(context.rng.standard_exponential(len(scores)))
            scores[np.isnan(candidates)] = -np.inf
            values[informed] = candidates[
                scores.reshape(-1, len(first)).argmax(axis=0) * len(first) + first
            ]
        return values

    def _draw_units(self, context: Context, phase: Phase, rows: Ints, units: Units) -> Floats:
        _, first, unit_of, sizes = np.unique(
            units.of_row[rows], return_index=True, return_inverse=True, return_counts=True
        )
        members, starts = rows[np.argsort(unit_of, kind="stable")], np.cumsum(sizes) - sizes

        def allows(which: Ints, values: Floats) -> Mask:
            heads = np.cumsum(sizes[which]) - sizes[which]
            places = np.repeat(starts[which] - heads, sizes[which]) + np.arange(sizes[which].sum())
            each = self.guard.allows(
                context.state, members[places], np.repeat(values, sizes[which])
            )
            return np.logical_and.reduceat(each, heads)

        task = self.task(context, phase, rows[first])
        return self._allowed(context, phase, task, np.arange(len(first)), allows)[unit_of]

    def _allowed(
        self,
        context: Context,
        phase: Phase,
        task: Task,
        which: Ints,
        allows: Callable[[Ints, Floats], Mask],
    ) -> Floats:
        """Draw until a value is allowed. That is an exact draw from the restricted distribution."""
        values = np.full(len(which), np.nan)
        open_ = np.flatnonzero(~starved(self.target, task.recipients[which]))
        if len(task.donors) and len(open_):
            draw, chance = self._fit(task, phase), None
            for tries in (1, *_TRIES):
                tried = np.repeat(which[open_], tries)
                proposed = draw(tried)
                if tries == 1:
                    chance = self.guard.preference(context.state, task.recipients[tried], proposed)
                score = allows(tried, proposed).astype(np.int8)
                score *= (
                    2
                    if chance is None
                    else 1
                    + (task.rng.random(len(tried)) < chance(task.recipients[tried], proposed))
                )
                best = score.reshape(-1, tries).argmax(axis=1) + tries * np.arange(len(open_))
                values[open_] = np.where(score[best] > 0, proposed[best], values[open_])
                open_ = open_[score[best] < 2]
                if not len(open_):
                    break
        left = np.flatnonzero(np.isnan(values))
        if len(left):
            if phase == "start":  # other columns may still be empty, so use none of them
                task = replace(
                    task, predictors=context.state.layout.predictors(context.state.layout.mask(()))
                )
            found = Fallback(task, self.guard, context.state)(which[left])
            values[left] = np.where(allows(which[left], found), found, np.nan)
            task.remarks[NO_DONOR] = len(np.unique(which[left]))
        for remark, count in task.remarks.items():
            context.events[self.name, remark] += count
        return values

    def _fit(self, task: Task, phase: Phase) -> Draw:
        if len(self.target.support) <= 1 or len(task.donors) < 2:
            return any_donor(task)
        return self.models[phase].method(task)
