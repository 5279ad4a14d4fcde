"""Model matrices with the same columns in every completed frame.

formulaic parses the formula, decides which dummies are redundant and codes the contrasts, once.
Filling each frame's matrix is then a matter of array look-ups.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, TypeAlias

import formulaic
import numpy as np
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor as ParsedFactor
from formulaic.parser.types import Term
from formulaic.transforms.contrasts import encode_contrasts

from df_impute.arrays import Floats, Ints
from df_impute.errors import DataError, SchemaError, few
from df_impute.estimation.labels import merge_levels
from df_impute.frames.factors import Amounts, Categories, Factor
from df_impute.table import Label, Table

MAX_COLUMNS = 3000
MAX_CELLS = 10**9

Samples: TypeAlias = Callable[[], Iterable[tuple[Table, Ints]]]  # each frame and its rows


class Formula:
    """A parsed formula. `names` are the columns that it reads.

    With `absorbed_constant`, thresholds or fixed effects take the constant's place: factors are
    coded as if it were there, and it gets no column.
    """

    def __init__(
        self, text: str, offset: str | None = None, *, absorbed_constant: bool = False
    ) -> None:
        try:
            parsed: Any = formulaic.Formula(text)
        except (FormulaicError, SyntaxError) as error:
            reason = re.sub(r"\x1b\[[\d;]*m", "", str(error))
            raise SchemaError(f"Cannot read the formula {text!r}: {reason}") from None
        sides = [getattr(parsed, side, None) for side in ("lhs", "rhs")]
        if not all(isinstance(side, formulaic.SimpleFormula) for side in sides) or [
            len(term.factors) for term in parsed.lhs
        ] != [1]:
            raise SchemaError(f"Write one outcome and its terms, as in 'y ~ x + z', not {text!r}.")
        self.text, self.absorbed_constant = text, absorbed_constant
        self.terms: list[Term] = list(parsed.rhs)
        if absorbed_constant and "1" not in self.terms:
            self.terms.insert(0, Term([ParsedFactor("1", eval_method="literal")]))
        self.outcome = _factor(parsed.lhs[0].factors[0])
        self.offset = None if offset is None else Factor(offset, lookup=False)
        self.factors = {
            part.expr: _factor(part)
            for term in self.terms
            for part in term.factors
            if part.eval_method is not ParsedFactor.EvalMethod.LITERAL
        }
        self.pieces = [self.outcome, *self.factors.values(), *filter(None, [self.offset])]
        self.names = list(dict.fromkeys(name for piece in self.pieces for name in piece.names))
        if not self.outcome.names:
            raise SchemaError(f"The outcome of {text!r} mentions no column.")


@dataclass(frozen=True, eq=False)
class _Part:
    """A factor's columns within a term. `coding` is (levels, columns), or None for numbers."""

    factor: str
    names: list[str]
    coding: Floats | None


class ModelMatrix:
    """A formula fitted to all the frames: their levels, and the state of its transforms.

    Attributes
    ----------
    columns : the name of each column.
    groups : the columns of each term, and of each variable that has terms to itself.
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
        self._blocks: list[tuple[float, list[_Part]]] = []
        self.columns: list[str] = []
        self.groups: dict[str, list[str]] = {}
        for structure in self._structure():
            for scoped in structure.scoped_terms:
                parts = [self._part(each.factor.expr, each.reduced) for each in scoped.factors]
                if parts or not formula.absorbed_constant:
                    self._add(str(structure.term), scoped.scale, parts)

    def build(self, table: Table, rows: Ints) -> Floats:
        """(rows, columns), in column-major order."""
        values = {}
        for text, factor in self.formula.factors.items():
            value, kind = factor.evaluate(table, rows), self._kinds[text]
            if isinstance(value, Categories) and isinstance(kind, Categories):
                value = replace(value, codes=recoded(value, kind.levels))
            values[text] = value
        matrix = np.empty((len(self.columns), len(rows)))
        first = 0
        for scale, parts in self._blocks:
            block = np.full((1, len(rows)), float(scale))
            for part in parts:
                value = values[part.factor]
                if isinstance(value, Amounts):
                    lines = value.values.T
                else:
                    assert part.coding is not None
                    lines = part.coding.T.take(value.codes, axis=1)
                block = (lines[:, None] * block).reshape(len(lines) * len(block), len(rows))
            matrix[first : first + len(block)] = block
            first += len(block)
        return matrix.T

    def _check_size(self, rows: int) -> None:
        def width(text: str) -> int:
            kind = self._kinds.get(text)
            return len(kind.levels) if isinstance(kind, Categories) else 1

        widths = {str(t): math.prod(width(f.expr) for f in t.factors) for t in self.formula.terms}
        if (total := sum(widths.values())) > MAX_COLUMNS or total * rows > MAX_CELLS:
            widest = max(widths, key=widths.__getitem__)
            raise DataError(
                f"The model needs about {total:,} columns for {rows:,} rows, {widths[widest]:,} of "
                f"them for {widest!r}. The limits are {MAX_COLUMNS:,} columns and {MAX_CELLS:,} "
                "cells. Merge levels, or declare panel= and use effects='fixed'."
            )

    def _structure(self) -> Any:
        """Which factors lose their first level in which term, read off a tiny stand-in frame."""
        stand_in = {
            text: pd.Categorical([0, 1]) if isinstance(kind, Categories) else np.zeros(2)
            for text, kind in self._kinds.items()
        }
        terms = [
            Term(
                ParsedFactor(f.expr, eval_method="lookup") if f.expr in stand_in else f
                for f in term.factors
            )
            for term in self.formula.terms
        ]
        spec = formulaic.ModelSpec(formulaic.SimpleFormula(terms), output="numpy")
        matrix: Any = spec.get_model_matrix(pd.DataFrame(stand_in, index=[0, 1]))
        return matrix.model_spec.structure

    def _part(self, text: str, reduced: bool) -> _Part:
        kind = self._kinds[text]
        if isinstance(kind, Amounts):
            return _Part(text, [text + suffix for suffix in kind.suffixes], None)
        levels = list(kind.levels)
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
            raise SchemaError(f"Cannot code {text!r}: {error}") from None
        about = coded.__formulaic_metadata__
        names = [about.format.format(name=text, field=field) for field in about.column_names or ()]
        return _Part(text, names, np.asarray(coded.__wrapped__, float).reshape(len(levels), -1))

    def _add(self, term: str, scale: float, parts: list[_Part]) -> None:
        combinations = product(*(part.names for part in reversed(parts)))
        names = [":".join(reversed(each)) or "Intercept" for each in combinations]
        if clashes := set(names) & set(self.columns):
            raise SchemaError(f"Two terms would be called {few(clashes)}. Rename that column.")
        self._blocks.append((scale, parts))
        self.columns += names
        variables = {name for part in parts for name in self.formula.factors[part.factor].names}
        for group in {term, *(variables if len(variables) == 1 else ())}:
            self.groups.setdefault(group, []).extend(names)


def learn(factor: Factor, samples: Samples, table: Table, rows: Ints) -> Amounts | Categories:
    """Evaluate a factor for the first time, and fix any centres or knots for all the frames.

    Coefficients can only be pooled if they mean the same everywhere, so a transform of an imputed
    column learns from all the imputations together.
    """
    factor.state = {}
    value = factor.evaluate(table, rows)
    if factor.state:
        seen = {n: [each[n].values[chosen] for each, chosen in samples()] for n in factor.names}
        if not all(np.array_equal(v[0], other) for v in seen.values() for other in v):
            stacked = {n: replace(table[n], values=np.concatenate(v)) for n, v in seen.items()}
            factor.state = {}
            factor.evaluate(stacked, np.arange(len(stacked[factor.names[0]].values)))
    return value


def levels_of(factor: Factor, samples: Samples) -> tuple[Label, ...]:
    """The levels that occur in any frame, in their order. Numbers count as levels too."""
    orders: list[Sequence[Label]] = []
    used: set[Label] = set()
    for table, rows in samples():
        value = as_categories(factor.evaluate(table, rows))
        orders.append(value.levels)
        used.update(value.levels[code] for code in np.flatnonzero(np.bincount(value.codes)))
    return tuple(level for level in merge_levels(orders) if level in used)


def as_categories(value: Amounts | Categories) -> Categories:
    if isinstance(value, Categories):
        return value
    numbers, codes = np.unique(value.values[:, 0], return_inverse=True)
    return Categories(codes, tuple(int(x) if x.is_integer() else x for x in numbers.tolist()), True)


def recoded(value: Categories, levels: Sequence[Label]) -> Ints:
    position = {level: i for i, level in enumerate(levels)}
    return np.array([position.get(level, -1) for level in value.levels], np.intp)[value.codes]


def _factor(parsed: ParsedFactor) -> Factor:
    return Factor(parsed.expr, lookup=parsed.eval_method is ParsedFactor.EvalMethod.LOOKUP)
