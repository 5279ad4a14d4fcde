"""Spot what a file means as "no answer", and numbers that it left as text."""

import re
from collections.abc import Sequence

import numpy as np

from df_impute._arrays.columns import Column, Kind, Label, is_long, label_key
from df_impute._frames.libraries import Labels
from df_impute._frames.text_values import MANY_NUMBERS, PADDED, as_number, looks_like_date, probes
from df_impute._schema import label_meanings
from df_impute._schema.label_meanings import Meaning
from df_impute._schema.nonresponse_labels import NO_ANSWER, NOT_ASKED, SHORTHAND, is_abbreviation
from df_impute.errors import few

_CURRENCY = r"[$€£¥₹]|EUR|USD|GBP|CHF|CAD|AUD|JPY|INR|R\$|Rs\.?"
_MARKED = re.compile(
    rf"\s*[-+(\u2212]?(?:{_CURRENCY})?\s?-?\d[\d.,'\u2019 \u00a0\u202f]*[$€£¥₹%)-]?\s*"
)
_WITH_UNIT = re.compile(r"\s*-?\d[\d.,' ]*?\s?((?:[^\W\d_]|°)(?:[^\W\d_]|[/°.]){0,11}[23]?)\s*")
_CENSORED = re.compile(r"\s*[<>≤≥]=?\s?[\d.,]+\s*")
_THOUSANDS = re.compile(r"\d[,' \u00a0\u202f]\d{3}(\D|$)|\.\d{3}[.,]")
_FEW_WORDS = 6
_LONGEST_LABEL = 60  # longer text is an open answer


def label_codes(column: Column) -> tuple[list[Label], list[Label]]:
    """The answers in use whose label says "no answer", and those that say "not asked"."""
    if column.kind is Kind.DATE:
        return [], []
    held_as: dict[Label, Label] = {level: place for place, level in enumerate(column.levels)}
    held_as = held_as or {code: code for code in column.labels if not isinstance(code, str)}

    def saying(wording: re.Pattern[str]) -> list[Label]:
        found = (x for x in held_as if wording.fullmatch(str(column.labels.get(x, x)).strip()))
        return [answer for answer in found if held_as[answer] in column.support]

    refusals = saying(NO_ANSWER)
    # Among signs or the codes of countries, "-" and "DK" are answers.
    for label in saying(SHORTHAND):
        is_sign = label == "-" and any("+" in str(level) for level in column.levels)
        is_country = label == "DK" and any(map(is_abbreviation, column.levels))
        if not (is_sign or is_country or label in refusals):
            refusals.append(label)
    skips = saying(NOT_ASKED)
    # Other wordings and languages. A single word such as "unknown" may well be an answer.
    for answer, held in held_as.items():
        text = str(column.labels.get(answer, answer)).strip()
        if answer in (*refusals, *skips) or text.isalpha() or len(text) > _LONGEST_LABEL:
            continue
        if len(text) > 4 and label_meanings.says_no_answer(text) and held in column.support:
            is_skip = label_meanings.of_code(text).meaning is Meaning.SKIPPED
            (skips if is_skip else refusals).append(answer)
    return refusals, skips


def labelled_numbers(column: Column) -> list[float]:
    """The codes in a column of amounts whose value label says that they are no amount."""
    if column.kind not in (Kind.COUNT, Kind.CONTINUOUS) or not column.labels:
        return []
    refusals, skips = label_codes(column)
    return [code for code in (*refusals, *skips) if not isinstance(code, str)]


def text_numbers(column: Column) -> tuple[str, list[Label]] | None:
    """Why a column of numbers was read as labels, and the words if they alone are to blame."""
    if len(column.levels) <= MANY_NUMBERS:
        return None
    some = probes(column.levels)
    if any(PADDED.fullmatch(str(label)) for label in some) or _mostly_dates(some):
        return None
    if _share_a_unit(some):
        return f"a unit, as in {few(some[-1:])}", []
    if sum(not _looks_numeric(label) for label in some) > _FEW_WORDS:
        return None
    used = [column.levels[int(place)] for place in column.support]
    strays = [label for label in used if as_number(label) is None]
    words = [label for label in strays if not _looks_numeric(label)]
    if not strays or len(words) > _FEW_WORDS or len(column.support) - len(words) <= MANY_NUMBERS:
        return None
    # A limit of detection, such as "<0.5", can be declared like a word.
    marked = [str(x) for x in strays if x not in words and not _CENSORED.fullmatch(str(x))]
    if not marked:
        return f"the text {few(strays)}", strays
    if all(_THOUSANDS.search(label) for label in marked):
        cause = "a thousands mark"
    elif all("," in label for label in marked):
        cause = "a decimal comma"
    else:
        cause = "a unit or mark"
    return f"{cause}, as in {few(marked, 2)}", []


def holds_unread_dates(column: Column) -> bool:
    """Many dates as text, in mixed formats, with stray words, or with day and month in doubt."""
    return len(column.levels) > MANY_NUMBERS and _mostly_dates(probes(column.levels))


def holds_amounts_as_labels(column: Column, stored: Labels) -> bool:
    """Ages held as text, or as the categorical that `pandas.read_spss` makes of them."""
    if column.kind is not Kind.NOMINAL or len(column.levels) <= 12:
        return False
    if all(isinstance(label, float) for label in stored.labels):
        is_candidate = len(column.levels) <= 150
    else:  # a categorical of whole numbers or digits was made on purpose
        is_candidate = not stored.categorical and len(column.levels) > MANY_NUMBERS
    if not is_candidate or any(as_number(x) is None for x in probes(column.levels)):
        return False
    if any(PADDED.fullmatch(str(x)) or is_long(label_key(x)) for x in column.levels):
        return False
    numbers = np.array([as_number(level) for level in column.levels], dtype=np.float64)
    lower, upper = np.quantile(numbers, [0.25, 0.75])
    return bool(upper - lower < len(numbers))  # codes leave wider gaps


def is_mostly_numbers(column: Column) -> bool:
    some = probes(column.levels)
    n_numbers = sum(_looks_numeric(x) or bool(_WITH_UNIT.fullmatch(str(x))) for x in some)
    return len(some) / 2 < n_numbers and any(as_number(x) is None for x in column.levels)


def _mostly_dates(labels: Sequence[Label]) -> bool:
    return sum(map(looks_like_date, labels)) > 0.75 * len(labels)


def _share_a_unit(labels: Sequence[Label]) -> bool:
    """As "70 kg" and "82 kg" do. Rooms "101A" and "102B" do not."""
    matches = [_WITH_UNIT.fullmatch(str(label)) for label in labels]
    units = [match[1].casefold().removesuffix("s") for match in matches if match]
    return len(units) > 0.75 * len(labels) and len(set(units)) == 1


def _looks_numeric(label: Label) -> bool:
    if as_number(label) is not None:
        return True
    return bool(_MARKED.fullmatch(str(label)) or _CENSORED.fullmatch(str(label)))
