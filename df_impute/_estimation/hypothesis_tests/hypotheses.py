"""From the ways in which users name estimates to the rows of a contrast matrix."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._estimation.pooling.rubins_rules import Pooled
from df_impute.errors import SchemaError, few, suggestion

Hypothesis: TypeAlias = str | Mapping[str, float]

FUNCTIONS = {"log": np.log, "exp": np.exp, "sqrt": np.sqrt}
_PLACEHOLDER = "_estimate_"


class NotLinear(SchemaError):
    """An expression is a function of the estimates, but no linear one."""


class Constraints(NamedTuple):
    """Named linear combinations of estimates. The null hypothesis is that each is zero.

    Attributes
    ----------
    weights : (k, estimates)
    constants : (k,)
    """

    names: Sequence[str]
    weights: Floats
    constants: Floats

    @classmethod
    def of_equality(cls, labels: Sequence[str], sets: Sequence[Sequence[int]]) -> "Constraints":
        """Each estimate less the one before it in its set."""
        pairs = [pair for places in sets for pair in pairwise(places)]
        if not pairs:
            raise SchemaError("equal=True needs at least two estimates.")
        weights = np.zeros((len(pairs), len(labels)))
        for row, pair in zip(weights, pairs, strict=True):
            row[list(pair)] = -1, 1
        names = [f"{labels[second]} - {labels[first]}" for first, second in pairs]
        return cls(names, weights, np.zeros(len(pairs)))

    def equal(self) -> "Constraints":
        """That these combinations equal each other, and not zero."""
        steps = Constraints.of_equality(self.names, [range(len(self.names))])
        return Constraints(
            steps.names, steps.weights @ self.weights, steps.weights @ self.constants
        )

    def apply(self, pooled: Pooled) -> Pooled:
        combined = pooled.combined([(name,) for name in self.names], self.weights)
        return replace(combined, draws=combined.draws + self.constants)


class TermNames:
    """The label of each estimate, and names that stand for several, such as a factor's."""

    def __init__(self, labels: Sequence[str], groups: Mapping[str, Sequence[int]]) -> None:
        self.labels = labels
        self.groups = groups
        self.position = {label: i for i, label in enumerate(labels)}

    def constraints(self, hypotheses: Sequence[Hypothesis]) -> Constraints:
        rows: dict[str, Floats] = {}
        for hypothesis in hypotheses:
            rows |= self._rows(hypothesis)
        if not rows:
            raise SchemaError(f"Name the terms or equations. The terms are {few(self.labels)}.")
        matrix = np.array(list(rows.values()))
        return Constraints(list(rows), matrix[:, :-1], matrix[:, -1])

    def _rows(self, hypothesis: Hypothesis) -> dict[str, Floats]:
        """Named rows of weights, each with a constant at its end. The null is a sum of zero."""
        if isinstance(hypothesis, Mapping):
            name = " ".join(f"{weight:+g} {label}" for label, weight in hypothesis.items())
            row = sum(weight * self._unit(label) for label, weight in hypothesis.items())
            return {name: self._checked(name, np.asarray(row))}
        if not isinstance(hypothesis, str):
            raise TypeError(f"Expected a term, an equation or a dict, and got {hypothesis!r}.")
        if hypothesis in self.position:
            return {hypothesis: self._unit(hypothesis)}
        if self.groups.get(hypothesis):
            return {self.labels[i]: self._unit(self.labels[i]) for i in self.groups[hypothesis]}
        return self._equation(hypothesis)

    def _unit(self, label: str | None) -> Floats:
        if label is not None and label not in self.position:
            raise self._unknown(label)
        row = np.zeros(len(self.labels) + 1)
        row[-1 if label is None else self.position[label]] = 1
        return row

    def sides(self, text: str) -> list[ast.expr]:
        """The sides of an equation, or one expression, with a `node` in the place of each label."""
        # Labels hold brackets, colons and spaces, so they are swapped out before parsing.
        present = sorted((x for x in self.labels if x in text), key=len, reverse=True)
        labels = "|".join(map(re.escape, present)) or "(?!)"
        pattern = rf"(?<![\w.])`?({labels})`?(?![\w.\[])"
        code = re.sub(pattern, lambda match: self.node(self.position[match[1]]).id, text)
        try:
            sides = [ast.parse(side.strip(), mode="eval").body for side in re.split("==?", code)]
        except SyntaxError:
            sides = [ast.Name(text)]
        for side in sides:
            self._check_names(side)
        if not any(self.places_in(side) for side in sides):
            raise SchemaError(f"{text!r} says nothing about any estimate.")
        return sides

    @staticmethod
    def node(place: int) -> ast.Name:
        """What stands for an estimate in an expression."""
        return ast.Name(f"{_PLACEHOLDER}{place}")

    @staticmethod
    def places_in(expression: ast.expr) -> set[int]:
        """Where the estimates stand that an expression names."""
        names = (node.id for node in ast.walk(expression) if isinstance(node, ast.Name))
        found = (re.fullmatch(rf"{_PLACEHOLDER}(\d+)", name) for name in names)
        return {int(match[1]) for match in found if match}

    def _check_names(self, node: ast.expr) -> None:
        """Refuse whatever should have been a label, and offer the nearest one."""
        match node:
            case ast.BinOp():
                operands = [node.left, node.right]
            case ast.UnaryOp():
                operands = [node.operand]
            case ast.Call() if ast.unparse(node.func).removeprefix("np.") in FUNCTIONS:
                operands = node.args
            case ast.Constant(value=int() | float()):
                operands = []
            case ast.Name() if self.places_in(node):
                operands = []
            case ast.Call() if self.places_in(node):
                called = ast.unparse(node.func)
                raise SchemaError(f"There is no function {called!r}. Use {few(FUNCTIONS)}.")
            case _:
                raise self._unknown(ast.unparse(node))
        for operand in operands:
            self._check_names(operand)

    def _equation(self, text: str) -> dict[str, Floats]:
        sides = [self._linear(side, text) for side in self.sides(text)]
        if len(sides) <= 2:
            return {text: self._checked(text, sides[0] - sum(sides[1:]))}
        return {
            f"{text} ({i})": self._checked(text, side - sides[-1])
            for i, side in enumerate(sides[:-1], 1)
        }

    def _linear(self, node: ast.expr, text: str) -> Floats:
        match node:
            case ast.Name():
                return self._unit(self.labels[self.places_in(node).pop()])
            case ast.Constant(value=int() | float() as number):
                return number * self._unit(None)
            case ast.UnaryOp(op=ast.USub()):
                return -self._linear(node.operand, text)
            case ast.UnaryOp(op=ast.UAdd()):
                return self._linear(node.operand, text)
            case ast.BinOp(op=operator):
                left = self._linear(node.left, text)
                right = self._linear(node.right, text)
                if isinstance(operator, ast.Add):
                    return left + right
                if isinstance(operator, ast.Sub):
                    return left - right
                # A row without weights is a plain number, which stands at its end.
                if isinstance(operator, ast.Mult) and not left[:-1].any():
                    return np.asarray(left[-1] * right)
                if isinstance(operator, ast.Mult) and not right[:-1].any():
                    return np.asarray(left * right[-1])
                if isinstance(operator, ast.Div) and right[-1] and not right[:-1].any():
                    return np.asarray(left / right[-1])
        raise NotLinear(f"{text!r} is not linear in the estimates. Estimate it with contrast.")

    def _unknown(self, label: str) -> SchemaError:
        known = [*self.labels, *self.groups]
        return SchemaError(f"There is no term {label!r}. {suggestion(label, known)}")

    @staticmethod
    def _checked(name: str, row: Floats) -> Floats:
        if row.ndim != 1 or not row[:-1].any():
            raise SchemaError(f"{name!r} says nothing about any estimate.")
        return row
