"""From the arguments of `regress` to its result, which can refit for R-squared and comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute._display.codebook import labelled_numbers
from df_impute._display.text_tables import counted
from df_impute._estimation import estimate_warnings
from df_impute._estimation.estimates import FittedModel
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.pooling.rubins_rules import Analysis, Pooled, pool
from df_impute._estimation.recasting import recast
from df_impute._estimation.regression import model_comparison
from df_impute._estimation.regression.model_comparison import r_squared_term
from df_impute._estimation.regression.model_description import ModelDescription
from df_impute._estimation.regression.pooled_regression import Effects, Regression
from df_impute._estimation.regression.predictions import FittedRegression
from df_impute._estimation.regression.regression_estimates import RegressionEstimates
from df_impute._estimation.survival.compatibility import check_cox_model
from df_impute._formulas.formula import Formula
from df_impute._imputation.outcome_models.kept_terms import warn_of_lost_terms
from df_impute._numerics.linear.maximum_likelihood import ORDERED, check_family
from df_impute.errors import DataError, SchemaError


def regress(
    estimator: Estimator,
    text: str,
    family: str,
    offset: str | None,
    effects: Effects | None,
    robust: bool | None,
) -> RegressionEstimates[Any]:
    """See `Estimable.regress`."""
    absorbed_constant = family in ORDERED or effects == "fixed"
    formula = Formula(text, offset, absorbed_constant=absorbed_constant, allow_survival=True)
    family = _family(formula, family)
    _check_options(estimator, family, effects, robust)
    person = estimator.schema.panel[:1] if effects and estimator.schema.panel else ()
    universe = estimator.universe([*formula.names, *person])
    on_survival = check_cox_model(estimator.completed, universe, formula)

    regression = Regression(formula, family, universe, effects, robust)
    description = ModelDescription.of(regression)
    pooled = regression.pooled()
    notes = [*regression.notes, *on_survival, *_cautions(estimator, regression)]
    notes += _lost_terms(estimator, regression, pooled)
    if description.events is not None:
        notes.insert(0, f"{counted(description.events, 'event')}. Ties by Efron's method.")

    kind = f"{effects} effects" if effects else family.replace("cox", "Cox")
    title = f"{text}, {kind}" + (f", event: {description.event}" if description.event else "")
    about = {"_groups": regression.groups, "_model": RegressionModel(regression)}
    estimates = estimator.wrap(pooled, title, notes, tuple(universe.by), **about)
    fitted = FittedRegression(estimator, regression, description, title, tuple(notes))
    return recast(estimates, RegressionEstimates, _fitted=fitted)


def _family(formula: Formula, asked: str) -> str:
    """`Surv()` chooses Cox's model by itself."""
    if formula.survival is None:
        if asked == "cox":
            raise SchemaError("For a Cox model, write the outcome as in 'Surv(time, event) ~ x'.")
        check_family(asked)
        return asked
    if asked not in ("gaussian", "cox"):  # the first is the default
        raise SchemaError(f"Surv() gives a Cox model. Drop family={asked!r}.")
    if not formula.factors:
        raise SchemaError("A Cox model needs a predictor. For survival itself, use survival().")
    return "cox"


def _check_options(
    estimator: Estimator, family: str, effects: Effects | None, robust: bool | None
) -> None:
    if effects not in (None, "fixed", "random"):
        raise ValueError(f'effects= is "fixed" or "random", and not {effects!r}.')
    if effects and not estimator.schema.panel:
        raise SchemaError("effects= needs a panel: declare panel=(person, wave).")
    if effects and family != "gaussian":
        raise SchemaError("effects= is for the gaussian family. Others cluster by person.")
    if robust not in (None, True, False):
        raise ValueError(f"robust= is True or False, and not {robust!r}.")
    if robust is not None and not robust and estimator.sample.declared:
        raise SchemaError(
            "The model's own standard errors are wrong under the declared sample design. "
            "Drop robust=False, or declare no weights=, strata=, psu= or fpc=."
        )


def _cautions(estimator: Estimator, regression: Regression) -> list[str]:
    """Warn where a fitted model means less than it seems to. Returns the notes."""
    names = regression.formula.names
    related = [(names, [*names, *regression.universe.selecting])]
    notes = estimate_warnings.omitted(estimator.completed.omissions, related)
    notes += estimate_warnings.codes_as_amounts(_labelled_slopes(regression))
    if not regression.model_based:
        notes += estimate_warnings.few_units(estimator.schema, estimator.sample, estimator.df)
    if estimator.df is None:
        notes += estimate_warnings.rare_terms(regression.rare_terms)
        notes += estimate_warnings.dominated_terms(regression.dominated_terms, estimator.sample.df)
    return notes


def _labelled_slopes(regression: Regression) -> list[str]:
    """The predictors that get one slope, though they hold three or more codes, all labelled."""
    universe = regression.universe
    found = []
    for name, factor in regression.formula.factors.items():
        codes = labelled_numbers(universe.schema, name)
        if not factor.lookup or len(codes) < 3 or name in universe.schema.numeric:
            continue
        column = next(iter(universe.scenes())).table[name]
        is_number = not column.kind.has_levels and len(column.support) > 2
        if is_number and np.isin(column.support, codes).all():
            found.append(name)
    return found


def _lost_terms(estimator: Estimator, regression: Regression, pooled: Pooled) -> list[str]:
    """Warn of the products and curves that imputing has shrunk. Returns the notes."""
    omissions = estimator.completed.omissions
    if not omissions.kept_terms:
        return []
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.nan_to_num(np.abs(pooled.estimate / pooled.std_error))
    largest: dict[object, float] = {}
    for (name, *_), ratio in zip(pooled.keys, ratios, strict=True):
        largest[name] = max(largest.get(name, 0), ratio)
    sizes = {
        term: max((largest.get(name, 0) for name in names), default=0)
        for term, names in regression.groups.items()
    }
    return warn_of_lost_terms(
        omissions.kept_terms, regression.formula, regression.family, sizes, omissions.analyses
    )


@dataclass(frozen=True, eq=False)
class RegressionModel:
    """Refits on demand, so that a plain `regress` pays for none of this."""

    regression: Regression

    @property
    def model_based(self) -> bool:
        return self.regression.model_based

    @property
    def outcome(self) -> str:
        formula = self.regression.formula
        strata = sorted(each.text for each in formula.strata)  # other strata, another likelihood
        return f"{self.regression.family} {(formula.survival or formula.outcome).text} {strata}"

    def r_squared(self, adjusted: bool) -> Pooled:
        regression = self.regression
        if regression.layout.family != "gaussian" or regression.effects:
            raise ValueError("R-squared is defined for gaussian models without panel effects.")
        if "Intercept" not in regression.terms:
            raise ValueError("R-squared needs a model with an intercept.")

        def analyses() -> Iterator[Analysis]:
            for problems, design in regression.problems():
                fitted = {
                    (r_squared_term(adjusted), *domain): (problem.data, problem.rows)
                    for domain, problem in zip(regression.universe.domains, problems, strict=True)
                    if len(problem.rows) > regression.layout.size
                }
                z, covariance = model_comparison.explained(
                    regression.layout, fitted.values(), design, adjusted=adjusted
                )
                sizes = np.array([(len(rows), d.weights.sum()) for d, rows in fitted.values()])
                df = np.inf if self.model_based else design.df
                counts = {"n": sizes[:, 0], "weighted_n": sizes[:, 1]}
                yield Analysis(list(fitted), z, covariance, df, counts, not self.model_based)

        return pool(analyses())

    def likelihood_test(self, null: FittedModel, method: str, extra: int) -> JointTest:
        if not isinstance(null, RegressionModel):
            raise DataError("Fit both models with regress, or both with pool.")
        ours = self.regression
        theirs = null.regression
        if not all(each.universe.sample.independent for each in (ours, theirs)):
            raise DataError(
                f"{method} pools likelihood ratios, which weights, clusters and panels invalidate. "
                'Use method="D1", which follows the design.'
            )
        if not (ours.model_based and theirs.model_based):
            raise DataError(
                f"{method} pools likelihood ratios, which ignore the robust standard errors of "
                'these fits. Use method="D1".'
            )
        if len(ours.universe.domains) > 1:
            raise DataError(f'{method} compares two single models. Drop by=, or use method="D1".')

        def likelihoods(regression: Regression) -> model_comparison.Likelihoods:
            frames = [problem.data for [problem], _ in regression.problems()]
            return model_comparison.likelihoods(method, regression.layout, frames)

        return model_comparison.likelihood_test(method, likelihoods(ours), likelihoods(theirs))
