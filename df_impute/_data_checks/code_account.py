"""An account of how a frame's codes were read, and a warning about those that are unclear."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from df_impute._arrays.columns import Column, Label
from df_impute._data_checks import fatal_checks
from df_impute._data_checks.suggested_declarations import declaration
from df_impute._frames import column_reading, tagged_nulls
from df_impute._frames.encoding import Reading
from df_impute._frames.libraries import Numbers
from df_impute._schema.file_metadata import stands_apart, verdict, whole
from df_impute._schema.keywords import ALL_COLUMNS
from df_impute._schema.label_meanings import names_the_rest
from df_impute._schema.merging import tag_letter
from df_impute._validation.answer_columns import questions
from df_impute._validation.validation import Validated
from df_impute.errors import few, warn

_MOST_LINES = 15
_LABEL_WIDTH = 36
_SHOWN_SUSPECTS = 3
_MOST_CATEGORIES = 15


class CodeUse(NamedTuple):
    """One code with one label and one reading, over all the columns that hold it."""

    code: Label
    label: str
    is_skip: bool
    is_unclear: bool
    cells: int
    columns: list[str]


def code_uses(reading: Reading, names: Collection[str]) -> list[CodeUse]:
    """The codes that occur in these columns: the unclear ones first, and then by their count."""
    schema = reading.schema
    counts: dict[tuple[Label, str, bool, bool], dict[str, int]] = defaultdict(dict)
    for name in names:
        from_file = schema.file_codes.get(name, {})
        for code, count, is_skip in _held_codes(reading, name):
            label = from_file.get(code) or schema.labels.get(name, {}).get(code, "")
            # A frame that was read with its labels applied holds those in place of the codes.
            is_label = isinstance(code, str) and code in from_file.values()
            if is_label:
                label = str(code)
            is_unclear = (code in from_file or is_label) and not verdict(code, label).is_clear
            counts[code, label, is_skip, is_unclear][name] = count
    uses = [CodeUse(*key, sum(cells.values()), list(cells)) for key, cells in counts.items()]
    return sorted(uses, key=lambda use: (not use.is_unclear, -use.cells))


def account(validated: Validated) -> list[str]:
    """The lines that a printed survey gives to its codes."""
    reading = validated.reading
    uses = code_uses(reading, reading.stored)
    lines = ["codes:", *_table(uses)] if uses else []
    unclear = [use for use in uses if use.is_unclear]
    if unclear:
        lines.append(f"? The file does not make the meaning clear. {_remedy(unclear, reading)}")
    suspects = list(_undeclared(validated))
    if suspects:
        shown = "; ".join(suspects[:_SHOWN_SUSPECTS])
        if len(suspects) > _SHOWN_SUSPECTS:
            shown += f"; and in {len(suspects) - _SHOWN_SUSPECTS:,} more columns"
        lines.append(f"? These look like codes, but are read as answers: {shown}")
    return lines


def _undeclared(validated: Validated) -> Iterator[str]:
    """Numbers that look like codes, where the file has no label or one that we cannot read."""
    schema = validated.schema
    for name in questions(validated):
        column = validated.reading.table[name]
        codes = fatal_checks.apart_codes(column, schema)
        if name in schema.nominal and name not in schema.levels:
            codes += _categories_apart(column)
        spelled = [f"{x} {column.labels[x]!r:.40}" if x in column.labels else str(x) for x in codes]
        if codes:
            yield f"{', '.join(spelled)} in {name!r}"


def _categories_apart(column: Column) -> list[Label]:
    """Such as 9 after the answers 1 to 5. A long classification has such gaps by design."""
    numbers = [level for level in column.levels if not isinstance(level, str)]
    if not column.labels or not 2 < len(numbers) <= _MOST_CATEGORIES:
        return []
    answers = {*numbers, *column.labels}
    return [
        number
        for number in numbers
        if stands_apart(number, answers) and not (number < 0 and -number == max(numbers))
        if not names_the_rest(column.labels.get(number, ""))
    ]


def warn_of_unclear_codes(reading: Reading, names: Collection[str]) -> None:
    """A reading that the file leaves open must not shape a result in silence."""
    from_file = reading.schema.file_codes
    names = [name for name in names if name in from_file and name in reading.stored]
    doubted = [x for x in names if not all(verdict(*y).is_clear for y in from_file[x].items())]
    unclear = [use for use in code_uses(reading, doubted) if use.is_unclear]
    if unclear:
        opening = (
            "The file does not make clear whether these codes mean 'no answer', to be imputed, or "
            "'not asked', to stay empty:"
        )
        warn("\n".join([opening, *_table(unclear), _remedy(unclear, reading)]))


def warn_of_lost_tags(reading: Reading) -> None:
    """Without their tags, cells that were not asked look like holes, and would be filled."""
    numbers = {name: x.values for name, x in reading.stored.items() if isinstance(x, Numbers)}
    expected = [
        name
        for name, codes in reading.schema.skip_codes.items()
        if name in numbers and np.isnan(numbers[name]).any()
        if any(tag_letter(code) and str(code).startswith(".") for code in codes)
    ]
    if expected and not any(tagged_nulls.tags_of(values).any() for values in numbers.values()):
        warn(
            f"{few(expected)} has a tag for 'not asked', such as .i, but no cell of the frame has "
            "a tag, so every empty cell counts as missing. Tags are lost in a change to a nullable "
            "dtype, in fill_nan and in a CSV or Parquet file. Start from dfi.read, or declare "
            "filters=."
        )


def _held_codes(reading: Reading, name: str) -> Iterator[tuple[Label, int, bool]]:
    """Each code that a column holds, how many cells hold it, and whether it means "not asked"."""
    stored = reading.stored[name]
    missing, skipped = column_reading.coded(stored, reading.schema, name)
    for is_skip, cells in ((True, skipped), (False, missing & ~skipped)):
        if cells.any():
            codes, places = column_reading.codes_at(stored, cells)
            for code, count in zip(codes, np.bincount(places).tolist(), strict=True):
                yield whole(code), count, is_skip


def _table(uses: Sequence[CodeUse]) -> list[str]:
    rows = [("code", "label", "read as", "cells", "in")]
    for use in uses[:_MOST_LINES]:
        label = use.label or "(none)"
        if len(label) > _LABEL_WIDTH:
            label = label[: _LABEL_WIDTH - 3] + "..."
        meaning = "skipped" if use.is_skip else "missing"
        if use.is_unclear:
            meaning += "?"
        rows.append((str(use.code), label, meaning, f"{use.cells:,}", few(use.columns, 2)))
    code, label_width, reading, cells = (max(len(row[i]) for row in rows) for i in range(4))
    lines = [
        f"  {row[0]:<{code}}  {row[1]:<{label_width}}  {row[2]:<{reading}}  {row[3]:>{cells}}  "
        + row[4]
        for row in rows
    ]
    rest = uses[_MOST_LINES:]
    if rest:
        lines.append(
            f"  and {len(rest):,} more, in {sum(use.cells for use in rest):,} cells; "
            "schema.to_codebook() lists them by column"
        )
    return lines


def _remedy(unclear: Sequence[CodeUse], reading: Reading) -> str:
    """A declaration that confirms the present readings, and is easy to turn round."""
    entries: dict[str, dict[object, list[Label]]] = defaultdict(dict)
    for use in unclear[:_MOST_LINES]:
        # A number may be an answer in another column. A tag or a label is the same everywhere.
        is_tag = tag_letter(use.code) and str(use.code).startswith(".")
        others = [x for x, own in reading.schema.file_codes.items() if own.get(use.code)]
        code = use.code
        key: object = use.columns[0] if len(use.columns) == 1 else tuple(use.columns)
        if is_tag and not others:
            key = ALL_COLUMNS
        elif len(use.columns) > 2 and len(use.label) > 2:
            key = ALL_COLUMNS
            code = use.label
        codes = entries["skip_codes" if use.is_skip else "missing_codes"].setdefault(key, [])
        if code not in codes:
            codes.append(code)
    lines = [f"{keyword}={codes}," for keyword, codes in entries.items()]
    return f"Check the codebook, and then confirm or change this:\n{declaration(lines)}"
