"""The work behind `pool`: combine a user's own fits, and say what they leave out of the design."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._estimation import estimate_warnings
from df_impute._estimation.design.calibrated_frames import with_calibrated_weights
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.estimates import Estimates, FittedModel
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.other_libraries import returned_fits
from df_impute._estimation.other_libraries.library_fits import LibraryFit
from df_impute._estimation.pooling.rubins_rules import Analysis, Pooled, pool
from df_impute._estimation.regression import model_comparison
from df_impute._estimation.regression.model_comparison import Likelihoods, r_squared_term
from df_impute._imputation.completed_frames import Completed
from df_impute.errors import DataError, few, warn


def pool_fits(estimator: Estimator, analysis: Callable[[Any], Any]) -> Estimates[Any]:
    """See `MultiplyImputed.pool`."""
    sets_df = estimator.df is not None
    pooled, about = _pooled(analysis, estimator.completed, estimator.sample, sets_df)
    about["notes"] += estimate_warnings.few_units(estimator.schema, estimator.sample, estimator.df)
    return estimator.wrap(pooled, **about)


def _pooled(
    analysis: Callable[[Any], Any], completed: Completed, sample: Sample, sets_df: bool
) -> tuple[Pooled, dict[str, Any]]:
    """The pooled fits, and the keywords of their `Estimates`.

    With `sets_df` the caller replaces the degrees of freedom, so the notes leave them out.
    """
    statistics = []
    first: list[LibraryFit | Estimates[Any]] = []  # it speaks for all, and only it is kept

    frames = with_calibrated_weights(completed, sample)

    def analyses() -> Iterator[Analysis]:
        for i in range(len(completed)):
            result = analysis(frames.frame(i))
            statistics.append(returned_fits.read_statistics(result))
            fit = result if isinstance(result, Estimates) else returned_fits.read_fit(result)
            if not first:
                first.append(fit)
            yield _as_analysis(fit)

    pooled = pool(_of_one_form(analyses()))
    _warn_of_gaps(pooled)
    [fit] = first
    if isinstance(fit, Estimates):
        about = {name: getattr(fit, name) for name in ("title", "by", "_scale", "_groups")}
        notes = list(fit.notes)
    else:
        model = LibraryModel(statistics, model_based=not fit.sandwich)
        about = {"title": "Pooled estimates", "_model": model}
        notes = [*fit.notes, *_design_notes(fit, completed, sample)]
        if not sets_df and fit.clusters is not None and fit.df <= sample.df:
            notes.append(f"The fit's {fit.clusters:,} clusters allow {fit.df:,.0f} df.")
        elif not sets_df and np.isinf(min(fit.df, sample.df)):
            notes.append("The fits report no residual df, so they count as infinite. Set df=.")
    follow_up = fit.follow_up if isinstance(fit, LibraryFit) else getattr(fit, "_follow_up", None)
    if follow_up is not None and (pooled.between_variance > 0).any():
        from df_impute._estimation.survival import compatibility  # loads formulaic

        notes += compatibility.check_library_fit(completed, *follow_up)
    if not sets_df and (pooled.complete_df > sample.df).any():
        pooled = replace(pooled, complete_df=np.minimum(pooled.complete_df, sample.df))
        notes.append(f"The design allows {sample.df:,.0f} complete-data df.")
    if not sets_df and not (pooled.complete_df > 0).all():
        raise DataError("The fit has no degrees of freedom. Check its clusters, or pass df=.")
    return pooled, about | {"notes": notes}


def _as_analysis(fit: LibraryFit | Estimates[Any]) -> Analysis:
    if isinstance(fit, Estimates):
        own = fit.pooled
        return Analysis(own.keys, own.estimate, own.covariance, own.df, own.sizes, own.design_based)
    keys = [(term,) for term in fit.terms]
    covariance = fit.covariance.reshape(1, 1) if len(keys) == 1 else fit.covariance
    sizes = {} if fit.rows is None else {"n": np.full(len(keys), fit.rows)}
    return Analysis(keys, fit.estimate, covariance, fit.df, sizes, design_based=fit.sandwich)


def _of_one_form(analyses: Iterator[Analysis]) -> Iterator[Analysis]:
    forms = set()
    for analysis in analyses:
        forms.add((analysis.covariance.ndim, *analysis.sizes))
        if len(forms) > 1:
            raise DataError("The function returned different kinds of fit. Use one for all frames.")
        yield analysis


def _warn_of_gaps(pooled: Pooled) -> None:
    terms = np.array([key[0] for key in pooled.keys])
    absent = np.isnan(pooled.estimate)
    if absent.any():
        warn(
            f"No estimate of {few(terms[absent])}, which some imputations lack. If a reference "
            "level is absent there, that factor's other terms are wrong too. Merge rare levels."
        )
    bare = np.isnan(pooled.std_error) & ~absent
    if bare.any():
        warn(f"Some fits have no standard error for {few(terms[bare])}. See their summaries.")


def _design_notes(fit: LibraryFit, completed: Completed, sample: Sample) -> list[str]:
    """Warn of what the fit is known to ignore. The notes repeat it beside the numbers."""
    found = [*fit.faults, _ignored_weights(fit, completed, sample), _ignored_clusters(fit, sample)]
    faults = [fault for fault in found if fault]
    if faults:
        warn(" ".join([*faults, "The estimators, such as regress, follow the design."]))
    if not sample.declared:
        return faults
    if sample.calibration is not None:
        faults.append("The weights are calibrated, which other libraries' variances ignore.")
    return [*faults, "The variances are the function's own: it must apply the design itself."]


def _ignored_weights(fit: LibraryFit, completed: Completed, sample: Sample) -> str | None:
    if fit.weighted is None or not sample.declared or not sample.columns:
        return None
    # The weights may also follow from fpc=, and equal ones change no coefficient.
    table = completed.table(0, sample.columns)
    if np.ptp(sample.design(table).weights) == 0:
        return None
    weights = f"weights {sample.weights!r}" if sample.weights else "weights that fpc= implies"
    if sample.calibration is not None and sample.weights is None:
        weights = "weights 'calibrated_weight'"
    if not fit.weighted:
        return f"The fit ignores the {weights}, so it describes the sample, not the population."
    if not fit.sandwich:
        return (
            f"The fit takes the {weights} for counts or precisions, so its standard errors are "
            "wrong. Ask it for robust ones, and in a GLM use var_weights=."
        )
    return None


def _ignored_clusters(fit: LibraryFit, sample: Sample) -> str | None:
    if fit.weighted is None and fit.clusters is None:  # a pair may have allowed for anything
        return None
    if sample.replicates is not None and fit.clusters is None:
        return "The standard errors ignore the replicate weights, and the clusters behind them."
    if not sample.stages or sample.stages[0].unit is None:
        return None
    stage = sample.stages[0]
    units = int(stage.sampled.sum())
    if units == sample.rows:  # each row is a unit of its own
        return None
    if fit.clusters is None:
        if not sample.declared and (fit.person_effects or _has_dummies(fit, str(stage.unit))):
            return None
        return f"The standard errors ignore the clusters in {stage.unit!r}. Cluster them."
    if fit.clusters > units:
        return (
            f"The fit has {fit.clusters:,} clusters, but the sample has only {units:,} in "
            f"{stage.unit!r}. Cluster on these."
        )
    if len(stage.sampled) > 1 and fit.clusters <= stage.sampled.max():
        return (
            f"The fit has {fit.clusters:,} clusters, but the sample has {units:,}. If the numbers "
            f"in {stage.unit!r} start anew in each stratum, cluster on both columns combined."
        )
    return None


def _has_dummies(fit: LibraryFit, column: str) -> bool:
    """A formula has given each group a level of its own, as in ``C(school)[T.2]``."""
    dummy = re.compile(rf"(C\()?{re.escape(column)}(,.*)?\)?\[")
    return any(dummy.match(term) for term in fit.terms)


@dataclass(frozen=True, eq=False)
class LibraryModel:
    """The whole-model statistics that another library reported for each imputation."""

    statistics: Sequence[Mapping[str, float]]
    model_based: bool = True
    outcome: None = None

    def r_squared(self, adjusted: bool) -> Pooled:
        rows = self._each("n")
        z, variance = model_comparison.r_squared_as_z(self._each(r_squared_term(adjusted)), rows)
        return pool(
            Analysis([(r_squared_term(adjusted),)], z[[i]], variance[[i]], sizes={"n": rows[[i]]})
            for i in range(len(z))
        )

    def likelihood_test(self, null: FittedModel, method: str, extra: int) -> JointTest:
        if method != "D2" or not isinstance(null, LibraryModel):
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
        return model_comparison.likelihood_test(method, full, small)

    def _each(self, name: str) -> Floats:
        if not all(name in each for each in self.statistics):
            raise ValueError(f"The fits that were pooled report no {name}.")
        return np.array([each[name] for each in self.statistics])
