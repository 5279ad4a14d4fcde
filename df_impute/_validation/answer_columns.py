"""Which columns of a validated frame hold answers, and which only ids, free text or flags."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from df_impute._arrays.columns import ArrayTable, Kind, Label
from df_impute._frames import text_values
from df_impute._numerics.binning import MAX_LEVELS
from df_impute._validation.validation import Validated

_FLAG_NAME = re.compile(r"flag_?(.+)|(.+?)(?:_?flag|_fl?|_)", re.IGNORECASE)


def unmodelled_columns(validated: Validated) -> dict[str, str]:
    """The columns that cannot be modelled, with the reason."""
    reading = validated.reading
    schema = validated.questionnaire.schema
    reasons = dict.fromkeys(reading.unreadable, "carried along: it holds lists or objects")
    for name, column in reading.table.items():
        if column.kind is not Kind.NOMINAL or name in (*schema.design_columns, *schema.order):
            continue
        answers = int(np.count_nonzero(column.observed))
        distinct = len(column.support)
        mostly_unique = name not in schema.nominal and text_values.is_mostly_unique(
            distinct, answers
        )
        if mostly_unique or distinct > MAX_LEVELS:
            reasons[name] = f"carried along: an id or free text, with {distinct:,} different values"
    return reasons


def questions(validated: Validated) -> list[str]:
    """The columns that hold answers: all but the ids, replicate weights, brackets and flags."""
    schema = validated.questionnaire.schema
    others = {*schema.ids, *(name for names in schema.companions.values() for name in names)}
    others.update(schema.replicates.columns if schema.replicates else ())
    return [name for name in validated.reading.table if name not in others]


class Flag(NamedTuple):
    name: str
    of: str
    marks: list[Label]  # those that go with an empty cell


def flag_columns(table: ArrayTable, names: Sequence[str]) -> Iterator[Flag]:
    """The columns that are named after another, and tell exactly where that one is empty."""
    for name in names:
        flag = table[name]
        for other in _flagged(name, table) if 1 < len(flag.levels) <= 10 else ():
            empty = table[other].missing
            if empty.any() and flag.observed[empty].all():
                marks = np.unique(flag.values[empty])
                if not np.isin(flag.values[~empty], marks).any():
                    yield Flag(name, other, [flag.levels[int(mark)] for mark in marks])
                    break


def _flagged(name: str, table: ArrayTable) -> list[str]:
    match = _FLAG_NAME.fullmatch(name)
    found = [stem for stem in (match.groups() if match else ()) if stem in table]
    if len(name) == 8 and name[4] in "_0":  # where names were held to 8 letters: FINC_TAX
        found += [n for n in table if n != name and (n[:4], n[5:]) == (name[:4], name[5:])]
    return found
