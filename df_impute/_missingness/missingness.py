"""`Missingness`: what `missingness()` returns."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Generic, cast

import numpy as np

from df_impute._arrays.columns import Column
from df_impute._display import text_tables
from df_impute._estimation.design.sample import Sample
from df_impute._frames.encoding import check_names
from df_impute._frames.libraries import Frame, Library, library_of
from df_impute._missingness import mcar
from df_impute._numerics.linear.multivariate_normal import patterns
from df_impute._schema import coercion
from df_impute._schema.coercion import Names
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import UNKNOWN
from df_impute._validation.answer_columns import questions
from df_impute._validation.validation import Validated
from df_impute.errors import DataError, few


class Missingness(Generic[Frame]):
    """The holes of a frame: counts by column, their patterns, and Little's MCAR test.

    Examples
    --------
    >>> import pandas as pd, df_impute as dfi
    >>> frame = pd.DataFrame({"job": ["yes", "yes", "no", None], "pay": [900, None, None, None]})
    >>> frame.mi.declare(filters={"pay": "job == 'yes'"}).missingness().to_frame()
      column  observed  missing  skipped  undetermined  bracketed  share_missing
    0    job         3        1        0             0          0           0.25
    1    pay         1        1        1             1          0           0.50
    """

    def __init__(
        self, questionnaire: Questionnaire, names: Sequence[str], library: Library, sample: Sample
    ):
        if not names:
            raise DataError("There is no column to describe. Name some that are not ids.")
        self._questionnaire = questionnaire
        self._library = library
        self._sample = sample
        self._columns = [questionnaire.resolved[name] for name in names]

    def to_frame(self) -> Frame:
        """One row for each column.

        `observed`, `missing`, `skipped` and `undetermined` (the filter's answer is missing) add up
        to the number of rows. `bracketed` counts the missing cells whose range is known, and
        `share_missing` is among the rows that are known to have been asked.
        """
        return cast(Frame, self._library.from_dict(self._counts))

    @property
    def patterns(self) -> Frame:
        """Each set of columns that are missing or undetermined together, the most common first."""
        distinct, which = patterns(np.column_stack([column.missing for column in self._columns]))
        counts = np.bincount(which)
        names = np.array([column.name for column in self._columns])
        order = np.argsort(-counts, kind="stable")
        table = {
            "rows": counts[order],
            "share": counts[order] / len(which),
            "n_missing": distinct[order].sum(axis=1),
            "missing": [", ".join(names[holes]) for holes in distinct[order]],
        }
        return cast(Frame, self._library.from_dict(table))

    @cached_property
    def mcar_test(self) -> mcar.McarTest:
        """Little's test, with its `statistic`, `df`, `p_value` and `columns`.

        It takes the columns that everyone was asked, since skips are never random. Derived and
        design columns are left out, as are nominal ones of over 12 levels. Rows count as
        unweighted. The p-value allows for declared clusters, and for rare levels and long tails.
        """
        design = self._sample.uncalibrated_design(self._questionnaire.resolved)
        return mcar.little_test(self._tested, design)

    @cached_property
    def _tested(self) -> list[Column]:
        schema = self._questionnaire.schema
        left_out = {*schema.parents, *schema.design_columns}
        asked = [c for c in self._columns if c.name not in left_out and not c.skipped.any()]
        return [column for column in asked if mcar.testable(column)]

    @cached_property
    def _counts(self) -> dict[str, list[Any]]:
        rows = []
        for column in self._columns:
            open_question = self._questionnaire.known[column.name].asked == UNKNOWN
            masks = {
                "observed": column.observed,
                "missing": column.missing & ~open_question,
                "skipped": column.skipped,
                "undetermined": column.missing & open_question,
                "bracketed": column.missing & column.bracketed,
            }
            counts = {state: int(np.count_nonzero(mask)) for state, mask in masks.items()}
            asked = counts["observed"] + counts["missing"]
            share = counts["missing"] / asked if asked else np.nan
            rows.append({"column": column.name, **counts, "share_missing": share})
        return {key: [row[key] for row in rows] for key in rows[0]}

    def _parts(self) -> tuple[str, dict[str, list[Any]], list[str]]:
        incomplete = np.logical_or.reduce([column.missing for column in self._columns])
        title = f"{np.count_nonzero(incomplete):,} of {len(incomplete):,} rows have missing cells"
        holed = [i for i, column in enumerate(self._columns) if not column.observed.all()]
        # Only the columns with holes are listed, and only the kinds of hole that occur.
        shown = {
            key: [values[i] for i in holed]
            for key, values in self._counts.items()
            if holed and (any(values) or key not in ("skipped", "undetermined", "bracketed"))
        }
        complete = [column.name for column in self._columns if column.observed.all()]
        notes = [f"Complete: {few(complete, 10)}."] if complete else []
        return title, shown, [*notes, self._verdict()]

    def _verdict(self) -> str:
        work = mcar.work(self._tested)
        if work > mcar.MAX_WORK:
            return "For Little's test, choose fewer columns with missingness(columns=[...])."
        if work > mcar.QUICK_WORK:
            return "Little's test is slow here, so it waits for .mcar_test."
        statistic, df, p_value, columns = self.mcar_test
        if not df:
            return "Little's MCAR test has nothing to compare."
        chance = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
        result = f"chi2({df:,}) = {statistic:,.1f}, {chance}"
        return f"Little's MCAR test on {len(columns):,} columns: {result}"

    def __repr__(self) -> str:
        return text_tables.as_text(*self._parts())

    def _repr_html_(self) -> str:
        return text_tables.as_html(*self._parts())


def missingness(
    frame: Any, validated: Validated, sample: Sample, columns: Names | None
) -> Missingness[Any]:
    """See `Survey.missingness`."""
    questionnaire = validated.questionnaire
    names = questions(validated) if columns is None else coercion.names(columns)
    check_names(names, list(questionnaire.table))
    return Missingness(questionnaire, names, library_of(frame), sample)
