"""Rows grouped by their labels. Codes differ from frame to frame; labels do not."""

from collections.abc import Iterable, Sequence

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Column, Kind, Label


def labels_at(column: Column, values: Floats) -> list[Label]:
    """The labels that stand for some of a column's values."""
    if column.kind.has_levels:
        return [column.levels[code] for code in values.astype(np.intp).tolist()]
    if column.kind is Kind.DATE and column.labels:  # dates held as text go by their text
        return [column.labels[value] for value in values.tolist()]
    return [int(value) if value.is_integer() else value for value in values.tolist()]


def numbers_of(column: Column) -> Floats | None:
    """The column's own numbers, even if it is stored as levels. None if it holds text."""
    if not column.kind.has_levels:
        return column.values
    if not all(isinstance(level, int | float) for level in column.levels):
        return None
    numbers = np.array([*column.levels, np.nan], dtype=float)  # place -1 serves the empty cells
    return numbers[np.where(np.isnan(column.values), -1, column.values).astype(np.intp)]


def pick(values: Floats, rows: Ints) -> Floats:
    """`values[rows]` for rows in ascending order, without a copy if they are all the rows."""
    return values if len(rows) == len(values) else values[rows]


def renumber(values: Floats | Ints) -> tuple[Ints, Ints]:
    """Number the distinct values in order. Returns each row's number and one row of each."""
    if len(values) and values.min() >= 0 and values.max() < 4 * len(values):
        whole = values.astype(np.intp)
        if (whole == values).all():  # small codes need no sort
            example = np.full(whole.max() + 1, -1)
            example[whole] = np.arange(len(whole))
            used = example >= 0
            number_of_code = np.cumsum(used) - 1
            return number_of_code[whole], example[used]
    _, example, codes = np.unique(values, return_index=True, return_inverse=True)
    return codes, example


def cross(arrays: Iterable[Floats | Ints], length: int) -> tuple[Ints, Ints]:
    """Like `renumber`, for the combinations of several arrays. No arrays make one group."""
    codes: Ints = np.zeros(length, dtype=np.intp)
    example: Ints = np.zeros(min(length, 1), dtype=np.intp)
    for values in arrays:
        inner, distinct = renumber(values)
        # Renumbering at each step keeps the codes below the number of rows.
        codes, example = renumber(codes * len(distinct) + inner)
    return codes, example


def members(group: Ints, count: int) -> list[Ints]:
    """The positions of the rows in each of `count` groups."""
    ends = np.cumsum(np.bincount(group, minlength=count))
    narrow = group.astype(np.min_scalar_type(count))  # which numpy sorts by radix
    return np.split(np.argsort(narrow, kind="stable"), ends[:-1])


def keys_at(columns: Sequence[Column], rows: Ints) -> list[tuple[Label, ...]]:
    """The labels of each of these rows."""
    if not columns:
        return [()] * len(rows)
    return list(zip(*(labels_at(column, column.values[rows]) for column in columns), strict=True))
