"""`crosstab`: the shares in a two-way table, its margins, and its test of independence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import ArrayTable, Label
from df_impute._arrays.grouping import labels_at
from df_impute._display import text_tables
from df_impute._estimation.descriptive import estimands, statistics
from df_impute._estimation.descriptive.descriptives import notes_on, one_column, warn_of_gaps
from df_impute._estimation.descriptive.estimands import Estimand, summarise
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.hypothesis_tests.hypotheses import Hypothesis
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.hypothesis_tests.rao_scott import TwoWay, independence
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT, Key, Pooled
from df_impute._estimation.pooling.scales import Proportion
from df_impute._estimation.universe import Universe
from df_impute._frames.libraries import Frame
from df_impute.errors import DataError, SchemaError, suggestion

Normalize: TypeAlias = Literal["all", "rows", "columns"]

_WHOLE = "100.0"
_TITLES = {
    "all": "percent of all",
    "rows": "percent of each row",
    "columns": "percent of each column",
}


@dataclass(frozen=True, eq=False)
class Side:
    """The column along one side of a table: its sorted `values`, and their labels and terms."""

    name: str
    values: Floats
    labels: Sequence[Label]
    terms: tuple[str, ...]

    @classmethod
    def of(cls, universe: Universe, name: str) -> "Side":
        levels = estimands.levels(universe, name)
        assert levels.classes is not None
        labels = labels_at(universe.columns[name], levels.classes)
        return cls(name, levels.classes, labels, levels.terms)

    def positions(self, table: ArrayTable) -> Floats:
        """(rows,) where each row's value stands along this side."""
        column = table[self.name]
        if column.kind.has_levels:
            return column.values
        return np.searchsorted(self.values, column.values).astype(float)


@dataclass(frozen=True, eq=False)
class Grid:
    """The cells of a table. All its estimands are about the rows that have both columns."""

    rows: Side
    columns: Side

    @cached_property
    def terms(self) -> Any:
        """(rows, columns) the name of each cell."""
        lines = [[f"{row}:{column}" for column in self.columns.terms] for row in self.rows.terms]
        return np.array(lines, dtype=object)

    def cells(self) -> Estimand:
        def read(table: ArrayTable) -> list[Floats]:
            width = len(self.columns.terms)
            return [self.rows.positions(table) * width + self.columns.positions(table)]

        return self._estimand(self.terms.ravel(), read)

    def margin(self, side: Side) -> Estimand:
        return self._estimand(side.terms, lambda table: [side.positions(table)])

    def within(self, side: Side) -> list[Estimand]:
        """The shares of the other side, within each level of this one."""
        other = self.columns if side is self.rows else self.rows
        terms = self.terms if side is self.rows else self.terms.T

        def read(level: int, table: ArrayTable) -> list[Floats]:
            return [np.where(side.positions(table) == level, other.positions(table), np.nan)]

        return [self._estimand(line, partial(read, i)) for i, line in enumerate(terms)]

    def _estimand(self, terms: Sequence[str], read: Any) -> Estimand:
        classes = np.arange(len(terms), dtype=float)
        return Estimand((self.rows.name, self.columns.name), tuple(terms), classes, read=read)


def crosstab(
    estimator: Estimator, rows: str, columns: str, normalize: Normalize
) -> "CrossTable[Any]":
    """See `Estimable.crosstab`."""
    if normalize not in get_args(Normalize):
        hint = suggestion(normalize, get_args(Normalize))
        raise ValueError(f"There is no normalize={normalize!r}. {hint}")
    names = [one_column(rows, "Each side of the table"), one_column(columns, "Each side of it")]
    if names[0] == names[1]:
        raise SchemaError(f"A table needs two columns. For one, use proportion({names[0]!r}).")
    universe = estimator.universe(names)
    grid = Grid(*(Side.of(universe, name) for name in names))
    if grid.terms.size > JOINT_LIMIT:
        raise DataError(
            f"{names[0]!r} and {names[1]!r} make {grid.terms.size:,} cells, and {JOINT_LIMIT:,} is "
            "the limit. Group their values with pipe."
        )

    def shares(targets: Sequence[Estimand]) -> Pooled:
        return summarise(universe, targets, statistics.shares)

    joint = shares([grid.cells()])
    targets = [grid.cells()]
    shown = joint
    if normalize != "all":
        targets = grid.within(grid.rows if normalize == "rows" else grid.columns)
        shown = shares(targets)
    result = estimator.wrap(
        shown,
        f"{names[0]} by {names[1]}, {_TITLES[normalize]}",
        notes_on(estimator, universe, targets),
        tuple(universe.by),
        _scale=Proportion("wilson", [target.terms for target in targets]),
    )
    warn_of_gaps(result)
    return CrossTable(
        **{field.name: getattr(result, field.name) for field in fields(result)},
        _grid=grid,
        _normalize=normalize,
        _joint=joint if estimator.df is None else joint.with_df(estimator.df),
        _margins=shares([grid.margin(grid.rows), grid.margin(grid.columns)]),
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class CrossTable(Estimates[Frame]):
    """`Estimates` of the cells of a two-way table, such as ``health[poor]:region[north]``.

    They print two-way, with margins. `to_frame` has one line for each cell, with its interval.
    """

    _grid: Grid
    _normalize: Normalize
    _joint: Pooled  # each cell's share of its whole table, however the table is shown
    _margins: Pooled

    def test(
        self, *hypotheses: Hypothesis | Sequence[Hypothesis], equal: bool = False
    ) -> JointTest:
        """Test that rows and columns are independent; after `by`, within every domain.

        The statistic is Pearson's, with the second-order correction of Rao and Scott under a
        design. With arguments, this tests hypotheses about the cells, as `Estimates.test` does.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.datasets.household_survey(500).crosstab("sex", "region").test().method
        'Rao-Scott'
        """
        if hypotheses or equal:
            return super().test(*hypotheses, equal=equal)
        joint = self._joint
        position = {key: i for i, key in enumerate(joint.keys)}
        tables = []
        for domain in self._domains():
            lines = [[position[term, *domain] for term in line] for line in self._grid.terms]
            places = np.array(lines)
            tables.append(TwoWay.of_cells(joint, places, joint.sizes["n"][places[0, 0]]))
        return independence(joint, tables)

    def __repr__(self) -> str:
        lines = [self._heading()]
        for caption, table in self._two_way_tables():
            lines += [*filter(None, [caption]), *text_tables.text_lines(table)]
        return "\n".join([*lines, *self.notes])

    def _repr_html_(self) -> str:
        parts = [text_tables.html_title(self._heading())]
        for caption, table in self._two_way_tables():
            parts += [text_tables.html_title(caption)] if caption else []
            parts.append(text_tables.html_table(table))
        return "".join([*parts, text_tables.html_notes(self.notes)])

    def _domains(self) -> list[Key]:
        return list(dict.fromkeys(key[1:] for key in self._joint.keys))

    def _heading(self) -> str:
        rows = self._codebook.variable(self._grid.rows.name)
        columns = self._codebook.variable(self._grid.columns.name)
        imputations = f", {self.pooled.m} imputations" if self.pooled.m > 1 else ""
        return f"{rows} by {columns}: {_TITLES[self._normalize]} (standard error){imputations}"

    def _two_way_tables(self) -> Iterator[tuple[str, dict[str, list[str]]]]:
        """For each domain, its caption and its columns of text."""
        book = self._codebook
        percent = _as_percentages(self.pooled) | _as_percentages(self._margins)
        rows = self._occurring(self._grid.rows)
        columns = self._occurring(self._grid.columns)
        for domain in self._domains():
            lines = []
            for row in rows:
                line = [percent.get((f"{row}:{column}", *domain), "-") for column in columns]
                margin = _WHOLE if self._normalize == "rows" else percent[row, *domain]
                lines.append([*line, margin])
            if self._normalize == "columns":
                lines.append([_WHOLE] * (len(columns) + 1))
            else:
                lines.append([*(percent[column, *domain] for column in columns), _WHOLE])

            table = {self._grid.rows.name: [*rows.values(), "All"]}
            for header, cells in zip(
                [*columns.values(), "All"], zip(*lines, strict=True), strict=True
            ):
                header = header.rjust(max(map(len, cells)))
                while header in table:  # a level may be called "All" too
                    header = f" {header}"
                table[header] = [cell.rjust(len(header)) for cell in cells]
            pairs = zip(self.by, domain, strict=True)
            yield ", ".join(f"{name} = {book.value(name, code)}" for name, code in pairs), table

    def _occurring(self, side: Side) -> dict[str, str]:
        """The printed label of each term along a side. Levels that no row has are left out."""
        margins = zip(self._margins.keys, self._margins.estimate, strict=True)
        occurs = {key[0] for key, share in margins if share != 0}
        return {
            term: self._codebook.value(side.name, label)
            for term, label in zip(side.terms, side.labels, strict=True)
            if term in occurs
        }


def _as_percentages(shares: Pooled) -> dict[Key, str]:
    """Such as "12.3 (1.05)"."""
    lines = zip(shares.keys, 100 * shares.estimate, 100 * shares.std_error, strict=True)
    return {key: f"{share:.1f} ({error:.2f})".replace("nan", "-") for key, share, error in lines}
