"""Decide once, for all chains, which cells are drawn in what order and from which predictors."""

from functools import cached_property, reduce

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._imputation import tuning
from df_impute._imputation.chain.steps import Step
from df_impute._imputation.methods import registry
from df_impute._imputation.outcome_models.model_set import OutcomeModels
from df_impute._imputation.plan.changing_rows import changing_rows
from df_impute._imputation.plan.column_steps import ColumnSteps
from df_impute._imputation.plan.far_recipients import FarRecipients
from df_impute._imputation.plan.feature_layout import Feature, FeatureLayout
from df_impute._imputation.plan.joint_draws import plan_joint_draws
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.plan.roles import assign_roles
from df_impute._imputation.plan.visit_order import components, visiting_order
from df_impute._imputation.request import Request
from df_impute._numerics.binning import NO_FENCES
from df_impute._schema.questionnaire import Questionnaire


class Plan:
    """The steps of a sweep, and what the result will say about them.

    Attributes
    ----------
    rows : dict of str to int array
        The cells of each changing column that may differ between chains.
    order : list of str
        The drawn columns, as a sweep visits them.
    steps : list of Step
        In that order. A column has several if its holes need different donors or predictors.
    methods, predictors, notes : dict
        What the result reports for each column.
    """

    def __init__(self, questionnaire: Questionnaire, request: Request) -> None:
        self.questionnaire = questionnaire
        self.request = request
        self.table = questionnaire.resolved
        self.roles = roles = assign_roles(questionnaire, request)
        self.layout = layout = FeatureLayout(questionnaire, request, roles)
        self.links = links = Links(questionnaire, layout)
        self.notes = self._wild_notes() | links.notes() | self._unit_notes() | roles.notes
        self.outcomes = OutcomeModels(request, links)
        self.notes |= self.outcomes.notes
        self.targets = {name: layout.target(name) for name in roles.drawn}
        self.rows = {name: changing_rows(questionnaire, name) for name in roles.changing}
        self.order = visiting_order(roles.drawn, self._rank, links.partners, questionnaire)

        self.steps: list[Step] = []
        self.methods: dict[str, str] = {}
        self.predictors: dict[str, list[str]] = {}
        far = FarRecipients(layout)
        joint = plan_joint_draws(request, links, self.targets)
        for name, parts in joint.items():
            self.notes[name] = f"drawn with the other parts of {parts.total.name or 'one answer'}"

        for place, name in enumerate(self.order):
            target = self.targets[name]
            pending = set(self.order[place + 1 :])
            self.methods[name], method = registry.choose(request.method_for(name), target)
            steps = list(
                ColumnSteps(
                    target, method, pending, layout, links, self.outcomes, far, joint.get(name)
                )
            )
            labels = (feature.label for step in steps for feature in self._features(step))
            self.predictors[name] = list(dict.fromkeys(labels))
            self.steps += steps

        for name in roles.changing:
            if formula := questionnaire.formulas.get(name):
                self.methods[name] = "derived"
                self.predictors[name] = list(formula.names)

    @cached_property
    def components(self) -> list[list[str]]:
        """Sets of changing columns that filters and rules tie together."""
        parents = self.questionnaire.schema.parents
        ties = [(name, *parents[name]) for name in self.roles.changing if name in parents]
        ties += [rule.names for rule in self.questionnaire.rules]
        ties += [(name,) for name in self.roles.drawn if self.table[name].low is not None]
        return components(ties, self.roles.changing)

    @cached_property
    def component_rows(self) -> list[Ints]:
        """For each of the `components`, the rows in which any of its columns may change."""
        return [reduce(np.union1d, (self.rows[n] for n in names)) for names in self.components]

    @cached_property
    def repeats(self) -> list[bool]:
        """For each step, whether a later sweep can change its distribution."""
        questionnaire = self.questionnaire
        reads = [self._reads(step) for step in self.steps]

        # The place of the last step that can change each column, directly or through a parent.
        last = {step.name: place for place, step in enumerate(self.steps)}
        for name in questionnaire.descendants(self.roles.drawn):
            last[name] = max(last.get(n, -1) for n in questionnaire.schema.with_ancestors([name]))

        # A column moves if a rule ties it to another, or if it reads one that changes after it.
        moving = {
            name for rule in questionnaire.rules if len(rule.names) > 1 for name in rule.names
        }
        moving &= last.keys()
        blocks = [(name, *others) for name, others in self.links.partners.items()]
        groups = components([*self.components, *blocks], self.roles.changing)
        n_moving = -1
        while len(moving) > n_moving:
            n_moving = len(moving)
            for place, (step, read) in enumerate(zip(self.steps, reads, strict=True)):
                if step.name in moving:
                    moving.update(questionnaire.followers(step.name))
                elif not moving.isdisjoint(read) or any(last.get(n, -1) >= place for n in read):
                    moving.update((step.name, *questionnaire.followers(step.name)))
            # What is drawn with a moving column moves too, and then so do its readers.
            for group in groups:
                if moving.intersection(group):
                    moving.update(group)
        return [step.name in moving for step in self.steps]

    @cached_property
    def sweeps(self) -> int:
        """A default number of sweeps. The more is missing, the slower a chain forgets its start."""
        redrawn = {
            step.target.column
            for step, again in zip(self.steps, self.repeats, strict=True)
            if again
        }
        slow = any(c.missing.sum() > tuning.MUCH_MISSING * (~c.skipped).sum() for c in redrawn)
        return 2 * tuning.SWEEPS if slow or self.outcomes.mixes_slowly else tuning.SWEEPS

    def _features(self, step: Step) -> list[Feature]:
        """What predicts a step in later sweeps, less the spare feature of the outcome models."""
        features = self.layout.list
        places = sorted(step.models["later"].predictors.all.tolist())
        return [features[place] for place in places if place < len(features)]

    def _reads(self, step: Step) -> set[str]:
        """The columns whose current values a step's draws depend on."""
        names = {feature.source for feature in self._features(step)} | step.guard.names
        names.update(self.questionnaire.schema.parents.get(step.name, ()))
        return names | step.sampler.reads if step.sampler else names

    def _wild_notes(self) -> dict[str, str]:
        note = "has wild values, which its models and those of others saw just past the rest"
        return {own.source: note for own in self.layout.list if own.binning.fences != NO_FENCES}

    def _unit_notes(self) -> dict[str, str]:
        units = {name: self.layout.unit_of(name) for name in self.roles.drawn}
        return {name: f"one value for each {unit.name!r}" for name, unit in units.items() if unit}

    def _rank(self, name: str) -> tuple[int, int, int]:
        """Fewest holes first. An analysis model's covariates come last, and then its outcome."""
        stage = self.outcomes.stage(name)
        return stage, len(self.rows[name]), -len(self.targets[name].support)
