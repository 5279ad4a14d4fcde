"""Decide what a column of labels really holds: numbers, dates, or labels."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Label, is_long, label_key
from df_impute._frames import text_values
from df_impute._frames.libraries import Labels
from df_impute._numerics.binning import MAX_LEVELS
from df_impute._schema import nonresponse_labels
from df_impute._schema.declarations import Declarations


def plain(label: Any) -> Label | None:
    """A label as a plain value, or None if it is blank."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float):
        if np.isnan(label):
            return None
        return int(label) if label.is_integer() else label
    if isinstance(label, int):
        return label
    return str(label) if str(label).strip() else None


class Content:
    """The labels of one column. `counts` says how often each occurs, outside declared codes.

    Attributes
    ----------
    labels : the stored labels as plain values, with None for those that mean an empty cell.
    used : the other labels, as far as they occur.
    """

    def __init__(self, name: str, stored: Labels, counts: Ints, schema: Declarations) -> None:
        self.name = name
        self.stored = stored
        self.schema = schema
        self._given = [plain(label) for label in stored.labels]
        self._marks = self._find_marks(counts)
        self.labels = [None if label in self._marks else label for label in self._given]
        self._in_use = (counts > 0) & np.array([x is not None for x in self.labels], dtype=bool)
        self._answers = int(counts[self._in_use].sum())
        self.used: list[Label] = [
            label
            for label, in_use in zip(self.labels, self._in_use, strict=True)
            if in_use and label is not None
        ]

    @cached_property
    def holds_numbers(self) -> bool:
        """The labels are amounts. Declarations decide first, then the dtype, then their looks."""
        name = self.name
        schema = self.schema
        stored = self.stored
        used = self.used
        if name in schema.numeric:
            return True
        if name in schema.ordinal or name in schema.nominal or not used:
            return False
        if any(isinstance(x, bool) or text_values.as_number(x) is None for x in used):
            return False
        if stored.ordered or self._names_units_exactly():
            return False
        amounts = (schema.brackets, schema.censored, schema.bounds, schema.derived)
        if name == schema.weights or any(name in declared for declared in amounts):
            return True
        if not stored.categorical and not any(isinstance(x, str) for x in used):
            return True  # real numbers, in a column that a code for no answer made one of objects
        if self._is_text_for_its_marks():
            return True
        if name in schema.design_columns or len(used) <= text_values.MANY_NUMBERS:
            return False
        # Digits alone may be occupation codes. Decimals, or a stray word now declared, tell
        # otherwise.
        if self._has_words or any(isinstance(label_key(x), str) and "." in str(x) for x in used):
            return True
        return self._is_too_varied_for_labels()

    @cached_property
    def replaces_text(self) -> bool:
        """Without its words for no answer, any reader would have loaded the column as numbers."""
        if self.schema.verbatim or self.stored.categorical or self.name in self.schema.ids:
            return False
        stand_for_numbers = {label_key(x) for x in self.schema.numeric.get(self.name, ())}
        words = [label for label in self.used if text_values.as_number(label) is None]
        if any(label_key(word) in stand_for_numbers for word in words):
            return False  # "99 OR MORE" says more than 99
        has_blanks = any(isinstance(x, str) and not x.strip() for x in self.stored.labels)
        return (self._has_words or has_blanks) and not self._is_padded

    @property
    def is_tagged_codes(self) -> bool:
        """pyreadstat made objects of a column of numbered answers, to hold tags such as .a."""
        if self.name not in self.schema.file_codes or not self.used:
            return False
        return self.replaces_text and not any(isinstance(label, str) for label in self.used)

    @property
    def is_ordered_by_size(self) -> bool:
        """Long integers that seldom repeat, such as nanoseconds, still predict by their order."""
        if self.stored.categorical or self.name in self.schema.nominal or self._names_units:
            return False
        if (
            not text_values.is_mostly_unique(len(self.used), self._answers)
            or len(self.used) > MAX_LEVELS
        ):
            return False
        return all(isinstance(label, int) for label in self.used)

    @cached_property
    def seconds(self) -> Floats | None:
        """The time that each label stands for, if the column holds many dates as text."""
        name = self.name
        schema = self.schema
        if schema.verbatim or self.stored.ordered or len(self.used) <= text_values.MANY_NUMBERS:
            return None
        if name in (*schema.ordinal, *schema.nominal, *schema.design_columns, *schema.ids):
            return None
        found = text_values.as_seconds(self.used)
        if found is None:
            return None
        seconds = np.full(len(self.labels), np.nan)
        seconds[self._in_use] = found
        return seconds

    def _find_marks(self, counts: Ints) -> set[Label]:
        """The labels, such as "." or "NA", that stand for an empty cell in this column."""
        name = self.name
        schema = self.schema
        if schema.verbatim or name in schema.derived:
            return set()
        # Declared codes say nothing about the rest, but a categorical's unused levels do.
        present = [
            label
            for label, count in zip(self._given, counts.tolist(), strict=True)
            if label is not None and (count or self.stored.categorical)
        ]
        listed = self.stored.categorical or name in schema.nominal
        marks = text_values.marks_among(present, listed)
        if not marks:
            return marks
        answers = {label_key(label) for label in _declared_answers(name, schema)}
        return {mark for mark in marks if label_key(mark) not in answers}

    @cached_property
    def _has_words(self) -> bool:
        return any(x is not None and text_values.as_number(x) is None for x in self._given)

    @cached_property
    def _is_padded(self) -> bool:
        return any(text_values.PADDED.fullmatch(x) for x in self.used if isinstance(x, str))

    def _names_units_exactly(self) -> bool:
        """As floats, these ids would merge or change."""
        if self.schema.verbatim:
            return False
        keys = [label_key(label) for label in self.used]
        n_long = sum(map(is_long, keys))
        if not n_long:
            return False
        merge = len({text_values.as_number(x) for x in self.used}) < len(set(keys))
        # An amount, such as a country's product in its own currency, has just a few long values.
        return merge or self._names_units or 2 * n_long > len(keys)

    @property
    def _names_units(self) -> bool:
        schema = self.schema
        return self.name in (*schema.ids, *schema.strata, *schema.nesting, *(schema.panel or ()))

    def _is_text_for_its_marks(self) -> bool:
        if self.schema.verbatim or self.stored.categorical or self._names_units:
            return False
        blanks = [x for x in self.stored.labels if isinstance(x, str) and not x.strip()]
        # SPSS, Stata and SAS fill a text variable with "", so a few digits beside it are codes.
        has_blanks = any(blanks) or (bool(blanks) and len(self.used) > text_values.MANY_NUMBERS)
        words = [x for x in self._given if isinstance(x, str) and text_values.as_number(x) is None]
        has_marks = any(map(nonresponse_labels.is_mark, words))
        return (has_blanks or has_marks) and not self._is_padded

    def _is_too_varied_for_labels(self) -> bool:
        """The column would be of no use to a model, unless its digits are numbers."""
        if self.schema.verbatim or self._names_units:
            return False
        distinct = len(self.used)
        too_many = distinct > MAX_LEVELS or text_values.is_mostly_unique(distinct, self._answers)
        return too_many and not text_values.spell_ids(self.used, self._answers)


def _declared_answers(name: str, schema: Declarations) -> list[Label]:
    """The labels that the schema gives a meaning in this column."""
    listings = (schema.ordinal, schema.levels, schema.numeric, schema.labels)
    answers: list[Label] = [label for listed in listings for label in listed.get(name, ())]
    answers += schema.labels.get(name, {}).values()
    skip_value = schema.skip_values.get(name, {})
    answers += skip_value.values() if isinstance(skip_value, Mapping) else [skip_value]
    for brackets in schema.brackets.values():
        if brackets.column == name:
            answers += brackets.ranges
    if schema.flags and name in schema.flags.columns.values():
        answers += [*schema.flags.missing, *schema.flags.skipped]
    return answers
