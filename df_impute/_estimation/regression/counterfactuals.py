"""A model's rows as they would be if one column had other values.

Products, splines and derived columns follow that column. Levels and knots stay those of the fit.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column, Kind, Label
from df_impute._arrays.levels import position, positions
from df_impute._estimation.regression.pooled_regression import Regression
from df_impute._estimation.universe import Scene
from df_impute._formulas.factors import Amounts, Categories, Factor
from df_impute._formulas.model_matrix import FactorValues
from df_impute._imputation.completed_frames import Completed
from df_impute._schema.binding import Binder
from df_impute._schema.expressions import parse
from df_impute._schema.three_valued_logic import Cells, number
from df_impute.errors import DataError, SchemaError, few, suggestion

_STEP = 1e-5  # of a central difference, in standard deviations


class Variant(NamedTuple):
    """Rows with one column changed. Their predictions enter an average times `multiplier`."""

    x: Floats
    offset: Floats | float
    multiplier: Floats | float = 1.0


class FocalColumn:
    """The column that is changed, and the parts of the model that follow it.

    Attributes
    ----------
    followers : the derived columns between it and the model, inputs first.
    inputs : these, itself, and the other columns that they are computed from.
    factors : the model's factors that change with it.
    """

    def __init__(self, regression: Regression, completed: Completed, name: str) -> None:
        self.regression = regression
        self.name = name
        self._completed = completed
        schema = regression.universe.schema
        formula = regression.formula
        predictors = [each for factor in formula.factors.values() for each in factor.names]
        needed = schema.with_ancestors(
            [*predictors, *(formula.offset.names if formula.offset else ())]
        )

        self.followers: list[str] = []
        self.inputs = [name]
        for derived in (each for each in schema.order if each in schema.derived and each in needed):
            inputs = parse(schema.derived[derived]).names
            if not {name, *self.followers}.isdisjoint(inputs):
                self.followers.append(derived)
                self.inputs += [*inputs, derived]
        self.factors = [factor for factor in formula.factors.values() if self.moves(factor)]
        if not self.factors:
            hint = suggestion(name, dict.fromkeys(predictors))
            raise SchemaError(f"{name!r} is no predictor in {formula.text!r}. {hint}")

    def moves(self, factor: Factor) -> bool:
        return not {self.name, *self.followers}.isdisjoint(factor.names)

    def tied_by_filters(self) -> list[str]:
        """The predictors that steer it or that it steers, where skipped rows count with a value."""
        schema = self.regression.universe.schema
        factors = self.regression.formula.factors.values()
        predictors = dict.fromkeys(name for factor in factors for name in factor.names)

        def steers(first: str, second: str) -> bool:
            if second not in schema.skip_values or second not in schema.filters:
                return False
            return first in schema.with_ancestors(parse(schema.filters[second]).names)

        return [name for name in predictors if steers(self.name, name) or steers(name, self.name)]

    def table_of(self, frame: int, scene: Scene) -> ArrayTable:
        """The scene's table, with any inputs of the followers that the model does not read."""
        unread = [name for name in dict.fromkeys(self.inputs) if name not in scene.table]
        return scene.table | (self._completed.table(frame, unread) if unread else {})

    def rows_of(self, frame: int, scene: Scene) -> "ModelRows":
        """The rows that were fitted in one frame."""
        table = self.table_of(frame, scene)
        values = self.regression.matrix.evaluate(table, scene.rows)
        offset = self.regression.offset(table, scene.rows)
        return ModelRows(self, _some_rows(table, scene.rows), values, offset)


@dataclass(frozen=True, eq=False)
class ModelRows:
    """Some rows as they are, from which to make variants. The table holds just these rows."""

    focal: FocalColumn
    table: ArrayTable
    values: FactorValues
    offset: Floats | float

    @property
    def column(self) -> Column:
        return self.table[self.focal.name]

    def take(self, rows: Ints) -> "ModelRows":
        """Some of the rows, in ascending order."""
        if len(rows) == len(self.column.values):
            return self
        values = {text: _taken(value, rows) for text, value in self.values.items()}
        offset = self.offset[rows] if isinstance(self.offset, np.ndarray) else self.offset
        return ModelRows(self.focal, _some_rows(self.table, rows), values, offset)

    def at(self, level: Label) -> Variant:
        """With the same value in every row."""
        code = position(level, self.column.levels) if self.column.kind.has_levels else level
        if code is None:
            raise DataError(f"Some imputations lack {level!r} in {self.focal.name!r}.")
        return self._variant(np.full(len(self.column.values), float(code)))

    def around(self, limits: tuple[float, float, float]) -> tuple[Variant, Variant, Floats]:
        """A little below and above each row's own value, and the distance between the two.

        `limits` are the column's least and greatest value, and its standard deviation.
        """
        below, above = self._neighbours(limits, _STEP)
        return self._variant(below), self._variant(above), above - below

    def check(self) -> None:
        """Refuse a model whose rows cannot be rebuilt from other values of the column."""
        name = self.focal.name
        if self.column.kind is Kind.DATE:
            raise DataError(f"{name!r} holds dates. Turn them into years or days, and fit again.")
        recomputed = self._changed_table(self.column.values)
        for follower in self.focal.followers:
            stored = self.table[follower].values
            # Files round their derived columns, so only a gross difference counts.
            if np.abs(recomputed[follower].values - stored).mean() > 0.1 * stored.std():
                raise DataError(
                    f"{follower!r} no longer equals its formula in derived=, so it cannot follow "
                    f"{name!r}. Write that formula into the model instead."
                )
        extremes = np.unique([self.column.values.argmin(), self.column.values.argmax()])
        for factor in self.focal.factors:
            for row in extremes[:, None]:
                among_all = _taken(self.values[factor.text], row)
                if not _is_same(among_all, factor, self.table, row):
                    raise SchemaError(
                        f"The value of {factor.text!r} in one row depends on the other rows, so "
                        f"{name!r} cannot be set. Use center() or scale(), or write the numbers."
                    )

    def check_smooth(self, limits: tuple[float, float, float]) -> None:
        """Refuse a slope through a step, which would be zero in most rows and huge in some."""
        everyone = np.arange(len(self.column.values))

        def change(factor: Factor, step: float) -> float:
            tables = map(self._changed_table, self._neighbours(limits, step))
            below, above = (factor.evaluate(table, everyone) for table in tables)
            if isinstance(below, Amounts) and isinstance(above, Amounts):
                return float(np.abs(above.values - below.values).max())
            return 0.0

        for factor in self.focal.factors:
            # A smooth function changes a tenth as much over a tenth of the distance.
            if not change(factor, _STEP / 10) < 0.2 * change(factor, _STEP):
                raise SchemaError(
                    f"{factor.text!r} has no slope in {self.focal.name!r}. Name the values to "
                    "compare, with at=[a, b]."
                )

    def _neighbours(self, limits: tuple[float, float, float], step: float) -> tuple[Floats, Floats]:
        low, high, deviation = limits
        values = self.column.values
        # A positive column may be under a logarithm, which bends fast near zero.
        distance = step * (np.minimum(values, deviation) if low > 0 else deviation)
        # A spline ends where the data do.
        return np.maximum(values - distance, low), np.minimum(values + distance, high)

    def _variant(self, column: Floats) -> Variant:
        regression = self.focal.regression
        table = self._changed_table(column)
        everyone = np.arange(len(column))
        values = dict(self.values)
        for factor in self.focal.factors:
            if any(np.ptp(table[name].values) for name in factor.names):
                value = factor.evaluate(table, everyone)
            else:  # all rows are alike, and a spline takes its time
                value = _taken(factor.evaluate(table, everyone[:1]), np.zeros_like(everyone))
            if isinstance(value, Categories):
                _check_levels(factor, value, regression.matrix.levels[factor.text])
            values[factor.text] = value
        offset = self.offset
        if regression.formula.offset and self.focal.moves(regression.formula.offset):
            offset = regression.offset(table, everyone)
        return Variant(regression.matrix.assemble(values, len(column)), offset)

    def _changed_table(self, values: Floats) -> ArrayTable:
        asked = np.zeros(len(values), bool)
        table = self.table | {self.focal.name: replace(self.column, values=values, skipped=asked)}
        for name in self.focal.followers:
            formula = parse(self.focal.regression.universe.schema.derived[name])
            cells = {each: Cells.of(table[each]) for each in formula.names}
            computed = number(Binder(table).result(formula, table[name]), cells).values
            if not np.isfinite(computed).all():
                raise DataError(
                    f"The derived column {name!r} is undefined in some rows, at these values of "
                    f"{self.focal.name!r}. Leave such rows out with where=, or change at=."
                )
            table[name] = replace(table[name], values=computed, skipped=asked)
        return table


def _some_rows(table: ArrayTable, rows: Ints) -> ArrayTable:
    return {
        name: replace(
            each, values=each.values[rows], skipped=each.skipped[rows], low=None, high=None
        )
        for name, each in table.items()
    }


def _taken(value: Amounts | Categories, rows: Ints) -> Amounts | Categories:
    if isinstance(value, Amounts):
        return replace(value, values=value.values[rows])
    return replace(value, codes=value.codes[rows])


def _is_same(expected: Amounts | Categories, factor: Factor, table: ArrayTable, row: Ints) -> bool:
    """Whether a factor has this value in one row, when it is evaluated on that row alone."""
    try:
        alone = factor.evaluate(table, row)
    except (DataError, SchemaError):
        return False
    if isinstance(expected, Amounts):
        return isinstance(alone, Amounts) and np.allclose(alone.values, expected.values)
    level = expected.levels[expected.codes[0]]
    return isinstance(alone, Categories) and alone.levels[alone.codes[0]] == level


def _check_levels(factor: Factor, value: Categories, fitted: tuple[Label, ...]) -> None:
    used = [value.levels[code] for code in np.flatnonzero(np.bincount(value.codes))]
    for level, place in zip(used, positions(used, fitted), strict=True):
        if place < 0:
            raise DataError(
                f"No row of the model has {level!r} in {factor.text!r}. Its levels are "
                f"{few(fitted, 10)}."
            )
