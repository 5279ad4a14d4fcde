"""A frame in the other library, with columns that mean the same."""

import datetime
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa

from df_impute._frames import tagged_nulls
from df_impute._frames.libraries import PANDAS, library_of, names_of
from df_impute.errors import DataError, suggestion

# Such as text among numbers. polars has no dtype for them, or one that we would read otherwise.
_READ_AS_LABELS = ("mixed", "mixed-integer", "interval", "time")


def check_library(library: str) -> None:
    libraries = ("pandas", "polars")
    if library not in libraries:
        raise ValueError(f"There is no library {library!r}. {suggestion(library, libraries)}")


def converted(frame: Any, library: str) -> Any:
    """Names become text on the way to polars, and the index is dropped."""
    if library_of(frame).name == library:
        return frame
    columns = library_of(frame).columns(frame, names_of(frame))
    convert = _to_polars if library == "polars" else _to_pandas
    for name, series in columns.items():
        try:
            columns[name] = convert(series)
        except (pa.ArrowException, pl.exceptions.PolarsError, OverflowError, TypeError) as error:
            raise DataError(f"{name!r} holds values that {library} has no dtype for.") from error
    result = pl.DataFrame(columns) if library == "polars" else pd.DataFrame(columns)
    return tagged_nulls.retagged(result, tagged_nulls.tags_by_column(frame))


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
    elif isinstance(getattr(dtype, "tz", None), datetime.timezone):  # polars has no fixed offsets
        series = series.dt.tz_convert("UTC")
    elif pd.api.types.infer_dtype(series) in _READ_AS_LABELS and PANDAS.read(series) is not None:
        series = series.astype(object).map(str, na_action="ignore")
    return pl.Series(pl.from_pandas(series))


def _to_pandas(series: pl.Series) -> Any:
    series = series.alias("")  # Arrow cannot take every name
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
