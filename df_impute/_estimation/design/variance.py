"""Sampling variance under a design: by linearisation, or from replicate weights."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.grouping import renumber
from df_impute._numerics.linear.algebra import Matrix, gram
from df_impute.errors import DataError, warn

Form: TypeAlias = Callable[[Matrix, Floats], Floats]
"""A weighted sum of squares of a matrix's lines: `gram`, or only variances, as `gram_diagonal`."""

_SAME_MARK = 1e-3  # room for the rounding of published replicate weights


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of sampling, for the rows at hand.

    Attributes
    ----------
    unit : (rows,) the sampled unit of each row.
    stratum : (units,) the stratum of each unit.
    sampled : (strata,) units in the full sample. Those without a row here have totals of zero.
    scale : (strata,) this stage's finite population correction, times the earlier fractions.
    """

    unit: Ints
    stratum: Ints
    sampled: Ints
    scale: Floats

    def covariance(self, values: Matrix, rows: Ints, weights: Floats, form: Form) -> Floats:
        """The spread of the units' weighted totals within their strata."""
        unit, example = renumber(self.unit[rows])
        stratum = self.stratum[self.unit[rows[example]]]
        totals = sum_by(unit, len(example), values, weights)  # (units with a row, k)
        sums = sum_by(stratum, len(self.sampled), totals)  # (strata, k)

        # Squares about each stratum's mean are the plain squares less those of the mean. Taken
        # this way, sparse totals stay sparse.
        lonely = self.sampled == 1
        factor = self._factor
        squares = form(totals, factor[stratum])
        covariance = squares - form(sums, np.where(lonely, 0, factor / self.sampled))

        share = factor[lonely].sum(keepdims=True)
        if share.any():
            # A lone unit is compared with the mean of all units, and not with zero.
            own = (factor * lonely) @ sums / share
            centre = sums.sum(axis=0) / self.sampled.sum()
            covariance += form((own - centre)[None], share) - form(own[None], share)

        exact = variances(covariance) <= 1e-13 * variances(squares)  # only rounding error is left
        covariance[exact] = covariance[..., exact] = 0
        return covariance

    def deviations(self, totals: Floats) -> Floats:
        """From the units' (units, p) totals of x, the D that makes D'Z their covariance with Z."""
        lonely = self.sampled == 1
        means = sum_by(self.stratum, len(self.sampled), totals) / self.sampled[:, None]
        means[lonely] = totals.sum(axis=0) / self.sampled.sum()
        deviations = (totals - means[self.stratum]) * self._factor[self.stratum, None]
        # Each unit is part of the mean that the lone ones are compared with.
        of_lone_units = deviations[lonely[self.stratum]].sum(axis=0)
        return np.asarray(deviations - of_lone_units / self.sampled.sum())

    @property
    def _factor(self) -> Floats:
        """(strata,) on each sum of squares: n / (n - 1), times the correction."""
        return np.asarray(self.scale * self.sampled / np.maximum(self.sampled - 1, 1))


@dataclass(frozen=True, eq=False)
class ReplicateWeights:
    """The weights of each replicate, for the rows at hand.

    Attributes
    ----------
    weights : (replicates, rows), of which some may be zero or negative.
    scales : (replicates,) the factor on each squared deviation.
    mse : deviations are from the full-sample estimate, and not from the replicates' mean.
    off_scale : the message for a total, if the weights are a little off the main weight's scale.
    """

    weights: Floats
    scales: Floats
    mse: bool
    off_scale: str | None = None

    def covariance(self, estimate: Floats, replicated: Floats, form: Form = gram) -> Floats:
        """From (replicates, k) estimates. The others make up for a replicate that gave NaN."""
        usable = np.isfinite(replicated) & (self.scales > 0)[:, None]
        share = self.scales @ usable / self.scales.sum()
        if (np.isfinite(estimate) & (share < 1 - 1e-9)).any():
            warn(
                "Some replicate weights leave too few rows for an estimate. The standard errors "
                "come from the other replicates; merge small domains or levels to use them all."
            )
        with np.errstate(invalid="ignore", divide="ignore"):
            mean = np.sum(replicated, axis=0, where=usable) / usable.sum(axis=0)
            deviations = np.where(usable, replicated - (estimate if self.mse else mean), 0)
            # Calibrated replicates agree on their margins, but for rounding error.
            deviations[:, (np.abs(deviations) <= 1e-13 * np.abs(estimate)).all(axis=0)] = 0
            return form(deviations / np.sqrt(share), self.scales)


@dataclass(frozen=True, eq=False)
class Design:
    """The weights of one frame's rows, and the means to get a variance from them.

    Wherever a method takes `rows`, `values` has one line for each of them, and all other rows
    count as zero. That is domain estimation. A row may be named more than once.
    """

    weights: Floats
    df: float
    stages: tuple[Stage, ...] = ()
    replicates: ReplicateWeights | None = None
    independent: bool = False

    @classmethod
    def of_independent_rows(cls, count: int) -> Self:
        stage = Stage(np.arange(count), np.zeros(count, np.intp), np.array([count]), np.ones(1))
        return cls(np.ones(count), count - 1.0, (stage,), independent=True)

    @property
    def uncalibrated(self) -> "Design":
        """The design to make replicates from. It has any calibrated rows that the frame lacks."""
        return self

    def recalibrated(self, weights: Floats) -> Floats:
        """The frame's weights, if `uncalibrated` had these, or each line of them, for its own."""
        return weights

    def covariance_of_total(self, values: Matrix, rows: Ints, form: Form = gram) -> Floats:
        """The (k, k) covariance of the weighted column totals of `values`.

        Pass unweighted influence values to get the linearised covariance of any estimate.
        """
        weights = self.weights[rows]
        if self.replicates is not None:
            if self.replicates.off_scale:
                raise DataError(self.replicates.off_scale)
            replicated = self.replicates.weights[:, rows] @ values
            return self.replicates.covariance(weights @ values, replicated, form)
        return np.asarray(sum(each.covariance(values, rows, weights, form) for each in self.stages))

    def within_one_unit(self, rows: Ints, group: Ints, count: int) -> Mask:
        """(count,) the groups of `rows` that lie in one sampled unit, or have under two rows.

        The formulas would give their means and coefficients a false variance of zero.
        """
        marks = self._unit_marks[rows]
        example = np.zeros(count, dtype=marks.dtype)
        example[group] = marks
        elsewhere = np.abs(marks - example[group]) > _SAME_MARK
        alone = np.bincount(group, elsewhere, count) == 0
        if self.replicates is not None:
            # Rows that no replicate changes were taken with certainty, and their zero is true.
            alone &= (np.abs(example) > _SAME_MARK) | (np.bincount(group, minlength=count) < 2)
        return np.asarray(alone)

    @cached_property
    def first_stage(self) -> Stage:
        """With replicate weights, one stratum whose units are the rows that vary together.

        Replicates that were calibrated one by one leave each row a unit of its own.
        """
        if self.replicates is None:
            return self.stages[0]
        order = np.argsort(self._unit_marks)
        starts = np.abs(np.diff(self._unit_marks[order], prepend=np.inf)) > _SAME_MARK
        unit = np.empty(len(order), np.intp)
        unit[order] = np.cumsum(starts) - 1
        count = np.count_nonzero(starts)
        return Stage(unit, np.zeros(count, np.intp), np.array([count]), np.ones(1))

    @cached_property
    def _unit_marks(self) -> NDArray[Any]:
        """(rows,) numbers that are equal for the rows of one sampled unit."""
        if self.replicates is None:
            return self.stages[-1].unit
        # A replicate multiplies all the weights of a unit by one factor. Each row's factors are
        # projected to a point in the plane, where those of two units all but never meet.
        axes = np.random.default_rng(0).normal(size=(2, len(self.replicates.scales)))
        projected = axes @ self.replicates.weights / np.where(self.weights > 0, self.weights, 1)
        x, y = projected - axes.sum(axis=1, keepdims=True)
        return np.asarray(x + 1j * y)


def sum_by(group: Ints, count: int, values: Matrix, weights: Floats | None = None) -> Matrix:
    """Weighted sums of the lines of `values` in each of `count` groups."""
    from scipy import sparse

    weights = np.ones(len(group)) if weights is None else weights
    if isinstance(values, np.ndarray) and values.shape[1:] == (1,):
        # One column is not worth building a sparse matrix for.
        return np.bincount(group, weights * values[:, 0], count).astype(float)[:, None]
    adder = sparse.csc_array((weights, group, np.arange(len(group) + 1)), (count, len(group)))
    return (adder if isinstance(values, np.ndarray) else adder.tocsr()) @ values


def variances(covariance: Floats) -> Floats:
    """From a (k, k) covariance, or from the (k,) variances that stand in for a large one."""
    return np.diag(covariance) if covariance.ndim == 2 else covariance


def rescaled(covariance: Floats, factors: Floats) -> Floats:
    """The covariance, or the variances, after each estimate is multiplied by its factor."""
    return covariance * (np.outer(factors, factors) if covariance.ndim == 2 else factors**2)
