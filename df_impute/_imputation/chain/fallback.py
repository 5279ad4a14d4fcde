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

FEW_VALUES = 32  # a column with no more distinct values can try each of them
FEW_DONORS = 3
NO_LIMIT = 1e18  # from here on, a number is the end of a dtype's range and no real limit
_CANDIDATES_AT_ONCE = 1_000_000
_CENSORED_STEPS = 12  # of stochastic EM
_UNLIKELY = -1e9  # the log chance of a last resort
_ROWS_PER_TERM = 5
_LARGEST_EXPONENT = 700  # exp overflows a little beyond


def has_few_values(target: Target) -> bool:
    """Whether all the column's values can be `listed` and tried."""
    return target.column.kind.has_levels or 0 < len(target.support) <= FEW_VALUES


def starved(target: Target, rows: Ints) -> Mask:
    """The rows whose bracket holds too few observed amounts to draw from."""
    column = target.column
    if column.low is None or column.high is None or not column.takes_new_numbers:
        return np.zeros(len(rows), dtype=bool)
    start = np.searchsorted(target.support, column.low[rows])
    stop = np.searchsorted(target.support, column.high[rows])
    needed = FEW_DONORS if len(target.support) > FEW_VALUES else 1
    return column.bracketed[rows] & (stop - start < needed)


class _BracketRegression(NamedTuple):
    forward: Callable[[Floats], Floats]  # from amounts to the model's scale
    backward: Callable[[Floats], Floats]
    predict: Callable[[Ints], Floats]
    sigma: float


@dataclass
class Fallback:
    """Draws for one column's `task`, among the values that its `guard` allows in this `state`."""

    task: Task
    guard: Guard
    state: State

    def __call__(self, which: Ints) -> Floats:
        """An allowed value for each of these recipients, or NaN if there is none."""
        target = self.task.target
        rows = self.task.recipients[which]
        values = np.full(len(rows), np.nan)
        if has_few_values(target):
            options, counts = listed(target)
            n_parts = 1 + len(rows) * len(options) // _CANDIDATES_AT_ONCE
            for part in np.array_split(np.arange(len(rows)), n_parts):
                for_each_row = np.tile(options, (len(part), 1))
                values[part] = self._choose(rows[part], for_each_row, np.log(counts))
        left = np.isnan(values)
        if left.any() and not target.column.kind.has_levels:
            values[left] = self._choose(rows[left], *self.candidates(rows[left]))
        return values

    def candidates(self, rows: Ints) -> tuple[Floats, Floats]:
        """(rows, candidates): a draw from each stretch between turning points; its log chance."""
        forward, backward, predict, sigma = self._regression
        column = self.task.target.column
        points = self._borders(rows)
        decimals = column.decimals if column.takes_new_numbers else None
        unit = 0.0 if decimals is None else 10.0**-decimals
        low, high = _stretches(points, unit)

        centre = predict(rows)[:, None]
        z_low = (forward(low) - centre) / sigma
        z_high = (forward(high) - centre) / sigma
        z, chances = truncated_normal(z_low, z_high, self.task.rng)
        # Half a unit inside its stretch, a draw cannot be rounded out of it.
        draws = np.clip(backward(centre + sigma * z), low + unit / 2, high - unit / 2)
        if decimals is not None:
            draws = np.round(draws, decimals)
        draws = self._snapped(draws, low, high, rows)

        # These stretches are taken only where a rule leaves no other.
        floor, ceiling = self._tail_ends
        wrong_sign = (high <= -unit / 2) & (self._known.min() >= 0)
        too_far = (low >= ceiling - unit) | (high <= floor + unit / 2)
        chances = np.where(wrong_sign | too_far, _UNLIKELY, np.maximum(chances, _UNLIKELY))
        if not column.takes_new_numbers or decimals == 0:
            return draws, chances
        # An equality may need more decimals than were observed.
        last_resort = np.full(points.shape, 2 * _UNLIKELY)
        return np.hstack((draws, points)), np.hstack((chances, last_resort))

    def turning_points(self, rows: Ints, near: float | None = None) -> Floats:
        """The guard's (rows, points), searched for from `near` or else from a typical amount."""
        if near is None:
            near = float(np.median(self._known))
        step = float(self._known.std()) / 8 or 1.0
        return self.guard.turning_points(self.state, rows, near, step)

    def _borders(self, rows: Ints) -> Floats:
        """(rows, points): the turning points, the row's bracket, zero, and the column's limits."""
        column = self.task.target.column
        points = self.turning_points(rows)
        if column.low is not None and column.high is not None:
            points = np.column_stack((points, column.low[rows], column.high[rows]))
        limits = [end for end in (0.0, *column.limits, *self._tail_ends) if abs(end) < NO_LIMIT]
        points = np.column_stack((points, np.tile(limits, (len(rows), 1))))
        points[~np.isfinite(points)] = 0.0  # which is a border anyway
        return points

    def _snapped(self, draws: Floats, low: Floats, high: Floats, rows: Ints) -> Floats:
        """Move draws to an observed value in their stretch, if it holds enough of them."""
        target = self.task.target
        support = target.support
        if not len(support):
            return draws
        # A stretch holds support[start:stop]. For an empty one, % keeps the places in range.
        start = np.searchsorted(support, low)
        stop = np.searchsorted(support, high, side="right")
        above = np.clip(np.searchsorted(support, draws), start, stop - 1) % len(support)
        below = np.maximum(above - 1, start) % len(support)
        above_is_nearer = support[above] - draws < draws - support[below]
        nearest = support[np.where(above_is_nearer, above, below)]
        if not target.column.takes_new_numbers:
            return np.where(stop > start, nearest, np.nan)
        inside = (draws >= support[start % len(support)]) & (draws <= support[stop - 1])
        enough = (stop - start >= FEW_DONORS) & ~starved(target, rows)[:, None]
        return np.where(enough & inside, nearest, draws)

    def _choose(self, rows: Ints, options: Floats, chances: Floats) -> Floats:
        """Draw one allowed option in each row of (rows, options), by their log `chances`."""
        allowed = self.guard.allows(self.state, np.repeat(rows, options.shape[1]), options.ravel())
        allowed = allowed.reshape(options.shape)
        # The largest of the log chances plus Gumbel noise is a draw in proportion to the chances.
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
        column = self.task.target.column
        model = self._regression
        seen = model.forward(self.task.target.seen)
        seen = seen[np.isfinite(seen)]
        ends = []
        # The sign mirrors the lower tail, so that it can be treated as an upper one.
        for sign, inner, outer in ((-1, column.high, column.low), (1, column.low, column.high)):
            starts: Floats = np.empty(0)  # of the brackets that are open on this side
            if inner is not None and outer is not None:
                starts = sign * model.forward(inner[np.isinf(outer) & column.bracketed])
                starts = starts[np.isfinite(starts)]
            start = starts.max() if len(starts) else np.max(sign * seen, initial=-np.inf)
            n_open = int(np.count_nonzero(starts == start))
            end = tail_end(sign * seen, float(start), n_open)
            known = float(sign * np.max(sign * self._known))
            end = float(model.backward(np.array(sign * end)))
            ends.append(max(end, known) if sign > 0 else min(end, known))
        return ends[0], ends[1]

    @cached_property
    def _regression(self) -> _BracketRegression:
        """A normal regression that also learns from the rows with a bracket, by stochastic EM."""
        task = self.task
        column = self.task.target.column
        forward, backward, logs = _model_scale(task.target, self._known)

        # The rows with a bracket come first, and then those with an exact amount.
        exact = column.observed[task.donors]
        if logs:
            exact &= task.y > 0
        ranged = np.flatnonzero(self.state.layout.teaching(column.bracketed))
        low: Floats = np.empty(0)
        high = low
        if column.low is not None and column.high is not None:
            ranged = ranged[forward(column.high[ranged]) > forward(column.low[ranged])]
            low = forward(column.low[ranged])
            high = forward(column.high[ranged])
        rows = np.concatenate((ranged, task.donors[exact]))
        if not len(rows):
            return _BracketRegression(forward, backward, lambda rows: np.zeros(len(rows)), 1.0)

        weights = task.rng.standard_exponential(len(rows))  # a Bayesian bootstrap
        design = task.design if len(task.donors) else task.predictors.design
        terms = design.terms[: 1 + len(rows) // _ROWS_PER_TERM]
        ridge = Ridge(terms, task.features.numbers, rows, weights)
        y = np.append(low, forward(task.y[exact]))
        fitted = np.zeros(len(ranged))
        sigma = 1.0
        n_steps = _CENSORED_STEPS if len(ranged) else 1
        for _ in range(n_steps):
            # Draw an amount within each bracket, and fit again as if it were exact.
            z, _ = truncated_normal((low - fitted) / sigma, (high - fitted) / sigma, task.rng)
            y[: len(ranged)] = fitted + sigma * z
            coefficients = ridge.solve(y[None])
            residuals = y - ridge.fitted(coefficients)[0]
            fitted = (y - residuals)[: len(ranged)]
            sigma = max(float(np.sqrt(np.average(residuals**2, weights=weights))), 1e-3)

        def predict(at: Ints) -> Floats:
            return np.asarray(ridge.predict(coefficients, at)[0])

        return _BracketRegression(forward, backward, predict, sigma)


def _stretches(points: Floats, unit: float) -> tuple[Floats, Floats]:
    """The low and high ends of the stretches into which (rows, points) cut the number line.

    Each point gets a stretch of its own, as wide as the `unit` to which the column is rounded.
    """
    below = above = points
    if unit:
        on_grid = np.round(points / unit, 6)  # without the error of the division
        below = (np.ceil(on_grid) - 0.5) * unit
        above = (np.floor(on_grid) + 0.5) * unit
    ends = np.full((len(points), 1), np.inf)
    cuts = np.sort(np.hstack((-ends, below, above, ends)), axis=1)
    return cuts[:, :-1], cuts[:, 1:]


def _model_scale(
    target: Target, known: Floats
) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats], bool]:
    """The way from amounts to a standardised scale, the way back, and whether it takes logs."""
    positive = known[known > 0]
    can_take_logs = known.min() >= 0 and len(positive) > 2
    logs = bool(can_take_logs and (is_skewed(positive) or _hides_its_skew(target)))
    scaled = np.log(positive) if logs else known
    centre = scaled.mean()
    scale = scaled.std() or 1.0

    def forward(values: Floats) -> Floats:
        if logs:
            with np.errstate(divide="ignore"):
                values = np.log(np.maximum(values, 0))
        return np.asarray((values - centre) / scale)

    def backward(z: Floats) -> Floats:
        values: Floats = centre + scale * z
        if logs:
            return np.exp(np.minimum(values, _LARGEST_EXPONENT))
        return values

    return forward, backward, logs


def _hides_its_skew(target: Target) -> bool:
    """Whether the amounts below an open top look more like part of a lognormal than a normal."""
    column = target.column
    amounts = np.sort(target.seen[target.seen > 0])
    if column.high is None or len(target.support) <= FEW_VALUES:
        return False
    n_above = np.count_nonzero(column.bracketed & np.isinf(column.high) & target.learns)
    # Which is straighter in a normal quantile plot? The open top takes the highest ranks.
    scores = special.ndtri(np.arange(1, len(amounts) + 1) / (len(amounts) + n_above + 1))
    _, plain, logged = np.corrcoef([scores, amounts, np.log(amounts)])[0]
    return bool(n_above and logged > plain)


def listed(target: Target) -> tuple[Floats, Floats]:
    """A column's possible values with their counts. A level never observed is a last resort."""
    if not target.column.kind.has_levels:
        return target.support, target.counts.astype(np.float64)
    counts = np.full(len(target.column.levels), 1e-12)
    counts[target.support.astype(np.intp)] = target.counts
    # In the order of their bins, so that the labels cannot affect a draw.
    order = np.argsort(target.binning.bins(np.arange(len(counts), dtype=np.float64)), kind="stable")
    return order.astype(np.float64), counts[order]
