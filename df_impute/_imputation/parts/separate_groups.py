"""The groups of `impute(by=)`: which rows each holds, and whether it can be modelled alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._arrays.columns import ArrayTable, Column
from df_impute._arrays.grouping import cross, keys_at, members
from df_impute._frames.encoding import encode
from df_impute._imputation.plan.nesting import Units
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import DataError, few, warn

_FEWEST_ROWS = 10
_FEWEST_ANSWERS = 5
_FEW_ANSWERS = 20
_SHOWN = 5


@dataclass(frozen=True, eq=False)
class RowGroup:
    """Rows that share their models. The `title` is as in "arm='control'", or empty for all rows."""

    title: str
    rows: Ints

    def of(self, table: ArrayTable) -> ArrayTable:
        """The group's rows of each column."""
        if not self.title:
            return table
        return {name: column_at(column, self.rows) for name, column in table.items()}

    def find(self, rows: Ints) -> tuple[Ints, Ints]:
        """Which of these rows of the frame are in the group, and their places in it."""
        places = np.searchsorted(self.rows, rows)
        inside = np.flatnonzero(self.rows.take(places, mode="clip") == rows)
        return inside, places[inside]


def find_groups(frame: Any, questionnaire: Questionnaire, by: Sequence[str]) -> list[RowGroup]:
    """The groups in order of first appearance, which is the same in either frame library."""
    if not by:
        return [RowGroup("", np.arange(len(frame)))]
    columns = [_grouping_column(frame, questionnaire, name) for name in by]
    group_of_row, examples = cross((column.values for column in columns), len(frame))
    groups = []
    for labels, rows in zip(
        keys_at(columns, examples), members(group_of_row, len(examples)), strict=True
    ):
        title = ", ".join(f"{name}={label!r}" for name, label in zip(by, labels, strict=True))
        groups.append(RowGroup(title, rows))
    return sorted(groups, key=lambda group: int(group.rows[0]))


def check_groups(
    groups: Sequence[RowGroup], questionnaire: Questionnaire, drawn: Sequence[str]
) -> None:
    """Refuse groups that cannot be modelled alone. `drawn` are the columns to fill."""
    columns = [questionnaire.resolved[name] for name in drawn]
    _check_shared_values(groups, questionnaire, columns)
    refused = []
    doubted = []
    for group in groups:
        for column in columns:
            holes = np.count_nonzero(column.missing[group.rows])
            if not holes:
                continue
            if len(group.rows) < _FEWEST_ROWS:
                refused.append(f"{group.title} has {len(group.rows)} of the {_FEWEST_ROWS} rows")
                break
            answers = np.count_nonzero(column.answered[group.rows])
            has = f"{group.title} has {answers} of the"
            if answers < _FEWEST_ANSWERS:
                refused.append(f"{has} {_FEWEST_ANSWERS} answers to {column.name!r}")
                break
            if answers < _FEW_ANSWERS and holes > 2 * answers:
                doubted.append(
                    f"{column.name!r} has {answers} for {holes:,} holes in {group.title}"
                )
    if refused:
        found = _first_few([f"{problem} that it needs" for problem in refused])
        raise DataError(
            f"by= makes a group too small to model: {found}. Merge it with a similar group, "
            "impute without by=, or name such a column in exclude=. If the group was not asked a "
            "question, declare its filter."
        )
    if doubted:
        warn(
            f"Too few answers to learn from: {_first_few(doubted)}. Intervals for such a group may "
            "be too narrow. Merge it with a similar group."
        )


def _grouping_column(frame: Any, questionnaire: Questionnaire, name: str) -> Column:
    """A column of `by`, with a value in every row."""
    schema = questionnaire.schema
    column = questionnaire.resolved.get(name) or encode(frame, schema, [name])[name]
    if schema.panel:
        # A missed wave takes its group from the person's other waves.
        persons = Units.of(questionnaire.table[schema.panel[0]])
        shared = persons.shared(column.values)
        moved = np.flatnonzero(~np.isnan(column.values) & (column.values != shared))
        if len(moved):
            who = keys_at([questionnaire.table[persons.name]], moved)
            raise DataError(
                f"by={name!r} changes between the waves of {persons.name!r} "
                f"{few(dict.fromkeys(key[0] for key in who))}. A person's waves are modelled "
                "together, so group by a column that is constant for each person, such as the "
                "value at baseline."
            )
        column = replace(column, values=shared)
    empty = np.flatnonzero(np.isnan(column.values))
    if len(empty):
        raise DataError(
            f"by={name!r} is empty in rows {few(empty)}, and every row needs a group. Fill it, "
            'give these rows a label of their own such as "unknown", or drop them.'
        )
    return column


def _check_shared_values(
    groups: Sequence[RowGroup], questionnaire: Questionnaire, columns: Sequence[Column]
) -> None:
    """A unit may span groups, as a school spans arms, unless its rows must share one draw."""
    schema = questionnaire.schema
    if schema.group is None:
        return
    units = Units.of(questionnaire.table[schema.group])
    group_of_row = np.empty(len(units.of_row))
    for number, group in enumerate(groups):
        group_of_row[group.rows] = number
    split_units = units.of_row[units.shared(group_of_row) != group_of_row]
    in_split_unit = np.isin(units.of_row, split_units)
    for column in columns:
        rows = np.flatnonzero(column.missing & in_split_unit)
        declared = schema.constant.get(column.name) == units.name
        if len(rows) and units.is_constant(column, declared):
            raise DataError(
                f"{column.name!r} has one value for each {units.name!r}, but by= splits the "
                f"{units.name!r} of rows {few(rows)}, which would get several. Fill or exclude "
                f"{column.name!r}, or group by a column that keeps each {units.name!r} whole."
            )


def column_at(column: Column, rows: Ints) -> Column:
    """The column as it would be in a frame of only these rows, with all its levels."""
    taken = replace(column, values=column.values[rows], skipped=column.skipped[rows])
    if column.low is None or column.high is None:
        return taken
    return replace(taken, low=column.low[rows], high=column.high[rows])


def _first_few(problems: Sequence[str]) -> str:
    shown = "; ".join(problems[:_SHOWN])
    return shown if len(problems) <= _SHOWN else f"{shown}; and {len(problems) - _SHOWN:,} more"
