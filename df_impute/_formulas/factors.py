"""The pieces of a formula, such as `age`, `np.log(pay)` or `C(region)`, evaluated on a table."""

import ast
import builtins
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column, Kind, Label
from df_impute._arrays.grouping import pick
from df_impute._formulas import conditions
from df_impute._formulas.conditions import (
    STATE_FUNCTIONS,
    as_condition,
    is_beyond_python,
    syntax_tree,
)
from df_impute._formulas.formula_limits import BOUNDED_TRANSFORMS
from df_impute._schema.binding import Binder, literal
from df_impute._schema.expressions import Node
from df_impute._schema.three_valued_logic import NO, YES, Cells, number
from df_impute.errors import DataError, SchemaError, few, suggestion

_TYPES = ("int", "float", "bool", "str")
_CONTRASTS = ("Treatment", "Sum", "Poly", "Helmert", "Diff")
_FUNCTIONS = {*TRANSFORMS, *dir(builtins)}


@dataclass(frozen=True, eq=False)
class Amounts:
    """(n, k) numbers. A basis such as a spline has a suffix for the name of each column."""

    values: Floats
    suffixes: tuple[str, ...] = ("",)


@dataclass(frozen=True, eq=False)
class Categories:
    """(n,) positions in `levels`, and the contrasts that `C()` was given."""

    codes: Ints
    levels: tuple[Label, ...]
    ordered: bool = False
    contrasts: Any = None


def as_categories(value: Amounts | Categories) -> Categories:
    """Numbers become ordered levels."""
    if isinstance(value, Categories):
        return value
    numbers, codes = np.unique(value.values[:, 0], return_inverse=True)
    return Categories(codes, tuple(map(_label, numbers.tolist())), ordered=True)


class Factor:
    """One piece of a formula.

    Attributes
    ----------
    names : the columns that it reads.
    code : its Python, in which `scope` gives each name its meaning.
    state : what transforms such as `center` and `bs` learned the first time. They keep to it.
    """

    def __init__(self, text: str, *, lookup: bool) -> None:
        self.text = text
        self.lookup = lookup
        self.state: dict[str, Any] = {}
        finder = _ColumnFinder()
        tree = finder.column(text) if lookup else finder.visit(syntax_tree(text))
        self.code = ast.unparse(tree)
        self._columns = finder.names
        self._compared = finder.compared
        self._conditions = finder.conditions
        in_conditions = [name for condition in self._conditions for name in condition.names]
        self.names = list(dict.fromkeys([*self._columns, *in_conditions]))

    @property
    def column(self) -> str | None:
        """The column's name, if the factor is a column as it is, or ``C()`` of one."""
        is_plain = self.code == "_0" or self.code.startswith(("C(_0)", "C(_0,"))
        return self.names[0] if is_plain and len(self.names) == 1 else None

    def evaluate(self, table: ArrayTable, rows: Ints) -> Amounts | Categories:
        """Its value in rows that have answered all of its columns. It must be defined in each."""
        if self.lookup:
            column = table[self.text]
            if _is_factor(column):
                codes = pick(column.values, rows).astype(np.intp)
                return Categories(codes, column.levels, column.kind is Kind.ORDINAL)
            return Amounts(pick(column.values, rows)[:, None])

        self._refuse_state_functions()
        asked = np.broadcast_to(YES, len(rows))
        unanswered = np.broadcast_to(NO, len(rows))
        cells = {name: Cells(table[name].values[rows], asked, unanswered) for name in self.names}
        scope = self.scope(table, self.inputs(table, cells))
        result = self.result(self.code, scope, self.state, len(rows))
        if isinstance(result, Categories):
            undefined = result.codes < 0
        else:
            undefined = np.asarray(~np.isfinite(result.values).all(axis=1))
        if undefined.any():
            raise DataError(
                f"{self.text!r} is undefined or infinite in rows {few(rows[undefined])}. Leave "
                "such rows out with where=, or use a transform that takes their values."
            )
        return result

    def inputs(self, table: ArrayTable, cells: Mapping[str, Cells]) -> list[Floats]:
        """The (rows,) arrays that the code reads: its columns, and then its conditions."""
        inputs = [cells[name].values for name in self._columns]
        with self._explaining_errors():
            for condition in self._conditions:
                inputs.append(number(Binder(table).number(condition), cells).values)
        return inputs

    def scope(self, table: ArrayTable, inputs: Sequence[Floats]) -> dict[str, Any]:
        """The functions and data that the code may name."""
        scope = {**TRANSFORMS, **BOUNDED_TRANSFORMS, "C": _categories}
        for i, name in enumerate(self._columns):
            scope[f"_{i}"] = _series(table[name], inputs[i])
        for i, values in enumerate(inputs[len(self._columns) :]):
            scope[f"_condition{i}"] = pd.Series(values, copy=False)
        with self._explaining_errors():
            for i, (name, text) in enumerate(self._compared):
                scope[f"_text{i}"] = _held(table[name], text)
        return scope

    def run(self, code: str, scope: Mapping[str, Any], state: dict[str, Any]) -> Any:
        """Whatever the code, or a part of it, gives. Transforms learn into an empty `state`."""
        with self._explaining_errors(), np.errstate(all="ignore"):
            return stateful_eval(code, scope, None, state, None)

    def result(
        self, code: str, scope: Mapping[str, Any], state: dict[str, Any], n_rows: int
    ) -> Amounts | Categories:
        """What the code gives, as numbers or categories for each row."""
        given = self.run(code, scope, state)
        with self._explaining_errors():
            result = _understood(given)
        values = result.codes if isinstance(result, Categories) else result.values
        if len(values) != n_rows:
            raise SchemaError(f"{self.text!r} does not give one value for each row.")
        return result

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise DataError(f"In {self.text!r}: {error}") from None
        except Exception as error:
            raise SchemaError(f"Cannot evaluate {self.text!r} in the formula: {error}") from error

    def _refuse_state_functions(self) -> None:
        for node in (node for condition in self._conditions for node in condition.walk()):
            if node.op in STATE_FUNCTIONS:
                raise SchemaError(
                    f"{node.op}() in {self.text!r} is about cells without an answer, whose rows a "
                    "regression leaves out. Before imputing, declare it as a column in derived=."
                )


def factor_of(tree: ast.expr) -> Factor:
    """The factor that an argument of `Surv()` or `strata()` stands for."""
    match tree:
        case ast.Name(id=name) | ast.Call(ast.Name(id="Q"), [ast.Constant(value=str(name))]):
            return Factor(name, lookup=True)
    return Factor(ast.unparse(tree), lookup=False)


class _ColumnFinder(ast.NodeTransformer):
    """Renames columns to _0, _1, ..., so that one called `exp` or `C` hides no function.

    Text that a column is compared with becomes _text0, _text1, ..., to be looked up in its levels.
    Parts in the language of conditions become _condition0, _condition1, and so on.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.compared: list[tuple[str, str]] = []
        self.conditions: list[Node] = []

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.expr) and is_beyond_python(node):
            condition = as_condition(node)
            if condition is not None and condition.names:
                self.conditions.append(condition)
                return ast.Name(f"_condition{len(self.conditions) - 1}", ast.Load())
        return super().visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
                return self.column(str(name))
            case ast.Call(func=ast.Name(id="sqrt" | "floor" as name)):  # of a Python expression
                node.func = ast.Attribute(ast.Name("np", ast.Load()), name, ast.Load())
            case ast.Call(func=ast.Name(id=name)) if name in STATE_FUNCTIONS:
                raise SchemaError(f"{name}() takes the names of columns, as it does in a filter.")
            case ast.Call(func=ast.Name(id=name)) if name not in _FUNCTIONS:
                hint = suggestion(name, [*TRANSFORMS, *conditions.FUNCTIONS])
                raise SchemaError(f"There is no function {name!r}. {hint}")
            case ast.Call(func=ast.Name() as function):
                node.func = ast.Constant(None)
                self.generic_visit(node)
                node.func = function
                return node
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(ast.Name(id=alias), [_], [ast.Constant(value=str(text))]):
                place = alias.removeprefix("_")
                if place.isdigit():  # a column, by now renamed
                    node.comparators = [ast.Name(f"_text{len(self.compared)}", ast.Load())]
                    self.compared.append((self.names[int(place)], text))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.BitXor) and isinstance(node.right, ast.Constant):
            raise SchemaError(f"In {ast.unparse(node)!r}, write the power with **, not ^.")
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        is_module = isinstance(node.value, ast.Name) and node.value.id in ("np", "contr")
        return node if is_module else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return node if node.id in _TYPES + _CONTRASTS else self.column(node.id)

    def column(self, name: str) -> ast.Name:
        if name not in self.names:
            self.names.append(name)
        return ast.Name(f"_{self.names.index(name)}", ast.Load())


def _held(column: Column, text: str) -> Label:
    """What a column holds for this text. As in a filter, a misspelt level is refused."""
    value = literal(text, column)
    return column.levels[int(value)] if column.kind.has_levels else value


def _is_factor(column: Column) -> bool:
    return column.kind.has_levels and not _is_boolean(column)


def _is_boolean(column: Column) -> bool:
    return column.levels == (False, True) and isinstance(column.levels[0], bool)


def _series(column: Column, values: Floats) -> Any:
    if not _is_factor(column):
        return pd.Series(values == 1 if _is_boolean(column) else values, copy=False)
    ordered = column.kind is Kind.ORDINAL
    return pd.Series(pd.Categorical.from_codes(values.astype(int), list(column.levels), ordered))


def _categories(data: Any, contrasts: Any = None, *, levels: Any = None) -> Categories:
    """`C()` of the formula language. The coding waits until every imputation has been seen."""
    found = pd.Categorical(getattr(data, "__wrapped__", data))
    if levels is not None:
        found = found.set_categories(levels, ordered=True)
    labels = tuple(_label(level) for level in found.categories.tolist())
    return Categories(found.codes.astype(np.intp), labels, bool(found.ordered), contrasts)


def _label(level: Any) -> Label:
    if isinstance(level, float) and level.is_integer():
        return int(level)
    return level if isinstance(level, int | float) else str(level)


def _understood(result: Any) -> Amounts | Categories:
    if isinstance(result, Categories):
        return result
    names = getattr(getattr(result, "__formulaic_metadata__", None), "column_names", None)
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, dict):
        names, result = list(result), np.column_stack(list(result.values()))
    if np.ndim(result) == 2:
        values = np.asarray(result, dtype=float)
        return Amounts(values, tuple(f"[{name}]" for name in names or range(values.shape[1])))
    series = pd.Series(result)
    if series.dtype.kind in "biuf":
        return Amounts(series.to_numpy(float)[:, None])
    return _categories(series)
