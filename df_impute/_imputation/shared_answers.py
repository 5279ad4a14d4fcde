"""Holes that are none, because another row of the same person or group holds the answer."""

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.columns import ArrayTable
from df_impute._imputation.plan.nesting import Units
from df_impute._schema.declarations import Declarations


def answered_elsewhere(name: str, table: ArrayTable, schema: Declarations) -> Mask:
    """(rows,) the holes that `impute` fills with a copy, such as the sex in a missed wave."""
    column = table[name]
    answers = np.where(column.observed, column.values, np.nan)
    known = np.zeros(len(answers), dtype=bool)
    for unit_name in filter(None, (schema.group, schema.panel and schema.panel[0])):
        units = Units.of(table[unit_name])
        if units.is_constant(column, schema.constant.get(name) == unit_name):
            known |= ~np.isnan(units.shared(answers))
    return known & column.missing
