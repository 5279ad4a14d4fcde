"""Which earlier draws still stand, and the questionnaire in which they count as answers.

The new holes of imputation i are drawn given the data that imputation i had completed. So the new
draws carry the uncertainty of the old ones, as they would have in one run.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column
from df_impute._imputation.parts.recoding import recoded
from df_impute._imputation.plan.linked_columns import inputs_of
from df_impute._imputation.plan.nesting import Units
from df_impute._imputation.run import Run
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import YES, truth
from df_impute._validation.schema_checks import Check, checks


class DrawnCells(NamedTuple):
    """Some draws of one column in one imputation."""

    rows: Ints
    values: Floats


Offered: TypeAlias = Mapping[str, DrawnCells]


def earlier_cells(earlier: Run, chain: int, column: Column, new_row: Ints) -> DrawnCells:
    """What an earlier chain drew for cells that are still holes, as today's column holds it.

    `new_row` is (earlier rows,): where each row lies now, or -1 if it is gone.
    """
    old = earlier.table[column.name]
    rows, values = earlier.cells(chain, column.name)
    rows = new_row[rows]
    values = recoded(values, old, column)
    if column.kind.has_levels:
        possible = ~np.isnan(values)
    elif column.takes_new_numbers:
        possible = (values >= column.limits[0]) & (values <= column.limits[1])
    else:
        possible = np.isin(values, column.support)
    if column.low is not None and column.high is not None:  # a bracket or top code may be new
        possible &= (values >= column.low[rows]) & (values < column.high[rows])
    wanted = possible & (rows >= 0) & column.missing[rows]
    return DrawnCells(rows[wanted], values[wanted])


class KeptCells:
    """The offered draws that break no rule.

    Attributes
    ----------
    kept : dict of str to (rows,) bool
    filled : Questionnaire
        The kept cells are answers in here, so a run on it draws only the rest.
    """

    def __init__(self, questionnaire: Questionnaire, offered: Offered) -> None:
        self._recorded = questionnaire
        self._offered = offered
        self.kept: dict[str, Mask] = {}
        for name, cells in offered.items():
            self.kept[name] = np.zeros(len(questionnaire.table[name].values), dtype=bool)
            self.kept[name][cells.rows] = True
        self.filled = questionnaire
        if offered:
            self._settle()

    def release_ties(self, components: Iterable[list[str]]) -> bool:
        """Give up the draws that share a rule with a hole in their row. Says if there were any.

        A kept part may break no rule by itself, and yet leave no room for the other parts.
        """
        released = False
        for names in components:
            has_hole = np.any([self.filled.resolved[name].missing for name in names], axis=0)
            released |= bool(self._release(self._recorded.tied_to(names), has_hole).any())
        self._settle()
        return released

    def _settle(self) -> None:
        """Release draws until the rest stand. One release may undo the filter of another draw."""
        released = True
        while released:
            self.filled = self._with_kept_cells()
            released = self._release_unshared() or self._release_broken() or self._release_unasked()

    def _with_kept_cells(self) -> Questionnaire:
        table = dict(self._recorded.table)
        for name, column in table.items():
            if name in self._recorded.filters:
                # A skip code under a missing steering answer said nothing, and must not start to.
                undetermined = self._recorded.resolved[name].missing
                column = replace(column, skipped=column.skipped & ~undetermined)
            if name in self._offered:
                rows, drawn = self._offered[name]
                values = column.values.copy()
                values[rows] = np.where(self.kept[name][rows], drawn, np.nan)
                column = replace(column, values=values)
            table[name] = column
        return Questionnaire(self._recorded.schema, table)

    def _release_unshared(self) -> bool:
        """A value that a person or group shares gives way to an answer in one of its rows."""
        schema = self._recorded.schema
        released = False
        for unit_name in filter(None, (schema.group, schema.panel and schema.panel[0])):
            units = Units.of(self._recorded.table[unit_name])
            for name in self.kept:
                column = self._recorded.resolved[name]
                if not units.is_constant(column, schema.constant.get(name) == unit_name):
                    continue
                values = self.filled.table[name].values
                answers = units.shared(np.where(column.observed, column.values, np.nan))
                shared = np.where(np.isnan(answers), units.shared(values), answers)
                released |= bool(self._release([name], values != shared).any())
        return released

    def _release_broken(self) -> bool:
        schema = self._recorded.schema
        touched: set[str] = set()
        for check in checks(schema):
            involved = schema.with_ancestors(check.columns)
            # A release may have mended this check already, which the next round will show.
            if not check.suspects or not touched.isdisjoint(involved):
                continue
            # Checks with suspects read only the questionnaire.
            failing = check.failing(cast(Any, None), self.filled)
            for names in self._culprits(check) if failing.any() else ():
                mended = self._release(names, failing)
                failing = failing & ~mended
                if mended.any():
                    touched.update(self.kept.keys() & set(names))
        return bool(touched)

    def _culprits(self, check: Check) -> list[list[str]]:
        """Ever wider sets of columns to release. A row stops at the first that holds a draw."""
        inputs = [source for name in check.columns for source in inputs_of(name, self.filled)]
        steering = self._recorded.schema.with_ancestors(check.columns)
        return [list(check.suspects), [*check.columns, *inputs], steering]

    def _release_unasked(self) -> bool:
        """A draw must not count as proof that its question was asked, as an answer does."""
        released = False
        for name in self.kept.keys() & self.filled.filters.keys():
            is_open = truth(self.filled.filters[name], self.filled.known) == YES
            released |= bool(self._release([name], ~is_open).any())
        return released

    def _release(self, names: Iterable[str], rows: Mask) -> Mask:
        """Give up the draws of these columns in these rows. Gives the rows that had one."""
        released = np.zeros(len(rows), dtype=bool)
        for name in self.kept.keys() & set(names):
            released |= self.kept[name] & rows
            self.kept[name] &= ~rows
        return released
