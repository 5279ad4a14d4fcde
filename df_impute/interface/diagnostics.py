"""`Diagnostics`: what was done to each column, and whether it looks right."""

from collections.abc import Sequence
from typing import Any, Generic, cast

import numpy as np

from df_impute.errors import few
from df_impute.evaluation.diagnosis import diagnose
from df_impute.frames.libraries import Frame, Library
from df_impute.frames.records import SUPPLIED
from df_impute.imputation.run import Run
from df_impute.interface import display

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
        own = [name for name, method in run.methods.items() if method != SUPPLIED]
        self.predictors = {name: list(run.predictors[name]) for name in own}
        if len(own) < len(run.methods):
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
        return display.as_text(*self._shown())

    def _repr_html_(self) -> str:
        return display.as_html(*self._shown())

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


def filled_columns(run: Run) -> dict[str, list[Any]]:
    """The short table that a `MultiplyImputed` prints."""
    missing = [int(np.count_nonzero(run.table[name].missing)) for name in run.methods]
    return {"column": list(run.methods), "missing": missing, "method": list(run.methods.values())}


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"
