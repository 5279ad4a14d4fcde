"""The descriptive estimators. `Estimable` documents their arguments."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from df_impute._estimation import estimate_warnings
from df_impute._estimation.descriptive import estimands, statistics
from df_impute._estimation.descriptive.estimands import Estimand, summarise
from df_impute._estimation.descriptive.statistics import Statistic
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.pooling.scales import (
    Correlation,
    Interval,
    Means,
    Proportion,
    Scale,
    Totals,
)
from df_impute._estimation.universe import Universe
from df_impute._schema.coercion import Columns, names_in
from df_impute.errors import SchemaError, few, warn


def mean(estimator: Estimator, columns: Columns) -> Estimates[Any]:
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.amount(universe, name) for name in names]
    binary = [t.terms[0] for t in targets if estimands.is_indicator(universe, t)]
    return _describe(estimator, "Mean", universe, targets, statistics.means, Means(binary))


def total(estimator: Estimator, columns: Columns) -> Estimates[Any]:
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.tally(universe, name) for name in names]
    counted = [target for target in targets if estimands.is_indicator(universe, target)]
    scale = Totals(frozenset(term for target in counted for term in target.terms))
    return _describe(estimator, "Total", universe, targets, statistics.totals, scale)


def proportion(estimator: Estimator, columns: Columns, interval: Interval) -> Estimates[Any]:
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.levels(universe, name) for name in names]
    scale = Proportion(interval, [target.terms for target in targets])
    title = f"Proportion, {interval} intervals"
    return _describe(estimator, title, universe, targets, statistics.shares, scale)


def quantile(estimator: Estimator, columns: Columns, q: float | Sequence[float]) -> Estimates[Any]:
    shares = list(dict.fromkeys(np.array(q, dtype=float, ndmin=1).tolist()))
    if not shares or not all(0 < share < 1 for share in shares):
        raise ValueError(f"q= must lie between 0 and 1, such as 0.5, and not be {q!r}.")
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.amount(universe, name, share) for name in names for share in shares]
    return _describe(estimator, "Quantile", universe, targets, statistics.quantiles)


def corr(estimator: Estimator, columns: Sequence[Columns]) -> Estimates[Any]:
    names = names_in([name for given in columns for name in names_in(given)])
    if len(names) < 2:
        raise SchemaError("corr needs at least two different columns.")
    universe = estimator.universe(names, together=False)
    targets, statistic = estimands.pairs(universe, names), statistics.correlations
    return _describe(estimator, "Correlation", universe, targets, statistic, Correlation())


def _describe(
    estimator: Estimator,
    title: str,
    universe: Universe,
    targets: Sequence[Estimand],
    statistic: Statistic,
    scale: Scale | None = None,
) -> Estimates[Any]:
    pooled = summarise(universe, targets, statistic)
    shared = set.intersection(*(set(target.names) for target in targets))
    notes = universe.notes(apart={name for t in targets for name in t.names} - shared)
    related = [(target.names, [*target.names, *universe.selecting]) for target in targets]
    notes += estimate_warnings.omitted(estimator.completed.omissions, related)
    notes += estimate_warnings.few_units(estimator.schema, estimator.sample, estimator.df)
    result = estimator.wrap(pooled, title, notes, tuple(universe.by), _scale=scale or Scale())
    if not np.isnan(pooled.std_error).any():
        return result
    labels = np.array(result.labels)
    if len(absent := labels[np.isnan(pooled.estimate)]):
        warn(f"No estimate of {few(absent)}: some imputations leave too few rows or values.")
    if len(bare := labels[np.isnan(pooled.std_error) & ~np.isnan(pooled.estimate)]):
        warn(
            f"No standard error for {few(bare)}: the rows lie in one sampled unit, or a "
            "quantile is their maximum. Merge small domains."
        )
    return result


def _some(columns: Columns) -> list[str]:
    if not (names := names_in(columns)):
        raise SchemaError("Name at least one column.")
    return names
