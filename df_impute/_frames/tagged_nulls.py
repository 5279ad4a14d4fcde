"""Stata's .a to .z and SAS's .A to .Z, in a column of plain floats.

A NaN has spare bits, and a tagged cell keeps its letter there, as in R's haven. So the column is
numeric in either library, no code can enter a mean, and the tag moves with its row.
"""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute._arrays.array_types import Floats, Ints
from df_impute._frames.libraries import library_of

_QUIET_NAN = np.uint64(0x7FF8 << 48)
_SHIFT = np.uint64(32)  # high enough to survive a cast to float32


def tags_of(values: Floats) -> Ints:
    """(n,) the character code of each cell's letter, or 0 where it has none."""
    rows = np.flatnonzero(np.isnan(values))
    letters = (values[rows].view(np.uint64) >> _SHIFT).astype(np.uint8)
    is_tag = (letters == ord("_")) | ((letters >= ord("a")) & (letters <= ord("z")))
    tags = np.zeros(len(values), dtype=np.uint8)
    tags[rows[is_tag]] = letters[is_tag]
    return tags


def with_tags(values: Floats, tags: Ints) -> Floats:
    """A copy of the values, with tagged NaNs where `tags` is not 0."""
    rows = np.flatnonzero(tags)
    result = np.array(values, dtype=np.float64)
    result.view(np.uint64)[rows] = _QUIET_NAN | (tags[rows].astype(np.uint64) << _SHIFT)
    return result


def tags_by_column(frame: Any) -> dict[str, Ints]:
    """The tags of each column that has some."""
    found = {}
    for name, series in library_of(frame).columns(frame).items():
        if isinstance(series, pl.Series):
            may_have = series.dtype.is_float()
        else:
            may_have = isinstance(series.dtype, np.dtype) and series.dtype.kind == "f"
        if may_have:
            tags = tags_of(series.to_numpy().astype(np.float64, copy=False))
            if tags.any():
                found[name] = tags
    return found


def retagged(frame: Any, tags: dict[str, Ints]) -> Any:
    """The frame with these tags in its empty cells."""
    library = library_of(frame)
    columns = {}
    for name, series in library.columns(frame, list(tags)).items():
        values = with_tags(series.to_numpy(), tags[name])
        columns[name] = as_series(values, library.name)
        if isinstance(series, pl.Series):
            columns[name] = columns[name].cast(series.dtype)
        else:
            columns[name] = columns[name].astype(series.dtype)
    return library.assemble(frame, columns) if columns else frame


def as_series(values: Floats, library: str) -> Any:
    """In polars a tagged cell stays a NaN, and any other empty cell becomes null."""
    if library == "pandas":
        return pd.Series(values)
    untagged = np.flatnonzero(np.isnan(values) & (tags_of(values) == 0))
    return pl.Series(values).scatter(untagged, None)


def untagged(frame: Any) -> Any:
    """The frame with its library's own null in every tagged cell."""
    library = library_of(frame)
    tags = tags_by_column(frame)
    columns = {}
    for name, series in library.columns(frame, list(tags)).items():
        columns[name] = library.take(series, np.where(tags[name], -1, np.arange(len(series))))
    return library.assemble(frame, columns) if columns else frame
