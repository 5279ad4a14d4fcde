"""The few things that we ask of a frame library, once for pandas and once for polars."""

import datetime
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import LARGEST_EXACT
from df_impute.errors import DataError, few

Frame = TypeVar("Frame")
"""A pandas or a polars DataFrame."""


class Numbers(NamedTuple):
    values: Floats  # NaN for null; dates in seconds
    limits: tuple[float, float] = (-np.inf, np.inf)
    is_date: bool = False
    exact: "Labels | None" = None  # the whole numbers themselves, if `values` lost digits


class Labels(NamedTuple):
    codes: Ints  # positions in `labels`, -1 for null
    labels: list[Any]
    categorical: bool = False  # the dtype lists the labels, in an order of the user's choosing
    ordered: bool = False


class Library(Protocol):
    """Columns go by ``str(name)``, and rows by position."""

    name: str

    def own(self, frame: Any) -> Any:
        """An eager frame that later edits to the user's one cannot reach."""

    def columns(self, frame: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
        """The series by name; all of them by default."""

    def read(self, series: Any) -> Numbers | Labels | None:
        """The content of a series, or None if it holds lists, bytes or other objects."""

    def size(self, series: Any) -> int:
        """In bytes."""

    def take(self, series: Any, rows: Ints) -> Any:
        """The cells at `rows`, with null for -1."""

    def put(self, series: Any, rows: Ints, values: Sequence[Any] | Floats) -> Any:
        """A copy with new values at `rows`. The dtype widens only if it cannot hold them."""

    def assemble(self, frame: Any, columns: Mapping[str, Any]) -> Any:
        """A new frame with these series or arrays in place of, or after, its own."""

    def from_dict(self, columns: Mapping[str, Any]) -> Any: ...

    def take_rows(self, frame: Any, rows: Ints) -> Any: ...

    def stack(self, frames: Sequence[Any]) -> Any: ...


def library_of(frame: object) -> Library:
    if isinstance(frame, pd.DataFrame):
        return PANDAS
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return POLARS
    raise DataError(f"Expected a pandas or polars DataFrame, and got {type(frame).__name__}.")


def names_of(frame: Any) -> list[str]:
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise DataError(f"More than one column is named {few(repeated)}. Rename or drop one.")
    return names


def _limits(dtype: Any) -> tuple[float, float]:
    """The range of a numpy dtype, drawn in so that float64 stays inside it."""
    info: Any = np.iinfo(dtype) if np.dtype(dtype).kind in "iu" else np.finfo(dtype)
    return max(float(info.min), -(2.0**1023)), float(np.nextafter(float(info.max) + 1, 0) // 1)


def _numbers(values: Floats, limits: tuple[float, float], series: Any) -> Numbers:
    """A series of integers or decimals, given its values as floats."""
    if not (np.abs(values) >= LARGEST_EXACT).any() or np.isinf(values).any():
        return Numbers(values, limits)
    present = np.flatnonzero(~np.isnan(values))
    cells = np.array(series.to_list(), dtype=object)[present]
    places, distinct = pd.factorize(cells)
    whole = [int(number) for number in distinct]
    if whole != list(distinct) or all(float(number) == number for number in whole):
        return Numbers(values, limits)
    codes = np.full(len(values), -1)
    codes[present] = places
    return Numbers(values, limits, exact=Labels(codes, whole))


def _fits(values: Floats, dtype: Any) -> bool:
    if np.dtype(dtype).kind == "f":
        return True
    low, high = _limits(dtype)
    return bool(((values == np.round(values)) & (values >= low) & (values <= high)).all())


def _is_text_view(series: Any) -> bool:
    """Arrow's string_view, which pandas can hold but neither index nor compare."""
    dtype = series.dtype
    return isinstance(dtype, pd.ArrowDtype) and bool(pa.types.is_string_view(dtype.pyarrow_dtype))


def _moments(series: Any, content: str | None) -> Any:
    """Dates as microseconds, since pandas 2 would try nanoseconds and overflow."""
    if content == "date" or str(series.dtype).startswith("date32"):
        dates = series.to_numpy(object, na_value=None)
        if all(type(each) is datetime.date for each in dates if each is not None):
            return pd.Series(dates.astype("datetime64[us]"))
    return series.astype(object) if content else series


def _as_plain_text(series: Any) -> Any:
    return _cast_by_arrow(series, pa.large_string())


def _as_text_view(series: Any) -> Any:
    return _cast_by_arrow(series, pa.string_view())


def _cast_by_arrow(series: Any, arrow_type: Any) -> Any:
    """pandas' own astype fails on a string_view."""
    array = pd.arrays.ArrowExtensionArray(pa.array(series.array).cast(arrow_type))
    return pd.Series(array, index=series.index, name=series.name)


def _has_scalar_type(dtype: Any) -> bool:
    """pandas has none for some Arrow types, such as intervals, and cannot look at their cells."""
    try:
        return dtype.type is not None
    except NotImplementedError:
        return False


def is_128_bit(dtype: Any) -> bool:
    """A polars integer that numpy lacks. Older releases of polars have no unsigned one."""
    return dtype in (pl.Int128, getattr(pl, "UInt128", pl.Int128))


class Pandas:
    name = "pandas"

    def own(self, frame: Any) -> Any:
        # Copy-on-write, from pandas 3 on, makes a shallow copy safe.
        return frame.copy(deep=pd.__version__.startswith("2."))

    def columns(self, frame: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
        labels = dict(zip(names_of(frame), frame.columns, strict=True))
        return {name: frame[labels[name]] for name in (labels if names is None else names)}

    def read(self, series: Any) -> Numbers | Labels | None:
        dtype = series.dtype
        if isinstance(dtype, pd.CategoricalDtype):
            codes = series.array.codes
            return Labels(codes, dtype.categories.tolist(), True, bool(dtype.ordered))
        if isinstance(dtype, pd.PeriodDtype):
            return self.read(series.dt.to_timestamp())
        if _is_text_view(series):
            return self.read(_as_plain_text(series))
        if not _has_scalar_type(dtype):
            return None
        if dtype.kind in "iuf":
            values = series.to_numpy(np.float64, na_value=np.nan)
            limits = _limits(self._numpy_dtype(series))
            if dtype.kind == "f":
                return Numbers(values, limits)
            return _numbers(values, limits, series)
        content = pd.api.types.infer_dtype(series) if dtype.kind not in "Mm" else None
        if dtype.kind == "m" or content == "timedelta":
            seconds = pd.to_timedelta(series).dt.total_seconds()
            return Numbers(seconds.to_numpy(np.float64, na_value=np.nan), is_date=True)
        if dtype.kind == "M" or content in ("date", "datetime"):
            moments = pd.to_datetime(_moments(series, content), utc=True)
            # In nanoseconds, the last date would lie in 2262.
            epoch = pd.Timestamp(0, tz="UTC").as_unit("us")
            return self.read(moments.astype("datetime64[us, UTC]") - epoch)
        if content in ("integer", "floating", "mixed-integer-float", "decimal"):
            values = series.astype(object).to_numpy(np.float64, na_value=np.nan)
            return _numbers(values, (-np.inf, np.inf), series)
        try:
            codes, labels = series.factorize()
        except (TypeError, NotImplementedError):
            return None
        return Labels(codes, labels.tolist())

    def size(self, series: Any) -> int:
        return int(series.nbytes)

    def take(self, series: Any, rows: Ints) -> Any:
        if _is_text_view(series):
            return _as_text_view(self.take(_as_plain_text(series), rows))
        if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iub" and (rows < 0).any():
            series = series.convert_dtypes()  # holds a null without turning into floats
        taken = series.array.take(rows, allow_fill=True)
        return pd.Series(taken, dtype=series.dtype, name=series.name, copy=False)

    def put(self, series: Any, rows: Ints, values: Sequence[Any] | Floats) -> Any:
        if _is_text_view(series):
            return _as_text_view(self.put(_as_plain_text(series), rows, values))
        if isinstance(series.dtype, pd.SparseDtype):
            dense = self.put(series.sparse.to_dense(), rows, values)
            return dense.astype(pd.SparseDtype(dense.dtype, series.dtype.fill_value))
        content = pd.api.types.infer_dtype(series) if series.dtype.kind == "O" else None
        if content == "decimal":
            values = [Decimal(str(value)) for value in values]
        elif content == "integer":
            values = [int(value) if value == int(value) else value for value in values]
            values = np.array(values, dtype=object)
        if isinstance(series.dtype, pd.CategoricalDtype):
            unseen = [x for x in dict.fromkeys(values) if x not in series.dtype.categories]
            series = series.cat.add_categories(unseen)
        elif series.dtype.kind in "iuf":
            values = np.asarray(values, dtype=np.float64)
            if not _fits(values, self._numpy_dtype(series)):
                series = series.astype("float64")
            values = values.astype(self._numpy_dtype(series))
        result = series.copy()
        result.iloc[rows] = values
        return result

    def assemble(self, frame: Any, columns: Mapping[str, Any]) -> Any:
        result = self.own(frame)
        places = {name: place for place, name in enumerate(names_of(frame))}
        for name, values in columns.items():
            if isinstance(values, pd.Series):
                values = values.set_axis(result.index)
            if name in places:
                result.isetitem(places[name], values)
            else:
                result[name] = values
        return result

    def from_dict(self, columns: Mapping[str, Any]) -> Any:
        return pd.DataFrame(columns)

    def take_rows(self, frame: Any, rows: Ints) -> Any:
        columns = self.columns(frame)
        views = {name: series for name, series in columns.items() if _is_text_view(series)}
        if not views:
            return frame.take(rows)
        plain = self.assemble(frame, {name: _as_plain_text(x) for name, x in views.items()})
        return self.assemble(plain.take(rows), {n: self.take(x, rows) for n, x in views.items()})

    def stack(self, frames: Sequence[Any]) -> Any:
        return pd.concat(frames)

    @staticmethod
    def _numpy_dtype(series: Any) -> Any:
        return getattr(series.dtype, "numpy_dtype", getattr(series.dtype, "subtype", series.dtype))


def _unnamed(series: Any) -> Any:
    """Methods of a polars series take a name such as "^a$" or "*" for a pattern."""
    return series.alias("")


class Polars:
    name = "polars"

    def own(self, frame: Any) -> Any:
        return frame.collect() if isinstance(frame, pl.LazyFrame) else frame.clone()

    def columns(self, frame: Any, names: Sequence[str] | None = None) -> dict[str, Any]:
        return {n: frame.get_column(n) for n in (frame.columns if names is None else names)}

    def read(self, series: Any) -> Numbers | Labels | None:
        series = _unnamed(series)
        dtype = series.dtype
        if dtype.is_numeric() or dtype == pl.Null:
            values = series.cast(pl.Float64).to_numpy()
            limits = _limits(self._numpy_dtype(series))
            if dtype.is_float():
                return Numbers(values, limits)
            return _numbers(values, limits, series)
        if dtype.is_temporal():
            if dtype == pl.Duration:
                return Numbers(series.dt.total_microseconds().to_numpy() / 1e6, is_date=True)
            ticks = series.to_physical() // 1000 if dtype == pl.Time else series.dt.epoch("us")
            return Numbers(ticks.to_numpy() / 1e6, is_date=True)
        if dtype == pl.Boolean:
            return Labels(series.cast(pl.Int8).fill_null(-1).to_numpy(), [False, True])
        if dtype not in (pl.String, pl.Categorical, pl.Enum):
            return None
        listed = dtype == pl.Enum
        if not listed:
            labels = series.unique(maintain_order=True).drop_nulls().cast(pl.String)
            series = series.cast(pl.Enum(labels))
        codes = series.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return Labels(codes, series.dtype.categories.to_list(), dtype != pl.String, listed)

    def size(self, series: Any) -> int:
        return int(series.estimated_size())

    def take(self, series: Any, rows: Ints) -> Any:
        places = pl.Series(rows).set(pl.Series(rows < 0), None)
        return _unnamed(series).gather(places).alias(series.name)

    def put(self, series: Any, rows: Ints, values: Sequence[Any] | Floats) -> Any:
        if series.dtype == pl.Enum:
            series = series.cast(pl.Enum([*dict.fromkeys([*series.dtype.categories, *values])]))
        elif series.dtype.is_numeric() or series.dtype == pl.Null:
            values = np.asarray(values, dtype=np.float64)
            if series.dtype == pl.Null or not _fits(values, self._numpy_dtype(series)):
                series = series.cast(pl.Float64)
        places = np.arange(len(series))
        places[rows] = len(series) + np.arange(len(rows))
        both = pl.concat([_unnamed(series), pl.Series(values).cast(series.dtype)])
        return both.gather(places).alias(series.name)

    def assemble(self, frame: Any, columns: Mapping[str, Any]) -> Any:
        return frame.with_columns(pl.Series(name, values) for name, values in columns.items())

    def from_dict(self, columns: Mapping[str, Any]) -> Any:
        return pl.DataFrame(columns, strict=False)

    def take_rows(self, frame: Any, rows: Ints) -> Any:
        return frame[rows]

    def stack(self, frames: Sequence[Any]) -> Any:
        return pl.concat(frames, how="vertical_relaxed")

    @staticmethod
    def _numpy_dtype(series: Any) -> Any:
        plain = series.dtype.is_float() or (
            series.dtype.is_integer() and not is_128_bit(series.dtype)
        )
        return series.clear().to_numpy().dtype if plain else np.float64


PANDAS: Library = Pandas()
POLARS: Library = Polars()
