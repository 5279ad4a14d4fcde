"""Move one column's drawn cells, as if those who did not answer differed from those who did."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Kind
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.sweeps import Chain
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.methods.registry import NAMES
from df_impute._imputation.methods.rounding import to_column, to_observed
from df_impute._imputation.methods.task import Target
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.run import Draws, Run, narrowed
from df_impute.errors import DataError, suggestion

_HALVINGS = 40
# A column with at most this many different numbers is a scale, with nothing between its points.
_SCALE_POINTS = 12


def only_drawn(completed: Completed) -> Drawn:
    if not isinstance(completed, Drawn):
        raise DataError("Only the result of impute knows its drawn cells. Shift before any pipe.")
    return completed


def shifter(completed: Completed, name: str, *, scales: bool) -> Callable[[float, float], Drawn]:
    """Check that a column can be shifted. Gives a function of `by` and `scale` that does it."""
    drawn = only_drawn(completed)
    names = [n for n in drawn.run.methods if n not in drawn.schema.derived]
    if name not in names:
        raise DataError(f"{name!r} has no drawn cells to shift. {suggestion(name, names)}")
    kind = drawn.run.table[name].kind
    if not kind.has_levels and len(drawn.run.table[name].support) == 2:
        kind = Kind.BINARY
    if kind is Kind.NOMINAL or (scales and kind.has_levels):
        raise DataError(
            f"{name!r} is {kind}, so it cannot be {'scaled' if scales else 'shifted'}. Binary "
            "and ordinal columns take a shift, in levels."
        )
    # Methods draw only the follow-ups that a shift opens. A saved file holds just their names.
    request, method = drawn.request, drawn.request.method
    given = method.values() if isinstance(method, Mapping) else [method]
    if any(isinstance(each, str) and each not in NAMES for each in given):
        request = replace(request, method="auto")
    plan = Plan(drawn.validated.questionnaire, request)

    def shifted(by: float, scale: float) -> Drawn:
        if not (math.isfinite(by) and math.isfinite(scale)):
            raise ValueError(f"by and scale must be finite numbers; got {by} and {scale}.")
        run = shift_run(plan, drawn.run, name, float(by), float(scale))
        return Drawn(drawn.source, drawn.schema, drawn.validated, drawn.request, run)

    return shifted


def shift_run(plan: Plan, run: Run, name: str, by: float, scale: float) -> Run:
    """Each drawn value becomes ``scale * value + by``, or as near to that as the rules allow."""
    guard = Guard(plan.questionnaire, name, plan.rows[name])
    chains = [_shift_chain(plan, draws, guard, by, scale) for draws in run.chains]
    shifts = [*run.settings.get("shifts", []), {"column": name, "by": by, "scale": scale}]
    return replace(run, chains=chains, settings=run.settings | {"shifts": shifts})


def _shift_chain(plan: Plan, draws: Draws, guard: Guard, by: float, scale: float) -> Draws:
    chain, name = Chain(plan, np.random.SeedSequence(0), lambda: None), guard.column.name
    chain.resume(draws)
    state, target = chain.state, plan.targets[name]
    rows = plan.rows[name][~np.isnan(state.values(name, plan.rows[name]))]
    rows = (
        rows[~draws.skipped[name][np.searchsorted(plan.rows[name], rows)]]
        if name in draws.skipped
        else rows
    )
    start, seed = state.values(name, rows), chain.context.rng.integers(2**63)
    units = plan.layout.unit_of(name)
    if target.has_classes and not target.column.kind.has_levels:
        by *= float(np.ptp(target.support))  # two numbers are two levels, and `by` counts levels
    _, first, unit = np.unique(units.of_row[rows] if units else rows, True, True)

    def moved(share: Floats) -> Floats:
        """Part of the way, for each unit. Every call rounds by the same random numbers."""
        wanted = start[first] + share * ((scale - 1) * start[first] + by)
        rounded = _rounded(wanted, target, np.random.default_rng(seed))
        return np.where(share > 0, rounded, start[first])[unit]

    def allowed(share: Floats) -> Mask:
        return np.equal(np.bincount(unit, ~guard.allows(state, rows, moved(share))), 0)

    reached, step = 1.0 * allowed(np.ones(len(first))), 1.0
    for _ in range(_HALVINGS if not reached.all() else 0):
        step /= 2
        reached += step * ((reached < 1) & allowed(reached + step))

    def change() -> dict[str, Ints]:
        state.set(name, rows, moved(reached))
        return _redraw_followers(chain, name)

    chain.guarded(change)
    shifted = chain.draws()
    return replace(
        draws, values={n: narrowed(x) for n, x in shifted.values.items()}, skipped=shifted.skipped
    )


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


def _redraw_followers(chain: Chain, name: str) -> dict[str, Ints]:
    """Draw the follow-ups that the shift opened or put in breach of a rule; give the dead ends."""
    state, followers = chain.state, chain.plan.questionnaire.followers(name)
    stuck: dict[str, Ints] = {}
    for step in chain.plan.steps:
        if step.name in followers:
            only = np.zeros(chain.n_rows, dtype=bool)
            only[step.rows] = ~step.guard.allows(
                state, step.rows, state.values(step.name, step.rows)
            )
            if len(rows := step.run(chain.context, "later", only)):
                stuck[step.name] = np.append(stuck.get(step.name, rows[:0]), rows)
    return stuck
