"""`Diagnostics`: what was done to each column, and whether it looks right."""

from collections.abc import Sequence
from typing import Any, Generic, cast

import numpy as np

from df_impute._diagnostics.column_summary import diagnose
from df_impute._display import text_tables
from df_impute._display.text_tables import counted
from df_impute._estimation.design.sample import Sample
from df_impute._frames.libraries import Frame, Library
from df_impute._imputation.chain.convergence import unmixed
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.run import Run
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute.errors import few

_LEVEL = 0.05
_SHOWN = (
    *("column", "method", "observed", "imputed", "fallbacks", "r_hat"),
    *("distance", "p_value", "adjusted_distance", "adjusted_p_value"),
)


class Diagnostics(Generic[Frame]):
    """A summary to print, and `to_frame` for all of it.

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

    def __init__(self, run: Run, library: Library) -> None:
        self._run, self._library, self._columns = run, library, diagnose(run)
        own = [] if run.supplied else list(run.methods)
        self.predictors = {name: list(run.predictors[name]) for name in own}
        if run.supplied:
            self._columns["predictors"] = [""] * len(self._columns["column"])
        self.unmixed = self._where(~np.array(self._columns["mixed"], dtype=bool))

    def to_frame(self) -> Frame:
        """One row for each column that was filled, left out or left with holes.

        Counts are means over the imputations, and tests are medians. The diagnostics page of the
        manual explains each column.

        Examples
        --------
        >>> import df_impute as dfi
        >>> checks = dfi.datasets.household_survey(500).impute(m=3, seed=1).diagnostics()
        >>> checks.to_frame().set_index("column").test["health"]
        'chi-squared'
        """
        return cast(Frame, self._library.from_dict(self._columns))

    def __repr__(self) -> str:
        return text_tables.as_text(*self._shown())

    def _repr_html_(self) -> str:
        return text_tables.as_html(*self._shown())

    def _title(self) -> str:
        run = self._run
        if not run.methods:
            return "Diagnostics: no cell was imputed"
        sweeps = f", after {counted(run.sweeps, 'sweep')}" if run.sweeps else ""
        return f"Diagnostics of {counted(len(run.chains), 'imputation')}{sweeps}"

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        return self._title(), self._summary(), self._remarks()

    def _summary(self) -> dict[str, list[Any]]:
        """The main figures of the filled columns."""
        count = len(self._run.methods)
        return {x.replace("adjusted", "adj"): self._columns[x][:count] for x in _SHOWN if count}

    def _remarks(self) -> list[str]:
        run, columns, remarks = self._run, self._columns, []
        if self.unmixed:
            remarks.append(f"Not mixed: {few(self.unmixed, 10)}. Go on with imputed.resume().")
        limit = _LEVEL / max(len(run.methods), 1)
        if odd := self._where(np.array(columns["adjusted_p_value"]) < limit):
            remarks.append(
                f"The response propensity does not explain the difference in {few(odd, 10)}. "
                "Brackets, censoring or rules may; otherwise check the method."
            )
        if empty := self._where(np.array(columns["unfilled"]) > 0):
            remarks.append(f"Cells stay empty in {few(empty, 10)}.")
        reasons: dict[str, list[str]] = {}
        for name, text in [*run.events, *run.notes.items()]:
            reasons.setdefault(text, []).append(name)
        remarks += [f"{few(names)}: {text}." for text, names in reasons.items()]
        if not np.isnan(columns["r_hat"]).all():
            remarks.append("r_hat is noisy in short runs, so mixing is judged by tests instead.")
        if run.methods:
            remarks.append(
                "Imputed values should differ from observed ones if nonresponse is selective. "
                "adj_ compares them at equal response propensity."
            )
        return remarks

    def _where(self, flags: Any) -> list[str]:
        return [name for name, flag in zip(self._columns["column"], flags, strict=True) if flag]


def overview(completed: Completed, sample: Sample) -> tuple[str, dict[str, list[Any]], list[str]]:
    """The title, table and notes that a `MultiplyImputed` prints."""
    first, columns, notes = completed.frame(0), {}, list(sample.notes)
    shape = f"{counted(len(first), 'row')} and {counted(len(first.columns), 'column')}"
    if isinstance(completed, Drawn) and (run := completed.run).methods:
        shape += f"; seed {run.settings['seed']}, {counted(run.sweeps, 'sweep')}"
        columns = _filled_columns(run)
        if names := unmixed(run):
            notes.append(f"Not mixed: {few(names)}. Go on with resume().")
        if names := list(unmodelled_columns(completed.validated)):
            notes.append(f"Not modelled, as ids, free text or objects: {few(names)}.")
    return f"MultiplyImputed: {counted(len(completed), 'frame')} of {shape}", columns, notes


def _filled_columns(run: Run) -> dict[str, list[Any]]:
    missing = [int(np.count_nonzero(run.table[name].missing)) for name in run.methods]
    return {"column": list(run.methods), "missing": missing, "method": list(run.methods.values())}
