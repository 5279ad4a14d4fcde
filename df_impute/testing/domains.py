"""The values that a schema suggests for each of its columns."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from df_impute._schema.declarations import Declarations
from df_impute._schema.edit_rules import edit_rules
from df_impute._schema.expressions import COMPARISONS, Node, parse


def domains(schema: Declarations) -> dict[str, list[Any]]:
    """Labels where the schema names some, and otherwise numbers around those that it names."""
    named: dict[str, list[Any]] = defaultdict(list)
    for name, value in _literals(schema):
        named[name].append(value)
    helpers = {helper for helpers in schema.companions.values() for helper in helpers}
    return {
        name: _domain(name, list(dict.fromkeys(named[name])), schema)
        for name in schema.mentioned
        if name not in helpers and name not in schema.derived
    }


def _domain(name: str, named: list[Any], schema: Declarations) -> list[Any]:
    levels = schema.levels.get(name) or schema.ordinal.get(name) or schema.labels.get(name)
    if levels:
        return list(levels)
    if name in schema.design_columns:
        return list(dict.fromkeys(named)) if len(named) > 1 else _with_another(named or [1])
    if any(isinstance(value, bool) for value in named):
        return [False, True]
    if name in schema.nominal or name in schema.ordinal or any(isinstance(x, str) for x in named):
        return _with_another(named or [1, 2])
    low = min(named, default=0)
    high = max(named, default=0)
    margin = (high - low) / 4 or abs(high) or 100
    spread = np.linspace(low - margin if low < 0 else max(low - margin, 0), high + margin, 100)
    return sorted({*np.round(spread, 0 if margin >= 1 else 3).tolist(), *named})


def _with_another(labels: list[Any]) -> list[Any]:
    return [*labels, "other" if isinstance(labels[0], str) else max(labels) + 1]


def _literals(schema: Declarations) -> Iterator[tuple[str, Any]]:
    """Each value that a column is compared with, or that ends one of its ranges."""
    texts = [*schema.filters.values(), *schema.derived.values()]
    texts += [
        why for given in schema.skip_values.values() if isinstance(given, Mapping) for why in given
    ]
    for tree in (*map(parse, texts), *(rule.condition for rule in edit_rules(schema))):
        yield from _compared(tree)
    for name, brackets in schema.brackets.items():
        yield from ((name, x) for ends in brackets.ranges.values() for x in ends if x is not None)
    for name, ends in schema.censored.items():
        yield from ((name, end) for end in ends if end is not None)
    for name, answers in schema.coarse.items():
        yield from ((name, level) for levels in answers.values() for level in levels)
    for name in schema.filters:
        tree = parse(schema.filters[name])
        if tree.op == "column":
            yield tree.value, True


def _compared(tree: Node) -> Iterator[tuple[str, Any]]:
    for node in tree.walk():
        columns = [arg.value for arg in node.args if arg.op == "column"]
        if node.op in ("and", "or", "not"):
            yield from ((name, True) for name in columns)
        elif node.op in (*COMPARISONS, "in", "not in"):
            constants = [arg.value for arg in node.args if arg.op == "constant"]
            yield from ((name, value) for name in columns for value in constants)
