"""A frame in the other library, with columns that mean the same."""

from typing import Any

import pandas as pd
import polars as pl

from df_impute.frames.libraries import library_of, names_of


def converted(frame: Any, library: str) -> Any:
    """Names become text on the way to polars, and the index is dropped."""
    if library_of(frame).name == library:
        return frame
    columns = library_of(frame).columns(frame, names_of(frame))
    if library == "polars":
        return pl.DataFrame({name: _to_polars(series) for name, series in columns.items()})
    return pd.DataFrame({name: _to_pandas(series) for name, series in columns.items()})


def _to_polars(series: Any) -> pl.Series:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        labels = [str(label) for label in dtype.categories]
        codes = pl.Series(series.array.codes).replace(-1, None)
        return (
            pl.Series(labels, dtype=pl.String)
            .gather(codes)
            .cast(pl.Enum(labels) if dtype.ordered else pl.Categorical)
        )
    if isinstance(dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif isinstance(dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif is_mixed(series) or isinstance(dtype, pd.IntervalDtype):
        series = series.astype(object).map(str, na_action="ignore")
    return pl.Series(pl.from_pandas(series))


def _to_pandas(series: pl.Series) -> Any:
    if series.dtype == pl.Time:  # pandas has no times of day, and would read them as labels
        series = series.to_physical().cast(pl.Duration("ns"))
    result = series.to_pandas()
    if series.dtype == pl.Enum:  # polars 1 forgets that its levels have an order
        return result.cat.as_ordered()
    if series.has_nulls() and series.dtype == pl.Boolean:
        return result.astype("boolean")
    if series.has_nulls() and series.dtype.is_integer():  # floats would spoil long ids
        return series.to_pandas(use_pyarrow_extension_array=True).astype(str(series.dtype))
    return result


def is_mixed(series: Any) -> bool:
    """An object column with both text and numbers, as one stray "n/a" leaves it."""
    if series.dtype != object:
        return False
    types = set(map(type, series.dropna()))
    return len(types) > 1 and types <= {str, int, float, bool}
