"""Find the weights nearest to the start weights that meet the known totals.

As in Deville and Särndal's calibration, each weight d becomes d F(x'λ), where x is what the row
adds to the totals. The method and the bounds decide the function F, and Newton's method finds λ.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Mask
from df_impute._estimation.design.calibration_margins import ROUNDING, Margins
from df_impute._numerics.linear.algebra import Matrix, compact, gram, solve
from df_impute._numerics.linear.rank import basis_of
from df_impute._schema.known_totals import Calibration, CalibrationMethod
from df_impute.errors import DataError

_MOST_STEPS = 60
_MOST_HALVINGS = 50
_CLOSE = 1e-9  # of each total; one more step from there leaves only rounding error
_LEAST_SLOPE = 1e-8  # keeps a level in Newton's system when all its weights rest on a bound


@dataclass(frozen=True)
class WeightRatio:
    """The function F: a new weight over its old one. F(0) is 1, and so is the slope there."""

    method: CalibrationMethod
    bounds: tuple[float | None, float | None] | None = None

    def at(self, index: Floats) -> tuple[Floats, Floats]:
        """Its values and slopes."""
        low, high = self.bounds or (None, None)
        if self.method == "linear":
            ratio = 1 + index
            if self.bounds is None:
                return ratio, np.ones(len(index))
            clipped = np.clip(ratio, low, high)
            return clipped, np.where(clipped == ratio, 1.0, _LEAST_SLOPE)
        low = low or 0.0
        if high is None:  # with a lower bound of 0 this is plain raking, exp(index)
            growth = np.exp(np.minimum(index / (1 - low), 200))
            return low + (1 - low) * growth, growth
        # Bounded raking is a logistic curve from the one bound to the other.
        steepness = (high - low) / ((1 - low) * (high - 1))
        share = special.expit(steepness * index + np.log((1 - low) / (high - 1)))
        slope = (high - low) * steepness * share * (1 - share)
        return low + (high - low) * share, np.maximum(slope, _LEAST_SLOPE)


@dataclass(frozen=True, eq=False)
class Calibrator:
    """Calibrates any start weights of one frame: the main ones, or a replicate's.

    Attributes
    ----------
    kept : (p,) the totals that do not follow from earlier ones. The second of two margins, for
        example, has one that does, since both add up to the population.
    x : (cells, kept) the margins' matrix for the kept totals.
    """

    margins: Margins
    ratio: WeightRatio
    kept: Mask
    x: Matrix

    @classmethod
    def of(cls, margins: Margins, declared: Calibration, weights: Floats) -> Self:
        start = margins.in_cells(weights)
        kept = ~margins.surplus
        kept[kept] = basis_of(margins.x[:, kept], start).kept
        ratio = WeightRatio(declared.method, declared.bounds)
        calibrator = cls(margins, ratio, kept, compact(margins.x[:, kept]))
        calibrator._check_implied_totals(start)
        return calibrator

    def calibrated(self, weights: Floats) -> Floats:
        """(rows,) new weights that meet every total, or an error that names one."""
        margins = self.margins
        start = margins.in_cells(weights)
        ratios = self._ratios(start, self.x, margins.totals[self.kept])
        if ratios is None:
            raise DataError(self._why_unmet(start))
        return np.asarray(weights * ratios[margins.cell])

    def nearly_calibrated(self, weights: Floats) -> Floats:
        """The same for a bootstrap sample, which may lack a level or need wider bounds."""
        start = self.margins.in_cells(weights)
        ratios = self._ratios(start, self.x, self.margins.totals[self.kept])
        if ratios is None:
            # Unbounded linear calibration can meet all the totals that do not follow from others.
            linear = replace(self, ratio=WeightRatio("linear"))
            ratios = linear._ratios_for(start, basis_of(self.margins.x, start).kept)
        if ratios is None:
            raise DataError(self._why_unmet(start))
        return np.asarray(weights * ratios[self.margins.cell])

    def _ratios(self, start: Floats, x: Matrix, totals: Floats) -> Floats | None:
        """(cells,) new weights over `start`. None if there are none that meet these totals."""
        population = self.margins.population
        # Without bounds the scale of the start weights changes nothing but the number of steps.
        scale = 1.0
        if self.ratio.bounds is None and population is not None and start.sum() > 0:
            scale = population / start.sum()
        ratios = _newton(x, totals, start * scale, self.ratio)
        return None if ratios is None else ratios * scale

    def _ratios_for(self, start: Floats, chosen: Mask) -> Floats | None:
        return self._ratios(start, self.margins.x[:, chosen], self.margins.totals[chosen])

    def _check_implied_totals(self, start: Floats) -> None:
        """A total that follows from the kept ones must be what they make it."""
        margins = self.margins
        implied = np.flatnonzero(~self.kept)
        x = margins.x[:, implied]
        # (kept, implied) each of these columns of x, as a combination of the kept ones.
        combinations = solve(gram(self.x, start), self.x.T @ (x * start[:, None]))
        terms = combinations * margins.totals[self.kept, None]
        for total, own in zip(implied.tolist(), terms.T, strict=True):
            known = margins.totals[total]
            tolerance = ROUNDING * max(np.abs(own).sum() + abs(known), 1e-300)
            if abs(own.sum() - known) <= tolerance:
                continue
            if not margins.x[:, total].any():
                raise DataError(self._no_rows(total))
            involved = np.arange(len(self.kept)) == total
            involved[self.kept] = np.abs(own) > tolerance
            raise DataError(
                f"The total of {margins.describe(total)} cannot be met. In this sample it follows "
                f"from the margins {margins.names(involved)}, which make it {own.sum():,.10g} and "
                f"not {known:,.10g}. Correct the totals, or drop one of these collinear margins."
            )

    def _no_rows(self, total: int) -> str:
        return (
            f"The total of {self.margins.describe(total)} cannot be met: no row with a weight adds "
            "to it. Merge rare levels, or drop the margin."
        )

    def _why_unmet(self, start: Floats) -> str:
        """Name the first margin that cannot be met, alone or beside the earlier ones."""
        margins = self.margins
        is_empty = (np.abs(start) @ np.abs(margins.x) == 0) & (margins.totals != 0)
        if is_empty.any():
            return self._no_rows(int(is_empty.argmax()))
        for position in range(len(margins.each)):
            own = margins.owner == position
            if self._ratios_for(start, self.kept & (margins.owner <= position)) is None:
                break
        earlier = margins.owner < position
        fails_alone = not earlier.any() or self._ratios_for(start, own) is None
        beside = "" if fails_alone else f" together with {margins.names(earlier)}"

        # Show the total that is furthest from what the start weights give.
        estimates = start @ margins.x
        distances = np.abs(margins.totals - estimates)
        distances /= np.maximum(np.abs(margins.totals) + np.abs(estimates), 1e-300)
        worst = int(np.argmax(np.where(own, distances, -1)))
        estimate = float(f"{estimates[worst]:.6g}")
        return (
            f"The margin {margins.names(own)} cannot be met{beside}. The start weights give "
            f"{estimate:,.12g} for {margins.describe(worst)}, whose total is "
            f"{margins.totals[worst]:,.10g}. {self._remedy(start)}"
        )

    def _remedy(self, start: Floats) -> str:
        unbounded = replace(self, ratio=WeightRatio("raking"))
        ratios = unbounded._ratios_for(start, self.kept)
        if self.ratio.bounds is None or ratios is None:
            return "No positive weights reach that. Check the totals and units, or merge levels."
        used = ratios[start > 0]
        return (
            f"Widen bounds={self.ratio.bounds}: without them, raking multiplies the weights by "
            f"{used.min():.3g} to {used.max():.3g}."
        )


def _newton(x: Matrix, totals: Floats, start: Floats, ratio: WeightRatio) -> Floats | None:
    """Solve x' (start F(x λ)) = totals. Returns F(x λ), or None if there is no solution."""
    sizes = np.maximum(np.abs(start) @ abs(x), np.abs(totals))
    index = np.zeros(len(start))
    ratios, slopes = ratio.at(index)
    gap = totals - (start * ratios) @ x
    for _ in range(_MOST_STEPS):
        is_close = (np.abs(gap) <= _CLOSE * sizes).all()
        step = solve(gram(x, start * slopes), gap)
        if is_close:
            return ratio.at(index + x @ step)[0]

        # The gap is the gradient of a concave function of λ. Where it has turned firmly against
        # the step, we have overshot that function's maximum along the way.
        climb = gap @ step
        if not 0 < climb < np.inf:
            return None
        change = x @ step
        for _ in range(_MOST_HALVINGS):
            ratios, slopes = ratio.at(index + change)
            gap = totals - (start * ratios) @ x
            if gap @ step >= -0.5 * climb:
                break
            change = change / 2
        index = index + change
    return None
