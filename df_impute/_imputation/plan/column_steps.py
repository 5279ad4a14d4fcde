"""Split one column's holes into steps, and give each its donors and predictors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.chain.avoidance import Avoidance
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.joint_parts import JointParts
from df_impute._imputation.chain.steps import Phase, Step, StepModel
from df_impute._imputation.methods.default.auto import auto
from df_impute._imputation.methods.donors import any_donor
from df_impute._imputation.methods.task import MAX_TERMS, Method, Target, Task
from df_impute._imputation.outcome_models.model_set import OutcomeModels
from df_impute._imputation.outcome_models.sampler import CompatibleSampler
from df_impute._imputation.plan.far_recipients import FarRecipients
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.plan.follow_ups import undeclared_follow_ups
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.plan.near_copies import Recode
from df_impute._imputation.plan.nesting import Units
from df_impute._imputation.plan.visit_order import blocks


@dataclass
class ColumnSteps:
    """Iterates over the steps of one column.

    The holes are split into stages that are drawn in turn, then by the donors and features that
    suit them, and last into blocks by the linked columns that are missing with them.

    Attributes
    ----------
    pending : the columns that a sweep visits after this one.
    joint : draws the rows in which the column is a part of a known total.
    """

    target: Target
    method: Method
    pending: set[str]
    layout: FeatureLayout
    links: Links
    outcomes: OutcomeModels
    far: FarRecipients
    joint: JointParts | None

    def __post_init__(self) -> None:
        self.column = self.target.column
        self.name = self.column.name
        self.questionnaire = self.links.questionnaire
        self.table = self.layout.table
        self.units: Units | None = self.layout.unit_of(self.name)

    def __iter__(self) -> Iterator[Step]:
        for holes, donors in self._stages():
            for cells, own_context in self._by_later_answers(holes):
                for rows, alike, follow_ups in self._by_follow_ups(cells, donors):
                    for part, misleading in self._by_far_values(rows, alike):
                        usable = self._usable({self.name, *follow_ups, *misleading}, own_context)
                        yield from self._merged(list(self._blocks(part, alike, usable)))

    def _by_far_values(self, rows: Ints, donors: Mask) -> Iterator[tuple[Ints, list[str]]]:
        """Split cells by the predictors in which they lie far from every donor."""
        far = [] if self.units else self.far.of(rows, donors, self.name)
        for part, which in blocks(rows, [marked for _, marked in far]):
            yield part, [far[i][0] for i in which]

    def _blocks(self, cells: Ints, donors: Mask, usable: Mask) -> Iterator[Step]:
        """A step for each pattern of holes in the partners that are still to be drawn."""
        name = self.name
        links = self.links
        unfilled = links.copies.keys() - set(self.layout.roles.drawn)
        waiting = (self.pending | unfilled).difference(self.questionnaire.followers(name))
        later = [other for other in links.partners[name] if other in waiting and not self.units]
        holes = [self.table[other].missing & ~self.table[other].bracketed for other in later]
        recodes = [(other, r) for other in links.copies[name] if (r := links.recode(name, other))]

        for rows, which in blocks(cells, holes):
            # Partners that are missing too will follow this draw, so they must not predict it.
            guard = Guard(self.questionnaire, name, rows, [later[i] for i in which], recodes)
            settled = usable & ~self.layout.mask(guard.unsettled)
            for part, sampler in self.outcomes.samplers(name, rows, guard):
                yield Step(
                    self.target,
                    part,
                    self._models(part, donors, settled, sampler),
                    guard,
                    units=self.units,
                    known=self._known(settled),
                    sampler=sampler,
                    avoidance=self._avoidance(guard),
                    joint=self.joint,
                    carried=self._carried,
                )

    def _merged(self, steps: list[Step]) -> list[Step]:
        """After the first sweep, a block of a few cells joins the last step and saves a fit.

        They start from a proper draw, and so few cannot move an estimate by mixing slowly.
        """
        *others, last = steps
        has_followers = len(last.guard.affected) > 1
        has_parents = self.name in self.layout.schema.parents
        if last.guard.rules or has_followers or has_parents or last.sampler:
            return steps
        few = [
            step
            for step in others
            if len(step.rows) <= tuning.FEW_CELLS and step.guard.unsettled > last.guard.unsettled
        ]
        if not few:
            return steps
        rows = np.concatenate([step.rows for step in (last, *few)])
        others = [replace(step, later_rows=rows[:0]) if step in few else step for step in others]
        return [*others, replace(last, later_rows=rows)]

    def _by_follow_ups(self, rows: Ints, donors: Mask) -> list[tuple[Ints, Mask, set[str]]]:
        """Split cells by whether they answered a follow-up whose filter was not declared.

        Those who did take donors who did too. For the others, the follow-ups must not predict.
        """
        follow_ups = undeclared_follow_ups(self.target, self.questionnaire)
        if not follow_ups:
            return [(rows, donors, set())]
        answered = np.any([self.table[name].answered for name in follow_ups], axis=0)
        alike = donors & answered
        if np.count_nonzero(alike) < tuning.ENOUGH_DONORS:
            alike = donors
        misleading = {*follow_ups, *self.questionnaire.descendants(follow_ups)}
        parts = [
            (rows[answered[rows]], alike, set[str]()),
            (rows[~answered[rows]], donors, misleading),
        ]
        return [part for part in parts if len(part[0])]

    def _by_later_answers(self, rows: Ints) -> list[tuple[Ints, Mask]]:
        """Split cells by the features of their own column that may predict them.

        After a person's last answer, their later waves are only earlier draws, which would hold
        this one in place. So those cells follow from the past alone.
        """
        layout = self.layout
        waves = layout.waves
        context = layout.context_of(self.name) & ~layout.redundant
        if waves is None or self.units:
            return [(rows, context)]
        if waves.count == 2 and (waves.next[rows] < 0).all():  # the other wave is the past
            return [(rows, context)]
        returns = self._answers_later[rows]
        parts = [(rows[returns], context), (rows[~returns], layout.past_of(self.name))]
        return [part for part in parts if len(part[0])]

    @cached_property
    def _answers_later(self) -> Mask:
        assert self.layout.waves is not None
        return self.layout.waves.has_later(self.column.answered)

    def _stages(self) -> Iterator[tuple[Ints, Mask]]:
        """Sets of cells that are drawn one after another, each with its donors."""
        column = self.column
        teaches = self.target.teaches
        if self.units:
            # A unit has one value, so it donates once, however many rows it has.
            observed = np.flatnonzero(teaches)
            _, first_of_unit = np.unique(self.units.of_row[observed], return_index=True)
            one_each = np.zeros(len(teaches), dtype=bool)
            one_each[observed[first_of_unit]] = True
            yield np.flatnonzero(column.missing), one_each
            return

        stages = [(column.missing, teaches)]
        if column.bracketed.any():
            # Those who gave a bracket donate in turn, or their brackets would be drawn too rarely.
            informed = teaches | self.layout.teaching(column.bracketed)
            stages = [
                (column.missing & column.bracketed, teaches),
                (column.missing & ~column.bracketed, informed),
            ]
        for holes, donors in stages:
            for cells, own in self._by_wave(holes, donors):
                if cells.any():
                    yield np.flatnonzero(cells), own

    def _by_wave(self, holes: Mask, donors: Mask) -> Iterator[tuple[Mask, Mask]]:
        """Waves go in turn: drawn at once, a person's holes would not learn of each other."""
        if not (panel := self.layout.schema.panel):
            yield holes, donors
            return
        waves = self.table[panel[1]]
        in_use = ~self.layout.redundant[self.layout.design.sources]
        n_terms = min(int(in_use.sum()), MAX_TERMS)
        needed = tuning.ENOUGH_DONORS
        if len(waves.support) > 2:
            needed = max(needed, tuning.WAVE_DONORS_PER_TERM * n_terms)
        # The first wave has no past, so it shares no model with the later ones if it can help it.
        in_first = waves.values == waves.support[0]
        for wave in waves.support:
            inside = waves.values == wave
            alike = donors & (inside if wave == waves.support[0] else ~in_first)
            if np.count_nonzero(donors & inside) >= needed:
                alike = donors & inside
            is_enough = np.count_nonzero(alike) >= tuning.ENOUGH_DONORS
            yield holes & inside, alike if is_enough else donors

    def _usable(self, misleading: set[str], own_context: Mask) -> Mask:
        """The features that may predict the column."""
        layout = self.layout
        others = layout.mask(layout.allowed_predictors(self.name) - misleading)
        if self.units:
            return others & layout.constant_in(self.units)
        return (others & ~layout.redundant) | own_context

    def _avoidance(self, guard: Guard) -> Avoidance | None:
        allowed = self.layout.allowed_predictors(self.name) - guard.unsettled
        pairs = [pair for pair in self.links.never_meet[self.name] if pair.second.name in allowed]
        places = [self.layout.place[pair.second.name] for pair in pairs]
        return Avoidance(pairs, places) if pairs else None

    @cached_property
    def _carried(self) -> Floats | None:
        """A random start would break up a person's history, which sweeps mend only slowly."""
        waves = self.layout.waves
        if waves is None:
            return None
        trend = waves.trend(self.column)
        answers = np.where(self.column.observed, self.column.values, np.nan)
        carried = waves.carried(answers - trend) + trend
        return np.clip(carried, *self.target.ends) if trend.any() else carried

    def _models(
        self, rows: Ints, donors: Mask, usable: Mask, sampler: CompatibleSampler | None
    ) -> dict[Phase, StepModel]:
        """The models for these rows: of the start, of the first sweep, and of later ones."""
        layout = self.layout
        method = self.method
        if sampler:
            usable = sampler.features(usable, later=False)
        later = first = StepModel(method, donors, layout.predictors(usable))

        # Random starting values would blur the first sweep's models, so these keep clear of them.
        unknown = [
            n for n in self.pending if 2 * np.count_nonzero(self.table[n].missing[rows]) > len(rows)
        ]
        if unknown:
            first = first._replace(predictors=layout.predictors(usable & ~layout.mask(unknown)))
        # Nor do they learn from rows in which a near-copy still holds its starting value.
        for copy in self.links.copies[self.name]:
            clean = first.donors & ~self.table[copy].missing
            if copy in self.pending.difference(unknown) and clean.sum() >= tuning.ENOUGH_DONORS:
                first = first._replace(donors=clean)

        # The start is any donor's value, unless the method asks to predict it from filled columns.
        start = later._replace(method=any_donor)
        if getattr(method, "start", None) == "tree":
            filled = usable & ~layout.mask([self.name, *self.pending])
            start = later._replace(predictors=layout.predictors(filled))

        if sampler:
            predictors = layout.predictors(sampler.features(usable, later=True))
            later = StepModel(method, sampler.later_donors(donors), predictors)
        if method is auto:
            same = first is later
            later = self._screened(later, rows)
            first = later if same else self._screened(first, rows)
        return {"start": start, "first": first, "later": later}

    def _screened(self, model: StepModel, rows: Ints) -> StepModel:
        """Choose among the terms of a wide frame once, and not in every sweep of every chain."""
        donors = np.flatnonzero(model.donors & self.target.teaches)
        n_terms = len(model.predictors.design.terms) - 1  # without the constant
        if n_terms <= MAX_TERMS or len(donors) < tuning.ENOUGH_DONORS:
            return model
        y = self.column.values[donors]
        rng = np.random.default_rng(0)  # a plan does not depend on the run's seed
        task = Task(self.target, y, donors, rows, self.layout.observed, model.predictors, rng)
        return model._replace(predictors=task.screened())

    def _known(self, usable: Mask) -> Floats | Recode | None:
        """What needs no model: each row's unit's observed value, or a usable column's recode."""
        if self.units:
            return self.units.shared(np.where(self.column.observed, self.column.values, np.nan))
        return next((r for r in self._sources if usable[self.layout.place[r.source]]), None)

    @cached_property
    def _sources(self) -> list[Recode]:
        """The recodes that give this column from one of its near-copies."""
        found = (self.links.recode(other, self.name) for other in self.links.copies[self.name])
        return [recode for recode in found if recode]
