"""From `at_most=`, `total=` and `within=` to the limits on a response model's unknown flags."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.grouping import cross, keys_at, numbers_of
from df_impute._response_model.participation import Participation
from df_impute._response_model.unknown_flags import Quotas
from df_impute._schema.coercion import Columns, names_in
from df_impute.errors import DataError, few


def read_quotas(data: Participation, at_most: Any, total: Any, within: Columns | None) -> Quotas:
    """The limits that known counts of participants put on the unknown flags."""
    if within is not None and at_most is None and total is None:
        raise ValueError("within= names the cells of at_most= or total=. Give one of these too.")
    names = names_in(list(filter(None, [data.schema.group])) if within is None else within)
    columns = [data.column(name) for name in names]
    # A row of an unknown cell counts towards none. That keeps a maximum true, but not a total.
    placed = np.ones(len(data.rows), bool)
    for column in columns:
        placed &= (seen := ~np.isnan(column.values[data.rows]))
        if total is not None and len(lost := data.rows[~seen & (data.y != 0)]):
            raise DataError(
                f"{column.name!r} is missing in rows {few(lost)}, so the totals cannot be counted. "
                "Pass them as at_most=, or give totals for cells that are known."
            )
    rows, y = data.rows[placed], data.y[placed]
    cell, example = cross((column.values[rows] for column in columns), len(rows))
    keys = [key[0] if len(key) == 1 else key for key in keys_at(columns, rows[example])]
    exact, most = (
        _counts(keyword, given, data, rows, cell, keys)
        for keyword, given in (("total", total), ("at_most", at_most))
    )
    fewest, most = np.nan_to_num(exact), np.nan_to_num(np.fmin(exact, most), nan=np.inf)
    sure, unsure = np.bincount(cell, y == 1), np.bincount(cell, np.isnan(y))
    if len(bad := np.flatnonzero(np.maximum(fewest, sure) > np.minimum(most, sure + unsure))):
        first, where = bad[0], f" for {few([keys[i] for i in bad])}" if names else ""
        raise DataError(
            f"The counts cannot be met{where}: {sure[first]:.0f} took part and {unsure[first]:.0f} "
            f"more may have, against a count of {most[first]:.0f}. Correct the counts or the flags."
        )
    cell_of_row = np.full(len(data.y), len(keys))
    cell_of_row[placed] = cell
    limits = np.append(fewest - sure, 0), np.append(most - sure, np.inf)
    return Quotas.of(cell_of_row[np.isnan(data.y)], *limits)


def _counts(
    keyword: str, given: Any, data: Participation, rows: Ints, cell: Ints, keys: list[Any]
) -> Floats:
    """Each cell's count, or NaN where none is known."""
    counts = np.full(len(keys), np.nan)
    if isinstance(given, str):
        if (numbers := numbers_of(data.column(given))) is None:
            raise DataError(f"{keyword}={given!r} holds text, and must hold counts.")
        np.fmax.at(counts, cell, numbers[rows])
        if len(odd := rows[numbers[rows] < counts[cell]]):
            raise DataError(
                f"{keyword}={given!r} varies within a cell, in rows {few(odd)}. Name all the "
                "columns that make the cells in within=."
            )
    elif isinstance(given, Mapping):
        if strange := given.keys() - set(keys):
            raise DataError(f"{keyword}= names {few(strange)}, but the cells are {few(keys)}.")
        counts[:] = [given.get(key, np.nan) for key in keys]
    elif isinstance(given, int | float | np.number):
        counts[:] = given
    elif given is not None:
        raise ValueError(f"{keyword}= takes a column, a number or a dict; got {given!r:.40}.")
    if (wrong := (counts < 0) | (counts > np.floor(counts))).any():
        raise DataError(f"{keyword}= must count participants, and has {few(counts[wrong])}.")
    return counts
