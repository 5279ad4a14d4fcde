"""Find starting values by backtracking, for rows in which random tries keep failing."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.chain.fallback import NO_LIMIT, Fallback, has_few_values, listed
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.steps import Context
from df_impute._imputation.methods.task import Target
from df_impute._imputation.plan.planner import Plan
from df_impute._schema.three_valued_logic import YES
from df_impute.errors import DataError, few

_MAX_TRIES = 3000  # for each row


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
        """Try each option for the first hole, until one lets the other holes be filled."""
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
        # Start the row afresh, but for the values that its group already shares.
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
    column = guard.column
    state = context.state
    target = plan.targets[column.name]
    options = np.empty(0)
    if has_few_values(target):
        values, _ = listed(target)
        options = context.rng.permutation(values)
    if not column.kind.has_levels:
        step = next(step for step in plan.steps if step.name == column.name)
        fallback = Fallback(step.task(context, "start", row), guard, state)
        drawn, _ = fallback.candidates(row)
        # The rules give one verdict between two turning points, so one try there is enough.
        ends = _turning_points(plan, fallback, later, row)
        between = context.rng.uniform(ends[:-1], ends[1:])
        numbers = _nearest_possible(np.append(between, ends), target)
        options = np.concatenate((options, drawn[0], numbers))
        _, first = np.unique(options, return_index=True)
        options = options[np.sort(first)]  # each once, in the same order
    return options[guard.allows(state, np.repeat(row, len(options)), options)]


def _nearest_possible(points: Floats, target: Target) -> Floats:
    """For each point in turn, the numbers next below and above it that the column can hold."""
    column = target.column
    if not column.takes_new_numbers:
        places = np.searchsorted(target.support, points)
        pairs = target.support[np.clip([places - 1, places], 0, len(target.support) - 1)]
    elif column.decimals is None:
        return points
    else:
        unit = 10.0**column.decimals
        pairs = np.array([np.floor(points * unit), np.ceil(points * unit)]) / unit
    return np.asarray(pairs.T.ravel())


def _turning_points(plan: Plan, fallback: Fallback, later: list[str], row: Ints) -> Floats:
    """Where the rules turn if the later amounts are all small or all large, in order.

    For a sum, whatever leaves room for the other parts lies between two of these.
    """
    state = fallback.state
    name = fallback.guard.column.name
    amounts = [other for other in later if not plan.table[other].kind.has_levels]
    points = [_extremes(plan, name, row)]
    for side in (0, -1):  # all small, and then all large
        for other in amounts:
            state.set(other, row, _extremes(plan, other, row)[[side]])
        points.append(fallback.turning_points(row)[0])
    for other in amounts:
        state.set(other, row, np.array([np.nan]))
    if fallback.guard.identities:  # a total has another root where a filter closes one of its parts
        points += [fallback.turning_points(row, float(end))[0] for end in points[0]]
        points += [state.values(total, row) for total in fallback.guard.identities]
    # A rule may compare the column with another amount.
    for other in plan.questionnaire.tied_to([name, *later]):
        if not plan.table[other].kind.has_levels:
            points += [state.values(other, row), _extremes(plan, other, row)]
    found = np.concatenate(points)
    return np.unique(found[np.abs(found) < NO_LIMIT])


def _extremes(plan: Plan, name: str, row: Ints) -> Floats:
    """The smallest and largest likely value of a cell, by its bracket, bounds or donors."""
    column = plan.table[name]
    ends = column.support[[0, -1]] if len(column.support) else np.zeros(2)
    for side, end in enumerate(plan.questionnaire.schema.bounds.get(name, ())):
        if isinstance(end, int | float):  # and not open, or another column's name
            ends[side] = end
    if column.low is None or column.high is None:
        return ends

    low = column.low[row[0]]
    high = np.nextafter(column.high[row[0]], -np.inf)  # a bracket excludes its upper end
    if np.isfinite(column.high[row[0]]):
        if column.decimals is not None:
            unit = 10.0**-column.decimals
            high = np.floor(high / unit) * unit
        high = max(high, low)
        ends[1] = high
    if np.isfinite(low):
        ends[0] = low
    return np.clip(ends, low, high)
