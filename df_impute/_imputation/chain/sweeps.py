"""One chain: a start that obeys the questionnaire, and sweeps that keep it so."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.chain.backtracking import complete_rows
from df_impute._imputation.chain.convergence import associations, mean_and_deviation
from df_impute._imputation.chain.state import Saved, State
from df_impute._imputation.chain.steps import Context, Phase, Step
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.run import Draws
from df_impute._schema.three_valued_logic import NO, YES, certain

KEPT = "a later rule could not be met, so the row kept its earlier draws"
_RESTARTS = 8


class Chain:
    """`tick` is called after each step, and may raise to stop the chain."""

    def __init__(self, plan: Plan, seed: np.random.SeedSequence, tick: Callable[[], None]) -> None:
        self.plan = plan
        self.tick = tick
        self.state = State(plan.questionnaire, plan.layout)
        rng = np.random.default_rng(seed)
        memory: dict[str, Any] = {
            "observed": plan.layout.observed,
            "seed": int(rng.integers(2**63)),
            "teaches": plan.layout.teaches,
        }
        self.context = Context(self.state, rng, memory, Counter())
        self.traces: dict[str, list[Sequence[float]]] = {name: [] for name in plan.order}
        self.n_rows = len(self.state.features.bins)

    def run(self, sweeps: int, earlier: Draws | None) -> None:
        """Start and sweep, or go on from the end of an `earlier` run for so many sweeps more."""
        done = 0 if earlier is None else max(map(len, earlier.traces.values()), default=0)
        total = done + sweeps
        # A longer run would have made the last of so few sweeps a rough one, so begin again.
        if earlier is None or (sweeps and done <= tuning.ROUGH_SWEEPS):
            self.start()
            done = 0
        else:
            self.resume(earlier)
        for sweep in range(done, total if self.plan.steps else 0):
            self.sweep(first=sweep == 0, rough=sweep < min(tuning.ROUGH_SWEEPS, total - 1))

    def start(self) -> None:
        """Fill every hole at random. Rows that reach a dead end try again, and then search."""
        plan = self.plan
        empty = self._save_components()
        stuck = self._visit(plan.steps, "start")
        for names, rows, saved in zip(plan.components, plan.component_rows, empty, strict=True):
            steps = [step for step in plan.steps if step.name in names]
            failed = self._failed(stuck, names)
            for _ in range(_RESTARTS):
                if not failed.any():
                    break
                self.state.restore(saved, rows, np.flatnonzero(failed[rows]))
                failed = self._failed(self._visit(steps, "start", failed), names)
            if failed.any():
                complete_rows(plan, self.context, names, np.flatnonzero(failed), self.tick)

    def resume(self, draws: Draws) -> None:
        """Take up the values, traces and random state with which a chain ended."""
        for name, rows in self.plan.rows.items():
            if name in draws.skipped:
                asked = certain(~draws.skipped[name])
            else:
                asked = np.full(len(rows), YES)
            self.state.restore({name: (draws.values[name], asked)}, rows)
        # Filters under a column that stays empty are unknown again.
        for names, rows in zip(self.plan.components, self.plan.component_rows, strict=True):
            self.state.settle(self.plan.questionnaire.descendants(names), rows)
        self.traces = {name: draws.traces[name].tolist() for name in self.plan.order}
        self.context.events.update(draws.events)
        self.context.rng.bit_generator.state = draws.random_state

    def sweep(self, first: bool, rough: bool = False) -> None:
        """Visit each step once. If `rough`, quick fits serve those that will be visited again."""
        plan = self.plan
        events = self.context.events
        steps = [
            step for step, again in zip(plan.steps, plan.repeats, strict=True) if first or again
        ]

        # The result reports only on the draws that stand.
        redrawn = {step.name for step in steps}
        for key in [key for key in events if first or key[0] in redrawn]:
            del events[key]

        quick = set(compress(plan.steps, plan.repeats)) if rough else set()
        self.guarded(lambda: self._visit(steps, "first" if first else "later", rough=quick))

        strengths = associations(self.state.features.numbers[: len(plan.layout.place)]).tolist()
        for name, trace in self.traces.items():
            values = self.state.values(name, plan.rows[name])
            trace.append((*mean_and_deviation(values), strengths[plan.layout.place[name]]))

    def guarded(self, change: Callable[[], dict[str, Ints]]) -> None:
        """Make a change, and undo it in the rows where it reports a dead end."""
        plan = self.plan
        before = self._save_components()
        stuck = change()
        for names, rows, saved in zip(plan.components, plan.component_rows, before, strict=True):
            if stuck.keys() & set(names):
                self.state.restore(saved, rows, np.flatnonzero(self._failed(stuck, names)[rows]))
        self.context.events.update({(name, KEPT): len(rows) for name, rows in stuck.items()})

    def draws(self) -> Draws:
        """The chain's cells, and what `resume` needs to go on from them."""
        values = {}
        skipped = {}
        for name, rows in self.plan.rows.items():
            cells = self.state.cells[name]
            values[name] = cells.values[rows]
            if name in self.plan.questionnaire.schema.parents:
                skipped[name] = cells.asked[rows] == NO
        traces = {name: np.array(trace) for name, trace in self.traces.items()}
        return Draws(
            values,
            skipped,
            traces,
            +self.context.events,  # a copy without the counts of zero
            dict(self.context.rng.bit_generator.state),
        )

    def _save_components(self) -> list[Saved]:
        """The cells of each set of tied columns, so that a dead end can be undone."""
        components = zip(self.plan.components, self.plan.component_rows, strict=True)
        return [self.state.save(names, rows) for names, rows in components]

    def _visit(
        self,
        steps: Iterable[Step],
        phase: Phase,
        only: Mask | None = None,
        rough: Collection[Step] = (),
    ) -> dict[str, Ints]:
        """Run the steps, and give the rows in which a column had no allowed value."""
        stuck: dict[str, Ints] = {}
        self.context.drawn_jointly.clear()
        for step in steps:
            self.context.is_rough = step in rough
            rows = step.run(self.context, phase, only)
            if len(rows):
                stuck[step.name] = np.append(stuck.get(step.name, rows[:0]), rows)
            self.tick()
        return stuck

    def _failed(self, stuck: dict[str, Ints], names: list[str]) -> Mask:
        """The rows in which one of these columns is stuck, with all rows that share a value."""
        failed = np.zeros(self.n_rows, dtype=bool)
        for name in stuck.keys() & set(names):
            failed[stuck[name]] = True
        if not failed.any():
            return failed
        for name in names:
            if name in self.plan.targets and (units := self.plan.layout.unit_of(name)):
                failed = np.isin(units.of_row, units.of_row[failed])
        return failed
