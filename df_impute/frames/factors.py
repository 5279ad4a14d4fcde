"""The pieces of a formula, such as `age`, `np.log(pay)` or `C(region)`, evaluated on a table."""

import ast
import builtins
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_eval

from df_impute.arrays import Floats, Ints
from df_impute.errors import DataError, SchemaError, few, suggestion
from df_impute.estimation.labels import pick
from df_impute.frames.formula_limits import BOUNDED_TRANSFORMS
from df_impute.schema.binding import literal
from df_impute.table import Column, Kind, Label, Table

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


class Factor:
    """One piece of a formula.

    Attributes
    ----------
    names : the columns that it reads.
    state : what transforms such as `center` and `bs` learned the first time. They keep to it.
    """

    def __init__(self, text: str, *, lookup: bool) -> None:
        self.text = text
        self.state: dict[str, Any] = {}
        self.names = [text]
        self.lookup = lookup
        self._code, self._compared = "", list[tuple[str, str]]()
        if not lookup:
            columns = _ColumnFinder()
            self._code, self.names = columns.rewrite(text), columns.names
            self._compared = columns.compared

    def evaluate(self, table: Table, rows: Ints) -> Amounts | Categories:
        if self.lookup:
            column = table[self.text]
            if _is_factor(column):
                codes = pick(column.values, rows).astype(np.intp)
                return Categories(codes, column.levels, column.kind is Kind.ORDINAL)
            return Amounts(pick(column.values, rows)[:, None])
        scope = {f"_{i}": _series(table[name], rows) for i, name in enumerate(self.names)}
        try:
            scope |= {f"_text{i}": _held(table[n], x) for i, (n, x) in enumerate(self._compared)}
            with np.errstate(all="ignore"):
                scope = {**TRANSFORMS, **BOUNDED_TRANSFORMS, "C": _categories, **scope}
                result = _understood(stateful_eval(self._code, scope, None, self.state, None))
        except DataError as error:
            raise DataError(f"In {self.text!r}: {error}") from None
        except Exception as error:
            raise SchemaError(f"Cannot evaluate {self.text!r} in the formula: {error}") from error
        values = result.codes if isinstance(result, Categories) else result.values
        if len(values) != len(rows):
            raise SchemaError(f"{self.text!r} does not give one value for each row.")
        bad = values < 0 if isinstance(result, Categories) else ~np.isfinite(values).all(axis=1)
        if bad.any():
            raise DataError(
                f"{self.text!r} is undefined or infinite in rows {few(rows[bad])}. Leave such "
                "rows out with where=, or use a transform that takes their values."
            )
        return result


class _ColumnFinder(ast.NodeTransformer):
    """Renames columns to _0, _1, ..., so that one called `exp` or `C` hides no function.

    Text that a column is compared with becomes _text0, _text1, ..., to be looked up in its levels.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self.compared: list[tuple[str, str]] = []

    def rewrite(self, text: str) -> str:
        def quote(match: re.Match[str]) -> str:
            return f"Q({match[1]!r})"

        try:
            tree = ast.parse(re.sub(r"`([^`]*)`", quote, text).strip(), mode="eval")
        except SyntaxError as error:
            raise SchemaError(f"Cannot read {text!r}: {error.msg}.") from None
        return ast.unparse(self.visit(tree))

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match node:
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant(value=name)]):
                return self._column(str(name))
            case ast.Call(func=ast.Name(id=name)) if name not in _FUNCTIONS:
                raise SchemaError(f"There is no function {name!r}. {suggestion(name, TRANSFORMS)}")
            case ast.Call(func=ast.Name() as function):
                node.func = ast.Constant(None)
                self.generic_visit(node)
                node.func = function
                return node
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Compare(ast.Name(id=alias), [_], [ast.Constant(value=str(text))]) if alias[
                1:
            ].isdigit():
                node.comparators = [ast.Name(f"_text{len(self.compared)}", ast.Load())]
                self.compared.append((self.names[int(alias[1:])], text))
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if isinstance(node.op, ast.BitXor) and isinstance(node.right, ast.Constant):
            raise SchemaError(f"In {ast.unparse(node)!r}, write the power with **, not ^.")
        return self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        is_module = isinstance(node.value, ast.Name) and node.value.id in ("np", "contr")
        return node if is_module else self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return node if node.id in _TYPES + _CONTRASTS else self._column(node.id)

    def _column(self, name: str) -> ast.Name:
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


def _series(column: Column, rows: Ints) -> Any:
    values = column.values[rows]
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
