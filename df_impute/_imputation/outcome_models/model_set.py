"""The outcome models of a plan, and how they bear on each column."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.methods.task import MAX_TERMS
from df_impute._imputation.outcome_models.found_models import Discovery
from df_impute._imputation.outcome_models.kept_terms import PlanRecord
from df_impute._imputation.outcome_models.model_building import Blueprint, build, source_of
from df_impute._imputation.outcome_models.outcome_model import OutcomeModel
from df_impute._imputation.outcome_models.responses import has_value
from df_impute._imputation.outcome_models.sampler import CompatibleSampler, hidden_features
from df_impute._imputation.outcome_models.stated_models import stated_blueprints
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.request import Request
from df_impute._numerics.linear.term_selection import with_all_products
from df_impute._schema.three_valued_logic import YES
from df_impute.errors import SchemaError, few

# A model that only predicts leaves most of the work to the outcome's own method.
_TERMS_OF_A_PREDICTION = 12


class OutcomeModels:
    """All that the planner needs to know of outcome models.

    Attributes
    ----------
    models : each has the outcomes of the later ones among its terms, and not the reverse.
    notes : for the run's record, by column.
    record : the terms that the draws can have kept.
    """

    def __init__(self, request: Request, links: Links) -> None:
        self.request = request
        self.links = links
        self.layout = links.layout
        self.notes: dict[str, str] = {}
        self.models: list[OutcomeModel] = []
        self._own: dict[str, OutcomeModel] = {}

        stated = stated_blueprints(request.analysis, links)
        taken = {name for blueprint in stated for name in blueprint.restating(links)}
        discovery = Discovery(request, links, taken)
        self.record = PlanRecord(
            terms={}, tested=discovery.linear, all_products=self._with_all_products()
        )
        stated = [discovery.with_slopes(blueprint) for blueprint in stated]
        for blueprint in _in_order(stated, discovery.compatible, links):
            self._add(blueprint)
        for blueprint in discovery.predicting:
            [name] = blueprint.response.names
            if not self._judges(name):  # or the outcome's likelihood sees to its slopes
                usable = self._usable([name])
                self._own[name] = build(blueprint, links, usable, _TERMS_OF_A_PREDICTION)
                self.notes |= blueprint.note

    @cached_property
    def mixes_slowly(self) -> bool:
        """Whether the first sweep may end far from the models."""
        for model in self.models:
            covariates = model.covariates.intersection(self.layout.roles.drawn)
            if any(self.request.method_for(name) != "auto" for name in covariates):
                return True
            if model.is_linear or not covariates:  # then the first sweep is nearly right
                continue
            # It flattens products and random slopes in every row with a hole.
            holes = np.any([self.layout.table[name].missing for name in covariates], axis=0)
            if np.mean(holes) > tuning.MANY_ROWS_WITH_HOLES:
                return True
            y = model.response.read(self.links.questionnaire.known, self.layout.observed)
            rows = np.flatnonzero(self.layout.teaching(has_value(y)))
            scores = model.response.scores(y[:, rows])
            if any(_steers(scores, self.layout.table[name].missing[rows]) for name in covariates):
                return True
        return False

    def stage(self, name: str) -> int:
        """The other columns are visited first, then the covariates, and then the outcomes.

        A covariate's near-copies come after it, so that it leads their block.
        """
        if self._judges(name):
            return 1
        for place, model in enumerate(self.models):
            if name in model.hidden:
                return 2 + place
        return 2 * any(map(self._judges, self.links.copies.get(name, ())))

    def samplers(
        self, name: str, rows: Ints, guard: Guard
    ) -> Sequence[tuple[Ints, CompatibleSampler | None]]:
        """Split a column's cells. Where there is no likelihood, outcomes predict as usual."""
        units = self.layout.unit_of(name)
        own = None if units else self._own.get(name)
        plain = CompatibleSampler(name, guard, self.layout, (), own) if own else None
        judges = self._judges(name)
        pending = guard.unsettled - self.links.questionnaire.formulas.keys()
        for model in judges:
            # Only random effects make the rows of a unit independent, as their likelihood needs.
            is_pooled = units is not None and model.units is not units
            if is_pooled or pending & (model.design.reads | model.hidden):
                judges = ()
        if not judges:
            return [(rows, plain)]

        partners = [other for other in self.links.partners[name] if other not in guard.unsettled]
        leaders = (*partners, *self.layout.schema.with_ancestors([name])[1:])
        sampler = CompatibleSampler(name, guard, self.layout, judges, own, leaders, resamples=True)
        if units:
            return [(rows, sampler)]
        judged = np.all([self._defined(model, name)[rows] for model in judges], axis=0)
        if not any(len(model.design.stated) for model in judges):
            for partner in partners:  # the last of a block is all but determined by the others
                judged &= ~self.layout.table[partner].missing[rows]
        # In a missed wave there is nothing to be compatible with. The outcomes follow afterwards.
        silent = np.zeros(len(rows), dtype=bool)
        if self.layout.schema.panel:
            silent = ~np.any([model.answered[rows] for model in judges], axis=0)
        parts = [
            (rows[judged & ~silent], sampler),
            (rows[judged & silent], replace(sampler, resamples=False)),
            (rows[~judged], plain),
        ]
        return [part for part in parts if len(part[0])]

    def _add(self, blueprint: Blueprint) -> None:
        usable = self._usable(blueprint.covariates or ())
        for outer in self.models:
            usable &= ~hidden_features(self.layout, outer.hidden, outer.follows_persons)
        model = build(blueprint, self.links, usable)
        self.models.append(model)
        self.notes |= blueprint.note
        for name in model.response.names:
            self.record["terms"][name] = blueprint.nonlinear_terms(self.layout)
        # The default's index finds products by itself, but not random slopes.
        if blueprint.terms or len(model.varying) > 1:
            self._own |= dict.fromkeys(model.response.names, model)

    def _with_all_products(self) -> list[str]:
        """The columns that have donors enough for every product of two predictors."""
        layout = self.layout
        found = []
        for name in layout.roles.drawn if len(layout.design.terms) < MAX_TERMS else ():
            if self.request.method_for(name) == "auto":
                usable = self._usable([name]) & ~layout.mask([name]) & ~layout.redundant
                mains = layout.design.keep(usable[layout.design.sources]).terms
                if with_all_products(mains, int(layout.table[name].observed.sum())) is not mains:
                    found.append(name)
        return found

    def _usable(self, names: Sequence[str] | set[str]) -> Mask:
        """The features that may predict some of these columns, or any if none is drawn."""
        drawn = set(names).intersection(self.layout.roles.drawn)
        predicting = set(self.layout.roles.predicting)
        allowed = [self.layout.allowed_predictors(name) for name in drawn] or [predicting]
        return self.layout.mask(predicting & drawn.union(*allowed))

    def _judges(self, name: str) -> tuple[OutcomeModel, ...]:
        """The last model that has the column as a covariate, and all that condition on that one."""
        count = 0
        for place, model in enumerate(self.models):
            if name in model.hidden and name not in model.covariates:
                break
            allowed = self.request.predictors.get(name, model.response.names)
            if not model.design.stated and set(allowed).isdisjoint(model.response.names):
                break
            if name in model.covariates:
                count = place + 1
        return tuple(self.models[:count])

    def _defined(self, model: OutcomeModel, name: str) -> Mask:
        """The rows in which every stated covariate but this one is sure to have a value."""
        questionnaire = self.links.questionnaire
        defined = np.ones(len(model.answered), dtype=bool)
        others = model.covariates - {name} - questionnaire.formulas.keys()
        for other in others if len(model.design.stated) else ():
            values, asked, _ = questionnaire.known[other]
            defined &= ~np.isnan(values) | ((asked == YES) & (other in self.layout.roles.drawn))
        return defined


def _in_order(stated: list[Blueprint], found: list[Blueprint], links: Links) -> list[Blueprint]:
    """Each model before those whose outcomes it names. A found one that cannot be is dropped."""

    def named_by(blueprint: Blueprint, others: list[Blueprint]) -> bool:
        outcome = blueprint.restating(links)
        return any(outcome & _named(other, links) for other in others if other is not blueprint)

    waiting = [*stated, *found]
    ordered: list[Blueprint] = []
    while waiting:
        ready = next((each for each in waiting if not named_by(each, waiting)), None)
        if ready is not None:
            waiting.remove(ready)
            # Two near-copies would count the same evidence twice.
            taken = {name for each in ordered for name in each.restating(links)}
            if ready.is_stated or taken.isdisjoint(ready.restating(links)):
                ordered.append(ready)
        elif waiting[-1].is_stated:
            raise SchemaError(
                f"The outcomes {few([each.response.names[0] for each in waiting])} of analysis= "
                "are terms of each other, and no draws fit all such models. State one direction."
            )
        else:
            waiting.pop()
    return ordered


def _named(blueprint: Blueprint, links: Links) -> set[str]:
    """The columns in a model's own terms."""
    found = {name for term in blueprint.nonlinear_terms(links.layout) for name in term}
    found.update(source_of(links.layout, term) for term in blueprint.found_slopes)
    return found | (blueprint.covariates or set())


def _steers(y: Floats, holes: Mask) -> bool:
    """Whether the holes are clearly correlated with y."""
    share = holes.sum() / max(len(y), 1)
    centred = y - y.sum() / max(len(y), 1)
    spreads = np.sqrt(len(y) * share * (1 - share) * (centred @ centred))
    return bool(spreads > 0 and abs(centred @ holes) > tuning.STEERING_CORRELATION * spreads)
