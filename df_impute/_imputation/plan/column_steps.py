"""Split one column's holes into steps, and give each its donors and predictors."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.steps import Phase, Step, StepModel
from df_impute._imputation.methods.donors import any_donor
from df_impute._imputation.methods.task import Method, Target
from df_impute._imputation.outcome_models.model_set import OutcomeModels
from df_impute._imputation.outcome_models.sampler import CompatibleSampler
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.plan.follow_ups import undeclared_follow_ups
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.plan.near_copies import Recode
from df_impute._imputation.plan.nesting import Units
from df_impute._imputation.plan.visit_order import blocks
from df_impute._imputation.request import Request

_ENOUGH_DONORS = 50
_FEW_ZEROS = 5
_FEW_CELLS = 4


@dataclass
class ColumnSteps:
    """`pending` holds the columns that a sweep visits after this one."""

    target: Target
    method: Method
    pending: set[str]
    request: Request
    layout: FeatureLayout
    links: Links
    outcomes: OutcomeModels

    def __post_init__(self) -> None:
        self.column, self.name = self.target.column, self.target.column.name
        self.questionnaire, self.table = self.links.questionnaire, self.layout.table
        self.units: Units | None = self.layout.unit_of(self.name)
        self.unfilled = self.links.copies.keys() - set(self.layout.roles.drawn)

    def __iter__(self) -> Iterator[Step]:
        name, links = self.name, self.links
        waiting = (self.pending | self.unfilled).difference(self.questionnaire.followers(name))
        later = [other for other in links.partners[name] if other in waiting and not self.units]
        holes = [self.table[other].missing & ~self.table[other].bracketed for other in later]
        recodes = [(other, r) for other in links.copies[name] if (r := links.recode(name, other))]
        parts = (
            (rows, skipped | zeros, donors)
            for holes, donors in self._parts()
            for cells, skipped in self._by_follow_ups(holes)
            for rows, zeros in self._by_zeros(cells, donors)
        )
        for cells, misleading, donors in parts:
            steps = []
            for rows, which in blocks(cells, holes):
                guard = Guard(self.questionnaire, name, rows, [later[i] for i in which], recodes)
                for part, sampler in self.outcomes.samplers(name, rows, guard):
                    usable = self._usable(guard.unsettled | misleading, part, donors)
                    models = self._models(part, donors, usable, sampler)
                    known = self._known(usable)
                    steps.append(Step(self.target, part, models, guard, self.units, known, sampler))
            yield from self._merged(steps)

    def _merged(self, steps: list[Step]) -> list[Step]:
        """After the first sweep, a block of a few cells joins the last step and saves a fit.

        They start from a proper draw, and so few cannot move an estimate by mixing slowly.
        """
        *others, last = steps
        if (
            last.guard.rules
            or len(last.guard.affected) > 1
            or self.name in self.layout.schema.parents
        ):
            return steps
        few = [
            step
            for step in others
            if len(step.rows) <= _FEW_CELLS and step.guard.unsettled > last.guard.unsettled
        ]
        rows = np.concatenate([step.rows for step in (last, *few)])
        others = [replace(step, later_rows=rows[:0]) if step in few else step for step in others]
        return [*others, replace(last, later_rows=rows)] if few and not last.sampler else steps

    def _by_follow_ups(self, rows: Ints) -> list[tuple[Ints, set[str]]]:
        """Set apart the rows that answered no follow-up, where these must not predict."""
        follow_ups = undeclared_follow_ups(self.target, self.questionnaire)
        if not follow_ups:
            return [(rows, set())]
        answered = np.any([self.table[name].answered[rows] for name in follow_ups], axis=0)
        misleading = {*follow_ups, *self.questionnaire.descendants(follow_ups)}
        parts = [(rows[answered], set[str]()), (rows[~answered], misleading)]
        return [part for part in parts if len(part[0])]

    def _by_zeros(self, rows: Ints, donors: Mask) -> list[tuple[Ints, set[str]]]:
        """Set apart the rows with a zero that no donor has, and name the columns that hold it.

        An examination weight is nearly the interview weight, but zero for those who missed the
        examination. Donors cannot tell the two slopes apart, which matters only in those rows.
        """
        apart, unmatched = np.zeros(len(donors), dtype=bool), set()
        for name, zeros in self.layout.zeros.items() if not self.units else ():
            holes = np.count_nonzero(self.column.missing[zeros])
            lacking = np.count_nonzero(donors[zeros]) < min(_FEW_ZEROS, holes / 20)
            if holes >= _FEW_ZEROS and lacking and self.layout.has_twin(name):
                apart[zeros] = True
                unmatched.add(name)
        parts = [(rows[~apart[rows]], set[str]()), (rows[apart[rows]], unmatched)]
        return [part for part in parts if len(part[0])]

    def _parts(self) -> Iterator[tuple[Ints, Mask]]:
        """Sets of cells that are drawn one after another, each with its donors."""
        column, teaches = self.column, self.target.teaches
        if self.units:
            observed, one_each = np.flatnonzero(teaches), np.zeros(len(teaches), dtype=bool)
            one_each[observed[np.unique(self.units.of_row[observed], return_index=True)[1]]] = True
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
        for wave in waves.support:
            own = donors & (inside := waves.values == wave)
            yield holes & inside, own if np.count_nonzero(own) >= _ENOUGH_DONORS else donors

    def _usable(self, unsettled: set[str], rows: Ints, donors: Mask) -> Mask:
        """The features that may predict the column in these rows."""
        layout, predicting = self.layout, self.layout.roles.predicting
        names = set(predicting).intersection(self.request.predictors.get(self.name, predicting))
        for other in names & self.unfilled:
            # A column that stays empty for the recipients, but not for donors, only misleads.
            holes = self.table[other].missing
            if holes[rows].mean() > 0.5 and holes[donors].sum() < 0.02 * donors.sum():
                names.remove(other)
        usable = layout.mask(names - unsettled - {self.name}) | layout.context_of(self.name)
        if self.units:
            return usable & layout.constant_in(self.units)
        return usable & ~layout.redundant

    def _models(
        self, rows: Ints, donors: Mask, usable: Mask, sampler: CompatibleSampler | None
    ) -> dict[Phase, StepModel]:
        layout, method = self.layout, self.method
        if sampler:
            usable = sampler.features(usable, later=False)
        later = first = StepModel(method, donors, layout.predictors(usable))

        # Random starting values would blur the first sweep's models, so these keep clear of them.
        unknown = [
            n for n in self.pending if 2 * np.count_nonzero(self.table[n].missing[rows]) > len(rows)
        ]
        if unknown:
            first = first._replace(predictors=layout.predictors(usable & ~layout.mask(unknown)))
        for copy in self.links.copies[self.name]:
            clean = first.donors & ~self.table[copy].missing
            if copy in self.pending.difference(unknown) and clean.sum() >= _ENOUGH_DONORS:
                first = first._replace(donors=clean)

        start = later._replace(method=any_donor)
        if getattr(method, "start", None) == "tree":
            filled = usable & ~layout.mask([self.name, *self.pending])
            start = later._replace(predictors=layout.predictors(filled))
        if sampler:
            predictors = layout.predictors(sampler.features(usable, later=True))
            later = StepModel(method, sampler.later_donors(donors), predictors)
        return {"start": start, "first": first, "later": later}

    def _known(self, usable: Mask) -> Floats | Recode | None:
        if self.units:
            return self.units.shared(np.where(self.column.observed, self.column.values, np.nan))
        return next((r for r in self._sources if usable[self.layout.place[r.source]]), None)

    @cached_property
    def _sources(self) -> list[Recode]:
        found = (self.links.recode(other, self.name) for other in self.links.copies[self.name])
        return [recode for recode in found if recode]
