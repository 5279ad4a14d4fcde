"""A codebook's cells as a frame of text, and from a frame that any reader has loaded."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import polars as pl

from df_impute._frames.converting import check_library
from df_impute._frames.libraries import library_of
from df_impute._schema.codebook_rows import HEADINGS


def as_frame(rows: Sequence[Mapping[str, str]], library: str) -> Any:
    check_library(library)
    columns = {heading: [row.get(heading) for row in rows] for heading in HEADINGS}
    if library == "polars":
        return pl.DataFrame(columns, schema=dict.fromkeys(HEADINGS, pl.String))
    return pd.DataFrame(columns, dtype="string")


def cell_texts(frame: Any) -> dict[str, list[str]]:
    library = library_of(frame)
    columns = library.columns(library.own(frame))
    return {name: [_text(cell) for cell in series.to_list()] for name, series in columns.items()}


def _text(cell: Any) -> str:
    if pd.isna(cell) is True:
        return ""
    # A reader makes floats of a column of codes that has empty cells.
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return str(cell).strip()
