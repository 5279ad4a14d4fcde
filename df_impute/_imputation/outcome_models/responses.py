"""The kinds of outcome: how each is read from a chain, and what its likelihood is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.grouping import cross
from df_impute._formulas.model_columns import ModelColumns
from df_impute._numerics.binning import NO_FENCES, Features, Fences
from df_impute._numerics.linear.cox import Cox, RiskSets, fit_cox
from df_impute._numerics.linear.families import Family, Gaussian, Logit, Poisson, Probit, Rows
from df_impute._numerics.linear.maximum_likelihood import fit
from df_impute._numerics.linear.term_table import matrix
from df_impute._schema.three_valued_logic import Cells

if TYPE_CHECKING:
    from df_impute._formulas.survival_outcome import SurvivalOutcome

LogLikelihood: TypeAlias = Callable[[Floats, Ints], Floats]
"""Takes linear predictors and their rows. Terms that no predictor changes may be left out."""

FAMILIES = ("gaussian", "logit", "probit", "poisson", "negative_binomial")
_LINEARISED: dict[str, Logit | Probit | Poisson] = {
    "logit": Logit(),
    "probit": Probit(),
    "poisson": Poisson(),
}
WITH_RANDOM_EFFECTS = ("gaussian", *_LINEARISED)
_RIDGE = 0.1  # on standardised terms, which may be collinear
_COX_RIDGE = 1.0  # which also holds a level without events finite
# Newton's method converges quadratically, so a step of one standard error ends far nearer still.
_LAST_STEP = 1.0


class Response(ABC):
    """The left side of an outcome model.

    Attributes
    ----------
    names : the columns that it reads.
    family : one of `FAMILIES`, or "cox".
    """

    names: tuple[str, ...]
    family: str

    @abstractmethod
    def read(self, cells: Mapping[str, Cells], features: Features) -> Floats:
        """(parts, rows) for all rows, with NaN where there is no value. Only Cox has two parts."""

    def scores(self, y: Floats) -> Floats:
        """(rows,) one number for the outcome, by which terms can be screened."""
        return np.asarray(y[0])

    def information(self, y: Floats) -> int:
        """How many observations the rows are worth, for the number of terms that they support."""
        return int(y.shape[1])

    def draw(
        self, x: Floats, y: Floats, rows: Ints, rng: np.random.Generator
    ) -> tuple[Floats, LogLikelihood]:
        """Coefficients from a Bayesian bootstrap, and the likelihood of any row under that draw.

        x is (terms, rows) with the constant first, and y is what `read` gave.
        """
        ridge = np.append(0, np.full(len(x) - 1, _RIDGE))
        fitted = fit(self.family, x.T, y[0, rows], rng.standard_exponential(len(rows)), ridge=ridge)
        dispersion = fitted.parameters[len(x) :]
        return fitted.coefficients, partial(_log_likelihoods, fitted.family, dispersion, y[0])

    def likelihood(self, y: Floats, variance: float) -> LogLikelihood:
        """For a family in `WITH_RANDOM_EFFECTS`, whose parameters were drawn elsewhere."""
        if self.family == "gaussian":
            return partial(_log_likelihoods, Gaussian(), np.log([variance]), y[0])
        return partial(_log_likelihoods, _LINEARISED[self.family], np.empty(0), y[0])

    def linearised(self, y: Floats, predictor: Floats) -> tuple[Floats, Floats]:
        """The outcome and weights of a gaussian model that agrees near this predictor."""
        if self.family == "gaussian":
            return y, np.ones(len(y))
        if self.family == "poisson":  # from far below, Newton's method would overshoot
            predictor = np.maximum(predictor, np.log(y + 0.1) - 3)
        slope, curvature = _LINEARISED[self.family].slopes(predictor, y)
        curvature = np.maximum(curvature, 1e-6)
        return predictor + slope / curvature, curvature


@dataclass(eq=False)
class FeatureResponse(Response):
    """A column as the other models see it: one term of the shared features."""

    names: tuple[str, ...]
    term: Floats
    family: str = "gaussian"

    def read(self, cells: Mapping[str, Cells], features: Features) -> Floats:
        number = features.numbers[int(self.term[1])]
        values = matrix(self.term[None], features.numbers, np.arange(len(number)))
        return np.where(np.isnan(number), np.nan, values.astype(np.float64))


@dataclass(eq=False)
class StatedResponse(Response):
    """The left side of a formula: a number, or an event as 0 and 1."""

    names: tuple[str, ...]
    column: ModelColumns
    family: str
    fences: Fences = NO_FENCES

    def read(self, cells: Mapping[str, Cells], features: Features) -> Floats:
        own = cells[self.names[0]]
        values = own.values.astype(np.float64)
        tamed = {self.names[0]: own._replace(values=np.clip(values, *self.fences))}
        return np.where(np.isnan(values), np.nan, self.column.values(tamed, len(values)))


@dataclass(eq=False)
class SurvivalResponse(Response):
    """A time and an event under proportional hazards.

    Attributes
    ----------
    table : the columns of the time and the event.
    strata : (rows,) codes of the groups that have a baseline hazard of their own.
    """

    names: tuple[str, ...]
    outcome: "SurvivalOutcome"
    table: ArrayTable
    strata: Ints | None = None
    family: str = "cox"

    def read(self, cells: Mapping[str, Cells], features: Features) -> Floats:
        if self._whole is not None:
            return self._whole[0]
        table = {
            name: replace(column, values=cells[name].values.astype(np.float64))
            for name, column in self.table.items()
        }
        return np.stack(self.outcome.read(table)[:2])

    @cached_property
    def _whole(self) -> tuple[Floats, RiskSets] | None:
        """The outcome and its risk sets, if it has no holes and so never changes."""
        if any(column.missing.any() for column in self.table.values()):
            return None
        y = np.stack(self.outcome.read(self.table)[:2])
        return y, self._risk_sets(y)

    def _risk_sets(self, y: Floats) -> RiskSets:
        """Of the rows that have a time and an event."""
        timed = has_value(y)
        strata = None if self.strata is None else cross([self.strata[timed]], timed.sum())[0]
        return RiskSets(y[0, timed], y[1, timed], strata)

    def scores(self, y: Floats) -> Floats:
        """The martingale residuals of a model without terms."""
        return np.asarray(y[1] - RiskSets(y[0], y[1]).cumulative_hazard(np.zeros(y.shape[1])))

    def information(self, y: Floats) -> int:
        return int(y[1].sum())

    def draw(
        self, x: Floats, y: Floats, rows: Ints, rng: np.random.Generator
    ) -> tuple[Floats, LogLikelihood]:
        # Rows outside the fit join the risk sets without weight, and so get their baseline too.
        timed = has_value(y)
        places = (np.cumsum(timed) - 1)[rows]
        weights = np.zeros(np.count_nonzero(timed))
        weights[places] = rng.standard_exponential(len(rows))
        terms = np.zeros((len(weights), len(x) - 1))
        terms[places] = x[1:].T

        risk_sets = self._risk_sets(y) if self._whole is None else self._whole[1]
        coefficients = _cox_coefficients(terms, risk_sets, weights)
        baseline = np.full(len(timed), np.nan)
        baseline[timed] = risk_sets.cumulative_hazard(terms @ coefficients, weights)
        return np.append(0, coefficients), partial(_cox_log_likelihoods, y[1], baseline)


def has_value(y: Floats) -> Mask:
    """(rows,): where all parts of an outcome that was read are there."""
    return np.asarray(np.isfinite(y).all(axis=0))


def _log_likelihoods(
    family: Family, dispersion: Floats, y: Floats, predictor: Floats, rows: Ints
) -> Floats:
    data = Rows(np.empty((len(rows), 0)), y[rows], np.ones(len(rows)), offset=predictor)
    return family.log_likelihoods(dispersion, data)


def _cox_coefficients(x: Floats, risk_sets: RiskSets, weights: Floats) -> Floats:
    """A few plain Newton steps on (rows, terms), or else the careful fit that costs thrice that."""
    family = Cox(risk_sets)
    rows = Rows(x, risk_sets.event, weights)
    coefficients = np.zeros(x.shape[1])
    penalty = _COX_RIDGE * np.eye(x.shape[1])
    earlier = np.inf
    with np.errstate(all="ignore"):
        while True:
            gradient, curvature = family.derivatives(coefficients, rows)
            gradient = gradient - penalty @ coefficients
            step = np.linalg.solve(curvature + penalty, gradient)
            length = float(gradient @ step)  # in squared standard errors
            if not 0 <= length < earlier / 2:
                break
            coefficients = coefficients + step
            if length < _LAST_STEP:
                return coefficients
            earlier = length
    return fit_cox(x, risk_sets, weights, ridge=_COX_RIDGE).coefficients


def _cox_log_likelihoods(event: Floats, baseline: Floats, predictor: Floats, rows: Ints) -> Floats:
    return np.asarray(event[rows] * predictor - baseline[rows] * np.exp(predictor))
