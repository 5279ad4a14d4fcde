"""The original and its imputations, column by column, as numbers with labels and codes.

That is how both Stata and SPSS hold answers. Arrays have shape (m + 1, n): the original, and then
each imputation.
"""

import datetime
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind, Label, is_long, label_key
from df_impute._arrays.levels import renumbered
from df_impute._frames import column_reading
from df_impute._frames.encoding import Reading
from df_impute._frames.label_content import plain
from df_impute._frames.libraries import Labels, Numbers, library_of, names_of
from df_impute._imputation.completed_frames import Completed
from df_impute._schema.file_metadata import whole
from df_impute._schema.merging import tag_letter
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import Validated
from df_impute.errors import DataError

NOT_ASKED = "Not asked"
SECONDS_A_DAY = 86_400


class ReleaseCode(NamedTuple):
    """A code for no answer: a number, a tag such as ".i", or a word such as "REFUSED"."""

    value: Label
    label: str
    is_skip: bool


@dataclass
class ReleaseColumn:
    """One column of a release.

    Attributes
    ----------
    values : (m + 1, n) float, or object for text. Dates are in seconds since 1970.
    labels : the value labels of the answers.
    filled : (m + 1, n) bool. The imputed cells; for the original, those of any imputation.
    skipped : (n,) bool. The question was not asked, whatever the imputation.
    codes, code_places : the codes, and (m + 1, n) the one that a cell holds, or -1.
    strings : for a text variable with value labels, the text that each number stands for.
    is_renumbered : the frame has text, whose levels we have numbered.
    loses_order : its numbers do not run in the order of its declared levels.
    """

    name: str
    title: str
    values: Any
    measure: Literal["nominal", "ordinal", "scale"] = "scale"
    labels: dict[Label, str] = field(default_factory=dict)
    clock: Literal["date", "datetime", "duration"] | None = None
    filled: Mask | None = None
    skipped: Mask | None = None
    codes: list[ReleaseCode] = field(default_factory=list)
    code_places: Ints | None = None
    strings: dict[Label, str] = field(default_factory=dict)
    is_renumbered: bool = False
    loses_order: bool = False

    @property
    def is_text(self) -> bool:
        return bool(self.values.dtype == object)

    def cells_with(self, place: int) -> Mask:
        """(m + 1, n) the cells that hold the code at this place in `codes`."""
        return np.asarray(self.code_places == place)


class Release:
    """Makes one `ReleaseColumn` at a time, so that a wide file never needs all as floats.

    `shown` is `completed` with the weights that a user sees.
    """

    def __init__(self, completed: Completed, shown: Completed, validated: Validated) -> None:
        self.completed = completed
        self.validated = validated
        self.schema = completed.schema
        self.frames = [shown.frame(i) for i in range(len(shown))]
        self.names = names_of(self.frames[0])
        self.shape = (len(self.frames) + 1, len(self.frames[0]))
        self.varying: list[str] = []  # such as weights that each imputation has its own of
        library = library_of(self.frames[0])
        self._series = [library.columns(frame) for frame in self.frames]
        self._source = library.columns(completed.source)
        self._read = library.read
        flags = self.schema.flags.columns if self.schema.flags else {}
        self._flagged = {flag: name for name, flag in flags.items()}
        self._unmodelled = unmodelled_columns(validated)

    def column(self, name: str) -> ReleaseColumn:
        schema = self.schema
        is_new = name not in self._source and name not in schema.derived
        if is_new or name in schema.design_columns or name in self._flagged:
            return self._as_stored(name)
        reading = self.validated.reading
        if name in schema.ids:
            reading = Reading(self.completed.source, schema, [name])
        stored = reading.stored.get(name)
        is_carried = name in schema.ids or name in self._unmodelled
        if name not in reading.table or (is_carried and not isinstance(stored, Numbers)):
            return self._as_stored(name)
        original = self.validated.questionnaire.resolved.get(name, reading.table[name])
        if any(map(is_long, original.levels)):
            return self._as_stored(name)
        return self._answers(original, stored)

    def _answers(self, original: Column, stored: Numbers | Labels | None) -> ReleaseColumn:
        name = original.name
        schema = self.schema
        layers = [original] * self.shape[0]
        if name not in schema.ids:
            layers[1:] = [self.completed.table(i, [name])[name] for i in range(len(self.frames))]
        # Imputations from elsewhere may hold a level that nobody gave.
        levels = tuple(dict.fromkeys(level for layer in layers for level in layer.levels))
        values = np.array(
            [renumbered(x.values, x.levels, levels) if x.levels else x.values for x in layers]
        )
        filled = np.isnan(values[0]) & ~np.isnan(values)
        filled[0] = filled.any(axis=0)
        column = ReleaseColumn(name, self._title(name), values, filled=filled)
        column.skipped = np.all([layer.skipped for layer in layers], axis=0)

        if original.kind is Kind.DATE:
            column.clock = self._clock(name, values)
        elif not original.kind.has_levels:
            stand_ins = {whole(x): str(text) for text, x in schema.numeric.get(name, {}).items()}
            column.labels = stand_ins | self._labels_of_answers(name)
        else:
            self._number_levels(column, levels, original.kind is Kind.ORDINAL)
        if stored is not None:
            self._add_codes(column, stored)

        is_plain_text = isinstance(stored, Labels) and not stored.categorical
        is_plain_text &= any(isinstance(level, str) for level in levels)
        has_more = filled.any() or column.codes or name in (*schema.ordinal, *schema.labels)
        if is_plain_text and not has_more and name not in schema.derived:
            return self._as_stored(name)
        return column

    def _number_levels(self, column: ReleaseColumn, levels: Sequence[Label], ordered: bool) -> None:
        """Levels keep the numbers that they have. Others are numbered from 1, in their order."""
        declared = self._labels_of_answers(column.name)
        code_of = {text: code for code, text in declared.items()}
        numbers: list[Any] = [label_key(code_of.get(str(level), level)) for level in levels]
        if any(isinstance(number, str) for number in numbers):
            # A label that nobody chose keeps its place in a codebook.
            unused = [code for code in declared if isinstance(code, str) and code not in levels]
            texts = {place: str(level) for place, level in enumerate((*levels, *unused), 1)}
            numbers = list(texts)[: len(levels)]
            column.is_renumbered = True
            column.labels = {place: declared.get(text, text) for place, text in texts.items()}
            if any(text in declared for text in texts.values()):
                column.strings = dict(texts.items())
        else:
            column.labels = {label_key(code): text for code, text in declared.items()}
            column.loses_order = ordered and numbers != sorted(numbers)
        lookup = np.array([*numbers, np.nan], dtype=np.float64)
        column.values = lookup[np.nan_to_num(column.values, nan=-1).astype(np.intp)]
        column.measure = "ordinal" if ordered else "nominal"

    def _add_codes(self, column: ReleaseColumn, stored: Numbers | Labels) -> None:
        """Put the original's codes back into the cells that stay empty."""
        assert column.filled is not None
        name = column.name
        missing, skipped = column_reading.coded(stored, self.schema, name)
        places = np.full(self.shape[1], -1, dtype=np.int16)
        for is_skip, cells in ((True, skipped), (False, missing & ~skipped)):
            held, which = column_reading.codes_at(stored, cells)
            places[cells] = len(column.codes) + which
            column.codes += [self._code(column, code, is_skip) for code in held]
        # A refusal whose question an imputation has closed is no refusal there.
        keeps_code = np.isnan(column.values) & (skipped | ~column.filled[0])
        keeps_code[0] = np.isnan(column.values[0])
        column.code_places = np.where(keeps_code, places, np.int16(-1))

        # Codes that no cell holds keep their labels.
        answers = self._labels_of_answers(name)
        for code in (code for code in self._all_labels(name) if code not in answers):
            unused = self._code(column, code, self._coded(name, [code])[1].item())
            if unused not in column.codes:
                column.codes.append(unused)

    def _code(self, column: ReleaseColumn, held: Label, is_skip: bool) -> ReleaseCode:
        labels = self._all_labels(column.name)
        # The frame may hold a code's label in its place.
        value = whole({text: code for code, text in labels.items()}.get(str(held), held))
        label = labels.get(value, "")
        if column.is_renumbered:
            # Any number could be taken by one of the levels.
            return ReleaseCode(str(value), label or str(value), is_skip)
        if tag_letter(value):
            value = f".{tag_letter(value)}"
        elif isinstance(label_key(value), str):
            label = label or str(value)
        else:
            value = label_key(value)
            # Without a label, this number would look like an answer.
            if is_skip and not label:
                label = NOT_ASKED
        return ReleaseCode(value, label, is_skip)

    def _as_stored(self, name: str) -> ReleaseColumn:
        """A column that holds no answers, cell for cell as the frames have it."""
        layers = [self._cells(name, series[name]) for series in self._series]
        if name in self._flagged:
            first = self._cells(name, self._source[name])
        elif layers[0].dtype != object and not _are_equal(layers):
            self.varying.append(name)
            first = np.full(self.shape[1], np.nan)
        else:
            first = layers[0]
        column = ReleaseColumn(name, self._title(name), np.array([first, *layers]))
        column.labels = {code: text for code, text in self._all_labels(name).items() if text}
        stored = self._read(self._series[0][name])
        if isinstance(stored, Numbers) and stored.is_date:
            column.clock = self._clock(name, column.values)
        if column.is_text or column.labels or name in self.schema.ids:
            column.measure = "nominal"
        if not column.is_text:
            column.labels = {x: text for x, text in column.labels.items() if not isinstance(x, str)}
        if name in self._flagged:
            self._update_flags(column, self._flagged[name])
        return column

    def _cells(self, name: str, series: Any) -> Any:
        """(n,) numbers, or text with "" for an empty cell."""
        stored = self._read(series)
        if stored is None:
            raise DataError(
                f"{name!r} holds lists or objects, which the file cannot hold. Leave it out with "
                "columns=."
            )
        stored = column_reading.restored(stored)
        if isinstance(stored, Numbers):
            return stored.values
        labels = [plain(label) for label in stored.labels]
        # Both programs hold numbers as doubles, so a long id keeps its digits only as text.
        if any(isinstance(label, str) or is_long(label) for label in labels):
            texts = ["" if label is None else str(label) for label in labels]
            return np.array([*texts, ""], dtype=object)[stored.codes]
        return np.array([*labels, None], dtype=np.float64)[stored.codes]

    def _update_flags(self, column: ReleaseColumn, flagged: str) -> None:
        """A flag must no longer say "no answer" beside an imputed value."""
        flags = self.schema.flags
        assert flags is not None
        if flagged not in self.validated.reading.table:
            return
        original = self.validated.questionnaire.resolved[flagged]
        mark = flags.imputed
        if mark is None and column.is_text:
            mark = "F"
        elif mark is None:
            taken = [*flags.missing, *flags.skipped, *column.labels, np.nanmax(column.values)]
            mark = int(max(float(x) for x in taken if not isinstance(label_key(x), str))) + 1
        if not column.is_text and isinstance(label_key(mark), str):
            raise DataError(f"{column.name!r} holds numbers, so imputed= of Flags must be one.")
        if column.labels or not column.is_text:
            column.labels.setdefault(mark, "Imputed")
        spell = str if column.is_text else float
        for i, cells in enumerate(column.values[1:]):
            completed = self.completed.table(i, [flagged])[flagged]
            # Imputations from elsewhere may come with flags that are up to date.
            is_stale = original.missing & (cells == column.values[0])
            if not column.is_text:
                is_stale |= original.missing & np.isnan(cells)
            cells[is_stale & completed.observed] = spell(mark)
            if flags.skipped:
                cells[is_stale & completed.skipped] = spell(flags.skipped[0])

    def _clock(self, name: str, seconds: Floats) -> Literal["date", "datetime", "duration"]:
        if _holds_durations(self._series[0][name]):
            return "duration"
        known = seconds[~np.isnan(seconds)]
        return "datetime" if (known % SECONDS_A_DAY).any() else "date"

    def _title(self, name: str) -> str:
        return self.schema.variable_labels.get(name, "")

    def _all_labels(self, name: str) -> Mapping[Label, str]:
        return {**self.schema.file_codes.get(name, {}), **self.schema.labels.get(name, {})}

    def _labels_of_answers(self, name: str) -> dict[Label, str]:
        labels = self.schema.labels.get(name, {})
        missing, skipped = self._coded(name, list(labels))
        is_code = missing | skipped
        return {code: labels[code] for code, no in zip(labels, is_code, strict=True) if not no}

    def _coded(self, name: str, codes: list[Label]) -> tuple[Mask, Mask]:
        return column_reading.coded(Labels(np.arange(len(codes)), codes), self.schema, name)


def _are_equal(layers: Sequence[Floats]) -> bool:
    return all(np.array_equal(layers[0], layer, equal_nan=True) for layer in layers[1:])


def _holds_durations(series: Any) -> bool:
    """Lengths of time, or times of day, as opposed to dates."""
    if isinstance(series, pl.Series):
        first = series.drop_nulls().head(1).to_list()
    else:
        first = series.dropna().head(1).tolist()
    if first and isinstance(first[0], str):
        return pd.Series(first).str.fullmatch(r"\s*\d+:[\d:.]+\s*").all().item() is True
    return bool(first) and isinstance(first[0], datetime.timedelta | datetime.time)
