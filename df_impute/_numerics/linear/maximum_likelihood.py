"""Weighted maximum likelihood for every family, with one shape of result."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias, get_args

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._numerics.linear.algebra import solve
from df_impute._numerics.linear.categorical_families import Multinomial, Ordered
from df_impute._numerics.linear.families import (
    Family,
    Gaussian,
    Logit,
    NegativeBinomial,
    Poisson,
    Probit,
    Rows,
)
from df_impute.errors import suggestion

FamilyName: TypeAlias = Literal[
    "gaussian",
    "logit",
    "probit",
    "poisson",
    "negative_binomial",
    "ordered_logit",
    "ordered_probit",
    "multinomial",
]
FAMILIES: tuple[FamilyName, ...] = get_args(FamilyName)
ORDERED = ("ordered_logit", "ordered_probit")
WITH_CLASSES = (*ORDERED, "multinomial")

_PLAIN: dict[str, Family] = {
    "gaussian": Gaussian(),
    "logit": Logit(),
    "probit": Probit(),
    "poisson": Poisson(),
    "negative_binomial": NegativeBinomial(),
}
_MAX_STEPS = 100


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted model.

    Attributes
    ----------
    parameters : (k,)
        The coefficients, then log variance (gaussian), log alpha (negative binomial) or the
        thresholds (ordered). A multinomial has one set of coefficients for each class but the
        first, one set after another.
    information : (k, k)
        Of the weighted log-likelihood, the ridge included.
    classes : the values of y that an ordered or multinomial model saw with a weight.
    drift : (k,)
        The last Newton step. It vanishes at a maximum, and stays large for the parameters that
        separation sends to infinity. The log-likelihood is then at its supremum.
    """

    family: Family
    rows: Rows
    classes: Floats | None
    parameters: Floats
    information: Floats
    drift: Floats
    converged: bool

    @property
    def coefficients(self) -> Floats:
        return self.parameters[: self.family.equations * self.rows.x.shape[1]]

    @cached_property
    def separated(self) -> bool:
        """Some rows are predicted perfectly: the last step still moved their predictor."""
        steps = self.drift[: len(self.coefficients)]
        if not steps.any():
            return False
        steps = steps.reshape(self.family.equations, -1)
        return bool(np.abs(self.rows.x @ steps.T)[self.rows.weights != 0].max() > 0.01)

    @cached_property
    def covariance(self) -> Floats:
        """The inverse of the information."""
        return solve(self.information, np.eye(len(self.parameters)))

    @cached_property
    def log_likelihood(self) -> float:
        """Weighted, and without the ridge."""
        return _total(self.rows.weights, self.log_likelihoods())

    def log_likelihoods(self, parameters: Floats | None = None) -> Floats:
        """(n,) unweighted, at the fitted parameters or at others."""
        parameters = self.parameters if parameters is None else parameters
        return self.family.log_likelihoods(parameters, self.rows)

    def log_likelihoods_of(
        self, x: Floats, y: Floats, parameters: Floats | None = None, offset: Floats | float = 0.0
    ) -> Floats:
        """The same for other rows. A class that the fit never saw gets minus infinity."""
        parameters = self.parameters if parameters is None else parameters
        rows = Rows(x, _class_codes(y, self.classes), np.ones(len(y)), offset)
        values = self.family.log_likelihoods(parameters, rows)
        if self.classes is None:
            return values
        return np.where(np.isin(y, self.classes), values, -np.inf)

    def scores(self) -> Floats:
        """(n, k) unweighted. `scores() @ covariance` are the rows' influence values."""
        return self.family.scores(self.parameters, self.rows)

    def predict(
        self, x: Floats, parameters: Floats | None = None, offset: Floats | float = 0.0
    ) -> Floats:
        """(n,) means or event probabilities, or (n, classes) probabilities of `classes`."""
        return self.family.predict(self.parameters if parameters is None else parameters, x, offset)


def fit(
    family: str,
    x: Floats,
    y: Floats,
    weights: Floats | None = None,
    *,
    offset: Floats | float = 0.0,
    ridge: Floats | float = 0.0,
    start: Floats | None = None,
) -> Fit:
    """Maximise a weighted log-likelihood.

    Parameters
    ----------
    family : one of `FAMILIES`.
    x : (n, p), with its own constant column, except for the ordered families, which have none.
    y : (n,). 0 or 1 for logit and probit. Any numbers may stand for classes, in their order.
    weights : (n,), counted as frequencies. Zeros are allowed, and so are a few negative ones.
    ridge : a number, or one for each column of x.
        The precision of a normal prior on the coefficients, which keeps them finite under
        separation. For the gaussian family it is in units of the residual precision.
    start : parameters of a similar fit. They are ignored if their number differs.

    Examples
    --------
    >>> x = np.array([[1.0, 0], [1, 0], [1, 1], [1, 1]])
    >>> np.exp(fit("poisson", x, np.array([1.0, 3, 5, 7])).coefficients).round(6)
    array([2., 3.])
    """
    check_family(family)
    weights = np.ones(len(y)) if weights is None else weights
    classes = np.unique(y[weights != 0]) if family in WITH_CLASSES else None
    rows = Rows(x, _class_codes(y, classes), weights, offset)
    if classes is None:
        model = _PLAIN[family]
    elif family == "multinomial":
        model = Multinomial(len(classes))
    else:
        model = Ordered(len(classes), probit=family == "ordered_probit")

    penalty = np.tile(np.broadcast_to(ridge, x.shape[1]), model.equations).astype(float)
    if isinstance(model, Gaussian):
        parameters, information = model.least_squares(rows, penalty)
        return Fit(model, rows, None, parameters, information, np.zeros(len(parameters)), True)

    counted = rows if weights.all() else rows.take(np.flatnonzero(weights))
    # Dispersion and thresholds follow the coefficients, and have no penalty.
    if isinstance(model, NegativeBinomial):
        penalty = np.append(penalty, 0)
    elif isinstance(model, Ordered):
        penalty = np.pad(penalty, (0, model.classes - 1))
    result = newton(model, counted, penalty, start)
    return replace(result, rows=rows, classes=classes)


def check_family(family: str) -> None:
    if family not in FAMILIES:
        raise ValueError(f"There is no family {family!r}. {suggestion(family, FAMILIES)}")


def _class_codes(y: Floats, classes: Floats | None) -> Floats:
    if classes is None:
        return np.asarray(y, dtype=float)
    return np.minimum(np.searchsorted(classes, y), len(classes) - 1).astype(float)


def _total(weights: Floats, values: Floats) -> float:
    return float(weights @ np.where(weights != 0, values, 0))


def newton(family: Family, rows: Rows, penalty: Floats, start: Floats | None) -> Fit:
    """Newton's method, with steps halved until they ascend. `penalty` is each parameter's ridge."""

    def objective(parameters: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # a long step may overflow
            value = rows.weights @ family.log_likelihoods(parameters, rows)
        return float(value - penalty @ parameters**2 / 2)

    parameters = start if start is not None and len(start) == len(penalty) else None
    value = -np.inf if parameters is None else objective(parameters)
    if parameters is None or not np.isfinite(value):
        parameters = family.start(rows)
        value = objective(parameters)

    total = rows.weights.sum()
    converged = False
    for _ in range(_MAX_STEPS):
        gradient, curvature = family.derivatives(parameters, rows)
        gradient = gradient - penalty * parameters
        step = solve(curvature + np.diag(penalty), gradient)
        # This is twice the gain that the step promises.
        converged = bool(gradient @ step < 1e-12 * total)
        if converged:
            parameters = family.confine(parameters + step)
            break
        slack = 1e-9 * (abs(value) + total)  # rounding error in the sum
        for halvings in range(40):
            trial = family.confine(parameters + step / 2**halvings)
            reached = objective(trial)
            if reached >= value - slack:
                parameters = trial
                value = reached
                break
        else:  # no step ascends
            break
    information = family.information(parameters, rows) + np.diag(penalty)
    return Fit(family, rows, None, parameters, information, step, converged)
