"""One visit to one column: fit its method, draw what the questionnaire allows, store it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation.chain.avoidance import Avoidance
from df_impute._imputation.chain.fallback import Fallback, starved
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.joint_parts import JointParts
from df_impute._imputation.chain.state import State
from df_impute._imputation.methods.default.auto import auto
from df_impute._imputation.methods.donors import any_donor
from df_impute._imputation.methods.task import Draw, Method, Predictors, Target, Task
from df_impute._imputation.outcome_models.sampler import CompatibleSampler, Visit
from df_impute._imputation.plan.near_copies import Recode
from df_impute._imputation.plan.nesting import Units
from df_impute._runtime.caching import cached_property
from df_impute._schema.three_valued_logic import YES

Phase = Literal["start", "first", "later"]
Allows = Callable[[Ints, Floats], Mask]
"""Takes positions among the recipients and a value for each, and marks the allowed ones."""

NO_DONOR = "no donor was allowed, so drawn from a fallback model within the limits"
_TRIES = (1, 3, 12, 48)  # draws for each waiting cell, round by round


class StepModel(NamedTuple):
    """A method, what it may learn from, and what it may predict with."""

    method: Method
    donors: Mask
    predictors: Predictors


@dataclass
class Context:
    """What the steps of one chain share.

    Attributes
    ----------
    is_rough : whether later sweeps will draw the current step's cells again, and better.
    drawn_jointly : the rows in which this sweep has drawn the parts of each total.
    """

    state: State
    rng: np.random.Generator
    memory: dict[str, Any]
    events: Counter[tuple[str, str]]
    is_rough: bool = False
    drawn_jointly: dict[JointParts, Mask] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Step:
    """Some missing cells of one column, and how they are drawn.

    Attributes
    ----------
    models : the model for the starting values, the first sweep, and later sweeps
    units : if set, all rows of a unit share one draw
    known : values to try before the method's: a unit's observed one, or a recode of another column
    sampler : if set, it makes the draws compatible with models of an outcome
    avoidance : the answers that never meet with those of other columns
    joint : draws the rows in which this column is a part of a known total
    carried : (all rows,) starting values from the person's nearest wave, or NaN
    later_rows : the rows from the second sweep on, if they are others
    """

    target: Target
    rows: Ints
    models: dict[Phase, StepModel]
    guard: Guard
    units: Units | None = None
    known: Floats | Recode | None = None
    sampler: CompatibleSampler | None = None
    avoidance: Avoidance | None = None
    joint: JointParts | None = None
    carried: Floats | None = None
    later_rows: Ints | None = None

    @cached_property
    def name(self) -> str:
        return self.target.column.name

    def run(self, context: Context, phase: Phase, only: Mask | None = None) -> Ints:
        """Draw the cells that are asked now, and give the rows in which nothing was allowed."""
        state = context.state
        rows = self.rows if phase != "later" or self.later_rows is None else self.later_rows
        rows = rows if only is None else rows[only[rows]]
        if self.name in state.questionnaire.schema.parents:
            rows = rows[state.cells[self.name].asked[rows] == YES]
        if self.joint is not None and phase != "start":
            if self.joint not in context.drawn_jointly:  # the first part draws them all
                drawn = self.joint.draw(state, context.rng, context.is_rough)
                context.drawn_jointly[self.joint] = drawn
            rows = rows[~context.drawn_jointly[self.joint][rows]]
        if not len(rows):
            return rows

        known = self.carried if phase == "start" and self.known is None else self.known
        if known is None:
            values = self._draw(context, phase, rows)
        else:
            values = self._known(state, rows, known)
            left = np.isnan(values)
            if left.any():
                values[left] = self._draw(context, phase, rows[left])
        state.set(self.name, rows, values)
        return rows[np.isnan(values)]

    def task(self, context: Context, phase: Phase, recipients: Ints) -> Task:
        """What the method is given: the donors and features as they now stand."""
        state = context.state
        model = self.models[phase]
        donors = model.donors.nonzero()[0]
        y = state.values(self.name, donors)
        if model.donors is not self.target.teaches:  # drawn cells donate too, if they hold a value
            usable = ~np.isnan(y) & (state.cells[self.name].asked[donors] == YES)
            donors = donors[usable]
            y = y[usable]
        task = Task(
            self.target, y, donors, recipients, state.features, model.predictors, context.rng
        )
        task.memory = context.memory
        task.resampled = phase == "later" and self.sampler is not None and self.sampler.resamples
        task.is_rough = context.is_rough and model.method is auto
        if self.target.persistence:
            cells = state.cells[self.name]
            task.adjacent = self.target.persistence.if_staying(cells.values, cells.asked == YES)
        return task

    def _known(self, state: State, rows: Ints, known: Floats | Recode) -> Floats:
        """(rows,) the values that need no draw, with NaN where there is none or it is forbidden."""
        if isinstance(known, Recode):
            values = known(state.values(known.source, rows))
        else:
            values = known[rows]
        return np.where(self.guard.allows(state, rows, values), values, np.nan)

    def _draw(self, context: Context, phase: Phase, rows: Ints) -> Floats:
        """(rows,) new values. One is drawn for each head: a row, or the first row of a unit."""
        heads = rows
        draw_of_row: Ints = np.arange(len(rows))
        allows = None
        if self.units is not None:
            heads, draw_of_row, allows = self._by_unit(context, rows, self.units)
        propose = partial(self._allowed, context, phase, heads, allows=allows)
        if self.sampler is None or phase == "start":
            return propose(np.arange(len(heads)))[draw_of_row]
        visit = Visit(
            context.state, context.rng, context.memory, phase == "first", rows, draw_of_row, propose
        )
        return self.sampler.draw(visit)[draw_of_row]

    def _by_unit(self, context: Context, rows: Ints, units: Units) -> tuple[Ints, Ints, Allows]:
        """One row of each unit, the unit of each row, and a test of what all its rows allow."""
        _, first, unit_of, sizes = np.unique(
            units.of_row[rows], return_index=True, return_inverse=True, return_counts=True
        )
        members = rows[np.argsort(unit_of, kind="stable")]  # unit by unit
        starts = np.cumsum(sizes) - sizes

        def allows(which: Ints, values: Floats) -> Mask:
            # Try each value in every row of its unit.
            counts = sizes[which]
            heads = np.cumsum(counts) - counts
            places = np.repeat(starts[which] - heads, counts) + np.arange(counts.sum())
            each = self.guard.allows(context.state, members[places], np.repeat(values, counts))
            return np.logical_and.reduceat(each, heads)

        return rows[first], unit_of, allows

    def _allowed(
        self, context: Context, phase: Phase, rows: Ints, which: Ints, allows: Allows | None = None
    ) -> Floats:
        """An allowed value for each of these positions in `rows`, or NaN if there is none."""
        state = context.state
        task = self.task(context, phase, rows)
        allows = allows or (lambda which, values: self.guard.allows(state, rows[which], values))
        values = np.full(len(which), np.nan)

        # A bracket with too few donors in it goes straight to the fallback.
        served = ~starved(self.target, rows[which]) if self.target.ranged else slice(None)
        asking = which[served]
        if len(task.donors) and len(asking):
            trivial = len(self.target.support) <= 1 or len(task.donors) < 2
            draw = any_donor(task) if trivial else self.models[phase].method(task)
            values[served] = self._until_allowed(state, task, draw, asking, allows)

        left = np.isnan(values)
        if np.count_nonzero(left):
            if phase == "start":  # other columns may still be empty, so use none of them
                task = replace(task, predictors=state.layout.predictors(state.layout.mask(())))
            found = Fallback(task, self.guard, state)(which[left])
            values[left] = np.where(allows(which[left], found), found, np.nan)
            task.remarks[NO_DONOR] = len(np.unique(which[left]))
        for remark, count in task.remarks.items():
            context.events[self.name, remark] += count
        return values

    def _until_allowed(
        self, state: State, task: Task, draw: Draw, which: Ints, allows: Allows
    ) -> Floats:
        """Rejection sampling, which draws exactly from the restricted distribution.

        A value that is allowed but not preferred stands only if no better one turns up.
        """
        proposed = draw(which)
        allowed = allows(which, proposed)
        chance = self.guard.preference(state, task.recipients[which], proposed)
        clashes = None
        if self.avoidance is not None:
            clashes = self.avoidance.clashes(state.features, task.recipients)
        if chance is None and clashes is None and np.count_nonzero(allowed) == len(which):
            return proposed

        values = np.full(len(which), np.nan)
        waiting = np.arange(len(which))
        rounds = [(draw, tries) for tries in _TRIES]
        if clashes is not None:  # no neighbour may have an answer that fits, but some donor has
            rounds.append((any_donor(task), _TRIES[-1]))
        for source, tries in rounds:
            if source is not draw:  # only for rows whose best draw so far clashes
                waiting = waiting[~np.isnan(values[waiting])]
                if clashes is not None:
                    waiting = waiting[clashes(which[waiting], values[waiting])]
            tried = np.repeat(which[waiting], tries)
            if tries > 1:  # the first round's draws were made above
                proposed = source(tried)
                allowed = allows(tried, proposed)
            kept = allowed
            if clashes is not None:
                kept = kept & ~clashes(tried, proposed)
            if chance is not None:
                chances = chance(task.recipients[tried], proposed)
                kept = kept & (task.rng.random(len(tried)) < chances)
            if source is not draw:  # a stranger's value is no better for being merely allowed
                allowed = kept

            # Each row's first value that is kept, or else its first that is allowed.
            best = (1 * allowed + kept).reshape(-1, tries).argmax(axis=1)
            best += tries * np.arange(len(waiting))
            values[waiting] = np.where(allowed[best], proposed[best], values[waiting])
            waiting = waiting[~kept[best]]
            if not len(waiting):
                break
        return values
