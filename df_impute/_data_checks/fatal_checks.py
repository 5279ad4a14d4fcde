"""Stop before a frame gives a wrong number: undeclared codes, blank lines, spoilt ids and waves.

None of this is part of `validate`, so that a saved file opens whatever its data.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.columns import LARGEST_EXACT, ArrayTable, Column, Kind, Label
from df_impute._data_checks import undeclared_codes
from df_impute._data_checks.numeric_codes import find_codes
from df_impute._data_checks.suggested_declarations import code_lines, declaration, first_of, shared
from df_impute._frames import text_values
from df_impute._frames.libraries import Labels
from df_impute._schema import label_meanings
from df_impute._schema.declarations import Declarations
from df_impute._validation.validation import Validated
from df_impute.errors import DataError, few, warn

_LARGEST_EXACT_FLOAT32 = 2**24
_LONG_BLOCK = 10
_BY_CHANCE = 1e-6  # simulations call impute thousands of times, and must not meet a false alarm


def stop(message: str, schema: Declarations) -> None:
    """What an earlier release saved was accepted then, and must stay usable."""
    if not schema.verbatim:
        raise DataError(message)
    warn(message)


def _unvouched(codes: Iterable[Any], name: str, schema: Declarations) -> list[Any]:
    """The codes that no declaration calls real. A bound speaks only for its own side."""
    if name in (*schema.design_columns, *schema.ids, *schema.derived, *schema.levels):
        return []
    if schema.ordinal.get(name):
        return []
    low, high = schema.bounds.get(name, (None, None))
    return [code for code in sorted(codes) if (low if code < 0 else high) is None]


def apart_codes(column: Column, schema: Declarations) -> list[Label]:
    """The undeclared numbers at which `check_codes` would stop, or doubt a value label."""
    apart, near = _suspects(column, schema)
    return [*apart, *(code for code in near if code in column.labels)]


def _suspects(column: Column, schema: Declarations) -> tuple[list[Label], list[Label]]:
    """The numbers that are codes beyond reasonable doubt, and those that merely may be."""
    codes = find_codes(column)
    labelled = undeclared_codes.labelled_numbers(column)
    meant: set[Label] = set(schema.numeric.get(column.name, {}).values())  # as by "99 OR MORE"
    # A value label that we cannot read may name an answer, or a refusal in another language.
    worded = set()
    for code, text in column.labels.items():
        if label_meanings.states_an_amount(text):
            meant.add(code)
        elif code in codes.apart and code not in labelled:
            worded.add(code)
    apart = _unvouched({*codes.apart} - meant - worded | {*labelled}, column.name, schema)
    near = _unvouched(({*codes.doubtful} - meant | worded) - {*apart}, column.name, schema)
    return apart, near


def check_codes(
    columns: Iterable[Column], schema: Declarations, *, only_warn: bool = False
) -> dict[str, list[Label]]:
    """Stop at numbers that are codes for no answer. Returns those that merely may be."""
    found: dict[str, list[Label]] = {}
    doubtful: dict[str, list[Label]] = {}
    table: ArrayTable = {}
    for column in columns:
        apart, near = _suspects(column, schema)
        if apart:
            found[column.name] = sorted([*apart, *near])
            table[column.name] = column
        elif near:
            doubtful[column.name] = near
    if found and only_warn:
        warn(_about_codes(found, table))
    elif found:
        stop(_about_codes(found, table), schema)
    return doubtful


def _about_codes(found: Mapping[str, list[Label]], table: ArrayTable) -> str:
    lines = []
    missing = {}
    skipped = {}
    bounds = {}
    for name, codes in found.items():
        column = table[name]
        numbers = column.values[column.observed]
        if column.levels:
            numbers = np.array(column.levels)[numbers.astype(np.intp)]
        is_code = np.isin(numbers, codes)
        line = f"{name!r} holds {few(codes)} in {is_code.sum():,} of {len(numbers):,} rows"
        if not is_code.all():
            answers = numbers[~is_code]
            line += f", and otherwise {answers.min():.10g} to {answers.max():.10g}"
        lines.append(f"{line}.")
        skipped[name] = [x for x in undeclared_codes.label_codes(column)[1] if x in codes]
        missing[name] = [x for x in codes if x not in skipped[name]]
        bounds[name] = (math.floor(numbers.min()), math.ceil(numbers.max()))
    return "\n".join(
        [
            "Some numbers look like codes for no answer, and would enter every mean and model.",
            *first_of(lines),
            "Check them against the codebook. A code for 'not asked' belongs in skip_codes=.",
            declaration(code_lines(missing, skipped)),
            f"If they are real, say so with bounds={shared(bounds)}, or with nominal= "
            "where the numbers only name categories.",
        ]
    )


def check_units(table: ArrayTable, schema: Declarations) -> None:
    """Refuse ids of strata, clusters and persons that a float has already rounded."""
    for name in (*schema.strata, *schema.nesting):
        if name not in table:
            continue
        column = table[name]
        # A `verbatim` schema comes from an old saved file, in which integers were rounded too.
        may_be_rounded = column.is_float or schema.verbatim
        limit = _LARGEST_EXACT_FLOAT32 if column.is_float32 else LARGEST_EXACT
        if not may_be_rounded or np.abs(column.support).max(initial=0) <= limit:
            continue
        if column.is_float:
            problem = (
                f"{name!r} holds floats above {limit:,}, which have lost their last digits, so "
                "different units may have merged. Load the column again as integers or text, as "
                f"with dtype={{{name!r}: str}} in read_csv. If none have merged, cast it to "
                "integers."
            )
        else:
            problem = (
                f"The release that saved this file rounded the long ids in {name!r}, so different "
                "units may have merged, and standard errors may be wrong. Impute anew."
            )
        stop(problem, schema)


def check_waves(validated: Validated) -> None:
    """A person's earlier and later waves predict the current one, so their order matters."""
    schema = validated.questionnaire.schema
    if schema.panel is None:
        return
    name = schema.panel[1]
    column = validated.reading.table[name]
    if column.kind is not Kind.NOMINAL or text_values.in_time_order(column.levels):
        return
    stored = validated.reading.stored[name]
    if isinstance(stored, Labels) and stored.categorical:
        spellings = [str(label) for label in stored.labels]
        if spellings != sorted(spellings):  # somebody chose this order
            return
    if column.labels:  # a file's codes give the order
        return
    first_rows = np.unique(column.values, return_index=True)[1]
    waves = [column.levels[int(x)] for x in column.values[np.sort(first_rows)]]
    stop(
        f"The names of the waves in {name!r} do not tell their order. List them from first to "
        f"last:\n{declaration([f'ordinal={ {name: waves} },'])}",
        schema,
    )


def check_blank_rows(validated: Validated) -> None:
    """Spreadsheets leave empty lines between blocks and at the end. They are no respondents."""
    reading = validated.reading
    schema = validated.questionnaire.schema
    blank = reading.blank_rows()
    if not blank.any() or blank.all():
        return
    columns = [column for name, column in reading.table.items() if name in reading.stored]
    if len(columns) < 2:
        return
    shares = [column.missing[~blank].mean() for column in columns]
    message = (
        f"Rows {few(np.flatnonzero(blank))} hold no answer at all, and would be made up whole. If "
        "they are blank lines of a file, drop those rows. If they are people who answered "
        "nothing, add a column that numbers the rows, and declare it in ids=."
    )
    n_blank = np.count_nonzero(blank)
    whole = [column for column, share in zip(columns, shares, strict=True) if share == 0]
    # Everybody else has a value in some column. Among very few rows that may be chance.
    stands_out = bool(whole or schema.ids) and len(columns) > 2 and len(blank) - n_blank >= 20
    # A measurement can fail for anybody, but an id or a sex is known for every respondent.
    lacks_identity = bool(schema.ids) or any(x.kind is not Kind.CONTINUOUS for x in whole)
    is_clear = stands_out and (lacks_identity or n_blank > 2 or blank[-n_blank:].all())
    if is_clear or _has_block(blank, float(np.prod(shares)), len(columns)):
        stop(message, schema)
    elif stands_out:
        warn(message)


def _has_block(blank: Mask, chance: float, n_columns: int) -> bool:
    """Too many blank rows follow each other, if a respondent has this `chance` of no answer."""
    edges = np.flatnonzero(np.diff(blank, prepend=False, append=False))
    runs = edges[1::2] - edges[::2]
    length = int(runs[-1]) if blank[-1] else 0
    # Inside a frame, sorting can bring together the holes of a column or two.
    if n_columns > 2 and runs.max() >= _LONG_BLOCK:
        length = int(runs.max())
    elsewhere = (np.count_nonzero(blank) - length + 1) / (len(blank) - length + 1)
    return bool(len(blank) * max(chance, elsewhere) ** length < _BY_CHANCE)
