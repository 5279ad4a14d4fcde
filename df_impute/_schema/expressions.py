"""Conditions and derived columns, parsed into our own nodes. No text is ever run as Python."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from df_impute._arrays.columns import is_long
from df_impute.errors import SchemaError, described, suggestion

MAX_LENGTH = 10_000
MAX_DEPTH = 100

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
ARITHMETIC = ("+", "-", "*", "/", "//", "%", "**", "min", "max")
STATE_TESTS = ("skipped", "missing")
TESTS = (*COMPARISONS, *STATE_TESTS, "in", "not in", "and", "or", "not")

# The number of arguments that each function takes; None is any.
_FUNCTIONS = {"total": None, "min": None, "max": None} | dict.fromkeys(
    (*STATE_TESTS, "abs", "exp", "floor", "log", "round", "sqrt"), 1
)
_OPERATORS: dict[type, str] = {
    ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%",
    ast.Pow: "**", ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">",
    ast.GtE: ">=", ast.In: "in", ast.NotIn: "not in", ast.And: "and", ast.Or: "or",
}  # fmt: skip
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]+)`""")


@dataclass(frozen=True)
class Node:
    """An operation on other nodes, or a leaf: a "column" or a "constant" with its `value`."""

    op: str
    args: tuple["Node", ...] = ()
    value: Any = None

    def walk(self) -> Iterator["Node"]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The columns mentioned, in order."""
        return tuple(dict.fromkeys(node.value for node in self.walk() if node.op == "column"))


def column(name: str) -> Node:
    return Node("column", value=name)


def constant(value: object) -> Node:
    return Node("constant", value=value)


def call(op: str, *args: Node) -> Node:
    return Node(op, args)


def quote(name: str) -> str:
    """A column's name as a condition must spell it."""
    try:
        return name if parse(name) == column(name) else f"`{name}`"
    except SchemaError:
        return f"`{name}`"


def parse(text: str) -> Node:
    """Parse a condition or a formula. Names that are not identifiers go in `backticks`."""
    if not isinstance(text, str):
        raise SchemaError(f'Write a condition as text, such as "age >= 16"; got {described(text)}.')
    if len(text) > MAX_LENGTH:
        raise SchemaError(
            f"{text[:40]!r}... has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. "
            "Use `in [...]`, or split it into derived columns."
        )
    return _parse(text)


@lru_cache(maxsize=4096)
def _parse(text: str) -> Node:
    # Python's parser knows no backticks, so each such name gets an identifier in its place.
    quoted: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        name = f"_quoted_{len(quoted)}_"
        quoted[name] = match[2]
        return name

    source = _QUOTED.sub(stand_in, text).replace("\n", " ").strip()
    try:
        return _convert(ast.parse(source, mode="eval").body, quoted, 0)
    except (RecursionError, MemoryError):
        problem = "it is nested too deeply."
    except SchemaError as error:
        problem = str(error)
    except (SyntaxError, ValueError, OverflowError) as error:
        problem = (
            f"{getattr(error, 'msg', error)}. Write as in \"job == 'yes' and region in [1, 2] and "
            'not missing(pay)", with column names that hold spaces in `backticks`.'
        )
    raise SchemaError(f"Cannot read {text[:200]!r}: {problem}")


def _convert(tree: ast.expr, quoted: dict[str, str], depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise SchemaError(f"it is nested over {MAX_DEPTH} deep. For a long sum, use total(...).")

    def convert(*trees: ast.expr) -> tuple[Node, ...]:
        return tuple(_convert(child, quoted, depth + 1) for child in trees)

    match tree:
        case ast.Name(id=name):
            return column(quoted.get(name, name))
        case ast.Constant(value=str() | bool() as value):
            return constant(value)
        case ast.Constant(value=int() | float() as number):
            return _number(number)
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return _number(-number)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return call("-", constant(0.0), *convert(operand))
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            return call("not", *convert(operand))
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(op=ast.Invert()):
            raise SchemaError("write `and`, `or` and `not` instead of &, | and ~.")
        case ast.BinOp(op=ast.BitXor()):
            raise SchemaError("write a power with **, not ^.")
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            return call(_OPERATORS[type(op)], *convert(left, right))
        case ast.BoolOp(joiner, values):
            return call(_OPERATORS[type(joiner)], *convert(*values))
        case ast.IfExp(test, body, orelse):
            return call("if", *convert(test, body, orelse))
        case ast.Compare(
            left,
            [ast.In() | ast.NotIn() as member],
            [ast.List(items) | ast.Tuple(items) | ast.Set(items)],
        ):
            options = convert(*items)
            if any(option.op != "constant" for option in options):
                raise SchemaError("the list after `in` may hold only numbers and quoted labels.")
            return call(_OPERATORS[type(member)], *convert(left), *options)
        case ast.Compare(left, ops, others) if all(
            _OPERATORS.get(type(op)) in COMPARISONS for op in ops
        ):
            # The middle of `a < b < c` is used twice, so nesting there would double the work.
            if any(isinstance(x, ast.Compare) for middle in others[:-1] for x in ast.walk(middle)):
                raise SchemaError("join these comparisons with `and`.")
            sides = convert(left, *others)
            links = [call(_OPERATORS[type(op)], *sides[i : i + 2]) for i, op in enumerate(ops)]
            return links[0] if len(links) == 1 else call("and", *links)
        case ast.Call(ast.Name(id=name) | ast.Attribute(ast.Name(id="np"), name), args, []):
            return _function(name, convert(*args))
    raise SchemaError(
        f"{ast.unparse(tree)[:60]!r} is not supported. Use comparisons, `in [...]`, arithmetic, "
        "and, or, not, skipped(x) and missing(x)."
    )


def _number(value: float) -> Node:
    """A long id keeps every digit."""
    rounded = float(value)
    return constant(value if is_long(value) else rounded)


def _function(name: str, args: tuple[Node, ...]) -> Node:
    if name not in _FUNCTIONS:
        raise SchemaError(f"there is no function {name!r}. {suggestion(name, _FUNCTIONS)}")
    if not args or _FUNCTIONS[name] not in (None, len(args)):
        raise SchemaError(f"{name}() cannot take {len(args)} arguments.")
    if name in STATE_TESTS and args[0].op != "column":
        raise SchemaError(f"{name}() takes the name of a column, without quotes.")
    return call(name, *args)
