"""Add a row for each wave of a panel that a person missed."""

from typing import Any

import numpy as np

from df_impute._arrays.columns import ArrayTable
from df_impute._frames.libraries import library_of
from df_impute._imputation.plan.nesting import Units
from df_impute._schema.declarations import Declarations
from df_impute.errors import SchemaError


def with_missed_waves(frame: Any, schema: Declarations, table: ArrayTable) -> Any:
    """The frame, then the new rows. They take their design columns from the person's first row."""
    if schema.panel is None:
        raise SchemaError("missed_waves=True needs a panel: declare(panel=(person, wave)).")
    person, wave = schema.panel
    _, first_of_person, person_of_row = np.unique(
        table[person].values, return_index=True, return_inverse=True
    )
    _, first_of_wave, wave_of_row = np.unique(
        table[wave].values, return_index=True, return_inverse=True
    )
    present = np.zeros((len(first_of_person), len(first_of_wave)), dtype=bool)
    present[person_of_row, wave_of_row] = True
    persons, waves = np.nonzero(~present)

    # For each column, the old row that each new row copies. Row -1 gives an empty cell.
    sources = dict.fromkeys(_columns_of_the_wave(schema, table, wave), first_of_wave[waves])
    sources |= dict.fromkeys(schema.design_columns, first_of_person[persons])
    sources[wave] = first_of_wave[waves]
    nothing = np.full(len(persons), -1)
    library = library_of(frame)
    old = np.arange(len(frame))
    columns = {
        name: library.take(series, np.append(old, sources.get(name, nothing)))
        for name, series in library.columns(frame).items()
    }
    return library.from_dict(dict(zip(frame.columns, columns.values(), strict=True)))


def _columns_of_the_wave(schema: Declarations, table: ArrayTable, wave: str) -> list[str]:
    """Those that are the same for everyone in a wave, such as its dummy or a price index."""
    waves = Units.of(table[wave])
    return [
        name
        for name, column in table.items()
        if name not in (*schema.filters, *schema.derived)
        and column.observed.all()
        and waves.is_constant(column, declared=False)
    ]
