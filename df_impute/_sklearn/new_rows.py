"""Fill new rows by a chain in which only the completed training rows teach."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._arrays.levels import with_levels
from df_impute._frames.converting import converted
from df_impute._frames.decoding import Writer
from df_impute._frames.libraries import library_of
from df_impute._imputation.chain.engine import run_chains
from df_impute._imputation.completed_frames import Drawn
from df_impute._imputation.plan.planner import Plan
from df_impute._runtime import limits
from df_impute._schema.questionnaire import Questionnaire
from df_impute._sklearn import stacking
from df_impute._validation.validation import validate
from df_impute.errors import DataError


def fill_new_rows(new: Any, drawn: Drawn, iterations: int | None) -> Any:
    """`new` has the columns of the training frame, in their order."""
    library, schema, n = library_of(new), drawn.schema, len(new)
    if not n:
        return converted(drawn.frame(0), library.name)[:0]
    persons = schema.panel[:1] if schema.panel else ()
    both = stacking.stacked(new, converted(drawn.source, library.name), persons)
    validated = validate(both, schema)
    table, recorded = validated.questionnaire.resolved, validated.reading.table
    _check_kinds(table, drawn.run.table)

    # Complete rows need nothing, unless they tell about the others in their group or person.
    modelled = [
        x for x in drawn.run.table if x in drawn.run.methods or x not in drawn.run.exclusions
    ]
    holes = [table[name].missing[:n] for name in modelled]
    if len(rows := np.flatnonzero(np.logical_or.reduce([np.zeros(n, bool), *holes]))):
        rows = np.arange(n) if schema.group or schema.panel else rows
        table = table | _draw(validated.questionnaire, rows, n, drawn, iterations)

    changed = {name: table[name].values[:n] != recorded[name].values[:n] for name in table}
    names = [name for name in table if changed[name].any() or recorded[name].replaces_text]
    written = Writer(both, recorded).write(table[name] for name in names)[:n]
    own, columns = library.columns(new), library.columns(written, names)
    for name in own.keys() & names:
        columns[name] = stacking.in_own_dtype(columns[name], own[name], changed[name], library)
    return library.assemble(new, columns)


def _check_kinds(table: ArrayTable, training: ArrayTable) -> None:
    for name, learned in training.items():
        kinds = learned.kind, table[name].kind if name in table else None
        alike = kinds[1] is not None and kinds[0].has_levels == kinds[1].has_levels
        if learned.observed.any() and (
            not alike or (kinds[0] is Kind.DATE) != (kinds[1] is Kind.DATE)
        ):
            raise DataError(
                f"{name!r} was {learned.kind} in fit, and the new rows hold something else. "
                "Convert the column, or declare its stray entries in missing_codes=."
            )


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
    sweeps = plan.sweeps if iterations is None else iterations
    sweeps = limits.positive("iterations", sweeps, limits.ITERATIONS)
    # Under one seed, rows that arrive one at a time would all get the same luck.
    first = [_shown(column, rows[0]) for column in questionnaire.table.values()]
    seed = drawn.run.settings["seed"] * 2**32 + zlib.crc32(repr(first).encode())
    run = run_chains(plan, 1, seed, sweeps, 1, {})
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
    values, skipped = column.values[kept], column.skipped[kept]
    person = drawn.schema.panel and drawn.schema.panel[0]
    if column.name != person and learned.kind.has_levels == column.kind.has_levels:
        completed = with_levels(learned, column.levels).values
        values[training] = np.where(learned.skipped, np.nan, completed)
        skipped[training] = learned.skipped
    low, high = (None if end is None else end[kept] for end in (column.low, column.high))
    if low is not None and high is not None:
        low[training], high[training] = -np.inf, np.inf
    # One fraction among the new rows must not turn a count into something else.
    kind = (
        learned.kind
        if {learned.kind, column.kind} == {Kind.COUNT, Kind.CONTINUOUS}
        else column.kind
    )
    return replace(column, kind=kind, values=values, skipped=skipped, low=low, high=high)
