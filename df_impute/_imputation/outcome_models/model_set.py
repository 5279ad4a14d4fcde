"""The outcome models of a plan, and how they bear on each column."""

from collections.abc import Sequence

from df_impute._arrays.array_types import Ints
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.outcome_model import OutcomeModel
from df_impute._imputation.outcome_models.sampler import CompatibleSampler
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.plan.model_discovery import discover
from df_impute._imputation.request import Request


class OutcomeModels:
    """All that the planner needs to know of outcome models."""

    def __init__(self, request: Request, links: Links) -> None:
        self.request = request
        self.layout = links.layout
        self.notes: dict[str, str] = {}
        analysis = request.analysis
        by_default = analysis is None and request.method == "auto" and not request.predictors
        if by_default and (analysis := discover(self.layout)):
            terms = (
                ":".join(n for factor in term for n in factor.names) for term in analysis.terms
            )
            note = f"its covariates were drawn to fit the terms found: {' + '.join(terms)}"
            self.notes[analysis.outcome.names[0]] = note
        self.model = OutcomeModel(analysis, links) if analysis else None

    @property
    def mixes_slowly(self) -> bool:
        """Whether the first sweep may end far from the models."""
        if self.model is None:
            return False
        return self.model.steers_holes() or self.request.method != "auto"

    def stage(self, name: str) -> int:
        """Covariates are visited after the other columns, and outcomes last."""
        if self.model is None:
            return 0
        return 2 * (name == self.model.name) + (name in self.model.covariates)

    def samplers(
        self, name: str, rows: Ints, guard: Guard
    ) -> Sequence[tuple[Ints, CompatibleSampler | None]]:
        """Split a column's cells. Where there is no likelihood, outcomes predict as usual."""
        model = self.model
        if model is None or self.layout.unit_of(name):
            return [(rows, None)]
        sampler = CompatibleSampler(name, guard, self.layout, model)
        if name == model.name:
            return [(rows, sampler if self.request.analysis else None)]
        if name not in model.covariates or guard.unsettled & model.reads:
            return [(rows, None)]
        defined = model.defined_for(name)[rows]
        parts = [(rows[defined], sampler), (rows[~defined], None)]
        return [part for part in parts if len(part[0])]
