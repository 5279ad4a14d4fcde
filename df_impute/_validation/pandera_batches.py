"""Read any batch of rows for one pandera check.

`declare` refuses a label that its frame lacks, as a likely misspelling. A batch in a pipeline may
well lack one: nobody in it works, or a follow-up is empty throughout.
"""

from dataclasses import replace
from typing import Any

from df_impute._arrays.columns import Column, Kind
from df_impute._frames.encoding import Reading
from df_impute._frames.libraries import library_of, names_of
from df_impute._schema.binding import can_hold
from df_impute._schema.declarations import Declarations
from df_impute._schema.questionnaire import Questionnaire
from df_impute._validation.named_levels import named_labels
from df_impute._validation.schema_checks import Check

_ACROSS_COLUMNS = ("filters", "derived", "skip_values", "brackets", "flags")


class Batches:
    def __init__(self, schema: Declarations, completed: bool) -> None:
        self.schema = schema
        self.completed = completed
        declared = schema.declared()
        self.within_columns = Declarations(
            **{keyword: declared[keyword] for keyword in declared if keyword not in _ACROSS_COLUMNS}
        )
        self.named = named_labels(schema)

    def read(self, frame: Any, check: Check) -> tuple[Reading, Questionnaire]:
        """Just the columns that the check needs."""
        schema = self.within_columns if check.stands_alone else self.schema
        names = schema.with_ancestors(check.columns)
        reading = Reading(frame, schema, names, self.completed, brackets=True)
        # The dtype of an empty column says nothing, so let its formula say what it holds.
        derived = [name for name in reading.stored if name in schema.derived]
        empty = [name for name in derived if not reading.table[name].observed.any()]
        if empty:
            library = library_of(frame)
            others = library.columns(frame, [n for n in names_of(frame) if n not in empty])
            reading = Reading(library.from_dict(others), schema, names, self.completed, True)
        table = {name: self._with_named_levels(column) for name, column in reading.table.items()}
        return reading, Questionnaire(schema, table)

    def _with_named_levels(self, column: Column) -> Column:
        named = dict.fromkeys(self.named.get(column.name, ()))
        absent = [label for label in named if not can_hold(column, label)]
        if not absent or self.schema.ordinal.get(column.name):
            return column
        levels = (*column.levels, *absent)
        if not column.observed.any():  # any order will do
            return replace(column, kind=Kind.ORDINAL, levels=levels)
        if column.kind.has_levels:  # where a new level would stand in an order is not known
            return replace(column, kind=Kind.NOMINAL, levels=levels)
        return column
