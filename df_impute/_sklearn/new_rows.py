"""Fill new rows: from the kept models, or by a chain in which only the training rows teach."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._arrays.levels import with_levels
from df_impute._frames.converting import converted
from df_impute._frames.libraries import library_of
from df_impute._imputation.chain.engine import run_chains
from df_impute._imputation.completed_frames import Drawn
from df_impute._imputation.parts.row_matching import plain_cells
from df_impute._imputation.parts.separate_groups import column_at
from df_impute._imputation.plan.planner import Plan
from df_impute._runtime import interrupts, limits
from df_impute._schema.questionnaire import Questionnaire
from df_impute._sklearn.batch_reading import StackedBatch, read_alone
from df_impute._sklearn.fitted.fitted_models import FittedModels
from df_impute._sklearn.fitted.row_sampler import SWEEPS, RowSampler


def fill_new_rows(
    new: Any, drawn: Drawn, models: FittedModels | None, iterations: int | None
) -> Any:
    """`new` has the columns of the training frame, in their order."""
    library = library_of(new)
    if not len(new):
        return converted(drawn.frame(0), library.name)[:0]
    if iterations is not None:
        iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
    if models is None:
        return _fill_by_refitting(new, drawn, iterations)

    batch = read_alone(new, drawn) or StackedBatch(new, drawn)
    stored = (library.read(series) for series in library.columns(new, drawn.schema.ids).values())
    ids = [plain_cells(each) for each in stored if each is not None]
    with interrupts.watched():  # once, or every small kernel would set up its own watch
        filled, stuck = RowSampler(models, batch.questionnaire, ids).fill(iterations or SWEEPS)
    if len(stuck):
        # A chain can search for values that meet tight rules. It takes each such row alone.
        batch = StackedBatch(new, drawn)
        for row in stuck:
            searched = _draw(batch.stacked, np.array([row]), len(new), drawn, iterations)
            for name in searched.keys() & filled.keys():
                found = with_levels(searched[name], filled[name].levels)
                filled[name].values[row] = found.values[row]
    return batch.write(filled)


def _fill_by_refitting(new: Any, drawn: Drawn, iterations: int | None) -> Any:
    batch = StackedBatch(new, drawn)
    run = drawn.run
    has_hole = np.zeros(len(new), dtype=bool)
    for name in run.table:
        if name in run.methods or name not in run.exclusions:
            has_hole |= batch.stacked.resolved[name].missing[: len(new)]
    if not has_hole.any():
        return batch.write({})
    # Complete rows need nothing, unless they tell about the others in their group or person.
    is_nested = drawn.schema.group or drawn.schema.panel
    rows = np.arange(len(new)) if is_nested else np.flatnonzero(has_hole)
    return batch.write(_draw(batch.stacked, rows, len(new), drawn, iterations))


def _draw(
    questionnaire: Questionnaire, rows: Ints, n: int, drawn: Drawn, iterations: int | None
) -> ArrayTable:
    """The stacked columns that a chain changed, when only the completed training rows taught."""
    learned = len(drawn.source)
    kept = np.append(rows, n + np.arange(learned))
    table = {
        name: _above_training(column, kept, drawn)
        for name, column in questionnaire.table.items()
        if name in drawn.run.table
    }
    request = replace(drawn.request, teaches=kept >= n)
    plan = Plan(Questionnaire(questionnaire.schema, table), request)
    # Under one seed, rows that arrive one at a time would all get the same luck.
    first = [_shown(column, rows[0]) for column in questionnaire.table.values()]
    seed = drawn.run.settings["seed"] * 2**32 + zlib.crc32(repr(first).encode())
    run = run_chains(plan, 1, seed, iterations or plan.sweeps, 1, {})
    filled = {}
    for name in run.rows:
        column = questionnaire.resolved[name]
        values = column.values.copy()
        values[rows] = run.column(0, name).values[: len(rows)]
        filled[name] = replace(column, values=values)
    return filled


def _shown(column: Column, row: int) -> str:
    value = float(column.values[row])
    return str(column.levels[int(value)] if column.levels and not np.isnan(value) else value)


def _above_training(column: Column, kept: Ints, drawn: Drawn) -> Column:
    """The `kept` rows of a stacked column, with the training rows as they were completed."""
    learned = drawn.run.column(0, column.name)
    training = slice(len(kept) - len(learned.values), None)
    taken = column_at(column, kept)  # a copy, which may be written to
    person = drawn.schema.panel and drawn.schema.panel[0]
    if column.name != person and learned.kind.has_levels == column.kind.has_levels:
        completed = with_levels(learned, column.levels).values
        taken.values[training] = np.where(learned.skipped, np.nan, completed)
        taken.skipped[training] = learned.skipped
    if taken.low is not None and taken.high is not None:
        taken.low[training] = -np.inf
        taken.high[training] = np.inf
    # One fraction among the new rows must not turn a count into something else.
    if {learned.kind, column.kind} == {Kind.COUNT, Kind.CONTINUOUS}:
        return replace(taken, kind=learned.kind)
    return taken
