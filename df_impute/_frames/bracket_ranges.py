"""Turn brackets, coarse answers and censored values into a range for each row."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._arrays.columns import Column
from df_impute._frames import column_reading
from df_impute._frames.libraries import Labels, Numbers
from df_impute._schema.binding import literal
from df_impute._schema.declarations import Declarations
from df_impute.errors import SchemaError

Stored = Mapping[str, Numbers | Labels]


def with_ranges(
    column: Column, schema: Declarations, stored: Stored, censor: bool
) -> tuple[Column, dict[str, Mask]]:
    """The column with `low` and `high`, and the cells of its bracket column that fit no range."""
    name = column.name
    if not any(name in declared for declared in (schema.brackets, schema.coarse, schema.censored)):
        return column, {}
    low, high = (np.full(len(column.values), end) for end in (-np.inf, np.inf))
    unknown: dict[str, Mask] = {}

    def restrict(rows: Mask, at_least: Floats | float | None, below: Floats | float | None) -> None:
        np.fmax(low, np.array(at_least, dtype=float), out=low, where=rows)
        np.fmin(high, np.array(below, dtype=float), out=high, where=rows)

    if column.kind.has_levels and (name in schema.brackets or name in schema.censored):
        raise SchemaError(
            f"{name!r} holds labels, but brackets and censoring are about amounts. Declare it "
            "numeric=, or use coarse= for answers that span several levels."
        )
    brackets = schema.brackets.get(name)
    if brackets and brackets.column:
        chosen = stored[brackets.column]
        unmatched = _answers(brackets.column, schema, stored).observed.copy()
        for answer, ends in brackets.ranges.items():
            rows = column_reading.matching(chosen, [answer])
            start, stop = (_held(end, column) for end in ends)
            restrict(rows, start, _above(start, stop))
            unmatched &= ~rows
        if unmatched.any():
            unknown[brackets.column] = unmatched
    elif brackets:
        lower, upper = (
            _amounts(end, schema, stored, len(low)) for end in (brackets.lower, brackets.upper)
        )
        restrict(np.ones(len(low), dtype=bool), lower, _above(lower, upper))
    for answer, levels in schema.coarse.get(name, {}).items():
        places = [literal(level, column) for level in levels]
        _check_unbroken(column, answer, places)
        restrict(
            column_reading.matching(stored[name], [answer]), min(places), _just_above(max(places))
        )
    if censor and name in schema.censored:
        bottom, top = (_held(end, column) for end in schema.censored[name])
        restrict(column.values <= bottom, None, _just_above(bottom))
        restrict(column.values >= top, top, None)
        censored = (column.values <= bottom) | (column.values >= top)
        column = replace(column, values=np.where(censored, np.nan, column.values))
    return replace(column, low=low, high=high), unknown


def _held(end: float | None, column: Column) -> float:
    return np.nan if end is None else column.held(float(end))


def _just_above(values: Floats | float) -> Floats:
    return np.asarray(np.nextafter(values, np.inf))


def _above(low: Floats | float | None, high: Floats | float | None) -> Floats:
    """The open upper end. Equal ends mean that very amount."""
    ends = np.array(high, dtype=float)
    return np.where(np.array(low, dtype=float) == ends, _just_above(ends), ends)


def _answers(name: str, schema: Declarations, stored: Stored) -> Column:
    missing, skipped = column_reading.coded(stored[name], schema, name)
    return column_reading.to_column(name, stored[name], schema, missing | skipped, skipped)[0]


def _amounts(name: str | None, schema: Declarations, stored: Stored, length: int) -> Floats:
    if name is None:
        return np.full(length, np.nan)
    ends = stored[name]
    if isinstance(ends, Numbers):  # an infinite end is an open one
        stored = {name: ends._replace(values=np.where(np.isinf(ends.values), np.nan, ends.values))}
    found = _answers(name, schema, stored)
    if found.kind.has_levels and found.observed.any():
        raise SchemaError(f"The bracket ends in {name!r} are labels. Declare it numeric=.")
    return found.values


def _check_unbroken(column: Column, answer: object, places: list[float]) -> None:
    between = column.support[(column.support > min(places, default=0))]
    if not places or not set(between[between < max(places)]) <= set(places):
        raise SchemaError(
            f"The coarse answer {answer!r} of {column.name!r} must list neighbouring levels, with "
            "none left out between them. Declare their order with ordinal=."
        )
