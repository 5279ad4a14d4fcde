"""A part of a run: some chains on the rows of one group. It holds all that its job needs."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._imputation.chain.engine import CELLS_WORTH_THREADS, draw_chains, record_run
from df_impute._imputation.parts.kept_cells import KeptCells, Offered
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.request import Request
from df_impute._imputation.run import Draws, Run, narrowed
from df_impute._runtime.parallel import Progress, on_cluster, run_all
from df_impute._schema.declarations import Declarations
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import DataError, SchemaError


@dataclass(frozen=True, eq=False)
class Part:
    """Rows are counted within the group.

    Attributes
    ----------
    title : the group's, for messages.
    table : the group's rows as recorded.
    rows : the cells to report, by column.
    seeds : one for each chain.
    offered : earlier draws to keep. A part that has some runs one chain, whose data they are.
    sweeps : None for as many as the plan chooses.
    starts : where each chain ended, at `rows`, if it is to go on.
    """

    title: str
    table: ArrayTable
    rows: dict[str, Ints]
    seeds: Sequence[np.random.SeedSequence]
    offered: Offered
    sweeps: int | None
    starts: Sequence[Draws] | None = None


def run_parts(
    parts: Sequence[Part], schema: Declarations, request: Request, n_jobs: int | None
) -> list[Run]:
    """The run of each part, with its draws at `Part.rows`, and without its table."""
    # On one machine, groups go in turn and share out their chains: two arms can use all cores, and
    # only one group's models take memory. A cluster shares out the groups instead.
    in_turn = not on_cluster() and all(len(part.seeds) > 1 for part in parts)
    among_parts = 1 if in_turn else n_jobs
    within_parts = n_jobs if in_turn else 1
    cells = max(sum(len(column.values) for column in part.table.values()) for part in parts)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # Dask's, of a group's rows
        return run_all(
            _run_part,
            (schema, request, within_parts),
            [(part,) for part in parts],
            among_parts,
            len(parts),
            "Imputing in parts",
            worth_threads=cells >= CELLS_WORTH_THREADS,
        )


def _run_part(
    shared: tuple[Declarations, Request, int | None], progress: Progress, part: Part
) -> Run:
    schema, request, n_jobs = shared
    kept = KeptCells(Questionnaire(schema, part.table), part.offered)
    try:
        run = _draw_around(kept, part, request, n_jobs)
    except (DataError, SchemaError) as error:
        if not part.title:
            raise
        message = f"In the group {part.title}, with its own rows counted from 0: {error}"
        raise type(error)(message) from None
    chains = [_reported(run, chain, part, kept) for chain in range(len(run.chains))]
    progress.tick()
    return replace(run, table={}, rows=part.rows, chains=chains)


def _draw_around(kept: KeptCells, part: Part, request: Request, n_jobs: int | None) -> Run:
    """Draw the holes that the kept cells leave."""
    plan = Plan(kept.filled, request)
    starts = part.starts and [_start(draws, part, plan) for draws in part.starts]
    sweeps = part.sweeps or plan.sweeps
    try:
        chains, sweeps = draw_chains(plan, part.seeds, sweeps, n_jobs, starts)
    except DataError:
        if starts or not kept.release_ties(plan.components):
            raise
        return _draw_around(kept, part, request, n_jobs)
    return record_run(plan, chains, {}, sweeps)


def _start(draws: Draws, part: Part, plan: Plan) -> Draws:
    """Draws at the part's rows, as draws at those of its plan, which has no kept cells."""
    places = {name: np.searchsorted(part.rows[name], rows) for name, rows in plan.rows.items()}
    return replace(
        draws,
        values={name: draws.values[name][at] for name, at in places.items()},
        skipped={
            name: draws.skipped[name][at] for name, at in places.items() if name in draws.skipped
        },
    )


def _reported(run: Run, chain: int, part: Part, kept: KeptCells) -> Draws:
    """One chain's cells at the part's rows, whether they were drawn, kept, or follow from those."""
    values = {}
    skipped = {}
    for name, rows in part.rows.items():
        column = run.column(chain, name)
        values[name] = narrowed(column.values[rows])
        if name in kept.filled.schema.parents:
            skipped[name] = column.skipped[rows]
    marks = {name: cells[part.rows[name]] for name, cells in kept.kept.items()}
    return replace(run.chains[chain], values=values, skipped=skipped, kept=marks)
