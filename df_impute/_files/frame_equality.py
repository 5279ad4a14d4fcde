"""Whether a frame that was read back from a file is the one that was written."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from df_impute._frames.libraries import PANDAS


def same_frames(written: Any, read: Any) -> bool:
    if isinstance(written, pl.DataFrame):
        return written.schema == read.schema and written.equals(read)
    pairs = [(written.iloc[:, i], read.iloc[:, i]) for i in range(written.shape[1])]
    return (
        _same_labels(written.index, read.index)
        and _same_labels(written.columns, read.columns)
        and all(_same_values(*pair) for pair in pairs)
    )


def _same_labels(written: Any, read: Any) -> bool:
    if isinstance(written, pd.RangeIndex):
        return bool(written.equals(read))
    pairs = zip(levels_of(written), levels_of(read), strict=True)
    return all(_same_values(*pair) for pair in pairs)


def levels_of(index: Any) -> list[Any]:
    """An index as one series for each level. Whole numbers stay whole where there are nulls."""
    if not isinstance(index, pd.MultiIndex):
        return [pd.Series(index, dtype=index.dtype)]
    return [
        PANDAS.take(pd.Series(labels, dtype=labels.dtype), codes)
        for labels, codes in zip(index.levels, index.codes, strict=True)
    ]


def _same_values(written: Any, read: Any) -> bool:
    """Sparseness, the kind of null and the spelling of a time zone may differ."""
    written = written.reset_index(drop=True)
    read = read.reset_index(drop=True)
    if isinstance(written.dtype, pd.CategoricalDtype):
        same_codes = written.cat.codes.equals(read.cat.codes)
        return same_codes and _same_labels(written.cat.categories, read.cat.categories)
    if isinstance(written.dtype, pd.SparseDtype):
        written = written.sparse.to_dense()
    if isinstance(written.dtype, pd.DatetimeTZDtype):
        written = written.dt.tz_convert("UTC")
        read = read.dt.tz_convert("UTC")
    if isinstance(written.dtype, pd.ArrowDtype):
        arrow_type = written.dtype.pyarrow_dtype
        if pa.types.is_nested(arrow_type) or pa.types.is_string_view(arrow_type):
            # pandas cannot compare these.
            return bool(pa.array(written.array).equals(pa.array(read.array)))
    if written.dtype.kind == "f":  # Arrow's NaN would differ from itself
        floats = [series.to_numpy(float, na_value=np.nan) for series in (written, read)]
        return written.dtype == read.dtype and np.array_equal(floats[0], floats[1], equal_nan=True)
    if pd.api.types.is_object_dtype(written):
        written = written.dropna()
        read = read.dropna()
        # Equal values of another type would be read as another kind of column.
        if pd.api.types.infer_dtype(written) != pd.api.types.infer_dtype(read):
            return False
    return bool(written.equals(read))
