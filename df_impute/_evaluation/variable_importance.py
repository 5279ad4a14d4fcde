"""Which predictors a tree method relies on."""

from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._evaluation.drivers import dependants
from df_impute._evaluation.evaluate import request_for
from df_impute._frames.libraries import library_of
from df_impute._imputation.methods import registry
from df_impute._imputation.methods.task import Task
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.plan.roles import assign_roles
from df_impute._imputation.request import Request
from df_impute._runtime.seeds import Seed, fixed_seed
from df_impute._schema.coercion import Names
from df_impute._schema.questionnaire import Questionnaire
from df_impute._validation.validation import Validated
from df_impute.errors import DataError, few


def variable_importance(
    frame: Any,
    validated: Validated,
    column: str | int,
    method: Any,
    *,
    exclude: Names | None,
    predictors: Names | None,
    seed: Seed,
) -> Any:
    """See `Survey.variable_importance`."""
    name, request = request_for(validated, column, exclude, predictors)
    registry.check(method)
    rng = np.random.default_rng(fixed_seed(seed))
    found = importances(validated.questionnaire, request, name, method, rng)
    columns = {"predictor": list(found), "importance": list(found.values())}
    return library_of(frame).from_dict(columns)


def importances(
    questionnaire: Questionnaire, request: Request, name: str, method: Any, rng: np.random.Generator
) -> dict[str, float]:
    """Each predictor's share of the impurity that the method's splits remove, largest first."""
    roles = assign_roles(questionnaire, request)
    if name in roles.exclusions or name not in roles.predicting:
        raise DataError(f"{name!r} cannot be modelled ({roles.notes.get(name, 'it is an id')}).")
    layout = FeatureLayout(questionnaire, request, replace(roles, drawn=[]))
    target = layout.target(name)
    chosen = registry.choose(getattr(method, "method", method), target)
    if not hasattr(chosen.method, "gains"):
        able = [key for key, other in registry.METHODS.items() if hasattr(other, "gains")]
        raise ValueError(f"{chosen.name} reports no importance. Choose from {few(able, 10)}.")
    names = set(request.predictors.get(name, roles.predicting)) - dependants(questionnaire, [name])
    predictors = layout.predictors(layout.mask(names) | layout.context_of(name))
    donors = np.flatnonzero(target.teaches)
    task = Task(target, target.seen, donors, donors[:0], layout.observed, predictors, rng)
    gains = chosen.method.gains(task)
    found: dict[str, float] = {}
    for feature in predictors.all:
        source = layout.list[feature].source
        found[source] = found.get(source, 0.0) + float(gains[feature] / (gains.sum() or 1))
    return dict(sorted(found.items(), key=lambda item: -item[1]))
