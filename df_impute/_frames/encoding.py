"""Read a frame into a table, applying what the schema says about codes, kinds and brackets."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.columns import ArrayTable, Column, Kind, Label
from df_impute._frames import column_reading
from df_impute._frames.bracket_ranges import with_ranges
from df_impute._frames.label_content import plain
from df_impute._frames.libraries import Labels, Numbers, library_of, names_of
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import TESTS, Node, parse
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import DataError, SchemaError, few, suggestion


class Reading:
    """A frame as recorded: codes are applied, but filters are not.

    Attributes
    ----------
    table : Table
    unknown : dict of str to (n,) bool
        Cells, by column, that hold none of its declared answers. The table has them as missing.
    respelled : dict of str to list
        Labels, by column, that were read as another that differs only in case or outer space.
    stored : dict of str to Numbers or Labels
        The columns as the frame holds them. Those that hold lists or objects are in neither dict.
    """

    def __init__(
        self,
        frame: Any,
        schema: Declarations,
        names: Iterable[str] | None = None,
        completed: bool = False,
        brackets: bool = False,
    ) -> None:
        """A `completed` frame's flags and ranges speak of holes that are gone, and are not read.

        `brackets` reads its brackets all the same, to check them.
        """
        self.schema = schema
        self.length = len(frame)
        self._frame = frame
        self.table: ArrayTable = {}
        self.unknown: dict[str, Mask] = {}
        self.respelled: dict[str, list[Label]] = {}
        present = names_of(frame)
        if names is None:
            names = [name for name in (*present, *schema.derived) if name not in schema.ids]
        wanted = list(dict.fromkeys(names))
        check_names(wanted, [*present, *schema.derived])
        self._completed = completed
        self._ranges = brackets or not completed
        helpers = [c for n in wanted for c in schema.companions.get(n, ()) if self._ranges]
        library = library_of(frame)
        series = library.columns(frame, [n for n in (*wanted, *helpers) if n in present])
        self.stored: dict[str, Numbers | Labels] = {}
        for name, each in series.items():
            stored = library.read(each)
            if stored is not None:
                self.stored[name] = stored if schema.verbatim else column_reading.restored(stored)
        self.unreadable = [name for name in series if name not in self.stored]
        for name in wanted:
            if name in self.stored:
                self.table[name] = self._column(name)
            elif name not in present:
                self.table[name] = self._new_derived_column(name)

    def _column(self, name: str) -> Column:
        schema = self.schema
        stored = self.stored[name]
        completed = self._completed
        missing, skipped = column_reading.coded(stored, schema, name)
        if not completed and schema.flags and name in schema.flags.columns:
            flag = self.stored[schema.flags.columns[name]]
            missing = missing | column_reading.matching(flag, schema.flags.missing)
            skipped = skipped | column_reading.matching(flag, schema.flags.skipped)
        answers = {} if completed else schema.coarse.get(name, {})
        coarse = column_reading.matching(stored, list(answers))
        column, unknown, respelled = column_reading.to_column(
            name, stored, schema, missing | skipped | coarse, skipped
        )
        if self._ranges:
            column, unknown_brackets = with_ranges(column, schema, self.stored, not completed)
            self.unknown |= unknown_brackets
        if unknown.any():
            self.unknown[name] = unknown
        if respelled:
            self.respelled[name] = respelled
        return column

    def _new_derived_column(self, name: str) -> Column:
        empty = np.full(self.length, np.nan)
        never = np.zeros(self.length, dtype=bool)
        labels = list(dict.fromkeys(_results(parse(self.schema.derived[name]))))
        if not all(isinstance(label, str | bool) for label in labels):
            return Column(name, Kind.CONTINUOUS, empty, never, takes_new_numbers=True)
        stored = Labels(np.full(self.length, -1), labels, categorical=True)
        return column_reading.to_column(name, stored, self.schema, never, never)[0]

    def blank_rows(self) -> Mask:
        """The rows that hold nothing at all: no answer, no code for a refusal, and no id."""
        blank = np.ones(self.length, dtype=bool)
        for name, column in self.table.items():
            blank &= column.missing
            if not blank.any():
                return blank
            if name in self.stored:
                blank &= ~column_reading.coded(self.stored[name], self.schema, name)[0]
        for column in Reading(self._frame, self.schema, self.schema.ids).table.values():
            blank &= column.missing
        return blank

    def shown(self, name: str, row: int) -> object:
        """A cell as the frame holds it."""
        stored = self.stored.get(name)
        if stored is None:
            return None
        if isinstance(stored, Labels):
            return stored.labels[stored.codes[row]] if stored.codes[row] >= 0 else None
        return plain(stored.values[row])


def _results(formula: Node) -> list[object]:
    """What a formula can give, as far as its text shows."""
    if formula.op == "if":
        return [result for branch in formula.args[1:] for result in _results(branch)]
    if formula.op in TESTS:
        return [False, True]
    return [formula.value if formula.op == "constant" else None]


def check_names(names: Iterable[str], present: Sequence[str]) -> None:
    known = set(present)
    for name in names:
        if name not in known:
            raise SchemaError(f"There is no column {name!r}. {suggestion(name, present)}")


def encode(frame: Any, schema: Declarations, names: Iterable[str] | None = None) -> ArrayTable:
    """These columns of a completed frame, or all but its ids.

    The values are the frame's own. The filters only tell skipped cells from missing ones, as far
    as the frame still has the columns that steer them.
    """
    present = dict.fromkeys(names_of(frame)).keys()
    wanted = [n for n in present if n not in schema.ids] if names is None else list(names)
    check_names(wanted, list(present))
    steered = [n for n in wanted if present >= set(schema.with_ancestors([n]))]
    table = Reading(frame, schema, [*wanted, *schema.with_ancestors(steered)], True).table
    unreadable = [name for name in names or () if name not in table]
    if unreadable:
        raise DataError(f"{few(unreadable)} holds lists or objects. Use numbers, labels or dates.")
    family = {name: table[name] for name in schema.with_ancestors(steered) if name in table}
    try:
        resolved = Questionnaire(schema, family).resolved
    except SchemaError:  # `pipe` may have dropped every row with a level that a filter names
        resolved = {}
    for name, column in resolved.items():
        if column is not table[name]:
            own = table[name].values
            agrees = np.isnan(own) | (own == column.values)
            values = np.where(table[name].skipped, column.values, own)
            table[name] = replace(table[name], values=values, skipped=column.skipped & agrees)
    return {name: table[name] for name in wanted if name in table}
