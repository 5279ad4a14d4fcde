"""All the scores of one method on one set of holes: of its cells, and of what analyses get."""

from functools import cached_property

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Column, Kind
from df_impute._evaluation import scores
from df_impute._imputation.methods.ordinal.ordinal_trees import ordinal_costs
from df_impute._imputation.plan.planner import Plan
from df_impute._numerics.linear.ridge import Ridge
from df_impute.errors import DataError

MAX_TRANSITION_CLASSES = 50


class Scorecard:
    """`draws` is (m, hidden): what each imputation put in the `hidden` rows of `column`."""

    def __init__(self, plan: Plan, column: Column, hidden: Ints, draws: Floats) -> None:
        if np.isnan(draws).any():
            reason = plan.notes.get(column.name, "the schema's rules allowed no value")
            raise DataError(f"Hidden cells of {column.name!r} were not filled ({reason}).")
        self.plan = plan
        self.column = column
        self.hidden = hidden
        self.draws = draws
        self.true = column.values[hidden]
        name = plan.questionnaire.schema.weights
        weights = np.ones(len(hidden)) if name is None else plan.table[name].values[hidden]
        self.weights = weights / weights.sum() if weights.any() else np.full(len(hidden), np.nan)

    def all(self) -> dict[str, float]:
        """Means over the imputations, so that a larger m flatters no method."""
        own = self._of_classes() if self.column.kind.has_levels else self._of_numbers()
        return own | self._of_estimates()

    @cached_property
    def transitions(self) -> Ints | None:
        if not 0 < len(self.column.levels) <= MAX_TRANSITION_CLASSES:
            return None
        return scores.transitions(*self._codes, len(self.column.levels))

    @property
    def _codes(self) -> tuple[Ints, Ints]:
        return self.true.astype(np.intp), self.draws.astype(np.intp)

    def _of_classes(self) -> dict[str, float]:
        true, draws = self._codes
        found = {"accuracy": float(np.mean(draws == true))}
        if self.column.kind is not Kind.NOMINAL:
            parts = self._d_parts()
            found |= {"d": parts.d, "relative_cost": parts.relative_cost}
            found["class_error"] = float(np.abs(draws - true).mean())
            found["rps"] = scores.crps(self.true, self.draws)
        gaps = [np.abs(scores.share_gaps(true, drawn, self.weights)) for drawn in draws]
        found["distribution_error"] = float(np.mean([gap.sum() / 2 for gap in gaps]))
        found["largest_share_gap"] = float(np.mean([gap.max() for gap in gaps]))
        return found

    def _d_parts(self) -> scores.DParts:
        answers = self.column.values[self.column.observed]
        used = np.union1d(answers, self.draws)
        # The classes are numbered anew, without those that never occur.
        true = np.searchsorted(used, self.true)
        draws = np.searchsorted(used, self.draws)
        everyone = np.searchsorted(used, answers)
        sizes = np.bincount(true, minlength=len(used))
        if not sizes.all():  # a class without hidden members would have an infinite cost
            sizes = np.maximum(np.bincount(everyone, minlength=len(used)), 1)
        counts = scores.transitions(true, draws, len(used))
        return scores.d_parts(counts, ordinal_costs(sizes, used))

    def _of_numbers(self) -> dict[str, float]:
        gaps = [scores.distances(self.true, drawn, self.weights)[0] for drawn in self.draws]
        return {
            "rmse": float(np.sqrt(np.mean((self.draws - self.true) ** 2))),
            "crps": scores.crps(self.true, self.draws),
            "distribution_error": float(np.mean(gaps)),
        }

    def _of_estimates(self) -> dict[str, float]:
        true = self._amounts(self.true)
        draws = self._amounts(self.draws)
        m = len(draws)
        errors = (draws - true) @ self.weights  # (m,) of each imputation's mean
        # The hidden values' own mean has no sampling error: only the imputations' spread counts.
        spread = np.sqrt((1 + 1 / m) * errors.var(ddof=1)) if m > 1 else np.nan
        half_width = special.stdtrit(m - 1, 0.975) * spread
        slack = half_width - abs(errors.mean())
        index = self._index()
        correlations = [self._correlation(values, index) for values in (true, *draws)]
        return {
            "bias": float(errors.mean()),
            "correlation_bias": float(np.mean(correlations[1:]) - correlations[0]),
            "coverage": np.nan if np.isnan(slack) else float(slack >= 0),
        }

    def _amounts(self, values: Floats) -> Floats:
        """Numbers and class positions as they are; for a nominal column, its commonest class."""
        if self.column.kind is not Kind.NOMINAL:
            return values
        counts = np.bincount(self.column.values[self.column.observed].astype(np.intp))
        return np.asarray(values == counts.argmax(), dtype=np.float64)

    def _index(self) -> Floats:
        """The hidden values' linear prediction, fitted to all answers.

        Fitted to the donors alone, it would share its noise with the imputations only.
        """
        layout = self.plan.layout
        name = self.column.name
        rows = np.flatnonzero(self.column.observed)
        terms = layout.predictors(layout.mask(set(self.plan.predictors[name]))).design.terms
        ridge = Ridge(terms, layout.observed.numbers, rows, np.ones(len(rows)))
        y = self._amounts(self.column.values[rows])
        coefficients = ridge.solve((y[None] - y.mean()) / (y.std() or 1))
        return np.asarray(ridge.predict(coefficients, self.hidden)[0], dtype=np.float64)

    def _correlation(self, x: Floats, y: Floats) -> float:
        if not np.ptp(x) or not np.ptp(y):
            return 0.0
        x = x - x @ self.weights
        y = y - y @ self.weights
        scale = np.sqrt((x * x @ self.weights) * (y * y @ self.weights))
        return float(x * y @ self.weights / (scale or 1))
