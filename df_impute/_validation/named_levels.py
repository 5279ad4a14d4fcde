"""The levels that a schema names, which some of the rows may lack without any misspelling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

from df_impute._arrays.columns import ArrayTable, Kind, Label
from df_impute._arrays.levels import positions, with_levels
from df_impute._schema.binding import can_hold
from df_impute._schema.declarations import Declarations
from df_impute._schema.edit_rules import edit_rules
from df_impute._schema.expressions import COMPARISONS, Node, parse

KnownLevels: TypeAlias = Mapping[str, Sequence[Label]]  # by column


def named_labels(schema: Declarations) -> dict[str, list[Label]]:
    """By column, the labels and numbers that the schema compares it with or gives it."""
    named: dict[str, list[Label]] = {}
    for name, label in _mentions(schema):
        named.setdefault(name, []).append(label)
    return named


def with_lost_levels(
    table: ArrayTable, schema: Declarations, known_levels: KnownLevels
) -> ArrayTable:
    """Give its former levels back to each column that has lost one that the schema names.

    A column with a new label has been recoded. It stays as it is, so that a condition on the
    old labels is refused.
    """
    table = dict(table)
    for name, labels in named_labels(schema).items():
        if name not in table or not known_levels.get(name):
            continue
        column = table[name]
        if all(can_hold(column, label) for label in labels):
            continue
        levels = known_levels[name]
        restored = with_levels(column, levels) if column.kind.has_levels else column
        has_numbers = not column.kind.has_levels and column.observed.any()
        if has_numbers or (positions(column.levels, levels) < 0).any():
            continue
        if column.kind is Kind.ORDINAL or name in schema.ordinal:
            kind = Kind.ORDINAL
        else:
            kind = Kind.BINARY if len(levels) == 2 else Kind.NOMINAL
        table[name] = replace(restored, kind=kind, levels=tuple(levels))
    return table


def _mentions(schema: Declarations) -> Iterator[tuple[str, Label]]:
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
