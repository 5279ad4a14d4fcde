"""From the arguments of `evaluate` to its trials."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from df_impute._evaluation import ampute
from df_impute._evaluation.evaluation_result import Evaluation
from df_impute._evaluation.trials import Study
from df_impute._frames.libraries import library_of
from df_impute._imputation import impute
from df_impute._imputation.methods import registry
from df_impute._imputation.plan.roles import assign_roles
from df_impute._imputation.request import Request
from df_impute._imputation.run import Exclusion
from df_impute._runtime import limits
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema import coercion
from df_impute._schema.coercion import Names
from df_impute._validation.validation import Validated
from df_impute.errors import SchemaError


def evaluate(
    frame: Any,
    validated: Validated,
    column: str | int,
    methods: Any,
    *,
    mechanisms: str | Sequence[str] | Mapping[str, Any],
    props: float | Sequence[float] | None,
    repeats: int,
    m: int,
    exclude: Names | None,
    predictors: Names | None,
    seed: Seed,
    n_jobs: int | None,
) -> Evaluation[Any]:
    """See `Survey.evaluate`."""
    name, request = request_for(validated, column, exclude, predictors)
    study = Study(
        validated.questionnaire,
        name,
        request,
        _labelled(methods),
        limits.positive("m", m, limits.IMPUTATIONS),
        fixed_seed(seed),
    )
    trials = study.run(
        ampute.read_mechanisms(name, mechanisms),
        list(dict.fromkeys(map(ampute.read_prop, coercion.listed(props)))) or [None],
        limits.positive("repeats", repeats, limits.REPEATS),
        n_jobs,
    )
    return Evaluation(study.questionnaire.table[name], trials, library_of(frame))


def request_for(
    validated: Validated, column: str | int, exclude: Names | None, predictors: Names | None
) -> tuple[str, Request]:
    """The name of the one column to impute, and the request to do so."""
    name = coercion.name(column)
    request = impute.read_request(validated, "auto", name, exclude, predictors)
    if name in request.exclude:
        raise SchemaError(f"{name!r} is the column to impute. Take it out of exclude=.")
    roles = assign_roles(validated.questionnaire, replace(request, columns=None))
    if roles.exclusions.get(name) is Exclusion.CARRIED:
        raise SchemaError(f"{name!r} is never imputed ({roles.notes[name]}). Name another column.")
    return name, request


def _labelled(methods: Any) -> dict[str, Any]:
    if isinstance(methods, Mapping):
        labelled = {str(label): method for label, method in methods.items()}
    else:
        labelled = {}
        for method in methods if isinstance(methods, list | tuple) else [methods]:
            label = " ".join(registry.describe(method).split())
            if label in labelled:
                label = f"{label} ({len(labelled) + 1})"
            labelled[label] = method
    if not labelled:
        raise ValueError('methods= is empty. Name some, such as ["auto", "pmm"].')
    for method in labelled.values():
        registry.check(method)
    return labelled
