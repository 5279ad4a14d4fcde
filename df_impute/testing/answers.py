"""Random frames that obey, or break, a given schema."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import polars as pl
from hypothesis import assume
from hypothesis import strategies as st

from df_impute._arrays.array_types import Floats, Mask
from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._frames.encoding import Reading
from df_impute._runtime import limits
from df_impute._schema.declarations import Declarations
from df_impute._schema.keywords import ALL_COLUMNS
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import NO, truth
from df_impute._validation.schema_checks import checks
from df_impute.errors import SchemaError
from df_impute.schema import Schema
from df_impute.testing.domains import domains

_REDRAWS = 40
_Recorded = dict[str, tuple[Any, Sequence[Any]]]  # the cells and the levels, by column


def frames(
    schema: Schema,
    *,
    valid: bool = True,
    min_rows: int = 20,
    max_rows: int = 80,
    values: Mapping[str, Sequence[Any]] | None = None,
    library: Literal["pandas", "polars"] = "pandas",
) -> st.SearchStrategy[Any]:
    """Frames with the columns that a schema names, and with holes, skips, codes and brackets.

    Parameters
    ----------
    schema : Schema
    valid : bool
        If true, the holes can be filled so that every rule holds. If false, at least one row
        breaks a rule, and ``declare`` raises a `DataError`.
    min_rows, max_rows : int
    values : dict, optional
        The labels or numbers to choose from, by column; this may add columns. By default they
        are read off the schema's levels, conditions and ranges.
    library : {"pandas", "polars"}

    Examples
    --------
    >>> from hypothesis import given, settings
    >>> import df_impute as dfi
    >>> schema = dfi.Schema(filters={"pay": "employed == 'yes'"})
    >>> @settings(max_examples=5, deadline=None, database=None)
    ... @given(dfi.testing.frames(schema))
    ... def test_only_the_employed_have_pay(frame):
    ...     assert frame.pay[frame.employed == "other"].isna().all()
    >>> test_only_the_employed_have_pay()
    """
    limits.positive("max_rows", max_rows, limits.GENERATED_ROWS)
    declarations = schema._declarations
    choices = domains(declarations) | {name: list(given) for name, given in (values or {}).items()}
    if not choices:
        raise SchemaError("This schema names no column. Give some with values={...}.")
    if not valid and not list(checks(declarations)):
        raise SchemaError("This schema has no rule that a frame could break.")
    made = _frames(declarations, choices, valid, st.integers(min_rows, max_rows))
    return made.map(_to_polars) if library == "polars" else made


@st.composite
def _frames(
    draw: st.DrawFn,
    schema: Declarations,
    choices: dict[str, list[Any]],
    valid: bool,
    sizes: st.SearchStrategy[int],
) -> Any:
    size = draw(sizes)
    missing = draw(st.sampled_from([0.2, 0.0, 0.05, 0.4]))
    sample = _RandomAnswers(schema, choices, 4 * size, draw(st.integers(0, 2**32 - 1)))
    obeys = sample.mend()
    frame = sample.recorded(missing)
    good = np.flatnonzero(obeys & ~_breaks(frame, schema))[:size]
    assume(len(good) == size)
    if valid:
        return frame.take(good).reset_index(drop=True)
    spoilt = sample.spoil(frame)
    bad = np.flatnonzero(_breaks(spoilt, schema))
    assume(len(bad))
    kept = pd.concat([frame.take(good[good != bad[0]][: size - 1]), spoilt.take(bad[:1])])
    return kept.sort_index().reset_index(drop=True)


def _breaks(frame: Any, schema: Declarations) -> Mask:
    reading = Reading(frame, schema, [*frame.columns])
    questionnaire = Questionnaire(schema, reading.table)
    broken = np.zeros(len(frame), dtype=bool)
    for check in checks(schema):
        broken |= check.failing(reading, questionnaire)
    return broken


def _to_polars(frame: Any) -> Any:
    """An Enum keeps the levels that no row happens to hold."""
    levels = {name: frame[name].cat.categories for name in frame.select_dtypes("category")}
    plain = frame.astype(dict.fromkeys(levels, object)).replace({np.nan: None}).to_dict("list")
    texts = {name: pl.Enum(list(x)) for name, x in levels.items() if isinstance(x[0], str)}
    return pl.DataFrame(plain, schema_overrides=texts, strict=False)


class _RandomAnswers:
    """Respondents who answered everything, and the frame in which their answers were recorded."""

    def __init__(self, schema: Declarations, choices: dict[str, list[Any]], n: int, seed: int):
        self.schema = schema
        self.choices = choices
        self.n = n
        self.rng = np.random.default_rng(seed)
        self.fixed = {*schema.ids, *schema.design_columns}
        blank = pd.DataFrame(index=range(n))
        self.table: ArrayTable = Reading(blank, schema, schema.derived).table
        self.table |= {name: self._column(name) for name in choices}

    def mend(self) -> Mask:
        """Draw again whatever breaks a rule. Gives the rows that obey them all in the end."""
        for attempt in range(_REDRAWS, -1, -1):
            self.truth = questionnaire = Questionnaire(self.schema, self.table)
            failing = [truth(rule, questionnaire.known) == NO for rule in questionnaire.rules]
            obeys: Mask = ~np.any([np.zeros(self.n, dtype=bool), *failing], axis=0)
            if obeys.all() or not attempt:
                break
            self.table = dict(self.table)
            for rule, rows in zip(questionnaire.rules, failing, strict=True):
                for name in self.schema.with_ancestors(rule.names):
                    if name in self.choices and name not in self.fixed:
                        values = np.where(rows, self._values(name), self.table[name].values)
                        self.table[name] = replace(self.table[name], values=values)
        return obeys

    def recorded(self, missing: float) -> Any:
        columns: dict[str, Any] = {}
        for name, column in self.truth.resolved.items():
            holes = self._some(0 if name in self.fixed else missing) & column.observed
            columns |= self._record(column, holes)
        return pd.DataFrame({name: _typed(*parts) for name, parts in columns.items()})

    def spoil(self, frame: Any) -> Any:
        """Shuffle each question's answers, and push some amounts far out."""
        spoilt = frame.copy()
        for name in self.table.keys() - self.fixed:
            shuffled = frame[name].take(
                np.random.default_rng(list(name.encode())).permutation(self.n)
            )
            if shuffled.dtype.kind == "f":
                shuffled += self._far_out(name)
            spoilt[name] = shuffled.set_axis(frame.index)
        return spoilt

    def _far_out(self, name: str) -> Floats:
        reach = 10 * np.abs(self.truth.resolved[name].support).max(initial=1)
        return np.resize([0, 0, 0, 0, reach, 0, -reach], self.n)

    def _column(self, name: str) -> Column:
        schema = self.schema
        options = self.choices[name]
        labelled = any(isinstance(option, str | bool) for option in options)
        kind = Kind.NOMINAL if labelled or name in schema.nominal else Kind.CONTINUOUS
        kind = Kind.ORDINAL if name in schema.ordinal else kind
        levels: tuple[Any, ...] = ()
        if kind.has_levels:
            given = schema.skip_values.get(name, {})
            extra = given.values() if isinstance(given, Mapping) else [given]
            levels = tuple(dict.fromkeys((*options, *extra)))
        values = self._values(name, kind)
        never = np.zeros(self.n, dtype=bool)
        return Column(name, kind, values, never, levels, labels=schema.labels.get(name, {}))

    def _values(self, name: str, kind: Kind | None = None) -> Floats:
        schema = self.schema
        options = self.choices[name]
        rows = np.arange(self.n)
        has_levels = (kind or self.table[name].kind).has_levels
        person, wave = schema.panel or (None, None)
        persons = rows // len(self.choices[wave]) if wave else rows
        if not has_levels and (
            name == person or name in (*schema.ids, *schema.nesting, *schema.fpc)
        ):
            if name in schema.ids:
                return rows.astype(np.float64)
            if name in schema.fpc:
                return np.full(self.n, 1e6)
            units = persons if name == person else persons // 4
            return units.astype(np.float64)
        picks = self.rng.integers(len(options), size=self.n)
        if name == wave:
            picks = rows % len(options)
        elif name in schema.strata:
            picks = persons // 8 % len(options)
        elif name in schema.constant:
            picks = picks[persons if schema.constant[name] == person else persons // 4]
        return np.array(picks if has_levels else np.array(options)[picks], dtype=np.float64)

    def _record(self, column: Column, holes: Mask) -> _Recorded:
        """The cells and the levels of a column, and of the columns that describe it."""
        schema = self.schema
        name = column.name
        values = column.values
        bottom, top = np.array(schema.censored.get(name, (None, None)), dtype=float)
        cells: Any = np.where(column.observed, np.fmax(np.fmin(values, top), bottom), np.nan)
        if column.kind.has_levels:
            cells = np.array([*column.levels, None], object)[
                np.nan_to_num(cells, nan=-1).astype(int)
            ]
        answers = cells
        cells = cells.astype(object)
        cells[holes | ~column.observed] = None
        for declared, rows in ((schema.missing_codes, holes), (schema.skip_codes, column.skipped)):
            codes = [*declared.get(name, ()), *declared.get(ALL_COLUMNS, ())]
            words = column.kind.has_levels and isinstance(column.levels[0], str)
            usable = str | int | float if words or name in schema.numeric else int | float
            codes = [code for code in codes if isinstance(code, usable)]
            if codes:
                cells[rows & self._some(0.7)] = codes[self.rng.integers(len(codes))]
        for answer, levels in schema.coarse.get(name, {}).items():
            cells[holes & self._some(0.5) & [x in levels for x in answers]] = answer
        found: _Recorded = {name: (cells, column.levels)}
        if name in schema.brackets:
            found |= self._brackets(name, np.where(holes & self._some(0.6), values, np.nan))
        flags = schema.flags
        if flags and name in flags.columns:
            flag = np.full(self.n, None)
            flag[holes], flag[column.skipped] = (
                (*x, None)[0] for x in (flags.missing, flags.skipped)
            )
            found[flags.columns[name]] = (flag, (*flags.missing, *flags.skipped))
        return found

    def _brackets(self, name: str, amounts: Floats) -> _Recorded:
        brackets = self.schema.brackets[name]
        if brackets.column is None:
            width = np.ceil(np.ptp(self.choices[name]) / 5)
            low = amounts // width * width
            ends = {
                brackets.lower: low,
                brackets.upper: np.where(self._some(0.2), np.nan, low + width),
            }
            return {end: (cells, ()) for end, cells in ends.items() if end is not None}
        chosen = np.full(self.n, None)
        for answer, ends_given in brackets.ranges.items():
            low, high = np.array(ends_given, dtype=float)
            inside = ~(np.isnan(amounts) | (amounts < low) | (amounts >= high))
            chosen[inside & (pd.isna(chosen) | self._some(0.3))] = answer
        return {brackets.column: (chosen, tuple(brackets.ranges))}

    def _some(self, share: float) -> Mask:
        return self.rng.random(self.n) < share


def _typed(cells: Any, levels: Sequence[Any]) -> Any:
    """A categorical keeps the levels that no row happens to hold."""
    used = pd.Series(cells).dropna().unique()
    if levels:
        return pd.Categorical(cells, categories=list(dict.fromkeys((*levels, *used))))
    return cells if any(isinstance(cell, str) for cell in used) else cells.astype(np.float64)
