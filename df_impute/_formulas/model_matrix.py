"""Model matrices with the same columns in every completed frame.

formulaic parses the formula, decides which dummies of an interaction are redundant and codes
special contrasts, once. Filling each frame's matrix is then a matter of array look-ups.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import formulaic
import numpy as np
import pandas as pd
from formulaic.parser.types import Factor as ParsedFactor
from formulaic.parser.types import Term
from formulaic.transforms.contrasts import encode_contrasts

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column, Label
from df_impute._arrays.levels import merge_levels, positions
from df_impute._formulas.factors import Amounts, Categories, Factor, as_categories
from df_impute._formulas.formula import Formula
from df_impute._formulas.formula_limits import MAX_CELLS, MAX_COLUMNS
from df_impute.errors import DataError, SchemaError, few

Samples: TypeAlias = Callable[[], Iterable[tuple[ArrayTable, Ints]]]  # each frame and its rows
FactorValues: TypeAlias = Mapping[str, Amounts | Categories]  # by the text of each factor


@dataclass(frozen=True)
class TermPart:
    """What one factor contributes to one column of a model matrix.

    Attributes
    ----------
    name : as it stands in the column's name, such as ``C(race)[T.4]`` or ``bs(age, df=4)[2]``.
    factor : as it stands in the formula, such as ``C(race)``.
    column : the frame's column, if the factor is just that or ``C()`` of it.
    level : the level that it is the dummy of, if it is one.
    levels : all the factor's levels, or () for numbers.
    reference : the level without a dummy, if there is one.
    """

    name: str
    factor: str
    column: str | None = None
    level: Label | None = None
    levels: tuple[Label, ...] = ()
    reference: Label | None = None


@dataclass(frozen=True, eq=False)
class _Part:
    """A factor's columns within a term. `coding` is (columns, levels), and empty for numbers."""

    factor: str
    names: list[str]
    levels: Sequence[Label]
    coding: Floats

    def lines(self, value: Amounts | Categories, out: Floats) -> Floats:
        """Fill the (columns, rows) array `out`."""
        if isinstance(value, Amounts):
            out[:] = value.values.T
            return out
        coding = self.coding[:, positions(value.levels, self.levels)]
        for line, codes in zip(out, coding, strict=True):
            codes.take(value.codes, out=line, mode="wrap")  # the other modes copy or check
        return out

    def described(self, column: str | None) -> list[TermPart]:
        """One description for each of its columns."""
        parts = [
            TermPart(name, self.factor, column, levels=tuple(self.levels)) for name in self.names
        ]
        is_one = self.coding == 1
        if not self.coding.size or (is_one != self.coding).any() or (is_one.sum(axis=1) != 1).any():
            return parts  # numbers, or contrasts other than dummies
        left_out = np.flatnonzero(~is_one.any(axis=0))
        reference = self.levels[left_out[0]] if len(left_out) else None
        return [
            replace(part, level=self.levels[place], reference=reference)
            for part, place in zip(parts, is_one.argmax(axis=1), strict=True)
        ]


class ModelMatrix:
    """A formula fitted to all the frames: their levels, and the state of its transforms.

    Attributes
    ----------
    columns : the name of each column.
    groups : the columns of each term, and of each variable that has terms to itself.
    parts : what each column is the product of. The constant has no parts.
    levels : those of each factor that has any.
    """

    def __init__(self, formula: Formula, samples: Samples) -> None:
        self.formula = formula
        table, rows = max(samples(), key=lambda sample: len(sample[1]))
        if not len(rows):
            raise DataError(f"No row has a value in all of {few(formula.names)}.")
        self._kinds = {}
        for text, factor in formula.factors.items():
            value = learn(factor, samples, table, rows)
            if isinstance(value, Categories):
                value = replace(value, levels=levels_of(factor, samples))
            self._kinds[text] = value
        self._check_size(len(rows))
        self.levels = {
            text: kind.levels for text, kind in self._kinds.items() if isinstance(kind, Categories)
        }
        self.parts: dict[str, tuple[TermPart, ...]] = {}
        self._blocks: list[tuple[float, list[_Part]]] = []
        self.columns: list[str] = []
        self.groups: dict[str, list[str]] = {}
        for term, scale, factors in self._structure():
            if factors or not formula.absorbed_constant:
                self._add(term, scale, [self._part(*each) for each in factors])

    def build(self, table: ArrayTable, rows: Ints) -> Floats:
        """(rows, columns), in column-major order."""
        return self.assemble(self.evaluate(table, rows), len(rows))

    def evaluate(self, table: ArrayTable, rows: Ints) -> FactorValues:
        return {text: factor.evaluate(table, rows) for text, factor in self.formula.factors.items()}

    def assemble(self, values: FactorValues, n_rows: int) -> Floats:
        """The matrix of factors that have been evaluated."""
        matrix = np.empty((len(self.columns), n_rows))
        first = 0
        for scale, parts in self._blocks:
            block = matrix[first : first + math.prod(len(part.names) for part in parts)]
            first += len(block)
            if len(parts) == 1 and scale == 1:  # the usual case is written straight into place
                parts[0].lines(values[parts[0].factor], block)
                continue
            lines = np.full((1, 1), float(scale))
            for part in parts:
                own = part.lines(values[part.factor], np.empty((len(part.names), n_rows)))
                lines = (own[:, None] * lines).reshape(len(own) * len(lines), n_rows)
            block[:] = lines
        return matrix.T

    def _check_size(self, rows: int) -> None:
        def width(text: str) -> int:
            kind = self._kinds.get(text)
            if kind is None:  # a constant
                return 1
            return len(kind.levels if isinstance(kind, Categories) else kind.suffixes)

        widths = {str(t): math.prod(width(f.expr) for f in t.factors) for t in self.formula.terms}
        total = sum(widths.values())
        if total > MAX_COLUMNS or total * rows > MAX_CELLS:
            widest = max(widths, key=widths.__getitem__)
            raise DataError(
                f"The model needs about {total:,} columns for {rows:,} rows, {widths[widest]:,} of "
                f"them for {widest!r}. The limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} "
                "cells. Merge levels, or declare panel= and use effects='fixed'."
            )

    def _structure(self) -> list[tuple[str, float, list[tuple[str, bool]]]]:
        """Each block's term, its multiplier, and its factors with whether they lose a level."""
        terms = self.formula.terms
        if "1" in terms and all(len(term.factors) == 1 for term in terms):  # main effects only
            return [("1", 1, []), *((text, 1, [(text, True)]) for text in self._kinds)]
        # Interactions are subtle, so formulaic works them out, on a tiny stand-in frame.
        stand_in = {
            text: pd.Categorical([0, 1]) if isinstance(kind, Categories) else np.zeros(2)
            for text, kind in self._kinds.items()
        }
        terms = [
            Term(
                ParsedFactor(f.expr, eval_method="lookup") if f.expr in stand_in else f
                for f in term.factors
            )
            for term in terms
        ]
        spec = formulaic.ModelSpec(formulaic.SimpleFormula(terms), output="numpy")
        matrix: Any = spec.get_model_matrix(pd.DataFrame(stand_in, index=[0, 1]))
        return [
            (str(each.term), block.scale, [(f.factor.expr, f.reduced) for f in block.factors])
            for each in matrix.model_spec.structure
            for block in each.scoped_terms
        ]

    def _part(self, text: str, reduced: bool) -> _Part:
        kind = self._kinds[text]
        if isinstance(kind, Amounts):
            return _Part(text, [text + suffix for suffix in kind.suffixes], (), np.zeros(0))
        levels = list(kind.levels)
        if kind.contrasts is None:
            names = [f"{text}[{'T.' * reduced}{level}]" for level in levels[int(reduced) :]]
            return _Part(text, names, levels, np.eye(len(levels))[int(reduced) :])
        try:
            coded = encode_contrasts(
                pd.Series(levels, dtype=object),
                kind.contrasts,
                levels=levels,
                reduced_rank=reduced,
                output="numpy",
                _state={},
            )
        except ValueError as error:
            raise SchemaError(
                f"Cannot code {text!r}: {error} They are {few(levels, 10)}."
            ) from None
        about = coded.__formulaic_metadata__
        names = [about.format.format(name=text, field=field) for field in about.column_names or ()]
        return _Part(text, names, levels, np.asarray(coded.__wrapped__, float).T)

    def _add(self, term: str, scale: float, parts: list[_Part]) -> None:
        described = [part.described(self.formula.factors[part.factor].column) for part in parts]
        # The first factor's levels change fastest, as in `assemble`.
        products = [each[::-1] for each in product(*reversed(described))]
        names = [":".join(part.name for part in each) or "Intercept" for each in products]
        if clashes := set(names) & set(self.columns):
            raise SchemaError(f"Two terms would be called {few(clashes)}. Rename that column.")
        self._blocks.append((scale, parts))
        self.columns += names
        self.parts.update(zip(names, products, strict=True))
        variables = {name for part in parts for name in self.formula.factors[part.factor].names}
        for group in {term, *(variables if len(variables) == 1 else ())}:
            self.groups.setdefault(group, []).extend(names)


def learn(factor: Factor, samples: Samples, table: ArrayTable, rows: Ints) -> Amounts | Categories:
    """Evaluate a factor for the first time, and fix any centres or knots for all the frames.

    Coefficients can only be pooled if they mean the same everywhere, so a transform of an imputed
    column learns from all the imputations together.
    """
    factor.state = {}
    value = factor.evaluate(table, rows)
    if factor.state:
        seen = {n: [each[n].values[chosen] for each, chosen in samples()] for n in factor.names}
        if not all(np.array_equal(v[0], other) for v in seen.values() for other in v):
            stacked = {name: _stacked(table[name], parts) for name, parts in seen.items()}
            factor.state = {}
            factor.evaluate(stacked, np.arange(len(stacked[factor.names[0]].values)))
    return value


def _stacked(column: Column, parts: list[Floats]) -> Column:
    values = np.concatenate(parts)
    return replace(column, values=values, skipped=np.zeros(len(values), dtype=bool))


def levels_of(factor: Factor, samples: Samples) -> tuple[Label, ...]:
    """The levels that occur in any frame, in their order. Numbers count as levels too."""
    orders: list[Sequence[Label]] = []
    used: set[Label] = set()
    for table, rows in samples():
        value = as_categories(factor.evaluate(table, rows))
        orders.append(value.levels)
        used.update(value.levels[code] for code in np.flatnonzero(np.bincount(value.codes)))
        if factor.lookup and table[factor.text].levels and len(used) == len(value.levels):
            break  # the frames share their list of levels, and all of it has been seen
    return tuple(level for level in merge_levels(orders) if level in used)


def recoded(value: Categories, levels: Sequence[Label]) -> Ints:
    return positions(value.levels, levels)[value.codes]
