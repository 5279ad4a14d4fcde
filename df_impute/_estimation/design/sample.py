"""What a declaration fixes about the full sample, so that any later subset of rows is a domain."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._estimation.design import replicates as replication
from df_impute._estimation.design.calibrated_design import CalibratedDesign
from df_impute._estimation.design.calibration_margins import Margins, columns_with_holes
from df_impute._estimation.design.matching_rows import positions_among
from df_impute._estimation.design.strata import Strata, nest, read_weights, row_count
from df_impute._estimation.design.variance import Design
from df_impute._schema.compound_declarations import Replicates
from df_impute._schema.declarations import Declarations
from df_impute._schema.known_totals import Calibration
from df_impute.errors import DataError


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
    calibrated_rows : once `pipe` has dropped rows of a calibrated sample, the `columns` of all
        its rows: one table for each frame, or one for all.
    omits_holes : rows with a hole in a margin lose their weight, and the others are calibrated.
    """

    weights: str | None
    stages: tuple[Strata, ...]
    replicates: Replicates | None
    df: float
    declared: bool
    notes: tuple[str, ...]
    rows: int | None = None
    calibration: Calibration | None = None
    calibrated_rows: tuple[ArrayTable, ...] = ()
    omits_holes: bool = False

    @classmethod
    def of(cls, schema: Declarations, table: ArrayTable) -> Self:
        """Check the design columns of the full sample, and count its strata and units."""
        sample = cls._uncalibrated(schema, table)
        if schema.calibration is None:
            return sample
        return sample.calibrated(schema.calibration, row_count(table))

    @classmethod
    def _uncalibrated(cls, schema: Declarations, table: ArrayTable) -> Self:
        rows = row_count(table) if table else None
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

        # The df are the first stage's units less its strata, among the rows with a weight.
        stratum, _, unit_codes, _ = nest(table, stages[0].columns, stages[0].unit)
        counts = read_weights(table, schema.weights) > 0
        df = np.count_nonzero(np.bincount(unit_codes[counts]))
        df -= np.count_nonzero(np.bincount(stratum[counts]))
        notes = _describe(schema, stages, int(df))
        return cls(schema.weights, tuple(stages), None, float(df), declared, notes, rows)

    @classmethod
    def _replicated(cls, main: str, declared: Replicates, table: ArrayTable) -> Self:
        weights = read_weights(table, main)
        replicates = replication.read_replicates(table, declared, main, weights)
        replication.warn_of_another_kind(replicates, declared, weights)
        df = declared.df or replication.degrees_of_freedom(replicates)
        notes = [f"Design: {len(declared.columns)} {declared.kind} replicate weights, {df:g} df."]
        blanks = replication.count_blanks(table, declared, weights)
        if blanks:
            notes.append(f"Blank replicate weights count as 0: {blanks:,} of them.")
        return cls(main, (), declared, float(df), True, tuple(notes), row_count(table))

    def calibrated(self, calibration: Calibration, rows: int) -> Self:
        """The same sample, with the `rows` that it has now calibrated to these totals alone."""
        sample = self
        if self.independent:
            # Unequal weights end the textbook formulas: each row becomes a sampled unit.
            rows = self.rows or rows
            one_stratum = Strata((), None, {(): 0}, np.array([rows]), np.zeros(1))
            sample = replace(self, stages=(one_stratum,), df=rows - 1.0)
        outdated = self.calibration and _describe_calibration(self.calibration)
        notes = [note for note in self.notes if note != outdated]
        notes.append(_describe_calibration(calibration))
        return replace(
            sample, declared=True, notes=tuple(notes), calibration=calibration, calibrated_rows=()
        )

    def of_frames(self, chosen: range) -> Self:
        """The sample of some of the completed frames."""
        if len(self.calibrated_rows) < 2:
            return self
        return replace(self, calibrated_rows=tuple(self.calibrated_rows[i] for i in chosen))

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
    def margin_columns(self) -> list[str]:
        return list(self.calibration.columns) if self.calibration else []

    @property
    def columns(self) -> list[str]:
        """The columns that `design` reads."""
        names = [*self.weight_columns, *self.stage_columns, *self.margin_columns]
        return list(dict.fromkeys(names))

    def designs(self, tables: Iterable[ArrayTable]) -> Iterator[Design]:
        """The design of each frame. What a frame shares with the one before is not made again."""
        previous: ArrayTable = {}
        for frame, table in enumerate(tables):
            whole = self._whole(table, frame)
            if not previous or not _same_rows(previous, whole, self.stage_columns):
                start = self.uncalibrated_design(whole)
                design = self._calibrated(start, whole)
            elif not _same_rows(previous, whole, self.weight_columns):
                start = self._weighted(start, whole)
                design = self._calibrated(start, whole)
            elif not _same_rows(previous, whole, self.margin_columns):
                design = self._calibrated(start, whole)
            previous = whole
            yield self._of_kept_rows(design, table, whole)

    def design(self, table: ArrayTable, frame: int = 0) -> Design:
        """The design of a frame that holds all or some of the sample's rows."""
        whole = self._whole(table, frame)
        design = self._calibrated(self.uncalibrated_design(whole), whole)
        return self._of_kept_rows(design, table, whole)

    def margins_with_holes(self, table: ArrayTable) -> list[str]:
        """The columns that must be imputed before this frame can be calibrated."""
        if self.calibration is None:
            return []
        return columns_with_holes(table, self.calibration, read_weights(table, self.weights) > 0)

    def check_margins(self, table: ArrayTable) -> None:
        """Compare the totals with the levels that are observed, before any hole is filled."""
        if self.calibration is not None:
            design = self._without_holes(self.uncalibrated_design(table), table)
            Margins.of(table, self.calibration, design.weights)

    def uncalibrated_design(self, table: ArrayTable) -> Design:
        """The design of a frame's rows as they were sampled."""
        if self.independent:
            return Design.of_independent_rows(row_count(table))
        stages = []
        reach: Floats = np.ones(row_count(table))  # the chance of passing all the stages so far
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
        weights = read_weights(table, self.weights)
        if self.replicates is None:
            return replace(design, weights=weights)
        replicates = replication.read_replicates(table, self.replicates, self.weights, weights)
        return replace(design, weights=weights, replicates=replicates)

    def _calibrated(self, start: Design, table: ArrayTable) -> Design:
        if self.calibration is None:
            return start
        is_weighted = self.weights is not None or bool((start.weights != 1).any())  # by fpc=
        if self.omits_holes:
            start = self._without_holes(start, table)
        replicates = self.weight_columns[1:]
        return CalibratedDesign.of(start, table, self.calibration, replicates, is_weighted)

    def _without_holes(self, design: Design, table: ArrayTable) -> Design:
        """With weights of 0 for the rows that have a hole in a margin."""
        complete = ~np.any([table[name].missing for name in self.margin_columns], axis=0)
        replicates = design.replicates
        if replicates is not None:
            replicates = replace(replicates, weights=replicates.weights * complete)
        return replace(design, weights=design.weights * complete, replicates=replicates)

    def _whole(self, table: ArrayTable, frame: int) -> ArrayTable:
        """The rows that are calibrated together with this frame's."""
        if not self.calibrated_rows:
            return table
        return self.calibrated_rows[frame if len(self.calibrated_rows) > 1 else 0]

    def _of_kept_rows(self, design: Design, table: ArrayTable, whole: ArrayTable) -> Design:
        """From the design of all the calibrated rows, that of the frame's."""
        if not isinstance(design, CalibratedDesign) or table is whole:
            return design
        position = positions_among(self._keys(table), self._keys(whole), self.columns)
        if position is None:
            raise DataError(
                "The weights, the design or the margins have changed since pipe dropped rows of "
                "this calibrated sample. Make that change before calibrating."
            )
        return design.of_rows(position)

    def _keys(self, table: ArrayTable) -> ArrayTable:
        """What tells rows apart. Those without a weight may have had their margins imputed."""
        counted = read_weights(table, self.weights) > 0
        keys = dict(table)
        for name in set(self.margin_columns) - {*self.weight_columns, *self.stage_columns}:
            keys[name] = replace(table[name], values=np.where(counted, table[name].values, np.nan))
        return keys


def _same_rows(first: ArrayTable, second: ArrayTable, names: Sequence[str]) -> bool:
    """Two frames are as long as each other, and agree in these columns."""
    if row_count(first) != row_count(second):
        return False
    return all(same_column(first[name], second[name]) for name in names)


def same_column(first: Column, second: Column) -> bool:
    if first is second:
        return True
    if first.levels != second.levels:
        return False
    # Compared by their bits, blanks equal each other.
    same_values = np.array_equal(first.values.view(np.int64), second.values.view(np.int64))
    return same_values and np.array_equal(first.skipped, second.skipped)


def _nesting(schema: Declarations) -> tuple[str, ...]:
    """Rows of one group or person are not independent, so these stand in for undeclared PSUs."""
    if schema.fpc:
        return ()
    if schema.group and not schema.strata:
        return (schema.group,)
    return schema.panel[:1] if schema.panel else ()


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


def _describe_calibration(calibration: Calibration) -> str:
    margins = ", ".join(" x ".join(columns) for columns in calibration.totals)
    bounds = "" if calibration.bounds is None else f" within {calibration.bounds}"
    return f"Weights calibrated to {margins} ({calibration.method}{bounds})."
