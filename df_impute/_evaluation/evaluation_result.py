"""The result of `evaluate`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, cast

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Column
from df_impute._display import text_tables
from df_impute._display.figure_style import require_matplotlib
from df_impute._evaluation.scorecard import MAX_TRANSITION_CLASSES
from df_impute._evaluation.trials import Trial
from df_impute._frames.libraries import Frame, Library
from df_impute.errors import DataError, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_KEYS = ("mechanism", "prop", "method")
_OF_CELLS = ("accuracy", "d", "rmse", "crps")
_OF_ESTIMATES = ("bias", "distribution_error", "correlation_bias")
_NOTES = (
    "Accuracy, d and RMSE score single cells, and reward guesses that distort estimates.",
    "For inference choose a method that draws, with bias, distribution error and correlation",
    "bias near 0. to_frame() adds standard errors and further scores.",
)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Generic[Frame]):
    """How each method did on known values that were hidden from it.

    Examples
    --------
    >>> import df_impute as dfi
    >>> result = dfi.datasets.household_survey(400).evaluate("pay", "pmm", repeats=2, m=2)
    >>> result.to_frame().mechanism.tolist()
    ['mcar', 'mar']
    """

    _column: Column
    _trials: Sequence[Trial]
    _library: Library

    def to_frame(self, *, repeats: bool = False) -> Frame:
        """A row for each mechanism, share and method; or with `repeats`, for each single trial.

        Each score is a mean over the repeats, followed by its standard error as ``<score>_se``.
        `seconds` is the processor time of one imputation.
        """
        if not repeats:
            return cast(Frame, self._library.from_dict(self._summary()))
        keys = (*_KEYS, "repeat", "best_guess", "hidden")
        columns = {key: [getattr(trial, key) for trial in self._trials] for key in keys}
        columns |= {name: [trial.scores[name] for trial in self._trials] for name in self._scores}
        return cast(Frame, self._library.from_dict(columns))

    def transitions(self) -> Frame:
        """For each row of `to_frame`, the `share` of each `true` class in each `imputed` one.

        `count` is the mean number of such cells in one imputation.
        """
        levels = self._column.levels
        rows = []
        for key, trials in self._groups().items():
            counts, shares = self._transitions(trials)
            rows += [
                (*key, levels[true], levels[imputed], count, shares[true, imputed])
                for (true, imputed), count in np.ndenumerate(counts)
            ]
        names = (*_KEYS, "true", "imputed", "count", "share")
        columns = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
        return cast(Frame, self._library.from_dict(columns))

    def plot(self, scores: str | Sequence[str] | None = None) -> "Figure":
        """Scores with two standard errors either way. By default d, beside what inference needs."""
        require_matplotlib()
        from df_impute._evaluation import score_plots

        if scores is None:
            of_cells = next(name for name in ("d", "rmse", "accuracy") if name in self._scores)
            scores = [of_cells, *_OF_ESTIMATES]
        names = [scores] if isinstance(scores, str) else list(scores)
        for name in names or [""]:
            if name not in self._scores:
                raise ValueError(f"There is no score {name!r}. {suggestion(name, self._scores)}")
        return score_plots.scores(self._summary(), names, self._column.name)

    def plot_transitions(self, mechanism: str | None = None, prop: float | None = None) -> "Figure":
        """Each method's transition table, by default for the first mechanism and top share."""
        require_matplotlib()
        from df_impute._evaluation import score_plots

        groups = self._groups()
        mechanisms = list(dict.fromkeys(key[0] for key in groups))
        mechanism = mechanism or mechanisms[0]
        if mechanism not in mechanisms:
            raise ValueError(f"{mechanism!r} was not run. {suggestion(mechanism, mechanisms)}")
        props = list(dict.fromkeys(key[1] for key in groups if key[0] == mechanism))
        prop = prop or max(props)
        if prop not in props:
            raise ValueError(f"prop={prop!r} was not run. Choose from {props}.")
        tables = {
            method: self._transitions(trials)
            for (*scenario, method), trials in groups.items()
            if scenario == [mechanism, prop]
        }
        title = f"{self._column.name}: {mechanism}, {prop:.0%} hidden"
        return score_plots.transitions(tables, self._column.levels, title)

    def __repr__(self) -> str:
        return text_tables.as_text(*self._shown())

    def _repr_html_(self) -> str:
        return text_tables.as_html(*self._shown())

    @property
    def _scores(self) -> list[str]:
        return list(self._trials[0].scores)

    def _groups(self) -> dict[tuple[str, float, str], list[Trial]]:
        """The repeats of each mechanism, share and method."""
        groups: dict[tuple[str, float, str], list[Trial]] = {}
        for trial in self._trials:
            groups.setdefault((trial.mechanism, trial.prop, trial.method), []).append(trial)
        return groups

    def _summary(self) -> dict[str, Any]:
        groups = self._groups().values()
        columns: dict[str, Any] = {
            key: [getattr(trials[0], key) for trials in groups]
            for key in (*_KEYS, "best_guess", "hidden")
        }
        for name in self._scores:
            values = np.array([[trial.scores[name] for trial in trials] for trials in groups])
            repeats = values.shape[1]
            spread = values.std(axis=1, ddof=1) if repeats > 1 else np.full(len(values), np.nan)
            columns |= {name: values.mean(axis=1), f"{name}_se": spread / np.sqrt(repeats)}
        return columns

    def _transitions(self, trials: Sequence[Trial]) -> tuple[Floats, Floats]:
        """Mean counts, and the shares of each true class."""
        tables = [t.transitions / t.transitions.sum() for t in trials if t.transitions is not None]
        if not tables:
            raise DataError(
                f"Transitions are for columns with up to {MAX_TRANSITION_CLASSES} levels. If "
                f"{self._column.name!r} holds codes, declare it ordinal= or nominal=."
            )
        counts = np.mean(tables, axis=0) * trials[0].hidden
        with np.errstate(invalid="ignore"):
            return counts, counts / counts.sum(axis=1, keepdims=True)

    def _shown(self) -> tuple[str, dict[str, Any], Sequence[str]]:
        summary = self._summary()
        columns = {key: summary[key] for key in _KEYS}
        columns["prop"] = [f"{prop:.0%}" for prop in summary["prop"]]
        columns["gives"] = ["best guess" if guess else "draws" for guess in summary["best_guess"]]
        for name in (*_OF_CELLS, *_OF_ESTIMATES, "seconds"):
            if name in summary:
                columns[name] = summary[name].tolist()
        repeats = len(self._trials) // len(summary["method"])
        return f"Hidden values of {self._column.name}, means of {repeats} repeats", columns, _NOTES
