"""Sampling variance under a design: by linearisation, or from replicate weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.errors import warn
from df_impute.estimation.labels import renumber

Matrix: TypeAlias = Any  # a numpy array or a scipy sparse array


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

    def covariance(self, values: Matrix, rows: Ints, weights: Floats) -> Floats:
        """The spread of the units' weighted totals within their strata."""
        unit, example = renumber(self.unit[rows])
        stratum = self.stratum[self.unit[rows[example]]]
        totals = sum_by(unit, len(example), values, weights)
        sums = sum_by(stratum, len(self.sampled), totals)

        lonely = self.sampled == 1
        factor = self.scale * self.sampled / np.maximum(self.sampled - 1, 1)
        squares = _gram(totals, factor[stratum])
        covariance = squares - _gram(sums, np.where(lonely, 0, factor / self.sampled))
        if (factor * lonely).any():  # a lone unit is compared with the mean of all units
            centre = sums.sum(axis=0) / self.sampled.sum()
            shift = np.outer((factor * lonely) @ sums, centre)
            covariance += factor[lonely].sum() * np.outer(centre, centre) - shift - shift.T
        exact = np.diag(covariance) <= 1e-13 * np.diag(squares)  # only rounding error is left
        covariance[exact] = covariance[:, exact] = 0
        return covariance


@dataclass(frozen=True, eq=False)
class ReplicateWeights:
    """`weights` is (replicates, rows). With `mse`, deviations are from the full-sample estimate."""

    weights: Floats
    scales: Floats
    mse: bool

    def covariance(self, estimate: Floats, replicated: Floats) -> Floats:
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
            return _gram(deviations / np.sqrt(share), self.scales)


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

    def covariance_of_total(self, values: Matrix, rows: Ints | None = None) -> Floats:
        """The (k, k) covariance of the weighted column totals of `values`.

        Pass unweighted influence values to get the linearised covariance of any estimate.
        """
        rows = np.arange(len(self.weights)) if rows is None else rows
        weights = self.weights[rows]
        if self.replicates is not None:
            replicated = self.replicates.weights[:, rows] @ values
            return self.replicates.covariance(weights @ values, replicated)
        return np.asarray(sum(stage.covariance(values, rows, weights) for stage in self.stages))

    def covariance_by_refitting(
        self, estimate: Floats, refit: Callable[[Floats], Floats]
    ) -> Floats:
        """The covariance of `refit(weights)` over the replicate weights."""
        if self.replicates is None:
            raise ValueError("Refitting needs replicate weights: declare replicates=.")
        replicated = np.array([refit(weights) for weights in self.replicates.weights])
        return self.replicates.covariance(estimate, replicated)


def sum_by(group: Ints, count: int, values: Matrix, weights: Floats | None = None) -> Matrix:
    """Weighted sums of the lines of `values` in each of `count` groups."""
    from scipy import sparse

    weights = np.ones(len(group)) if weights is None else weights
    adder = sparse.csc_array((weights, group, np.arange(len(group) + 1)), (count, len(group)))
    return adder @ values


def _gram(matrix: Matrix, weights: Floats) -> Floats:
    product = matrix.T @ (matrix * weights[:, None])
    return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())
