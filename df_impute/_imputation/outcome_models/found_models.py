"""Find outcome models in the data, for the columns of which the user stated none.

If y depends on x1 * x2 and x1 has holes, no regression of x1 on y is right. The same holds if the
slope of x1 varies between schools. Such a y is treated as if its model had been stated, provided
that its terms explain more than its likelihood gets wrong.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from df_impute._arrays.columns import Kind
from df_impute._imputation import tuning
from df_impute._imputation.outcome_models.model_building import Blueprint, source_of
from df_impute._imputation.outcome_models.responses import FeatureResponse
from df_impute._imputation.outcome_models.term_screen import Finding, TermScreen
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.request import Request


class Discovery:
    """The screen's findings, sorted by what can be done about them.

    Attributes
    ----------
    compatible : models for covariates to be drawn by, the clearest first.
    predicting : models with random slopes that only serve the draws of their own outcome.
    linear : the outcomes in which the test saw no product of incomplete columns that matters.
    """

    def __init__(self, request: Request, links: Links, stated: Collection[str]) -> None:
        """`stated` are the outcomes that have a model already."""
        self.request = request
        self.layout = layout = links.layout
        self.compatible: list[Blueprint] = []
        self.predicting: list[Blueprint] = []
        self.linear: list[str] = []
        self._incomplete = {
            name
            for name in layout.roles.drawn
            if request.method_for(name) == "auto"
            and layout.table[name].missing.mean() > tuning.ENOUGH_HOLES
        }
        if self._incomplete and len(self._names) > 1:
            self._sort(self._findings(stated))

    def with_slopes(self, blueprint: Blueprint) -> Blueprint:
        """A stated model that is silent on random slopes gets those that the data show."""
        name, *_ = blueprint.response.names
        if not self.layout.units or blueprint.units or blueprint.response.family != "gaussian":
            return blueprint
        places = self._places(name) if self._incomplete and name in self._names else []
        if not places:
            return blueprint
        finding = self._screen.test(places[0], products=False)
        return replace(blueprint, found_slopes=finding.slopes, units=finding.units)

    @cached_property
    def _names(self) -> list[str]:
        schema = self.layout.schema
        fixed = {*schema.derived, *schema.design_columns}
        return [name for name in self.layout.roles.predicting if name not in fixed]

    @cached_property
    def _screen(self) -> TermScreen:
        return TermScreen(self.layout, self._names)

    def _places(self, name: str) -> list[int]:
        """The screen's terms that may stand for a column as an outcome: a number, or its log."""
        places = (self._screen.features == self.layout.place[name]).nonzero()[0].tolist()
        return list(places if self._has_likelihood(name) else places[:1])

    def _has_likelihood(self, name: str) -> bool:
        binning = self.layout.list[self.layout.place[name]].binning
        is_number = binning.kind in (Kind.CONTINUOUS, Kind.COUNT)
        return is_number and (binning.coarse or len(binning.counts) > tuning.FEWEST_OUTCOME_VALUES)

    def _findings(self, stated: Collection[str]) -> list[tuple[int, Finding]]:
        """For each outcome its place in the screen, and what was found, the strongest first."""
        findings = []
        for name in self._names:
            column = self.layout.table[name]
            has_likelihood = self._has_likelihood(name)
            is_scale = column.kind is not Kind.NOMINAL or len(column.support) == 2
            may_have_slopes = self.layout.units and is_scale and name in self._incomplete
            # A value that a unit's rows share has no error of its own in each of them.
            if (
                name in stated
                or self.layout.unit_of(name)
                or not (has_likelihood or may_have_slopes)
            ):
                continue
            places = self._places(name)
            is_sharp = any(self._screen.unexplained(p) < tuning.SHARP_LIKELIHOOD for p in places)
            if is_sharp and not self.layout.units:
                continue
            tests = [(p, self._screen.test(p, has_likelihood and not is_sharp)) for p in places]
            # On the wrong scale, an amount shows products that the right one has no need of.
            if tests:
                findings.append(min(tests, key=lambda test: test[1].misfit))
        return sorted(findings, key=lambda test: -sum(test[1].gains))

    def _sort(self, findings: list[tuple[int, Finding]]) -> None:
        factors_of: dict[str, set[str]] = {}
        for place, finding in findings:
            name = self._source(finding.outcome)
            # A product shows faintly in the models of its own factors too.
            echoed = [other for other, factors in factors_of.items() if name in factors]
            own = finding
            if self._factors(finding).intersection(echoed):
                finding = self._screen.test(place, self._has_likelihood(name), barred=echoed)
            factors_of[name] = self._factors(finding)

            covariates = {each for each in self._factors(finding) if self._may_follow(each, name)}
            # Many small gains speak of a model that is wrong throughout, so only the best counts.
            gain = 0.0
            for term, own_gain in zip(finding.terms, finding.gains, strict=True):
                if covariates.intersection(map(self._source, term)):
                    is_square = len(set(term)) < len(term)
                    gain = max(gain, own_gain * (tuning.WORTH_OF_A_SQUARE if is_square else 1))
            if self._has_likelihood(name) and gain > max(tuning.ENOUGH_GAIN, finding.misfit):
                self.compatible.append(self._blueprint(finding, covariates))
                continue
            if self._has_likelihood(name) and gain <= tuning.ENOUGH_GAIN:
                self.linear.append(name)
            if own.slopes and name in self._incomplete:
                self.predicting.append(self._blueprint(own, set()))

    def _may_follow(self, covariate: str, outcome: str) -> bool:
        """Whether the default draws a column, and may use the outcome for it."""
        allowed = self.request.predictors.get(covariate, [outcome])
        return covariate in self._incomplete and outcome in allowed

    def _blueprint(self, finding: Finding, covariates: set[str]) -> Blueprint:
        name = self._source(finding.outcome)
        terms = [":".join(map(self._source, product)) for product in finding.products]
        if finding.units:
            slopes = " + ".join(dict.fromkeys(map(self._source, finding.slopes)))
            terms.append(f"({slopes} | {finding.units.name})")
        drawn = "its covariates were drawn" if covariates else "drawn"
        return Blueprint(
            FeatureResponse((name,), self.layout.design.terms[finding.outcome]),
            covariates,
            is_stated=False,
            products=finding.products,
            found_slopes=finding.slopes,
            units=finding.units,
            note={name: f"{drawn} to fit the terms found: {' + '.join(dict.fromkeys(terms))}"},
        )

    def _factors(self, finding: Finding) -> set[str]:
        return {self._source(factor) for term in finding.terms for factor in term}

    def _source(self, term: int) -> str:
        return source_of(self.layout, term)
