"""The record of which cells were imputed, for our own runs and for frames made elsewhere."""

from dataclasses import replace

import numpy as np

from df_impute.arrays import Ints
from df_impute.errors import DataError
from df_impute.frames import advice
from df_impute.frames.completed import Completed, Drawn
from df_impute.frames.levels import renumbered
from df_impute.frames.libraries import names_of
from df_impute.frames.validation import validate
from df_impute.imputation.run import Draws, Run
from df_impute.schema import Declarations

SUPPLIED = "supplied"


def record_of(completed: Completed, schema: Declarations) -> Run:
    if isinstance(completed, Drawn):
        return completed.run
    if completed.source is None:
        raise DataError(
            "These frames do not say which cells were imputed. Check the result of impute before "
            "any pipe, or give from_frames the data with its holes, as original=."
        )
    validated = validate(completed.source, schema)
    questionnaire, present = validated.questionnaire, names_of(completed.frame(0))
    notes = advice.left_out(validated)
    table = {n: x for n, x in questionnaire.resolved.items() if n in present and n not in notes}
    rows: dict[str, Ints] = {
        n: np.flatnonzero(x.missing) for n, x in table.items() if x.missing.any()
    }
    chains = []
    for i in range(len(completed)):
        draws = Draws({}, {})
        for name, column in completed.table(i, rows).items():
            known, values = table[name], column.values[rows[name]]
            if known.kind.has_levels:  # an agency may have drawn a level that nobody gave
                levels = tuple(dict.fromkeys((*known.levels, *column.levels)))
                table[name] = replace(known, levels=levels)
                values = renumbered(values, column.levels, levels) if column.levels else values
            draws.values[name], draws.skipped[name] = values, column.skipped[rows[name]]
        chains.append(draws)
    filled = [name for name in rows if not np.isnan(chains[0].values[name]).all()]
    companions = [name for names in schema.companions.values() for name in names]
    notes |= dict.fromkeys(companions, "carried along: it describes another column")
    # What the agency's models used is unknown. These are for the propensity model.
    predictors = {}
    for name in filled:
        hidden = {name, *questionnaire.followers(name), *companions}
        predictors[name] = [other for other in table if other not in hidden]
    return Run(table, rows, chains, dict.fromkeys(filled, SUPPLIED), predictors, notes, {}, 0)
