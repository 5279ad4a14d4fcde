"""Read a frame under its schema, and refuse or blank whatever breaks it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._frames.encoding import Reading
from df_impute._frames.libraries import names_of
from df_impute._frames.text_values import as_number
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import parse
from df_impute._schema.questionnaire import Questionnaire
from df_impute._validation import pandera_schemas
from df_impute._validation.named_levels import KnownLevels, with_lost_levels
from df_impute._validation.schema_checks import Check, checks
from df_impute.errors import DataError, SchemaError, few, suggestion

_SHOWN_ROWS = 3
_SEARCHED_ROWS = 100
_REMEDY = (
    'Correct the data or the declaration, or pass invalid="blank" to declare() to blank these '
    "answers and impute those that were asked."
)


@dataclass(frozen=True)
class Validated:
    """A frame as it was read, its valid answers, and how many rows each rule had blanked."""

    reading: Reading
    questionnaire: Questionnaire
    blanked: dict[str, int]

    @property
    def schema(self) -> Declarations:
        return self.questionnaire.schema

    @property
    def levels(self) -> KnownLevels:
        return {name: column.levels for name, column in self.reading.table.items()}


def validate(
    frame: Any, schema: Declarations, known_levels: KnownLevels | None = None
) -> Validated:
    """`known_levels` are those of the whole sample, if the frame may be only a part of it."""
    present = names_of(frame)
    if not len(frame) or not present:
        raise DataError("The frame is empty. Check the file or the selection that it came from.")
    known = {*present, *schema.derived}
    for name, keyword in schema.mentioned.items():
        if name not in known:
            unquoted = name in schema.order and name not in schema.parents
            message = f"The frame has no column {name!r}, which {keyword} names. "
            message += suggestion(name, present)
            if unquoted:
                message += " If it is a label, put it in quotes."
            raise SchemaError(message)
    all_checks = list(checks(schema))
    in_use = {
        *schema.order,
        *schema.design_columns,
        *(n for c in all_checks for n in c.columns),
    }
    # An id is read only if a rule or the design needs it.
    names = [n for n in (*present, *schema.derived) if n not in schema.ids or n in in_use]
    reading = Reading(frame, schema, names)
    unreadable = [name for name in in_use if name not in reading.table]
    if unreadable:
        raise DataError(f"{few(unreadable)} holds lists or objects. Use numbers, labels or dates.")
    if known_levels:
        reading.table = with_lost_levels(reading.table, schema, known_levels)
    _check_design(reading.table, schema)
    _check_flags(reading.table, schema)
    questionnaire = Questionnaire(schema, reading.table)
    if not all_checks or pandera_schemas.accepts(frame, reading, questionnaire):
        return Validated(reading, questionnaire, {})
    return refuse_or_blank(all_checks, reading, questionnaire)


def refuse_or_blank(
    all_checks: list[Check], reading: Reading, questionnaire: Questionnaire
) -> Validated:
    """Run the checks themselves, without pandera, and do with failures what the schema says."""
    schema = reading.schema
    blanked: dict[str, int] = {}
    remaining = all_checks
    while failed := _failing_rows(remaining, reading, questionnaire):
        if schema.invalid == "raise":
            raise DataError(_report(failed, reading, _REMEDY))
        # A blanked answer may excuse later failures, so mend only those that none came before.
        table = dict(questionnaire.table)
        touched = set[str]()
        for check, rows in failed.items():
            if touched.isdisjoint(schema.with_ancestors(check.columns)):
                culprits = _culprits(check, table, rows, schema)
                if culprits and not any(table[name].answered[rows].any() for name in culprits):
                    raise DataError(_report({check: rows}, reading, "No blanking mends this."))
                blanked[check.description] = blanked.get(check.description, 0) + int(rows.sum())
                culprits += _computed_from(culprits, schema)
                table |= {name: _blank(table[name], rows) for name in culprits}
                touched.update(culprits)
        questionnaire = Questionnaire(schema, table)
        # Reading has blanked what the checks without suspects find.
        remaining = [check for check in all_checks if check.suspects]
    return Validated(reading, questionnaire, blanked)


def _failing_rows(
    among: list[Check], reading: Reading, questionnaire: Questionnaire
) -> dict[Check, Mask]:
    """All the rows that break each check. pandera stops at the first check that fails."""
    outcomes = {check: check.failing(reading, questionnaire) for check in among}
    return {check: rows for check, rows in outcomes.items() if rows.any()}


def _culprits(check: Check, table: ArrayTable, rows: Mask, schema: Declarations) -> list[str]:
    """The suspects, or what they are computed from if they hold no answer to blank."""
    found = list(check.suspects)
    for name in found:
        if name in schema.derived and not table[name].observed[rows].any():
            found += [parent for parent in schema.parents[name] if parent not in found]
    return [name for name in found if name not in schema.design_columns] or found


def _computed_from(names: list[str], schema: Declarations) -> list[str]:
    """The derived columns that inherit a mistake in these, and would force it back."""
    found = list(names)
    for name in schema.order:
        if name in schema.derived and not set(found).isdisjoint(parse(schema.derived[name]).names):
            found.append(name)
    return found[len(names) :]


def _blank(column: Column, rows: Mask) -> Column:
    """Remove the value; or the bracket, where there is no value."""
    blanked = replace(column, values=np.where(rows, np.nan, column.values))
    if column.low is None or column.high is None:
        return blanked
    rows = rows & ~column.observed
    return replace(
        blanked, low=np.where(rows, -np.inf, column.low), high=np.where(rows, np.inf, column.high)
    )


def _report(failed: dict[Check, Mask], reading: Reading, remedy: str) -> str:
    lines = [f"The data breaks {len(failed):,} of the schema's rules (rows count from 0):"]
    for check, failing in failed.items():
        rows = np.flatnonzero(failing)
        lines.append(f"- {check.description[:300]}: {len(rows):,} row{'s' * (len(rows) > 1)}")
        examples: dict[str, int] = {}  # different ones, to show each misspelt level
        for row in rows[:_SEARCHED_ROWS]:
            cells = (f"{name}={reading.shown(name, row)!r:.40}" for name in check.columns[:6])
            examples.setdefault(", ".join(cells), row)
        lines += [f"    row {row}: {text}" for text, row in list(examples.items())[:_SHOWN_ROWS]]
        if check.hint:
            lines.append(f"    {check.hint}")
    return "\n".join([*lines, remedy])


def _check_flags(table: ArrayTable, schema: Declarations) -> None:
    if schema.flags is None:
        return
    marks = [*schema.flags.missing, *schema.flags.skipped]
    for name, flag in schema.flags.columns.items():
        numeric = flag in table and not table[flag].levels and table[flag].observed.any()
        if numeric and all(as_number(mark) is None for mark in marks):
            raise SchemaError(
                f"{flag!r} holds numbers, so it cannot flag {name!r} with {few(marks)}. Write "
                "Flags({column: its flag column}), with missing= and skipped= for other flags."
            )


def _check_design(table: ArrayTable, schema: Declarations) -> None:
    for name in (*schema.nesting, *(schema.panel or ())):
        rows = np.flatnonzero(~table[name].observed)
        if len(rows):
            raise DataError(f"{name!r} is empty in rows {few(rows)}. Fill it, or drop those rows.")
    if schema.panel:
        person, wave = (table[name].values for name in schema.panel)
        order = np.lexsort((wave, person))
        repeats = order[1:][(np.diff(person[order]) == 0) & (np.diff(wave[order]) == 0)]
        if len(repeats):
            raise DataError(
                f"Rows {few(np.sort(repeats))} repeat a pair of {schema.panel}. A panel has one "
                "row for each person and wave; use group= for other nesting."
            )
    if schema.weights is None:
        return
    weights = table[schema.weights]
    if weights.kind.has_levels:
        raise DataError(f"The weights in {weights.name!r} are not numbers. Convert the column.")
    rows = np.flatnonzero(~(weights.values >= 0))
    if len(rows):
        raise DataError(
            f"The weight {weights.name!r} is missing or negative in rows {few(rows)}. Give rows "
            "that should count for nothing a weight of 0."
        )
    if not weights.values.any():
        raise DataError(f"Every weight in {weights.name!r} is 0. Declare another weight column.")
