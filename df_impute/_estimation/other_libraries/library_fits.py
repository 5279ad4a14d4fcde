"""The fits of statsmodels, linearmodels and lifelines, read as their own summaries print them.

A fit's attributes do not always hold what it prints, and its residual df count rows even where its
standard errors rest on a few clusters. No library is imported: a fit is known by its attributes
and by the names of its classes.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from df_impute._arrays.array_types import Floats
from df_impute._estimation.design.variance import rescaled
from df_impute.errors import DataError

# The first letters of statsmodels' names for sandwich covariances.
_SANDWICHES = ("hc", "hac", "nw", "cluster", "robust", "bias_reduced")
_PERSON_MODELS = {"RandomEffects", "BetweenOLS", "FirstDifferenceOLS"}


@dataclass(frozen=True, eq=False)
class LibraryFit:
    """The estimates of one frame, and what their standard errors allow for.

    Attributes
    ----------
    estimate : (k,)
    covariance : (k, k), or (k,) if the fit keeps only its variances.
    residual_df : infinite if the fit has none.
    weighted : the rows have unequal weights. None if there is no telling, as for a plain pair.
    sandwich : the covariance is robust, which sampling weights require.
    clusters : how many the covariance rests on, or None if it takes rows to be independent.
    person_effects : a panel model has taken out or modelled each person's level.
    notes : what the pooled result should say.
    faults : where the library is known to mishandle this fit's weights.
    follow_up : the time and the event of each row, if it is a survival model.
    """

    terms: list[str]
    estimate: Floats
    covariance: Floats
    residual_df: float = np.inf
    rows: float | None = None
    weighted: bool | None = None
    sandwich: bool = False
    clusters: int | None = None
    person_effects: bool = False
    notes: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()
    follow_up: tuple[Floats, Floats] | None = None

    @property
    def df(self) -> float:
        if self.clusters is None:
            return self.residual_df
        return min(self.residual_df, self.clusters - 1.0)


def read_library_fit(result: Any) -> LibraryFit | None:
    """None if the result is no fit that we know."""
    if hasattr(result, "margeff_options"):
        return _marginal_effects(result)
    if hasattr(result, "cov_params") and hasattr(result, "bse"):
        return _statsmodels(result)
    if hasattr(result, "std_errors") and hasattr(result, "cov"):
        return _linearmodels(result)
    if hasattr(result, "variance_matrix_"):
        return _lifelines(result)
    return None


def term_name(label: Any) -> str:
    """A term of a model with several equations is named ``equation: term``."""
    return ": ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def number(result: Any, *spellings: str) -> float | None:
    """The first of these attributes that the result has as one number."""
    for spelling in spellings:
        try:
            return float(np.asarray(getattr(result, spelling)).item())
        except (AttributeError, NotImplementedError, TypeError, ValueError):
            continue
    return None


def _statsmodels(result: Any) -> LibraryFit:
    model = result.model
    estimate = _flat(result.params)
    covariance = _as_printed(result, result.cov_params(), result.bse)
    fit = _with_statsmodels_design(result, _statsmodels_terms(result), estimate, covariance)
    if "PHReg" in _classes(model):
        return replace(fit, follow_up=(_flat(model.endog), _flat(model.status)))
    if "MixedLM" not in _classes(model):
        return fit

    # `params` holds the variance components in units of the residual variance. The summary
    # multiplies them by that variance, but their standard errors only by its root.
    is_component = np.arange(len(estimate)) >= len(result.fe_params)
    rows, columns = np.tril_indices(result.k_re)
    components = [*np.asarray(result.cov_re)[rows, columns], *result.vcomp]
    factor = np.where(is_component, np.sqrt(result.scale), 1)
    return replace(
        fit,
        estimate=np.append(result.fe_params, components),
        covariance=covariance * np.outer(factor, factor),
        notes=(
            "The standard errors of variance components are those that statsmodels prints. They "
            "are off by the residual standard deviation as a factor, so base no test on them.",
        ),
    )


def _statsmodels_terms(result: Any) -> list[str]:
    params, model = result.params, result.model
    if isinstance(params, pd.Series):
        return [term_name(label) for label in params.index]
    if np.ndim(params) == 1:  # PHReg and get_robustcov_results leave the names with the model
        return [term_name(label) for label in model.data.param_names]
    if "MultinomialModel" in _classes(model):
        equations = list(model._ynames_map.values())[1:]
    else:
        equations = list(model.endog_names)
    return [term_name((equation, term)) for equation in equations for term in model.exog_names]


def _marginal_effects(margins: Any) -> LibraryFit:
    if margins.margeff_options["at"] == "all":
        raise DataError('get_margeff(at="all") has no standard errors. Use at="overall".')
    table = margins.summary_frame()
    covariance = _as_printed(margins, margins.margeff_cov, table["Std. Err."])
    terms = [term_name(label) for label in table.index]
    fit = _with_statsmodels_design(margins.results, terms, _flat(table.iloc[:, 0]), covariance)
    if not fit.weighted:
        return fit
    return replace(fit, faults=("statsmodels averages marginal effects without the weights.",))


def _with_statsmodels_design(
    result: Any, terms: list[str], estimate: Floats, covariance: Floats
) -> LibraryFit:
    model, kinds = result.model, _classes(result.model)
    cov_type = str(getattr(result, "cov_type", "")).lower()
    clusters = _statsmodels_clusters(result)
    sandwich = cov_type.startswith(_SANDWICHES) or "QIF" in kinds
    if "PHReg" in kinds:
        sandwich = clusters is not None

    # Most models keep a `weights=` that they never use, and GLM keeps its working weights there.
    weighted: bool | None = False
    if "GEE" in kinds or ("WLS" in kinds and "OLS" not in kinds):
        weighted = _vary(model.weights)
    elif "GLM" in kinds:
        weighted = _vary(model.var_weights) or _vary(model.freq_weights)
        if _vary(model.freq_weights) and clusters is None:
            sandwich = False  # HC0 then counts each row as so many independent ones
    elif "GLS" in kinds or not type(model).__module__.startswith("statsmodels"):
        weighted = None

    residual_df = number(result, "df_resid") or np.inf
    rows = number(result, "nobs")
    return LibraryFit(terms, estimate, covariance, residual_df, rows, weighted, sandwich, clusters)


def _statsmodels_clusters(result: Any) -> int | None:
    model = result.model
    options = getattr(result, "cov_kwds", None) or {}
    if options.get("groups") is not None:
        return _count(options["groups"])
    if options.get("time") is not None:
        time = np.asarray(options["time"])
        if result.cov_type.lower() == "hac-groupsum":  # Driscoll and Kraay sum within periods
            return _count(time)
        return 1 + int(np.count_nonzero(time[1:] < time[:-1]))  # each person's time starts anew
    if "PHReg" in _classes(model):  # the model has the groups of whichever fit came last
        return _count(result.groups)
    if _classes(model) & {"GEE", "QIF", "MixedLM"}:
        return _count(model.groups)
    return None


def _linearmodels(result: Any) -> LibraryFit:
    covariance = _as_printed(result, result.cov, result.std_errors)
    model = getattr(result, "model", None)
    kinds = _classes(model)
    if hasattr(result, "entity_info"):
        # A panel result offers its covariance estimator only as the owner of this method.
        estimator = result._deferred_cov.__self__
        description = type(estimator).__name__
        clusters = _count(getattr(estimator, "_clusters", None))
        if description in ("DriscollKraay", "FamaMacBethCovariance"):  # periods are their units
            clusters = int(result.time_info["total"])
        weighted: bool | None = _vary(result.model.weights.values2d)
    else:
        description = result._cov_type
        clusters = _count(result.cov_config.get("clusters"))
        weighted = _equation_weights_vary(model)
    return LibraryFit(
        [term_name(label) for label in result.params.index],
        _flat(result.params),
        covariance,
        number(result, "df_resid") or np.inf,
        number(result, "nobs"),
        weighted,
        sandwich=not description.lower().startswith(("homo", "unadjusted")),
        clusters=clusters,
        person_effects=bool(kinds & _PERSON_MODELS or getattr(model, "entity_effects", False)),
    )


def _equation_weights_vary(model: Any) -> bool | None:
    if hasattr(model, "weights"):
        return _vary(model.weights.ndarray)
    if hasattr(model, "_weights"):  # a system has one set for each equation
        return any(_vary(each.ndarray) for each in model._weights)
    return None


def _lifelines(result: Any) -> LibraryFit:
    table = result.summary
    clustered = bool(getattr(result, "cluster_col", None))
    sandwich = clustered or bool(getattr(result, "robust", False))
    if sandwich:  # `variance_matrix_` stays model-based, and only the sandwich's diagonal is kept
        covariance = _flat(table["se(coef)"]) ** 2
    else:
        covariance = _as_printed(result, result.variance_matrix_, table["se(coef)"])
    weighted = _vary(result.weights)
    faults: tuple[str, ...] = ()
    if weighted and sandwich and table.index.nlevels > 1:  # only parametric models have equations
        faults = (
            "The parametric models of lifelines take weights for counts even with robust=True, so "
            "sampling weights give wrong standard errors. Its Cox model treats them rightly.",
        )
    return LibraryFit(
        [term_name(label) for label in table.index],
        _flat(table["coef"]),
        covariance,
        weighted=weighted,
        sandwich=sandwich,
        clusters=_count(result._clusters) if clustered else None,
        faults=faults,
        follow_up=(_flat(_lifelines_times(result)), _flat(result.event_observed)),
    )


def _lifelines_times(result: Any) -> Any:
    if hasattr(result, "start_stop_and_events"):  # a model with time-varying covariates
        return result.start_stop_and_events["stop"]
    return result.durations if hasattr(result, "durations") else result.upper_bound


def _as_printed(result: Any, covariance: Any, std_errors: Any) -> Floats:
    """The (k, k) covariance, once it proves to be the source of the printed standard errors."""
    matrix = np.atleast_2d(np.asarray(covariance, dtype=float))
    printed = _flat(std_errors)
    if matrix.shape == (len(printed), len(printed)):
        with np.errstate(invalid="ignore"):
            found = np.sqrt(np.diag(matrix))
        if np.allclose(found, printed, rtol=1e-6, atol=0, equal_nan=True):
            # Two-way clusters can give a negative variance, which must not pass for zero.
            return rescaled(matrix, np.where(np.isnan(printed), np.nan, 1.0))
    raise DataError(
        f"The covariance of this {type(result).__name__} does not give the standard errors that it "
        "prints. Return the pair (estimates, covariance matrix) that you want pooled."
    )


def _flat(values: Any) -> Floats:
    """One equation after another."""
    return np.asarray(values, dtype=float).ravel(order="F")


def _classes(instance: Any) -> set[str]:
    return {each.__name__ for each in type(instance).__mro__}


def _vary(weights: Any) -> bool:
    return weights is not None and bool(np.ptp(np.asarray(weights, dtype=float)) > 0)


def _count(groups: Any) -> int | None:
    """How many clusters there are. With two ways of clustering, the fewer count."""
    if groups is None or not np.size(groups):
        return None
    return int(pd.DataFrame(np.asarray(groups)).nunique().min())
