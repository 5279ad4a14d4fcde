"""Renumber a column's levels, so that two readings of the same data agree."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from df_impute.arrays import Floats
from df_impute.table import Column, Label, label_key


def renumbered(values: Floats, old: Sequence[Label], new: Sequence[Label]) -> Floats:
    """Positions among the `old` levels as positions among the `new`; NaN where there is none."""
    if tuple(old) == tuple(new):
        return values
    exact = {label: place for place, label in enumerate(new)}
    loose = {label_key(label): place for place, label in enumerate(new)}
    # Labels of any type become text on their way to polars.
    loose = {label_key(str(label)): place for place, label in enumerate(new)} | loose
    lookup = [exact.get(label, loose.get(label_key(label), np.nan)) for label in old]
    return np.array([*lookup, np.nan])[np.fmin(values, len(old)).astype(np.intp)]


def with_levels(column: Column, levels: Sequence[Label]) -> Column:
    values = renumbered(column.values, column.levels, levels)
    return replace(column, values=values, levels=tuple(levels))
