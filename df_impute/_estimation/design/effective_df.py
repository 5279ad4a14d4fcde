"""The degrees of freedom of estimates that rest on a small part of the sample.

A design's df count all its sampled units. A rare level, or a region of a few PSUs, gets its
variance from few of them, and that variance is both noisier and lower than the design's df
suggest. If all rows were independent and equally variable, each unit would hold a known part of
an estimate's variance. The effective df follow from how unequal those parts are: they are those of
the Wishart distribution with the same variance, which is Satterthwaite's rule for k estimates.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.grouping import members, renumber
from df_impute._estimation.design.variance import Design, sum_by
from df_impute._numerics.linear.algebra import Matrix

# A textbook test stands, as in R and Stata, unless at the 5% level it would reject more than this.
TOLERATED_SIZE = 0.06

_COLUMNS_AT_ONCE = 64  # keeps the temporary arrays of a wide model small


@dataclass(frozen=True, eq=False)
class Tier:
    """The sampled units of some rows, or their strata.

    The squares of the parts that these hold of a variance are summed with two sets of weights.
    One sum is the noise of the estimated variance, and the other is its shortfall.

    Attributes
    ----------
    of_row : (rows,) the unit or stratum of each row.
    noise, shortfall : (units,) or (strata,) the weights.
    """

    of_row: Ints
    noise: Floats
    shortfall: Floats

    def sums(self, values: Matrix) -> Matrix:
        return sum_by(self.of_row, len(self.noise), values)


@dataclass(frozen=True, eq=False)
class FirstStageUnits:
    """Where some rows lie in the first stage of a design.

    Attributes
    ----------
    correction : (rows,) the finite population correction of each row's stratum.
    sampled : how many units the whole design has.
    """

    tiers: tuple[Tier, Tier]
    correction: Floats
    sampled: int

    @classmethod
    def of(cls, design: Design, rows: Ints) -> Self:
        """A stratum's variance comes from its units' squares, and from the square of their sum.

        So each sum of `Tier` has a term for the units, and one for the strata. Their weights
        depend only on how many units were sampled in the stratum.
        """
        stage = design.first_stage
        unit, example = renumber(stage.unit[rows])  # `example` is one row of each unit
        stratum = stage.stratum[stage.unit[rows]]
        stratum_of_unit = stratum[example]
        stratum_df = np.maximum(stage.sampled - 1, 1)
        units = Tier(
            unit,
            noise=(1 - 1 / stratum_df**2)[stratum_of_unit],
            shortfall=(stage.sampled / stratum_df)[stratum_of_unit],
        )
        strata = Tier(stratum, noise=1 / stratum_df**2, shortfall=-1 / stratum_df)
        return cls((units, strata), stage.scale[stratum], int(stage.sampled.sum()))

    @property
    def count(self) -> int:
        """How many units the rows lie in."""
        return len(self.tiers[0].noise)

    def holding(self, marks: Matrix) -> Ints:
        """(p,) how many units have a row with each of these (rows, p) marks."""
        return np.asarray((self.tiers[0].sums(marks) > 0).sum(axis=0))


@dataclass(frozen=True)
class Allowance:
    """The df that a design gives, and the rule for departing from them.

    `unseen_noise` comes from what replicate weights hide: their strata, and their limited number.
    """

    design_df: float
    unseen_noise: float

    @classmethod
    def of(cls, design: Design) -> Self:
        if design.replicates is None:
            return cls(design.df, 0.0)
        units_df = max(int(design.first_stage.sampled[0]) - 1, 1)
        return cls(design.df, max(1 / design.df - 1 / units_df, 0.0))

    def df(self, noise: Floats | float, shortfall: Floats | float, k: int) -> Floats:
        """From the two sums that `Tier` describes, for k orthonormal estimates."""
        inverse = noise / (k * (k + 1)) + self.unseen_noise
        # The share by which the variance is too low. It is exact for a factor of equal levels.
        bias = np.maximum(shortfall, 0) * (k + 1) / k**2
        # To first order, this loss of df raises the 5% critical value by the same share.
        inverse = inverse + 2 * bias / (k + special.chdtri(k, 0.05))
        effective = np.maximum(1 / np.maximum(inverse, 1e-300), k)
        matters = _size(k, self.design_df, effective) > TOLERATED_SIZE
        return np.where(matters, effective, self.design_df)


def each_df(design: Design, units: FirstStageUnits, loadings: Floats) -> Floats:
    """(p,) the df of each estimate. `loadings` is (rows, p): the weight of each row in each."""
    noise = np.zeros(loadings.shape[1])
    shortfall = np.zeros(loadings.shape[1])
    for start in range(0, loadings.shape[1], _COLUMNS_AT_ONCE):
        some = slice(start, start + _COLUMNS_AT_ONCE)
        parts = loadings[:, some] ** 2 * units.correction[:, None]
        parts /= np.maximum(parts.sum(axis=0), 1e-300)
        for tier in units.tiers:
            squares = tier.sums(parts) ** 2
            noise[some] += 2 * tier.noise @ squares
            shortfall[some] += tier.shortfall @ squares
    return Allowance.of(design).df(noise, shortfall, 1)


def joint_df(design: Design, units: FirstStageUnits, loadings: Floats) -> float:
    """The df for a joint test of all the estimates that have these (rows, k) `loadings`."""
    axes = orthonormal(loadings * np.sqrt(units.correction)[:, None])
    if not axes.size:
        return design.df
    noise = 0.0
    shortfall = 0.0
    for tier in units.tiers:
        # A unit's part is a k x k matrix. With one row, its sum of squares is its squared trace.
        trace = tier.sums((axes**2).sum(axis=1))
        squares = trace**2
        several = np.flatnonzero(np.bincount(tier.of_row) > 1)
        if len(several):
            inside = members(tier.of_row, len(trace))
            squares[several] = [np.sum((axes[inside[i]].T @ axes[inside[i]]) ** 2) for i in several]
        noise += tier.noise @ (trace**2 + squares)
        shortfall += tier.shortfall @ squares
    return float(Allowance.of(design).df(noise, shortfall, axes.shape[1]))


def orthonormal(columns: Floats) -> Floats:
    """A basis of what the columns span, whatever their units."""
    lengths = np.linalg.norm(columns, axis=0)
    columns = columns[:, lengths > 0] / lengths[lengths > 0]
    values, vectors = np.linalg.eigh(columns.T @ columns)
    kept = values > 1e-12
    return np.asarray(columns @ (vectors[:, kept] / np.sqrt(values[kept])))


def _size(k: int, assumed: float, actual: Floats) -> Floats:
    """How often a 5% test by Hotelling's T² on the `assumed` df rejects, if it has the `actual`."""
    assumed = max(assumed, k)
    critical = special.fdtri(k, assumed - k + 1, 0.95) * assumed / (assumed - k + 1)
    return np.asarray(special.fdtrc(k, actual - k + 1, critical * (actual - k + 1) / actual))
