"""Read an earlier result's values as today's column holds them.

The earlier result may have passed through a Stata or SPSS file, which holds words as labelled
numbers, and booleans and numbered levels as plain ones.
"""

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Column, Label, label_key
from df_impute._arrays.levels import positions, renumbered


def recoded(values: Floats, old: Column, new: Column) -> Floats:
    """Values of the `old` column as those of the `new`. NaN where it has no such answer."""
    if not old.kind.has_levels and not new.kind.has_levels:
        return values
    answers: list[Label] = list(old.levels)
    if not old.kind.has_levels:
        numbers = np.unique(values[~np.isnan(values)])
        answers = numbers.tolist()
        values = np.where(np.isnan(values), np.nan, np.searchsorted(numbers, values))
    if new.kind.has_levels:
        return renumbered(values, _best_spelling(answers, old, new), new.levels)
    meanings = [label_key(answer) for answer in answers]
    amounts = [np.nan if isinstance(meaning, str) else meaning for meaning in meanings]
    lookup = np.array([*amounts, np.nan], dtype=np.float64)
    return lookup[np.nan_to_num(values, nan=-1).astype(np.intp)]


def _best_spelling(codes: list[Label], old: Column, new: Column) -> list[Label]:
    """The codes, or their labels if more of those are levels today.

    It is all or none: the levels "0", "1" and "2+" are written as 1, 2 and 3.
    """
    labels: list[Label] = [old.labels.get(code, code) for code in codes]

    def found(spelling: list[Label]) -> int:
        return len(set(positions(spelling, new.levels).tolist()) - {-1})

    return max(codes, labels, key=found)
