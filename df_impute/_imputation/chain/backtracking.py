"""Find starting values by backtracking, for rows in which random tries keep failing."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.chain.fallback import FEW_VALUES, Fallback, listed
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.steps import Context
from df_impute._imputation.plan.planner import Plan
from df_impute._schema.three_valued_logic import YES
from df_impute.errors import DataError, few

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
        for value in _options(plan, context, guards[name], holes[1:], row):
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
                f"rules in row {row[0]:,}, given its answers. Correct or blank the answers that "
                f"conflict, or relax the rule. Rows to look at: {few(rows[place:])}."
            )
        tick()


def _options(plan: Plan, context: Context, guard: Guard, later: list[str], row: Ints) -> Floats:
    """Allowed values to try, given that the columns `later` are still to be filled."""
    column, state = guard.column, context.state
    target, options = plan.targets[column.name], np.empty(0)
    if column.kind.has_levels or 0 < len(target.support) <= FEW_VALUES:
        options = context.rng.permutation(listed(target)[0])
    if not column.kind.has_levels:
        step = next(step for step in plan.steps if step.name == column.name)
        fallback = Fallback(step.task(context, "start", row), guard, state)
        drawn, ends = fallback.candidates(row)[0][0], _turning_points(plan, fallback, later, row)
        between = context.rng.uniform(ends[:-1], ends[1:])
        if not column.takes_new_numbers:
            places = np.searchsorted(target.support, np.append(between, ends))
            numbers = target.support[np.clip([places - 1, places], 0, len(target.support) - 1)]
        elif column.decimals is None:
            numbers = np.append(between, ends)
        else:
            unit, points = 10.0**column.decimals, np.append(between, ends)
            numbers = np.array([np.floor(points * unit), np.ceil(points * unit)]) / unit
        options = np.concatenate((options, drawn, numbers.T.ravel()))
        options = options[np.sort(np.unique(options, return_index=True)[1])]
    return options[guard.allows(state, np.repeat(row, len(options)), options)]


def _turning_points(plan: Plan, fallback: Fallback, later: list[str], row: Ints) -> Floats:
    """Where the rules turn if the later amounts are all small or all large, in order.

    For a sum, whatever leaves room for the other parts lies between two of these.
    """
    state, name = fallback.state, fallback.guard.column.name
    amounts = [other for other in later if not plan.table[other].kind.has_levels]
    points = [_extremes(plan, name, row)]
    for side in (0, -1):
        for other in amounts:
            state.set(other, row, _extremes(plan, other, row)[[side]])
        points.append(fallback.turning_points(row)[0])
    for other in amounts:
        state.set(other, row, np.array([np.nan]))
    if fallback.guard.identities:  # a total has another root where a filter closes one of its parts
        points += [fallback.turning_points(row, float(end))[0] for end in points[0]]
        points += [state.values(total, row) for total in fallback.guard.identities]
    for other in plan.questionnaire.tied_to([name, *later]):
        if not plan.table[other].kind.has_levels:
            points += [state.values(other, row), _extremes(plan, other, row)]
    found = np.concatenate(points)
    return np.unique(found[np.abs(found) < 1e18])


def _extremes(plan: Plan, name: str, row: Ints) -> Floats:
    """The smallest and largest likely value of a cell, by its bracket, bounds or donors."""
    column = plan.table[name]
    ends = column.support[[0, -1]] if len(column.support) else np.zeros(2)
    for side, end in enumerate(plan.questionnaire.schema.bounds.get(name, ())):
        ends[side] = end if isinstance(end, int | float) else ends[side]
    if column.low is None or column.high is None:
        return ends
    unit = 0 if column.decimals is None else 10.0**-column.decimals
    low, high = column.low[row[0]], np.nextafter(column.high[row[0]], -np.inf)
    if np.isfinite(column.high[row[0]]):
        ends[1] = high = max(np.floor(high / unit) * unit if unit else high, low)
    ends[0] = low if np.isfinite(low) else ends[0]
    return np.clip(ends, low, high)
