"""Average marginal effects of a probit model, by variable, through any transform or product."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._numerics.linear.families import LOG_ROOT_TWO_PI
from df_impute._response_model.probit_updates import Parameters

Builder = Callable[[ArrayTable, Ints], Floats]
"""Gives the model matrix of some rows of a table."""


@dataclass(frozen=True, eq=False)
class Variable:
    """A column of the model.

    Attributes
    ----------
    levels : the values to compare with the first of them, or None to take the derivative.
    additive : it shares no term with another column.
    place : its column of the model matrix, if it is there once and as it is.
    """

    name: str
    levels: Floats | None
    additive: bool
    place: int | None = None


@dataclass(frozen=True, eq=False)
class MarginalEffects:
    """Computes the effects of the `variables` at one draw, as means over the `rows`."""

    build: Builder
    rows: Ints
    variables: Sequence[Variable]

    def at(self, table: ArrayTable, fixed: Floats, parameters: Parameters) -> Floats:
        """(2, effects): given each row's group intercept, and averaged over new groups.

        `fixed` is the predictor without the intercepts.
        """
        # Integrating out a normal intercept leaves a probit with a flatter predictor.
        shrink = 1 / np.sqrt(1 + parameters.variance)

        def both(predictor: Floats) -> Floats:
            return np.array([predictor + parameters.intercepts, predictor * shrink])

        # (2, rows) the slope of the chance to take part in the fixed predictor.
        density = np.exp(-0.5 * both(fixed) ** 2 - LOG_ROOT_TWO_PI) * [[1], [shrink]]
        effects = []
        for variable in self.variables:
            if variable.place is not None:
                effects.append(density.mean(axis=1) * parameters.coefficients[variable.place])
                continue
            if variable.levels is None:
                slopes = self._slopes(table, variable.name, fixed, parameters.coefficients)
                effects.append(density @ slopes / len(slopes))
                continue
            predictors = self._at_levels(table, variable, fixed, parameters.coefficients)
            first, *others = (special.ndtr(both(each)).mean(axis=1) for each in predictors)
            effects += [other - first for other in others]
        return np.array(effects).reshape(-1, 2).T

    def _slopes(self, table: ArrayTable, name: str, fixed: Floats, coefficients: Floats) -> Floats:
        """(rows,) the predictor's derivative in one column, by a finite difference."""
        values = table[name].values
        own = values[self.rows]
        # A step towards the middle stays within the domain of a logarithm or a spline.
        step = np.where(values < own.mean(), 1e-7, -1e-7) * own.std()
        moved = self.build(_with(table, name, values + step), self.rows) @ coefficients
        return np.asarray((moved - fixed) / step[self.rows])

    def _at_levels(
        self, table: ArrayTable, variable: Variable, fixed: Floats, coefficients: Floats
    ) -> Iterator[Floats]:
        """The predictor of all rows, as if they had each of the levels in turn."""
        name = variable.name
        levels = variable.levels
        values = table[name].values
        assert levels is not None
        if not variable.additive:
            for level in levels:
                everyone = _with(table, name, np.full(len(values), level))
                yield self.build(everyone, self.rows) @ coefficients
            return
        # One row for each level gives its part of the predictor, however many levels there are.
        copies = np.full(len(levels), self.rows[0])
        small = {
            key: replace(column, values=column.values[copies]) for key, column in table.items()
        }
        parts = self.build(_with(small, name, levels), np.arange(len(levels))) @ coefficients
        rest = fixed - parts[np.searchsorted(levels, values[self.rows])]
        yield from (rest + part for part in parts)


def _with(table: ArrayTable, name: str, values: Floats) -> ArrayTable:
    return table | {name: replace(table[name], values=values)}
