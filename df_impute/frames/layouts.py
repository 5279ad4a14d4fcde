"""Long frames as R's mice and Stata's mi want them."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute.errors import DataError, few, suggestion
from df_impute.frames import supplied
from df_impute.frames.decoding import Writer
from df_impute.frames.libraries import Labels, library_of, names_of
from df_impute.frames.validation import validate
from df_impute.schema import Declarations

# The names of the imputation's number and the row's. Stata keeps names with _mi_ for itself.
LAYOUTS = {"mice": (".imp", ".id"), "stata": ("mi_m", "mi_id")}


def laid_out(completed: Any, schema: Declarations, layout: str) -> Any:
    """The original as imputation 0, then the frames. Rows count from 1, in the second column."""
    if layout not in LAYOUTS:
        raise ValueError(f"There is no layout {layout!r}. {suggestion(layout, LAYOUTS)}")
    validated = getattr(completed, "validated", None) or validate(completed.source, schema)
    # Neither program knows our missing codes, flags or censoring: a hole must be a null.
    writer = Writer(completed.source, validated.reading.table)
    original = writer.write(validated.questionnaire.resolved.values())
    frames = [completed.frame(i) for i in range(len(completed))]
    # Both programs copy the original's observed cells into every imputation.
    own_weights = supplied.differing_weights([original, *frames], schema)
    original = supplied.emptied(original, own_weights)
    library, names, (imputation, row) = library_of(original), names_of(frames[0]), LAYOUTS[layout]
    if taken := {imputation, row} & set(names):
        raise DataError(f"The {layout} layout needs the name {few(taken)}. Rename that column.")
    long = supplied.to_long(frames, original, imputation, row)
    columns = library.columns(long.reset_index(drop=True) if library.name == "pandas" else long)
    columns[row] = columns[row] + 1
    if layout == "stata":  # which imputes numbers only, and takes categories as labelled numbers
        holes = library.columns(original)
        for name in names:
            stored = library.read(holes[name]) if name in holes else None
            if isinstance(stored, Labels) and (stored.codes < 0).any():
                columns[name] = _as_category(columns[name])
    return library.from_dict({name: columns[name] for name in (imputation, row, *names)})


def _as_category(series: Any) -> Any:
    if isinstance(series, pl.Series):
        text = series.dtype == pl.String
        return series.cast(pl.Enum(series.drop_nulls().unique().sort())) if text else series
    if pd.api.types.infer_dtype(series) == "boolean":
        return series.astype("boolean").astype(np.float32)
    return series.astype("category")
