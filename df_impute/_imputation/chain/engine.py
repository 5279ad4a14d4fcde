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
_CELLS_WORTH_THREADS = 30_000
# Bytes, for the estimate of memory.
_PER_ROW_OF_A_FIT = 100
_PER_DONOR, _MOST_DONORS = 250, 400_000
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
    done = 0 if earlier is None else earlier.sweeps
    sweeps = sweeps if any(plan.repeats) else 1 - done
    n_jobs = _chains_at_once(plan, m, sweeps, n_jobs)
    starts: Sequence[Draws | None] = [None] * m if earlier is None else earlier.chains
    jobs = [
        (child, sweeps, start)
        for child, start in zip(np.random.SeedSequence(seed).spawn(m), starts, strict=True)
    ]
    steps = sum(plan.repeats) * sweeps + (0 if done else 2 * len(plan.steps) - sum(plan.repeats))
    chains = run_all(_run_chain, plan, jobs, n_jobs, m * steps, "Imputing")
    best = any(getattr(step.models["later"].method, "best_guess", False) for step in plan.steps)
    again = {step.name for step, repeats in zip(plan.steps, plan.repeats, strict=True) if repeats}
    run = Run(
        plan.table,
        plan.rows,
        chains,
        plan.methods,
        plan.predictors,
        plan.notes,
        settings,
        done + sweeps,
        best,
        tuple(name for name in plan.order if name in again),
        exclusions=plan.roles.exclusions,
    )
    if not best:
        warn_if_unmixed(run)
    return run


def memory_needed(plan: Plan, m: int, sweeps: int) -> tuple[int, int]:
    """About how many bytes the result takes, and how many each chain takes while it runs."""
    features, table = plan.layout.observed, plan.table
    result = sum(
        len(rows) * (2 if table[name].kind.has_levels else 8)
        + 24 * sweeps
        + _PER_COLUMN_OF_A_RESULT
        for name, rows in plan.rows.items()
    )
    values = sum(2 if table[name].kind.has_levels else 8 for name in plan.rows)
    n = len(features.bins)
    fit = n * _PER_ROW_OF_A_FIT + min(n, _MOST_DONORS) * _PER_DONOR
    chain = n * values + features.bins.nbytes + features.numbers.nbytes + fit
    return m * (result + _PER_COLUMN_OF_A_RESULT), chain


def _chains_at_once(plan: Plan, m: int, sweeps: int, n_jobs: int | None) -> int:
    """As many as were asked for and fit in memory. The draws do not depend on it."""
    result, chain = memory_needed(plan, m, sweeps)
    memory.require(
        result + (0 if on_cluster() else chain),
        f"Imputing {len(plan.layout.observed.bins):,} rows {m:,} times",
        "Lower m, fill fewer columns with columns=, or leave some out with exclude=.",
    )
    limits.positive("m", m, limits.IMPUTATIONS)
    wanted = workers(n_jobs, plan.layout.observed.bins.size >= _CELLS_WORTH_THREADS)
    return wanted if on_cluster() else memory.how_many_fit(min(wanted, m), chain, result)


def _run_chain(
    plan: Plan, progress: Progress, seed: np.random.SeedSequence, sweeps: int, start: Draws | None
) -> Draws:
    memory.keep_freed_blocks()
    chain = Chain(plan, seed, progress.tick)
    if start is None:
        chain.start()
    else:
        chain.resume(start)
    for sweep in range(sweeps if plan.steps else 0):
        chain.sweep(first=start is None and sweep == 0)
    draws = chain.draws()
    return replace(draws, values={name: narrowed(x) for name, x in draws.values.items()})
