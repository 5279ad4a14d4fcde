"""R-squared and likelihood-ratio tests, for our own regressions and for other libraries' fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from df_impute.arrays import Floats
from df_impute.errors import DataError
from df_impute.estimation import comparison
from df_impute.estimation.comparison import Likelihoods
from df_impute.estimation.joint import JointTest
from df_impute.estimation.pooling import Analysis, Pooled, pool
from df_impute.interface.estimates import Model
from df_impute.interface.regression import Regression


def _term(adjusted: bool) -> str:
    return "adjusted_r_squared" if adjusted else "r_squared"


@dataclass(frozen=True, eq=False)
class OwnModel:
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
                    (_term(adjusted), *domain): (problem.data, problem.rows)
                    for domain, problem in zip(regression.universe.domains, problems, strict=True)
                    if len(problem.rows) > regression.layout.size
                }
                z, covariance = comparison.explained(
                    regression.layout, fitted.values(), design, adjusted=adjusted
                )
                sizes = np.array([(len(rows), d.weights.sum()) for d, rows in fitted.values()])
                df = np.inf if self.model_based else design.df
                counts = {"n": sizes[:, 0], "weighted_n": sizes[:, 1]}
                yield Analysis(list(fitted), z, covariance, df, counts, not self.model_based)

        return pool(analyses())

    def likelihood_test(self, null: Model, method: str, extra: int) -> JointTest:
        if not isinstance(null, OwnModel):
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
            comparison.likelihoods(method, r.layout, [each.data for [each], _ in r.problems()])
            for r in (ours, theirs)
        )
        return comparison.likelihood_test(method, full, small)


@dataclass(frozen=True, eq=False)
class ForeignModel:
    """The whole-model statistics that another library reported for each imputation."""

    statistics: Sequence[Mapping[str, float]]
    model_based: bool = True
    outcome: None = None

    def r_squared(self, adjusted: bool) -> Pooled:
        rows = self._each("n")
        z, variance = comparison.r_squared_as_z(self._each(_term(adjusted)), rows)
        return pool(
            Analysis([(_term(adjusted),)], z[[i]], variance[[i]], sizes={"n": rows[[i]]})
            for i in range(len(z))
        )

    def likelihood_test(self, null: Model, method: str, extra: int) -> JointTest:
        if method != "D2" or not isinstance(null, ForeignModel):
            raise DataError(f'{method} needs two fits from regress. Use method="D1" or "D2".')
        if not (self.model_based and null.model_based):
            raise DataError(
                "D2 pools likelihood ratios, which ignore the robust standard errors of these "
                'fits. Use method="D1".'
            )
        if any(each.get("restricted") for each in (*self.statistics, *null.statistics)):
            raise DataError(
                "The restricted likelihoods of models with different terms cannot be compared. "
                'Fit with reml=False, or use method="D1".'
            )
        full = Likelihoods(self._each("log_likelihood"), np.nan, extra)
        small = Likelihoods(null._each("log_likelihood"), np.nan, 0)
        return comparison.likelihood_test(method, full, small)

    def _each(self, name: str) -> Floats:
        if not all(name in each for each in self.statistics):
            raise ValueError(f"The fits that were pooled report no {name}.")
        return np.array([each[name] for each in self.statistics])
