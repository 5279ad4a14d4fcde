"""The record of which cells were imputed, for our own runs and for frames made elsewhere."""

from dataclasses import replace

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.levels import renumbered
from df_impute._frames.libraries import names_of
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.run import Draws, Exclusion, Run
from df_impute._schema.declarations import Declarations
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import validate
from df_impute.errors import DataError


def record_of(completed: Completed, schema: Declarations) -> Run:
    """Our own run, or one pieced together from the frames and their original."""
    if isinstance(completed, Drawn):
        return completed.run
    if completed.source is None:
        raise DataError(
            "These frames do not say which cells were imputed. Check the result of impute before "
            "any pipe, or give from_frames the data with its holes, as original=."
        )
    validated = validate(completed.source, schema)
    questionnaire = validated.questionnaire
    present = names_of(completed.frame(0))
    notes = unmodelled_columns(validated)
    table = {
        name: column
        for name, column in questionnaire.resolved.items()
        if name in present and name not in notes
    }
    rows: dict[str, Ints] = {
        name: np.flatnonzero(column.missing)
        for name, column in table.items()
        if column.missing.any()
    }
    chains = []
    for i in range(len(completed)):
        draws = Draws({}, {})
        for name, column in completed.table(i, rows).items():
            known = table[name]
            values = column.values[rows[name]]
            if known.kind.has_levels:  # an agency may have drawn a level that nobody gave
                levels = tuple(dict.fromkeys((*known.levels, *column.levels)))
                table[name] = replace(known, levels=levels)
                values = renumbered(values, column.levels, levels) if column.levels else values
            draws.values[name] = values
            draws.skipped[name] = column.skipped[rows[name]]
        chains.append(draws)
    filled = [name for name in rows if not np.isnan(chains[0].values[name]).all()]
    companions = [name for names in schema.companions.values() for name in names]
    notes |= dict.fromkeys(companions, "carried along: it describes another column")
    # What the agency's models used is unknown. These are for the propensity model.
    predictors = {}
    for name in filled:
        hidden = {name, *questionnaire.followers(name), *companions}
        predictors[name] = [other for other in table if other not in hidden]
    methods = dict.fromkeys(filled, "supplied")
    exclusions = dict.fromkeys(notes, Exclusion.CARRIED)
    return Run(
        table,
        rows,
        chains,
        methods,
        predictors,
        notes,
        settings={},
        sweeps=0,
        exclusions=exclusions,
        supplied=True,
    )
