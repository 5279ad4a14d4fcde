"""From the arguments of `regress` to its result, which can refit for R-squared and comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute._estimation import estimate_warnings
from df_impute._estimation.estimates import Estimates, FittedModel
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.pooling.rubins_rules import Analysis, Pooled, pool
from df_impute._estimation.regression import model_comparison
from df_impute._estimation.regression.model_comparison import r_squared_term
from df_impute._estimation.regression.pooled_regression import Effects, Regression
from df_impute._formulas.formula import Formula
from df_impute._numerics.linear.maximum_likelihood import ORDERED, check_family
from df_impute.errors import DataError, SchemaError


def regress(
    estimator: Estimator,
    text: str,
    family: str,
    offset: str | None,
    effects: Effects | None,
    robust: bool | None,
) -> Estimates[Any]:
    """See `MultiplyImputed.regress`."""
    check_family(family)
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
    formula = Formula(text, offset, absorbed_constant=family in ORDERED or effects == "fixed")
    person = estimator.schema.panel[:1] if effects and estimator.schema.panel else ()
    universe = estimator.universe([*formula.names, *person])
    regression = Regression(formula, family, universe, effects, robust)
    title = f"{text}, {f'{effects} effects' if effects else family}"
    about = {"_groups": regression.groups, "_model": RegressionModel(regression)}
    pooled = regression.pooled()
    related = [(formula.names, [*formula.names, *universe.selecting])]
    notes = [*regression.notes, *estimate_warnings.omitted(estimator.completed.omissions, related)]
    if not regression.model_based:
        notes += estimate_warnings.few_units(estimator.schema, estimator.sample, estimator.df)
    if estimator.df is None:
        notes += estimate_warnings.rare_terms(regression.rare_terms)
        notes += estimate_warnings.dominated_terms(regression.dominated_terms, estimator.sample.df)
    return estimator.wrap(pooled, title, notes, tuple(universe.by), **about)


@dataclass(frozen=True, eq=False)
class RegressionModel:
    """Refits on demand, so that a plain `regress` pays for none of this."""

    regression: Regression

    @property
    def model_based(self) -> bool:
        return self.regression.model_based

    @property
    def outcome(self) -> str:
        return f"{self.regression.layout.family} {self.regression.formula.outcome.text}"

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
        ours, theirs = self.regression, null.regression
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
        full, small = (
            model_comparison.likelihoods(
                method, r.layout, [each.data for [each], _ in r.problems()]
            )
            for r in (ours, theirs)
        )
        return model_comparison.likelihood_test(method, full, small)
