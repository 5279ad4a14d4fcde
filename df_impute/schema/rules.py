"""The rules that a schema implies, as conditions that no row may make false."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from df_impute.schema.declarations import Declarations
from df_impute.schema.expressions import STATE_TESTS, Node, call, column, constant, parse


@dataclass(frozen=True)
class Rule:
    """A condition that must hold, and the columns to blank where it does not."""

    description: str
    condition: Node
    suspects: tuple[str, ...]


def edit_rules(schema: Declarations) -> Iterator[Rule]:
    """Bounds, narrowed answers and the user's own rules. None applies to a skipped cell."""
    for name, (low, high) in schema.bounds.items():
        for op, end, side in ((">=", low, "below"), ("<=", high, "above")):
            if end is not None:
                limit = column(end) if isinstance(end, str) else constant(end)
                condition = _where_asked(call(op, column(name), limit))
                yield Rule(f"{name!r} is {side} its bound {end!r}", condition, (name,))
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
