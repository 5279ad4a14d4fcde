"""A run of chains in an archive: which cells got which values, and the record of how.

Nothing here depends on the planner. Levels are stored by label, as another library or release
may number them differently.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._arrays.levels import with_levels
from df_impute._files.archive import Archive
from df_impute._imputation.run import Draws, Exclusion, Run, narrowed
from df_impute._schema.questionnaire import Questionnaire
from df_impute._validation.validation import Validated

# Release 0.2.0 saved only the notes. They start with these words, which no longer change.
_EXCLUSION_OF_OLD_NOTE = {
    "carried along": Exclusion.CARRIED,
    "left empty": Exclusion.NEVER_OBSERVED,
    "skipped in every row": Exclusion.NEVER_ASKED,
    "left out": Exclusion.EXCLUDED,
    "drawn only because it steers": Exclusion.EXCLUDED,
    "left as it is": Exclusion.NOT_REQUESTED,
}
_TRACES = ("mean", "sd", "association")


def write_run(archive: Archive, run: Run) -> dict[str, Any]:
    """Store the cells and traces, and return the rest for the manifest."""
    for place, (name, rows) in enumerate(run.rows.items()):
        columns: dict[str, Any] = {"row": rows}
        for i, draws in enumerate(run.chains, 1):
            values = draws.values[name]
            columns[f"value_{i}"] = values.astype(np.promote_types(values.dtype, np.float32))
            if name in draws.skipped:
                columns[f"skipped_{i}"] = draws.skipped[name]
            if name in draws.kept:
                columns[f"kept_{i}"] = draws.kept[name]
        archive.write_table(f"cells/{place}.parquet", columns)

    # The traces go in one long table, with a row for each column, chain and sweep.
    traced = list(run.chains[0].traces)
    shape = (len(traced), len(run.chains), run.sweeps)
    traces = np.reshape([run.traces(name) for name in traced], (-1, len(_TRACES)))
    column, chain, sweep = np.indices(shape).reshape(3, -1)
    archive.write_table(
        "traces.parquet",
        {
            "column": np.array(traced, dtype=str)[column],
            "imputation": chain + 1,
            "sweep": sweep + 1,
            **dict(zip(_TRACES, traces.T.copy(), strict=True)),
        },
    )
    return {
        "software": run.software,
        "settings": run.settings,
        "sweeps": run.sweeps,
        "columns": {
            name: {"kind": column.kind, "levels": column.levels}
            for name, column in run.table.items()
        },
        "cells": list(run.rows),
        "traced": traced,
        "iterated": run.iterated,
        "methods": run.methods,
        "predictors": run.predictors,
        "notes": run.notes,
        "exclusions": run.exclusions,
        "chains": [
            {
                "events": [[*key, int(count)] for key, count in draws.events.items()],
                "random_state": draws.random_state,
            }
            for draws in run.chains
        ],
    }


def as_saved(validated: Validated, about: Mapping[str, Any]) -> Validated:
    """The frame, with the kinds and the order of levels that its columns had in the run."""

    def conformed(table: ArrayTable) -> ArrayTable:
        saved = about["columns"]
        return {n: _conformed(x, saved[n]) if n in saved else x for n, x in table.items()}

    questionnaire = validated.questionnaire
    validated.reading.table = conformed(validated.reading.table)
    questionnaire = Questionnaire(questionnaire.schema, conformed(questionnaire.table))
    return replace(validated, questionnaire=questionnaire)


def read_run(
    archive: Archive, about: Mapping[str, Any], table: ArrayTable, best_guesses: bool
) -> Run:
    chains = [
        Draws(
            {},
            {},
            {},
            Counter({(name, text): count for name, text, count in chain["events"]}),
            chain["random_state"],
        )
        for chain in about["chains"]
    ]
    rows = {}
    for place, name in enumerate(about["cells"]):
        cells = archive.read_table(f"cells/{place}.parquet")
        column = table[name]
        rows[name] = cells["row"].to_numpy().astype(np.intp)
        if not np.all((rows[name] >= 0) & (rows[name] < len(column.values))):
            raise ValueError(f"the cells of {name!r} lie outside the frame")
        for i, draws in enumerate(chains, 1):
            draws.values[name] = narrowed(_held(cells[f"value_{i}"].to_numpy(), column))
            if f"skipped_{i}" in cells.column_names:
                draws.skipped[name] = cells[f"skipped_{i}"].to_numpy()
            if f"kept_{i}" in cells.column_names:
                draws.kept[name] = cells[f"kept_{i}"].to_numpy()
    stored = archive.read_table("traces.parquet")
    traces = np.column_stack([stored[name].to_numpy() for name in _TRACES])
    shape = (len(about["traced"]), len(chains), about["sweeps"], len(_TRACES))
    for name, by_chain in zip(about["traced"], traces.reshape(shape), strict=True):
        for draws, trace in zip(chains, by_chain, strict=True):
            draws.traces[name] = trace
    keys = ("methods", "predictors", "notes", "settings", "sweeps", "software")
    record = {key: about[key] for key in keys}
    record["iterated"] = tuple(about["iterated"])
    record["exclusions"] = _read_exclusions(about)
    return Run(table, rows, chains, best_guesses=best_guesses, **record)


def _read_exclusions(about: Mapping[str, Any]) -> dict[str, Exclusion]:
    if "exclusions" in about:
        return {name: Exclusion(value) for name, value in about["exclusions"].items()}
    exclusions = {}
    for name, note in about["notes"].items():
        opening = note.partition(":")[0]
        if opening in _EXCLUSION_OF_OLD_NOTE:
            exclusions[name] = _EXCLUSION_OF_OLD_NOTE[opening]
    return exclusions


def _conformed(column: Column, saved: Mapping[str, Any]) -> Column:
    kind = Kind(saved["kind"])
    levels = tuple(saved["levels"])
    if column.kind is kind and column.levels == levels:
        return column
    if not column.observed.any():  # an empty column has no kind of its own
        return replace(column, kind=kind, levels=levels)
    found = replace(with_levels(column, levels) if kind.has_levels else column, kind=kind)
    if kind.has_levels != column.kind.has_levels or (found.observed != column.observed).any():
        raise ValueError(f"{column.name!r} no longer reads as the {kind} column that was saved")
    return found


def _held(values: Floats, column: Column) -> Floats:
    """Dates as this library reads them. The other's seconds may differ in the last bit."""
    if column.kind is not Kind.DATE or not len(column.support):
        return values
    support = column.support
    midpoints = (support[1:] + support[:-1]) / 2
    nearest = support[np.searchsorted(midpoints, values)]
    return np.where(np.isclose(nearest, values, rtol=1e-14, atol=0), nearest, values)
