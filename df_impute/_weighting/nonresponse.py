"""The work behind `adjusted_mean`: read the target, choose predictors, and describe the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable, Column, Kind
from df_impute._arrays.grouping import numbers_of
from df_impute._estimation.descriptive import estimands
from df_impute._estimation.design.df_sources import Groups, Support
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.pooling.rubins_rules import Analysis
from df_impute._estimation.universe import Scene, Universe
from df_impute._imputation.chain.engine import run_chains
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.request import Request
from df_impute._schema.three_valued_logic import UNKNOWN
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import Validated
from df_impute._weighting import predictor_choice as choice
from df_impute._weighting.adjustment_problem import AdjustmentProblem
from df_impute._weighting.doubly_robust import Adjustment
from df_impute.errors import DataError, SchemaError, few, warn

MAX_LEVELS = 100
IMPUTATIONS = 5


@dataclass(frozen=True, eq=False)
class Nonresponse:
    """One target of a survey, in the universe and the domains of one call."""

    validated: Validated
    sample: Sample
    name: str
    by: Sequence[str]
    where: str | None

    @property
    def table(self) -> ArrayTable:
        return self.validated.questionnaire.resolved

    @cached_property
    def universe(self) -> Universe:
        column = self.table[self.name]
        schema = self.validated.questionnaire.schema
        if not column.observed.any():
            raise DataError(f"{self.name!r} has no observed value, so there is nothing to adjust.")
        # The holes are no reason to leave rows out here, so the universe is not shown them.
        filled = replace(column, values=np.where(column.missing, column.support[0], column.values))
        table = self.table | {self.name: filled}

        def read(_: int, names: list[str]) -> ArrayTable:
            return {name: table[name] for name in names}

        return Universe(read, 1, schema, self.sample, [self.name], self.by, self.where)

    @cached_property
    def target(self) -> estimands.Estimand:
        column = self.table[self.name]
        is_number = column.kind is Kind.ORDINAL and numbers_of(column) is not None
        if len(column.levels) <= 2 or is_number:
            if len(column.levels) != 1:
                return estimands.amount(self.universe, self.name)
        elif len(column.levels) > MAX_LEVELS:
            raise DataError(
                f"{self.name!r} has {len(column.levels):,} levels, and {MAX_LEVELS} is the limit. "
                "Group them with pipe."
            )
        return estimands.levels(self.universe, self.name)

    @property
    def is_share(self) -> bool:
        return self.target.terms != (self.name,) or self.table[self.name].levels == (False, True)

    @cached_property
    def scene(self) -> Scene:
        return next(self.universe.scenes())

    @cached_property
    def undetermined(self) -> Mask:
        """Among the scene's rows, those of whom nobody knows whether they were asked."""
        asked = self.validated.questionnaire.known[self.name].asked
        return np.asarray((asked == UNKNOWN) & self.table[self.name].missing)[self.scene.rows]

    @cached_property
    def asked(self) -> Ints:
        rows = self.scene.rows
        return rows[~self.undetermined & ~self.table[self.name].skipped[rows]]

    @cached_property
    def y(self) -> Floats:
        """(rows of the frame, terms) the number, or an indicator of each class. NaN for none."""
        column = self.table[self.name]
        classes = self.target.classes
        if classes is not None:
            values = column.values[:, None]
            return np.where(np.isnan(values), np.nan, values == classes)
        numbers = None if self.is_share else numbers_of(column)
        return (column.values if numbers is None else numbers)[:, None]

    def problem(self) -> AdjustmentProblem:
        """Without its models."""
        scene = self.scene
        column = self.table[self.name]
        y = self.y[scene.rows]
        if not column.observed[self.asked].any():
            raise DataError(f"No selected row has answered {self.name!r}. Widen the selection.")
        return AdjustmentProblem(
            rows=scene.rows,
            domain=np.array(scene.domain),
            n_domains=len(self.universe.domains),
            y=y,
            skipped=column.skipped[scene.rows],
            undetermined=self.undetermined,
            design=next(self.universe.designs()),
            method="observed",
            model=None,
        )

    def predictors(
        self, wanted: Sequence[str] | None, exclude: Sequence[str], warns: bool
    ) -> tuple[list[str], dict[str, str]]:
        """The columns to predict from, and the reason against each that is left out unasked."""
        questionnaire = self.validated.questionnaire
        schema = questionnaire.schema
        table = self.table
        tied = choice.declared_giveaways(questionnaire, self.name)
        if refused := [name for name in self.by if name in tied]:
            raise SchemaError(f"by={few(refused)} is not known without {self.name!r}. Use impute.")

        # The domains and the design predict even where the user has listed others.
        always = [*self.by, *filter(None, [schema.weights]), *schema.strata[:1]]
        left_out = unmodelled_columns(self.validated) | tied
        if wanted is None:
            replicates = schema.replicates.columns if schema.replicates else ()
            unused = {*schema.ids, *schema.fpc, *schema.psu, *replicates, *(schema.panel or ())[:1]}
            wanted = [name for name in (*table, *left_out) if name not in unused]
        names = [name for name in dict.fromkeys((*wanted, *always)) if name not in exclude]
        left_out = {name: left_out[name] for name in names if name in left_out}
        names = [name for name in names if name in table and name not in left_out]
        left_out.pop(self.name, None)

        # An undeclared flag or follow-up would predict the response perfectly.
        responded = table[self.name].observed[self.asked]
        found = {
            name: reason
            for name in names
            if (reason := choice.gives_response_away(table[name], self.asked, responded))
        }
        names = [name for name in names if name not in found]
        if found and warns:
            warn(
                f"Left out of the models, as they give away who answered {self.name!r}: "
                f"{_listed(found)}. If one is no flag or follow-up, no adjustment can make up for "
                f"the groups that never answer. To confirm, pass exclude={list(found)[:20]}."
            )
        if warns and not self.is_share:
            self._warn_of_totals(names, self.asked[responded])
        return names, left_out | found

    def filter_predictors(self, names: Sequence[str]) -> list[Column]:
        """Those that do not show by themselves whether the target's filter was answered."""
        questionnaire = self.validated.questionnaire
        rows = self.scene.rows
        steering = [
            name
            for name in questionnaire.schema.with_ancestors([self.name])
            if self.table[name].missing[rows[self.undetermined]].any()
        ]
        tied = {n for name in steering for n in choice.declared_giveaways(questionnaire, name)}
        columns = [self.table[name] for name in names if name not in tied]
        return [c for c in columns if not choice.gives_response_away(c, rows, ~self.undetermined)]

    def completed(self, names: Sequence[str], seed: int, n_jobs: int | None) -> list[list[Column]]:
        """The predictors with their holes filled, several times if they have any."""
        table = self.table
        # Brackets and flags of other columns are never imputed, and keep their holes.
        carried = {name for each in self.validated.schema.companions.values() for name in each}
        holed = [
            name
            for name in names
            if name not in carried and table[name].missing.any() and table[name].observed.any()
        ]
        if not holed:
            return [[table[name] for name in names]]
        # The target takes part, or the filled values would be unrelated to it.
        others = [name for name in table if name not in {*names, self.name}]
        request = Request(
            "auto", [*holed, self.name], others, left_out=unmodelled_columns(self.validated)
        )
        plan = Plan(self.validated.questionnaire, request)
        run = run_chains(plan, IMPUTATIONS, seed, plan.sweeps, n_jobs, {})
        return [[run.column(i, name) for name in names] for i in range(IMPUTATIONS)]

    def analysis(
        self, fitted: Adjustment, problem: AdjustmentProblem, covariance: Floats
    ) -> Analysis:
        """One model's estimates, term by term and domain by domain, ready for pooling."""
        terms = self.target.terms
        keys = [(term, *domain) for term in terms for domain in self.universe.domains]
        sizes = {
            "n": fitted.total(fitted.responded),
            "weighted_n": fitted.total(fitted.weights),
            "kish_n": fitted.effective_sizes(),
        }
        sizes = {name: np.tile(size, len(terms)) for name, size in sizes.items()}
        blank = np.where(sizes["n"] < 2, np.nan, 1.0)  # one answer shows no spread
        if covariance.ndim == 2:
            blank = np.outer(blank, blank)
        df = np.minimum(problem.design.df, np.maximum(sizes["n"] - 1, 1))
        covariance = covariance * blank
        support = None
        if covariance.ndim == 2:
            answered = ~np.isnan(problem.y[:, 0])
            rows = problem.rows[answered]
            domain = problem.domain[answered]
            owner = np.tile(np.arange(problem.n_domains), len(terms))
            groups = Groups.of(problem.design, rows, domain, owner, np.diag(covariance))
            support = Support.of(groups, len(keys))
        return Analysis(keys, fitted.estimate(problem.method), covariance, df, sizes, True, support)

    def _warn_of_totals(self, names: Sequence[str], respondents: Ints) -> None:
        y = self.y[respondents, 0]
        found = {n: why for n in names if (why := choice.contains(self.table[n], respondents, y))}
        if found:
            warn(
                f"These predictors nearly contain {self.name!r}: {_listed(found)}. If they were "
                "computed from it, they hold a guess or a zero where it is missing, and bias the "
                f"estimate. Then pass exclude={list(found)[:20]}."
            )


def _listed(reasons: dict[str, str], limit: int = 5) -> str:
    shown = [f"{name!r} ({reason})" for name, reason in list(reasons.items())[:limit]]
    rest = f" and {len(reasons) - limit} more" if len(reasons) > limit else ""
    return ", ".join(shown) + rest
