"""Imputations in and out as plain frames: a list of them, or one long frame."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute.arrays import Floats, Ints, Mask
from df_impute.errors import DataError, few
from df_impute.estimation.design import Sample
from df_impute.frames.completed import Listed
from df_impute.frames.encoding import Reading, check_names
from df_impute.frames.libraries import Labels, Numbers, library_of, names_of
from df_impute.schema import Declarations


class Supplied(Listed):
    """Imputations made elsewhere, in one row order. `source` has the holes, if it was given."""

    is_checked = True

    def __init__(
        self, frames: Sequence[Any], schema: Declarations, key: Sequence[str] | None, original: Any
    ) -> None:
        given = [*([] if original is None else [original]), *frames]
        if len({library_of(frame).name for frame in given}) > 1:
            raise DataError("Some frames are pandas and some polars. Convert them to one library.")
        library = library_of(given[0])
        given = [library.own(frame) for frame in given]
        titles = ["the original"] * (original is not None)
        titles += [f"frame {i}" for i in range(len(frames))]
        columns = names_of(given[-len(frames)])
        for title, frame in zip(titles, given, strict=True):
            if not len(frame):
                raise DataError(f"There are no rows in {title}.")
            if title != "the original" and (odd := set(columns) ^ set(names_of(frame))):
                raise DataError(f"Only one of frame 0 and {title} has the columns {few(odd)}.")
        if key is None:  # declared ids serve as the key if they tell the rows apart
            key = schema.panel or schema.ids
            key = key if _keys(given[0], key).is_unique else ()
        keys = [_keys(frame, key) for frame in given]
        for i, title in enumerate(titles):
            if (order := _matching_rows(keys[0], keys[i], bool(key), titles[0], title)) is not None:
                given[i] = library.take_rows(given[i], order)
        self.source = None if original is None else given[0]
        super().__init__(given[-len(frames) :], schema)
        self._check_cells(columns)

    def _check_cells(self, columns: list[str]) -> None:
        """Observed cells must be those of the original, and ids, strata and units never differ."""
        schema = self.schema
        check_names(schema.design_columns, columns)
        weights = _weight_columns(schema)
        fixed = [name for name in (*schema.design_columns, *schema.ids) if name not in weights]
        check_names(fixed, columns)
        everywhere = np.ones(len(self.frames[0]), bool)
        known = dict.fromkeys(fixed, (self.frames[0], everywhere))
        if self.source is not None:
            shared = [n for n in names_of(self.source) if n in columns and n not in schema.derived]
            shared = [name for name in shared if name not in weights]
            known |= {name: (self.source, everywhere) for name in fixed if name in shared}
            answers = Reading(self.source, schema, [name for name in shared if name not in fixed])
            known |= {name: (self.source, own.observed) for name, own in answers.table.items()}
        for flag in (schema.flags.columns if schema.flags else {}).values():
            known.pop(flag, None)  # agencies rewrite the flags of the cells that they fill
        for name, (reference, observed) in known.items():
            series = _series(reference, name)
            others = [
                (i, f) for i, f in enumerate(self.frames) if not series.equals(_series(f, name))
            ]
            expected = _read(reference, name) if others else None
            for i, frame in others:
                if len(rows := np.flatnonzero(observed & _differs(expected, _read(frame, name)))):
                    other = "the original" if reference is self.source else "frame 0"
                    raise DataError(
                        f"Observed cells of {name!r} differ between frame {i} and {other}, in rows "
                        f"{few(rows)}. Check that key= matches the rows, and declare "
                        "missing_codes= if the original marks its holes with codes."
                    )


def sample_of(completed: Supplied) -> Sample:
    """The design that the frames share. The weights are checked in each frame that has its own."""
    schema, frames = completed.schema, completed.frames
    sample = Sample.of(schema, completed.table(0, schema.design_columns))
    sample = replace(sample, rows=len(frames[0]))
    differing = differing_weights(frames, schema)
    if not differing:
        return sample
    for i in range(1, len(frames)):
        try:
            sample.design(completed.table(i, sample.columns))
        except DataError as error:
            raise DataError(f"In frame {i}: {error}") from None
    note = f"Each imputation has its own weights in {few(differing, 2)}."
    return replace(sample, notes=(*sample.notes, note))


def differing_weights(frames: Sequence[Any], schema: Declarations) -> list[str]:
    """The weight columns that are not the same in all the frames."""

    def differs(name: str, frame: Any) -> bool:
        if _series(frames[0], name).equals(_series(frame, name)):
            return False
        return bool(_differs(_read(frames[0], name), _read(frame, name)).any())

    names = _weight_columns(schema)
    return [name for name in names if any(differs(name, frame) for frame in frames[1:])]


def emptied(frame: Any, names: Sequence[str]) -> Any:
    """The frame with nulls in these columns."""
    library = library_of(frame)
    nowhere = np.full(len(frame), -1)
    columns = library.columns(frame, names)
    return library.assemble(frame, {name: library.take(columns[name], nowhere) for name in names})


def _weight_columns(schema: Declarations) -> list[str]:
    """Each frame may have its own: agencies calibrate to totals of what they imputed."""
    if schema.weights is None:
        return []
    return [schema.weights, *(schema.replicates.columns if schema.replicates else ())]


def to_long(frames: Sequence[Any], original: Any, imputation: str, row: str) -> Any:
    """Stack the frames, numbered from 1, below any original, and note each row's position."""
    library = library_of(frames[0])
    names = names_of(frames[0])
    for keyword, name in {"imputation": imputation, "row": row}.items():
        if imputation == row or (name in names and not (name == row and _numbered(frames, row))):
            raise DataError(f"There is already a column {name!r}. Pass another name as {keyword}=.")
    numbered = dict(enumerate(frames, 1))
    if original is not None:  # derived columns may be new, and are empty in the original
        columns, nowhere = library.columns(frames[0]), np.full(len(original), -1)
        new = {n: library.take(columns[n], nowhere) for n in names if n not in names_of(original)}
        numbered = {0: _only(library.assemble(original, new), names), **numbered}
    return library.stack(
        [
            library.assemble(f, {imputation: np.full(len(f), i), row: np.arange(len(f))})
            for i, f in numbered.items()
        ]
    )


def split_long(long: Any, imputation: str, schema: Declarations) -> tuple[list[Any], Any]:
    """The completed frames of a long frame, and the original if it has one."""
    library = library_of(long)
    long = library.own(long)
    number = _keys(long, [imputation])
    if number.hasnans:
        raise DataError(f"{imputation!r} is empty in rows {few(np.flatnonzero(number.isna()))}.")
    rest = _only(long, [name for name in names_of(long) if name != imputation])
    codes, labels = number.factorize(sort=True)
    frames = [library.take_rows(rest, np.flatnonzero(codes == i)) for i in range(len(labels))]

    def holes(frame: Any) -> int:
        table = Reading(frame, schema).table
        return sum(int(np.count_nonzero(column.missing)) for column in table.values())

    if len(frames) > 1 and str(labels[0]) in ("0", "0.0") and holes(frames[0]) > holes(frames[1]):
        return frames[1:], frames[0]
    return frames, None


def _numbered(frames: Sequence[Any], name: str) -> bool:
    """The column holds the rows' positions already, as it does after `split_long`."""
    return not any(_differs(Numbers(np.arange(len(f)) * 1.0), _read(f, name)).any() for f in frames)


def _only(frame: Any, names: Sequence[str]) -> Any:
    labels = dict(zip(names_of(frame), frame.columns, strict=True))
    return frame[[labels[name] for name in names]]


def _keys(frame: Any, key: Sequence[str]) -> Any:
    if not key:
        return frame.index if isinstance(frame, pd.DataFrame) else pd.RangeIndex(len(frame))
    check_names(key, names_of(frame))
    columns = [_key_values(series) for series in library_of(frame).columns(frame, key).values()]
    return pd.Index(columns[0]) if len(columns) == 1 else pd.MultiIndex.from_arrays(columns)


def _key_values(series: Any) -> Any:
    if isinstance(series, pl.Series) and series.dtype == pl.Int128:  # which numpy lacks
        return np.array(series.to_list(), dtype=object)
    return series.to_numpy()


def _matching_rows(wanted: Any, found: Any, keyed: bool, first: str, title: str) -> Ints | None:
    """Where each of the wanted keys lies, or None if the rows are in order already."""
    if not keyed and wanted.equals(found):
        return None
    remedy = "Pass key= with the columns that identify a row in every frame."
    if not found.is_unique or not wanted.is_unique:
        repeats, where = (wanted, first) if found.is_unique else (found, title)
        raise DataError(
            f"The keys {few(repeats[repeats.duplicated()])} repeat in {where}. {remedy}"
        )
    order: Ints = found.get_indexer(wanted)
    if (order < 0).any() or len(found) != len(wanted):
        odd = wanted.symmetric_difference(found, sort=False)
        raise DataError(f"Only one of {first} and {title} has the rows {few(odd)}. {remedy}")
    return None if wanted.equals(found) else order


def _series(frame: Any, name: str) -> Any:
    return library_of(frame).columns(frame, [name])[name]


def _read(frame: Any, name: str) -> Numbers | Labels | None:
    return library_of(frame).read(_series(frame, name))


def _differs(first: Numbers | Labels | None, second: Numbers | Labels | None) -> Mask:
    if first is None or second is None:  # lists and other objects are only carried along
        return np.zeros(1, bool)
    exact = [stored.exact if isinstance(stored, Numbers) else None for stored in (first, second)]
    if exact[0] and exact[1]:
        first, second = exact[0], exact[1]
    codes: dict[object, int] = {}
    both_labels = isinstance(first, Labels) and isinstance(second, Labels)

    def numbers(stored: Numbers | Labels) -> Floats:
        if isinstance(stored, Numbers):
            return stored.values
        if both_labels:
            lookup = [codes.setdefault(label, len(codes)) for label in stored.labels]
        else:
            lookup = list(pd.to_numeric(pd.Series(stored.labels, dtype=object), errors="coerce"))
        return np.array([*lookup, np.nan], dtype=float)[stored.codes]

    # Numbers may have passed through a text file, which keeps about 15 digits.
    ours, theirs = numbers(first), numbers(second)
    close = np.isclose(ours, theirs, rtol=1e-13, atol=0, equal_nan=True)
    # It keeps a whole number exactly, and two ids may differ in their last digit alone.
    is_whole = (np.floor(ours) == ours) & (np.floor(theirs) == theirs) & (np.abs(ours) < 1e15)
    return np.where(is_whole, ours != theirs, ~close)
