"""The work behind `pool`: combine a user's own fits, and say what they leave out of the design."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute.errors import DataError, few, warn
from df_impute.estimation.design import Sample
from df_impute.estimation.pooling import Analysis, Pooled, pool
from df_impute.frames import results
from df_impute.frames.completed import Completed
from df_impute.frames.library_fits import ForeignFit
from df_impute.interface.estimates import Estimates
from df_impute.interface.models import ForeignModel


def pool_fits(
    analysis: Callable[[Any], Any], completed: Completed, sample: Sample, sets_df: bool
) -> tuple[Pooled, dict[str, Any]]:
    """The pooled fits, and the keywords of their `Estimates`.

    With `sets_df` the caller replaces the degrees of freedom, so the notes leave them out.
    """
    statistics = []
    first: list[ForeignFit | Estimates[Any]] = []  # it speaks for all, and only it is kept

    def analyses() -> Iterator[Analysis]:
        for i in range(len(completed)):
            result = analysis(completed.frame(i))
            statistics.append(results.read_statistics(result))
            fit = result if isinstance(result, Estimates) else results.read_fit(result)
            if not first:
                first.append(fit)
            yield _as_analysis(fit)

    pooled = pool(_of_one_form(analyses()))
    _warn_of_gaps(pooled)
    [fit] = first
    if isinstance(fit, Estimates):
        about = {name: getattr(fit, name) for name in ("title", "by", "scale", "groups")}
        notes = list(fit.notes)
    else:
        model = ForeignModel(statistics, model_based=not fit.sandwich)
        about = {"title": "Pooled estimates", "model": model}
        notes = [*fit.notes, *_design_notes(fit, completed, sample)]
        if not sets_df and fit.clusters is not None and fit.df <= sample.df:
            notes.append(f"The fit's {fit.clusters:,} clusters allow {fit.df:,.0f} df.")
        elif not sets_df and np.isinf(min(fit.df, sample.df)):
            notes.append("The fits report no residual df, so they count as infinite. Set df=.")
    if not sets_df and (pooled.complete_df > sample.df).any():
        pooled = replace(pooled, complete_df=np.minimum(pooled.complete_df, sample.df))
        notes.append(f"The design allows {sample.df:,.0f} complete-data df.")
    if not sets_df and not (pooled.complete_df > 0).all():
        raise DataError("The fit has no degrees of freedom. Check its clusters, or pass df=.")
    return pooled, about | {"notes": notes}


def _as_analysis(fit: ForeignFit | Estimates[Any]) -> Analysis:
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


def _design_notes(fit: ForeignFit, completed: Completed, sample: Sample) -> list[str]:
    """Warn of what the fit is known to ignore. The notes repeat it beside the numbers."""
    found = [*fit.faults, _ignored_weights(fit, completed, sample), _ignored_clusters(fit, sample)]
    faults = [fault for fault in found if fault]
    if faults:
        warn(" ".join([*faults, "The estimators, such as regress, follow the design."]))
    if not sample.declared:
        return faults
    return [*faults, "The variances are the function's own: it must apply the design itself."]


def _ignored_weights(fit: ForeignFit, completed: Completed, sample: Sample) -> str | None:
    if fit.weighted is None or not sample.declared or not sample.columns:
        return None
    # The weights may also follow from fpc=, and equal ones change no coefficient.
    table = completed.table(0, sample.columns)
    if np.ptp(sample.design(table).weights) == 0:
        return None
    weights = f"weights {sample.weights!r}" if sample.weights else "weights that fpc= implies"
    if not fit.weighted:
        return f"The fit ignores the {weights}, so it describes the sample, not the population."
    if not fit.sandwich:
        return (
            f"The fit takes the {weights} for counts or precisions, so its standard errors are "
            "wrong. Ask it for robust ones, and in a GLM use var_weights=."
        )
    return None


def _ignored_clusters(fit: ForeignFit, sample: Sample) -> str | None:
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


def _has_dummies(fit: ForeignFit, column: str) -> bool:
    """A formula has given each group a level of its own, as in ``C(school)[T.2]``."""
    dummy = re.compile(rf"(C\()?{re.escape(column)}(,.*)?\)?\[")
    return any(dummy.match(term) for term in fit.terms)
