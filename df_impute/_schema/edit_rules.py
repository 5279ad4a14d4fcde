"""The rules that a schema implies, as conditions that no row may make false."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from df_impute._arrays.columns import Label
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import STATE_TESTS, Node, call, column, constant, parse
from df_impute.errors import few


@dataclass(frozen=True)
class Rule:
    """A condition that must hold, and the columns to blank where it does not.

    A rule `stands_alone` if it is a level or a bound that needs no other column to be judged.
    """

    description: str
    condition: Node
    suspects: tuple[str, ...]
    stands_alone: bool = False


def edit_rules(schema: Declarations) -> Iterator[Rule]:
    """Levels, bounds, narrowed answers and the user's own rules. None binds a skipped cell."""
    for name, levels in schema.levels.items():
        condition = _where_asked(call("among", column(name), *map(constant, levels)))
        # Only the filter can tell a skip value outside the levels from a wrong answer.
        alone = all(value in levels for value in _skip_values(name, schema))
        yield Rule(f"{name!r} is none of its levels ({few(levels, 8)})", condition, (name,), alone)
    for name, (low, high) in schema.bounds.items():
        for op, end, side in ((">=", low, "below"), ("<=", high, "above")):
            if end is not None:
                limit = column(end) if isinstance(end, str) else constant(end)
                condition = _where_asked(call(op, column(name), limit))
                alone = _meets(_skip_values(name, schema), op, end)
                yield Rule(f"{name!r} is {side} its bound {end!r}", condition, (name,), alone)
    for name, cases in schema.narrow.items():
        for text, allowed in cases.items():
            holds = _where_asked(_within(name, allowed))
            shown = tuple(allowed.values()) if isinstance(allowed, Mapping) else list(allowed)
            yield Rule(
                f"{name!r} is outside {shown} although {text}",
                call("or", call("not", parse(text)), holds),
                (name,),
            )
    for text in schema.rules:
        yield Rule(f"the rule {text} is broken", _where_asked(parse(text)), parse(text).names)


def _skip_values(name: str, schema: Declarations) -> list[Label]:
    given = schema.skip_values.get(name, {})
    return list(given.values()) if isinstance(given, Mapping) else [given]


def _meets(values: list[Label], op: str, end: Label) -> bool:
    """The bound is a number, and so are all these values, on its right side."""
    if any(isinstance(value, str) for value in (end, *values)):
        return False
    compare = operator.ge if op == ">=" else operator.le
    return all(compare(float(value), float(end)) for value in values)


def _within(name: str, allowed: Any) -> Node:
    if not isinstance(allowed, Mapping):
        return call("in", column(name), *map(constant, allowed))
    ends = ((">=", allowed["low"]), ("<=", allowed["high"]))
    tests = [call(op, column(name), constant(end)) for op, end in ends if end is not None]
    return call("and", *tests) if tests else call("==", column(name), column(name))


def _where_asked(condition: Node) -> Node:
    def tested(node: Node) -> Iterator[Node]:
        if node.op == "column":
            yield node
        elif node.op not in (*STATE_TESTS, "total"):
            for arg in node.args:
                yield from tested(arg)

    exempt = (call("skipped", found) for found in dict.fromkeys(tested(condition)))
    return call("or", condition, *exempt)
