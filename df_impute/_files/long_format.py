"""All imputations in one long frame: our own layout, and those of R's mice and Stata's mi."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute._arrays.columns import Column, Kind, is_long, label_key
from df_impute._arrays.levels import renumbered
from df_impute._files import from_frames
from df_impute._files.from_frames import cells_differ, read_column, row_keys
from df_impute._frames import tagged_nulls
from df_impute._frames.decoding import Writer
from df_impute._frames.encoding import Reading
from df_impute._frames.libraries import Labels, Numbers, library_of, names_of
from df_impute._imputation.completed_frames import Completed, Drawn, require_room
from df_impute._schema.declarations import Declarations
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import Validated, validate
from df_impute.errors import DataError, few, suggestion

# The names of the imputation's number and the row's. Stata keeps names with _mi_ for itself.
LAYOUTS = {"mice": (".imp", ".id"), "stata": ("mi_m", "mi_id")}
_NO_SOURCE = (
    "The frame with its holes is not known after pipe or from_frames. Use the result of impute, "
    "or give from_frames the original=."
)


def to_long(
    completed: Completed, layout: str | None, original: bool, imputation: str, row: str
) -> Any:
    """See `MultiplyImputed.to_long`."""
    source = completed.source
    if (original or layout) and source is None:
        raise DataError(_NO_SOURCE)
    require_room("to_long", len(completed), completed.frame(0))
    if layout is not None:
        return _laid_out(completed, completed.schema, layout)
    if original and isinstance(completed, Drawn):
        source = completed.stackable_source()
    frames = [completed.frame(i) for i in range(len(completed))]
    return _stacked(frames, source if original else None, imputation, row)


def validated_source(completed: Completed) -> Validated:
    """The frame with its holes, as the schema reads it."""
    if completed.source is None:
        raise DataError(_NO_SOURCE)
    return getattr(completed, "validated", None) or validate(completed.source, completed.schema)


def _laid_out(completed: Completed, schema: Declarations, layout: str) -> Any:
    """The original as imputation 0, then the frames. Rows count from 1, in the second column."""
    if layout not in LAYOUTS:
        raise ValueError(f"There is no layout {layout!r}. {suggestion(layout, LAYOUTS)}")
    imputation, row = LAYOUTS[layout]
    validated = validated_source(completed)
    answers = validated.questionnaire.resolved
    # Neither program knows our missing codes, flags or censoring: a hole must be a null.
    original = Writer(completed.source, validated.reading.table).write(answers.values())
    frames = [completed.frame(i) for i in range(len(completed))]
    # Both programs copy the original's observed cells into every imputation.
    own_weights = from_frames.differing_weights([original, *frames], schema)
    original = _emptied(original, own_weights)
    names = names_of(frames[0])
    taken = {imputation, row} & set(names)
    if taken:
        raise DataError(f"The {layout} layout needs the name {few(taken)}. Rename that column.")

    long = _stacked(frames, original, imputation, row)
    library = library_of(long)
    if library.name == "pandas":
        long = long.reset_index(drop=True)
    columns = library.columns(long)
    columns[row] = columns[row] + 1
    carried = {*schema.ids, *unmodelled_columns(validated)}
    for name in names:
        if name in answers and name not in carried:
            columns[name] = _as_declared(long, answers[name], schema, layout)
    return library.from_dict({name: columns[name] for name in (imputation, row, *names)})


def _as_declared(long: Any, original: Column, schema: Declarations, layout: str) -> Any:
    """A column in a dtype that says what the schema does: numbers, or levels in their order."""
    library = library_of(long)
    series = library.columns(long, [original.name])[original.name]
    stored = library.read(series)
    if not isinstance(stored, Labels) or original.kind is Kind.DATE:
        return series
    column = Reading(long, schema, [original.name], completed=True).table[original.name]
    if not column.kind.has_levels:
        return tagged_nulls.as_series(column.values, library.name)
    # Stata imputes numbers only, and pandas writes categories as labelled numbers.
    needs_numbers = layout == "stata" and (stored.codes < 0).any()
    is_ordinal = original.kind is Kind.ORDINAL
    if not (needs_numbers or is_ordinal or stored.categorical):
        return series

    levels = list(dict.fromkeys((*original.levels, *column.levels)))
    places = renumbered(column.values, column.levels, levels)
    codes = np.nan_to_num(places, nan=-1).astype(np.intp)
    numbers = [label_key(level) for level in levels]
    is_numbered = not any(isinstance(number, str) or is_long(number) for number in numbers)
    # As labelled numbers, the levels 1 to 5 would turn into 0 to 4.
    if layout == "stata" and is_numbered and (not is_ordinal or numbers == sorted(numbers)):
        values = np.array([*numbers, np.nan], dtype=np.float64)[codes]
        return tagged_nulls.as_series(values, library.name)
    if library.name == "pandas":
        return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=is_ordinal))
    texts = [str(level) for level in levels]
    return library.take(pl.Series(texts, dtype=pl.Enum(texts)), codes)


def _emptied(frame: Any, names: Sequence[str]) -> Any:
    """The frame with nulls in these columns."""
    library = library_of(frame)
    nowhere = np.full(len(frame), -1)
    columns = library.columns(frame, names)
    return library.assemble(frame, {name: library.take(columns[name], nowhere) for name in names})


def _stacked(frames: Sequence[Any], original: Any, imputation: str, row: str) -> Any:
    """Stack the frames, numbered from 1, below any original, and note each row's position."""
    library = library_of(frames[0])
    names = names_of(frames[0])
    for keyword, name in {"imputation": imputation, "row": row}.items():
        if imputation == row or (name in names and not (name == row and _numbered(frames, row))):
            raise DataError(f"There is already a column {name!r}. Pass another name as {keyword}=.")
    numbered = dict(enumerate(frames, 1))
    if original is not None:  # derived columns may be new, and are empty in the original
        columns = library.columns(frames[0])
        nowhere = np.full(len(original), -1)
        new = {n: library.take(columns[n], nowhere) for n in names if n not in names_of(original)}
        numbered = {0: _only(library.assemble(original, new), names), **numbered}
    return library.stack(
        [
            library.assemble(f, {imputation: np.full(len(f), i), row: np.arange(len(f))})
            for i, f in numbered.items()
        ]
    )


def split_long(long: Any, imputation: str, schema: Declarations) -> tuple[list[Any], Any]:
    """The completed frames of a long frame, and the original if it has one."""
    library = library_of(long)
    long = library.own(long)
    number = row_keys(long, [imputation])
    if number.hasnans:
        raise DataError(f"{imputation!r} is empty in rows {few(np.flatnonzero(number.isna()))}.")
    rest = _only(long, [name for name in names_of(long) if name != imputation])
    codes, labels = number.factorize(sort=True)
    frames = [library.take_rows(rest, np.flatnonzero(codes == i)) for i in range(len(labels))]

    def holes(frame: Any) -> int:
        table = Reading(frame, schema).table
        return sum(int(np.count_nonzero(column.missing)) for column in table.values())

    if len(frames) > 1 and str(labels[0]) in ("0", "0.0") and holes(frames[0]) > holes(frames[1]):
        return frames[1:], frames[0]
    return frames, None


def _numbered(frames: Sequence[Any], name: str) -> bool:
    """The column holds the rows' positions already, as it does after `split_long`."""
    return not any(
        cells_differ(Numbers(np.arange(len(f)) * 1.0), read_column(f, name)).any() for f in frames
    )


def _only(frame: Any, names: Sequence[str]) -> Any:
    labels = dict(zip(names_of(frame), frame.columns, strict=True))
    return frame[[labels[name] for name in names]]
