"""Which rows of each completed frame an analysis is about, and in which domain they lie."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from df_impute._arrays.array_types import Ints, Mask
from df_impute._arrays.columns import ArrayTable, Column, Kind, Label
from df_impute._arrays.grouping import cross, keys_at, numbers_of
from df_impute._arrays.levels import merge_levels, with_levels
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.design.variance import Design
from df_impute._estimation.unfilled_holes import OnHoles, UnfilledHoles
from df_impute._schema.binding import Binder
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import parse
from df_impute._schema.three_valued_logic import UNKNOWN, Cells, select, truth
from df_impute.errors import DataError, few

_KEPT_CELLS = 25_000_000  # smaller analyses read each frame once, and larger ones in every pass
_MOST_LABELS = 12


@dataclass(frozen=True, eq=False)
class Scene:
    """One completed frame. `rows` pass `where`, have a weight, and lie in the given `domain`.

    `gaps` marks the empty cells of those columns that have any.
    """

    table: ArrayTable
    rows: Ints
    domain: Ints
    gaps: Mapping[str, Mask]

    def answering(self, names: Iterable[str]) -> "Scene":
        """Only the rows with a value in each of these columns."""
        if not (gaps := [self.gaps[name] for name in names if name in self.gaps]):
            return self
        return self.only(~np.any(gaps, axis=0)[self.rows])

    def only(self, kept: Mask) -> "Scene":
        """Only some of the `rows`."""
        return replace(self, rows=self.rows[kept], domain=self.domain[kept])


class Universe:
    """The m frames as one analysis sees them: with the same levels, and the same domains.

    Parameters
    ----------
    read : gives some columns of completed frame i.
    names : the columns that the analysis needs.
    together : a row that was not asked one of them is of no use for the others.
    """

    def __init__(
        self,
        read: Callable[[int, list[str]], ArrayTable],
        m: int,
        schema: Declarations,
        sample: Sample,
        names: Sequence[str],
        by: Sequence[str] = (),
        where: str | None = None,
        *,
        on_holes: OnHoles = "warn",
        together: bool = False,
    ) -> None:
        self.m = m
        self.schema = schema
        self.sample = sample
        self.by = by
        self.where = where
        self._holes = UnfilledHoles(on_holes)
        self._together = together
        self._read = read
        self._names = names
        self._conditions = list(parse(where).names) if where is not None else []
        self._shown = list(dict.fromkeys([*names, *by]))
        self._used = list(dict.fromkeys([*self._shown, *self._conditions]))
        self._wanted = list(dict.fromkeys([*self._used, *filter(None, [sample.weights])]))
        self._kept: dict[int, ArrayTable] = {}
        self._scenes: dict[int, Scene] = {}
        self._lengths: set[int] = set()
        self._skipping: set[str] = set()  # columns that leave out the rows that were not asked
        self._valued: set[str] = set()  # columns that count such rows, with a declared value
        self.columns = self._shared_columns()
        self.domains = self._explore()

    @property
    def selecting(self) -> list[str]:
        """The columns that place rows in domains."""
        return [*self.by, *self._conditions]

    def scenes(self) -> Iterator[Scene]:
        position = {key: i for i, key in enumerate(self._domain_codes)}
        for i in range(self.m):
            scene = self._scenes.get(i) or self._usable(self._scene(i))
            if self.by:
                domain, keys = self._domains_in(scene)
                scene = replace(scene, domain=np.array([position[k] for k in keys], int)[domain])
            yield scene

    def designs(self) -> Iterator[Design]:
        """The design of each frame, with that frame's own weights."""
        names = self.sample.columns
        tables = (self._read(i, names) if names else self._table(i) for i in range(self.m))
        return self.sample.designs(tables)

    def notes(self, apart: Collection[str] = (), *, design: bool = True) -> list[str]:
        """Who the estimates are about, and with `design` under which design.

        The columns in `apart` enter only some of the estimates.
        """
        schema, parts = self.schema, [*filter(None, [self._left_by_pipe(), self.where])]
        own = []
        for name in (name for name in self._used if name in self._skipping):
            rule = f" ({schema.filters[name]})" if name in schema.filters else ""
            if name in apart and name not in self.by:
                own.append(f"for {name}, those asked{rule}")
            else:
                parts.append(f"those asked {name}{rule}")
        notes = [f"Universe: {'; '.join([*(parts or ['all rows']), *own])}."]
        if valued := [name for name in self._used if name in self._valued]:
            notes.append(f"Rows that skipped {few(valued)} count with the value declared for them.")
        if design:
            notes += self.sample.notes
        if schema.weights is None and not schema.fpc and not schema.calibration:
            notes.append("Unweighted: no weights= are declared.")
        return [*notes, *filter(None, [self._holes.note, *map(self._legend, self._shown)])]

    def _left_by_pipe(self) -> str | None:
        fewest, most = min(self._lengths), max(self._lengths)
        if self.sample.rows is None or fewest >= self.sample.rows:
            return None
        count = f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}"
        return f"the {count} of {self.sample.rows:,} rows that pipe kept"

    def _legend(self, name: str) -> str | None:
        """The value labels of the codes that a result shows."""
        labels, codes = self.schema.labels.get(name, {}), self.columns[name].levels
        if name in self.by:
            codes = tuple(dict.fromkeys(key[self.by.index(name)] for key in self.domains))
        entries = [f"{code} {labels[code]}" for code in codes if code in labels]
        more = f" and {len(entries) - _MOST_LABELS:,} more" * (len(entries) > _MOST_LABELS)
        return f"{name}: {', '.join(entries[:_MOST_LABELS])}{more}." if entries else None

    def _table(self, i: int) -> ArrayTable:
        table = self._kept.get(i) or self._read(i, self._wanted)
        if sum(len(column.values) for column in table.values()) * self.m <= _KEPT_CELLS:
            self._kept[i] = table
        return table

    def _shared_columns(self) -> ArrayTable:
        """Each column without its rows, and with the levels of all the frames."""
        found: dict[str, list[Column]] = {name: [] for name in self._used}
        spellings: dict[str, dict[Label, str]] = {name: {} for name in self._used}
        for i in range(self.m):
            table = self._table(i)
            for name, columns in found.items():
                column = table[name]
                if column.kind is Kind.DATE and name in self.by:
                    spellings[name].update(column.labels)
                if columns and (column.kind, column.levels) == (columns[0].kind, columns[0].levels):
                    continue
                if not (columns and np.isnan(column.values).all()):  # an empty one has any kind
                    columns.append(
                        Column(name, column.kind, np.zeros(0), np.zeros(0, bool), column.levels)
                    )
        shared = {}
        for name, columns in found.items():
            if len({column.kind.has_levels for column in columns}) > 1:
                raise DataError(
                    f"{name!r} holds numbers in some frames and labels in others. Use one dtype."
                )
            levels, kind = tuple(merge_levels(c.levels for c in columns)), columns[0].kind
            if kind in (Kind.BINARY, Kind.NOMINAL):
                kind = Kind.BINARY if len(levels) == 2 else Kind.NOMINAL
            if kind is Kind.DATE and name in self.by and not spellings[name]:
                raise DataError(f"by={name!r} holds dates. Turn them into text or years with pipe.")
            shared[name] = replace(columns[0], kind=kind, levels=levels, labels=spellings[name])
        return shared

    def _scene(self, i: int) -> Scene:
        """The rows of frame i, not yet placed in their domains."""
        stored = self._table(i)
        table = {name: _relevelled(stored[name], like) for name, like in self.columns.items()}
        chosen = self._weighted(i)
        if self.where is not None:
            chosen &= select(self.where, table)
        rows = np.flatnonzero(chosen)
        gaps = {name: gap for name in table if (gap := np.isnan(table[name].values)).any()}
        return Scene(table, rows, np.broadcast_to(0, len(rows)), gaps)

    def _usable(self, scene: Scene) -> Scene:
        """Without the rows that lie in no domain, and for complete cases those with any hole."""
        scene = scene.answering(self.by)
        if self._holes.on_holes != "drop":
            return scene
        has_hole = np.any([scene.table[name].missing for name in self._shown], axis=0)
        return scene.only(~has_hole[scene.rows])

    def _count_holes(self, i: int, scene: Scene) -> None:
        """Count the holes that keep rows out of the analysis, and the rows that it wants."""
        table = scene.table
        chosen = np.zeros(len(table[self._used[0]].values), bool)
        chosen[scene.rows] = True
        undecided = np.zeros_like(chosen)
        if self.where is not None and scene.gaps.keys() & self._conditions:
            cells = {name: Cells.of(table[name]) for name in self._conditions}
            verdict = truth(Binder(table).test(parse(self.where)), cells)
            undecided = (verdict == UNKNOWN) & self._weighted(i)
        # A row that was not asked is outside the universe, whatever else it lacks.
        asked = self._asked(scene)
        chosen &= asked
        undecided &= asked
        holes = {}
        for name in scene.gaps:
            needed = (chosen & (name in self._shown)) | (undecided & (name in self._conditions))
            holes[name] = table[name].missing & needed
        self._holes.add(holes, chosen | undecided)

    def _asked(self, scene: Scene) -> Mask:
        """The rows that were asked all that some estimate needs."""
        asked = {name: ~(gap & scene.table[name].skipped) for name, gap in scene.gaps.items()}
        result = np.ones(len(scene.table[self._used[0]].values), bool)
        for name in asked.keys() & (self._shown if self._together else self.by):
            result &= asked[name]
        if self._names and all(name in asked for name in self._names):
            result &= np.any([asked[name] for name in self._names], axis=0)
        return result

    def _weighted(self, i: int) -> Mask:
        """The rows of frame i whose weight is not zero."""
        table = self._table(i)
        if self.sample.weights is None:
            return np.ones(len(table[self._used[0]].values), bool)
        return np.asarray(numbers_of(table[self.sample.weights]) != 0)

    def _domains_in(self, scene: Scene) -> tuple[Ints, list[tuple[float, ...]]]:
        values = [scene.table[name].values[scene.rows] for name in self.by]
        domain, example = cross(values, len(scene.rows))
        keys = zip(*(each[example].tolist() for each in values), strict=True)
        return domain, list(keys) if self.by else [()]

    def _explore(self) -> list[tuple[Label, ...]]:
        """Find the domains that occur in any frame, and the rows that are left out, and why."""
        found: set[tuple[float, ...]] = set()
        for i in range(self.m):
            scene = self._scene(i)
            self._lengths.add(len(scene.table[self._used[0]].values))
            self._note_skips(scene)
            if scene.gaps:
                self._count_holes(i, scene)
            scene = self._usable(scene)
            if i in self._kept:
                self._scenes[i] = scene
            if len(scene.rows):
                found.update(self._domains_in(scene)[1] if self.by else [()])
        self._holes.react()
        if not found:
            condition = f" where {self.where}" if self.where else ""
            dropped = f" {self._holes.note}" if self._holes.counts else ""
            raise DataError(
                f"There are no rows to analyse{condition}.{dropped} Widen the selection."
            )
        self._domain_codes = sorted(found)
        codes = np.array(self._domain_codes).T
        by = [replace(self.columns[n], values=v) for n, v in zip(self.by, codes, strict=True)]
        return keys_at(by, np.arange(len(found)))

    def _note_skips(self, scene: Scene) -> None:
        """Remember which columns were not asked of some selected rows, for the notes."""
        for name in self.schema.skip_values.keys() & self._used:
            if scene.table[name].skipped[scene.answering([name]).rows].any():
                self._valued.add(name)
        for name, gap in scene.gaps.items():
            rows = slice(None) if name in self._conditions else scene.rows
            if (gap & scene.table[name].skipped)[rows].any():
                self._skipping.add(name)


def _relevelled(column: Column, like: Column) -> Column:
    if column.levels == like.levels:
        return column
    return replace(with_levels(column, like.levels), kind=like.kind)
