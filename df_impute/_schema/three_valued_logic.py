"""Evaluate bound expressions on arrays, in a logic with three values."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._schema.binding import Binder
from df_impute._schema.expressions import TESTS, Node, parse
from df_impute.errors import SchemaError

# In this order, `and` is the minimum and `or` is the maximum.
NO = np.int8(0)
UNKNOWN = np.int8(1)
YES = np.int8(2)

_COMPARE: dict[str, Callable[..., Any]] = {
    "==": np.equal, "!=": np.not_equal, "<": np.less, "<=": np.less_equal,
    ">": np.greater, ">=": np.greater_equal,
}  # fmt: skip
_ONE_ARGUMENT: dict[str, Callable[..., Any]] = {
    "abs": np.abs, "exp": np.exp, "floor": np.floor, "log": np.log, "round": np.round,
    "sqrt": np.sqrt,
}  # fmt: skip
_MORE_ARGUMENTS: dict[str, Callable[..., Any]] = {
    "+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "//": np.floor_divide,
    "%": np.mod, "**": np.power, "min": np.minimum, "max": np.maximum,
}  # fmt: skip


class Cells(NamedTuple):
    """Some rows of one column. A NaN that was or may have been asked is not known yet."""

    values: Floats
    asked: Ints  # NO, UNKNOWN or YES
    unanswered: Ints  # whether the respondent gave no value, before any imputation

    @classmethod
    def of(cls, column: Column) -> "Cells":
        always = np.broadcast_to(YES, len(column.values))
        asked = certain(~column.skipped) if column.skipped.any() else always
        return cls(column.values, asked, certain(~column.observed))


class Number(NamedTuple):
    values: Floats
    skipped: Mask  # built on a skipped cell, so that every test on it is false
    void: Mask  # will never have a value, as opposed to not being known yet


def certain(mask: Mask) -> Ints:
    """YES where the mask is true, and NO elsewhere."""
    return mask.astype(np.int8) * YES


class Remembering(dict[str, Cells]):
    """Cells that keep the results of tests on them, as the filters of a chain share many."""

    def __init__(self) -> None:
        self.truths: dict[Node, Ints] = {}

    def __setitem__(self, name: str, cells: Cells) -> None:
        if name in self:
            self.truths.clear()
        super().__setitem__(name, cells)


def truth(node: Node, cells: Mapping[str, Cells]) -> Ints:
    """NO, UNKNOWN or YES for each row."""
    if not isinstance(cells, Remembering):
        return _truth(node, cells)
    known = cells.truths.get(node)
    if known is None:
        known = cells.truths[node] = _truth(node, cells)
    return known


def _truth(node: Node, cells: Mapping[str, Cells]) -> Ints:
    match node.op:
        case "and":
            return reduce(np.minimum, (truth(arg, cells) for arg in node.args))
        case "or":
            return reduce(np.maximum, (truth(arg, cells) for arg in node.args))
        case "not":
            return YES - truth(node.args[0], cells)
        case "skipped":
            return YES - cells[node.args[0].value].asked
        case "missing":
            found = cells[node.args[0].value]
            return np.minimum(found.asked, found.unanswered)
    if node.op in ("in", "not in"):
        left = right = number(node.args[0], cells)
        options = [arg.value for arg in node.args[1:]]
        holds = np.isin(left.values, options, invert=node.op == "not in")
    else:
        left, right = (number(arg, cells) for arg in node.args)
        if node.value:  # the tolerance for rounding, which the binder has set
            tied = np.abs(left.values - right.values) <= node.value * np.abs(right.values)
            left = left._replace(values=np.where(tied, right.values, left.values))
        holds = _COMPARE[node.op](left.values, right.values)
    # A hole leaves a test open until it is drawn. A cell that will never have a value fails it.
    result = np.where(np.isnan(left.values + right.values), UNKNOWN, certain(holds))
    return np.where(left.skipped | right.skipped | left.void | right.void, NO, result)


def number(node: Node, cells: Mapping[str, Cells]) -> Number:
    """The value of a formula for each row. A constant gives scalars, which broadcast."""
    never: Any = np.False_
    if node.op == "constant":
        return Number(np.asarray(node.value, dtype=np.float64), never, never)
    if node.op == "column":
        values, asked, _ = cells[node.value]
        skipped = asked == NO
        return Number(values, skipped, skipped & np.isnan(values))
    if node.op in TESTS:
        result = truth(node, cells)
        return Number(np.where(result == UNKNOWN, np.nan, result / YES), never, never)
    if node.op == "if":
        test = truth(node.args[0], cells)
        yes, no = (number(arg, cells) for arg in node.args[1:])
        choices = [test == YES, test == NO]
        return Number(
            np.select(choices, [yes.values, no.values], np.nan),
            np.select(choices, [yes.skipped, no.skipped], False),
            np.select(choices, [yes.void, no.void], False),
        )
    args = [number(arg, cells) for arg in node.args]
    if node.op == "lookup":
        positions = np.nan_to_num(args[0].values, nan=-1).astype(np.intp)
        return args[0]._replace(values=np.array([*node.value, np.nan])[positions])
    if node.op == "total":
        return Number(reduce(np.add, (np.where(a.void, 0.0, a.values) for a in args)), never, never)
    return _arithmetic(node.op, args)


def _arithmetic(op: str, args: list[Number]) -> Number:
    operands = [arg.values for arg in args]
    with np.errstate(all="ignore"):
        if op in _ONE_ARGUMENT:
            values = _ONE_ARGUMENT[op](*operands)
        else:
            values = reduce(_MORE_ARGUMENTS[op], operands)
    known = ~reduce(np.logical_or, map(np.isnan, operands))
    usable = known & np.isfinite(values)
    return Number(
        np.where(usable, values, np.nan),
        reduce(np.logical_or, (arg.skipped for arg in args)),
        reduce(np.logical_or, (arg.void for arg in args), known & ~usable),
    )


def select(condition: str, table: ArrayTable) -> Mask:
    """The rows in which a condition is known to hold."""
    node = parse(condition)
    try:
        bound = Binder(table).test(node)
    except SchemaError as error:
        raise SchemaError(f"In {condition[:200]!r}: {error}") from None
    if not node.names:
        raise SchemaError(f"{condition[:200]!r} mentions no column.")
    chosen: Mask = truth(bound, {name: Cells.of(table[name]) for name in node.names}) == YES
    return chosen
