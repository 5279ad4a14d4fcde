"""Read new rows as the training rows were read, and write their draws back.

What a column holds is judged from its content, and a few rows may show too little of it. Rows that
plainly look like the training rows are read alone. Any others are read stacked on those.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._arrays.levels import positions, with_levels
from df_impute._frames.converting import converted
from df_impute._frames.decoding import Writer
from df_impute._frames.encoding import Reading
from df_impute._frames.libraries import Labels, library_of
from df_impute._imputation.completed_frames import Drawn
from df_impute._imputation.parts.separate_groups import column_at
from df_impute._schema.questionnaire import Questionnaire
from df_impute._sklearn import stacking
from df_impute._validation.schema_checks import checks
from df_impute._validation.validation import Validated, refuse_or_blank, validate
from df_impute.errors import DataError, SchemaError


class PlainBatch:
    """New rows that were read alone.

    Attributes
    ----------
    questionnaire : the new rows, under the kinds and levels of the training rows.
    """

    def __init__(self, new: Any, validated: Validated) -> None:
        self._new = new
        self._recorded = validated.reading.table
        self.questionnaire = validated.questionnaire

    def write(self, filled: ArrayTable) -> Any:
        """The new rows, with these columns as they were completed."""
        table = self.questionnaire.resolved | filled
        names = _rewritten(table, self._recorded, len(self._new))
        return Writer(self._new, self._recorded).write(table[name] for name in names)


class StackedBatch:
    """New rows that were read on top of the training rows.

    Attributes
    ----------
    stacked : the new rows, and then the training rows.
    questionnaire : as for `PlainBatch`, with any unseen levels last.
    """

    def __init__(self, new: Any, drawn: Drawn) -> None:
        self._new = new
        schema = drawn.schema
        training = converted(drawn.source, library_of(new).name)
        persons = schema.panel[:1] if schema.panel else ()
        self._both = stacking.stacked(new, training, persons)
        validated = validate(self._both, schema)
        self._recorded = validated.reading.table
        self.stacked = validated.questionnaire
        _check_kinds(self.stacked.resolved, drawn.run.table)
        rows = np.arange(len(new))
        table = {
            name: _as_learned(column_at(self.stacked.table[name], rows), learned)
            for name, learned in drawn.validated.questionnaire.table.items()
            if name in self.stacked.table
        }
        self.questionnaire = Questionnaire(schema, table)

    def write(self, filled: ArrayTable) -> Any:
        """The new rows, with these columns as they were completed."""
        new = self._new
        library = library_of(new)
        table = dict(self.stacked.resolved)
        for name, column in filled.items():
            values = table[name].values.copy()
            values[: len(new)] = with_levels(column, table[name].levels).values[: len(new)]
            table[name] = replace(table[name], values=values)
        names = _rewritten(table, self._recorded, len(new))
        written = Writer(self._both, self._recorded).write(table[name] for name in names)
        own = library.columns(new)
        columns = library.columns(written[: len(new)], names)
        for name in own.keys() & names:
            changed = (table[name].values != self._recorded[name].values)[: len(new)]
            columns[name] = stacking.in_own_dtype(columns[name], own[name], changed, library)
        return library.assemble(new, columns)


def read_alone(new: Any, drawn: Drawn) -> PlainBatch | None:
    """None if the rows might be read differently among the training rows."""
    schema = drawn.schema
    training = drawn.validated.reading
    try:
        reading = Reading(new, schema, training.table)
    except SchemaError:  # a declaration names a level that these rows lack
        return None
    if not all(_is_plain(name, reading, training) for name in training.table):
        return None
    weights = reading.table.get(schema.weights or "")
    if weights is not None and (weights.values < 0).any():
        return None
    reading.table = {
        name: _as_learned(x, training.table[name]) for name, x in reading.table.items()
    }
    questionnaire = Questionnaire(schema, reading.table)
    return PlainBatch(new, refuse_or_blank(list(checks(schema)), reading, questionnaire))


def _is_plain(name: str, reading: Reading, training: Reading) -> bool:
    """The column is stored as in training, and holds nothing that needs the other rows to tell."""
    if name not in training.stored:  # a derived column that the frames lack
        return True
    column = reading.table.get(name)
    learned = training.table[name]
    stored = reading.stored.get(name)
    if column is None or type(stored) is not type(training.stored[name]):
        return False
    if name in reading.schema.design_columns and not column.observed.all():
        return False
    if isinstance(stored, Labels) and not learned.kind.has_levels:  # numbers or dates as text
        return False
    if column.kind.has_levels != learned.kind.has_levels:
        return False
    if Kind.DATE in (column.kind, learned.kind):  # a date is copied from a row that holds it
        return column.kind is learned.kind and not column.missing.any()
    if not learned.kind.has_levels or column.levels == learned.levels:
        return True
    # Its levels are among the training levels, and none of those was taken for a blank.
    labels = set(stored.labels) if isinstance(stored, Labels) else set()
    known = set(learned.levels)
    is_typed = bool(labels) or all(isinstance(level, str) for level in known)
    return is_typed and column.low is None and labels & known <= set(column.levels) <= known


def _as_learned(column: Column, learned: Column) -> Column:
    """With the kind, levels and rounding that the column had in training."""
    if column.kind.has_levels != learned.kind.has_levels:  # it was empty then
        return column
    if column.levels != learned.levels:
        is_known = positions(column.levels, learned.levels) >= 0
        unseen = [level for level, known in zip(column.levels, is_known, strict=True) if not known]
        column = with_levels(column, (*learned.levels, *unseen))
    column = replace(column, kind=learned.kind)
    # These would otherwise be judged from the batch.
    vars(column).update(support=learned.support, decimals=learned.decimals)
    return column


def _rewritten(table: ArrayTable, recorded: ArrayTable, n_rows: int) -> list[str]:
    """The columns that have changed or are empty in the first rows. Codes must become nulls."""
    return [
        name
        for name, column in table.items()
        if recorded[name].replaces_text
        or (column.values[:n_rows] != recorded[name].values[:n_rows]).any()
    ]


def _check_kinds(table: ArrayTable, training: ArrayTable) -> None:
    for name, learned in training.items():
        column = table.get(name)
        is_alike = (
            column is not None
            and column.kind.has_levels == learned.kind.has_levels
            and (column.kind is Kind.DATE) == (learned.kind is Kind.DATE)
        )
        if learned.observed.any() and not is_alike:
            raise DataError(
                f"{name!r} was {learned.kind} in fit, and the new rows hold something else. "
                "Convert the column, or declare its stray entries in missing_codes=."
            )
