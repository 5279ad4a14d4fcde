"""Match labels with levels. Every reading of the same answers goes by these rules."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Column, Label, label_key


def positions(labels: Sequence[object], levels: Sequence[Label]) -> Ints:
    """Where each label stands among the levels, or -1 if it is none of them.

    An exact match comes first. Next is the same text but for outer space, and last the same
    meaning, so that "Yes" finds "yes", and "1" finds 1.0. Of equal matches the first level wins.
    """
    spellings: list[Callable[[object], object]] = [_exact, _stripped, label_key, _meaning_as_text]
    found = np.full(len(labels), -1, dtype=np.intp)
    unmatched = [i for i, label in enumerate(labels) if label is not None]
    for spell in spellings:
        if not unmatched:
            break
        place_of: dict[object, int] = {}
        for place, level in enumerate(levels):
            place_of.setdefault(spell(level), place)
        found[unmatched] = [place_of.get(spell(labels[i]), -1) for i in unmatched]
        unmatched = [i for i in unmatched if found[i] < 0]
    return found


def position(label: object, levels: Sequence[Label]) -> int | None:
    """Where one label stands among the levels."""
    if label in levels:
        return levels.index(label)
    place = int(positions([label], levels)[0])
    return None if place < 0 else place


def renumbered(values: Floats | Ints, old: Sequence[object], new: Sequence[Label]) -> Floats:
    """Positions among the `old` labels as positions among the `new` levels.

    An empty cell is NaN or -1. It comes back as NaN, as does a label that is no level.
    """
    places = positions(old, new)
    lookup = np.append(np.where(places < 0, np.nan, places), np.nan)
    codes = np.nan_to_num(values, nan=-1).astype(np.intp)
    return lookup[codes]


def with_levels(column: Column, levels: Sequence[Label]) -> Column:
    """The same answers, numbered by other levels."""
    if column.levels == tuple(levels):
        return column
    values = renumbered(column.values, column.levels, levels)
    return replace(column, values=values, levels=tuple(levels))


def _exact(label: object) -> object:
    return label


def _stripped(label: object) -> str:
    return str(label).strip()


def _meaning_as_text(label: object) -> object:
    """Labels of any type become text on their way to polars, so True must find "true"."""
    return label_key(str(label))


def merge_levels(orders: Iterable[Sequence[Label]]) -> list[Label]:
    """The labels of all frames, in their shared order."""
    distinct = list(dict.fromkeys(tuple(order) for order in orders))
    distinct.sort(key=len, reverse=True)
    merged = list(dict.fromkeys(label for order in distinct for label in order))
    # If no frame has all the labels and each lists its own in sorted order, sort the whole too.
    if distinct and len(merged) > len(distinct[0]):

        def natural(label: Label) -> tuple[bool, Label]:
            return isinstance(label, str), label

        if all(list(order) == sorted(order, key=natural) for order in distinct):
            merged.sort(key=natural)
    return merged
