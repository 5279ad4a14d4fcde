"""Draws that are compatible with outcome models (Bartlett, Seaman, White and Carpenter, 2015).

A covariate's candidates come from a model without the outcomes, and are resampled by the outcomes'
likelihood. An outcome itself gets its model's prediction as one more predictor.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.state import State
from df_impute._imputation.outcome_models.model_design import MovingTerms
from df_impute._imputation.outcome_models.outcome_model import ModelDraw, OutcomeModel
from df_impute._imputation.outcome_models.own_prediction import OwnPrediction
from df_impute._imputation.outcome_models.responses import has_value
from df_impute._imputation.plan.feature_layout import FeatureLayout

_IMPOSSIBLE = -1e9  # for a term that is undefined, which favours no candidate
_Shared = TypeVar("_Shared")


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
    """How outcome models bear on some cells of one column.

    Attributes
    ----------
    judges : the models whose likelihood chooses among candidates. Each conditions on the outcomes
        of those after it, so their product is a joint likelihood.
    own : the model of which this column is the outcome.
    leaders : the columns that were drawn just before it, and without regard to its old draws.
    resamples : whether later sweeps choose among candidates. If not, no outcome was observed in
        these rows, and the judges' outcomes are merely kept from predicting.
    """

    name: str
    guard: Guard
    layout: FeatureLayout
    judges: tuple[OutcomeModel, ...]
    own: OutcomeModel | None
    leaders: tuple[str, ...] = ()
    resamples: bool = False

    @property
    def reads(self) -> set[str]:
        """The columns whose current values the draws depend on, beside the method's predictors."""
        # The current value is a candidate, so that every sweep can improve on the last.
        return {self.name} if self.resamples else set()

    def features(self, usable: Mask, later: bool) -> Mask:
        """The features for the column's method, in the first sweep or in `later` ones.

        The first sweep has the outcomes as predictors, which gives a good start.
        """
        usable = usable.copy()
        for model in self.judges if later else ():
            usable &= ~hidden_features(self.layout, model.hidden, model.follows_persons)
        usable[-1] |= self.own is not None  # the spare feature
        return usable

    def later_donors(self, donors: Mask) -> Mask:
        """Without the outcome as a predictor, only all rows give a covariate's distribution."""
        if not self.resamples:
            return donors
        asked = self.layout.teaching(~self.layout.table[self.name].skipped)
        if units := self.layout.unit_of(self.name):
            rows = np.flatnonzero(asked)
            asked = np.zeros_like(asked)
            asked[rows[np.unique(units.of_row[rows], return_index=True)[1]]] = True
        elif panel := self.layout.schema.panel:
            # Keep to the donors' waves. Rows of missed waves hold nothing but earlier draws.
            waves = self.layout.table[panel[1]].values
            informed = np.any([model.answered for model in self.judges], axis=0)
            asked = donors | (asked & informed & np.isin(waves, np.unique(waves[donors])))
        return asked

    def draw(self, visit: Visit) -> Floats:
        """One value for each draw."""
        if self.own is not None:
            self._predict(visit, self.own)
        n_draws = int(visit.draw_of_row.max()) + 1
        if not self.resamples or visit.is_first:
            return visit.propose(np.arange(n_draws))

        candidates = visit.propose(
            np.tile(np.arange(n_draws), tuning.RESAMPLED_CANDIDATES)
        ).reshape(-1, n_draws)
        # With the current value among the candidates, resampling leaves the posterior exact.
        current = visit.state.values(self.name, visit.rows)
        kept = self.guard.allows(visit.state, visit.rows, current)
        for leader in self.leaders:  # once that is drawn anew, the old value no longer fits it
            kept &= ~self.layout.table[leader].missing[visit.rows]
        kept = np.bincount(visit.draw_of_row, ~kept)[visit.draw_of_row] == 0
        candidates[0, visit.draw_of_row[kept]] = current[kept]

        # The largest of log-likelihood plus Gumbel noise is a draw in proportion to likelihood.
        scores = -np.log(visit.rng.standard_exponential(candidates.shape))
        for place in range(len(self.judges)):
            scores += self._log_likelihoods(visit, place, candidates)
        scores[np.isnan(candidates)] = -np.inf
        return np.asarray(candidates[scores.argmax(axis=0), np.arange(n_draws)])

    @cached_property
    def _moving(self) -> list[MovingTerms]:
        return [MovingTerms(model.design, self.guard.affected) for model in self.judges]

    def _log_likelihoods(self, visit: Visit, place: int, candidates: Floats) -> Floats:
        """(candidates, draws) under one of the judges."""
        state, model, moving = visit.state, self.judges[place], self._moving[place]
        # A missing outcome of the first model is drawn next, so its old value need not hold the
        # covariates back. The other outcomes are terms of the first model, and must keep in step.
        completed = place > 0
        of_units = self.layout.unit_of(self.name) is not None
        make = partial(model.draw, state, visit.rng, completed)
        # A unit's covariate is drawn whatever its effects are. That needs their uncertainty under
        # the current values, and leaves the drawn effects out of date.
        drawn = self._shared(visit, model, make, alone=of_units)
        telling = has_value(drawn.y[:, visit.rows])
        telling &= completed | model.answered[visit.rows]
        rows, draw_of_row = visit.rows[telling], visit.draw_of_row[telling]
        scores = np.zeros(candidates.shape)
        if not len(rows) or not len(moving.places):
            return scores

        fixed = drawn.terms(state, rows)
        fixed[moving.places] = 0.0
        repeated = np.tile(rows, tuning.RESAMPLED_CANDIDATES)
        view = self.guard.view(state, repeated, candidates[:, draw_of_row].ravel())
        with np.errstate(all="ignore"):
            changed = drawn.standardised(moving.values(view), moving.places)
            changed = changed.reshape(-1, tuning.RESAMPLED_CANDIDATES, len(rows)).swapaxes(0, 1)
            predictors = drawn.predictor(fixed, rows) + drawn.predictor(
                changed, rows, moving.places
            )
            if of_units:
                varying = fixed[model.varying]
                found = _of_units(drawn, predictors, varying, rows, draw_of_row, len(scores[0]))
                return np.fmax(found, _IMPOSSIBLE)
            found = drawn.log_likelihoods(predictors.ravel(), repeated)
        scores[:, draw_of_row] = np.fmax(found, _IMPOSSIBLE).reshape(
            tuning.RESAMPLED_CANDIDATES, -1
        )
        return scores

    def _predict(self, visit: Visit, model: OutcomeModel) -> None:
        """Put the model's prediction into the spare feature."""
        state = visit.state
        # The draw must know the values of all who will donate, or the prediction would fit some
        # of them better than others.
        completed = not visit.is_first and (self.resamples or model.follows_persons)
        make = partial(OwnPrediction, model, state, visit.rng, completed)
        values = self._shared(visit, (model, visit.is_first), make).values(state)
        spare = len(state.features.binnings) - 1
        state.features.update(spare, slice(None), (values - values.mean()) / (values.std() or 1))

    def _shared(
        self, visit: Visit, key: Hashable, make: Callable[[], _Shared], alone: bool = False
    ) -> _Shared:
        """One draw of a model serves a whole sweep, which ends when a sampler comes again.

        With `alone`, the draw is a fresh one, and so will the next sampler's be.
        """
        held = visit.memory.setdefault("outcome models", {})
        value, served = held.get(key, (None, set()))
        if self in served:
            value, served = None, set()
        if value is None or alone:
            value = make()
        held[key] = (None if alone else value, served | {self})
        return cast(_Shared, value)


def hidden_features(layout: FeatureLayout, hidden: set[str], follows_persons: bool) -> Mask:
    """The features that neither an outcome model nor its covariates' models may see.

    The outcome in other waves is given to both, unless random effects of persons stand for it.
    """
    features = layout.mask(hidden)
    for name in () if follows_persons else hidden:
        features &= ~layout.context_of(name)
    return features


def _of_units(
    drawn: ModelDraw, predictors: Floats, varying: Floats, rows: Ints, unit: Ints, n_units: int
) -> Floats:
    """(candidates, units): the likelihood of all rows of a unit, whatever its random effects are.

    Given its intercept, a unit's rows would pin a covariate of the unit to its current value.

    Parameters
    ----------
    predictors : (candidates, rows) with the drawn effects.
    varying : (q, rows) the terms that have effects.
    unit : (rows,) numbered among the units that are being drawn.
    """
    model, mixed = drawn.model, drawn.mixed
    assert mixed is not None and model.units is not None  # noqa: PT018
    # The first candidate is the current value. A row with an undefined term says nothing.
    defined = np.isfinite(predictors[0])
    y, weights = model.response.linearised(drawn.y[0, rows], np.where(defined, predictors[0], 0))
    weights = weights * defined / mixed.variance
    varying = np.where(defined, varying, 0)
    effects = np.vecdot(mixed.effects[model.units.of_row[rows]], varying.T)
    residuals = np.where(defined, y - predictors + effects, 0)

    def by_unit(values: Floats) -> Floats:
        return np.array([np.bincount(unit, each, n_units) for each in values])

    pulls = np.array([by_unit(weights * residuals * term) for term in varying])
    uncertainty = np.zeros((n_units, len(varying), len(varying)))
    uncertainty[unit] = mixed.uncertainty[model.units.of_row[rows]]
    absorbed = np.einsum("acu,uab,bcu->cu", pulls, uncertainty, pulls)
    return np.asarray((absorbed - by_unit(weights * residuals**2)) / 2)
