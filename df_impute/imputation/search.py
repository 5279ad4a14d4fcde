"""Find starting values by backtracking, for rows in which random tries keep failing."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.errors import DataError, few
from df_impute.imputation.fallback import FEW_VALUES, Fallback, listed
from df_impute.imputation.guard import Guard
from df_impute.imputation.plan import Plan
from df_impute.imputation.steps import Context
from df_impute.schema.evaluation import YES

_MAX_TRIES = 3000


def complete_rows(
    plan: Plan, context: Context, names: list[str], rows: Ints, tick: Callable[[], None]
) -> None:
    """Fill the columns `names` in these rows, or raise if their rules cannot be met."""
    state = context.state
    drawn = [name for name in plan.order if name in names]
    guards = {name: Guard(plan.questionnaire, name, rows) for name in drawn}
    # A value that a whole group shares cannot be changed for one row.
    free = [name for name in drawn if plan.layout.unit_of(name) is None]
    dead_ends: dict[str, None] = {}

    def fill(holes: list[str], row: Ints, tries: Iterator[int]) -> bool:
        if not holes:
            return True
        name = holes[0]
        if state.cells[name].asked[row[0]] != YES:
            return fill(holes[1:], row, tries)
        for value in _options(plan, context, guards[name], names, row):
            state.set(name, row, np.array([value]))
            if next(tries) > _MAX_TRIES:
                break
            if fill(holes[1:], row, tries):
                return True
        dead_ends[name] = None
        state.set(name, row, np.array([np.nan]))
        return False

    for place, row in enumerate(rows[:, None]):
        holes = [name for name in drawn if plan.table[name].missing[row[0]]]
        holes = [name for name in holes if name in free or np.isnan(state.values(name, row)[0])]
        for name in holes:
            state.set(name, row, np.array([np.nan]))
        dead_ends.clear()
        if not fill(holes, row, count()):
            raise DataError(
                f"No value of {few(dead_ends)} meets the declared filters, bounds, brackets and "
                f"rules in row {row[0]:,}, given its answers. Rows to look at: {few(rows[place:])}. "
                "Correct or blank the answers that conflict, or relax the rule."
            )
        tick()


def _options(plan: Plan, context: Context, guard: Guard, names: list[str], row: Ints) -> Floats:
    """Allowed values to try. Among numbers, the extremes leave most room for the other columns."""
    state, name = context.state, guard.column.name
    target = plan.targets[name]
    if target.column.kind.has_levels or 0 < len(target.support) <= FEW_VALUES:
        options = context.rng.permutation(listed(target)[0])
    else:
        options = np.empty(0)
    if not target.column.kind.has_levels:
        step = next(step for step in plan.steps if step.name == name)
        drawn, _ = Fallback(step.task(context, "start", row), guard, state).candidates(row)
        nearby = [*target.support[:1], *target.support[-1:]]
        for other in plan.questionnaire.tied_to(names) if target.column.takes_new_numbers else ():
            column = plan.table[other]
            ends = [end[row[0]] for end in (column.low, column.high) if end is not None]
            nearby += [] if column.kind.has_levels else [state.values(other, row)[0], *ends]
        if target.column.decimals == 0:
            nearby = [*np.floor(nearby), *np.ceil(nearby)]
        options = np.concatenate((options, drawn[0], nearby))
        options = options[np.sort(np.unique(options, return_index=True)[1])]
    return options[guard.allows(state, np.repeat(row, len(options)), options)]
