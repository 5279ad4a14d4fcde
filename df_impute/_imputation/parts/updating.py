"""`impute(keep=)`: check the earlier result, offer its draws, and count what stayed."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.columns import Column
from df_impute._imputation.parts.kept_cells import Offered, earlier_cells
from df_impute._imputation.parts.recoding import recoded
from df_impute._imputation.parts.row_matching import match_rows
from df_impute._imputation.parts.split_run import SplitRun
from df_impute._imputation.plan.nesting import Units
from df_impute._imputation.run import Run
from df_impute.errors import DataError, few, warn


class Published(NamedTuple):
    """An earlier result: its frame with the holes, and what was drawn for them."""

    source: Any
    run: Run


def imputations_to_keep(earlier: Published, m: int | None) -> int:
    """Each new imputation continues an earlier one, so there must be as many."""
    count = len(earlier.run.chains)
    if m is not None and m != count:
        fewer = f", or pass keep=earlier[:{m}]" if m < count else ""
        raise DataError(f"keep= has {count} imputations, and m={m}. Leave m out{fewer}.")
    if earlier.run.settings.get("shifts"):
        raise DataError("keep= holds shifted draws. Keep the unshifted result, and shift again.")
    return count


def updated(
    split: SplitRun, frame: Any, earlier: Published, sweeps: int | None, n_jobs: int | None
) -> Run:
    """A run that draws only the holes for which no earlier draw stands."""
    old = earlier.run
    table = split.questionnaire.resolved
    new_row, key = match_rows(frame, table, earlier.source, old.table, split.questionnaire.schema)
    names = [name for name in split.roles.drawn if name in old.rows]
    m = len(old.chains)
    offered = [
        {name: earlier_cells(old, chain, table[name], new_row) for name in names}
        for chain in range(m)
    ]
    found = int(np.count_nonzero(new_row >= 0))
    cautions = _unseen_data(split, offered[0], old, new_row)
    for caution in cautions:
        warn(f"{caution} For such an analysis, impute without keep=.")
    _warn_of_other_models(split, old)
    _warn_of_other_coding([table[name] for name in names], old)
    # What the earlier run kept is kept again, so its cautions still hold.
    inherited = old.settings.get("keep", {}).get("cautions", [])
    split.settings["keep"] = {
        "key": list(key),
        "matched_rows": found,
        "new_rows": len(frame) - found,
        "dropped_rows": len(new_row) - found,
        "seed": old.settings.get("seed"),
        "cautions": list(dict.fromkeys([*inherited, *cautions])),
    }
    return _with_kept_notes(split.draw(m, sweeps, n_jobs, offered, old))


def _with_kept_notes(run: Run) -> Run:
    """Each column's note says how many of its cells were kept."""
    notes = dict(run.notes)
    for name in run.chains[0].traces:
        kept, new = run.kept_and_new(name)
        counts = f"{kept:,.0f} cells kept and {new:,.0f} drawn anew"
        notes[name] = f"{counts}; {notes[name]}" if name in notes else counts
    return replace(run, notes=notes)


def _unseen_data(split: SplitRun, offered: Offered, old: Run, new_row: Ints) -> list[str]:
    """A kept draw cannot know what its row's later answers say, and so is less related to them."""
    table = split.questionnaire.resolved
    schema = split.questionnaire.schema
    kept_rows = np.concatenate([new_row[:0], *(cells.rows for cells in offered.values())])
    cautions = []
    added = [
        name
        for name in split.roles.predicting
        if name not in (*old.table, *schema.derived, *schema.design_columns)
        and table[name].observed[kept_rows].any()
    ]
    if added:
        cautions.append(
            f"The kept draws were made without {few(added)}, so relations between it and the "
            "imputed columns are too weak."
        )
    if schema.panel:
        persons = Units.of(table[schema.panel[0]]).of_row
        persons_in_new_rows = np.delete(persons, new_row[new_row >= 0])
        if np.isin(persons[kept_rows], persons_in_new_rows).any():
            cautions.append(
                "The kept draws were made without the new waves of their persons, so relations "
                "between the old waves and the new are too weak."
            )
    return cautions


def _warn_of_other_coding(columns: list[Column], old: Run) -> None:
    """A recoded column would lose its published draws unnoticed."""
    lost = []
    for column in columns:
        draws = old.cells(0, column.name)[1]
        if len(draws) and np.isnan(recoded(draws, old.table[column.name], column)).all():
            lost.append(column.name)
    if lost:
        warn(
            f"keep= holds other answers in {few(lost)} than this frame does, so those draws are "
            "made anew. To keep them, code the answers as they were."
        )


def _warn_of_other_models(split: SplitRun, old: Run) -> None:
    for keyword in ("by", "analysis"):
        if old.settings.get(keyword) and not split.settings.get(keyword):
            warn(
                f"The kept draws were made with {keyword}={old.settings[keyword]!r}, and the new "
                "ones without. Pass it again to draw them alike."
            )
