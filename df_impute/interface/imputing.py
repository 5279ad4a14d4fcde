"""From the arguments of `impute` to a run of chains."""

import operator
from collections.abc import Mapping
from typing import Any

import numpy as np

from df_impute.errors import few, warn
from df_impute.frames import advice
from df_impute.frames.analysis import read_analysis
from df_impute.frames.encoding import check_names
from df_impute.frames.validation import Validated
from df_impute.imputation.methods import registry
from df_impute.imputation.plan import Plan
from df_impute.imputation.request import Request
from df_impute.imputation.roles import NEVER_OBSERVED
from df_impute.schema import coercion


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
        None if analysis is None else read_analysis(analysis, family, list(table)),
        advice.left_out(validated),
    )
    named = [
        *(request.columns or ()),
        *request.exclude,
        *(method if isinstance(method, dict) else ()),
    ]
    named += [name for key, names in request.predictors.items() for name in (key, *names)]
    check_names(named, [*table, *schema.ids, *request.left_out])
    advice.advise(validated, request)
    return request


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


def fixed_seed(seed: int | np.random.Generator | None) -> int:
    """A seed that can be recorded, so that even an unseeded run can be repeated."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**53))
    if not hasattr(seed, "__index__") or seed < 0:
        raise ValueError(f"seed must be a whole number of at least 0, or None; got {seed!r:.40}.")
    return operator.index(seed)


def warn_of_gaps(plan: Plan) -> None:
    """Tell of holes that stay, unless the user chose to leave them."""
    wanted = plan.table if plan.request.columns is None else plan.request.columns
    wanted = [name for name in wanted if name not in plan.request.exclude]
    if empty := [name for name in wanted if plan.notes.get(name) == NEVER_OBSERVED]:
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
