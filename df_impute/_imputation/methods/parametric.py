"""Draws from parametric models, each with its parameters drawn from their posterior."""

from dataclasses import dataclass, replace

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.class_probabilities import (
    Forecast,
    check_few_classes,
    from_probabilities,
)
from df_impute._imputation.methods.default.linear_index import IndexModel, standardised
from df_impute._imputation.methods.pmm import posterior
from df_impute._imputation.methods.rounding import to_column
from df_impute._imputation.methods.task import Draw, Task
from df_impute._imputation.methods.thinning import thinned
from df_impute._numerics.linear.maximum_likelihood import fit

# A weak normal prior, with a standard deviation of 2.5, keeps draws finite under separation.
_PRIOR_PRECISION = 0.16
_CONSTANT_PRECISION = 0.01  # an intercept's prior is weaker still
_MAX_PARAMETERS = 400


def linear(task: Task) -> Draw:
    """Bayesian linear regression with normal errors."""
    task = thinned(task)
    scores, centre, scale = standardised(task.y)
    index, sigma = posterior(IndexModel(task, np.ones(len(task.y))), scores)

    def draw(which: Ints) -> Floats:
        values = index.recipients[0, which] + sigma * task.rng.standard_normal(len(which))
        return to_column(centre + scale * values, task.target, task.rng)

    return draw


@dataclass(frozen=True)
class Logistic:
    """Ordered or multinomial logistic regression. For two classes either is the plain one."""

    family: str

    def __call__(self, task: Task) -> Draw:
        forecast = self.forecast(thinned(task), drawn=True)
        return from_probabilities(forecast.probabilities, forecast.values, task.rng)

    def forecast(self, task: Task, drawn: bool = False) -> Forecast:
        """The probabilities at the estimate or, if `drawn`, at parameters from the posterior."""
        if task.has_classes:
            codes, values = task.classes
        else:
            values, codes = np.unique(task.y, return_inverse=True)
        check_few_classes(task, len(values))
        if len(values) == 1:
            chances: Floats = np.ones((len(task.recipients), 1))
        else:
            if self.family == "multinomial":  # the time grows with the cube of the parameters
                room = min(task.max_terms, _MAX_PARAMETERS // (len(values) - 1))
                task = replace(task, max_terms=room)
            x, x_new = with_effects(task)
            chances = logistic(self.family, x, codes, x_new, rng=task.rng if drawn else None)
        return Forecast(values, chances, chances)


multinomial = Logistic("multinomial")
proportional_odds = Logistic("ordered_logit")


def logistic(
    family: str,
    x: Floats,
    codes: Ints,
    x_new: Floats,
    weights: Floats | None = None,
    rng: np.random.Generator | None = None,
) -> Floats:
    """(new rows, classes seen) probabilities; with `rng`, at parameters from their posterior."""
    if family == "multinomial":  # the ordered model has cut points in place of a constant
        x = np.column_stack((np.ones(len(x)), x))
        x_new = np.column_stack((np.ones(len(x_new)), x_new))
    ridge = np.where(x.std(axis=0) > 0, _PRIOR_PRECISION, _CONSTANT_PRECISION)
    model = fit(family, x, codes.astype(float), weights, ridge=ridge)
    if rng is None:
        return model.predict(x_new)
    # The posterior is about normal, and its precision is the information.
    root = np.linalg.cholesky(model.information)
    noise = np.linalg.solve(root.T, rng.standard_normal(len(root)))
    return model.predict(x_new, model.parameters + noise)


def with_effects(task: Task) -> tuple[Floats, Floats]:
    """The design matrices, with a column for the drawn effects of each shrunken feature."""
    if not len(task.predictors.shrunken):
        return task.x_donors, task.x_recipients
    model = IndexModel(task, np.ones(len(task.y)))
    if task.has_classes:
        scores = model.class_scores(1)
    else:
        scores, _, _ = standardised(task.y)
    _, effects = model.with_effects(scores, model.full.solve(scores))
    by_feature = zip(task.predictors.shrunken, effects, strict=True)
    columns = np.array([effect[0, task.features.bins[:, f]] for f, effect in by_feature]).T
    return (
        np.hstack((task.x_donors, columns[task.donors])),
        np.hstack((task.x_recipients, columns[task.recipients])),
    )
