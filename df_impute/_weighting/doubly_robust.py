"""The four estimators, and their linearised variance under the design."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._estimation.descriptive import statistics
from df_impute._estimation.design.variance import Design, sum_by
from df_impute._numerics.linear.algebra import gram, gram_diagonal

MethodName: TypeAlias = Literal["doubly_robust", "ipw", "regression", "observed"]


@dataclass(frozen=True, eq=False)
class Adjustment:
    """The rows of the universe, and what the two models say about them.

    Attributes
    ----------
    rows, domain : (rows,) int
        The row in the frame, and its domain.
    y, predicted : (rows, terms) float
        `y` is 0 for those who did not respond.
    """

    rows: Ints
    domain: Ints
    n_domains: int
    weights: Floats
    responded: Mask
    y: Floats
    propensity: Floats
    predicted: Floats

    @cached_property
    def adjusted_weights(self) -> Floats:
        """Weights over propensities, scaled to the full weight of each domain."""
        raw = self.weights * self.responded / np.where(self.responded, self.propensity, 1)
        factor = self.total(self.weights) / _divisor(self.total(raw))
        return np.asarray(raw * factor[self.domain])

    def total(self, values: Floats | Mask) -> Floats:
        """(domains,) sums of (rows,) values."""
        return np.bincount(self.domain, values, self.n_domains).astype(np.float64)

    def estimate(self, method: MethodName) -> Floats:
        """Each term in each domain, term by term. A domain without respondents gets NaN."""
        if method == "regression":
            filled = np.where(self.responded[:, None], self.y, self.predicted)
            found = self._means(filled, self.weights)
        elif method == "doubly_robust":
            found = self._means(self.predicted, self.weights) + self._mean_residuals
        else:
            found = self._means(self.y, self.adjusted_weights)
        return np.where(self.total(self.responded) > 0, found.T, np.nan).ravel()

    def covariance(self, method: MethodName, design: Design) -> Floats:
        """That of the doubly robust estimate, from its influence values.

        Weighting or regression alone inherits the error of its one model, which no influence
        function shows. Its distance from the doubly robust estimate measures that, and is added.
        """
        covariance = statistics.compute(statistics.means, self._cells(design))[1]
        gap = np.nan_to_num(self.estimate(method) - self.estimate("doubly_robust"))
        covariance = covariance + (np.outer(gap, gap) if covariance.ndim == 2 else gap**2)
        return covariance + self.uncorrected_part(design, covariance.ndim == 2)

    def uncorrected_part(self, design: Design, joint: bool = True) -> Floats | float:
        """What a finite population correction wrongly removes: even a census has nonresponse."""
        remaining = sum(
            stage.scale[stage.stratum[stage.unit[self.rows]]] for stage in design.stages
        )
        removed = 1 - remaining  # (rows,) the share of the variance that the correction took
        if not design.stages or not np.any(removed > 1e-12):
            return 0.0
        # Each row responds independently, so its variance of response adds to the others'.
        chance = self.weights / np.where(self.responded, self.adjusted_weights, self.weights)
        share = self.weights / self.total(self.weights)[self.domain]
        values = self._corrections.T * share * np.sqrt(np.maximum(removed * (1 - chance), 0))
        cells = self._cells(design)
        by_row = sum_by(cells.rows, len(design.weights), cells.spread(values.ravel()))
        form = gram if joint else gram_diagonal
        return form(by_row, np.ones(len(design.weights)))

    def effective_sizes(self) -> Floats:
        """Kish's effective number of respondents in each domain."""
        squares = np.maximum(self.total(self.adjusted_weights**2), 1e-300)
        return self.total(self.adjusted_weights) ** 2 / squares

    @cached_property
    def _mean_residuals(self) -> Floats:
        return self._means(self.y - self.predicted, self.adjusted_weights)

    @cached_property
    def _corrections(self) -> Floats:
        """(rows, terms) centred residuals over propensities, and 0 without a response."""
        residuals = self.y - self.predicted - self._mean_residuals[self.domain]
        return residuals * (self.adjusted_weights / self.weights)[:, None]

    def _means(self, values: Floats, weights: Floats) -> Floats:
        """(domains, terms) from (rows, terms) values."""
        sums = np.column_stack([self.total(weights * column) for column in values.T])
        return sums / _divisor(self.total(weights))[:, None]

    def _cells(self, design: Design) -> statistics.GroupedValues:
        """Values whose plain mean under the design varies as the doubly robust estimate does."""
        values = self.predicted + self._corrections
        # Rows may also stand for others whose filter was not answered, and then weigh more.
        centre = self._means(values, self.weights)[self.domain]
        values = (values - centre) * (self.weights / design.weights[self.rows])[:, None]
        factor = self.total(design.weights[self.rows]) / self.total(self.weights).clip(1e-300)
        values *= factor[self.domain, None]

        # Each term in each domain is one group.
        n_terms = values.shape[1]
        group = (np.arange(n_terms)[:, None] * self.n_domains + self.domain).ravel()
        rows = np.tile(self.rows, n_terms)
        count = n_terms * self.n_domains
        return statistics.GroupedValues.of_groups(
            design, rows, group, values.T.reshape(1, -1), count
        )


def _divisor(totals: Floats) -> Floats:
    """Safe to divide by in an empty domain. A replicate's total may also be negative."""
    return np.where(totals == 0, 1e-300, totals)
