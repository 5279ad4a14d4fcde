"""Run chains, in parallel where that pays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._imputation.chain.convergence import warn_if_unmixed
from df_impute._imputation.chain.sweeps import Chain
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.run import Draws, Run, narrowed
from df_impute._runtime import limits, memory
from df_impute._runtime.parallel import Progress, on_cluster, run_all, workers

# Below this many cells, threads spend longer waiting for the GIL than they save.
CELLS_WORTH_THREADS = 30_000
# Bytes, for the estimate of memory.
_PER_ROW_OF_A_FIT = 100
_PER_DONOR = 250
_MOST_DONORS = 400_000
_PER_TRACED_SWEEP = 24
_PER_COLUMN_OF_A_RESULT = 500


def run_chains(
    plan: Plan,
    m: int,
    seed: int,
    sweeps: int,
    n_jobs: int | None,
    settings: dict[str, Any],
    earlier: Run | None = None,
) -> Run:
    """Run `m` chains, or take those of an `earlier` run further."""
    _check_size(plan, m, sweeps)  # before m seeds are made
    seeds = np.random.SeedSequence(seed).spawn(m)
    if earlier is None:
        chains, sweeps = draw_chains(plan, seeds, sweeps, n_jobs)
    else:
        chains, more = draw_chains(plan, seeds, sweeps, n_jobs, earlier.chains)
        sweeps = earlier.sweeps + more
    run = record_run(plan, chains, settings, sweeps)
    if not run.best_guesses:
        warn_if_unmixed(run)
    return run


def draw_chains(
    plan: Plan,
    seeds: Sequence[np.random.SeedSequence],
    sweeps: int,
    n_jobs: int | None,
    starts: Sequence[Draws] | None = None,
) -> tuple[list[Draws], int]:
    """A chain for each seed, new or from its start. Also gives the sweeps that were really run."""
    m = len(seeds)
    if not any(plan.repeats):  # the first sweep is final
        sweeps = 0 if starts else 1
    steps = sum(plan.repeats) * sweeps
    if not starts:  # the starting values, and the steps that only the first sweep takes
        steps += 2 * len(plan.steps) - sum(plan.repeats)
    jobs = [(seed, sweeps, starts[i] if starts else None) for i, seed in enumerate(seeds)]
    n_jobs = _chains_at_once(plan, m, sweeps, n_jobs)
    return run_all(_run_chain, plan, jobs, n_jobs, m * steps, "Imputing"), sweeps


def record_run(plan: Plan, chains: list[Draws], settings: dict[str, Any], sweeps: int) -> Run:
    """The draws, with what the plan says about them."""
    methods = [step.models["later"].method for step in plan.steps]
    repeated = {step.name for step, again in zip(plan.steps, plan.repeats, strict=True) if again}
    return Run(
        plan.table,
        plan.rows,
        chains,
        plan.methods,
        plan.predictors,
        plan.notes,
        settings | {"kept_terms": [plan.outcomes.record]},
        sweeps,
        best_guesses=any(getattr(method, "best_guess", False) for method in methods),
        iterated=tuple(name for name in plan.order if name in repeated),
        exclusions=plan.roles.exclusions,
    )


def memory_needed(plan: Plan, m: int, sweeps: int) -> tuple[int, int]:
    """About how many bytes the result takes, and how many each chain takes while it runs."""
    features = plan.layout.observed
    n_rows = len(features.bins)
    one_result = _PER_COLUMN_OF_A_RESULT
    chain = features.bins.nbytes + features.numbers.nbytes
    for name, rows in plan.rows.items():
        per_cell = 2 if plan.table[name].kind.has_levels else 8
        one_result += len(rows) * per_cell + sweeps * _PER_TRACED_SWEEP + _PER_COLUMN_OF_A_RESULT
        chain += n_rows * per_cell
    fit = n_rows * _PER_ROW_OF_A_FIT + min(n_rows, _MOST_DONORS) * _PER_DONOR
    return m * one_result, chain + fit


def _check_size(plan: Plan, m: int, sweeps: int) -> None:
    """Refuse a run that cannot fit in memory even with one chain at a time."""
    result, chain = memory_needed(plan, m, sweeps if any(plan.repeats) else 1)
    memory.require(
        result + (0 if on_cluster() else chain),
        f"Imputing {len(plan.layout.observed.bins):,} rows {m:,} times",
        "Lower m, fill fewer columns with columns=, or leave some out with exclude=.",
    )
    limits.positive("m", m, limits.IMPUTATIONS)


def _chains_at_once(plan: Plan, m: int, sweeps: int, n_jobs: int | None) -> int:
    """As many as were asked for and fit in memory. The draws do not depend on it."""
    _check_size(plan, m, sweeps)
    wanted = workers(n_jobs, plan.layout.observed.bins.size >= CELLS_WORTH_THREADS)
    if on_cluster():
        return wanted
    result, chain = memory_needed(plan, m, sweeps)
    return memory.how_many_fit(min(wanted, m), chain, result)


def _run_chain(
    plan: Plan, progress: Progress, seed: np.random.SeedSequence, sweeps: int, start: Draws | None
) -> Draws:
    memory.keep_freed_blocks()
    chain = Chain(plan, seed, progress.tick)
    chain.run(sweeps, start)
    draws = chain.draws()
    return replace(draws, values={name: narrowed(x) for name, x in draws.values.items()})
