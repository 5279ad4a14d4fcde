"""Frames in an archive, with their dtypes, index and names.

polars keeps all of that in Parquet by itself. For pandas, Parquet loses unused and non-text
categories, time units, the flavour of strings and names that are not text, so we describe each
series in JSON.
"""

import base64
import io
import json
from collections.abc import Container, Mapping
from contextlib import suppress
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from df_impute._files.archive import Archive
from df_impute._files.frame_equality import levels_of, same_frames
from df_impute._frames import tagged_nulls
from df_impute._frames.libraries import PANDAS, library_of, names_of
from df_impute.errors import DataError

_NULLS = {"None": None, "nan": np.nan, "<NA>": pd.NA, "NaT": pd.NaT}
# Arrow makes lists of all these.
_CONTAINERS: dict[str, Any] = {"tuple": tuple, "set": set, "ndarray": np.array}
_UNSTORABLE = (
    *(pa.ArrowException, pl.exceptions.PolarsError),
    *(ArithmeticError, NotImplementedError, TypeError, ValueError),
)


def write_frame(archive: Archive, name: str, frame: Any) -> dict[str, Any]:
    """Store a frame under `name`, and return what `read_frame` needs.

    The frame is read back at once, and refused unless it is the same.
    """
    columns = library_of(frame).columns(frame, names_of(frame))
    about = _write_and_compare(archive, name, frame)
    if about is not None:
        # Parquet does not keep the bits of a NaN, in which a cell has its tag.
        tags = tagged_nulls.tags_by_column(frame)
        if tags:
            about["tags"] = f"{name}/tags.parquet"
            archive.write_table(about["tags"], tags)
        return about

    # Find the column that is to blame, by storing each one alone.
    for column, series in columns.items():
        alone = library_of(frame).from_dict({"values": series})
        if isinstance(alone, pd.DataFrame):
            alone = alone.reset_index(drop=True)
        with ZipFile(io.BytesIO(), "w") as scratch:
            if _write_and_compare(Archive(scratch), name, alone) is None:
                raise DataError(
                    f"{column!r} holds Python objects or other values that a file cannot give back "
                    "as they are. Convert it to text, or drop it."
                )
    raise DataError(
        "The index or the column names hold values that a file cannot give back as they are. Use "
        "reset_index(drop=True), or convert them to text."
    )


def _write_and_compare(archive: Archive, name: str, frame: Any) -> dict[str, Any] | None:
    try:
        about = _write_frame(archive, name, frame)
        return about if same_frames(frame, read_frame(archive, about)) else None
    except _UNSTORABLE:
        return None


def _write_frame(archive: Archive, name: str, frame: Any) -> dict[str, Any]:
    if isinstance(frame, pl.DataFrame):
        if pl.Object in frame.dtypes:
            raise TypeError("polars would write the objects' addresses")
        buffer = io.BytesIO()
        frame.write_parquet(buffer)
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
    frame = _read_cells(archive, about)
    if "tags" not in about:
        return frame
    stored = archive.read_table(about["tags"])
    tags = {name: stored[name].to_numpy() for name in stored.column_names}
    return tagged_nulls.retagged(frame, tags)


def _read_cells(archive: Archive, about: Mapping[str, Any]) -> Any:
    name = about["name"]
    if about["library"] == "polars":
        return pl.read_parquet(io.BytesIO(archive.read_bytes(f"{name}.parquet")))
    frame = pd.DataFrame(dict(enumerate(_read_series(archive, name, about["dtypes"]))), copy=False)
    frame.index = _read_index(archive, f"{name}/index", about["index"])
    frame.columns = _read_index(archive, f"{name}/columns", about["columns"])
    return frame


def _write_index(archive: Archive, name: str, index: Any) -> dict[str, Any]:
    names = [n.item() if isinstance(n, np.number) else n for n in index.names]
    about = {"names": [n if isinstance(n, str | int | float | None) else str(n) for n in names]}
    if isinstance(index, pd.RangeIndex):
        return about | {"range": [index.start, index.stop, index.step]}
    series = {f"level {i}": level for i, level in enumerate(levels_of(index))}
    return about | {
        "dtypes": _write_series(archive, name, series),
        "multi": isinstance(index, pd.MultiIndex),
        "freq": getattr(index, "freqstr", None) if index.dtype.kind in "Mm" else None,
    }


def _read_index(archive: Archive, name: str, about: Mapping[str, Any]) -> Any:
    if "range" in about:
        return pd.RangeIndex(*about["range"], name=about["names"][0])
    stored = _read_series(archive, name, about["dtypes"])
    levels = [pd.Index(series, dtype=series.dtype, tupleize_cols=False) for series in stored]
    index = pd.MultiIndex.from_arrays(levels) if about["multi"] else levels[0]
    if about["freq"]:
        with suppress(ValueError):  # the text of a frequency leaves out holidays and the like
            index = type(index)(index, freq=about["freq"])
    return index.set_names(about["names"])


def _write_series(archive: Archive, name: str, columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    arrays = {}
    dtypes = []
    for place, (column, series) in enumerate(columns.items()):
        arrays[column], about = _to_arrow(archive, f"{name}/{place}", series)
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
    """A series as an Arrow array, and the description from which `_from_arrow` restores it."""
    dtype = series.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.array.codes
        categories = _write_index(archive, name, dtype.categories)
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
    return _objects_to_arrow(series)


def _objects_to_arrow(series: Any) -> tuple[Any, dict[str, Any]]:
    empty = series.isna().to_numpy()
    about = {"type": "object", "null": str(series[empty].iloc[0]) if empty.any() else "None"}
    values = series[~empty]
    types = set(map(type, values))
    is_plain = all(issubclass(kind, str | int | float | np.number | np.bool_) for kind in types)
    is_long = types == {int} and max(map(abs, values)) >= 2**63
    if is_long or (is_plain and len(types) > 1):  # an Arrow column has one type, of 64 bits
        texts = np.full(len(series), None)
        texts[~empty] = [json.dumps(value, default=np.generic.item) for value in values]
        return pa.array(texts, pa.string()), about | {"type": "mixed"}
    type_names = [kind.__name__ for kind in types]
    if len(type_names) == 1 and type_names[0] in _CONTAINERS:
        about["container"] = type_names[0]
    # A NaN within a list is a value, and not a null.
    return pa.array(np.where(empty, None, series.to_numpy()), from_pandas=False), about


def _from_arrow(archive: Archive, name: str, array: Any, about: Mapping[str, Any]) -> Any:
    match about["type"]:
        case "category":
            dtype = pd.CategoricalDtype(
                _read_index(archive, name, about["categories"]), about["ordered"]
            )
            return pd.Series(pd.Categorical.from_codes(array.fill_null(-1).to_numpy(), dtype=dtype))
        case "arrow":
            schema = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(about["schema"])))
            if pa.types.is_dictionary(schema.types[0]):  # Parquet keeps only those of text
                array = array.dictionary_encode()
            return pd.Series(pd.arrays.ArrowExtensionArray(array.cast(schema.types[0])))
        case "text":
            if not about["nan"]:
                return array.to_pandas().astype(pd.StringDtype(about["storage"]))
            if not isinstance(pd.api.types.pandas_dtype("str"), pd.StringDtype):  # before pandas 3
                return array.to_pandas().astype(object)
            return array.to_pandas().astype(pd.StringDtype(about["storage"], np.nan))
        case "plain":
            return _plain_from_arrow(array, about["dtype"])
        case "mixed":
            read = json.loads
        case _:
            read = _CONTAINERS.get(about.get("container", ""), lambda value: value)
    null = _NULLS.get(about["null"])
    return pd.Series([null if x is None else read(x) for x in array.to_pylist()], dtype=object)


def _plain_from_arrow(array: Any, described: str) -> Any:
    try:
        dtype = pd.api.types.pandas_dtype(described)
    except TypeError:
        # pandas cannot read its own name for some time zones, but Arrow has kept the zone.
        unit = described.removeprefix("datetime64[").partition(",")[0]
        zone = f"dateutil/{array.type.tz}" if "tzfile(" in described else array.type.tz
        return array.to_pandas().dt.as_unit(unit).dt.tz_convert(zone)
    if hasattr(dtype, "__from_arrow__") and dtype.kind != "M":
        return pd.Series(dtype.__from_arrow__(array))
    return array.to_pandas().astype(dtype)


def with_tuples(frame: Any, modelled: Container[str]) -> Any:
    """Releases before 0.3.0 stored tuples as lists. Only the former can have been modelled."""
    if not isinstance(frame, pd.DataFrame):
        return frame
    restored = {}
    for name, series in PANDAS.columns(frame).items():
        if name in modelled and series.dtype == object and list in map(type, series):
            restored[name] = series.map(tuple, na_action="ignore")
    return PANDAS.assemble(frame, restored)
