"""`estimate`: a user's function of a frame and weights, with its variance from replicates."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.grouping import members
from df_impute._estimation.descriptive.descriptives import notes_on, warn_of_gaps
from df_impute._estimation.descriptive.estimands import Estimand, as_analysis
from df_impute._estimation.descriptive.measures import Computed, GroupedValues
from df_impute._estimation.design.made_replicates import MadeReplicates
from df_impute._estimation.design.variance import Design, rescaled
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT, Analysis, pool
from df_impute._estimation.universe import Scene, Universe
from df_impute._frames.libraries import library_of, names_of
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute.errors import DataError, described, few, warn

Function: TypeAlias = Callable[[Any, Any], Any]  # of a frame and its weights


def estimate(estimator: Estimator, function: Function, seed: Seed) -> Estimates[Any]:
    """See `Estimable.estimate`."""
    if not callable(function):
        raise TypeError(
            f"Expected a function of a frame and weights, and got {described(function)}."
        )
    statistic = OwnStatistic(function)
    universe, names = _universe_of(estimator, statistic)
    run = _Run(estimator, universe, names, statistic, fixed_seed(seed))
    pooled = pool(run.analyses())
    notes = [*notes_on(estimator, universe, [Estimand(tuple(names), ())]), *run.notes]
    result = estimator.wrap(pooled, "Estimates", notes, tuple(universe.by))
    if run.ignores_weights:
        warn(
            "The function gives the same result under any weights, so it has no standard error. "
            "Weight the rows by its second argument, and not by a column of the frame."
        )
        return result
    return warn_of_gaps(result, "the function gave NaN or infinity, or had no rows")


@dataclass(frozen=True)
class OwnStatistic:
    """A user's function, which may change what it is given, and may return several kinds."""

    function: Function

    def __call__(self, frame: Any, weights: Floats) -> dict[str, float]:
        result = self.function(library_of(frame).own(frame), weights.copy())
        named = self._named(result)
        try:
            numbers = {str(term): _one_number(value) for term, value in named}
        except (TypeError, ValueError):
            numbers = {}
        if not numbers or len(numbers) < len(named):
            raise DataError(
                "The function must return a number, an array of numbers, or a dict or Series of "
                f"numbers with different names, and returned {described(result)}."
            )
        return numbers

    def _named(self, result: Any) -> list[tuple[Any, Any]]:
        if hasattr(result, "columns"):  # a frame of one row, as polars' select gives
            return [(name, result[name]) for name in result.columns]
        if hasattr(result, "items"):
            return list(result.items())
        name = getattr(self.function, "__name__", "<lambda>").replace("<lambda>", "statistic")
        if isinstance(result, float) or np.ndim(result) == 0:
            return [(name, result)]
        return [(f"{name}[{i}]", value) for i, value in enumerate(result)]

    def outcome(self, frame: Any, weights: Floats) -> str:
        """What a trial call gives or raises, in a form that can be compared."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                return repr({term: f"{x:.12g}" for term, x in self(frame, weights).items()})
            except Exception as error:  # the real call will raise it again, if it still applies
                return repr(error)

    def narrowed(self, frame: Any, weights: Floats, names: Sequence[str]) -> Any:
        """Only these columns, if they are enough. Each replicate's copy then costs far less."""
        narrow = frame[[name for name in frame.columns if str(name) in names]]
        is_enough = self.outcome(narrow, weights) == self.outcome(frame, weights)
        return narrow if is_enough else frame

    def columns_in_use(self, frame: Any, weights: Floats) -> list[str]:
        """The columns without which the function fails or gives another result, by bisection."""
        expected = self.outcome(frame, weights)

        def among(suspects: list[Any]) -> list[str]:
            left_out = set(suspects)
            others = [name for name in frame.columns if name not in left_out]
            if self.outcome(frame[others], weights) == expected:
                return []
            if len(suspects) == 1:
                return [str(suspects[0])]
            half = len(suspects) // 2
            return among(suspects[:half]) + among(suspects[half:])

        return among(list(frame.columns))


def _one_number(value: Any) -> float:
    if isinstance(value, str):
        raise TypeError("Text is no number.")
    number = value if isinstance(value, float) else float(np.asarray(value).item())
    return number if np.isfinite(number) else np.nan


def _universe_of(estimator: Estimator, statistic: OwnStatistic) -> tuple[Universe, list[str]]:
    """The rows that the function gets, and the columns that it uses.

    Pandas and polars skip nulls in silence, so holes must be found as for any other estimator.
    """
    frame = estimator.frame(0)
    names = statistic.columns_in_use(frame, np.ones(len(frame)))
    # A function of the weights alone still needs some column that counts the rows.
    names = names or (estimator.sample.columns or names_of(frame))[:1]
    while True:
        # A function that failed on a hole may read further columns once that row is gone.
        universe = estimator.universe(names)
        selected = next(universe.scenes())
        rows = selected.answering(names).rows
        if not len(rows):
            raise DataError(f"No selected row has a value in {few(names)}. Widen the selection.")
        weights = next(universe.designs()).weights
        used = statistic.columns_in_use(estimator.library.take_rows(frame, rows), weights[rows])
        if set(used) <= set(names):
            _warn_of_unasked(statistic, frame, weights, selected, names)
            return universe, names
        names = list(dict.fromkeys([*names, *used]))


def _warn_of_unasked(
    statistic: OwnStatistic, frame: Any, weights: Floats, scene: Scene, names: Sequence[str]
) -> None:
    """Rows that were not asked are left out, which may surprise a function that allows for them."""
    skipping = [
        name
        for name in scene.gaps.keys() & names
        if (scene.gaps[name] & scene.table[name].skipped)[scene.rows].any()
    ]
    if not skipping:
        return
    with_them, without = (
        statistic.outcome(library_of(frame).take_rows(frame, rows), weights[rows])
        for rows in (scene.rows, scene.answering(skipping).rows)
    )
    gives_numbers = with_them.startswith("{") and "'nan'" not in with_them
    if gives_numbers and with_them != without:
        warn(
            f"The function gets only the rows that were asked {few(sorted(skipping))}. To count "
            "the others, declare skip_values=. If these rows are meant, say so with where=."
        )


@dataclass(frozen=True, eq=False)
class _Domain:
    """One domain of one frame, with the function's results under the main weights."""

    labels: tuple[Any, ...]
    rows: Ints
    frame: Any
    results: Mapping[str, float]


class _Run:
    """The function in each domain of each frame, under the main weights and each replicate."""

    def __init__(
        self,
        estimator: Estimator,
        universe: Universe,
        names: Sequence[str],
        statistic: OwnStatistic,
        seed: int,
    ) -> None:
        self._estimator = estimator
        self._universe = universe
        self._names = names
        self._statistic = statistic
        self._seed = seed
        self._rng = np.random.default_rng(seed)  # each frame gets other replicates
        self.notes: list[str] = []
        self.ignores_weights = False

    def analyses(self) -> Iterator[Analysis]:
        universe = self._universe
        for i, (scene, design) in enumerate(
            zip(universe.scenes(), universe.designs(), strict=True)
        ):
            domains = self._domains(i, scene.answering(self._names), design)
            keys = [(term, *domain.labels) for domain in domains for term in domain.results]
            if not 0 < len(keys) <= JOINT_LIMIT:
                raise DataError(
                    f"The function gives {len(keys):,} estimates in frame {i}, and 1 to "
                    f"{JOINT_LIMIT:,} are allowed. Change by= or where=."
                )
            cells = _cells_of(domains, design)
            estimate = np.array([x for domain in domains for x in domain.results.values()])
            covariance, df = self._covariance(domains, design, estimate)
            if i == 0:
                is_known = np.isfinite(estimate).any()
                self.ignores_weights = bool(is_known) and self._is_unweighted(domains, design)
            unknown = design.within_one_unit(cells.rows, cells.group, len(domains))
            unknown |= self.ignores_weights
            covariance = rescaled(covariance, np.where(unknown, np.nan, 1.0)[cells.owner])
            if design.independent:
                df = np.clip(cells.n - 1, 1, df)[cells.owner]
            yield as_analysis(keys, cells, Computed(estimate, covariance), df, first=i == 0)

    def _domains(self, i: int, scene: Scene, design: Design) -> list[_Domain]:
        frame = self._estimator.frame(i)
        labels = self._universe.domains
        domains = []
        for own_labels, places in zip(labels, members(scene.domain, len(labels)), strict=True):
            if len(places):
                rows = scene.rows[places]
                part = self._estimator.library.take_rows(frame, rows)
                results = self._statistic(part, design.weights[rows])
                part = self._statistic.narrowed(part, design.weights[rows], self._names)
                domains.append(_Domain(own_labels, rows, part, results))
        return domains

    def _covariance(
        self, domains: Sequence[_Domain], design: Design, estimate: Floats
    ) -> tuple[Floats, Any]:
        """The covariance from the declared replicates or from made ones, and its df."""
        declared = design.replicates
        if declared is not None:
            self._check_declared(domains, design)
            replicated = self._replicated(domains, declared.weights)
            return declared.covariance(estimate, replicated), design.df
        made = MadeReplicates(design, self._rng)
        replicated = np.vstack([self._replicated(domains, block) for block in made.blocks()])
        kind = "balanced" if made.balanced else "partly balanced"
        self.notes = [f"Standard errors from {made.count} {kind} replicates, seed {self._seed}."]
        return made.covariance(estimate, replicated), min(design.df, made.count - 1)

    def _replicated(self, domains: Sequence[_Domain], replicates: Iterable[Floats]) -> Floats:
        """(replicates, estimates), with NaN where a replicate leaves out a whole domain."""
        lines = []
        for all_weights in replicates:
            line = []
            for domain in domains:
                weights = all_weights[domain.rows]
                try:
                    results = self._statistic(domain.frame, weights)
                except (ZeroDivisionError, ValueError):
                    if weights.any():
                        raise
                    results = {}
                line += [results.get(term, np.nan) for term in domain.results]
            lines.append(line)
        return np.array(lines)

    def _check_declared(self, domains: Sequence[_Domain], design: Design) -> None:
        replicates = self._estimator.sample.replicates
        if replicates is not None and replicates.kind == "jackknife":
            self.notes = ["The jackknife suits smooth statistics only. For a median, use quantile."]
        assert design.replicates is not None
        if not design.replicates.off_scale:
            return
        # Replicates on another scale serve means, but not totals.
        frame = domains[0].frame
        weights = design.weights[domains[0].rows]
        if self._statistic.outcome(frame, weights) != self._statistic.outcome(frame, 2 * weights):
            raise DataError(design.replicates.off_scale)

    def _is_unweighted(self, domains: Sequence[_Domain], design: Design) -> bool:
        """Even wild weights change nothing, so a variance of zero is no finding."""
        rng = np.random.default_rng(0)
        for domain in domains:
            trials = np.exp(rng.normal(0, 10, (8, len(domain.rows))))
            expected = self._statistic.outcome(domain.frame, design.weights[domain.rows])
            if any(self._statistic.outcome(domain.frame, each) != expected for each in trials):
                return False
        return True


def _cells_of(domains: Sequence[_Domain], design: Design) -> GroupedValues:
    """The rows of each domain, from which the sizes and the effective df are taken."""
    rows = np.concatenate([domain.rows for domain in domains])
    group = np.repeat(np.arange(len(domains)), [len(domain.rows) for domain in domains])
    widths = np.array([len(domain.results) for domain in domains])
    no_values = np.zeros((0, len(rows)))
    return GroupedValues(
        design, rows, group, np.zeros_like(group), no_values, widths, widths * np.nan
    )
