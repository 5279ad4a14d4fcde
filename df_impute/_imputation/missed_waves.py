"""Add a row for each wave of a panel that a person missed."""

from typing import Any

import numpy as np

from df_impute._arrays.columns import ArrayTable
from df_impute._frames.libraries import library_of
from df_impute._schema.declarations import Declarations
from df_impute.errors import SchemaError


def with_missed_waves(frame: Any, schema: Declarations, table: ArrayTable) -> Any:
    """The frame, then the new rows. They take their design columns from the person's first row."""
    if schema.panel is None:
        raise SchemaError("missed_waves=True needs a panel: declare(panel=(person, wave)).")
    person, wave = (
        np.unique(table[name].values, return_index=True, return_inverse=True)
        for name in schema.panel
    )
    present = np.zeros((len(person[0]), len(wave[0])), dtype=bool)
    present[person[2], wave[2]] = True
    persons, waves = np.nonzero(~present)
    library, old = library_of(frame), np.arange(len(frame))
    sources = dict.fromkeys(schema.design_columns, person[1][persons])
    sources[schema.panel[1]] = wave[1][waves]
    nothing = np.full(len(persons), -1)
    columns = {
        name: library.take(series, np.append(old, sources.get(name, nothing)))
        for name, series in library.columns(frame).items()
    }
    return library.from_dict(dict(zip(frame.columns, columns.values(), strict=True)))
