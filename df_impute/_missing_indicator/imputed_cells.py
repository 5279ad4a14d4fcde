"""A regression that knows which of its cells were imputed."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.grouping import numbers_of
from df_impute._estimation.regression.pooled_regression import Regression
from df_impute._estimation.universe import Scene, Universe
from df_impute._formulas.formula import Formula
from df_impute._frames.encoding import Reading
from df_impute._frames.libraries import names_of
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import parse
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import select
from df_impute.errors import DataError

_REMEDY = "Pass original= to from_frames, or mark the imputed cells with flags={column: flag}."


class ImputedCells:
    """The imputed cells of some columns: from `flags`, or else from the frame with the holes."""

    def __init__(
        self,
        completed: Completed,
        schema: Declarations,
        names: Sequence[str],
        flags: Mapping[str, str] | None,
    ) -> None:
        self.completed = completed
        self.schema = schema
        self.names = names
        self.flags = flags
        if flags is not None:
            completed.table(0, list(flags))  # refuses a misspelt column

    def of(self, frame: int, names: Sequence[str]) -> Mask:
        """(rows, names). A derived column counts as imputed where one of its inputs is."""
        if self.flags is None:
            return np.column_stack([self._original[name].missing for name in names])
        first = self.completed.table(frame, names[:1])[names[0]]
        marks = np.zeros((len(first.values), len(names)))
        for place, name in enumerate(names):
            inputs = self.schema.with_ancestors([name]) if name in self.schema.derived else [name]
            for flagged in self.flags.keys() & set(inputs):
                marks[:, place] += self._flagged(frame, self.flags[flagged])
        return marks > 0

    def _flagged(self, frame: int, text: str) -> Mask:
        condition = parse(text)
        table = self.completed.table(frame, condition.names)
        if condition.op != "column":
            return select(text, table)
        numbers = numbers_of(table[condition.names[0]])
        if numbers is None or not np.isin(np.nan_to_num(numbers), (0, 1)).all():
            raise DataError(
                f"The flag {text!r} must be 1 where a cell was imputed, and otherwise 0. For other "
                f'codes write a condition, such as "{text} == 2".'
            )
        return np.asarray(numbers == 1)

    @cached_property
    def _original(self) -> ArrayTable:
        if isinstance(self.completed, Drawn):
            table = self.completed.run.table
            return table | self.completed.table(0, [n for n in self.names if n not in table])
        source = self.completed.source
        if source is None:
            raise DataError(
                "It is not known which cells were imputed, as happens after pipe or "
                f"from_frames. {_REMEDY}"
            )
        names = self.schema.with_ancestors(self.names)
        for name in set(names) - {*names_of(source), *self.schema.derived}:
            raise DataError(f"The original has no column {name!r}. Add it there, or pass flags=.")
        return Questionnaire(self.schema, Reading(source, self.schema, names).table).resolved


class IndicatorRegression(Regression):
    """Leaves out the rows with an imputed outcome, which say nothing about the coefficients.

    Attributes
    ----------
    inputs : the columns that make the patterns. Those of `where` and `by` count too, so that the
        complete cases are the same whatever the imputations.
    dropped : the most rows that any frame lost in this way.
    """

    def __init__(
        self, formula: Formula, family: str, universe: Universe, holes: ImputedCells
    ) -> None:
        self.holes = holes
        self.dropped = 0
        self.inputs = list(holes.names)
        # Without a design the models are weighed by their likelihoods, and have those errors.
        robust = False if universe.sample.independent else None
        super().__init__(formula, family, universe, robust=robust)

    def scenes(self) -> Iterator[Scene]:
        for frame, scene in enumerate(super().scenes()):
            imputed = self.holes.of(frame, self.formula.outcome.names)[scene.rows]
            kept = np.asarray(~imputed.any(axis=1))
            self.dropped = max(self.dropped, int(np.count_nonzero(~kept)))
            yield replace(scene, rows=scene.rows[kept], domain=scene.domain[kept])
