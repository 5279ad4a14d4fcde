"""Check an expression against a table, and turn its labels into numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute._arrays.columns import ArrayTable, Column, Kind, Label, is_long, label_key
from df_impute._arrays.levels import position, positions
from df_impute._schema.expressions import (
    ARITHMETIC,
    COMPARISONS,
    STATE_TESTS,
    TESTS,
    Node,
    call,
    constant,
)
from df_impute.errors import SchemaError, suggestion

# Results that differ by less than this share are equal, so that 0.1 + 0.2 == 0.3.
_ROUNDING = 1e-12
_FLOAT32_ROUNDING = 2.0**-22


@dataclass(frozen=True)
class Binder:
    """Rewrites expressions so that they can run on the arrays of `table`."""

    table: ArrayTable

    def test(self, node: Node) -> Node:
        """Bind a node that must be true or false."""
        if node.op in ("and", "or", "not"):
            return call(node.op, *map(self.test, node.args))
        if node.op in STATE_TESTS:
            self.column(node.args[0].value)
            return node
        if node.op == "among":  # as `in`, but a declared level need not occur in the data
            subject, *levels = node.args
            held = [x for x in levels if can_hold(self.column(subject.value), x.value)]
            return self.test(call("in", subject, *held))
        if node.op in ("in", "not in", *COMPARISONS):
            return Node(node.op, tuple(self._compared(node)), self._tolerance(node))
        if node.op == "column" and self._is_yes_or_no(self.column(node.value)):
            return call("==", self.number(node), constant(1.0))
        what = repr(node.value) if node.op in ("column", "constant") else "arithmetic"
        raise SchemaError(f"{what} is not true or false. Compare it with a value.")

    def number(self, node: Node) -> Node:
        """Bind a node that must be a number. A test counts as 0 or 1."""
        if node.op in TESTS:
            return self.test(node)
        if node.op == "if":
            return call("if", self.test(node.args[0]), *map(self.number, node.args[1:]))
        if node.op == "constant":
            if isinstance(node.value, str):
                raise SchemaError(f"the text {node.value!r} stands where a number is needed.")
            return constant(float(node.value))
        if node.op != "column":
            return call(node.op, *map(self.number, node.args))
        found = self.column(node.value)
        if not found.kind.has_levels:
            return node
        numbers = [label_key(level) for level in found.levels]
        if any(isinstance(number, str) for number in numbers):
            raise SchemaError(
                f"{found.name!r} holds labels, not numbers. Compare it with == or `in`, or declare "
                "it ordinal= to use < and >, or numeric= if its labels are numbers."
            )
        if any(map(is_long, numbers)):
            raise SchemaError(
                f"{found.name!r} holds whole numbers that are too long to compute with exactly. "
                "Compute with pipe, or declare it numeric= if they are amounts."
            )
        return Node("lookup", (node,), tuple(numbers))

    def result(self, node: Node, target: Column) -> Node:
        """Bind the formula of a derived column, to give values as `target` holds them."""
        if not target.kind.has_levels:
            return self.number(node)
        if node.op == "if":
            branches = (self.result(branch, target) for branch in node.args[1:])
            return call("if", self.test(node.args[0]), *branches)
        if node.op == "constant":
            return constant(literal(node.value, target))
        if node.op in TESTS:
            return self.result(call("if", node, constant(True), constant(False)), target)
        if node.op == "column" and self.column(node.value).kind.has_levels:
            levels = self.column(node.value).levels
            return Node("lookup", (node,), tuple(literal(x, target) for x in levels))
        raise SchemaError(f"{target.name!r} holds labels, but its formula gives numbers.")

    def column(self, name: str) -> Column:
        if name not in self.table:
            raise SchemaError(f"there is no column {name!r}. {suggestion(name, self.table)}")
        return self.table[name]

    def _compared(self, node: Node) -> list[Node]:
        """The sides of a comparison, on one scale."""
        columns = [self.column(side.value) for side in node.args if side.op == "column"]
        if not columns or any(side.op not in ("column", "constant") for side in node.args):
            return [self.number(side) for side in node.args]
        first = columns[0]
        if node.op in ("<", "<=", ">", ">=") and first.kind.has_levels:
            on_its_scale = first.kind is Kind.ORDINAL and all(
                self.column(side.value).levels == first.levels
                if side.op == "column"
                else isinstance(side.value, str) or position(side.value, first.levels) is not None
                for side in node.args
            )
            if not on_its_scale:
                return self._ranked(node.args)
        if len(columns) == 1:
            return [
                side if side.op == "column" else constant(literal(side.value, first))
                for side in node.args
            ]
        if not all(found.kind.has_levels for found in columns):
            return [self.number(side) for side in node.args]
        matches = tuple(positions(columns[1].levels, first.levels).tolist())
        return [node.args[0], Node("lookup", node.args[1:], matches)]

    def _ranked(self, sides: tuple[Node, ...]) -> list[Node]:
        """Levels that are numbers, and a threshold. Their ranks keep long numbers apart."""
        keys: list[list[Any]] = []
        for side in sides:
            labels = self.column(side.value).levels if side.op == "column" else [side.value]
            keys.append([label_key(label) for label in labels])
        numbers = {key for own in keys for key in own}
        if not all(keys) or any(isinstance(key, str) for key in numbers):
            return [self.number(side) for side in sides]
        rank = {number: float(place) for place, number in enumerate(sorted(numbers))}
        return [
            Node("lookup", (side,), tuple(rank[key] for key in own))
            if side.op == "column"
            else constant(rank[own[0]])
            for side, own in zip(sides, keys, strict=True)
        ]

    def _tolerance(self, comparison: Node) -> float:
        """The share by which the sides may differ through rounding alone."""
        if not any(side.op in (*ARITHMETIC, "total") for side in comparison.args):
            return 0.0
        columns = map(self.column, comparison.names)
        if any(x.is_float32 and x.kind is Kind.CONTINUOUS and not x.verbatim for x in columns):
            return _FLOAT32_ROUNDING
        return _ROUNDING

    @staticmethod
    def _is_yes_or_no(found: Column) -> bool:
        answers = found.levels if found.kind.has_levels else found.support[:3].tolist()
        return set(answers) <= {0, 1}


def literal(label: Label, target: Column) -> float:
    """A level, a value label or a number, as it is held in the values of `target`."""
    codes = {label_key(text): code for code, text in target.labels.items()}
    if target.kind.has_levels:
        for spelling in (label, codes.get(label_key(label), label)):
            found = position(spelling, target.levels)
            if found is not None:
                return float(found)
        choices = [target.labels.get(x, x) if isinstance(label, str) else x for x in target.levels]
        shown = f"{label:g}" if isinstance(label, float) else repr(label)
        raise SchemaError(f"{target.name!r} has no level {shown}. {suggestion(label, choices)}")
    try:
        if not isinstance(label, str):
            return target.held(float(label))
        if target.kind is Kind.DATE and label_key(label) not in codes:
            return float(np.datetime64(label, "us").astype(np.int64)) / 1e6
        return target.held(float(codes.get(label_key(label), label)))
    except ValueError:
        holds = "dates such as '2020-12-31'" if target.kind is Kind.DATE else "numbers"
        raise SchemaError(f"{target.name!r} holds {holds}, and {label!r} is not one.") from None


def can_hold(target: Column, label: Label) -> bool:
    try:
        literal(label, target)
    except SchemaError:
        return False
    return True
