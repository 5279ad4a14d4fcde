"""Any method's best single guess, in place of its draws."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods import class_quotas, registry
from df_impute._imputation.methods.class_probabilities import MAX_CLASSES, Forecast
from df_impute._imputation.methods.task import Draw, Method, Task
from df_impute.errors import DataError

_FITS = 10
_DRAWS_PER_FIT = 20
_MAX_DRAWS = 20_000_000
_MAX_CELLS = 100_000_000


@dataclass(frozen=True)
class BestGuess:
    """One value for each hole, for uses that need no standard errors. Pooling them is refused.

    For classes this is the likeliest one, or the one that a tree's costs favour. For numbers it is
    the observed value nearest to the expected one. Where the schema forbids that value, the next
    best class or a draw takes its place.

    Parameters
    ----------
    method : anything that `impute` takes as a method
    keep_shares : bool
        Give each class as many cells as the model expects it to have, and choose which so as to be
        right most often. Numbers keep their expected distribution. Associations with the
        predictors still come out too strong.

    Examples
    --------
    >>> import df_impute as dfi
    >>> guess = dfi.methods.BestGuess("proportional_odds", keep_shares=True)
    >>> filled = dfi.datasets.household_survey(300).impute(m=1, method={"health": guess})[0]
    >>> int(filled.health.isna().sum())
    0
    """

    method: Any = "auto"
    keep_shares: bool = False
    best_guess: ClassVar[bool] = True

    def __post_init__(self) -> None:
        registry.check(self.method)
        if isinstance(self.method, BestGuess):
            raise ValueError("BestGuess takes a method that draws, and not another best guess.")

    def __call__(self, task: Task) -> Draw:
        method = registry.choose(self.method, task.target).method
        if task.has_classes and hasattr(method, "forecast"):
            forecast = method.forecast(task)
            if forecast:
                return self._of_classes(task, forecast)
        # A method that gives no probabilities shows them by drawing many times.
        draws, draw = _many_draws(method, task)
        if task.has_classes:
            return self._of_classes(task, _frequencies(task, draws))
        return _then(self._of_numbers(task, draws), draw)

    def _of_classes(self, task: Task, forecast: Forecast) -> Draw:
        ranking = np.argsort(-forecast.merit, axis=1, kind="stable")
        best: Ints = ranking[:, 0]
        if self.keep_shares:
            quotas = class_quotas.quotas(forecast.probabilities)
            best = class_quotas.assign(forecast.merit, quotas, task.rng)
        offered = np.zeros(len(best), dtype=np.intp)  # how far down its ranking each row has gone

        def next_best(which: Ints) -> Floats:
            # A row may be asked for several times in one call. Count its earlier turns.
            order = np.argsort(which, kind="stable")
            earlier = np.empty_like(order)
            earlier[order] = np.arange(len(which)) - np.searchsorted(which[order], which[order])
            places = (offered[which] + earlier) % ranking.shape[1]
            np.add.at(offered, which, 1)
            return np.asarray(forecast.values[ranking[which, places]])

        return _then(forecast.values[best], next_best)

    def _of_numbers(self, task: Task, draws: Floats) -> Floats:
        """One value for each row of the (recipients, draws)."""
        means = draws.mean(axis=1)
        support = task.target.support
        if not self.keep_shares:
            midpoints = (support[1:] + support[:-1]) / 2
            return np.asarray(support[np.searchsorted(midpoints, means)])
        # Deal out evenly spaced quantiles of all the draws, by the rank of each row's mean.
        n_draws = draws.shape[1]
        quantiles = np.sort(draws, axis=None)[n_draws // 2 :: n_draws]
        tie_breakers = task.rng.random(len(means))
        ranks = np.argsort(np.lexsort((tie_breakers, means)))
        return quantiles[ranks]


def _frequencies(task: Task, draws: Floats) -> Forecast:
    """Each class's share in each row of the (recipients, draws)."""
    values, codes = np.unique(draws, return_inverse=True)
    if len(values) > MAX_CLASSES and len(values) * len(draws) > _MAX_CELLS:
        raise DataError(
            f"{task.target.column.name!r} has too many classes ({len(values):,}) to weigh each "
            f"for {len(draws):,} holes. Merge classes, or give it a method that draws."
        )
    cells = codes.reshape(draws.shape) + len(values) * np.arange(len(draws))[:, None]
    counts = np.bincount(cells.ravel(), minlength=len(draws) * len(values))
    chances = counts.reshape(len(draws), -1) / draws.shape[1]
    return Forecast(values, chances, chances)


def _many_draws(method: Method, task: Task) -> tuple[Floats, Draw]:
    """(recipients, draws) from several fits, and the last of these fits."""
    n = len(task.recipients)
    each = int(np.clip(_MAX_DRAWS // (_FITS * n), 1, _DRAWS_PER_FIT))
    which = np.repeat(np.arange(n), each)
    parts = []
    for _ in range(_FITS):
        draw = method(task)
        parts.append(draw(which).reshape(n, each))
    return np.hstack(parts), draw


def _then(first: Floats, later: Draw) -> Draw:
    """The chain asks again only for the cells in which a rule forbade the first answer."""
    asked = False

    def draw(which: Ints) -> Floats:
        nonlocal asked
        if asked:
            return later(which)
        asked = True
        return first[which]

    return draw
