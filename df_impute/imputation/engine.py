"""Run chains, in parallel where that pays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from df_impute.imputation.chain import Chain
from df_impute.imputation.plan import Plan
from df_impute.imputation.run import Draws, Run
from df_impute.parallel import Progress, run_all

DEFAULT_SWEEPS = 10
# Below this many cells, threads spend longer waiting for the GIL than they save.
_CELLS_WORTH_THREADS = 30_000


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
    starts: Sequence[Draws | None] = [None] * m if earlier is None else earlier.chains
    jobs = [
        (child, sweeps, start)
        for child, start in zip(np.random.SeedSequence(seed).spawn(m), starts, strict=True)
    ]
    steps = sum(plan.repeats) * sweeps + (0 if done else 2 * len(plan.steps) - sum(plan.repeats))
    worth_threads = plan.layout.observed.bins.size >= _CELLS_WORTH_THREADS
    chains = run_all(_run_chain, plan, jobs, n_jobs, m * steps, "Imputing", worth_threads)
    best = any(getattr(step.models["later"].method, "best_guess", False) for step in plan.steps)
    return Run(
        plan.table,
        plan.rows,
        chains,
        plan.methods,
        plan.predictors,
        plan.notes,
        settings,
        done + sweeps,
        best,
    )


def _run_chain(
    plan: Plan, progress: Progress, seed: np.random.SeedSequence, sweeps: int, start: Draws | None
) -> Draws:
    chain = Chain(plan, seed, progress.tick)
    if start is None:
        chain.start()
    else:
        chain.resume(start)
    for sweep in range(sweeps):
        chain.sweep(first=start is None and sweep == 0)
    return chain.draws()
