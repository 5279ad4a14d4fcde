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
    if within is None:
        within = [data.schema.group] if data.schema.group else []
    names = names_in(within)
    columns = [data.column(name) for name in names]

    # A row of an unknown cell counts towards none. That keeps a maximum true, but not a total.
    placed = np.ones(len(data.rows), bool)
    for column in columns:
        seen = ~np.isnan(column.values[data.rows])
        placed &= seen
        lost = data.rows[~seen & (data.y != 0)]
        if total is not None and len(lost):
            raise DataError(
                f"{column.name!r} is missing in rows {few(lost)}, so the totals cannot be counted. "
                "Pass them as at_most=, or give totals for cells that are known."
            )
    rows = data.rows[placed]
    y = data.y[placed]
    cell, example = cross((column.values[rows] for column in columns), len(rows))
    keys = [key[0] if len(key) == 1 else key for key in keys_at(columns, rows[example])]

    # The limits on each cell's participants, against what its flags allow.
    exact = _counts("total", total, data, rows, cell, keys)
    ceiling = _counts("at_most", at_most, data, rows, cell, keys)
    fewest = np.nan_to_num(exact)
    most = np.nan_to_num(np.fmin(exact, ceiling), nan=np.inf)
    sure = np.bincount(cell, y == 1)
    unsure = np.bincount(cell, np.isnan(y))
    bad = np.flatnonzero(np.maximum(fewest, sure) > np.minimum(most, sure + unsure))
    if len(bad):
        first = bad[0]
        where = f" for {few([keys[i] for i in bad])}" if names else ""
        raise DataError(
            f"The counts cannot be met{where}: {sure[first]:.0f} took part and {unsure[first]:.0f} "
            f"more may have, against a count of {most[first]:.0f}. Correct the counts or the flags."
        )

    # The rows without a cell share a last one, which has no limits.
    cell_of_row = np.full(len(data.y), len(keys))
    cell_of_row[placed] = cell
    fewest_more = np.append(fewest - sure, 0)
    most_more = np.append(most - sure, np.inf)
    return Quotas.of(cell_of_row[np.isnan(data.y)], fewest_more, most_more)


def _counts(
    keyword: str, given: Any, data: Participation, rows: Ints, cell: Ints, keys: list[Any]
) -> Floats:
    """Each cell's count, or NaN where none is known."""
    counts = np.full(len(keys), np.nan)
    if isinstance(given, str):
        numbers = numbers_of(data.column(given))
        if numbers is None:
            raise DataError(f"{keyword}={given!r} holds text, and must hold counts.")
        np.fmax.at(counts, cell, numbers[rows])
        odd = rows[numbers[rows] < counts[cell]]
        if len(odd):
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
    wrong = (counts < 0) | (counts > np.floor(counts))
    if wrong.any():
        raise DataError(f"{keyword}= must count participants, and has {few(counts[wrong])}.")
    return counts
