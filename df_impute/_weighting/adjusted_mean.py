"""From the arguments of `adjusted_mean` to its fitted models and its result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from df_impute._data_checks import advice
from df_impute._estimation import estimate_warnings
from df_impute._estimation.design.sample import Sample
from df_impute._estimation.pooling.rubins_rules import pool
from df_impute._estimation.pooling.scales import Proportion, Scale
from df_impute._frames.encoding import check_names
from df_impute._frames.libraries import library_of, names_of
from df_impute._runtime import limits
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema import coercion
from df_impute._schema.expressions import parse
from df_impute._validation.validation import Validated
from df_impute._weighting import overlap_and_balance
from df_impute._weighting.adjusted_result import AdjustedMean
from df_impute._weighting.doubly_robust import Adjustment, MethodName
from df_impute._weighting.nonresponse import Nonresponse
from df_impute._weighting.predictor_choice import Coded
from df_impute._weighting.working_models import ModelName, WorkingModel
from df_impute.errors import DataError, SchemaError, few, suggestion, warn

Variance: TypeAlias = Literal["influence", "replicates", "bootstrap"]


def adjusted_mean(
    frame: Any,
    validated: Validated,
    sample: Sample,
    column: str,
    *,
    method: MethodName,
    model: ModelName,
    by: str | Sequence[str] | None,
    where: str | None,
    predictors: str | Sequence[str] | None,
    exclude: str | Sequence[str] | None,
    variance: Variance,
    n_trees: int,
    n_bootstrap: int,
    seed: Seed,
    n_jobs: int | None,
) -> AdjustedMean[Any]:
    """See `Survey.adjusted_mean`."""
    _check_options(sample, method, model, variance)
    n_trees = limits.positive("n_trees", n_trees, limits.TREES)
    seed = fixed_seed(seed)
    if limits.positive("n_bootstrap", n_bootstrap, limits.RESAMPLES) < 2:
        raise ValueError("n_bootstrap must be at least 2, and 100 is a good start.")
    domains = coercion.names_in(() if by is None else by)
    excluded = coercion.names(exclude)
    wanted = None if predictors is None else coercion.names(predictors)
    case = Nonresponse(validated, sample, _one(column), domains, where)
    conditions = () if where is None else parse(where).names
    check_names([case.name, *domains, *conditions], list(case.table))
    check_names([*(wanted or ()), *excluded], [*names_of(frame), *case.table])
    if case.name in conditions:
        raise SchemaError(f"where= tests {case.name!r}, which is partly unknown. Use impute.")

    # Choose the predictors, and set up the models on them.
    problem = case.problem()
    n_rows = len(frame)
    adjusts = method != "observed"
    names, left_out = case.predictors(wanted, excluded, warns=adjusts)
    advice.check_adjustment(validated, case.name, [*names, *left_out] if adjusts else [])
    coded = Coded.with_skips([case.table[name] for name in names], n_rows)
    models: list[WorkingModel | None]
    if not adjusts:
        models = [None]
    elif model == "linear":
        # A regression cannot take holes, so there is one model for each imputation of them.
        completed = case.completed(names, seed, n_jobs)
        codings = [Coded.of(columns, n_rows, standardise=True) for columns in completed]
        models = [WorkingModel(model, each.features) for each in codings]
    else:
        models = [WorkingModel(model, coded.features, n_trees, n_jobs)]
    if adjusts and case.undetermined.any():
        for_filter = Coded.with_skips(case.filter_predictors(names), n_rows, model == "linear")
        filter_model = WorkingModel(model, for_filter.features, n_trees, n_jobs)
        problem = replace(problem, filter_model=filter_model)

    # Fit each model, and pool the results as those of imputations.
    analyses = []
    solutions = []
    for each in models:
        problem = replace(problem, method=method, model=each)
        solutions.append(problem.solve(seed))
        fitted = solutions[-1].adjustment
        if variance == "influence":
            covariance = fitted.covariance(method, problem.design)
        else:
            covariance = problem.refitted_covariance(fitted, seed, n_bootstrap, n_jobs)
        analyses.append(case.analysis(fitted, problem, covariance))
    propensity = np.mean([solved.adjustment.propensity for solved in solutions], axis=0)
    fitted = replace(fitted, propensity=propensity)

    title = f"Mean, {method.replace('_', ' ')}"
    if adjusts:
        title += f" ({model})"
    pooled = pool(analyses)
    result: AdjustedMean[Any] = AdjustedMean(
        pooled.take(np.flatnonzero(pooled.sizes["weighted_n"])),
        library_of(frame),
        title,
        by=tuple(domains),
        notes=(
            *case.universe.notes(),
            *_notes(case, fitted, method, variance, len(names)),
            *estimate_warnings.few_units(case.universe.schema, sample, None),
        ),
        _scale=Proportion("wilson") if case.is_share else Scale(),
        predictors=names,
        left_out=left_out,
        seed=seed,
        _problem=problem,
        _solved=solutions[-1]._replace(adjustment=fitted),
        _coded=coded,
    )
    thin = np.array(result.labels)[np.isnan(result.pooled.std_error)]
    if len(thin):
        warn(f"Too few respondents or sampled units to estimate {few(thin)}. Merge domains.")
    overlap = overlap_and_balance.poor_overlap(fitted) if adjusts else None
    if overlap:
        warn(
            f"{overlap} The estimate for such rows is a guess. See which they are in the "
            "result's tree, and declare a filter, exclude= a giveaway or narrow with where=."
        )
    return result


def _check_options(sample: Sample, method: str, model: str, variance: str) -> None:
    options = {
        "method": (method, MethodName),
        "model": (model, ModelName),
        "variance": (variance, Variance),
    }
    for keyword, (given, kind) in options.items():
        if given not in get_args(kind):
            raise ValueError(
                f"There is no {keyword} {given!r}. {suggestion(given, get_args(kind))}"
            )
    replicates = sample.replicates
    if sample.df < 1:
        raise DataError("No stratum has two PSUs. Check strata= and psu=, or merge strata.")
    if variance == "replicates" and replicates is None:
        raise SchemaError('Declare replicates=, or use variance="bootstrap".')
    if variance == "bootstrap" and replicates is not None:
        raise SchemaError('This design has its own replicates: use variance="replicates".')
    jackknife = variance == "replicates" and replicates and replicates.kind == "jackknife"
    if jackknife and method != "observed" and model != "linear":
        raise SchemaError(
            "A jackknife magnifies the jumps of refitted trees into far too large a variance. "
            'Use variance="influence", which reads the same replicate weights.'
        )


def _one(column: object) -> str:
    if len(names := coercion.names(column)) != 1:
        raise SchemaError(f"adjusted_mean takes one column at a time, and got {column!r:.60}.")
    return names[0]


def _notes(
    case: Nonresponse, fitted: Adjustment, method: str, variance: str, n_predictors: int
) -> list[str]:
    column = case.table[case.name]
    answers = np.count_nonzero(column.observed[case.asked])
    notes = [f"{answers:,} of the {len(case.asked):,} rows that were asked responded."]
    if ranges := np.count_nonzero((column.bracketed & column.missing)[case.asked]):
        notes.append(
            f"{ranges:,} gave only a range and count as nonrespondents; impute uses ranges."
        )
    if unknown := np.count_nonzero(case.undetermined):
        fate = "left out" if method == "observed" else "stood for by like rows"
        notes.append(f"{unknown:,} rows whose filter is unanswered are {fate}.")
    if method != "observed":
        size = overlap_and_balance.kish(fitted.adjusted_weights)
        notes.append(f"{n_predictors:,} predictors; effective sample size {size:,.0f}.")
    if variance != "influence":
        notes.append(f"Standard errors: by refitting ({variance}).")
    elif method in ("ipw", "regression"):
        notes.append("Standard errors include the distance from the doubly robust estimate.")
    return notes
