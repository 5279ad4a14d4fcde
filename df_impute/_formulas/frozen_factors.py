"""A piece of a formula as a fixed function of one row, for a chain to evaluate on candidates."""

import ast
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.levels import renumbered
from df_impute._formulas.factors import Amounts, Categories, Factor
from df_impute._schema.three_valued_logic import Cells
from df_impute.errors import DataError, SchemaError, few


class FrozenFactor:
    """Its knots, centres and levels are those of the `observed` cells, and never change.

    Attributes
    ----------
    names : the columns that it reads.
    is_categorical : whether its columns are dummies, one for each level.
    width : the number of its columns.
    """

    def __init__(self, factor: Factor, table: ArrayTable, observed: Mapping[str, Cells]) -> None:
        self.names = tuple(factor.names)
        self._factor = factor
        self._table = {name: table[name] for name in factor.names}
        inputs, known = self._known_inputs(observed)
        if not len(known):
            raise DataError(
                f"No row has a value in all of {few(self.names)}, so there is nothing to fit "
                f"{factor.text!r} to. Take it out of the formula."
            )

        freezer = _Freezer(factor, factor.scope(table, inputs), len(known))
        self._code = ast.unparse(freezer.visit(ast.parse(factor.code, mode="eval")))
        self._constants = freezer.constants
        self._state: dict[str, Any] = {}
        first = self._result(inputs)  # which fills the state

        self.is_categorical = isinstance(first, Categories)
        if isinstance(first, Categories):
            used = np.unique(first.codes[first.codes >= 0])
            self._levels = [first.levels[code] for code in used]
            self.width = len(self._levels)
        else:
            self.width = first.values.shape[1]
        self._check_row_by_row(inputs)

    def values(self, cells: Mapping[str, Cells]) -> Floats:
        """(width, rows), with NaN where an input is empty or the result is undefined."""
        inputs, known = self._known_inputs(cells)
        values = np.full((self.width, len(cells[self.names[0]].values)), np.nan)
        if not len(known):
            return values
        if len(inputs) == 1:
            # Candidates are mostly copies of donors' values, so few of them differ.
            distinct, places = np.unique(inputs[0], return_inverse=True)
            values[:, known] = self._columns([distinct])[:, places]
        else:
            values[:, known] = self._columns(inputs)
        return values

    def _known_inputs(self, cells: Mapping[str, Cells]) -> tuple[list[Floats], Ints]:
        """The inputs in the rows that have all of them, and those rows."""
        inputs = self._factor.inputs(self._table, cells)
        known = np.flatnonzero(~np.isnan(inputs).any(axis=0))
        return [values[known] for values in inputs], known

    def _result(self, inputs: list[Floats]) -> Amounts | Categories:
        scope = self._factor.scope(self._table, inputs) | self._constants
        return self._factor.result(self._code, scope, self._state, len(inputs[0]))

    def _columns(self, inputs: list[Floats]) -> Floats:
        result = self._result(inputs)
        if isinstance(result, Amounts):
            return np.where(np.isfinite(result.values), result.values, np.nan).T
        # A level that was never observed has no dummy of its own.
        codes = renumbered(result.codes, result.levels, self._levels)
        dummies = codes == np.arange(self.width)[:, None]
        return np.where(result.codes < 0, np.nan, dummies)

    def _check_row_by_row(self, inputs: list[Floats]) -> None:
        """A rank or a running sum would change with the other candidates that are on trial."""
        some = slice(None, None, -2)
        among_all = self._columns(inputs)[:, some]
        by_themselves = self._columns([values[some] for values in inputs])
        if not np.allclose(among_all, by_themselves, equal_nan=True):
            raise SchemaError(
                f"The value of {self._factor.text!r} in one row depends on the other rows, so no "
                "draw can be fitted to it. Make it a column of the frame before imputing."
            )


class _Freezer(ast.NodeTransformer):
    """Replaces each summary of whole columns, such as ``x.mean()``, by its present value."""

    def __init__(self, factor: Factor, scope: dict[str, Any], n_rows: int) -> None:
        self.factor = factor
        self.scope = scope
        self.n_rows = n_rows
        self.constants: dict[str, Any] = {}

    def visit_Call(self, node: ast.Call) -> ast.AST:
        value = self.factor.run(ast.unparse(node), self.scope, {})
        is_array = isinstance(value, np.ndarray | pd.Series | list) and np.ndim(value) == 1
        if np.isscalar(value) or (is_array and len(value) != self.n_rows):
            name = f"_constant{len(self.constants)}"
            self.constants[name] = value
            return ast.Name(name, ast.Load())
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id == "bs":
            # A draw may lie beyond the observed range, where `bs` would raise an error.
            node.keywords = [each for each in node.keywords if each.arg != "extrapolation"]
            node.keywords.append(ast.keyword("extrapolation", ast.Constant("clip")))
        return node
