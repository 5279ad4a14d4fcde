"""Which predictors a tree method relies on."""

from dataclasses import replace
from typing import Any

import numpy as np

from df_impute.errors import DataError, few
from df_impute.evaluation.drivers import dependants
from df_impute.imputation.layout import Layout
from df_impute.imputation.methods import registry
from df_impute.imputation.request import Request
from df_impute.imputation.roles import assign_roles
from df_impute.imputation.task import Task
from df_impute.schema.questionnaire import Questionnaire


def importances(
    questionnaire: Questionnaire, request: Request, name: str, method: Any, rng: np.random.Generator
) -> dict[str, float]:
    """Each predictor's share of the impurity that the method's splits remove, largest first."""
    roles = assign_roles(questionnaire, request)
    if name in roles.notes or name not in roles.predicting:
        raise DataError(f"{name!r} cannot be modelled ({roles.notes.get(name, 'it is an id')}).")
    layout = Layout(questionnaire, request, replace(roles, drawn=[]))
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
