"""A schema bound to a table: which cells are asked, what is derived, and what must hold."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable
from df_impute._schema.binding import Binder, literal
from df_impute._schema.declarations import Declarations
from df_impute._schema.edit_rules import Rule, edit_rules
from df_impute._schema.expressions import Node, parse
from df_impute._schema.three_valued_logic import NO, UNKNOWN, YES, Cells, certain, number, truth
from df_impute.errors import SchemaError

Rows = Ints | slice
EVERY_ROW = slice(None)


class Questionnaire:
    """The declarations about the columns of `table`, ready to run on its arrays.

    `table` is as recorded: its skipped cells are those with a skip code. `resolved` applies the
    filters and formulas to it.
    """

    def __init__(self, schema: Declarations, table: ArrayTable) -> None:
        self.schema = schema
        self.table = table
        # The columns whose cells depend on others, each after its parents.
        self.order = [name for name in schema.order if name in table and name in schema.parents]
        self.order += [n for n in schema.skip_values if n in table and n not in schema.parents]
        self.binder = binder = Binder(table)
        self.filters = {
            name: _explained(f"the filter of {name!r}", binder.test, parse(text))
            for name, text in schema.filters.items()
            if name in table
        }
        self.formulas = {
            name: _explained(f"the formula of {name!r}", binder.result, parse(text), table[name])
            for name, text in schema.derived.items()
            if name in table
        }
        self.skip_values = {
            name: _explained(f"the skip value of {name!r}", self._bind_skip_values, name, given)
            for name, given in schema.skip_values.items()
            if name in table
        }
        self._still_skipped: dict[str, Mask] = {}
        self._followers: dict[str, list[str]] = {}

    @cached_property
    def rules(self) -> list[Node]:
        return [self.bound(rule) for rule in edit_rules(self.schema)]

    @cached_property
    def with_skip_codes(self) -> list[str]:
        """The columns in which a code or a flag marks some cell as not asked."""
        return [name for name, column in self.table.items() if column.skipped.any()]

    def bound(self, rule: Rule) -> Node:
        node: Node = _explained(
            f"the check whether {rule.description}", self.binder.test, rule.condition
        )
        return node

    @cached_property
    def known(self) -> dict[str, Cells]:
        """Every cell, as far as the answers settle it."""
        cells = {name: Cells.of(found) for name, found in self.table.items()}
        for name in self.order:
            recorded = self.table[name]
            if name in self.filters:
                # A skip code under a missing steering answer says nothing: it is undetermined.
                settled = truth(self.filters[name], cells) != UNKNOWN
                self._still_skipped[name] = recorded.skipped & settled
            settled_cells = self.settle(name, cells, EVERY_ROW, recorded.values)
            asked = settled_cells.asked
            # An answer shows that the question was asked, whatever its steering answers were.
            cells[name] = settled_cells._replace(
                asked=np.where((asked == UNKNOWN) & recorded.answered, YES, asked)
            )
        return cells

    @cached_property
    def resolved(self) -> ArrayTable:
        """The table with closed filters as skipped cells, and derived values computed."""
        changed = {
            name: replace(self.table[name], values=cells.values, skipped=cells.asked == NO)
            for name in self.order
            for cells in [self.known[name]]
        }
        return self.table | changed

    def settle(self, name: str, cells: Mapping[str, Cells], rows: Rows, values: Floats) -> Cells:
        """A column's cells in `rows`, given its parents' `cells` and its `values` if asked."""
        recorded = self.table[name]
        asked = certain(~self._still_skipped.get(name, recorded.skipped)[rows])
        if name in self.filters:
            asked = np.minimum(asked, truth(self.filters[name], cells))
        if name in self.formulas:
            computed = number(self.formulas[name], cells)
            asked = np.where(computed.void, NO, asked)
            values = np.where(asked == YES, computed.values, np.nan)
            values = np.where(recorded.observed[rows], recorded.values[rows], values)
        # The first reason that holds gives the skip value, so it is applied last.
        instead: Any = np.nan
        for reason, value in reversed(self.skip_values.get(name, [])):
            applies = True if reason is None else truth(reason, cells) == YES
            instead = np.where(applies, value, instead)
        return Cells(np.where(asked == NO, instead, values), asked, self._unanswered(name, rows))

    def mismatch(self, name: str, cells: Mapping[str, Cells]) -> Mask:
        """Where a derived column differs from its formula by more than its own rounding."""
        recorded = self.table[name]
        values = cells[name].values
        decimals = None if recorded.kind.has_levels else recorded.decimals
        involved = (recorded, *(self.table[other] for other in self.formulas[name].names))
        precise = decimals is not None and not any(column.is_float32 for column in involved)
        rounding = 0 if decimals is None else 0.999 * 10.0**-decimals
        slack = np.maximum((1e-12 if precise else 1e-6) * np.abs(values), rounding)
        computed = number(self.formulas[name], cells)
        differs: Mask = computed.void | (np.abs(computed.values - values) > slack)
        return differs

    def descendants(self, names: Iterable[str]) -> list[str]:
        """The columns that these steer or compute, directly or not, parents first."""
        reached = set(names)
        found = []
        for name in self.order:
            if not reached.isdisjoint(self.schema.parents.get(name, ())):
                reached.add(name)
                found.append(name)
        return found

    def followers(self, name: str) -> list[str]:
        """The descendants of one column, remembered."""
        if name not in self._followers:
            self._followers[name] = self.descendants([name])
        return self._followers[name]

    def prerequisites(self, name: str) -> list[str]:
        """The filtered columns, this one included, that were asked wherever this one was."""
        found = [name] if name in self.filters else []
        for other in found:
            needed = _must_have_values(self.filters[other])
            found += sorted(n for n in needed if n in self.filters and n not in found)
        return found

    def tied_to(self, names: Iterable[str]) -> list[str]:
        """These columns, and all that share a rule with one of them."""
        found = dict.fromkeys(names)
        others = [n for rule in self.rules if found.keys() & set(rule.names) for n in rule.names]
        return list(found | dict.fromkeys(others))

    def witnesses(self, name: str) -> Mask:
        """The rows whose answer shows that a column was asked."""
        shown: Mask = self.table[name].answered & (self.known[name].asked != NO)
        return shown

    def _unanswered(self, name: str, rows: Rows) -> Ints:
        return certain(~self.table[name].observed[rows])

    def _bind_skip_values(self, name: str, given: Any) -> list[tuple[Node | None, float]]:
        target = self.table[name]
        if not isinstance(given, Mapping):
            return [(None, literal(given, target))]
        return [
            (self.binder.test(parse(reason)), literal(value, target))
            for reason, value in given.items()
        ]


def _must_have_values(condition: Node) -> set[str]:
    """The columns that cannot be skipped where a condition holds."""
    if condition.op == "column":
        return {condition.value}
    if condition.op in ("not", "skipped", "total", "if") or not condition.args:
        return set()
    parts = [_must_have_values(arg) for arg in condition.args]
    return set.intersection(*parts) if condition.op == "or" else set.union(*parts)


def _explained(place: str, bind: Callable[..., Any], *args: Any) -> Any:
    try:
        return bind(*args)
    except SchemaError as error:
        raise SchemaError(f"In {place}: {error}") from None
