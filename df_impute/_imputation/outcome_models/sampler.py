"""Draws that are compatible with outcome models (Bartlett, Seaman, White and Carpenter, 2015)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.outcome_model import OutcomeModel
from df_impute._imputation.chain.state import State
from df_impute._imputation.plan.feature_layout import FeatureLayout

_CANDIDATES = 16


class Visit(NamedTuple):
    """What a step hands to its sampler.

    Attributes
    ----------
    memory : lasts as long as the chain.
    is_first : whether this is the first sweep.
    rows : the cells to draw.
    draw_of_row : (rows,) which draw each takes, from 0 up. The rows of a unit may share one.
    propose : fits the column's own method, and gives an allowed value for each draw that it is
        asked for, or NaN. Draws may be asked for many times.
    """

    state: State
    rng: np.random.Generator
    memory: dict[str, Any]
    is_first: bool
    rows: Ints
    draw_of_row: Ints
    propose: Callable[[Ints], Floats]


@dataclass(frozen=True, eq=False)
class CompatibleSampler:
    """How outcome models bear on some cells of one column."""

    name: str
    guard: Guard
    layout: FeatureLayout
    model: OutcomeModel

    @property
    def resamples(self) -> bool:
        """Whether later sweeps choose among candidates by the outcomes' likelihood."""
        return self.name != self.model.name

    @property
    def reads(self) -> set[str]:
        """The columns whose current values the draws depend on, beside the method's predictors."""
        return {self.name} if self.resamples else set()

    def features(self, usable: Mask, later: bool) -> Mask:
        """The features for the column's method, in the first sweep or in `later` ones."""
        usable = usable.copy()
        if not self.resamples:
            usable[-1] = True
        elif later:
            hidden = self.model.hidden
            mask = self.layout.mask([*hidden, *self.guard.questionnaire.descendants(hidden)])
            usable &= ~mask | self.layout.context_of(self.model.name)
        return usable

    def later_donors(self, donors: Mask) -> Mask:
        """Without the outcome as a predictor, only all rows give a covariate's distribution."""
        if not self.resamples:
            return donors
        return self.layout.teaching(~self.layout.table[self.name].skipped)

    def draw(self, visit: Visit) -> Floats:
        """One value for each draw."""
        state, rng, rows, outcome = visit.state, visit.rng, visit.rows, self.model
        if not self.resamples:
            outcome.predict_into(state, rng)
        if not self.resamples or visit.is_first:
            return visit.propose(np.arange(len(rows)))
        fitted, served = visit.memory.get("outcome", (None, {self}))
        if self in served:
            fitted, served = outcome.fit(state, rng), set()
            visit.memory["outcome"] = fitted, served
        served.add(self)
        informed = np.flatnonzero(~np.isnan(outcome.y[rows]))
        repeated, count = np.tile(informed, _CANDIDATES), len(informed)
        drawn = visit.propose(np.append(np.arange(len(rows)), repeated))
        values, candidates = drawn[: len(rows)], drawn[len(rows) :]
        if count:
            current = state.values(self.name, rows[informed])
            still_allowed = self.guard.allows(state, rows[informed], current)
            candidates[:count] = np.where(still_allowed, current, candidates[:count])
            view = self.guard.view(state, rows[repeated], candidates)
            scores = outcome.log_likelihoods(view, fitted)
            scores -= np.log(rng.standard_exponential(len(scores)))
            scores[np.isnan(candidates)] = -np.inf
            chosen = scores.reshape(-1, count).argmax(axis=0)
            values[informed] = candidates[chosen * count + np.arange(count)]
        return values
