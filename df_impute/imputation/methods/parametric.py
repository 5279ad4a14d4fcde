"""Draws from parametric models, each with its parameters drawn from their posterior."""

from collections.abc import Callable

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.errors import DataError
from df_impute.imputation.methods.index import IndexModel, thinned
from df_impute.imputation.methods.pmm import posterior, standardised
from df_impute.imputation.methods.rounding import to_column
from df_impute.imputation.task import Draw, Task
from df_impute.linear.fitting import fit

MAX_CLASSES = 50
# A weak normal prior, with a standard deviation of 2.5, keeps draws finite under separation.
_PRIOR_PRECISION = 0.16


def linear(task: Task) -> Draw:
    """Bayesian linear regression with normal errors."""
    task = thinned(task)
    scores, centre, scale = standardised(task.y)
    index, sigma = posterior(IndexModel(task, np.ones(len(task.y))), scores)

    def draw(which: Ints) -> Floats:
        values = index.recipients[0, which] + sigma * task.rng.standard_normal(len(which))
        return to_column(centre + scale * values, task.target, task.rng)

    return draw


def multinomial(task: Task) -> Draw:
    """Multinomial logistic regression, which for two classes is plain logistic regression."""
    return _classifier(task, "multinomial")


def proportional_odds(task: Task) -> Draw:
    """Ordered logistic regression."""
    return _classifier(task, "ordered_logit")


def _classifier(task: Task, family: str) -> Draw:
    task = thinned(task)
    codes, values = (
        task.classes if task.has_classes else np.unique(task.y, return_inverse=True)[::-1]
    )
    if len(values) > MAX_CLASSES:
        raise DataError(
            f"{task.target.column.name!r} has {len(values):,} different values, and a logistic "
            f'model takes {MAX_CLASSES}. Give it another method, such as "auto".'
        )
    if len(values) == 1:
        return lambda which: np.full(len(which), values[0])
    x, x_new = _with_effects(task)
    if family == "multinomial":
        x, x_new = (np.column_stack((np.ones(len(rows)), rows)) for rows in (x, x_new))
    ridge = np.where(x.std(axis=0) > 0, _PRIOR_PRECISION, 0.01)
    model = fit(family, x, codes.astype(float), ridge=ridge)
    root = np.linalg.cholesky(model.information)
    drawn = model.parameters + np.linalg.solve(root.T, task.rng.standard_normal(len(root)))
    if family != "multinomial":
        drawn[x.shape[1] :].sort()  # drawn thresholds may cross
    return from_probabilities(model.predict(x_new, drawn), values, task.rng)


def _with_effects(task: Task) -> tuple[Floats, Floats]:
    """The design matrices, with a column for the drawn effects of each shrunken feature."""
    if not len(task.predictors.shrunken):
        return task.x_donors, task.x_recipients
    model = IndexModel(task, np.ones(len(task.y)))
    scores = model.class_scores(1) if task.has_classes else standardised(task.y)[0]
    _, effects = model.with_effects(scores, model.full.solve(scores))
    columns = np.array(
        [
            effect[0, task.features.bins[:, f]]
            for f, effect in zip(task.predictors.shrunken, effects, strict=True)
        ]
    ).T
    return (
        np.hstack((task.x_donors, columns[task.donors])),
        np.hstack((task.x_recipients, columns[task.recipients])),
    )


def from_probabilities(
    probabilities: Floats, values: Floats, rng: np.random.Generator
) -> Callable[[Ints], Floats]:
    """Draw `values` by (recipients, classes) probabilities."""
    cumulative = np.cumsum(probabilities, axis=1)

    def draw(which: Ints) -> Floats:
        points = rng.random(len(which)) * cumulative[which, -1]
        return values[(cumulative[which, :-1] <= points[:, None]).sum(axis=1)]

    return draw
