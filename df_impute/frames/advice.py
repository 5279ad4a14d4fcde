"""Look over a frame before it is modelled, for columns that would mislead the models."""

import numpy as np

from df_impute.binning import MAX_LEVELS
from df_impute.frames.validation import Validated
from df_impute.table import Kind


def left_out(validated: Validated) -> dict[str, str]:
    """The columns that cannot be modelled, with the reason."""
    reading, schema = validated.reading, validated.questionnaire.schema
    reasons = dict.fromkeys(reading.unreadable, "carried along: it holds lists or objects")
    for name, column in reading.table.items():
        if column.kind is not Kind.NOMINAL or name in (*schema.design_columns, *schema.order):
            continue
        answers, distinct = np.count_nonzero(column.observed), len(column.support)
        mostly_unique = name not in schema.nominal and distinct > max(0.6 * answers, 20)
        if mostly_unique or distinct > MAX_LEVELS:
            reasons[name] = f"carried along: an id or free text, with {distinct:,} different values"
    return reasons
