"""Find the rows of an earlier imputation in today's frame."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._frames.libraries import Labels, Numbers, library_of, names_of
from df_impute._imputation.parts.recoding import recoded
from df_impute._schema.declarations import Declarations
from df_impute.errors import DataError, few, warn

# A row that differs in more than one answer, and in more than this share, is someone else's.
_CORRECTED_SHARE = 0.25
_DECLARE_IDS = "Declare the columns that identify a row, in ids= or panel=."


class MatchedRows(NamedTuple):
    """`new_row` is (earlier rows,): where each row lies now, or -1. No `key` means by position."""

    new_row: Ints
    key: tuple[str, ...]


def match_rows(
    frame: Any, table: ArrayTable, old_frame: Any, old_table: ArrayTable, schema: Declarations
) -> MatchedRows:
    """By the panel or the ids. Without them by position, if the answers show that no row moved."""
    key = tuple(schema.panel or schema.ids)
    # Weights are calibrated anew when rows are added, so they say nothing about who is who.
    weights = {schema.weights, *(schema.replicates.columns if schema.replicates else ())}
    compared = [
        name
        for name in table
        if name in old_table and name not in (*key, *weights, *schema.derived)
    ]
    if not compared:
        raise DataError("keep= is an imputation of other data: it has none of these columns.")
    new_row = _by_key(frame, old_frame, key) if key else _by_position(len(frame), len(old_frame))

    found = np.flatnonzero(new_row >= 0)
    changes = np.zeros(len(found), dtype=np.intp)
    for name in compared:
        old, new = _answers(name, old_table, table, found, new_row[found])
        changes += ~np.isclose(old, new, rtol=1e-12, atol=0, equal_nan=True)
    strangers = changes > max(1, _CORRECTED_SHARE * len(compared))
    if key and strangers.mean() > 0.5:
        raise DataError(
            f"Most rows differ in many answers from the rows of keep= with the same {few(key)}. "
            "If these were numbered anew, declare an id that stays with its row."
        )
    if not key and changes.any():
        changed = np.flatnonzero(changes)
        answers = [_answers(name, old_table, table, changed, changed) for name in compared]
        moved = np.union1d(np.flatnonzero(strangers), changed[_held_elsewhere(answers)])
        if len(moved):
            raise DataError(
                f"keep= cannot match rows by position: rows {few(moved)} hold other answers than "
                f"before, so they may have moved. {_DECLARE_IDS}"
            )
        warn(
            f"keep= matched rows by position, and took the changes in rows {few(changed)} for "
            f"corrections. {_DECLARE_IDS}"
        )
    return MatchedRows(new_row, key)


def _by_position(n_rows: int, n_old_rows: int) -> Ints:
    if n_rows < n_old_rows:
        raise DataError(
            f"keep= has {n_old_rows:,} rows and this frame has {n_rows:,}, so they cannot be "
            f"matched by position. {_DECLARE_IDS}"
        )
    return np.arange(n_old_rows)


def _by_key(frame: Any, old_frame: Any, key: Sequence[str]) -> Ints:
    row_of = _rows_by_key(frame, key, "this frame")
    old_keys = _rows_by_key(old_frame, key, "the data of keep=")
    new_row = np.array([row_of.get(each, -1) for each in old_keys], dtype=np.intp)
    if (new_row < 0).all():
        raise DataError(
            f"No row of keep= has the {few(key)} of a row here. Check that it is an imputation of "
            "the same survey, and that the ids have the same type in both."
        )
    return new_row


def _rows_by_key(frame: Any, key: Sequence[str], where: str) -> dict[tuple[Any, ...], int]:
    """The row of each key, in the order of the rows."""
    if absent := [name for name in key if name not in names_of(frame)]:
        raise DataError(f"keep= matches rows by {few(key)}, but {where} lacks {few(absent)}.")
    library = library_of(frame)
    columns = [plain_cells(library.read(series)) for series in library.columns(frame, key).values()]
    row_of: dict[tuple[Any, ...], int] = {}
    for row, labels in enumerate(zip(*columns, strict=True)):
        if row_of.setdefault(labels, row) != row:
            raise DataError(
                f"keep= matches rows by {few(key)}, but rows {row_of[labels]:,} and {row:,} of "
                f"{where} both have {few(labels)}. {_DECLARE_IDS}"
            )
    return row_of


def plain_cells(stored: Numbers | Labels | None) -> list[Any]:
    """Each cell as a plain value, with None for an empty one."""
    if stored is None:
        raise DataError(f"keep= cannot match rows by ids that are lists or objects. {_DECLARE_IDS}")
    if isinstance(stored, Numbers):
        if stored.exact is None:
            return [None if value != value else value for value in stored.values.tolist()]
        stored = stored.exact
    labels = [*stored.labels, None]
    return [labels[code] for code in stored.codes.tolist()]


def _answers(
    name: str, old_table: ArrayTable, table: ArrayTable, old_rows: Ints, rows: Ints
) -> tuple[Floats, Floats]:
    """A column's answers in some earlier rows and in some of today's, under today's levels."""
    old, new = old_table[name], table[name]
    before = np.where(old.observed[old_rows], old.values[old_rows], np.nan)
    before = recoded(before, old, new)
    # In a released file, the value that stands for a skip looks like an answer.
    before[new.skipped[rows] & (before == new.values[rows])] = np.nan
    return before, np.where(new.observed[rows], new.values[rows], np.nan)


def _held_elsewhere(answers: Sequence[tuple[Floats, Floats]]) -> Ints:
    """Those of the changed rows that now hold exactly what another of them held before."""
    before, after = np.nan_to_num(np.array(answers), nan=np.inf).transpose(1, 2, 0)
    earlier = {row.tobytes() for row in before}
    return np.flatnonzero([row.tobytes() in earlier for row in after])
