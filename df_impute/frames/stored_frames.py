"""Frames in an archive, with their dtypes, index and names.

polars keeps all of that in Parquet by itself. For pandas, Parquet loses unused and non-text
categories, time units, the flavour of strings and names that are not text, so we describe each
series in JSON.
"""

import base64
import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from df_impute.errors import DataError, few
from df_impute.frames.archive import Archive
from df_impute.frames.converting import is_mixed
from df_impute.frames.libraries import library_of, names_of

_NULLS = {"None": None, "nan": np.nan, "<NA>": pd.NA, "NaT": pd.NaT}
_REMEDY = "which a file cannot hold without running code. Convert it to text, or drop it."


def write_frame(archive: Archive, name: str, frame: Any) -> dict[str, Any]:
    """Store a frame under `name`, and return what `read_frame` needs."""
    if isinstance(frame, pl.DataFrame):
        if objects := [column for column, dtype in frame.schema.items() if dtype == pl.Object]:
            raise DataError(f"{few(objects)} holds Python objects, {_REMEDY}")
        frame.write_parquet(buffer := io.BytesIO())
        archive.write_bytes(f"{name}.parquet", buffer.getbuffer())
        return {"name": name, "library": "polars"}
    columns = library_of(frame).columns(frame, names_of(frame))
    return {
        "name": name,
        "library": "pandas",
        "dtypes": _write_series(archive, name, columns),
        "index": _write_index(archive, f"{name}/index", frame.index),
        "columns": _write_index(archive, f"{name}/columns", frame.columns),
    }


def read_frame(archive: Archive, about: Mapping[str, Any]) -> Any:
    name = about["name"]
    if about["library"] == "polars":
        return pl.read_parquet(io.BytesIO(archive.read_bytes(f"{name}.parquet")))
    frame = pd.DataFrame(dict(enumerate(_read_series(archive, name, about["dtypes"]))), copy=False)
    frame.index = _read_index(archive, f"{name}/index", about["index"])
    frame.columns = _read_index(archive, f"{name}/columns", about["columns"])
    return frame


def _write_index(archive: Archive, name: str, index: Any) -> dict[str, Any]:
    about = {"names": [n if isinstance(n, str | int | None) else str(n) for n in index.names]}
    if isinstance(index, pd.RangeIndex):
        return about | {"range": [index.start, index.stop, index.step]}
    levels = [index.get_level_values(i) for i in range(index.nlevels)]
    series = {f"level {i}": pd.Series(level, dtype=level.dtype) for i, level in enumerate(levels)}
    return about | {
        "dtypes": _write_series(archive, name, series),
        "multi": isinstance(index, pd.MultiIndex),
        "freq": getattr(index, "freqstr", None) if index.dtype.kind in "Mm" else None,
    }


def _read_index(archive: Archive, name: str, about: Mapping[str, Any]) -> Any:
    if "range" in about:
        return pd.RangeIndex(*about["range"], name=about["names"][0])
    levels = [pd.Index(x, dtype=x.dtype) for x in _read_series(archive, name, about["dtypes"])]
    index = pd.MultiIndex.from_arrays(levels) if about["multi"] else levels[0]
    if about["freq"]:
        index = type(index)(index, freq=about["freq"])
    return index.set_names(about["names"])


def _write_series(archive: Archive, name: str, columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    arrays, dtypes = {}, []
    for place, (column, series) in enumerate(columns.items()):
        try:
            arrays[column], about = _to_arrow(archive, f"{name}/{place}", series)
        except (pa.ArrowException, OverflowError, TypeError) as error:
            raise DataError(f"{column!r} holds Python objects, {_REMEDY}") from error
        dtypes.append(about)
    archive.write_table(f"{name}.parquet", arrays)
    return dtypes


def _read_series(archive: Archive, name: str, dtypes: list[dict[str, Any]]) -> list[Any]:
    arrays = archive.read_table(f"{name}.parquet").columns
    return [
        _from_arrow(archive, f"{name}/{place}", array, about)
        for place, (array, about) in enumerate(zip(arrays, dtypes, strict=True))
    ]


def _to_arrow(archive: Archive, name: str, series: Any) -> tuple[Any, dict[str, Any]]:
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes, categories = series.array.codes, _write_index(archive, name, dtype.categories)
        about = {"type": "category", "ordered": bool(dtype.ordered), "categories": categories}
        return pa.array(codes, mask=codes < 0), about
    if isinstance(dtype, pd.SparseDtype):
        return _to_arrow(archive, name, series.sparse.to_dense())
    if isinstance(dtype, pd.ArrowDtype):
        schema = pa.schema([("values", dtype.pyarrow_dtype)]).serialize()
        return pa.array(series), {"type": "arrow", "schema": base64.b64encode(schema).decode()}
    if isinstance(dtype, pd.StringDtype):
        nan = dtype.na_value is not pd.NA
        return pa.array(series), {"type": "text", "storage": dtype.storage, "nan": nan}
    if not pd.api.types.is_object_dtype(dtype):
        return pa.array(series), {"type": "plain", "dtype": str(dtype)}
    empty = series.isna().to_numpy()
    about = {"type": "object", "null": str(series[empty].iloc[0]) if empty.any() else "None"}
    if is_mixed(series):
        texts = [None if no else json.dumps(x) for x, no in zip(series, empty, strict=True)]
        return pa.array(texts, pa.string()), about | {"type": "mixed"}
    return pa.array(series, from_pandas=True), about


def _from_arrow(archive: Archive, name: str, array: Any, about: Mapping[str, Any]) -> Any:
    match about["type"]:
        case "category":
            dtype = pd.CategoricalDtype(
                _read_index(archive, name, about["categories"]), about["ordered"]
            )
            return pd.Series(pd.Categorical.from_codes(array.fill_null(-1).to_numpy(), dtype=dtype))
        case "arrow":
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(about["schema"])))
            return pd.Series(pd.arrays.ArrowExtensionArray(array.cast(schema.types[0])))
        case "text":
            dtype = "str" if about["nan"] else pd.StringDtype(about["storage"])
            # Before pandas 3, "str" would turn nulls into the text "None".
            modern = isinstance(dtype := pd.api.types.pandas_dtype(dtype), pd.StringDtype)
            return array.to_pandas().astype(dtype if modern else object)
        case "plain":
            dtype = pd.api.types.pandas_dtype(about["dtype"])
            if hasattr(dtype, "__from_arrow__") and dtype.kind != "M":
                return pd.Series(dtype.__from_arrow__(array))
            return array.to_pandas().astype(dtype)
    read = json.loads if about["type"] == "mixed" else lambda value: value
    null = _NULLS.get(about["null"])
    return pd.Series([null if x is None else read(x) for x in array.to_pylist()], dtype=object)
