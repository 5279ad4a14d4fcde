"""`Diagnostics`: what was done to each column, and whether it looks right."""

from collections.abc import Mapping, Sequence
from html import escape
from itertools import groupby
from typing import Any, Generic, cast

import numpy as np

from df_impute._diagnostics.audit import audit
from df_impute._diagnostics.column_summary import COLUMNS, diagnose
from df_impute._diagnostics.findings import AuditFinding, find, spanned
from df_impute._display import text_tables
from df_impute._display.text_tables import counted
from df_impute._estimation.design.sample import Sample
from df_impute._frames.libraries import Frame, Library
from df_impute._imputation.chain.convergence import unmixed
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.run import Run
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute.errors import few

# What is printed stays within a screen or two, however wide the frame.
_MOST_ROWS = 20
_MOST_DETAILS = 3  # of one concern
_MOST_NOTES = 5
_IN_REPORT = ("fallbacks", "distance", "p_value", "adj_distance")  # and not on the screen


class Diagnostics(Generic[Frame]):
    """A summary to print, with what needs attention first, and `to_frame` for all of it.

    Attributes
    ----------
    predictors : dict of str to list of str
        The predictors that each column really got.
    unmixed : list of str
        The columns whose chains need more sweeps.

    Examples
    --------
    >>> import df_impute as dfi
    >>> checks = dfi.datasets.household_survey(500).impute(m=3, seed=1).diagnostics()
    >>> "pay" in checks.predictors["employed"]
    False
    """

    def __init__(self, run: Run, library: Library, completed: Completed) -> None:
        self._run = run
        self._library = library
        self._audits = audit(run, completed)
        lines = diagnose(run, self._audits)
        self._findings = find(run, lines, self._audits)
        self._lines = _flagged_first(lines, self._findings)
        own = [] if run.supplied else list(run.methods)
        self.predictors = {name: list(run.predictors[name]) for name in own}
        self.unmixed: list[str] = [line["column"] for line in lines if not line["mixed"]]

    def to_frame(self) -> Frame:
        """One row for each column that was filled, left out or left with holes.

        Those that need attention come first. Counts are means over the imputations, and tests are
        medians. The diagnostics page of the manual explains each column.

        Examples
        --------
        >>> import df_impute as dfi
        >>> checks = dfi.datasets.household_survey(500).impute(m=3, seed=1).diagnostics()
        >>> checks.to_frame().set_index("column").test["health"]
        'chi-squared'
        """
        columns = {key: [line[key] for line in self._lines] for key in COLUMNS}
        return cast(Frame, self._library.from_dict(columns))

    def __repr__(self) -> str:
        lines = [self._title(), self._verdict()]
        for advice, details in self._attention(_MOST_DETAILS).items():
            lines.append(f"* {advice}")
            lines += [f"    {detail}" for detail in details]
        lines += ["", *text_tables.text_lines(self._summary()), *self._short_notes()]
        return "\n".join(lines).rstrip()

    def _repr_html_(self) -> str:
        return (
            text_tables.html_title(self._title())
            + self._attention_html(_MOST_DETAILS)
            + text_tables.html_table(self._summary())
            + text_tables.html_notes(self._short_notes())
        )

    def _title(self) -> str:
        run = self._run
        if not run.methods:
            return "Diagnostics: no cell was imputed"
        sweeps = f", after {counted(run.sweeps, 'sweep')}" if run.sweeps else ""
        return f"Diagnostics of {counted(len(run.chains), 'imputation')}{sweeps}"

    def _verdict(self) -> str:
        flagged = {finding.column for finding in self._findings}
        if not flagged:
            return "The checks found nothing that needs attention."
        return f"Needs attention, in {counted(len(flagged), 'column')}:"

    def _attention(self, most: int) -> dict[str, list[str]]:
        """The advice for each concern, with the figures of its `most` worst cases."""
        shown = {}
        for concern, group in groupby(self._findings, lambda finding: finding.concern):
            findings = list(group)
            details = [f"{finding.column}: {finding.detail}" for finding in findings[:most]]
            if rest := findings[len(details) :]:
                details.append(f"also {few(dict.fromkeys(finding.column for finding in rest))}")
            shown[concern.advice] = details
        return shown

    def _attention_html(self, most: int) -> str:
        items = []
        for advice, details in self._attention(most).items():
            cases = "".join(f"<li>{escape(detail)}</li>" for detail in details)
            items.append(f"<li>{escape(advice)}<ul>{cases}</ul></li>")
        return f"<p>{self._verdict()}</p><ul>{''.join(items)}</ul>"

    def _summary(self) -> dict[str, list[Any]]:
        """What fits a screen: the main figures of the first filled columns."""
        columns = self._full_summary()
        return {key: cells[:_MOST_ROWS] for key, cells in columns.items() if key not in _IN_REPORT}

    def _full_summary(self) -> dict[str, list[Any]]:
        rows = [self._summary_row(line) for line in self._lines if line["column"] in self._audits]
        return {key: [row[key] for row in rows] for key in rows[0]} if rows else {}

    def _summary_row(self, line: Mapping[str, Any]) -> dict[str, Any]:
        column = self._run.table[line["column"]]
        checked = self._audits[line["column"]]
        return {
            **{key: line[key] for key in ("column", "method", "donors", "imputed")},
            "observed_range": spanned(column, checked.observed),
            "imputed_range": spanned(column, checked.drawn),
            **{key: line[key] for key in ("fallbacks", "r_hat", "distance", "p_value")},
            "adj_distance": line["adjusted_distance"],
            "adj_p_value": line["adjusted_p_value"],
            "attention": line["attention"],
        }

    def _short_notes(self) -> list[str]:
        notes = self._notes()
        hidden = []
        if len(self._audits) > _MOST_ROWS:
            hidden.append(counted(len(self._audits) - _MOST_ROWS, "more filled column"))
        if len(notes) > _MOST_NOTES:
            hidden.append(counted(len(notes) - _MOST_NOTES, "more note"))
        more = [f"Not shown: {' and '.join(hidden)}. See to_frame() or report()."] if hidden else []
        return [*notes[:_MOST_NOTES], *more, *self._legend()]

    def _notes(self) -> list[str]:
        """Fallbacks, and then whatever else was special. Columns that share a note share a line."""
        columns_of: dict[str, list[str]] = {}
        for name, text in [*self._run.events, *self._run.notes.items()]:
            columns_of.setdefault(text, []).append(name)
        return [f"{few(names)}: {text}." for text, names in columns_of.items()]

    def _legend(self) -> list[str]:
        legend = []
        if not all(np.isnan(line["r_hat"]) for line in self._lines):
            legend.append("r_hat is noisy in short runs, so mixing is judged by tests instead.")
        if self._audits:
            legend.append(
                "adj_p_value compares imputed with observed values at equal response propensity."
            )
        return legend


def _flagged_first(
    lines: Sequence[dict[str, Any]], findings: Sequence[AuditFinding]
) -> list[dict[str, Any]]:
    """The lines with their `attention`, in the order of their gravest findings."""
    tags: dict[str, dict[str, None]] = {}
    for finding in findings:
        tags.setdefault(finding.column, {})[finding.concern.tag] = None
    by_name = {line["column"]: line for line in lines}
    return [
        by_name[name] | {"attention": ", ".join(tags.get(name, ()))}
        for name in dict.fromkeys([*tags, *by_name])
    ]


def overview(completed: Completed, sample: Sample) -> tuple[str, dict[str, list[Any]], list[str]]:
    """The title, table and notes that a `MultiplyImputed` prints."""
    first = completed.frame(0)
    columns = {}
    notes = list(sample.notes)
    shape = f"{counted(len(first), 'row')} and {counted(len(first.columns), 'column')}"
    if isinstance(completed, Drawn) and completed.run.methods:
        run = completed.run
        shape += f"; seed {run.settings['seed']}, {counted(run.sweeps, 'sweep')}"
        columns = _filled_columns(run)
        notes += run.about_parts()
        if shifted := dict.fromkeys(shift["column"] for shift in run.settings.get("shifts", ())):
            notes.append(f"Shifted for a sensitivity analysis: the draws of {few(shifted)}.")
        if names := unmixed(run):
            notes.append(f"Not mixed: {few(names)}. Go on with resume().")
        if names := list(unmodelled_columns(completed.validated)):
            notes.append(f"Not modelled, as ids, free text or objects: {few(names)}.")
    return f"MultiplyImputed: {counted(len(completed), 'frame')} of {shape}", columns, notes


def _filled_columns(run: Run) -> dict[str, list[Any]]:
    missing = [int(np.count_nonzero(run.table[name].missing)) for name in run.methods]
    return {"column": list(run.methods), "missing": missing, "method": list(run.methods.values())}
