"""Move one column's drawn cells, as if those who did not answer differed from those who did."""

import math
from dataclasses import replace

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Kind
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.steps import Step
from df_impute._imputation.chain.sweeps import Chain
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.impute import methods_by_name_only
from df_impute._imputation.methods.rounding import to_column, to_observed
from df_impute._imputation.methods.task import Target
from df_impute._imputation.parts.separate_groups import RowGroup, find_groups
from df_impute._imputation.plan.nesting import Units
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.plan.totals import dummy_sets
from df_impute._imputation.run import Draws, narrowed
from df_impute._imputation.shared_answers import answered_elsewhere
from df_impute._schema.expressions import parse
from df_impute._schema.three_valued_logic import select
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute.errors import DataError, few, suggestion

_HALVINGS = 40
# A column with at most this many different numbers is a scale, with nothing between its points.
_SCALE_POINTS = 12


def only_drawn(completed: Completed) -> Drawn:
    if not isinstance(completed, Drawn):
        raise DataError("Only the result of impute knows its drawn cells. Shift before any pipe.")
    return completed


def shifter(
    completed: Completed, name: str, *, scales: bool, where: str | None = None
) -> "Shifter":
    """Check that a column can be shifted. Gives a function of `by` and `scale` that does it."""
    return Shifter(only_drawn(completed), name, scales, where)


class Shifter:
    """Shifts the drawn cells of one column, in the rows that pass `where`, by any amount."""

    def __init__(self, drawn: Drawn, name: str, scales: bool, where: str | None) -> None:
        self.drawn = drawn
        self.name = name
        self.where = where
        _check_column(drawn, name, scales)
        questionnaire = drawn.validated.questionnaire
        self._is_copied = answered_elsewhere(name, questionnaire.resolved, drawn.schema)
        if self._is_copied.any() and self._is_copied[drawn.run.rows[name]].all():
            raise DataError(
                f"{name!r} has no drawn cells to shift: each of its holes was filled with the "
                "answer in another row of the same person or group."
            )
        self._chosen = [self._chosen_rows(chain) for chain in range(len(drawn))]
        if where is not None and not any(map(len, self._chosen)):
            raise DataError(f"No imputed cell of {name!r} lies where {where}. Widen the selection.")

        # Methods draw only the follow-ups that a shift opens, so the default can stand in.
        request = replace(drawn.request, left_out=unmodelled_columns(drawn.validated))
        if methods_by_name_only(request.method):
            request = replace(request, method="auto")
        self._plan = Plan(questionnaire, request)
        _check_not_a_dummy(self._plan, name)
        self._guard = Guard(questionnaire, name, self._plan.rows[name])
        self._groups = find_groups(drawn.source, questionnaire, drawn.run.settings.get("by", ()))

    def __call__(self, by: float, scale: float) -> Drawn:
        """Each drawn value becomes ``scale * value + by``, or as near as the rules allow."""
        if not (math.isfinite(by) and math.isfinite(scale)):
            raise ValueError(f"by and scale must be finite numbers; got {by} and {scale}.")
        run = self.drawn.run
        chains = [
            self._shift_chain(draws, rows, float(by), float(scale))
            for draws, rows in zip(run.chains, self._chosen, strict=True)
        ]
        shift = {"column": self.name, "by": float(by), "scale": float(scale), "where": self.where}
        settings = run.settings | {"shifts": [*run.settings.get("shifts", []), shift]}
        return self.drawn.with_run(replace(run, chains=chains, settings=settings))

    def _chosen_rows(self, chain: int) -> Ints:
        """The rows to move in one imputation. `where` sees its values from before the shift."""
        rows = self.drawn.run.cells(chain, self.name)[0]
        rows = rows[~self._is_copied[rows]]
        if self.where is None:
            return rows
        table = self.drawn.table(chain, parse(self.where).names)
        return rows[select(self.where, table)[rows]]

    def _shift_chain(self, draws: Draws, rows: Ints, by: float, scale: float) -> Draws:
        chain = Chain(self._plan, np.random.SeedSequence(0), lambda: None)
        chain.resume(replace(draws, random_state=draws.random_states[0]))
        values = self._moved_values(chain, rows, by, scale)

        def change() -> dict[str, Ints]:
            chain.state.set(self.name, rows, values)
            return self._redraw_followers(chain)

        chain.guarded(change)
        shifted = chain.draws()
        narrow = {name: narrowed(cells) for name, cells in shifted.values.items()}
        return replace(draws, values=narrow, skipped=shifted.skipped)

    def _moved_values(self, chain: Chain, rows: Ints, by: float, scale: float) -> Floats:
        """The values of these rows, each moved as far as the rules allow."""
        target = self._plan.targets[self.name]
        if target.has_classes and not target.column.kind.has_levels:
            by *= float(np.ptp(target.support))  # two numbers are two levels; `by` counts levels
        # Rows that share one value, such as the waves of a person, move as one unit.
        units = self._plan.layout.unit_of(self.name)
        if units is not None:
            self._check_whole_units(units, rows)
        owners = rows if units is None else units.of_row[rows]
        _, first, unit_of_row = np.unique(owners, return_index=True, return_inverse=True)
        start = chain.state.values(self.name, rows[first])
        distance = (scale - 1) * start + by
        seed = chain.context.rng.integers(2**63)

        def moved(share: Floats) -> Floats:
            """Part of the way, for each unit. Every call rounds by the same random numbers."""
            rounded = _rounded(start + share * distance, target, np.random.default_rng(seed))
            return np.where(share > 0, rounded, start)[unit_of_row]

        def allowed(share: Floats) -> Mask:
            refused = ~self._guard.allows(chain.state, rows, moved(share))
            return np.equal(np.bincount(unit_of_row, refused), 0)

        # Units that cannot go all the way find their limit by bisection.
        reached = 1.0 * allowed(np.ones(len(first)))
        for halving in range(0 if reached.all() else _HALVINGS):
            step = 0.5 ** (halving + 1)
            reached += step * ((reached < 1) & allowed(reached + step))
        return moved(reached)

    def _check_whole_units(self, units: Units, rows: Ints) -> None:
        others = np.setdiff1d(self._plan.rows[self.name], rows)
        if self.where is not None and np.isin(units.of_row[others], units.of_row[rows]).any():
            raise DataError(
                f"{self.name!r} has one value for each {units.name!r}, and where= picks only some "
                f"rows of one. Use a condition that holds for a whole {units.name!r}."
            )

    def _redraw_followers(self, chain: Chain) -> dict[str, Ints]:
        """Draw the follow-ups that the shift opened or put in breach of a rule.

        Gives the rows, by column, in which nothing was allowed.
        """
        followers = self._plan.questionnaire.followers(self.name)
        stuck: dict[str, Ints] = {}
        for step in self._plan.steps:
            if step.name not in followers:
                continue
            current = chain.state.values(step.name, step.rows)
            wanted = step.rows[~step.guard.allows(chain.state, step.rows, current)]
            for group in self._groups:
                only = np.zeros(chain.n_rows, dtype=bool)
                only[wanted[group.find(wanted)[0]]] = True
                rows = _within_group(step, group, chain.n_rows).run(chain.context, "later", only)
                if len(rows):
                    stuck[step.name] = np.append(stuck.get(step.name, rows[:0]), rows)
        return stuck


def _check_column(drawn: Drawn, name: str, scales: bool) -> None:
    names = [each for each in drawn.run.methods if each not in drawn.schema.derived]
    if name in drawn.schema.derived:
        parts = [each for each in drawn.schema.with_ancestors([name]) if each in names]
        if parts:
            raise DataError(
                f"{name!r} is derived, so it has no drawn cells to shift. It follows when you "
                f"shift {few(parts)}."
            )
    if name not in names:
        raise DataError(f"{name!r} has no drawn cells to shift. {suggestion(name, names)}")
    column = drawn.run.table[name]
    kind = column.kind
    if not kind.has_levels and len(column.support) == 2:
        kind = Kind.BINARY
    if kind is Kind.NOMINAL or (scales and kind.has_levels):
        raise DataError(
            f"{name!r} is {kind}, so it cannot be {'scaled' if scales else 'shifted'}. Binary "
            "and ordinal columns take a shift, in levels."
        )


def _check_not_a_dummy(plan: Plan, name: str) -> None:
    """Moving one dummy alone would give a row two answers, or none."""
    layout = plan.layout
    for total in dummy_sets([layout.table[each] for each in layout.place], layout.teaches):
        if name in total.names:
            raise DataError(
                f"Exactly one of {few(total.names)} is 1 in each row, so {name!r} cannot be "
                "shifted alone. Impute them as one binary or ordinal column, and shift that."
            )


def _within_group(step: Step, group: RowGroup, n_rows: int) -> Step:
    """The step with only the group's own rows as donors, as `by=` had it."""
    if len(group.rows) == n_rows:
        return step
    inside = np.zeros(n_rows, dtype=bool)
    inside[group.rows] = True
    model = step.models["later"]
    return replace(step, models={"later": model._replace(donors=model.donors & inside)})


def _rounded(values: Floats, target: Target, rng: np.random.Generator) -> Floats:
    """Answers that the column can hold, rounded at random so that their mean is kept."""
    if target.column.kind.has_levels:
        top = len(target.column.levels) - 1
        return np.clip(np.floor(values + rng.random(len(values))), 0, top)
    rounded = to_column(values, target, rng)
    if not len(target.support):
        return rounded
    low, high = target.ends
    if len(target.support) <= _SCALE_POINTS:
        inside = (values >= low) & (values <= high)
        rounded = np.where(inside, to_observed(values, target.support, rng), rounded)
    limited_below, limited_above = target.crowded
    if limited_below or target.has_classes:
        rounded = np.maximum(rounded, low)
    if limited_above or target.has_classes:
        rounded = np.minimum(rounded, high)
    return rounded
