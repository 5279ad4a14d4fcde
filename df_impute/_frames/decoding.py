"""Write a table's values back into a frame, keeping its dtypes and its observed cells."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._frames import tagged_nulls
from df_impute._frames.label_content import plain
from df_impute._frames.libraries import Labels, Library, library_of, names_of


class Writer:
    """Puts new values into the cells of `frame` that `recorded` does not have as observed."""

    def __init__(self, frame: Any, recorded: ArrayTable) -> None:
        self.frame = frame
        self.recorded = recorded
        self._library = library_of(frame)
        self._writers: dict[str, _ColumnWriter] = {}

    def write(self, columns: Iterable[Column], keep_tags: bool = False) -> Any:
        """A new frame with the values of these columns. The others lose their tags by default."""
        written = {}
        for column in columns:
            if column.name not in self._series or self.recorded[column.name].replaces_text:
                written[column.name] = self._new_series(column)
                continue
            if column.name not in self._writers:
                self._writers[column.name] = _ColumnWriter(
                    self._library, self._series[column.name], self.recorded[column.name]
                )
            written[column.name] = self._writers[column.name].write(column.values)
        return self._library.assemble(self.frame if keep_tags else self._untagged, written)

    @cached_property
    def _untagged(self) -> Any:
        """A tag is a code like any other, and completed frames hold nulls in place of codes."""
        return tagged_nulls.untagged(self.frame)

    @cached_property
    def _series(self) -> dict[str, Any]:
        names = [name for name in names_of(self.frame) if name in self.recorded]
        return self._library.columns(self.frame, names)

    def _new_series(self, column: Column) -> Any:
        if column.kind.has_levels:
            pool: Any = list(column.levels)
            rows = np.nan_to_num(column.values, nan=-1).astype(np.intp)
        else:
            pool = column.values
            rows = np.arange(len(column.values))
            rows[np.isnan(column.values)] = -1
        return self._library.take(self._library.from_dict({"new": pool})["new"], rows)


class _ColumnWriter:
    """Copies each value from a row that holds it, so that the dtype survives untouched."""

    def __init__(self, library: Library, series: Any, recorded: Column) -> None:
        self.library = library
        self.series = series
        self.recorded = recorded
        observed = np.flatnonzero(recorded.observed)
        self.known, first = np.unique(recorded.values[observed], return_index=True)
        self.holders = observed[first]

    def write(self, values: Floats) -> Any:
        """The series with these (n,) values. Empty cells count as changed, to clear any code."""
        changed = np.flatnonzero(values != self.recorded.values)
        filled = changed[~np.isnan(values[changed])]
        places = np.searchsorted(self.known, values[filled])
        is_known = np.append(self.known, np.nan)[places] == values[filled]

        # Each cell is taken from a row of the series: its own, a holder's, or -1 for null.
        sources = np.arange(len(values))
        sources[changed] = -1
        sources[filled[is_known]] = self.holders[places[is_known]]
        new: Ints = filled[~is_known]
        sources[new] = new  # any cell will do, but a null would widen a whole-number dtype
        series = self.library.take(self.series, sources)
        return self.library.put(series, new, self._spelled(values[new])) if len(new) else series

    def _spelled(self, values: Floats) -> Any:
        """New values, as the series would hold them."""
        stored = self.library.read(self.series)
        levels = self.recorded.levels
        if not isinstance(stored, Labels):
            return np.array(levels, dtype=float)[values.astype(np.intp)] if levels else values
        labels = [levels[int(x)] for x in values] if levels else [plain(x) for x in values]
        as_text = any(isinstance(label, str) for label in stored.labels)
        return [str(label) for label in labels] if as_text else labels
