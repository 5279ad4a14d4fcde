"""Split a run into parts, and join their draws into one result.

`by=` makes a part of each group. `keep=` makes one of each imputation, since each has its own kept
cells. The joined run has the cells of an ordinary one, so whatever reads a run can read it.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.chain.convergence import mean_and_deviation
from df_impute._imputation.methods import registry
from df_impute._imputation.outcome_models.kept_terms import distinct_records
from df_impute._imputation.parts.kept_cells import DrawnCells, Offered
from df_impute._imputation.parts.part_jobs import Part, run_parts
from df_impute._imputation.parts.separate_groups import RowGroup
from df_impute._imputation.plan.changing_rows import changing_rows
from df_impute._imputation.plan.roles import assign_roles
from df_impute._imputation.request import Request
from df_impute._imputation.run import Draws, Run, narrowed
from df_impute._runtime import limits, memory
from df_impute._schema.questionnaire import Questionnaire

# The traces of fewer new cells are too coarse to judge the mixing by.
_FEWEST_NEW_CELLS = 10
BETWEEN_METHODS = " and "


class SplitRun:
    """A frame's groups, and the cells that a run on them fills."""

    def __init__(
        self,
        questionnaire: Questionnaire,
        request: Request,
        groups: Sequence[RowGroup],
        settings: dict[str, Any],
    ) -> None:
        self.questionnaire = questionnaire
        self.request = request
        self.groups = groups
        self.settings = settings
        self.roles = assign_roles(questionnaire, request)
        self.rows = {name: changing_rows(questionnaire, name) for name in self.roles.changing}

    def draw(
        self,
        m: int,
        sweeps: int | None,
        n_jobs: int | None,
        offered: Sequence[Offered] | None = None,
        earlier: Run | None = None,
    ) -> Run:
        """`offered` has, for each imputation, the draws of the `earlier` run that it may keep."""
        cells = sum(len(rows) for rows in self.rows.values())
        memory.require(4 * m * cells, f"Keeping {m:,} imputations", "Lower m, or use columns=.")
        parts = self._parts(limits.positive("m", m, limits.IMPUTATIONS), sweeps, offered)
        runs = self._run(parts, n_jobs)

        # Plans choose their own number of sweeps. All go on to the largest, which is then true of
        # the whole run.
        most = max(run.sweeps for run in runs)
        behind = [i for i, run in enumerate(runs) if run.iterated and run.sweeps < most]
        further = [_going_on(parts[i], runs[i].chains, most - runs[i].sweeps) for i in behind]
        for i, run in zip(behind, self._run(further, n_jobs), strict=True):
            runs[i] = run
        return self._joined(runs, most, earlier)

    def resume(self, run: Run, sweeps: int, n_jobs: int | None) -> Run:
        """Take the chains of a joined run further. Kept cells stay as they are."""
        offered = None
        if "keep" in self.settings:
            offered = [_kept_of(draws, self.rows) for draws in run.chains]
        starts = iter(
            self._share(draws, number) for number in range(len(self.groups)) for draws in run.chains
        )
        parts = [
            replace(part, starts=[next(starts) for _ in part.seeds])
            for part in self._parts(len(run.chains), sweeps, offered)
        ]
        runs = self._run(parts, n_jobs)
        longer = self._joined(runs, run.sweeps + max(each.sweeps for each in runs), run)
        # The events of a column that no sweep draws again are still those of the first run.
        redrawn = {name for each in runs for name in each.iterated}
        chains = []
        for old, new in zip(run.chains, longer.chains, strict=True):
            events = {key: count for key, count in old.events.items() if key[0] not in redrawn}
            events |= {key: count for key, count in new.events.items() if key[0] in redrawn}
            chains.append(replace(new, events=Counter(events)))
        return replace(longer, chains=chains, notes=run.notes)

    def _run(self, parts: Sequence[Part], n_jobs: int | None) -> list[Run]:
        return run_parts(parts, self.questionnaire.schema, self.request, n_jobs) if parts else []

    def _parts(self, m: int, sweeps: int | None, offered: Sequence[Offered] | None) -> list[Part]:
        """Group after group, and within a group chain after chain."""
        parts = []
        for group in self.groups:
            table = group.of(self.questionnaire.table)
            rows = {name: group.find(rows)[1] for name, rows in self.rows.items()}
            seeds = self._seed_of(group).spawn(m)
            if offered is None:
                parts.append(Part(group.title, table, rows, seeds, {}, sweeps))
                continue
            for seed, cells in zip(seeds, offered, strict=True):
                parts.append(Part(group.title, table, rows, [seed], _within(cells, group), sweeps))
        return parts

    def _seed_of(self, group: RowGroup) -> np.random.SeedSequence:
        """It follows the group's labels, so that the other groups have no say in its draws.

        The size is in it so that an update under the same seed gets other random numbers.
        """
        digest = hashlib.sha256(f"{group.title} {len(group.rows)}".encode()).digest()
        return np.random.SeedSequence([self.settings["seed"], int.from_bytes(digest[:16])])

    def _share(self, draws: Draws, number: int) -> Draws:
        """One group's share of a joined chain."""
        inside = {name: self.groups[number].find(rows)[0] for name, rows in self.rows.items()}
        return Draws(
            values={name: values[inside[name]] for name, values in draws.values.items()},
            skipped={name: skipped[inside[name]] for name, skipped in draws.skipped.items()},
            traces=draws.traces,  # which each group continues, and which tell it how far it is
            random_state=draws.random_states[number],
        )

    def _joined(self, runs: Sequence[Run], sweeps: int, earlier: Run | None) -> Run:
        flat = [(run, draws) for run in runs for draws in run.chains]
        m = len(flat) // len(self.groups)
        places = [
            {name: group.find(rows)[0] for name, rows in self.rows.items()} for group in self.groups
        ]
        chains = [self._joined_chain(flat[i::m], places, sweeps) for i in range(m)]
        fewest = _FEWEST_NEW_CELLS if "keep" in self.settings else 1
        iterated = [
            name
            for name in self.roles.drawn
            if all(sum(_iterated_cells(flat[i::m], name)) >= fewest for i in range(m))
        ]
        methods, predictors = self._models(runs, earlier)
        records = distinct_records([*filter(None, [earlier]), *runs])
        return Run(
            self.questionnaire.resolved,
            self.rows,
            chains,
            methods,
            predictors,
            self._notes(runs),
            self.settings | {"kept_terms": records},
            sweeps,
            best_guesses=any(run.best_guesses for run in (*runs, *filter(None, [earlier]))),
            iterated=tuple(iterated),
            exclusions=self.roles.exclusions,
        )

    def _joined_chain(
        self, shares: Sequence[tuple[Run, Draws]], places: Sequence[dict[str, Ints]], sweeps: int
    ) -> Draws:
        """One chain from its share in each group. `places` are the groups' cells among `rows`."""

        chains = [draws for _, draws in shares]
        values = _in_frame_order([draws.values for draws in chains], places)
        return Draws(
            values={name: narrowed(cells) for name, cells in values.items()},
            skipped=_in_frame_order([draws.skipped for draws in chains], places),
            kept=_in_frame_order([draws.kept for draws in chains], places),
            traces={name: _trace(shares, name, values[name], sweeps) for name in self.roles.drawn},
            events=sum((draws.events for draws in chains), Counter()),
            random_state={"groups": [draws.random_state for draws in chains]},
        )

    def _models(
        self, runs: Sequence[Run], earlier: Run | None
    ) -> tuple[dict[str, str], dict[str, list[str]]]:
        """Each column's methods and predictors, over all parts and the run that it keeps."""
        sources = [*filter(None, [earlier]), *runs]
        formulas = self.questionnaire.formulas
        derived = [name for name in self.roles.changing if name in formulas]
        visited = [name for run in sources for name in run.methods if name in self.roles.drawn]
        methods = {}
        predictors = {}
        for name in dict.fromkeys((*visited, *self.roles.drawn)):
            used = [run for run in sources if name in run.methods]
            names = [each for run in used for each in run.methods[name].split(BETWEEN_METHODS)]
            asked_for = registry.describe(self.request.method_for(name))
            methods[name] = BETWEEN_METHODS.join(dict.fromkeys(names)) or asked_for
            labels = [label for run in used for label in run.predictors[name]]
            predictors[name] = list(dict.fromkeys(labels))
        for name in derived:
            methods[name] = "derived"
            predictors[name] = list(formulas[name].names)
        return methods, predictors

    def _notes(self, runs: Sequence[Run]) -> dict[str, str]:
        """What the parts noted. That a group skipped a column is no news about the frame."""
        notes: dict[str, str] = {}
        for run in runs:
            for name, note in run.notes.items():
                if name in run.exclusions or name in notes:
                    continue
                everywhere = all(other.notes.get(name) == note for other in runs)
                is_general = everywhere or len(self.groups) == 1
                notes[name] = note if is_general else f"in some groups, {note}"
        return notes | self.roles.notes


def _in_frame_order(
    shares: Sequence[dict[str, Any]], places: Sequence[dict[str, Ints]]
) -> dict[str, Any]:
    """For each column, the groups' arrays of cells as one."""
    joined = {}
    for name in shares[0]:
        cells = np.concatenate([share[name] for share in shares])
        joined[name] = np.empty_like(cells)
        joined[name][np.concatenate([own[name] for own in places])] = cells
    return joined


def _going_on(part: Part, chains: Sequence[Draws], sweeps: int) -> Part:
    offered = _kept_of(chains[0], part.rows)
    return replace(part, offered=offered, sweeps=sweeps, starts=chains)


def _kept_of(draws: Draws, rows: dict[str, Ints]) -> Offered:
    return {
        name: DrawnCells(rows[name][kept], draws.values[name][kept].astype(np.float64))
        for name, kept in draws.kept.items()
    }


def _within(offered: Offered, group: RowGroup) -> Offered:
    found = {}
    for name, cells in offered.items():
        inside, places = group.find(cells.rows)
        found[name] = DrawnCells(places, cells.values[inside])
    return found


def _iterated_cells(shares: Sequence[tuple[Run, Draws]], name: str) -> list[int]:
    """For each group, how many cells of a column every sweep of one chain drew anew."""
    counts = []
    for run, draws in shares:
        drawn = ~np.isnan(draws.values[name]) & ~draws.kept.get(name, np.False_)
        counts.append(int(np.count_nonzero(drawn)) if name in run.iterated else 0)
    return counts


def _trace(shares: Sequence[tuple[Run, Draws]], name: str, final: Floats, sweeps: int) -> Floats:
    """(sweeps, 3): the trace of a column's moving cells in all groups together."""
    counts = np.array(_iterated_cells(shares, name))
    if not counts.any():
        return np.tile([*mean_and_deviation(final.astype(np.float64)), 0.0], (sweeps, 1))
    moving = [draws.traces[name] for (_, draws), n in zip(shares, counts, strict=True) if n]
    means, deviations, strengths = np.array(moving).transpose(2, 0, 1)
    if shares[0][1].kept:
        # It is measured on all rows, so the kept cells would hold the chains apart for ever.
        strengths = np.zeros_like(strengths)
    weights = counts[counts > 0] / counts.sum()
    mean = weights @ means
    variance = weights @ (deviations**2 + (means - mean) ** 2)
    return np.column_stack((mean, np.sqrt(variance), weights @ strengths))
