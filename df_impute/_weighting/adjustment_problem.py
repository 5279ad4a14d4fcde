"""From a target with holes to its adjustment, under the design's weights or a replicate's."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._estimation.design.variance import Design, ReplicateWeights, Stage
from df_impute._numerics.trees.prediction_trees import KeptTree
from df_impute._runtime.parallel import Progress, run_all
from df_impute._weighting.doubly_robust import Adjustment, MethodName
from df_impute._weighting.working_models import WorkingModel


class Solved(NamedTuple):
    adjustment: Adjustment
    response_tree: KeptTree | None
    outcome_tree: KeptTree | None


@dataclass(frozen=True, eq=False)
class AdjustmentProblem:
    """The rows that pass `where`, whether they were asked or not.

    Attributes
    ----------
    y : (rows, terms) float
        NaN without a value. A skipped row has one only if the schema gives it one.
    skipped, undetermined : (rows,) bool
        The filter is closed, or the answers that it needs are missing.
    model, filter_model : WorkingModel, or None for no adjustment
        The second one predicts whether a row's filter is determined.
    """

    rows: Ints
    domain: Ints
    n_domains: int
    y: Floats
    skipped: Mask
    undetermined: Mask
    design: Design
    method: MethodName
    model: WorkingModel | None
    filter_model: WorkingModel | None = None

    def solve(self, seed: int, replicate: Floats | None = None) -> Solved:
        """Fit the models. For a replicate, only those that the point estimate needs."""
        response_rng, outcome_rng, filter_rng = np.random.default_rng(seed).spawn(3)
        full = self.design.weights[self.rows]
        weights = full.copy() if replicate is None else replicate[self.rows]
        # How many copies of each row the replicate holds. Trees take no negative weights, so
        # such a row teaches the models by its weight's size.
        times = np.divide(np.abs(weights), full, out=np.zeros(len(full)), where=full > 0)

        if self.filter_model is not None:
            # Rows whose filter is unknown are stood for by like rows, asked or not.
            some = times > 0
            known = ~self.undetermined[some]
            chances = self.filter_model.propensities(
                self.rows[some], known, times[some], filter_rng
            )
            weights[some] /= np.where(known, chances.values, 1)

        # The universe: those who were asked, and skipped rows that have a declared value.
        has_value = ~np.isnan(self.y[:, 0])
        inside = np.flatnonzero((times > 0) & ~self.undetermined & (has_value | ~self.skipped))
        rows = self.rows[inside]
        weights = weights[inside]
        times = times[inside]
        responded = has_value[inside]
        asked = ~self.skipped[inside]
        y = np.nan_to_num(self.y[inside])

        propensity = np.ones(len(rows))
        predicted = np.zeros(y.shape)
        response_tree = outcome_tree = None
        if self.model is not None and responded[asked].any():
            predicted[~asked] = y[~asked]
            if replicate is None or self.method != "regression":
                propensity[asked], response_tree = self.model.propensities(
                    rows[asked], responded[asked], times[asked], response_rng
                )
            if replicate is None or self.method != "ipw":
                predicted[asked], outcome_tree = self.model.outcomes(
                    rows[asked], responded[asked], y[asked], np.abs(weights[asked]), outcome_rng
                )
        adjustment = Adjustment(
            rows, self.domain[inside], self.n_domains, weights, responded, y, propensity, predicted
        )
        return Solved(adjustment, response_tree, outcome_tree)

    def refitted_covariance(
        self, fitted: Adjustment, seed: int, n_bootstrap: int, n_jobs: int | None
    ) -> Floats:
        """Refit under each declared replicate, or else in bootstrap samples of the PSUs."""
        replicates = self.design.replicates
        if replicates is None:
            scales = np.full(n_bootstrap, 1 / (n_bootstrap - 1))
            replicates = ReplicateWeights(np.empty((0, 0)), scales, mse=False)
        jobs = [(seed, i) for i in range(len(replicates.scales))]
        # The replicates share the cores, so each one's forests keep to a single thread.
        serial = replace(
            self,
            model=self.model and replace(self.model, n_jobs=1),
            filter_model=self.filter_model and replace(self.filter_model, n_jobs=1),
        )
        estimates = np.array(run_all(_refit, serial, jobs, n_jobs, len(jobs), "Refitting"))
        covariance = replicates.covariance(fitted.estimate(self.method), estimates)
        if len(self.design.stages) == 1:  # only then does the bootstrap apply the correction
            covariance = covariance + fitted.uncorrected_part(self.design)
        return covariance


def _refit(problem: AdjustmentProblem, progress: Progress, seed: int, replicate: int) -> Floats:
    design = problem.design
    if design.replicates is not None:
        weights = design.replicates.weights[replicate]
    else:
        rng = np.random.default_rng((seed, replicate))
        start = design.uncalibrated
        factors = rao_wu(start.stages[0], len(start.stages) == 1, rng)
        weights = design.recalibrated(start.weights * factors)
    estimate = problem.solve(seed, weights).adjustment.estimate(problem.method)
    progress.tick()
    return estimate


def rao_wu(stage: Stage, corrected: bool, rng: np.random.Generator) -> Floats:
    """Weight multipliers from drawing n - 1 of a stratum's n units. A lone one doubles or drops."""
    sampled = stage.sampled

    # Number all the sampled units stratum by stratum, and count how often each is drawn.
    first = np.cumsum(sampled) - sampled
    stratum_of_draw = np.repeat(np.arange(len(sampled)), sampled - 1)
    drawn = first[stratum_of_draw] + rng.integers(sampled[stratum_of_draw])
    counts = np.bincount(drawn, minlength=sampled.sum())

    # The units that have rows here take the first numbers of their stratum.
    order = np.argsort(stage.stratum, kind="stable")
    stratum = stage.stratum[order]
    place = first[stratum] + np.arange(len(order)) - np.searchsorted(stratum, stratum)
    size = sampled[stratum]
    lone = 2.0 * rng.integers(2, size=len(order))
    times = np.empty(len(order))
    times[order] = np.where(size > 1, counts[place] * size / np.maximum(size - 1, 1), lone)

    # A finite population correction draws the multipliers towards 1.
    spread = np.sqrt(stage.scale[stage.stratum]) if corrected else 1.0
    return np.asarray(1 + spread * (times - 1))[stage.unit]
