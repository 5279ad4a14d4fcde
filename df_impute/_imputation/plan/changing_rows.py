"""Which cells of a column may differ between imputations."""

from functools import reduce

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._schema.questionnaire import Questionnaire


def changing_rows(questionnaire: Questionnaire, name: str) -> Ints:
    """For a column that is drawn, or that drawn columns steer or compute."""
    table = questionnaire.resolved
    if name in questionnaire.formulas:
        inputs = questionnaire.schema.with_ancestors([name])
        return np.flatnonzero(reduce(np.logical_or, (table[other].missing for other in inputs)))
    if name in questionnaire.skip_values:  # the reason for a skip may be drawn
        return np.flatnonzero(~questionnaire.table[name].observed)
    return np.flatnonzero(table[name].missing)
