"""The descriptive estimators. `Estimable` documents their arguments."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from df_impute._estimation import estimate_warnings
from df_impute._estimation.descriptive import estimands, inequality, statistics
from df_impute._estimation.descriptive.estimands import Estimand, summarise
from df_impute._estimation.descriptive.measures import Statistic
from df_impute._estimation.descriptive.standard_population import Standard, StandardPopulation
from df_impute._estimation.estimates import Estimates
from df_impute._estimation.estimator import Estimator
from df_impute._estimation.pooling.scales import (
    Correlation,
    Interval,
    Means,
    Positive,
    Proportion,
    Scale,
    StandardisedMeans,
    Totals,
)
from df_impute._estimation.universe import Universe
from df_impute._schema.coercion import Columns, names_in
from df_impute.errors import SchemaError, described, few, warn


def mean(
    estimator: Estimator, columns: Columns, standardize: Standard | None = None
) -> Estimates[Any]:
    names = _some(columns)
    if standardize is not None:
        return _standardised_mean(estimator, names, StandardPopulation(standardize))
    universe = estimator.universe(names, together=False)
    targets = [estimands.amount(universe, name) for name in names]
    binary = [t.terms[0] for t in targets if estimands.is_indicator(universe, t)]
    return describe(estimator, "Mean", universe, targets, statistics.means, Means(binary))


def _standardised_mean(
    estimator: Estimator, names: list[str], standard: StandardPopulation
) -> Estimates[Any]:
    universe = estimator.universe([*names, *standard.columns], together=len(names) == 1)
    plain = [estimands.amount(universe, name) for name in names]
    binary = [t.terms[0] for t in plain if estimands.is_indicator(universe, t)]
    return describe(
        estimator,
        "Standardised mean",
        universe,
        standard.estimands(universe, plain),
        standard.measure,
        StandardisedMeans(binary),
        notes=[standard.note],
        absence="a class of the standard population has no rows there. Merge classes or domains",
    )


def ratio(estimator: Estimator, numerators: Columns, denominator: str) -> Estimates[Any]:
    names = _some(numerators)
    denominator = one_column(denominator, "The denominator")
    universe = estimator.universe([*names, denominator], together=len(names) == 1)
    [below] = estimands.amount(universe, denominator).terms
    targets = [
        Estimand((name, denominator), (f"{estimands.amount(universe, name).terms[0]} / {below}",))
        for name in names
    ]
    absence = "there are no rows, or the denominator adds up to zero"
    return describe(
        estimator, "Ratio of totals", universe, targets, statistics.ratios, absence=absence
    )


def std(estimator: Estimator, columns: Columns) -> Estimates[Any]:
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.amount(universe, name) for name in names]
    title = "Standard deviation"
    return describe(estimator, title, universe, targets, statistics.deviations, Positive())


def gini(estimator: Estimator, columns: Columns) -> Estimates[Any]:
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    return describe(
        estimator,
        "Gini coefficient",
        universe,
        [estimands.number(universe, name) for name in names],
        inequality.ginis,
        notes=inequality.about_losses(universe, names),
        absence="there are no rows, or their total is not positive",
    )


def poverty(estimator: Estimator, columns: Columns, line: float | str | None) -> Estimates[Any]:
    names = _some(columns)
    if line is None:
        return _relative_poverty(estimator, names)
    if isinstance(line, str):
        universe = estimator.universe([*names, line], together=len(names) == 1)
        estimands.number(universe, line)
        note = f"Poor: at or below each row's own {line}."
    elif isinstance(line, Real) and not isinstance(line, bool) and np.isfinite(float(line)):
        universe = estimator.universe(names, together=False)
        inequality.check_line(universe, names, float(line))
        note = f"Poor: at or below {float(line):,.10g}."
    else:
        raise ValueError(f"line= is an amount or the name of a column, and not {described(line)}.")
    targets = [inequality.below(estimands.number(universe, name), line) for name in names]
    title = "Poverty rate"
    return describe(estimator, title, universe, targets, statistics.means, Means(names), [note])


def _relative_poverty(estimator: Estimator, names: list[str]) -> Estimates[Any]:
    universe = estimator.universe(names, together=False)
    targets = [estimands.number(universe, name) for name in names]
    if estimator.on_holes != "drop" and universe.selecting:
        # The median rests on all rows, so holes outside the domains matter too.
        replace(estimator, by=None, where=None).universe(names, together=False)
    statistic = inequality.RelativePoverty(names, estimator.sample)
    pooled = summarise(universe, targets, statistic)
    notes = [*notes_on(estimator, universe, targets), statistic.note]
    result = estimator.wrap(pooled, "Poverty rate", notes, tuple(universe.by), _scale=Means(names))
    return warn_of_gaps(result)


def total(estimator: Estimator, columns: Columns) -> Estimates[Any]:
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.tally(universe, name) for name in names]
    counted = [target for target in targets if estimands.is_indicator(universe, target)]
    scale = Totals(frozenset(term for target in counted for term in target.terms))
    return describe(estimator, "Total", universe, targets, statistics.totals, scale)


def proportion(estimator: Estimator, columns: Columns, interval: Interval) -> Estimates[Any]:
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.levels(universe, name) for name in names]
    scale = Proportion(interval, [target.terms for target in targets])
    title = f"Proportion, {interval} intervals"
    return describe(estimator, title, universe, targets, statistics.shares, scale)


def quantile(estimator: Estimator, columns: Columns, q: float | Sequence[float]) -> Estimates[Any]:
    shares = list(dict.fromkeys(np.array(q, dtype=float, ndmin=1).tolist()))
    if not shares or not all(0 < share < 1 for share in shares):
        raise ValueError(f"q= must lie between 0 and 1, such as 0.5, and not be {q!r}.")
    names = _some(columns)
    universe = estimator.universe(names, together=False)
    targets = [estimands.amount(universe, name, share) for name in names for share in shares]
    return describe(estimator, "Quantile", universe, targets, statistics.quantiles)


def corr(estimator: Estimator, columns: Sequence[Columns]) -> Estimates[Any]:
    names = names_in([name for given in columns for name in names_in(given)])
    if len(names) < 2:
        raise SchemaError("corr needs at least two different columns.")
    universe = estimator.universe(names, together=False)
    targets, statistic = estimands.pairs(universe, names), statistics.correlations
    return describe(estimator, "Correlation", universe, targets, statistic, Correlation())


def describe(
    estimator: Estimator,
    title: str,
    universe: Universe,
    targets: Sequence[Estimand],
    statistic: Statistic,
    scale: Scale | None = None,
    notes: Sequence[str] = (),
    absence: str | None = None,
) -> Estimates[Any]:
    """A statistic of each target in each domain, as users get it. See also `warn_of_gaps`."""
    pooled = summarise(universe, targets, statistic)
    notes = [*notes_on(estimator, universe, targets), *notes]
    result = estimator.wrap(pooled, title, notes, tuple(universe.by), _scale=scale or Scale())
    return warn_of_gaps(result, absence)


def notes_on(estimator: Estimator, universe: Universe, targets: Sequence[Estimand]) -> list[str]:
    """The universe and the design, and whatever weakens the estimates of these targets."""
    used = [set(target.names) for target in targets]
    notes = universe.notes(apart=set.union(*used) - set.intersection(*used))
    related = [(target.names, [*target.names, *universe.selecting]) for target in targets]
    notes += estimate_warnings.omitted(estimator.completed.omissions, related)
    return notes + estimate_warnings.few_units(estimator.schema, estimator.sample, estimator.df)


def warn_of_gaps(result: Estimates[Any], absence: str | None = None) -> Estimates[Any]:
    """Say why estimates or standard errors are NaN. `absence` is the cause of the former."""
    pooled = result.pooled
    if not np.isnan(pooled.std_error).any():
        return result
    labels = np.array(result.labels)
    absent = np.isnan(pooled.estimate)
    if absent.any():
        frames = "in some imputations " if pooled.m > 1 else ""
        cause = absence or "there are too few rows or values"
        warn(f"No estimate of {few(labels[absent])}: {frames}{cause}.")
    bare = np.isnan(pooled.std_error) & ~absent
    if bare.any():
        warn(
            f"No standard error for {few(labels[bare])}: the rows lie in one sampled unit, or a "
            "quantile is their maximum. Merge small domains."
        )
    return result


def one_column(given: Columns, role: str) -> str:
    names = names_in(given)
    if len(names) != 1:
        raise SchemaError(f"{role} must be one column, and not {described(given)}.")
    return names[0]


def _some(columns: Columns) -> list[str]:
    if not (names := names_in(columns)):
        raise SchemaError("Name at least one column.")
    return names
