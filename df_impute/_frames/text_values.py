"""What a column's text stands for: no answer, numbers, dates, or waves in an order."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Label, is_long, label_key
from df_impute._schema import nonresponse_labels

# Fewer distinct numbers or dates than this, written as text, are more likely codes than amounts.
MANY_NUMBERS = 20
PADDED = re.compile(r"\s*0\d+\s*")  # as postcodes are

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY_OR_MONTH = r"([0-2]?\d|3[01])"
_YEAR = r"(1[6-9]|2[01]|99)\d\d"
_DATE = re.compile(
    rf"({_YEAR}[-/.]{_DAY_OR_MONTH}[-/.]{_DAY_OR_MONTH}|{_YEAR}-(0\d|1[0-2])"
    rf"|{_DAY_OR_MONTH}[-/.]{_DAY_OR_MONTH}[-/.]({_YEAR}|\d\d)"
    rf"|({_DAY_OR_MONTH}[-/. ]{{0,2}})?{_MONTH}[-/ ]?({_YEAR}|\d\d)"
    rf"|{_MONTH} {_DAY_OR_MONTH},? {_YEAR})([T :]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
# How Stata and SAS print dates, and months by name, which pandas does not guess.
_PACKAGE_FORMATS = ("%d%b%Y", "%d%b%Y %H:%M:%S", "%d%b%Y:%H:%M:%S", "%b %Y", "%B %Y")
# A dash is a minus sign in "day -7", and none in "wave-2".
_EMBEDDED_NUMBER = re.compile(r"(?:(?<!\S)-)?\d+(?:\.\d+)?")
_LETTERED = re.compile(r"(.*[\W_])?[A-Za-z]")


def as_number(label: object) -> float | None:
    if isinstance(label, int | float):
        return float(label)
    return float(str(label)) if _NUMBER.fullmatch(str(label)) else None


def probes(labels: Sequence[Label]) -> Sequence[Label]:
    """A few labels from all over the list. They rule out most columns at little cost."""
    return labels[:: max(len(labels) // MANY_NUMBERS, 1)]


def marks_among(labels: Sequence[Label], categorical: bool) -> set[Label]:
    """The labels that stand in for an empty cell, given the company that they keep."""
    marks: set[Label] = {x for x in labels if isinstance(x, str) and nonresponse_labels.is_mark(x)}
    if not marks:
        return marks
    others = [label for label in labels if label not in marks]
    # A categorical of a few numbers is a list of answers, and "don't know" may be one of them.
    enough = len(others) > (MANY_NUMBERS if categorical else 0)
    if enough and all(as_number(x) is not None or looks_like_date(x) for x in probes(others)):
        return marks
    empty = {mark for mark in marks if nonresponse_labels.EMPTY_CELL.fullmatch(str(mark).strip())}
    if categorical or any(map(nonresponse_labels.is_abbreviation, others)):  # "NA" may be Namibia
        return empty
    return empty | {mark for mark in marks if str(mark).strip() in nonresponse_labels.NULL_WORDS}


def is_mostly_unique(distinct: int, answers: int) -> bool:
    """So few rows share a label that a model could learn nothing from it."""
    return distinct > max(0.6 * answers, MANY_NUMBERS)


def spell_ids(digits: Sequence[Label], answers: int) -> bool:
    """These numbers, held as text, name their rows and measure nothing.

    `digits` are the distinct labels, and `answers` counts the cells that hold one. Ids are padded
    or very long, or else nearly all distinct and either serial or of one length.
    """
    if any(PADDED.fullmatch(str(x)) or is_long(label_key(x)) for x in digits):
        return True
    if len(digits) < 0.99 * answers:
        return False
    numbers = np.array([as_number(x) for x in digits], dtype=np.float64)
    is_serial = np.ptp(numbers) < 2 * len(numbers)
    return bool(is_serial or len({len(str(x)) for x in digits}) == 1)


def looks_like_date(label: Label) -> bool:
    spelling = str(label).strip()
    return bool(_DATE.fullmatch(spelling) or _CLOCK.fullmatch(spelling))


def as_seconds(labels: Sequence[Label]) -> Floats | None:
    """Dates or times as seconds, if there is just one way to read them all."""
    if not labels or not all(map(looks_like_date, probes(labels))):
        return None
    spellings = [str(label).strip() for label in labels]
    if _CLOCK.fullmatch(spellings[0]):
        return _clock_seconds(spellings)
    if re.match(r"\d{4}-\d\d", spellings[0]):
        return _parsed(spellings, "ISO8601")
    with warnings.catch_warnings(action="ignore"):  # pandas objects if the day cannot be first
        guesses = {
            guess_datetime_format(spelling, dayfirst=day_first)
            for spelling in (spellings[0], spellings[-1])
            for day_first in (False, True)
        }
    # Nobody writes the year, then the day, then the month.
    formats = [x for x in (*guesses, *_PACKAGE_FORMATS) if x and not re.match(r"%Y.%d", x)]
    parsed = [_parsed(spellings, each) for each in formats]
    readings = [seconds for seconds in parsed if seconds is not None]
    if readings and all(np.array_equal(readings[0], other) for other in readings):
        return readings[0]
    return None


def _parsed(spellings: list[str], date_format: str) -> Floats | None:
    try:
        moments = pd.to_datetime(spellings, format=date_format, utc=True)
    except ValueError:
        return None
    return np.asarray(moments.tz_convert(None).to_numpy("datetime64[us]").astype(np.int64) / 1e6)


def _clock_seconds(spellings: list[str]) -> Floats | None:
    seconds = []
    for spelling in spellings:
        parts = _CLOCK.fullmatch(spelling)
        if parts is None:
            return None
        seconds.append(3600 * int(parts[1]) + 60 * int(parts[2]) + float(parts[3] or 0))
    return np.array(seconds)


def in_time_order(waves: Sequence[Label]) -> list[Label] | None:
    """Waves such as "month 3" and "month 12" in order, or None if their names do not tell it."""
    seconds = as_seconds(waves)
    if seconds is not None:
        return [waves[place] for place in np.argsort(seconds)]
    names = {wave: str(wave).strip().casefold() for wave in waves}
    if any(map(looks_like_date, waves)):
        return None
    if all(as_number(wave) is not None for wave in waves):
        return sorted(waves, key=lambda wave: (as_number(wave), names[wave]))
    if all(map(_LETTERED.fullmatch, names.values())) and len({x[:-1] for x in names.values()}) == 1:
        return sorted(waves, key=names.__getitem__)
    # "1 month" and "6 months" count in one unit. "6 weeks" and "3 months" do not.
    templates = {_EMBEDDED_NUMBER.sub("#", name).removesuffix("s") for name in names.values()}
    if len(templates) > 1:
        return None
    return sorted(waves, key=lambda wave: _numbers_in(names[wave]))


def _numbers_in(name: str) -> list[float]:
    """With any year first, so that "Q4 2019" comes before "Q1 2020"."""
    found = _EMBEDDED_NUMBER.findall(name)
    return [float(x) for x in sorted(found, key=lambda x: not re.fullmatch(_YEAR, x))]
