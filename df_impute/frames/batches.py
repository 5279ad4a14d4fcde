"""Read any batch of rows for one pandera check.

`declare` refuses a label that its frame lacks, as a likely misspelling. A batch in a pipeline may
well lack one: nobody in it works, or a follow-up is empty throughout.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from df_impute.frames.checks import Check
from df_impute.frames.encoding import Reading
from df_impute.frames.libraries import library_of, names_of
from df_impute.schema import Declarations
from df_impute.schema.binding import can_hold
from df_impute.schema.expressions import COMPARISONS, Node, parse
from df_impute.schema.questionnaire import Questionnaire
from df_impute.schema.rules import edit_rules
from df_impute.table import Column, Kind, Label

_ACROSS_COLUMNS = ("filters", "derived", "skip_values", "brackets", "flags")


class Batches:
    def __init__(self, schema: Declarations, completed: bool) -> None:
        self.schema = schema
        self.completed = completed
        declared = schema.declared()
        self.within_columns = Declarations(
            **{keyword: declared[keyword] for keyword in declared if keyword not in _ACROSS_COLUMNS}
        )
        self.named: dict[str, list[Label]] = defaultdict(list)
        for name, label in _named_labels(schema):
            self.named[name].append(label)

    def read(self, frame: Any, check: Check) -> tuple[Reading, Questionnaire]:
        """Just the columns that the check needs."""
        schema = self.within_columns if check.stands_alone else self.schema
        names = schema.with_ancestors(check.columns)
        reading = Reading(frame, schema, names, self.completed, brackets=True)
        # The dtype of an empty column says nothing, so let its formula say what it holds.
        derived = [name for name in reading.stored if name in schema.derived]
        if empty := [name for name in derived if not reading.table[name].observed.any()]:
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


def _named_labels(schema: Declarations) -> Iterator[tuple[str, Label]]:
    """Each label or number that a column is compared with or is given, with that column."""
    texts = [*schema.filters.values(), *schema.derived.values()]
    for name, given in schema.skip_values.items():
        if isinstance(given, Mapping):
            texts += given
            yield from ((name, value) for value in given.values())
        else:
            yield name, given
    for name, text in schema.derived.items():
        yield from ((name, label) for label in _outcomes(parse(text)))
    for tree in (*map(parse, texts), *(rule.condition for rule in edit_rules(schema))):
        for node in tree.walk():
            if node.op in (*COMPARISONS, "in", "not in"):
                columns = [side.value for side in node.args if side.op == "column"]
                labels = [side.value for side in node.args if side.op == "constant"]
                if node.op in ("==", "!=", "in", "not in") or str in map(type, labels):
                    yield from ((name, label) for name in columns for label in labels)


def _outcomes(formula: Node) -> Iterator[Label]:
    if formula.op == "constant":
        yield formula.value
    elif formula.op == "if":
        for branch in formula.args[1:]:
            yield from _outcomes(branch)
