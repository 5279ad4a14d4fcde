"""Find the rows that `pipe` kept among those that it was given.

A user's function may drop and reorder rows, and a polars frame has no index. But rows that agree
in their strata, units, weights and margins are alike to the design, so any of them will do.
"""

from collections.abc import Sequence

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._arrays.grouping import numbers_of
from df_impute._arrays.levels import renumbered


def positions_among(kept: ArrayTable, whole: ArrayTable, names: Sequence[str]) -> Ints | None:
    """(kept rows,) a different row of `whole` for each, equal in these columns; or else None."""
    count = len(whole[names[0]].values)
    stacked = np.column_stack([_stacked(whole[name], kept[name]) for name in names])
    as_bytes = stacked.view(np.dtype((np.void, stacked.itemsize * len(names))))
    kinds = np.unique(as_bytes.ravel(), return_inverse=True)[1]
    offered = kinds[:count]
    wanted = kinds[count:]
    supply = np.bincount(offered, minlength=len(kinds))
    demand = np.bincount(wanted, minlength=len(kinds))
    if (demand > supply).any():
        return None

    # The nth kept row of a kind gets the nth row of that kind.
    offered_order = np.argsort(offered, kind="stable")
    wanted_order = np.argsort(wanted, kind="stable")
    in_order = wanted[wanted_order]
    nth = np.arange(len(wanted)) - np.searchsorted(in_order, in_order)
    first = np.searchsorted(offered[offered_order], in_order)
    position = np.empty(len(wanted), np.intp)
    position[wanted_order] = offered_order[first + nth]
    return position


def _stacked(whole: Column, kept: Column) -> Floats:
    """The values of both columns, coded alike, with equal bits for equal values."""
    first = numbers_of(whole)
    second = numbers_of(kept)
    if first is None or second is None:
        first = whole.values
        second = renumbered(kept.values, kept.levels, whole.levels) if kept.levels else kept.values
    values = np.concatenate([first, second])
    return np.where(np.isnan(values), -np.inf, values + 0.0)  # adding 0 turns -0.0 into 0.0
