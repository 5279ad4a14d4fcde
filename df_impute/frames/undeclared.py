"""Spot what a file means as "no answer", and numbers that it left as text."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.errors import few
from df_impute.frames.cells import MANY_NUMBERS, as_number
from df_impute.frames.libraries import Labels
from df_impute.schema.wording import NO_ANSWER, NOT_ASKED
from df_impute.table import Column, Kind, Label, Table

# 7, 8, 9, 77, 88, 96 to 99, 666, 777, 888, 996 to 999, and so on.
_CODES = {7, 8, 9, 77, 88} | {
    int(code)
    for width in range(2, 10)
    for code in (
        "6" * (width + 1),
        "7" * width,
        "8" * width,
        *("9" * (width - 1) + x for x in "6789"),
    )
}
_NEGATIVE_CODES = {-code for code in (*range(1, 10), *_CODES)}
_MARKED = re.compile(r"\s*[-+]?[$€£]?\s?\d[\d.,' \u00a0\u202f]*\s?[$€£%]?\s*")
_THOUSANDS = re.compile(r"\d[,' \u00a0\u202f]\d{3}(\D|$)|\.\d{3}[.,]")
_PADDED = re.compile(r"0\d+")
_FLAG_NAME = re.compile(r"flag_?(.+)|(.+?)(?:_?flag|_fl?|_)", re.IGNORECASE)
_FEW_WORDS = 6


class Flag(NamedTuple):
    name: str
    of: str
    marks: list[Label]  # those that go with an empty cell


def number_codes(column: Column) -> list[int]:
    """Values such as 99 or -9 that stand apart from a column's other numbers."""
    if column.kind not in (Kind.COUNT, Kind.CONTINUOUS):
        return []
    low, high = np.fmin.reduce(column.values), np.fmax.reduce(column.values)
    if low not in _NEGATIVE_CODES and high not in _CODES:
        return []
    values, counts = np.unique(column.values[column.observed], return_counts=True)
    found = _apart(values, counts, _CODES)
    negative, others = values[values < 0], values[values >= 0]
    if len(negative) and len(others) and set(negative) <= _NEGATIVE_CODES:
        # A scale from -2 to 2 is no code, and neither is a tail that runs on below 0.
        heaped_far_out = (
            negative[0] <= -7 and counts[0] > 1 and np.diff(negative).max(initial=0) > 2
        )
        broken = others[0] - negative[-1] > 1 or heaped_far_out
        is_scale = set(-negative) <= set(others) and -low == high
        repeats = 2 if negative[0] <= -7 else 6  # in a small sample, 0 may be absent by chance
        if broken and not is_scale and counts[: len(negative)].max() >= repeats:
            return [*map(int, negative), *found]
    return [-code for code in _apart(-values[::-1], counts[::-1], _CODES - {7, 8, 9})] + found


def _apart(values: Floats, counts: Ints, codes: set[int]) -> list[int]:
    """The largest values, if all are codes and a wide gap lies below them."""
    found, first = [], len(values)
    while first > 2 and values[first - 1] in codes:
        first -= 1
        gap, step = values[first] - values[first - 1], np.diff(values[:first][-5:]).mean()
        lone = counts[first:].max() == 1 and (
            values[first] < 77 or gap < 3 * np.ptp(values[:first])
        )
        if gap >= 4 * step and not lone:
            found = [int(value) for value in values[first:]]
    return found


def label_codes(column: Column) -> tuple[list[Label], list[Label]]:
    """The answers in use whose label says "no answer", and those that say "not asked"."""
    held_as: dict[Label, Label] = {level: place for place, level in enumerate(column.levels)}
    held_as = held_as or {code: code for code in column.labels}

    def saying(wording: re.Pattern[str]) -> list[Label]:
        found = (x for x in held_as if wording.fullmatch(str(column.labels.get(x, x)).strip()))
        return [answer for answer in found if held_as[answer] in column.support]

    return saying(NO_ANSWER), saying(NOT_ASKED)


def flag_columns(table: Table, names: Sequence[str]) -> Iterator[Flag]:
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


def _flagged(name: str, table: Table) -> list[str]:
    match = _FLAG_NAME.fullmatch(name)
    found = [stem for stem in (match.groups() if match else ()) if stem in table]
    if len(name) == 8 and name[4] in "_0":  # where names were held to 8 letters: FINC_TAX
        found += [n for n in table if n != name and (n[:4], n[5:]) == (name[:4], name[5:])]
    return found


def text_numbers(column: Column) -> tuple[str, list[Label]] | None:
    """Why a column of numbers was read as labels, and the words if they alone are to blame."""
    if len(column.levels) <= MANY_NUMBERS:
        return None
    probes = column.levels[:: len(column.levels) // MANY_NUMBERS]
    if sum(not _looks_numeric(label) for label in probes) > _FEW_WORDS:
        return None
    if any(_PADDED.fullmatch(str(label)) for label in probes):  # such as postcodes
        return None
    strays = [x for place in column.support if as_number(x := column.levels[int(place)]) is None]
    words = [label for label in strays if not _looks_numeric(label)]
    if not strays or len(words) > _FEW_WORDS or len(column.support) - len(words) <= MANY_NUMBERS:
        return None
    marked = [str(label) for label in strays if label not in words]
    if not marked:
        return f"the text {few(words)}", words
    if all(_THOUSANDS.search(label) for label in marked):
        cause = "a thousands mark"
    else:
        cause = "a decimal comma" if all("," in label for label in marked) else "a unit or mark"
    return f"{cause}, as in {few(marked, 2)}", []


def is_categorical_of_amounts(column: Column, stored: Labels) -> bool:
    """`pandas.read_spss` makes a categorical of an age if just one value has a label."""
    if column.kind is not Kind.NOMINAL or not 12 < len(column.levels) <= 150:
        return False
    if not all(isinstance(label, float) for label in stored.labels):
        return False
    return bool(np.ptp(stored.labels) < 2 * len(stored.labels))  # codes leave wider gaps


def _looks_numeric(label: Label) -> bool:
    return as_number(label) is not None or bool(_MARKED.fullmatch(str(label)))
