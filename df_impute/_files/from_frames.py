"""Take in imputations that were made elsewhere, and check that they belong together."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._data_checks import advice
from df_impute._estimation.design.calibrated_frames import check_totals
from df_impute._estimation.design.sample import Sample
from df_impute._frames.encoding import Reading, check_names
from df_impute._frames.libraries import Labels, Numbers, is_128_bit, library_of, names_of
from df_impute._imputation.completed_frames import Listed
from df_impute._schema.coercion import Columns, names_in
from df_impute._schema.declarations import Declarations
from df_impute.errors import DataError, few

_ORIGINAL = "the original"


class Supplied(Listed):
    """Imputations made elsewhere, in one row order. `source` has the holes, if it was given."""

    is_checked = True

    def __init__(
        self, frames: Sequence[Any], schema: Declarations, key: Sequence[str] | None, original: Any
    ) -> None:
        given = {f"frame {i}": frame for i, frame in enumerate(frames)}
        if original is not None:
            given = {_ORIGINAL: original, **given}
        if len({library_of(frame).name for frame in given.values()}) > 1:
            raise DataError("Some frames are pandas and some polars. Convert them to one library.")
        given = {title: library_of(frame).own(frame) for title, frame in given.items()}
        _check_shapes(given)
        given = _in_one_row_order(given, schema, key)
        self.source = given.pop(_ORIGINAL, None)
        super().__init__(list(given.values()), schema)
        if self.source is not None:
            self.source = _with_weights(self.source, self.frames[0], schema)
        self._check_cells()

    def _check_cells(self) -> None:
        """Observed cells must be those of the original, and ids, strata and units never differ."""
        for name, (reference, observed) in self._known_cells().items():
            series = _series(reference, name)
            for i, frame in enumerate(self.frames):
                if series.equals(_series(frame, name)):
                    continue
                differs = cells_differ(read_column(reference, name), read_column(frame, name))
                rows = np.flatnonzero(observed & differs)
                if len(rows):
                    other = _ORIGINAL if reference is self.source else "frame 0"
                    raise DataError(
                        f"Observed cells of {name!r} differ between frame {i} and {other}, in rows "
                        f"{few(rows)}. Check that key= matches the rows, and declare "
                        "missing_codes= if the original marks its holes with codes."
                    )

    def _known_cells(self) -> dict[str, tuple[Any, Mask]]:
        """By column, a frame and the rows in which every imputation must agree with it."""
        schema = self.schema
        columns = names_of(self.frames[0])
        check_names(schema.design_columns, columns)
        weights = _weight_columns(schema)
        fixed = [name for name in (*schema.design_columns, *schema.ids) if name not in weights]
        check_names(fixed, columns)
        everywhere = np.ones(len(self.frames[0]), bool)
        known = dict.fromkeys(fixed, (self.frames[0], everywhere))
        if self.source is not None:
            shared = [name for name in names_of(self.source) if name in columns]
            shared = [name for name in shared if name not in (*schema.derived, *weights)]
            known |= {name: (self.source, everywhere) for name in fixed if name in shared}
            answers = Reading(self.source, schema, [name for name in shared if name not in fixed])
            known |= {name: (self.source, own.observed) for name, own in answers.table.items()}
        for flag in (schema.flags.columns if schema.flags else {}).values():
            known.pop(flag, None)  # agencies rewrite the flags of the cells that they fill
        return known


def _with_weights(original: Any, first: Any, schema: Declarations) -> Any:
    """An original has no weights if each imputation has its own. The first's then stand in."""
    library = library_of(original)
    shared = set(names_of(original)) & set(names_of(first))
    empty = [
        name
        for name in _weight_columns(schema)
        if name in shared and pd.isna(_series(original, name).to_numpy()).all()
    ]
    if not empty:
        return original
    return library.assemble(original, {name: _series(first, name).to_numpy() for name in empty})


def _check_shapes(given: Mapping[str, Any]) -> None:
    """The original may lack columns, such as derived ones. The completed frames may not."""
    columns = set(names_of(given["frame 0"]))
    for title, frame in given.items():
        if not len(frame):
            raise DataError(f"There are no rows in {title}.")
        odd = columns ^ set(names_of(frame))
        if odd and title != _ORIGINAL:
            raise DataError(f"Only one of frame 0 and {title} has the columns {few(odd)}.")


def _in_one_row_order(
    given: Mapping[str, Any], schema: Declarations, key: Sequence[str] | None
) -> dict[str, Any]:
    """Each frame with its rows in the order of the first."""
    first_title, first = next(iter(given.items()))
    if key is None:  # declared ids serve as the key if they tell the rows apart
        key = schema.panel or schema.ids
        if not row_keys(first, key).is_unique:
            key = ()
    wanted = row_keys(first, key)
    ordered = {}
    for title, frame in given.items():
        order = _matching_rows(wanted, row_keys(frame, key), bool(key), first_title, title)
        ordered[title] = frame if order is None else library_of(frame).take_rows(frame, order)
    return ordered


def listed_frames(frames: Iterable[Any]) -> list[Any]:
    is_one_frame = hasattr(frames, "columns")
    listed = [frames] if is_one_frame else list(frames)
    if not listed:
        raise DataError("from_frames needs at least one frame.")
    return listed


def from_frames(
    frames: Iterable[Any], schema: Declarations, key: Columns | None, original: Any
) -> tuple[Supplied, Sample]:
    """See `MultiplyImputed.from_frames`."""
    frames = listed_frames(frames)
    completed = Supplied(frames, schema, None if key is None else names_in(key), original)
    first = completed.frames[0]
    check_names([name for name in schema.mentioned if name not in schema.derived], names_of(first))
    advice.check_supplied(first, schema)
    return completed, _sample_of(completed)


def _sample_of(completed: Supplied) -> Sample:
    """The design that the frames share. The weights are checked in each frame that has its own."""
    schema = completed.schema
    frames = completed.frames
    margins = schema.calibration.columns if schema.calibration else ()
    sample = Sample.of(schema, completed.table(0, [*schema.design_columns, *margins]))
    sample = replace(sample, rows=len(frames[0]))
    check_totals(completed, sample)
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
        return bool(cells_differ(read_column(frames[0], name), read_column(frame, name)).any())

    names = _weight_columns(schema)
    return [name for name in names if any(differs(name, frame) for frame in frames[1:])]


def _weight_columns(schema: Declarations) -> list[str]:
    """Each frame may have its own: agencies calibrate to totals of what they imputed."""
    if schema.weights is None:
        return []
    return [schema.weights, *(schema.replicates.columns if schema.replicates else ())]


def row_keys(frame: Any, key: Sequence[str]) -> Any:
    """A pandas index of what identifies each row: the `key` columns, or else its own index."""
    if not key:
        return frame.index if isinstance(frame, pd.DataFrame) else pd.RangeIndex(len(frame))
    check_names(key, names_of(frame))
    columns = [_key_values(series) for series in library_of(frame).columns(frame, key).values()]
    return pd.Index(columns[0]) if len(columns) == 1 else pd.MultiIndex.from_arrays(columns)


def _key_values(series: Any) -> Any:
    if isinstance(series, pl.Series) and is_128_bit(series.dtype):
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


def read_column(frame: Any, name: str) -> Numbers | Labels | None:
    return library_of(frame).read(_series(frame, name))


def cells_differ(first: Numbers | Labels | None, second: Numbers | Labels | None) -> Mask:
    """Where two columns hold different values, whatever their dtypes."""
    if first is None or second is None:  # lists and other objects are only carried along
        return np.zeros(1, bool)
    exact = [stored.exact if isinstance(stored, Numbers) else None for stored in (first, second)]
    if exact[0] and exact[1]:
        first = exact[0]
        second = exact[1]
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
    ours = numbers(first)
    theirs = numbers(second)
    close = np.isclose(ours, theirs, rtol=1e-13, atol=0, equal_nan=True)
    # It keeps a whole number exactly, and two ids may differ in their last digit alone.
    is_whole = (np.floor(ours) == ours) & (np.floor(theirs) == theirs) & (np.abs(ours) < 1e15)
    return np.where(is_whole, ours != theirs, ~close)
