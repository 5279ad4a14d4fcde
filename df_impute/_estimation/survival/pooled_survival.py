"""`survival`: Kaplan-Meier estimates in every domain of every frame, pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.grouping import members
from df_impute._display.codebook import Codebook
from df_impute._display.text_tables import counted
from df_impute._estimation import estimate_warnings
from df_impute._estimation.curve_estimates import CurveEstimates, Curves
from df_impute._estimation.design.df_sources import Groups, Support
from df_impute._estimation.design.variance import Design, rescaled, variances
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.level_phrases import level_phrase
from df_impute._estimation.pooling.probability_scales import Surviving
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT, Analysis, Key, Pooled, pool
from df_impute._estimation.recasting import recast
from df_impute._estimation.regression.single_fit import joint_covariance
from df_impute._estimation.survival.kaplan_meier import KaplanMeier
from df_impute._estimation.universe import Scene, Universe
from df_impute._formulas.survival_outcome import FollowUp, SurvivalOutcome
from df_impute._frames.libraries import Frame
from df_impute._numerics.linear.algebra import gram_diagonal
from df_impute.errors import SchemaError, described, few, warn

_CURVE_STEPS = 400  # a figure shows no more than these
_CELLS_AT_ONCE = 4_000_000  # of influence values, where only their variances are wanted


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SurvivalEstimates(CurveEstimates[Frame]):
    """Shares that survive, with the number of rows still at risk in the column `at_risk`."""

    def _columns(self, level: float) -> dict[str, Any]:
        return super()._columns(level) | {"at_risk": self.pooled.sizes["at_risk"].copy()}

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        title, columns, notes = super()._shown()
        del columns["p_value"]  # nobody asks whether survival is zero
        at_risk = [f"{count:,.1f}".removesuffix(".0") for count in self.pooled.sizes["at_risk"]]
        return title, columns | {"at_risk": at_risk}, notes


def survival(estimator: Estimator, at: Any) -> Estimates[Any]:
    """See `Estimable.survival`."""
    if estimator.schema.survival is None:
        raise SchemaError(
            "survival needs the outcome: declare(survival=(time, event)), before any imputing."
        )
    outcome = SurvivalOutcome.of_columns(*estimator.schema.survival)
    universe = estimator.universe(outcome.names)
    frames = [follow_up for _, follow_up in _frames(universe, outcome)]
    first = frames[0]
    if first.doubt:
        warn(first.doubt)
    times = _round_times(first.time) if at is None else _checked_times(at)
    pooled = _pooled(universe, outcome, times, joint=True)

    events = np.mean([each.event.sum() for each in frames])
    notes = [f"{counted(events, 'event')}. Intervals are on the log-log scale.", *universe.notes()]
    related = [(outcome.names, [*outcome.names, *universe.selecting])]
    notes += estimate_warnings.omitted(estimator.completed.omissions, related)
    notes += estimate_warnings.few_units(estimator.schema, estimator.sample, estimator.df)
    event = level_phrase(universe, outcome.event.text, first.level)
    title = f"Kaplan-Meier survival by {outcome.time.text}, event: {event}"
    result = estimator.wrap(pooled, title, notes, tuple(universe.by), _scale=Surviving())
    if at is not None:
        _warn_of_gaps(result)
    return recast(result, SurvivalEstimates, _curves=partial(_curves, estimator, universe, outcome))


def _checked_times(at: Any) -> Floats:
    try:
        times = np.array(at, dtype=float, ndmin=1)
    except (TypeError, ValueError):
        times = np.zeros(0)
    are_times = times.ndim == 1 and (np.isfinite(times) & (times >= 0)).all()
    if not are_times or not 0 < len(times) <= JOINT_LIMIT:
        raise ValueError(
            f"at= takes 1 to {JOINT_LIMIT:,} times from 0 on, such as [12, 24], and not "
            f"{described(at)}."
        )
    return np.array(list(dict.fromkeys(times.tolist())))


def _round_times(time: Floats) -> Floats:
    """A few round times, while a tenth of the rows are still followed."""
    end = np.quantile(time, 0.9) or time.max() or 1.0
    steps = 10.0 ** np.floor(np.log10(end / 6)) * np.array([1, 2, 2.5, 5, 10, 20])
    step = steps[np.argmax(end / steps < 6)]
    return np.array([float(f"{step * i:.10g}") for i in range(1, int(end / step) + 1)])


def _warn_of_gaps(result: Estimates[Any]) -> None:
    labels = np.array(result.labels)
    absent = np.isnan(result.pooled.estimate)
    if absent.any():
        warn(f"No estimate of {few(labels[absent])}: nobody was followed that long.")
    bare = np.isnan(result.pooled.std_error) & ~absent
    if bare.any():
        warn(f"No standard error for {few(labels[bare])}: nobody survived, or all lie in one PSU.")


def _frames(universe: Universe, outcome: SurvivalOutcome) -> Iterator[tuple[Scene, FollowUp]]:
    for scene in universe.scenes():
        answered = scene.answering(outcome.names)
        yield answered, outcome.read(answered.table, answered.rows)


def _pooled(universe: Universe, outcome: SurvivalOutcome, times: Floats, joint: bool) -> Pooled:
    """By domain, then time. Unless `joint`, the covariances between estimates are not kept."""
    keys = [(f"survival[{time:.10g}]", *domain) for domain in universe.domains for time in times]
    joint = joint and len(keys) <= JOINT_LIMIT
    frames = zip(_frames(universe, outcome), universe.designs(), strict=True)
    analyses = [_analysis(keys, *frame, design, times, joint) for frame, design in frames]
    pooled = _pooled_on_log_log(analyses)
    pooled = pooled.without_errors(pooled.estimate == 0)
    return pooled.take(np.flatnonzero(pooled.sizes["n"] > 0))


def _analysis(
    keys: list[Key], scene: Scene, follow_up: FollowUp, design: Design, times: Floats, joint: bool
) -> Analysis:
    count = len(keys) // len(times)
    parts = members(scene.domain, count)
    rows = [scene.rows[part] for part in parts]
    curves = [KaplanMeier(follow_up.time[part], follow_up.event[part], times) for part in parts]
    domains = list(zip(curves, rows, strict=True))
    estimate = np.concatenate([curve.survival(design.weights[own]) for curve, own in domains])

    if joint:
        spreads = [_spread(curve, own, design) for curve, own in domains]
        covariance = joint_covariance(estimate, spreads, rows, design)
    else:
        covariance = np.concatenate([_variances(curve, own, design) for curve, own in domains])
    owner = np.repeat(np.arange(count), len(times))
    alone = design.within_one_unit(scene.rows, scene.domain, count)
    # Without the design's factor n / (n - 1), independent rows get Greenwood's variance.
    factor = np.sqrt(design.df / (design.df + 1)) if design.independent else 1.0
    covariance = rescaled(covariance, np.where(alone[owner], np.nan, factor))

    support = None
    if joint and not design.independent:
        groups = Groups.of(design, scene.rows, scene.domain, owner, variances(covariance))
        support = Support.of(groups, len(keys))
    sizes = {
        "n": np.bincount(scene.domain, minlength=count)[owner].astype(float),
        "weighted_n": np.bincount(scene.domain, design.weights[scene.rows], count)[owner],
        "at_risk": np.concatenate([curve.at_risk for curve in curves]),
    }
    df = np.inf if design.independent else design.df
    return Analysis(keys, estimate, covariance, df, sizes, not design.independent, support)


def _spread(curve: KaplanMeier, rows: Ints, design: Design) -> Floats:
    """The (replicates, times) estimates, or else the (rows, times) influence values."""
    if design.replicates is not None:
        return np.array([curve.extended(weights[rows]) for weights in design.replicates.weights])
    return curve.influence(design.weights[rows], slice(None))


def _variances(curve: KaplanMeier, rows: Ints, design: Design) -> Floats:
    weights = design.weights[rows]
    estimate = curve.survival(weights)
    if not len(rows):
        return estimate
    if design.replicates is not None:
        return design.replicates.covariance(estimate, _spread(curve, rows, design), gram_diagonal)
    width = max(_CELLS_AT_ONCE // len(design.weights), 1)
    blocks = (slice(first, first + width) for first in range(0, len(estimate), width))
    influences = (curve.influence(weights, block) for block in blocks)
    return np.concatenate([design.covariance_of_total(z, rows, gram_diagonal) for z in influences])


def _pooled_on_log_log(analyses: list[Analysis]) -> Pooled:
    """Rubin's rules for log(-log S), carried back to S by the tangent at the pooled estimate.

    Estimates, df and log-log intervals are those of that scale, while contrasts are differences in
    survival. An estimate that is 0 or 1 in some frame has no log-log, and is pooled as it is.
    """
    shares = np.array([each.estimate for each in analyses])
    # Where the frames agree there is nothing to transform, and no digit should be lost.
    inside = ((shares > 0) & (shares < 1)).all(axis=0) & (np.ptp(shares, axis=0) > 0)
    safe = np.where(inside, shares, 0.5)
    log_logs = np.log(-np.log(safe))
    centre = np.exp(-np.exp(log_logs.mean(axis=0)))
    tangent = centre * np.log(centre)
    draws = np.where(inside, centre + tangent * (log_logs - log_logs.mean(axis=0)), shares)
    factors = tangent / (safe * np.log(safe))
    return pool(
        replace(each, estimate=draw, covariance=rescaled(each.covariance, factor))
        for each, draw, factor in zip(analyses, draws, factors, strict=True)
    )


def _curves(estimator: Estimator, universe: Universe, outcome: SurvivalOutcome) -> Curves:
    """The estimates at the times of events, and at the end of each domain's follow-up."""
    steps: Floats = np.zeros(1)
    ends = np.full(len(universe.domains), np.inf)
    for scene, follow_up in _frames(universe, outcome):
        steps = np.union1d(steps, follow_up.time[follow_up.event == 1])
        last = np.zeros(len(ends))
        np.maximum.at(last, scene.domain, follow_up.time)
        ends = np.minimum(ends, last)
    if len(steps) > _CURVE_STEPS:
        steps = np.quantile(steps, np.linspace(0, 1, _CURVE_STEPS), method="nearest")
    times = np.union1d(steps, ends)
    pooled = _pooled(universe, outcome, times, joint=False)
    if estimator.df is not None:
        pooled = pooled.with_df(estimator.df)
    return Curves(
        pooled,
        x=np.resize(times, len(pooled.keys)),
        names=[""] * len(pooled.keys),
        x_label=Codebook.of(estimator.schema).variable(outcome.time.text),
        y_label="Survival",
        is_survival=True,
    )
