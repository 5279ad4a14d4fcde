"""From the arguments of `response_model` to its chains, and from these to its result."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.grouping import numbers_of, renumber
from df_impute._frames.libraries import Library, library_of
from df_impute._numerics.linear.rank import basis_of
from df_impute._response_model.gibbs_sampler import Sampler, sample_complete
from df_impute._response_model.marginal_effects import MarginalEffects
from df_impute._response_model.participation import Participation
from df_impute._response_model.posterior import VARIANCE, Posterior, ResponseModel, summarised
from df_impute._response_model.probit_updates import Prior, ProbitSampler, vague_precision
from df_impute._response_model.quotas import read_quotas
from df_impute._response_model.unknown_flags import Quotas
from df_impute._runtime import limits, memory
from df_impute._runtime.parallel import run_all
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema.coercion import Columns
from df_impute._validation.validation import Validated
from df_impute.errors import DataError, SchemaError, few, suggestion, warn

Result = TypeVar("Result")

_COMPLETE_CASE_SWEEPS = 2000
_ROWS_WORTH_THREADS = 5000
_HIGHEST_R_HAT = 1.05
_LOWEST_ESS = 100

_BYTES_PER_DRAW = 32  # of one coefficient, with the copies that its diagnostics make


@dataclass(frozen=True)
class Schedule:
    """How many chains to run, and for how long."""

    chains: int
    sweeps: int
    burn_in: int
    seed: int
    n_jobs: int | None

    def run(self, work: Callable[..., Result], shared: object, rows: int) -> list[Result]:
        seeds = np.random.SeedSequence(self.seed).spawn(self.chains)
        jobs = [(seed, self.sweeps, self.burn_in) for seed in seeds]
        ticks = self.chains * self.sweeps
        worth_threads = rows >= _ROWS_WORTH_THREADS
        return run_all(work, shared, jobs, self.n_jobs, ticks, "Sampling", worth_threads)


def response_model(
    frame: Any,
    validated: Validated,
    formula: str,
    *,
    seed: Seed,
    chains: int,
    iterations: int,
    burn_in: int | None,
    auxiliary: Columns,
    at_most: str | int | Mapping[Any, int] | None,
    total: str | int | Mapping[Any, int] | None,
    within: Columns | None,
    prior_mean: float | Mapping[str, float] | Literal["complete"],
    prior_precision: float | Mapping[str, float] | None,
    prior_variance: tuple[float, float],
    method: Any,
    n_jobs: int | None,
) -> ResponseModel[Any]:
    """See `Survey.response_model`."""
    chains = limits.positive("chains", chains, limits.CHAINS)
    iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
    burn_in = iterations // 4 if burn_in is None else burn_in
    if not isinstance(burn_in, int | np.integer) or not 0 <= burn_in <= iterations - 4:
        raise ValueError(
            f"burn_in must be a whole number that leaves at least 4 of the {iterations:,} "
            f"iterations; got {burn_in!r:.40}."
        )
    schedule = Schedule(chains, iterations, burn_in, fixed_seed(seed), n_jobs)
    data = Participation(frame, validated, formula, auxiliary, method)
    memory.require(
        _BYTES_PER_DRAW * chains * iterations * len(data.terms),
        f"Keeping {chains:,} chains of {iterations:,} iterations",
        "Lower chains= or iterations=.",
    )
    ceilings = read_quotas(data, at_most, total, within)
    prior = read_prior(data, prior_mean, prior_precision, prior_variance)
    return estimate(data, ceilings, prior, schedule, library_of(frame))


def read_prior(data: Participation, mean: Any, precision: Any, variance: Any) -> Prior:
    if np.shape(variance) != (2,) or not all(0 < number < np.inf for number in variance):
        raise ValueError(
            f"prior_variance= is a positive shape and scale, such as (1, 1); got {variance!r:.40}."
        )
    if isinstance(mean, str) and mean == "complete":
        rows = np.flatnonzero(data.complete)
        mean = data.maximum_likelihood(rows).estimate if len(set(data.y[rows])) == 2 else np.nan
        if np.isnan(mean).any():
            raise DataError("The complete cases do not estimate every term. Set prior_mean=.")
    else:
        mean = np.nan_to_num(_by_term("prior_mean", mean, data.terms))
    given = _by_term("prior_precision", {} if precision is None else precision, data.terms)
    if (given <= 0).any():
        raise ValueError(f"prior_precision= must be positive; got {precision!r:.60}.")
    matrix = np.diag(np.nan_to_num(given))
    unset = np.isnan(given)
    matrix[np.ix_(unset, unset)] = vague_precision(data.x[:, unset])
    return Prior(mean, matrix, *variance)


def _by_term(keyword: str, given: Any, terms: Sequence[str]) -> Floats:
    """A number for each term, or NaN for those that a dict leaves out."""
    numbers = given if isinstance(given, Mapping) else dict.fromkeys(terms, given)
    for term, number in numbers.items():
        if term not in terms:
            raise SchemaError(f"{keyword}= names no term {term!r}. {suggestion(term, terms)}")
        if not isinstance(number, int | float | np.number) or not np.isfinite(number):
            raise ValueError(f"{keyword}= takes a number, or numbers by term; got {number!r:.40}.")
    return np.array([numbers.get(term, np.nan) for term in terms], dtype=float)


def estimate(
    data: Participation, quotas: Quotas, prior: Prior, schedule: Schedule, library: Library
) -> ResponseModel[Any]:
    """Run the chains, and summarise their draws."""
    variables, labels = data.variables()
    margins = MarginalEffects(data.matrix.build, data.rows, list(variables.values()))
    probit = ProbitSampler(prior, data.group)
    sampler = Sampler(data.plan, probit, margins, data.names, data.y, data.codes, quotas)
    traces = schedule.run(Sampler.run, sampler, len(data.rows))
    draws = np.array([trace.parameters for trace in traces])  # (chains, draws, terms)
    effects = np.array([trace.effects for trace in traces])  # (chains, draws, kinds, effects)
    chance = np.mean([trace.propensity for trace in traces], axis=0)
    took_part = np.mean([trace.took_part for trace in traces], axis=0)
    propensity, weights = _weighting(data, chance, took_part)
    terms = [*data.terms, *([] if data.group is None else [VARIANCE])]

    def posterior(title: str, names: list[str], samples: Floats, n: int, *notes: str) -> Any:
        pooled, scale = summarised(names, samples, n)
        groups = data.matrix.groups if names == terms else {}
        title += data.formula.text
        return Posterior(pooled, library, title, notes=notes, _scale=scale, _groups=groups)

    stepped = [name for name in data.names if name not in variables]
    notes = [f"None for {few(stepped)}, which enters in steps."] if stepped else []
    complete = draws if data.complete.all() else _complete_cases(data, prior, schedule, len(terms))
    kinds = {"conditional": "Marginal effects: ", "population": "Population-averaged effects: "}
    full = posterior("", terms, draws, len(data.rows), *_notes(data, prior, schedule, draws))
    result: ResponseModel[Any] = ResponseModel(
        full.pooled,
        library,
        f"{full.title}, Bayesian probit",
        notes=full.notes,
        _scale=full._scale,
        _groups=full._groups,
        complete_cases=posterior("Complete cases: ", terms, complete, int(data.complete.sum())),
        _effects={
            kind: posterior(title, labels, effects[:, :, i], len(data.rows), *notes)
            for i, (kind, title) in enumerate(kinds.items() if labels else ())
        },
        propensity=propensity,
        _weights=weights,
    )
    _warn_of_slow_mixing(result, terms)
    return result


def _warn_of_slow_mixing(result: Posterior[Any], terms: Sequence[str]) -> None:
    columns = result._columns(0.95)
    slow = (columns["r_hat"] > _HIGHEST_R_HAT) | (columns["ess"] < _LOWEST_ESS)
    if slow.any():
        warn(
            f"The chains have not mixed for {few(np.array(terms)[slow])}: R-hat is up to "
            f"{columns['r_hat'].max():.2f}, and the effective sample size is down to "
            f"{columns['ess'].min():.0f}. Raise iterations=, and look at plot_chains()."
        )


def _complete_cases(data: Participation, prior: Prior, schedule: Schedule, size: int) -> Floats:
    """The same model and prior on the rows without holes. NaN for what they cannot estimate."""
    x = np.asfortranarray(data.x[data.complete])
    y = data.y[data.complete]
    if schedule.sweeps > _COMPLETE_CASE_SWEEPS:
        sweeps = _COMPLETE_CASE_SWEEPS
        schedule = replace(schedule, sweeps=sweeps, burn_in=sweeps // 4)
    if len(np.unique(y)) < 2:
        return np.full((schedule.chains, schedule.sweeps - schedule.burn_in, size), np.nan)
    group = None if data.group is None else renumber(data.group[data.complete])[0]
    probit = ProbitSampler(prior, group)
    draws = np.array(schedule.run(sample_complete, (probit, x, y), len(y)))
    draws[:, :, np.flatnonzero(basis_of(x, np.ones(len(y))).entangled)] = np.nan
    return draws


def _weighting(data: Participation, chance: Floats, took_part: Floats) -> tuple[Floats, Floats]:
    """Each row's propensity, and its weight: the design's, divided by the propensity."""
    propensity = np.full(len(data.frame), np.nan)
    propensity[data.rows] = chance
    base = None if data.schema.weights is None else numbers_of(data.column(data.schema.weights))
    expected = took_part / np.maximum(chance, 1e-12) * (1 if base is None else base[data.rows])
    # Those known to have taken part also stand in for those who only may have.
    known = np.where(data.y == 1, expected, 0)
    weights = np.zeros(len(data.frame))
    weights[data.rows] = known * expected.sum() / known.sum()
    return propensity, weights


def _notes(data: Participation, prior: Prior, schedule: Schedule, draws: Floats) -> list[str]:
    schema = data.schema
    y = data.y
    notes = [
        f"{len(y):,} rows: {np.sum(y == 1):,} took part, {np.sum(y == 0):,} did not, "
        f"{np.isnan(y).sum():,} unknown; {data.complete.sum():,} complete cases.",
        *filter(None, [data.note]),
        f"Posterior means and highest-density intervals from {schedule.chains} x "
        f"{schedule.sweeps - schedule.burn_in:,} draws, seed {schedule.seed}.",
    ]
    if drawn := {n: method for n, method in data.plan.methods.items() if n != data.plan.flag}:
        notes.append(f"Drawn in every sweep: {', '.join(f'{n} ({m})' for n, m in drawn.items())}.")
    if data.group is not None:
        count = data.group.max() + 1
        notes.append(f"Random intercepts for {count:,} values of {schema.group}.")
        # The prior's part of the scale of the variance's inverse gamma posterior.
        share = prior.scale * np.mean(1 / draws[:, :, -1]) / (prior.shape + count / 2)
        if share > 0.25:
            notes.append(
                f"The prior supplies {share:.0%} of their variance. Try a smaller scale in "
                "prior_variance=."
            )
    if schema.weights:
        before = ", as it was before calibration" if schema.calibration else ""
        notes.append(f"The model is unweighted; weights() builds on {schema.weights}{before}.")
    elif schema.calibration:
        notes.append("The model and weights() ignore the calibration.")
    if clusters := [n for n in (*schema.psu, *(schema.panel or ())[:1]) if n != schema.group]:
        notes.append(f"Clustering by {few(clusters)} is not modelled. Only group= is.")
    return notes
