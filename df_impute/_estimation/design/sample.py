"""What a declaration fixes about the full sample, so that any later subset of rows is a domain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column, Label
from df_impute._arrays.grouping import cross, keys_at, numbers_of
from df_impute._estimation.design import replicates as replication
from df_impute._estimation.design.variance import Design, Stage
from df_impute._schema.compound_declarations import Replicates
from df_impute._schema.declarations import Declarations
from df_impute.errors import DataError, few


@dataclass(frozen=True, eq=False)
class Strata:
    """The strata of one stage of sampling, in the full sample.

    Attributes
    ----------
    columns : the columns that name a stratum, those of the earlier stages included.
    unit : the column that names a sampled unit within its stratum. None if rows were sampled.
    position : where each stratum's labels point in the two arrays.
    sampled : how many units were sampled in each stratum.
    fraction : the share of the stratum's units that this is, or 0 without a correction.
    """

    columns: tuple[str, ...]
    unit: str | None
    position: dict[tuple[Label, ...], int]
    sampled: Ints
    fraction: Floats

    @classmethod
    def count(
        cls, table: ArrayTable, columns: tuple[str, ...], unit: str | None, fpc: str | None
    ) -> Self:
        stratum, example, _, unit_rows = _nest(table, columns, unit)
        keys = keys_at([table[name] for name in columns], example)
        sampled = np.bincount(stratum[unit_rows])
        fraction: Floats = np.zeros(len(keys))
        if fpc is not None:
            fraction = _sampling_fractions(table, fpc, stratum, example, sampled)
        return cls(columns, unit, {key: i for i, key in enumerate(keys)}, sampled, fraction)

    def locate(self, table: ArrayTable, reach: Floats) -> tuple[Stage, Floats]:
        """Place a frame's rows. Also returns each row's sampling fraction at this stage."""
        stratum, example, unit, unit_rows = _nest(table, self.columns, self.unit)
        keys = keys_at([table[name] for name in self.columns], example)
        if unknown := [key for key in keys if key not in self.position]:
            raise DataError(
                f"The declared sample has no {few(unknown)} in {few(self.columns)}. "
                "Leave the design columns as they are, or declare the changed frame anew."
            )
        known = np.array([self.position[key] for key in keys], dtype=np.intp)
        sampled, fraction = self.sampled[known], self.fraction[known]
        if (np.bincount(stratum[unit_rows], minlength=len(keys)) > sampled).any():
            units = f"values of {self.unit!r}" if self.unit else "rows"
            raise DataError(
                f"There are more {units} than the declared sample had. If rows were repeated, "
                "declare psu= with the column that names the sampled unit."
            )
        scale = reach[example] * (1 - fraction)
        return Stage(unit, stratum[unit_rows], sampled, scale), fraction[stratum]


@dataclass(frozen=True, eq=False)
class Sample:
    """The sample design, with the counts of the full sample.

    It holds no weights. Each completed frame has its own, in the columns that are named here.

    Attributes
    ----------
    df : the design's degrees of freedom.
    declared : a sample design was declared, as opposed to mere nesting or nothing.
    notes : what a result should say about its standard errors.
    rows : how many the full sample has, if that is known.
    """

    weights: str | None
    stages: tuple[Strata, ...]
    replicates: Replicates | None
    df: float
    declared: bool
    notes: tuple[str, ...]
    rows: int | None = None

    @classmethod
    def of(cls, schema: Declarations, table: ArrayTable) -> Self:
        """Check the design columns of the full sample, and count its strata and units."""
        rows = _length(table) if table else None
        if schema.weights is not None and schema.replicates is not None:
            return cls._replicated(schema.weights, schema.replicates, table)
        declared = bool(schema.weights or schema.strata or schema.psu or schema.fpc)
        units = schema.psu or _nesting(schema)
        if not declared and not units:
            return cls(None, (), None, np.inf, False, (), rows)

        stages: list[Strata] = []
        columns: tuple[str, ...] = ()
        # Without a correction the first stage counts as drawn with replacement, and then the
        # spread between its units holds the variance of all the later stages.
        for depth in range(max(len(units), len(schema.fpc)) if schema.fpc else 1):
            columns += schema.strata[depth : depth + 1]
            unit = units[depth] if depth < len(units) else None
            fpc = schema.fpc[depth] if depth < len(schema.fpc) else None
            stages.append(Strata.count(table, columns, unit, fpc))
            columns += units[depth : depth + 1]

        stratum, _, unit_codes, _ = _nest(table, stages[0].columns, stages[0].unit)
        counts = _weights(table, schema.weights) > 0
        df = np.count_nonzero(np.bincount(unit_codes[counts]))
        df -= np.count_nonzero(np.bincount(stratum[counts]))
        notes = _describe(schema, stages, int(df))
        return cls(schema.weights, tuple(stages), None, float(df), declared, notes, rows)

    @classmethod
    def _replicated(cls, main: str, declared: Replicates, table: ArrayTable) -> Self:
        weights = _weights(table, main)
        replicates = replication.read_replicates(table, declared, main, weights)
        replication.warn_of_another_kind(replicates, declared, weights)
        df = declared.df or replication.degrees_of_freedom(replicates)
        notes = [f"Design: {len(declared.columns)} {declared.kind} replicate weights, {df:g} df."]
        blanks = replication.count_blanks(table, declared, weights)
        if blanks:
            notes.append(f"Blank replicate weights count as 0: {blanks:,} of them.")
        return cls(main, (), declared, float(df), True, tuple(notes), _length(table))

    @property
    def independent(self) -> bool:
        """Rows are independent and equally weighted, so the textbook formulas hold."""
        return not self.stages and self.replicates is None

    @property
    def weight_columns(self) -> list[str]:
        """The main weight and its replicates."""
        if self.weights is None:
            return []
        return [self.weights, *(self.replicates.columns if self.replicates else ())]

    @property
    def stage_columns(self) -> list[str]:
        """The columns that place a row in its strata and units."""
        names = [name for stage in self.stages for name in (*stage.columns, stage.unit)]
        return [name for name in dict.fromkeys(names) if name is not None]

    @property
    def columns(self) -> list[str]:
        """The columns that `design` reads."""
        return list(dict.fromkeys([*self.weight_columns, *self.stage_columns]))

    def designs(self, tables: Iterable[ArrayTable]) -> Iterator[Design]:
        """The design of each frame. What a frame shares with the one before is not made again."""
        previous: ArrayTable = {}
        for table in tables:
            if not previous or not _same_rows(previous, table, self.stage_columns):
                design = self.design(table)
            elif not _same_rows(previous, table, self.weight_columns):
                design = self._weighted(design, table)
            previous = table
            yield design

    def design(self, table: ArrayTable) -> Design:
        """The design of a frame that holds all or some of the sample's rows."""
        if self.independent:
            return Design.of_independent_rows(_length(table))
        stages = []
        reach: Floats = np.ones(_length(table))  # the chance of passing all the stages so far
        for strata in self.stages:
            stage, fraction = strata.locate(table, reach)
            stages.append(stage)
            reach = reach * fraction
        implied = 1 / reach if reach.all() else np.ones(len(reach))
        return self._weighted(Design(implied, self.df, tuple(stages)), table)

    def _weighted(self, design: Design, table: ArrayTable) -> Design:
        """The same strata and units, with this frame's weights if any are declared."""
        if self.weights is None:
            return design
        weights = _weights(table, self.weights)
        if self.replicates is None:
            return replace(design, weights=weights)
        replicates = replication.read_replicates(table, self.replicates, self.weights, weights)
        return replace(design, weights=weights, replicates=replicates)


def _same_rows(first: ArrayTable, second: ArrayTable, names: Sequence[str]) -> bool:
    """Two frames are as long as each other, and agree in these columns."""
    if _length(first) != _length(second):
        return False
    return all(_same_column(first[name], second[name]) for name in names)


def _same_column(first: Column, second: Column) -> bool:
    if first is second:
        return True
    if first.levels != second.levels:
        return False
    # Compared by their bits, blanks equal each other.
    return np.array_equal(first.values.view(np.int64), second.values.view(np.int64))


def _nesting(schema: Declarations) -> tuple[str, ...]:
    """Rows of one group or person are not independent, so these stand in for undeclared PSUs."""
    if schema.fpc:
        return ()
    if schema.group and not schema.strata:
        return (schema.group,)
    return schema.panel[:1] if schema.panel else ()


def _nest(
    table: ArrayTable, columns: tuple[str, ...], unit: str | None
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's stratum, a row of each stratum, each row's unit, and a row of each unit."""
    length = _length(table)
    stratum, example = cross((_complete(table, name) for name in columns), length)
    if unit is None:
        return stratum, example, np.arange(length), np.arange(length)
    return stratum, example, *cross([stratum, _complete(table, unit)], length)


def _length(table: ArrayTable) -> int:
    return len(next(iter(table.values())).values)


def _complete(table: ArrayTable, name: str) -> Floats:
    values = table[name].values
    if len(holes := np.flatnonzero(np.isnan(values))):
        raise DataError(
            f"The design column {name!r} has no value in rows {few(holes)}. "
            "Fill it in from the survey's documentation, or drop those rows before declaring."
        )
    return values


def _amounts(table: ArrayTable, name: str) -> Floats:
    _complete(table, name)
    numbers = numbers_of(table[name])
    if numbers is None:
        raise DataError(f"The design column {name!r} holds text. Convert it to numbers.")
    if len(bad := np.flatnonzero((numbers < 0) | np.isinf(numbers))):
        raise DataError(
            f"The design column {name!r} is negative or infinite in rows {few(bad)}. "
            "Correct those values, or drop the rows before declaring."
        )
    return numbers


def _weights(table: ArrayTable, name: str | None) -> Floats:
    return np.ones(_length(table)) if name is None else _amounts(table, name)


def _sampling_fractions(
    table: ArrayTable, name: str, stratum: Ints, example: Ints, sampled: Ints
) -> Floats:
    values = _amounts(table, name)
    remedy = "Give each stratum's number of units in the population, or its sampling fraction."
    if len(odd := np.flatnonzero(~np.isclose(values, values[example][stratum], atol=0))):
        raise DataError(f"fpc {name!r} varies within a stratum, in rows {few(odd)}. {remedy}")
    given = values[example]
    if given.max() <= 1 and given.all():
        return given
    if (short := given < sampled).any():
        raise DataError(
            f"fpc {name!r} is {few(given[short])} in strata where {few(sampled[short])} units "
            f"were sampled. {remedy}"
        )
    return sampled / given


def _describe(schema: Declarations, stages: list[Strata], df: int) -> tuple[str, ...]:
    first = stages[0]
    units = f"PSUs ({first.unit})" if first.unit else "rows"
    parts = [f"{first.sampled.sum():,} {units}"]
    if first.columns:
        parts[0] += f" in {len(first.sampled):,} strata"
    if schema.weights:
        parts.append(f"weights {schema.weights}")
    if schema.fpc:
        parts.append(f"{len(stages)}-stage finite population correction")
    notes = [f"Design: {', '.join(parts)}, {df:,} df."]
    lonely = sum(np.count_nonzero((s.sampled == 1) & (s.fraction < 1)) for s in stages)
    if lonely:
        notes.append(
            f"Strata with one sampled unit: {lonely:,}. Such a unit is compared with the mean of "
            "all units, which tends to overstate the variance."
        )
    return tuple(notes)
