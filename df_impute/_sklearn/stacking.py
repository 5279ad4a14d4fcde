"""Read new rows together with the rows that an imputer learned from, matching names and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute._frames.libraries import Labels, Numbers, library_of
from df_impute.errors import DataError, few


def stacked(new: Any, training: Any, apart: Sequence[str] = ()) -> Any:
    """The new rows above the training rows, so that errors count rows as the user does.

    The columns in `apart` name units, and are renumbered so that the two parts share none.
    """
    library = library_of(new)
    tops, bottoms = library.columns(new), library.columns(training)
    join = _join_pandas if library.name == "pandas" else _join_polars
    columns = {}
    for name, bottom in bottoms.items():
        top = tops[name]
        if name in apart:
            first, second = _unit_numbers(top), _unit_numbers(bottom)
            columns[name] = np.append(first + len(second), second)
        elif _is_empty(top):  # and so its dtype says nothing
            columns[name] = library.take(bottom, np.append([-1] * len(top), range(len(bottom))))
        else:
            try:
                columns[name] = join(top, bottom)
            except (pl.exceptions.PolarsError, TypeError) as error:
                raise DataError(
                    f"{name!r} is {top.dtype} in the new rows, and was {bottom.dtype} in fit. "
                    "Convert it."
                ) from error
    return library.from_dict(columns)


def in_own_dtype(filled: Any, own: Any, changed: Any, library: Any) -> Any:
    """`own` with the cells of `filled` in the `changed` rows, widened only if it must be."""
    ours, theirs = library.read(own), library.read(filled)
    if (_is_empty(own) and not isinstance(ours, Labels)) or not _alike(ours, theirs):
        return filled
    null = theirs.codes < 0 if isinstance(theirs, Labels) else np.isnan(theirs.values)
    rows, sources = np.flatnonzero(changed & ~null), np.arange(len(own))
    sources[changed & null] = -1
    result = library.take(own, sources)
    return library.put(result, rows, library.take(filled, rows).to_list()) if len(rows) else result


def check_same_columns(new: Sequence[str], training: Sequence[str]) -> None:
    if absent := [name for name in training if name not in new]:
        raise DataError(f"The new rows lack {few(absent)}. Add it, empty if it is unknown.")
    if extra := [name for name in new if name not in training]:
        raise DataError(f"The imputer was fitted without {few(extra)}. Drop it, or fit again.")


def _alike(first: Numbers | Labels | None, second: Numbers | Labels | None) -> bool:
    if isinstance(first, Labels) and isinstance(second, Labels):
        return bool(first.labels) and set(map(type, first.labels)) <= set(map(type, second.labels))
    return isinstance(first, Numbers) and isinstance(second, Numbers)


def _is_empty(series: Any) -> bool:
    if isinstance(series, pd.Series):
        return bool(series.isna().all())
    return bool((series.fill_nan(None) if series.dtype.is_float() else series).is_null().all())


def _unit_numbers(series: Any) -> Any:
    codes = pd.factorize(series.to_numpy())[0]
    return np.where(codes < 0, np.nan, codes)


def _join_pandas(top: Any, bottom: Any) -> Any:
    if isinstance(top.dtype, pd.CategoricalDtype):
        top = top.astype(object).infer_objects()
    if isinstance(bottom.dtype, pd.CategoricalDtype):
        known = bottom.cat.categories
        bottom = bottom.cat.add_categories([x for x in top.dropna().unique() if x not in known])
        top = top.astype(object).astype(bottom.dtype)
    elif top.dtype != bottom.dtype and "b" in (top.dtype.kind, bottom.dtype.kind):
        top, bottom = top.astype("boolean"), bottom.astype("boolean")
    return pd.concat([top, bottom], ignore_index=True)


def _join_polars(top: Any, bottom: Any) -> Any:
    if top.dtype in (pl.Enum, pl.Categorical):
        top = top.cast(pl.String)
    if bottom.dtype == pl.Enum:
        labels = [*bottom.dtype.categories, *top.cast(pl.String).drop_nulls().unique().sort()]
        bottom = bottom.cast(pl.Enum(dict.fromkeys(labels)))
    if bottom.dtype in (pl.Enum, pl.Categorical):
        top = top.cast(pl.String).cast(bottom.dtype)
    elif bottom.dtype == pl.Boolean and top.dtype.is_numeric():
        top = top.fill_nan(None).cast(pl.Boolean)
    return pl.concat([top.to_frame(), bottom.to_frame()], how="vertical_relaxed").to_series()
