"""What a declaration fixes about the full sample, so that any later subset of rows is a domain."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.errors import DataError, few
from df_impute.estimation.labels import cross, keys_at, numbers_of
from df_impute.estimation.variance import Design, ReplicateWeights, Stage
from df_impute.schema import Declarations, Replicates
from df_impute.table import Label, Table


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
        cls, table: Table, columns: tuple[str, ...], unit: str | None, fpc: str | None
    ) -> Self:
        stratum, example, _, unit_rows = _nest(table, columns, unit)
        keys = keys_at([table[name] for name in columns], example)
        sampled = np.bincount(stratum[unit_rows])
        fraction: Floats = np.zeros(len(keys))
        if fpc is not None:
            fraction = _sampling_fractions(table, fpc, stratum, example, sampled)
        return cls(columns, unit, {key: i for i, key in enumerate(keys)}, sampled, fraction)

    def locate(self, table: Table, reach: Floats) -> tuple[Stage, Floats]:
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
    def of(cls, schema: Declarations, table: Table) -> Self:
        """Check the design columns of the full sample, and count its strata and units."""
        rows = _length(table) if table else None
        if schema.replicates is not None:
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
    def _replicated(cls, weights: str | None, replicates: Replicates, table: Table) -> Self:
        matrix = _replicate_matrix(table, replicates)
        df = (
            replicates.df or np.linalg.matrix_rank(matrix @ matrix.T, 1e-11 * np.sum(matrix**2)) - 1
        )
        note = f"Design: {len(matrix)} {replicates.kind} replicate weights, {df:g} df."
        return cls(weights, (), replicates, float(df), True, (note,), _length(table))

    @property
    def independent(self) -> bool:
        """Rows are independent and equally weighted, so the textbook formulas hold."""
        return not self.stages and self.replicates is None

    @property
    def columns(self) -> list[str]:
        """The columns that `design` reads."""
        names = [self.weights, *(self.replicates.columns if self.replicates else ())]
        names += [name for stage in self.stages for name in (*stage.columns, stage.unit)]
        return [name for name in dict.fromkeys(names) if name is not None]

    def design(self, table: Table) -> Design:
        """The design of a frame that holds all or some of the sample's rows."""
        weights = _weights(table, self.weights)
        if self.replicates is not None:
            matrix = _replicate_matrix(table, self.replicates)
            replicates = ReplicateWeights(matrix, _scales(self.replicates), self.replicates.mse)
            return Design(weights, self.df, replicates=replicates)
        if self.independent:
            return Design.of_independent_rows(len(weights))

        stages = []
        reach: Floats = np.ones(len(weights))  # the chance of passing all the stages so far
        for strata in self.stages:
            stage, fraction = strata.locate(table, reach)
            stages.append(stage)
            reach = reach * fraction
        if self.weights is None and reach.all():
            weights = 1 / reach
        return Design(weights, self.df, tuple(stages))


def _nesting(schema: Declarations) -> tuple[str, ...]:
    """Rows of one group or person are not independent, so these stand in for undeclared PSUs."""
    if schema.fpc:
        return ()
    if schema.group and not schema.strata:
        return (schema.group,)
    return schema.panel[:1] if schema.panel else ()


def _nest(
    table: Table, columns: tuple[str, ...], unit: str | None
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's stratum, a row of each stratum, each row's unit, and a row of each unit."""
    length = _length(table)
    stratum, example = cross((_complete(table, name) for name in columns), length)
    if unit is None:
        return stratum, example, np.arange(length), np.arange(length)
    return stratum, example, *cross([stratum, _complete(table, unit)], length)


def _length(table: Table) -> int:
    return len(next(iter(table.values())).values)


def _complete(table: Table, name: str) -> Floats:
    values = table[name].values
    if len(holes := np.flatnonzero(np.isnan(values))):
        raise DataError(
            f"The design column {name!r} has no value in rows {few(holes)}. "
            "Fill it in from the survey's documentation, or drop those rows before declaring."
        )
    return values


def _amounts(table: Table, name: str) -> Floats:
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


def _weights(table: Table, name: str | None) -> Floats:
    return np.ones(_length(table)) if name is None else _amounts(table, name)


def _sampling_fractions(
    table: Table, name: str, stratum: Ints, example: Ints, sampled: Ints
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


def _replicate_matrix(table: Table, replicates: Replicates) -> Floats:
    return np.array([_amounts(table, name) for name in replicates.columns])


def _scales(replicates: Replicates) -> Floats:
    """What each replicate's squared deviation is multiplied by."""
    count = len(replicates.columns)
    if replicates.scales is not None:
        return np.multiply(replicates.scales, replicates.scale or 1.0)
    usual = {
        "brr": 1 / count,
        "fay": 1 / (count * (1 - (replicates.rho or 0.0)) ** 2),
        "jackknife": (count - 1) / count,
        "bootstrap": 1 / (count - 1),
    }
    return np.full(count, replicates.scale or usual[replicates.kind])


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
