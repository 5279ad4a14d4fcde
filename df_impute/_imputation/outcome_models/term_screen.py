"""Test each column for products of other columns, and for slopes that vary between units.

One regression of every column on all others gives residuals, and a few likely factors for each.
Raw scores of their products make a shortlist, and only that is tested exactly. So the cost is
small beside a sweep, however many columns there are.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.plan.feature_layout import FeatureLayout
from df_impute._imputation.plan.nesting import Units
from df_impute._numerics.linear.term_table import CLIP, LEVEL, LOG, NULL, NUMBER, matrix

_ROWS = 3000
_FACTORS = 24
_SHORTLIST = 8
_MOST_PRODUCTS = 8
_MOST_SLOPES = 3


@dataclass(frozen=True)
class Finding:
    """What an outcome depends on beyond main effects. Terms are rows of `layout.design`.

    Attributes
    ----------
    products : pairs of terms.
    slopes : the terms whose slopes vary between the `units`.
    gains : for each product and then each slope, twice the log-likelihood that a row gains by it.
        A small gain is the share of the residual variance that the term explains.
    misfit : what normal errors of even spread fail to describe, in the same units.
    """

    outcome: int
    products: tuple[tuple[int, int], ...] = ()
    slopes: tuple[int, ...] = ()
    units: Units | None = None
    gains: tuple[float, ...] = ()
    misfit: float = 0.0

    @property
    def terms(self) -> list[tuple[int, ...]]:
        """The factors of each product, and then of each slope."""
        return [*self.products, *((slope,) for slope in self.slopes)]


class TermScreen:
    """The observed values of some columns in a sample of rows.

    Attributes
    ----------
    terms : (terms,) their main effects, as rows of `layout.design`.
    x : (terms, rows) standardised, with zeros for holes.
    known : (terms, rows)
    """

    def __init__(self, layout: FeatureLayout, names: Collection[str]) -> None:
        self.layout = layout
        self.rows = _sample(layout)
        table = layout.design.terms
        own = np.isin(table[:, 1], [layout.place[name] for name in names])
        terms = np.flatnonzero(own & (table[:, 0] >= NUMBER) & (table[:, 0] < NULL))
        features = table[terms, 1].astype(np.intp)
        known = ~np.isnan(layout.observed.numbers[features[:, None], self.rows])
        counts = np.maximum(known.sum(axis=1, keepdims=True), 1).astype(np.float32)
        x = matrix(table[terms], layout.observed.numbers, self.rows)
        x -= known * (x.sum(axis=1, keepdims=True) / counts)
        variances = np.vecdot(x, x) / counts[:, 0]

        varies = variances > 1e-6
        self.terms = terms[varies]
        self.features = features[varies]
        self.known = known[varies]
        self.x = x[varies] / np.sqrt(variances[varies, None])
        self._clipped = np.clip(self.x, -CLIP, CLIP)
        # Products of a rare dummy are noise, and those of a log would repeat its amount's.
        kinds = table[self.terms, 0]
        self._is_factor = (kinds != LOG) & ((kinds != LEVEL) | (variances[varies] > 0.03))

    def test(self, outcome: int, products: bool, barred: Collection[str] = ()) -> Finding:
        """What the term at this place in `terms` depends on. `barred` columns are no factors."""
        others = self.features != self.features[outcome]
        eligible = others & self._is_factor
        for name in barred:
            eligible &= self.features != self.layout.place[name]
        strengths = np.abs(self._coefficients[outcome])
        # A factor shows by its main effect, or else by residuals that grow with its size.
        factors = np.flatnonzero(eligible)
        if len(factors) > _FACTORS:
            strongest = _largest(strengths, eligible, _FACTORS // 2)
            eligible[strongest] = False
            widening = _largest(self._widening[outcome], eligible, _FACTORS // 2)
            factors = np.append(strongest, widening)

        shortlist = self._shortlist(outcome, factors) if products else []
        units, slopes, slope_gains = self._slopes(outcome, factors)
        if not shortlist and not slopes:
            return Finding(int(self.terms[outcome]))
        # No more main effects than the rows can carry.
        mains = _largest(strengths, others, min(_FACTORS, self.known[outcome].sum() // 20))
        pairs: list[tuple[int, int]] = []
        gains: list[float] = []
        misfit = None
        tried = set()
        while shortlist and len(pairs) < _MOST_PRODUCTS:
            pair = shortlist.pop(0)
            tried.add(pair)
            gain = self._gain(outcome, mains, pairs, pair)
            if not gain:
                continue
            pairs.append(pair)
            gains.append(gain)
            # Most real columns end here: their best product is nothing beside their misfit.
            misfit = self._misfit(outcome, mains, pairs, slopes) if len(pairs) == 1 else None
            if misfit is not None and misfit > tuning.HOPELESS_MISFIT * gain:
                break
            # The relatives of a strong product would crowd any other off the first list.
            shortlist = [
                each for each in self._shortlist(outcome, factors, pairs) if each not in tried
            ]
        if misfit is None:
            misfit = self._misfit(outcome, mains, pairs, slopes) if pairs or slopes else 0.0
        return Finding(
            int(self.terms[outcome]),
            tuple((int(self.terms[a]), int(self.terms[b])) for a, b in pairs),
            tuple(self.terms[slopes].tolist()),
            units,
            (*gains, *slope_gains),
            misfit,
        )

    def unexplained(self, outcome: int) -> float:
        """The share of a term's variance that the main effects of the other columns leave."""
        residuals = self._residuals[outcome]
        return float(residuals @ residuals / self.known[outcome].sum())

    @cached_property
    def _coefficients(self) -> Floats:
        """(terms, terms): the ridge regression of each term on those of the other columns."""
        gram = (self.x @ self.x.T).astype(np.float64)
        precision = np.linalg.inv(gram + len(gram) * np.eye(len(gram)))
        weights = precision / np.diag(precision)[:, None]
        for feature in np.flatnonzero(np.bincount(self.features) > 1):
            own = np.flatnonzero(self.features == feature)
            weights[own] = np.linalg.solve(precision[np.ix_(own, own)], precision[own])
        return np.asarray(np.eye(len(gram)) - weights, dtype=np.float32)

    @cached_property
    def _residuals(self) -> Floats:
        """(terms, rows), with zeros for holes."""
        return np.asarray((self.x - self._coefficients @ self.x) * self.known)

    @cached_property
    def _widening(self) -> Floats:
        """(terms, terms): how much the size of a term's residuals goes with each term's size."""
        return np.abs(_sizes(self._residuals, self.known) @ _sizes(self.x, self.known).T)

    @cached_property
    def _product_squares(self) -> Floats:
        """(terms, terms): the mean square of each product, over all rows."""
        squares = self._clipped**2
        return np.asarray(squares @ squares.T / len(self.rows) + 1e-6)

    def _shortlist(
        self, outcome: int, factors: Ints, found: Sequence[tuple[int, int]] = ()
    ) -> list[tuple[int, int]]:
        """The products with the best raw scores beside those `found`, if any may pass the test."""
        residuals = self._residuals[outcome]
        if found:
            known = self.known[outcome]
            products = [self._clipped[first] * self._clipped[second] for first, second in found]
            design = np.array([known, *products], dtype=np.float32) * known
            [residuals] = _residuals(residuals[None], design)
        x = self._clipped[factors]
        sums = (x * residuals) @ x.T
        squares = self._product_squares[factors[:, None], factors]
        scores = np.triu(sums**2 / (squares * (residuals @ residuals) + 1e-9))
        # Holes at their means, and main effects that a product shares, hide some of its score.
        least = tuning.ENOUGH_GAIN * self.known[outcome].sum() / 3
        needed = tuning.CLEAR_IF_PLAUSIBLE if found else self._needed(outcome, factors)
        if not (scores > np.maximum(needed / 1.5, least)).any():
            return []
        worth_testing = scores.ravel() > max(tuning.CLEAR_IF_PLAUSIBLE / 2, least)
        best = _largest(scores.ravel(), worth_testing, _SHORTLIST)
        return [(factors[place // len(factors)], factors[place % len(factors)]) for place in best]

    def _needed(self, outcome: int, factors: Ints) -> Floats:
        """(factors, factors): the chi-squared that an outcome's first product must reach."""
        residuals = self._residuals[outcome]
        moments = self._coefficients[outcome, factors] * self.known[outcome].sum()
        is_clear = moments**2 > tuning.CLEAR_PRODUCT * (residuals @ residuals)
        return np.where(
            is_clear[:, None] & is_clear, tuning.CLEAR_IF_PLAUSIBLE, tuning.CLEAR_PRODUCT
        )

    def _gain(
        self, outcome: int, mains: Ints, pairs: list[tuple[int, int]], pair: tuple[int, int]
    ) -> float:
        """What a product adds to the `pairs`, or 0 unless a robust test shows that it does.

        Only rows in which its factors were observed count, as holes at their means make bends.
        """
        first, second = pair
        rows = np.flatnonzero(self.known[outcome] & self.known[first] & self.known[second])
        design = self._design(outcome, [*mains, *pair], [*pairs, pair], rows)
        if len(rows) < 5 * len(design):
            return 0.0
        product, y = _residuals(design[-2:], design[:-2])
        squares = product @ product
        if squares < 1e-3 * len(rows):  # the other terms span it, as a dummy does its square
            return 0.0
        moment = product @ y
        leverages = np.minimum(product**2 / squares, 0.99)
        errors = (y - product * moment / squares) / (1 - leverages)
        chi_squared = moment**2 / self._variance_of_sum(product * errors, rows)
        needed = tuning.CLEAR_IF_PLAUSIBLE if pairs else self._needed(outcome, np.array(pair))[0, 1]
        if chi_squared <= needed:
            return 0.0
        return -float(np.log(max(1 - moment**2 / squares / (y @ y), 1e-9)))

    def _variance_of_sum(self, scores: Floats, rows: Ints) -> float:
        """By rows, or by units if that is more."""
        by_unit = (
            np.bincount(units.of_row[self.rows[rows]], scores) for units in self.layout.units
        )
        return float(max(sums @ sums for sums in (scores, *by_unit))) + 1e-12

    def _misfit(
        self, outcome: int, mains: Ints, pairs: list[tuple[int, int]], slopes: list[int]
    ) -> float:
        """Twice the log-likelihood that a row loses to errors that are uneven, or not normal.

        Their shape counts half, since a wrong one blurs the draws more than it biases them.
        """
        # Holes at their means make errors of their own, so use rows without them while any last.
        involved = [*(factor for pair in pairs for factor in pair), *slopes]
        known = self.known[outcome]
        enough = min(10 * (len(mains) + len(pairs)) + 100, known.sum() // 3)
        for term in (*involved, *mains):
            if np.count_nonzero(both := known & self.known[term]) >= enough:
                known = both
        rows = np.flatnonzero(known)
        design = self._design(outcome, [*mains, *involved], pairs, rows)
        y = design[-1]
        [errors] = _residuals(design[-1:], design[:-1])
        fitted = y - errors
        errors /= errors.std() + 1e-12

        # Hyvärinen's (1998) approximation of negentropy, which outliers do not sway.
        bell = np.exp(-(errors**2) / 2)
        shape = 7.41 * np.mean(errors * bell) ** 2 + 33.7 * (bell.mean() - 0.5**0.5) ** 2
        # The log of the errors' spread moves as their mean size does.
        drivers = np.vstack((self._clipped[list(set(involved))].take(rows, axis=1), fitted))
        drivers = np.vstack((np.ones(len(y)), drivers, np.abs(drivers)))
        sizes = np.abs(errors) / (np.abs(errors).mean() + 1e-12)
        spread = sizes.var() - _residuals(sizes[None], drivers).var() / (1 - len(drivers) / len(y))
        serial = self._serial_misfit(errors, rows) if slopes else 0.0
        return float(shape + 2 * max(spread, 0) + serial)

    def _serial_misfit(self, errors: Floats, rows: Ints) -> float:
        """What random effects of persons miss where errors carry over from wave to wave.

        Any column that persists too would seem to have a random slope.
        """
        waves = self.layout.waves
        if waves is None:
            return 0.0
        rows = self.rows[rows]
        by_row = np.full(len(waves.next) + 1, np.nan)  # the last stands for no wave
        by_row[rows] = errors
        following = waves.next[rows]
        after_that = np.where(following >= 0, waves.next[following], -1)
        near, far = ((errors - by_row[later]) ** 2 for later in (following, after_that))
        both = ~np.isnan(near + far)
        # Under autoregression, errors two waves apart differ by 1 + correlation times as much.
        correlation = far[both].sum() / (near[both].sum() + 1e-12) - 1
        return -float(np.log(1 - np.clip(correlation, 0, 0.99) ** 2))

    def _design(
        self, outcome: int, mains: list[int], pairs: list[tuple[int, int]], rows: Ints
    ) -> Floats:
        """(terms, rows): the constant, the main effects, the products, and last the outcome."""
        mains = sorted(set(mains))
        design = np.ones((len(mains) + len(pairs) + 2, len(rows)))
        design[1 : 1 + len(mains)] = self.x[mains].take(rows, axis=1)
        for term, (first, second) in zip(design[1 + len(mains) :], pairs, strict=False):
            term[:] = (self._clipped[first] * self._clipped[second])[rows]
        design[-1] = self.x[outcome][rows]
        return design

    def _slopes(self, outcome: int, factors: Ints) -> tuple[Units | None, list[int], list[float]]:
        """The units between which slopes vary most, the terms of these slopes, and their gains."""
        best: tuple[Units | None, list[int], list[float]] = (None, [], [])
        for units in self.layout.units if len(factors) else ():
            z, gains = _slope_scores(
                self._residuals[outcome], self._clipped[factors], self.known[outcome],
                units.of_row[self.rows],
            )  # fmt: skip
            clear = (z > tuning.CLEAR_SLOPE**0.5) & (gains > tuning.ENOUGH_GAIN)
            chosen = _largest(gains, clear, _MOST_SLOPES)
            if gains[chosen].sum() > sum(best[2]):
                best = (units, factors[chosen].tolist(), gains[chosen].tolist())
        return best


def _slope_scores(residuals: Floats, x: Floats, known: Mask, unit: Ints) -> tuple[Floats, Floats]:
    """For each of the (terms, rows), a z-score for slopes that vary, and the gain from them.

    Within a unit, residual times term sums to more than chance would give if the unit has a slope
    of its own. The z-score takes chance from errors of even spread, which gives it power in short
    panels. The gain takes it from the squares of the same products, so that residuals of uneven
    spread do not pass for slopes.
    """
    rows = np.flatnonzero(known)
    rows = rows[np.argsort(unit[rows], kind="stable")]
    starts = np.flatnonzero(np.diff(unit[rows], prepend=-1))
    sizes = np.diff(starts, append=len(rows))

    def by_unit(values: Floats) -> Floats:
        return np.add.reduceat(values, starts, axis=-1)

    both = np.vstack((x[:, rows], residuals[rows])).astype(np.float64)
    both -= np.repeat(by_unit(both) / sizes, sizes, axis=1)
    x, residuals = both[:-1], both[-1]
    df = np.maximum(sizes - 1, 1)
    moments = by_unit(x * residuals) ** 2
    squares = by_unit(x * x)
    total = residuals @ residuals + 1e-9
    even = squares * total / max(len(rows) - len(sizes), 1)
    z = (moments - even).sum(axis=1) / np.sqrt(2 * np.vecdot(even, even) + 1e-12)

    # A line fits any two rows, so only units with more can tell a slope from uneven spread.
    uneven = by_unit((x * residuals) ** 2) * sizes / df
    excess = (moments - uneven) @ (sizes > 2)
    variances = excess / (squares**2 @ (np.maximum(sizes - 2, 0) / df) ** 2 + 1e-9)
    return z, variances * squares.sum(axis=1) / total


def _sample(layout: FeatureLayout) -> Ints:
    """Rows spread over the frame, or whole units if there are any."""
    rows = np.flatnonzero(layout.teaching(np.ones(len(layout.observed.bins), dtype=bool)))
    if len(rows) <= _ROWS:
        return rows
    if not layout.units:
        return rows[np.arange(_ROWS) * len(rows) // _ROWS]
    units = layout.units[0]
    stride = min(len(rows) // _ROWS, max(units.count // 100, 1))
    rows = rows[units.of_row[rows] % stride == 0]
    return np.ascontiguousarray(rows[:: max(len(rows) // _ROWS, 1)])


def _largest(scores: Floats, among: Mask, count: int) -> Ints:
    places = np.flatnonzero(among)
    return places[np.argsort(-scores[places], kind="stable")[:count]]


def _sizes(values: Floats, known: Mask) -> Floats:
    """(terms, rows): absolute values, centred on the known ones and scaled to length 1."""
    sizes = np.abs(values)
    sizes -= known * (sizes.sum(axis=1) / known.sum(axis=1)).astype(np.float32)[:, None]
    return np.asarray(sizes / (np.linalg.norm(sizes, axis=1, keepdims=True) + 1e-3))


def _residuals(outputs: Floats, design: Floats) -> Floats:
    """What least squares on a (terms, rows) design leaves of (outputs, rows)."""
    gram = design @ design.T + 1e-3 * np.eye(len(design))
    return np.asarray(outputs - np.linalg.solve(gram, design @ outputs.T).T @ design)
