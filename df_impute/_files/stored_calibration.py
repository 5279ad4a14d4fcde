"""The rows of a calibrated sample that `pipe` has dropped, as far as the design needs them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._files.archive import Archive


def write_calibrated_rows(archive: Archive, tables: Sequence[ArrayTable]) -> list[Any]:
    """Returns the manifest's entry. A later frame lists only what differs from the first."""
    entries = []
    for i, table in enumerate(tables):
        own = [column for name, column in table.items() if i == 0 or column is not tables[0][name]]
        arrays: dict[str, Any] = {}
        for place, column in enumerate(own):
            arrays[f"values {place}"] = column.values
            arrays[f"skipped {place}"] = column.skipped
        if own:
            archive.write_table(_member(i), arrays)
        entries.append([_describe(column) for column in own])
    return entries


def read_calibrated_rows(archive: Archive, entries: Sequence[Any]) -> tuple[ArrayTable, ...]:
    """Each frame's table. A later one takes the columns that it lacks from the first."""
    tables: list[ArrayTable] = []
    for i, described in enumerate(entries):
        table = dict(tables[0]) if tables else {}
        arrays: Any = archive.read_table(_member(i)) if described else None
        for place, about in enumerate(described):
            table[about["name"]] = Column(
                about["name"],
                Kind(about["kind"]),
                np.asarray(arrays[f"values {place}"]),
                np.asarray(arrays[f"skipped {place}"]),
                tuple(about["levels"]),
                labels=dict(about["labels"]),
            )
        tables.append(table)
    return tuple(tables)


def _describe(column: Column) -> Mapping[str, Any]:
    labels = list(column.labels.items())
    return {"name": column.name, "kind": column.kind, "levels": column.levels, "labels": labels}


def _member(frame: int) -> str:
    return f"calibrated_rows/{frame + 1}.parquet"
