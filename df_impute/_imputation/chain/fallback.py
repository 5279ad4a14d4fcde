"""Draws for the rows in which nothing that the method proposed was allowed.

Nothing is clipped to a limit. A label is drawn among those that are allowed. A number is drawn
from a normal regression, cut to the stretches that are allowed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.state import State
from df_impute._imputation.methods.task import Target, Task
from df_impute._imputation.plan.reach import tail_end
from df_impute._numerics.binning import is_skewed
from df_impute._numerics.linear.ridge import Ridge
from df_impute._numerics.linear.truncated_normal import truncated_normal

FEW_VALUES = 32
FEW_DONORS = 3
_CANDIDATES_AT_ONCE = 1_000_000
_CENSORED_STEPS = 12
_UNLIKELY = -1e9


def starved(target: Target, rows: Ints) -> Mask:
    """The rows whose bracket holds too few observed amounts to draw from."""
    column = target.column
    if column.low is None or column.high is None or not column.takes_new_numbers:
        return np.zeros(len(rows), dtype=bool)
    start, stop = (np.searchsorted(target.support, end[rows]) for end in (column.low, column.high))
    needed = FEW_DONORS if len(target.support) > FEW_VALUES else 1
    return column.bracketed[rows] & (stop - start < needed)


class _BracketRegression(NamedTuple):
    forward: Callable[[Floats], Floats]  # from amounts to the model's scale
    backward: Callable[[Floats], Floats]
    predict: Callable[[Ints], Floats]
    sigma: float


@dataclass
class Fallback:
    task: Task
    guard: Guard
    state: State

    def __call__(self, which: Ints) -> Floats:
        """An allowed value for each of these recipients, or NaN if there is none."""
        target, rows = self.task.target, self.task.recipients[which]
        values = np.full(len(rows), np.nan)
        if target.column.kind.has_levels or 0 < len(target.support) <= FEW_VALUES:
            options, counts = listed(target)
            for part in np.array_split(
                np.arange(len(rows)), 1 + len(rows) * len(options) // _CANDIDATES_AT_ONCE
            ):
                values[part] = self._choose(
                    rows[part], np.tile(options, (len(part), 1)), np.log(counts)
                )
        left = np.isnan(values)
        if left.any() and not target.column.kind.has_levels:
            values[left] = self._choose(rows[left], *self.candidates(rows[left]))
        return values

    def candidates(self, rows: Ints) -> tuple[Floats, Floats]:
        """(rows, candidates): a draw from each stretch between turning points; its log chance."""
        task, (forward, backward, predict, sigma) = self.task, self._regression
        column, known, points = task.target.column, self._known, self.turning_points(rows)
        if column.low is not None and column.high is not None:
            points = np.column_stack((points, column.low[rows], column.high[rows]))
        floor, ceiling = self._tail_ends
        limits = [end for end in (0.0, *column.limits, floor, ceiling) if abs(end) < 1e18]
        points = np.column_stack((points, np.tile(limits, (len(rows), 1))))
        points[~np.isfinite(points)] = 0.0

        # Each turning point gets a stretch of its own, as wide as the column's rounding.
        decimals = column.decimals if column.takes_new_numbers else None
        unit = 0.0 if decimals is None else 10.0**-decimals
        on_grid = np.round(points / unit, 6) if unit else points
        below = (np.ceil(on_grid) - 0.5) * unit if unit else points
        above = (np.floor(on_grid) + 0.5) * unit if unit else points
        ends = np.full((len(rows), 1), np.inf)
        cuts = np.sort(np.hstack((-ends, below, above, ends)), axis=1)
        low, high, centre = cuts[:, :-1], cuts[:, 1:], predict(rows)[:, None]
        z, chances = truncated_normal(
            (forward(low) - centre) / sigma, (forward(high) - centre) / sigma, task.rng
        )
        draws = np.clip(backward(centre + sigma * z), low + unit / 2, high - unit / 2)
        draws = self._snapped(
            draws if decimals is None else np.round(draws, decimals), low, high, rows
        )
        # These stretches are taken only where a rule leaves no other.
        wrong_sign = (high <= -unit / 2) & (known.min() >= 0)
        too_far = (low >= ceiling - unit) | (high <= floor + unit / 2)
        chances = np.where(wrong_sign | too_far, _UNLIKELY, np.maximum(chances, _UNLIKELY))
        if not column.takes_new_numbers or decimals == 0:
            return draws, chances
        # An equality may need more decimals than were observed.
        return np.hstack((draws, points)), np.hstack(
            (chances, np.full(points.shape, 2 * _UNLIKELY))
        )

    def turning_points(self, rows: Ints, near: float | None = None) -> Floats:
        near = float(np.median(self._known)) if near is None else near
        step = float(self._known.std()) / 8 or 1.0
        return self.guard.turning_points(self.state, rows, near, step)

    def _snapped(self, draws: Floats, low: Floats, high: Floats, rows: Ints) -> Floats:
        """Move draws to an observed value in their stretch, if it holds enough of them."""
        target = self.task.target
        if not len(support := target.support):
            return draws
        start, stop = np.searchsorted(support, low), np.searchsorted(support, high, side="right")
        above = np.clip(np.searchsorted(support, draws), start, stop - 1) % len(support)
        below = np.maximum(above - 1, start) % len(support)
        nearest = support[np.where(support[above] - draws < draws - support[below], above, below)]
        if not target.column.takes_new_numbers:
            return np.where(stop > start, nearest, np.nan)
        inside = (draws >= support[start % len(support)]) & (draws <= support[stop - 1])
        return np.where(
            (stop - start >= FEW_DONORS) & inside & ~starved(target, rows)[:, None], nearest, draws
        )

    def _choose(self, rows: Ints, options: Floats, chances: Floats) -> Floats:
        allowed = self.guard.allows(self.state, np.repeat(rows, options.shape[1]), options.ravel())
        allowed = allowed.reshape(options.shape)
        scores = np.where(allowed, chances + self.task.rng.gumbel(size=options.shape), -np.inf)
        chosen = options[np.arange(len(rows)), scores.argmax(axis=1)]
        return np.where(allowed.any(axis=1), chosen, np.nan)

    @cached_property
    def _known(self) -> Floats:
        """The observed amounts and the ends of brackets: what shows the column's scale."""
        column = self.task.target.column
        ends = [end[np.isfinite(end)] for end in (column.low, column.high) if end is not None]
        return np.concatenate((self.task.target.seen, *ends))

    @cached_property
    def _tail_ends(self) -> tuple[float, float]:
        """The least and greatest amount that the data support. A normal tail has no end."""
        column, model = self.task.target.column, self._regression
        seen = model.forward(self.task.target.seen)
        seen = seen[np.isfinite(seen)]
        ends = []
        for sign, inner, outer in ((-1, column.high, column.low), (1, column.low, column.high)):
            starts = np.empty(0)  # of the brackets that are open on this side
            if inner is not None and outer is not None:
                starts = sign * model.forward(inner[np.isinf(outer) & column.bracketed])
                starts = starts[np.isfinite(starts)]
            start = starts.max() if len(starts) else np.max(sign * seen, initial=-np.inf)
            end = tail_end(sign * seen, start, np.count_nonzero(starts == start))
            known = sign * np.max(sign * self._known)
            end = float(model.backward(np.array(sign * end)))
            ends.append(max(end, known) if sign > 0 else min(end, known))
        return ends[0], ends[1]

    @cached_property
    def _regression(self) -> _BracketRegression:
        """A normal regression that also learns from the rows with a bracket, by stochastic EM."""
        task, column, known = self.task, self.task.target.column, self._known
        positive = known[known > 0]
        logs = known.min() >= 0 and len(positive) > 2
        logs = logs and (is_skewed(positive) or _hides_its_skew(task.target))
        scaled = np.log(positive) if logs else known
        centre, scale = scaled.mean(), scaled.std() or 1.0

        def forward(values: Floats) -> Floats:
            with np.errstate(divide="ignore"):
                return ((np.log(np.maximum(values, 0)) if logs else values) - centre) / scale  # type: ignore[no-any-return]

        def backward(z: Floats) -> Floats:
            return np.exp(np.minimum(centre + scale * z, 700)) if logs else centre + scale * z  # type: ignore[no-any-return]

        exact = column.observed[task.donors] & (task.y > 0 if logs else True)
        ranged = np.flatnonzero(self.state.layout.teaching(column.bracketed))
        low: Floats = np.empty(0)
        high = low
        if column.low is not None and column.high is not None:
            ranged = ranged[forward(column.high[ranged]) > forward(column.low[ranged])]
            low, high = forward(column.low[ranged]), forward(column.high[ranged])
        rows = np.concatenate((ranged, task.donors[exact]))
        if not len(rows):
            return _BracketRegression(forward, backward, lambda rows: np.zeros(len(rows)), 1.0)
        weights = task.rng.standard_exponential(len(rows))
        design = task.design if len(task.donors) else task.predictors.design
        ridge = Ridge(design.terms[: 1 + len(rows) // 5], task.features.numbers, rows, weights)
        y, fitted, sigma = np.append(low, forward(task.y[exact])), np.zeros(len(ranged)), 1.0
        for _ in range(_CENSORED_STEPS if len(ranged) else 1):
            z, _ = truncated_normal((low - fitted) / sigma, (high - fitted) / sigma, task.rng)
            y[: len(ranged)] = fitted + sigma * z
            coefficients = ridge.solve(y[None])
            residuals = y - ridge.fitted(coefficients)[0]
            fitted = (y - residuals)[: len(ranged)]
            sigma = max(float(np.sqrt(np.average(residuals**2, weights=weights))), 1e-3)
        return _BracketRegression(
            forward, backward, lambda at: ridge.predict(coefficients, at)[0], sigma
        )


def _hides_its_skew(target: Target) -> bool:
    """Whether the amounts below an open top look more like part of a lognormal than a normal."""
    column, amounts = target.column, np.sort(target.seen[target.seen > 0])
    if column.high is None or len(target.support) <= FEW_VALUES:
        return False
    n_above = np.count_nonzero(column.bracketed & np.isinf(column.high) & target.learns)
    scores = special.ndtri(np.arange(1, len(amounts) + 1) / (len(amounts) + n_above + 1))
    _, plain, logged = np.corrcoef([scores, amounts, np.log(amounts)])[0]
    return bool(n_above and logged > plain)


def listed(target: Target) -> tuple[Floats, Floats]:
    """A column's possible values with their counts. A level never observed is a last resort."""
    if not target.column.kind.has_levels:
        return target.support, target.counts.astype(np.float64)
    counts = np.full(len(target.column.levels), 1e-12)
    counts[target.support.astype(np.intp)] = target.counts
    order = np.argsort(target.binning.bins(np.arange(len(counts), dtype=np.float64)), kind="stable")
    return order.astype(np.float64), counts[order]
