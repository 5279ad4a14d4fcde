"""A design whose weights were calibrated, with variances that know of it.

Replicates are calibrated one by one. By linearisation, only the part of an estimate's influence
values that the margins do not predict still varies from sample to sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable
from df_impute._estimation.design.calibration_margins import Margins
from df_impute._estimation.design.calibration_solver import Calibrator
from df_impute._estimation.design.variance import (
    Design,
    Form,
    ReplicateWeights,
    sum_by,
    variances,
)
from df_impute._numerics.linear.algebra import Matrix, gram, solve
from df_impute._schema.known_totals import Calibration
from df_impute.errors import DataError


@dataclass(frozen=True, eq=False, kw_only=True)
class CalibratedDesign(Design):
    """The design of a frame that holds all or some of the rows that were calibrated.

    Attributes
    ----------
    start : the design of all those rows, before calibration.
    all_weights : (calibrated rows,) their new weights.
    position : (rows,) where the frame's rows lie among them.
    """

    start: Design
    calibrator: Calibrator
    all_weights: Floats
    position: Ints

    @classmethod
    def of(
        cls,
        start: Design,
        table: ArrayTable,
        declared: Calibration,
        replicates: Sequence[str],
        is_weighted: bool,
    ) -> Self:
        """Calibrate the weights of `start`, and those of its `replicates`, which are named."""
        if not start.weights.any():
            raise DataError("No row has a weight, so there is nothing to calibrate.")
        margins = Margins.of(table, declared, start.weights)
        if not is_weighted:
            start = replace(start, weights=_equal_weights(margins, start.weights > 0))
        calibrator = Calibrator.of(margins, declared, start.weights)
        weights = calibrator.calibrated(start.weights)
        _refuse_negative(weights, margins)
        return cls(
            weights,
            start.df,
            start.stages,
            _calibrated_replicates(start.replicates, replicates, calibrator),
            start=start,
            calibrator=calibrator,
            all_weights=weights,
            position=np.arange(len(weights)),
        )

    def of_rows(self, rows: Ints) -> Self:
        """The design of a frame that has kept only these rows."""
        replicates = self.replicates
        if replicates is not None:
            replicates = replace(replicates, weights=replicates.weights[:, rows])
        return replace(
            self,
            weights=self.weights[rows],
            stages=tuple(replace(stage, unit=stage.unit[rows]) for stage in self.stages),
            replicates=replicates,
            position=self.position[rows],
        )

    @property
    def uncalibrated(self) -> Design:
        return self.start

    def recalibrated(self, weights: Floats) -> Floats:
        if weights.ndim == 2:
            return np.array([self.recalibrated(line) for line in weights])
        return self.calibrator.nearly_calibrated(weights)[self.position]

    def covariance_of_total(self, values: Matrix, rows: Ints, form: Form = gram) -> Floats:
        """That of the totals of the residuals z - x B, from regressing `values` on the margins.

        Outside `rows` z is zero but its residuals are not, so they would fill a dense matrix of
        all rows by all estimates. We expand the square instead. If V(x) = R R', and C(x, z) = R A,

            V(z - x B) = V(z) - A'A + (A - R'B)'(A - R'B).
        """
        if self.replicates is not None:
            return super().covariance_of_total(values, rows, form)
        if values.shape[1] == 1:
            values = _dense(values)  # which `sum_by` adds up faster
        fixed = super().covariance_of_total(values, rows, form)
        among_all = self.position[rows]
        root, inverse_root = self._roots_of_margin_covariance
        shared = inverse_root @ self._covariance_with_margins(values, among_all)
        unexplained = shared - root.T @ self._coefficients(values, among_all)
        ones = np.ones(len(shared))
        explained = form(shared, ones)
        covariance = fixed - explained + form(unexplained, ones)
        # The margins' own totals do not vary at all.
        exact = variances(covariance) <= 1e-11 * variances(fixed)
        covariance[exact] = covariance[..., exact] = 0
        return covariance

    def _coefficients(self, values: Matrix, rows: Ints) -> Floats:
        """(p, k) the regression B, over all the calibrated rows and with their start weights."""
        cell = self.calibrator.margins.cell
        x = self.calibrator.x
        sums = sum_by(cell[rows], x.shape[0], values, self.start.weights[rows])
        return solve(self._margin_gram, _dense(x.T @ sums))

    def _covariance_with_margins(self, values: Matrix, rows: Ints) -> Floats:
        """(p, k) C(x, z): how the totals of the margins vary with those of `values`."""
        weights = self.all_weights[rows]
        parts = [
            deviations.T @ sum_by(stage.unit[rows], len(deviations), values, weights)
            for stage, deviations in zip(self.start.stages, self._margin_deviations, strict=True)
        ]
        return np.asarray(sum(parts))

    @cached_property
    def _margin_gram(self) -> Floats:
        return gram(self.calibrator.x, self.calibrator.margins.in_cells(self.start.weights))

    @cached_property
    def _margin_totals(self) -> list[Floats]:
        """For each stage, (units, p) the weighted totals of x."""
        from scipy import sparse

        x = self.calibrator.x
        rows = np.arange(len(self.all_weights) + 1)
        cell = self.calibrator.margins.cell
        in_cell = sparse.csr_array((self.all_weights, cell, rows), (len(cell), x.shape[0]))
        return [
            _dense(sum_by(stage.unit, len(stage.stratum), in_cell) @ x)
            for stage in self.start.stages
        ]

    @cached_property
    def _margin_deviations(self) -> list[Floats]:
        stages = zip(self.start.stages, self._margin_totals, strict=True)
        return [stage.deviations(totals) for stage, totals in stages]

    @cached_property
    def _roots_of_margin_covariance(self) -> tuple[Floats, Floats]:
        """(p, rank) R, and its (rank, p) inverse. Few PSUs make the rank lower than p."""
        stages = zip(self._margin_deviations, self._margin_totals, strict=True)
        covariance = sum(deviations.T @ totals for deviations, totals in stages)
        # On this scale no variance can be far above 1, whatever the margins' units.
        unit = self.calibrator.margins.in_cells(self.all_weights) @ abs(self.calibrator.x)
        unit = np.where(unit > 0, unit, 1)
        values, vectors = np.linalg.eigh(covariance / np.outer(unit, unit))
        varies = values > max(1e-14 * values.max(initial=0), 1e-22)
        lengths = np.sqrt(values[varies])
        axes = vectors[:, varies]
        return axes * lengths * unit[:, None], (axes / lengths / unit[:, None]).T

    @cached_property
    def _unit_marks(self) -> NDArray[Any]:
        # Calibration gives each row its own factors, which would hide the units behind replicates.
        return self.start._unit_marks[self.position]


def _equal_weights(margins: Margins, counted: Mask) -> Floats:
    """Where a sample without weights starts: each row stands for an equal part of the whole."""
    if margins.population is None:
        raise DataError(
            "Without weights=, calibration needs the size of the population. Add a margin with a "
            "count for each level of a column that everyone was asked, or declare weights=."
        )
    return counted * (margins.population / np.count_nonzero(counted))


def _refuse_negative(weights: Floats, margins: Margins) -> None:
    """Quantiles, shares and likelihoods lose their meaning under negative weights."""
    if count := np.count_nonzero(weights < 0):
        names = ", ".join(margin.name for margin in margins.each)
        raise DataError(
            f"Linear calibration to {names} gives {count:,} rows a negative weight. Check the "
            'totals, and use method="raking", or bounds= such as (0.2, 5).'
        )


def _calibrated_replicates(
    start: ReplicateWeights | None, names: Sequence[str], calibrator: Calibrator
) -> ReplicateWeights | None:
    if start is None:
        return None
    weights = np.empty_like(start.weights)
    for i, name in enumerate(names):
        try:
            weights[i] = calibrator.calibrated(start.weights[i])
        except DataError as error:
            raise DataError(f"Under the replicate weight {name!r}: {error}") from None
    # The size of the population puts all the weights on one scale.
    rescaled = calibrator.margins.population is not None
    return replace(start, weights=weights, off_scale=None if rescaled else start.off_scale)


def _dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
