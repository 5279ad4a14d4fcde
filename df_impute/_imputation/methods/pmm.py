"""Predictive mean matching."""

from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.default.linear_index import Index, IndexModel, standardised
from df_impute._imputation.methods.donors import from_nearest
from df_impute._imputation.methods.task import Draw, Task
from df_impute._imputation.methods.thinning import thinned
from df_impute._numerics.linear.ridge_kernels import backward


@dataclass(frozen=True)
class Pmm:
    """Copy the value of a donor with nearly the same linear prediction.

    Parameters
    ----------
    donors : int
        How many of the nearest donors to choose among.
    bootstrap : bool
        Fit under Bayesian bootstrap weights, and predict donors and recipients alike. The default
        draws the recipients' coefficients from their posterior, as R's mice does.

    Examples
    --------
    >>> import df_impute as dfi
    >>> len(dfi.datasets.household_survey(300).impute(m=2, method=dfi.methods.Pmm(donors=10)))
    2
    """

    donors: int = 5
    bootstrap: bool = False

    def __post_init__(self) -> None:
        if self.donors < 1:
            raise ValueError("Pmm needs at least one donor.")

    def __call__(self, task: Task) -> Draw:
        task = thinned(task)
        n = len(task.y)
        weights = task.rng.standard_exponential(n) if self.bootstrap else np.ones(n)
        model = IndexModel(task, weights)
        if task.has_classes:
            scores = model.class_scores(1)
        else:
            scores, _, _ = standardised(task.tame_y)

        pool: Ints | slice = slice(None)
        if self.bootstrap:
            index = model.fit(scores, bend=False)
            # With one predictor, no weights could change who is nearest; resampling donors does.
            pool = task.rng.integers(n, size=n)
        else:
            index, _ = posterior(model, scores)
        pick = from_nearest(index.donors[0, pool], index.recipients[0], self.donors, task.rng)
        values = task.y[pool]
        return lambda which: values[pick(which)]


def posterior(model: IndexModel, y: Floats) -> tuple[Index, float]:
    """An index whose recipients get drawn coefficients, and the drawn residual deviation."""
    ridge = model.full
    rng = model.task.rng
    estimate, effects = model.with_effects(y, ridge.solve(y))
    index = model.index(estimate, effects)
    residuals = y[0] - index.donors[0]
    # Under the usual flat prior, sigma**2 is the residual sum of squares over a chi-squared, and
    # the coefficients are normal about their estimate with covariance sigma**2 * inverse(X'X).
    df = max(len(residuals) - len(ridge.terms), 1)
    sigma = np.sqrt(residuals @ residuals / rng.chisquare(df))
    noise = sigma * rng.standard_normal((1, len(ridge.terms)))
    backward(ridge.root, noise)
    moved = index.recipients + ridge.predict(noise, model.task.recipients)
    return index._replace(recipients=moved), float(sigma)
