"""Decide once, for all chains, which cells are drawn in what order and from which predictors."""

from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

import numpy as np

from df_impute.arrays import Ints, Mask
from df_impute.imputation.copies import Recode, near_copies
from df_impute.imputation.discovery import discover
from df_impute.imputation.guard import Guard
from df_impute.imputation.layout import Layout
from df_impute.imputation.methods import registry
from df_impute.imputation.methods.donors import any_donor
from df_impute.imputation.ordering import blocks, components, visiting_order
from df_impute.imputation.outcome import Outcome
from df_impute.imputation.request import Request
from df_impute.imputation.roles import assign_roles
from df_impute.imputation.steps import Model, Phase, Step
from df_impute.imputation.task import Method, Target
from df_impute.schema.questionnaire import Questionnaire

_ENOUGH_DONORS = 50


class Plan:
    """The steps of a sweep, and what the result will say about them.

    Attributes
    ----------
    rows : dict of str to int array
        The cells of each changing column that may differ between chains.
    reads : list of set of str
        For each step, the changing columns that its draws depend on.
    """

    def __init__(self, questionnaire: Questionnaire, request: Request) -> None:
        self.questionnaire, self.request = questionnaire, request
        self.table = questionnaire.resolved
        self.roles = roles = assign_roles(questionnaire, request)
        self.layout = layout = Layout(questionnaire, request, roles)
        self.notes = dict(roles.notes)
        self.outcome = self._outcome()
        self.targets = {name: layout.target(name) for name in roles.drawn}
        self.rows = {name: np.flatnonzero(self._may_change(name)) for name in roles.changing}
        self.copies = self._find_copies()
        self.links = self._links()
        self.order = visiting_order(roles.drawn, self._rank, self.links, questionnaire)
        self.methods: dict[str, str] = {}
        self.predictors: dict[str, list[str]] = {}
        self.reads: list[set[str]] = []
        self.steps = [step for name in self.order for step in self._steps(name)]
        for name, others in self.copies.items():
            if together := [other for other in others if other in self.links[name]]:
                self.notes.setdefault(
                    name, f"drawn as a block with its near-copy {', '.join(together)}"
                )
        for name in roles.changing:
            if name in questionnaire.formulas:
                self.methods[name], self.predictors[name] = (
                    "derived",
                    list(questionnaire.formulas[name].names),
                )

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
        return [
            np.unique(np.concatenate([self.rows[n] for n in names])) for names in self.components
        ]

    @cached_property
    def repeats(self) -> list[bool]:
        """For each step, whether a later sweep can change its distribution."""
        tied = {n for rule in self.questionnaire.rules if len(rule.names) > 1 for n in rule.names}
        last = {step.name: place for place, step in enumerate(self.steps)}
        for name in self.questionnaire.descendants(self.roles.drawn):
            last[name] = max(
                last.get(n, -1) for n in self.questionnaire.schema.with_ancestors([name])
            )
        moving = {
            step.name
            for place, (step, reads) in enumerate(zip(self.steps, self.reads, strict=True))
            if any(last.get(name, -1) >= place for name in reads) or step.name in tied
        }
        # Whatever reads a moving column moves too, and so does all that is drawn with one.
        ties = [*self.components, *((a, b) for a, others in self.links.items() for b in others)]
        for step, reads in zip(self.steps, self.reads, strict=True):
            if reads & moving or reads.intersection(self.questionnaire.descendants(moving)):
                moving.add(step.name)
        moving.update(
            n
            for group in components(ties, self.roles.changing)
            if moving.intersection(group)
            for n in group
        )
        return [step.name in moving for step in self.steps]

    @cached_property
    def sweeps(self) -> int:
        """A default number of sweeps. The more is missing, the slower a chain forgets its start."""
        columns = [
            step.target.column
            for step, again in zip(self.steps, self.repeats, strict=True)
            if again
        ]
        return 10 if any(c.missing.sum() > 0.35 * (~c.skipped).sum() for c in columns) else 5

    def _outcome(self) -> Outcome | None:
        request, analysis = self.request, self.request.analysis
        if analysis is None and request.method == "auto" and not request.predictors:
            analysis = discover(self.layout)
            if analysis is not None:
                terms = (
                    ":".join(n for factor in term for n in factor.names) for term in analysis.terms
                )
                note = f"its covariates were drawn to fit the terms found: {' + '.join(terms)}"
                self.notes[analysis.outcome.names[0]] = note
        return analysis and Outcome(analysis, self.questionnaire, self.layout)

    def _may_change(self, name: str) -> Mask:
        recorded, resolved = self.questionnaire.table[name], self.table[name]
        if name in self.questionnaire.formulas:
            parents = self.questionnaire.schema.with_ancestors([name])
            return np.logical_or.reduce([self.table[parent].missing for parent in parents])  # type: ignore[no-any-return]
        if name in self.questionnaire.skip_values:  # the reason for a skip may be drawn
            return ~recorded.observed
        return resolved.missing

    def _rank(self, name: str) -> tuple[int, int, int]:
        """Fewest holes first. A stated model's covariates and then its outcome come last, together."""
        outcome = self.outcome
        stage = 0 if not outcome else 2 * (name == outcome.name) + (name in outcome.covariates)
        return stage, len(self.rows[name]), -len(self.targets[name].support)

    def _find_copies(self) -> dict[str, list[str]]:
        names = [name for name in self.layout.place if self.table[name].missing.any()]
        names = [name for name in names if name not in self.questionnaire.formulas]
        found: dict[str, list[str]] = {name: [] for name in names}
        if len(names) > 1 and self.roles.drawn:
            features = self.layout.observed
            for a, b in near_copies(
                features, [self.layout.place[n] for n in names], self.request.teaches
            ):
                found[names[a]].append(names[b])
                found[names[b]].append(names[a])
        return found

    def _links(self) -> dict[str, list[str]]:
        """The columns that each must be drawn with, where they are missing together."""
        links: dict[str, list[str]] = {name: [] for name in self.copies}
        for name, others in self.copies.items():
            for other in others:
                holes, other_holes = self.table[name].missing, self.table[other].missing
                fewest = min(np.count_nonzero(holes), np.count_nonzero(other_holes))
                if np.count_nonzero(holes & other_holes) > 0.02 * fewest:
                    links[name].append(other)
        formulas = self.questionnaire.formulas
        tied = [rule.names for rule in self.questionnaire.rules]
        tied += [
            (n,)
            for n in formulas
            if self.questionnaire.table[n].observed[self.rows.get(n, [])].any()
        ]
        for names in tied:
            inputs = list(names)
            for name in inputs:
                inputs += [
                    n for n in (formulas[name].names if name in formulas else ()) if n not in inputs
                ]
            for a, b in combinations([name for name in inputs if name in self.targets], 2):
                links[a].append(b)
                links[b].append(a)
        return {name: list(dict.fromkeys(others)) for name, others in links.items()}

    def _steps(self, name: str) -> Iterator[Step]:
        layout, target, column = self.layout, self.targets[name], self.table[name]
        chosen = registry.choose(self.request.method_for(name), target)
        self.methods[name] = chosen.name
        pending = set(self.order[self.order.index(name) + 1 :])
        waiting = pending | (self.copies.keys() - self.targets.keys())
        followers = self.questionnaire.followers(name)
        later = [other for other in self.links[name] if other in waiting and other not in followers]
        holes = [self.table[other].missing & ~self.table[other].bracketed for other in later]
        units, labels = layout.unit_of(name), dict[str, None]()
        recodes = [(o, r) for o in self.copies[name] if (r := self._recode(name, o))]
        sources = [r for o in self.copies[name] if (r := self._recode(o, name))]
        for rows, donors in self._parts(target):
            for block_rows, which in blocks(rows, holes) if units is None else [(rows, [])]:
                released = [later[place] for place in which]
                guard = Guard(self.questionnaire, name, block_rows, released, recodes)
                usable = self._usable(name, guard.unsettled, block_rows, donors)
                known = next((r for r in sources if (usable & layout.mask([r.source])).any()), None)
                outcome = self.outcome if self.outcome and units is None else None
                tilted = outcome is not None and name in outcome.covariates
                if outcome is not None and tilted:
                    usable &= ~layout.mask(
                        [*outcome.hidden, *self.questionnaire.descendants(outcome.hidden)]
                    ) | layout.context_of(outcome.name)
                elif outcome is not None and name == outcome.name and self.request.analysis:
                    usable[-1] = True
                else:
                    outcome = None
                features = [
                    layout.list[place] for place in np.flatnonzero(usable[: len(layout.list)])
                ]
                labels |= dict.fromkeys(feature.label for feature in features)
                reads = {feature.source for feature in features} | guard.names
                reads |= {
                    *self.questionnaire.schema.parents.get(name, ()),
                    *([name] if tilted else []),
                }
                self.reads.append(reads)
                models = self._models(
                    chosen.method, name, block_rows, donors, usable, pending, tilted
                )
                shared = (
                    None
                    if units is None
                    else units.shared(np.where(column.observed, column.values, np.nan))
                )
                yield Step(
                    target,
                    block_rows,
                    models,
                    guard,
                    units,
                    known if units is None else shared,
                    outcome,
                )
        self.predictors[name] = list(labels)
        if units is not None:
            self.notes.setdefault(name, f"one value for each {units.name!r}")

    def _recode(self, source: str, result: str) -> Recode | None:
        if result not in self.targets and source not in self.targets:
            return None
        if result in self.targets and len(self.targets[result].support) > 1000:
            return None
        return Recode.find(self.table[source], self.table[result], self.request.teaches)

    def _parts(self, target: Target) -> Iterator[tuple[Ints, Mask]]:
        """Sets of cells that are drawn one after another, each with its donors."""
        column, panel = target.column, self.questionnaire.schema.panel
        if units := self.layout.unit_of(column.name):
            one_each = np.zeros(len(column.values), dtype=bool)
            observed = np.flatnonzero(target.teaches)
            one_each[observed[np.unique(units.of_row[observed], return_index=True)[1]]] = True
            yield np.flatnonzero(column.missing), one_each
            return
        stages = [(column.missing, target.teaches)]
        if column.bracketed.any():
            # Those who gave a bracket then donate too, or their brackets would be under-represented.
            informed = target.teaches | self.layout.teaching(column.bracketed)
            stages = [
                (column.missing & column.bracketed, target.teaches),
                (column.missing & ~column.bracketed, informed),
            ]
        waves = self.table[panel[1]] if panel else None
        for holes, donors in stages:
            # Waves go in turn: drawn at once, a person's holes would not learn of each other.
            for wave in [None] if waves is None else waves.support:
                inside = True if waves is None else waves.values == wave
                own = (
                    donors
                    if waves is None or (donors & inside).sum() < _ENOUGH_DONORS
                    else donors & inside
                )
                if len(rows := np.flatnonzero(holes & inside)):
                    yield rows, own

    def _usable(self, name: str, unsettled: set[str], rows: Ints, donors: Mask) -> Mask:
        """The features that may predict a column in these rows."""
        layout = self.layout
        names = set(self.request.predictors.get(name, self.roles.predicting)) & set(
            self.roles.predicting
        )
        for other in names & self.copies.keys() - self.targets.keys():
            # A column that stays empty for the recipients, but not for donors, only misleads.
            holes = self.table[other].missing
            if holes[rows].mean() > 0.5 and holes[donors].mean() < 0.02:
                names.remove(other)
        usable = layout.mask(names - unsettled - {name}) | layout.context_of(name)
        if units := layout.unit_of(name):
            return usable & layout.constant_in(units)
        return usable & ~layout.redundant

    def _models(
        self,
        method: Method,
        name: str,
        rows: Ints,
        donors: Mask,
        usable: Mask,
        pending: set[str],
        tilted: bool,
    ) -> dict[Phase, Model]:
        layout = self.layout
        everyone = layout.teaching(~self.table[name].skipped)
        later = Model(method, donors, layout.predictors(usable))
        # Random starting values would blur the first sweep's models, so these keep clear of them.
        unknown = [
            other
            for other in pending
            if 2 * np.count_nonzero(self.table[other].missing[rows]) > len(rows)
        ]
        clean = donors
        for other in pending.intersection(self.copies[name]).difference(unknown):
            fewer = clean & ~self.table[other].missing
            clean = fewer if np.count_nonzero(fewer) >= _ENOUGH_DONORS else clean
        first = Model(
            method,
            clean,
            layout.predictors(usable & ~layout.mask(unknown)) if unknown else later.predictors,
        )
        start = Model(any_donor, donors, later.predictors)
        if getattr(method, "start", None) == "tree":
            start = Model(
                method, donors, layout.predictors(usable & ~layout.mask([name, *pending]))
            )
        # Without the outcome, only all rows together give a covariate's distribution.
        return {
            "start": start,
            "first": first,
            "later": later._replace(donors=everyone) if tilted else later,
        }
