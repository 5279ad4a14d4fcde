"""From the arguments of `impute` and `resume` to a run of chains."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Ints
from df_impute._data_checks import advice
from df_impute._frames.encoding import check_names
from df_impute._frames.libraries import names_of
from df_impute._imputation.chain.convergence import warn_if_unmixed
from df_impute._imputation.chain.engine import run_chains
from df_impute._imputation.completed_frames import Completed, Drawn
from df_impute._imputation.long_data import warn_of_repeated_ids, warn_of_stacked_imputations
from df_impute._imputation.methods import registry
from df_impute._imputation.methods.registry import NAMES
from df_impute._imputation.missed_waves import with_missed_waves
from df_impute._imputation.outcome_models.stated_models import read_analysis
from df_impute._imputation.parts.separate_groups import check_groups, find_groups
from df_impute._imputation.parts.split_run import SplitRun
from df_impute._imputation.parts.updating import Published, imputations_to_keep, updated
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.plan.roles import assign_roles
from df_impute._imputation.request import Request
from df_impute._imputation.run import Exclusion, Run
from df_impute._runtime import limits
from df_impute._runtime.parallel import one_blas_thread
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema import coercion
from df_impute._schema.coercion import Names
from df_impute._schema.name_patterns import by_matching_name, matching_names
from df_impute._schema.questionnaire import Questionnaire
from df_impute._validation.answer_columns import unmodelled_columns
from df_impute._validation.validation import Validated, validate
from df_impute.errors import DataError, few, warn

DEFAULT_IMPUTATIONS = 15


def impute(
    frame: Any,
    validated: Validated,
    m: int | None,
    *,
    seed: Seed,
    method: Any,
    columns: Names | None,
    exclude: Names | None,
    predictors: Names | Mapping[Any, Names] | None,
    analysis: str | Sequence[str] | None,
    family: str | None,
    missed_waves: bool,
    iterations: int | None,
    n_jobs: int | None,
    by: Names | None = None,
    keep: Published | None = None,
) -> Drawn:
    """See `Survey.impute`."""
    if m is not None:
        m = limits.positive("m", m)
    if keep is not None:
        m = imputations_to_keep(keep, m)
    m = m or DEFAULT_IMPUTATIONS
    if iterations is not None:
        iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
    seed = fixed_seed(seed)
    schema = validated.schema
    if missed_waves:
        frame = with_missed_waves(frame, schema, validated.reading.table)
        validated = validate(frame, schema, validated.levels)
    advice.warn_of_clusters(frame, schema)
    warn_of_repeated_ids(frame, schema)
    grouping = list(coercion.names(by))
    warn_of_stacked_imputations(frame, grouping)
    check_names(grouping, [*names_of(frame), *schema.derived])

    questionnaire = validated.questionnaire
    with one_blas_thread():
        request = read_request(validated, method, columns, exclude, predictors, analysis, family)
    warn_of_gaps(questionnaire, request)
    settings = settings_of(request) | {"seed": seed, "analysis": analysis, "family": family}
    if not grouping and keep is None:
        with one_blas_thread():
            plan = Plan(questionnaire, request)
        run = run_chains(plan, m, seed, iterations or plan.sweeps, n_jobs, settings)
        return Drawn(frame, schema, validated, request, run)

    groups = find_groups(frame, questionnaire, grouping)
    split = SplitRun(questionnaire, request, groups, settings | {"by": grouping})
    if grouping:
        check_groups(groups, questionnaire, split.roles.drawn)
    if keep is None:
        run = split.draw(m, iterations, n_jobs)
    else:
        run = updated(split, frame, keep, iterations, n_jobs)
    if not run.best_guesses:
        warn_if_unmixed(run)
    return Drawn(frame, schema, validated, request, run)


def read_request(
    validated: Validated,
    method: Any = "auto",
    columns: Any = None,
    exclude: Any = None,
    predictors: Any = None,
    analysis: str | Sequence[str] | None = None,
    family: str | None = None,
) -> Request:
    """Check what the user asked for against the frame."""
    table = validated.reading.table
    present = [*table, *validated.schema.ids, *validated.reading.unreadable]

    def names(given: Any) -> tuple[str, ...]:
        return tuple(matching_names(coercion.names(given), present))

    if isinstance(method, Mapping):
        method = by_matching_name(coercion.by_column(method, lambda given: given), present)
    for given in method.values() if isinstance(method, dict) else [method]:
        registry.check(given)
    if predictors is not None and not isinstance(predictors, Mapping):
        predictors = dict.fromkeys(table, coercion.names(predictors))
    request = Request(
        method,
        None if columns is None else names(columns),
        names(exclude),
        by_matching_name(coercion.by_column(predictors, names), present),
        read_analysis(analysis, family, validated.questionnaire),
        unmodelled_columns(validated),
    )
    check_names(request.named_columns(), [*table, *validated.schema.ids, *request.left_out])
    advice.advise(validated, request.columns, request.exclude, request.left_out)
    return request


def settings_of(request: Request) -> dict[str, Any]:
    """The request in plain values, for the record."""
    method: str | dict[str, str]
    if isinstance(request.method, dict):
        method = {name: registry.describe(given) for name, given in request.method.items()}
    else:
        method = registry.describe(request.method)
    return {
        "method": method,
        "columns": None if request.columns is None else list(request.columns),
        "exclude": list(request.exclude),
        "predictors": {name: list(names) for name, names in request.predictors.items()},
    }


def warn_of_gaps(questionnaire: Questionnaire, request: Request) -> None:
    """Tell of holes that stay, unless the user chose to leave them."""
    table = questionnaire.resolved
    asked_for = table if request.columns is None else request.columns
    wanted = [name for name in asked_for if name not in request.exclude]
    exclusions = assign_roles(questionnaire, request).exclusions
    empty = [name for name in wanted if exclusions.get(name) is Exclusion.NEVER_OBSERVED]
    if empty:
        warn(
            f"{few(empty, 10)} has no observed value, and is left empty, as is whatever it steers. "
            "Drop it, or name it in exclude=."
        )
    left_out = [name for name in wanted if name in request.left_out and name in table]
    texts = [name for name in left_out if table[name].missing.any()]
    if texts:
        warn(
            f"{few(texts, 10)} looks like an id or free text, so its holes are not filled. Declare "
            "it in ids= to confirm this, or in nominal= to model it."
        )


def resumed(drawn: Completed, iterations: int, method: Any, n_jobs: int | None) -> Drawn:
    """See `MultiplyImputed.resume`."""
    if not isinstance(drawn, Drawn):
        raise DataError("Only the result of impute has chains. Resume it before any pipe.")
    iterations = limits.positive("iterations", iterations, limits.ITERATIONS)
    run = drawn.run
    settings = run.settings
    if settings.get("shifts"):
        raise DataError("More sweeps would wash out the shift. Resume first, and then shift.")
    request = _request_again(drawn, method)
    questionnaire = drawn.validated.questionnaire
    if "by" in settings:  # the run was made in parts
        groups = find_groups(drawn.source, questionnaire, settings["by"])
        split = SplitRun(questionnaire, request, groups, settings)
        _check_same_cells(split.rows, run)
        longer = split.resume(run, iterations, n_jobs)
        _check_same_methods(longer.methods, run)
        if not longer.best_guesses:
            warn_if_unmixed(longer)
    else:
        plan = Plan(questionnaire, request)
        _check_same_methods(plan.methods, run)
        _check_same_cells(plan.rows, run)
        longer = run_chains(plan, len(drawn), settings["seed"], iterations, n_jobs, settings, run)
    return Drawn(drawn.source, drawn.schema, drawn.validated, request, longer)


def _request_again(drawn: Drawn, method: Any) -> Request:
    """The request of a run, which a loaded one has only as plain values."""
    if method is None:
        method = drawn.request.method
    if unknown := methods_by_name_only(method):
        raise DataError(f"A file holds no code, so pass {few(unknown)} again, as method=.")
    keywords = ("columns", "exclude", "predictors", "analysis", "family")
    return read_request(drawn.validated, method, **{x: drawn.run.settings[x] for x in keywords})


def methods_by_name_only(method: Any) -> list[str]:
    """The user's own methods, of which a saved file holds just the names."""
    given = method.values() if isinstance(method, Mapping) else [method]
    return [each for each in given if isinstance(each, str) and each not in NAMES]


def _check_same_methods(methods: Mapping[str, str], run: Run) -> None:
    for name, method in run.methods.items():
        if methods.get(name) != method:
            raise DataError(
                f"{name!r} was drawn by {method}. Resume with the same method, or impute anew."
            )


def _check_same_cells(rows: Mapping[str, Ints], run: Run) -> None:
    same_columns = rows.keys() == run.rows.keys()
    if not same_columns or not all(np.array_equal(rows[name], run.rows[name]) for name in rows):
        raise DataError("This release would fill other cells than the saved run did. Impute anew.")
