"""One value of a column, as a person would write it."""

import numpy as np

from df_impute._arrays.columns import Column, Kind

_LONGEST_DURATION = 1e8  # in seconds; larger numbers in a column of times are dates
_LATEST_DATE = 1e17  # in seconds; numpy cannot write later ones


def worded(column: Column, value: float) -> str:
    """A level by its value label, a date as a date, and a number to about four digits."""
    if column.kind.has_levels:
        level = column.levels[int(value)]
        return str(column.labels.get(level, level))
    if _holds_dates(column) and abs(value) < _LATEST_DATE:
        return str(np.datetime64(int(value), "s"))[:10]
    return number(value)


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e8 else f"{value:.4g}"


def _holds_dates(column: Column) -> bool:
    return column.kind is Kind.DATE and np.abs(column.support).max(initial=0) > _LONGEST_DURATION
