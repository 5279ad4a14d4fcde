"""A release as a .sav file, split by ``Imputation_`` as SPSS's own imputations are."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from df_impute._arrays.array_types import Floats
from df_impute._estimation.design.sample import Sample
from df_impute._files.program_limits import SPSS
from df_impute._files.reading_files import import_pyreadstat
from df_impute._files.release_columns import (
    NOT_ASKED,
    SECONDS_A_DAY,
    Release,
    ReleaseCode,
    ReleaseColumn,
)
from df_impute._schema.merging import tag_letter
from df_impute.errors import DataError

_SECONDS_FROM_1582 = 141_428 * SECONDS_A_DAY  # to 1970
_CLOCK_FORMATS = {"date": "DATE11", "datetime": "DATETIME20", "duration": "TIME11"}
_LONGEST_TEXT = 32_767
_LONGEST_TEXT_CODE = 8
_MOST_CODES = 3  # or else one range and one code


class SpssFile:
    limits = SPSS
    imputation = "Imputation_"

    def __init__(self) -> None:
        self.columns: dict[str, Any] = {}
        self.options: dict[str, dict[str, Any]] = defaultdict(dict)

    def add(self, name: str, column: ReleaseColumn) -> None:
        if column.title:
            self.options["column_labels"][name] = column.title
        self.options["variable_measure"][name] = column.measure
        codes = [str(code.value) for code in column.codes]
        codes_fit = all(SPSS.length(code) <= _LONGEST_TEXT_CODE for code in codes)
        if column.is_text:
            self._add_text(name, column.values, {str(x): y for x, y in column.labels.items()})
        elif column.strings and codes_fit and len(codes) <= _MOST_CODES:
            self._add_labelled_text(name, column, codes)
        else:
            self._add_numbers(name, column)

    def write(self, path: Path) -> None:
        frame = pd.DataFrame(self.columns, copy=False)
        import_pyreadstat().write_sav(frame, path, row_compress=True, **self.options)

    def commands(
        self,
        path: Path,
        release: Release,
        sample: Sample,
        names: Mapping[str, str],
        imputed: Sequence[str],
    ) -> list[str]:
        """The syntax after which SPSS pools its analyses."""
        quoted = path.as_posix().replace("'", "''")
        return [f"GET FILE='{quoted}'.", f"SPLIT FILE LAYERED BY {self.imputation}."]

    def _add_text(self, name: str, cells: Any, labels: Mapping[str, str]) -> None:
        if max(map(SPSS.length, set(cells.ravel()))) > _LONGEST_TEXT:
            raise DataError(
                f"SPSS holds text of at most {_LONGEST_TEXT:,} bytes, and {name!r} has more. "
                "Leave it out with columns=, or write a .dta file."
            )
        self.columns[name] = pd.Series(cells.ravel(), dtype=object)
        if labels:
            self.options["variable_value_labels"][name] = dict(labels)

    def _add_labelled_text(self, name: str, column: ReleaseColumn, codes: list[str]) -> None:
        """Unlike Stata, SPSS can label and impute text, so such a variable stays as it came."""
        cells = np.full(column.values.shape, "", dtype=object)
        labels = {}
        for number, text in column.strings.items():
            cells[column.values == number] = text
            if column.labels[number] != text:
                labels[text] = column.labels[number]
        for place, text in enumerate(codes):
            cells[column.cells_with(place)] = text
            labels[text] = column.codes[place].label
        self._add_text(name, cells, labels)
        if codes:
            self.options["missing_ranges"][name] = codes

    def _add_numbers(self, name: str, column: ReleaseColumn) -> None:
        values = column.values.copy()
        if column.clock in ("date", "datetime"):
            values += _SECONDS_FROM_1582
        labels = {float(code): text for code, text in column.labels.items()}
        answers = np.unique([*np.unique(values[~np.isnan(values)]), *labels])
        numbers = _numbers_of_codes(column, answers)
        kept, user_missing = _user_missing(column, numbers, answers)
        for place in kept:
            values[column.cells_with(place)] = numbers[place]
            code = column.codes[place]
            if code.label or isinstance(code.value, str):
                labels[numbers[place]] = code.label or _label_of_tag(code)
        if labels:
            self.options["variable_value_labels"][name] = dict(sorted(labels.items()))
        if user_missing:
            self.options["missing_ranges"][name] = user_missing
        self.options["variable_format"][name] = _format(column, values)
        self.columns[name] = pd.Series(values.ravel())


def _numbers_of_codes(column: ReleaseColumn, answers: Floats) -> list[float]:
    """SPSS has no tags, so .a to .z become -101 to -126, or numbers further below the answers."""
    numeric = [code.value for code in column.codes if not isinstance(code.value, str)]
    lowest = min([*answers[:1], *numeric, 0])
    base = 100.0
    while -base >= lowest:
        base *= 10
    numbers = []
    for place, code in enumerate(column.codes):
        letter = tag_letter(code.value)
        if not isinstance(code.value, str):
            numbers.append(float(code.value))
        elif letter and code.value.startswith("."):
            numbers.append(-base - max(ord(letter) - ord("a") + 1, 0))
        else:
            numbers.append(-base - 30 - place)
    return numbers


def _user_missing(
    column: ReleaseColumn, numbers: list[float], answers: Floats
) -> tuple[list[int], list[Any]]:
    """The places of the codes that stay, and the user-missing values that cover them.

    If SPSS cannot mark them all, the unused codes go first, and then those for a missing answer.
    """
    every = list(range(len(numbers)))
    used = [place for place in every if column.cells_with(place).any()]
    skips = [place for place in used if column.codes[place].is_skip]
    for places in (every, used, skips):
        codes = sorted({numbers[place] for place in places})
        if len(codes) <= _MOST_CODES:
            return places, list(codes)
        for inside, outside in ((codes, []), (codes[1:], codes[:1]), (codes[:-1], codes[-1:])):
            if not ((answers >= inside[0]) & (answers <= inside[-1])).any():
                return places, [{"lo": inside[0], "hi": inside[-1]}, *outside]
    raise DataError(
        f"SPSS marks three codes as missing, or one range and one code, and the skip codes of "
        f"{column.name!r} fit neither. Merge some, or write a .dta file."
    )


def _label_of_tag(code: ReleaseCode) -> str:
    return f"{NOT_ASKED if code.is_skip else 'No answer'} ({code.value})"


def _format(column: ReleaseColumn, values: Floats) -> str:
    """How SPSS displays the numbers. It stores all their digits in any case."""
    if column.clock:
        return _CLOCK_FORMATS[column.clock]
    known = values[np.isfinite(values)]
    decimals = 0 if (known == np.floor(known)).all() else 2
    digits = len(f"{np.abs(known).max(initial=0):.{decimals}f}")
    return f"F{min(max(digits + 1, 8), 40)}.{decimals}"
