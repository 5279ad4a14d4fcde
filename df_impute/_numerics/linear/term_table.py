"""Design matrices from coded predictors. A design is a small table with one row for each term."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Kind
from df_impute._numerics.binning import Binning, Features
from df_impute._runtime.compiling import kernel

# A row is (kind, source, a, b, c). The first kinds read feature `source`, and give 0 for null:
ONE = 0
NUMBER = 1  # (x - a) * b
LOG = 2  # log(max(x + a, b)) - c
LEVEL = 3  # (x == a) - b
NULL = 4
# The others read the earlier term `source`:
PRODUCT = 5  # times the term a
CUBE = 6
HINGE = 7  # max(x - a, 0)

# Outliers would otherwise decide products and powers alone.
CLIP = 4.0
# More levels than this get shrunken effects instead of dummies.
MAX_DUMMIES = 24
KNOT_SHARES = np.array([1, 4, 8, 12, 15]) / 16


@dataclass(frozen=True, eq=False)
class TermTable:
    """The main effects of some features, with the constant first.

    Attributes
    ----------
    terms : (terms, 5) float
    knots : (terms, 5) float32
        Where a numeric term might bend; NaN for other terms.
    """

    terms: Floats
    knots: Floats

    @classmethod
    def of(cls, features: Features, nullable: Mask, shrunken: Mask) -> Self:
        rows: list[tuple[float, ...]] = [(ONE, 0, 0, 0, 0)]
        bends = {}
        for feature, binning in enumerate(features.binnings):
            if shrunken[feature]:
                continue
            if binning.edges is not None and len(binning.edges) > 2:
                # The knots are standardised quantiles, and belong to the feature's first term.
                ranks = KNOT_SHARES * binning.counts.sum()
                places = np.searchsorted(np.cumsum(binning.counts), ranks)
                knots = binning.edges[np.minimum(places, len(binning.edges) - 1)]
                bends[len(rows)] = (knots - binning.centre) / binning.scale
            rows += [(kind, feature, *rest) for kind, *rest in _main_effects(binning)]
            if nullable[feature]:
                rows.append((NULL, feature, 0, 0, 0))
        all_knots = np.full((len(rows), len(KNOT_SHARES)), np.nan, dtype=np.float32)
        for term, knots in bends.items():
            all_knots[term] = knots
        return cls(np.array(rows, dtype=np.float64), all_knots)

    @property
    def sources(self) -> Ints:
        """The feature behind each term but the constant."""
        return self.terms[1:, 1].astype(np.intp)

    def keep(self, chosen: Mask) -> Self:
        """The constant, and the chosen ones of the other terms."""
        rows = np.append(True, chosen)
        return type(self)(self.terms[rows], self.knots[rows])


def _main_effects(binning: Binning) -> list[tuple[float, float, float, float]]:
    """The (kind, a, b, c) of each term of one feature. All are about centred."""
    if binning.edges is not None:
        terms: list[tuple[float, float, float, float]] = [(NUMBER, 0, 1, 0)]
        if binning.log_floor:
            floor = max(binning.log_floor / binning.scale, 1e-4)
            middle = max(binning.edges[len(binning.edges) // 2] / binning.scale, floor)
            terms.append((LOG, binning.centre / binning.scale, floor, np.log(middle)))
        for mass in binning.masses:  # no work is more than a few hours less of it
            number = (mass.value - binning.centre) / binning.scale
            terms.append((LEVEL, number, mass.share, 0))
        return terms

    shares = binning.counts[:-1] / max(binning.counts.sum(), 1)
    levels = np.arange(len(shares))
    if binning.kind is not Kind.ORDINAL or len(shares) < 3:
        commonest_first = np.argsort(-shares, kind="stable")  # the first is the reference
        return [(LEVEL, level, shares[level], 0) for level in commonest_first[1:]]

    # A trend and dummies for the inner levels span all contrasts, and shrink toward the trend.
    mean = float(shares @ levels)
    trend = (NUMBER, mean, 1 / np.sqrt(shares @ (levels - mean) ** 2), 0)
    if len(levels) > MAX_DUMMIES:
        return [trend]
    inner = range(1, len(levels) - 1)
    return [trend, *((LEVEL, level, shares[level], 0) for level in inner)]


def matrix(terms: Floats, numbers: Floats, rows: Ints, room: int = 0) -> Floats:
    """The (terms + room, rows) float32 design matrix. The last `room` terms are left unfilled."""
    values = np.empty((len(terms) + room, len(rows)), dtype=np.float32)
    fill(terms, numbers, rows, values, values)
    return values


@kernel
def _log(x: Any) -> Any:
    """The logarithm to about five digits. Unlike `numpy.log`, this vectorises in a kernel."""
    # The 16th root is near 1, where log(root) = 2 * (z + z**3 / 3 + z**5 / 5 + ...) converges fast.
    root = np.sqrt(np.sqrt(np.sqrt(np.sqrt(x))))
    one = np.float32(1)
    z = (root - one) / (root + one)
    series = np.float32(32 / 5) + z * z * np.float32(32 / 7)
    return z * (np.float32(32) + z * z * (np.float32(32 / 3) + z * z * series))


@kernel
def fill(terms: Floats, numbers: Floats, rows: Ints, earlier: Floats, values: Floats) -> None:
    """Evaluate `terms` into `values`. Products, cubes and hinges refer to terms in `earlier`.

    `numbers` is (features, all rows), and `earlier` and `values` are (terms, rows).
    """
    gathered = np.empty(len(rows), np.float32)
    holds = -1  # the feature in `gathered`; a feature's terms are adjacent, and share one copy
    zero = np.float32(0)
    one = np.float32(1)
    clip = np.float32(CLIP)
    for t in range(len(terms)):
        kind = int(terms[t, 0])
        source = int(terms[t, 1])
        out = values[t]
        a = np.float32(terms[t, 2])
        b = np.float32(terms[t, 3])
        c = np.float32(terms[t, 4])
        if ONE < kind <= NULL and source != holds:
            holds = source
            for i in range(len(rows)):
                gathered[i] = numbers[source, np.uintp(rows[i])]
        x = gathered if kind <= NULL else earlier[source]
        # Each kind has a loop to itself, which vectorises. Only NaN fails x[i] == x[i].
        if kind == ONE:
            for i in range(len(out)):
                out[i] = one
        elif kind == NUMBER:
            for i in range(len(out)):
                out[i] = (x[i] - a) * b if x[i] == x[i] else zero
        elif kind == LOG:
            for i in range(len(out)):
                out[i] = _log(max(x[i] + a, b)) - c if x[i] == x[i] else zero
        elif kind == LEVEL:
            for i in range(len(out)):
                dummy = one if x[i] == a else zero
                out[i] = dummy - b if x[i] == x[i] else zero
        elif kind == NULL:
            for i in range(len(out)):
                out[i] = zero if x[i] == x[i] else one
        elif kind == HINGE:
            for i in range(len(out)):
                out[i] = max(x[i] - a, zero)
        else:  # PRODUCT or CUBE
            other = earlier[int(a)] if kind == PRODUCT else x
            for i in range(len(out)):
                first = min(max(x[i], -clip), clip)
                product = first * min(max(other[i], -clip), clip)
                out[i] = product * first if kind == CUBE else product
