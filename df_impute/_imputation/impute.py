"""From the arguments of `impute` and `resume` to a run of chains."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from df_impute._data_checks import advice
from df_impute._frames.encoding import check_names
from df_impute._imputation.chain.engine import run_chains
from df_impute._imputation.chain.outcome_model import FAMILIES
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.methods import registry
from df_impute._imputation.methods.registry import NAMES
from df_impute._imputation.missed_waves import with_missed_waves
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.request import AnalysisModel, Request
from df_impute._imputation.run import Exclusion
from df_impute._runtime import limits
from df_impute._runtime.parallel import one_blas_thread
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema import coercion
from df_impute._schema.coercion import Names
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import Validated, validate
from df_impute.errors import DataError, SchemaError, few, suggestion, warn


def impute(
    frame: Any,
    validated: Validated,
    m: int,
    *,
    seed: Seed,
    method: Any,
    columns: Names | None,
    exclude: Names | None,
    predictors: Names | Mapping[Any, Names] | None,
    analysis: str | None,
    family: str | None,
    missed_waves: bool,
    iterations: int | None,
    n_jobs: int | None,
) -> Drawn:
    """See `Survey.impute`."""
    m = limits.positive("m", m)
    if iterations is not None:
        iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
    seed = fixed_seed(seed)
    schema = validated.schema
    if missed_waves:
        frame = with_missed_waves(frame, schema, validated.reading.table)
        validated = validate(frame, schema, validated.levels)
    advice.warn_of_clusters(frame, schema)

    with one_blas_thread():
        request = read_request(validated, method, columns, exclude, predictors, analysis, family)
        plan = Plan(validated.questionnaire, request)
    warn_of_gaps(plan)
    settings = settings_of(request) | {"seed": seed, "analysis": analysis, "family": family}
    run = run_chains(plan, m, seed, iterations or plan.sweeps, n_jobs, settings)
    return Drawn(frame, schema, validated, request, run)


def read_request(
    validated: Validated,
    method: Any = "auto",
    columns: Any = None,
    exclude: Any = None,
    predictors: Any = None,
    analysis: str | None = None,
    family: str | None = None,
) -> Request:
    """Check what the user asked for against the frame."""
    table, schema = validated.reading.table, validated.questionnaire.schema
    if isinstance(method, Mapping):
        method = dict(coercion.by_column(method, lambda given: given))
    for given in method.values() if isinstance(method, dict) else [method]:
        registry.check(given)
    if predictors is not None and not isinstance(predictors, Mapping):
        predictors = dict.fromkeys(table, coercion.names(predictors))
    if family is not None and analysis is None:
        raise ValueError('family= describes the model of analysis=, as in analysis="y ~ x".')
    request = Request(
        method,
        None if columns is None else coercion.names(columns),
        coercion.names(exclude),
        coercion.by_column(predictors, coercion.names),
        None if analysis is None else _read_analysis(analysis, family, validated),
        unmodelled_columns(validated),
    )
    named = [
        *(request.columns or ()),
        *request.exclude,
        *(method if isinstance(method, dict) else ()),
    ]
    named += [name for key, names in request.predictors.items() for name in (key, *names)]
    check_names(named, [*table, *schema.ids, *request.left_out])
    advice.advise(validated, request.columns, request.exclude, request.left_out)
    return request


def _read_analysis(formula: str, family: str | None, validated: Validated) -> AnalysisModel:
    if family is not None and family not in FAMILIES:
        raise SchemaError(f"analysis= takes no family {family!r}. {suggestion(family, FAMILIES)}")
    from df_impute._formulas.analysis_formula import read_formula  # loads formulaic

    outcome, terms = read_formula(formula, validated.questionnaire)
    return AnalysisModel(outcome, terms, family)


def settings_of(request: Request) -> dict[str, Any]:
    """The request in plain values, for the record."""
    method = request.method
    return {
        "method": {name: registry.describe(given) for name, given in method.items()}
        if isinstance(method, dict)
        else registry.describe(method),
        "columns": None if request.columns is None else list(request.columns),
        "exclude": list(request.exclude),
        "predictors": {name: list(names) for name, names in request.predictors.items()},
    }


def warn_of_gaps(plan: Plan) -> None:
    """Tell of holes that stay, unless the user chose to leave them."""
    wanted = plan.table if plan.request.columns is None else plan.request.columns
    wanted = [name for name in wanted if name not in plan.request.exclude]
    exclusions = plan.roles.exclusions
    if empty := [name for name in wanted if exclusions.get(name) is Exclusion.NEVER_OBSERVED]:
        warn(
            f"{few(empty, 10)} has no observed value, and is left empty, as is whatever it steers. "
            "Drop it, or name it in exclude=."
        )
    left_out = [name for name in wanted if name in plan.request.left_out and name in plan.table]
    if texts := [name for name in left_out if plan.table[name].missing.any()]:
        warn(
            f"{few(texts, 10)} looks like an id or free text, so its holes are not filled. Declare "
            "it in ids= to confirm this, or in nominal= to model it."
        )


def resumed(drawn: Completed, iterations: int, method: Any, n_jobs: int | None) -> Drawn:
    if not isinstance(drawn, Drawn):
        raise DataError("Only the result of impute has chains. Resume it before any pipe.")
    iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
    run = drawn.run
    settings = run.settings
    if settings.get("shifts"):
        raise DataError("More sweeps would wash out the shift. Resume first, and then shift.")
    method = drawn.request.method if method is None else method
    given = method.values() if isinstance(method, Mapping) else [method]
    if unknown := [each for each in given if isinstance(each, str) and each not in NAMES]:
        raise DataError(f"A file holds no code, so pass {few(unknown)} again, as method=.")
    options = {k: settings[k] for k in ("columns", "exclude", "predictors", "analysis", "family")}
    request = read_request(drawn.validated, method, **options)
    plan = Plan(drawn.validated.questionnaire, request)
    if changed := [name for name in run.methods if plan.methods.get(name) != run.methods[name]]:
        raise DataError(
            f"{changed[0]!r} was drawn by {run.methods[changed[0]]}. Resume with the same method, "
            "or impute anew."
        )
    same = plan.rows.keys() == run.rows.keys()
    if not same or not all(np.array_equal(plan.rows[n], rows) for n, rows in run.rows.items()):
        raise DataError("This release would fill other cells than the saved run did. Impute anew.")
    run = run_chains(plan, len(drawn), settings["seed"], iterations, n_jobs, settings, run)
    return Drawn(drawn.source, drawn.schema, drawn.validated, request, run)
