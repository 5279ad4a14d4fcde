"""Which sampled units a result's estimates rest on, so that any test of them gets its own df.

Only a level or domain that is absent from most units can lower the df, so that all other results
keep the design's df, as in R and Stata. The first completed frame stands for all. `effective_df`
has the theory.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.grouping import members, renumber
from df_impute._estimation.design import effective_df
from df_impute._estimation.design.effective_df import Allowance, FirstStageUnits, orthonormal
from df_impute._estimation.design.variance import Design
from df_impute._numerics.linear.algebra import Matrix, compact, gram, solve
from df_impute._numerics.linear.rank import basis_of

_TOLERATED_LOSS = 0.1  # the share of a coefficient's variance that exactly fitted units may hide


def _enough(units: int, k: int) -> float:
    """A level or domain is rare if it occurs in fewer of these units, for k hypotheses."""
    return min(units / 2, max(50, 10 * k))


class Source(Protocol):
    """The sampled units behind the estimates of one analysis."""

    @property
    def design_df(self) -> float: ...

    def df(self, combinations: Floats) -> float:
        """The complete-data df for a joint test of (k, estimates) linear combinations."""


@dataclass(frozen=True, eq=False)
class Support:
    """A `Source`, for estimates that were picked or combined from the source's own.

    Attributes
    ----------
    origin : sparse (estimates, the source's estimates)
    """

    source: Source
    origin: Matrix

    @classmethod
    def of(cls, source: Source, count: int) -> Self:
        from scipy import sparse

        return cls(source, sparse.eye_array(count, format="csr"))

    def take(self, index: Ints) -> Self:
        return replace(self, origin=self.origin[index])

    def combined(self, weights: Floats) -> Self:
        from scipy import sparse

        return replace(self, origin=sparse.csr_array(weights) @ self.origin)

    def joint_df(self) -> float:
        return self.source.df(self.origin.toarray())

    def each_df(self) -> Floats:
        return np.array([self.source.df(line[None]) for line in self.origin.toarray()])


@dataclass(frozen=True, eq=False)
class Groups:
    """The `Source` of means, totals and other statistics of groups of rows.

    Attributes
    ----------
    noise, shortfall : (groups, groups) the two sums of `Tier`, for the parts of every two groups.
    held : (groups,) how many of the `sampled` units each group occurs in.
    owner, std_error : (estimates,) the group of each estimate, and its standard error.
    allowance : None without a design. Each group's variance is then unbiased, and the effective
        df are Welch's.
    """

    design_df: float
    noise: Floats
    shortfall: Floats
    held: Ints
    sampled: int
    owner: Ints
    std_error: Floats
    allowance: Allowance | None

    @classmethod
    def of(cls, design: Design, rows: Ints, group: Ints, owner: Ints, variance: Floats) -> Self:
        """`rows` and `group` list the members of each group. A row may be in several."""
        from scipy import sparse

        units = FirstStageUnits.of(design, rows)
        count = int(owner.max()) + 1
        # (rows, groups) each row's part of the variance of its group, if all rows varied alike.
        squares = design.weights[rows] ** 2 * units.correction
        part = squares / np.maximum(np.bincount(group, squares, count), 1e-300)[group]
        parts = sparse.csr_array((part, group, np.arange(len(rows) + 1)), (len(rows), count))
        std_error = np.sqrt(np.maximum(np.nan_to_num(variance), 0))
        held = units.holding(parts)
        noise = np.zeros((count, count))
        shortfall = np.zeros((count, count))
        if design.independent:
            # Each group spends one of its df on its own mean.
            sizes = np.bincount(group, minlength=count)
            factor = np.sqrt(sizes / np.maximum(sizes - 1, 1))
            sums = units.tiers[0].sums(parts)
            noise = gram(sums, np.ones(sums.shape[0])) * np.outer(factor, factor)
            return cls(design.df, noise, shortfall, held, units.sampled, owner, std_error, None)
        for tier in units.tiers:
            sums = tier.sums(parts)
            noise += gram(sums, tier.noise)
            shortfall += (sums.T @ (sums * tier.shortfall[:, None])).toarray()
        allowance = Allowance.of(design)
        return cls(design.df, noise, shortfall, held, units.sampled, owner, std_error, allowance)

    def df(self, combinations: Floats) -> float:
        used = np.flatnonzero(combinations.any(axis=0))
        rare = self.held[self.owner[used]] < _enough(self.sampled, len(combinations))
        if self.allowance is not None and not rare.any():
            return self.design_df
        # The projection on the hypotheses says how much each estimate's noise counts.
        axes = orthonormal((combinations[:, used] * self.std_error[used]).T)
        k = axes.shape[1]
        projection = axes @ axes.T
        share = np.diag(projection)
        pairs = np.ix_(self.owner[used], self.owner[used])
        noise = float(np.sum(self.noise[pairs] * (np.outer(share, share) + projection**2)))
        if not noise > 0:  # nothing varies
            return self.design_df
        if self.allowance is None:
            return min(k * (k + 1) / noise, self.design_df)
        shortfall = float(np.sum(self.shortfall[pairs] * projection**2))
        return float(self.allowance.df(noise, shortfall, k))


class DomainMatrix(NamedTuple):
    """One domain's model matrix.

    Attributes
    ----------
    x : (rows, p)
    rows : their positions in the frame.
    factors : the columns of x that belong to each term of the formula.
    """

    x: Floats
    rows: Ints
    factors: Sequence[Ints]

    def rare(self, units: FirstStageUnits, enough: float) -> Mask:
        """(p,) the coefficients that compare a level which fewer than `enough` units have."""
        present = self.x != 0
        rare = units.holding(compact(present)) < enough
        for factor in self.factors:
            reference = ~present[:, factor].any(axis=1, keepdims=True)
            few_have_it = 0 < units.holding(reference)[0] < enough
            if few_have_it and (self.x[:, factor] == present[:, factor]).all():  # not a number
                rare[factor] = True
                rare |= (self.x == 1).all(axis=0)  # the intercept
        return np.asarray(rare)

    def loadings(self, design: Design) -> Floats:
        """(rows, p): the weight of each row's outcome in each least-squares coefficient.

        They serve for every family, since the parts of the variance follow mostly from x.
        """
        if not len(self.rows):
            return self.x
        weights = design.weights[self.rows]
        basis = basis_of(self.x, weights)
        reduced = basis.apply(self.x)
        to_columns = np.eye(self.x.shape[1])[:, basis.kept]
        if basis.rotation is not None:
            to_columns = to_columns @ basis.rotation
        loadings: Floats = compact(reduced) @ solve(gram(reduced, weights), to_columns.T)
        loadings *= weights[:, None]
        return loadings

    def unreplicated(self, design: Design, loadings: Floats) -> Mask:
        """(p,) the coefficients that need one particular unit, such as the dummy of a PSU.

        The model fits that unit exactly, so its residuals hide its part of the variance.
        """
        unit = renumber(design.stages[-1].unit[self.rows] if design.stages else self.rows)[0]
        leverage = np.bincount(unit, np.einsum("ij,ij->i", self.x, loadings))
        hidden = np.zeros(self.x.shape[1])
        suspects = np.flatnonzero(leverage > 1 - 1e-8)
        if not len(suspects):
            return hidden > 0
        weights = design.weights[self.rows]
        by_unit = members(unit, len(leverage))
        for inside in (by_unit[suspect] for suspect in suspects):
            root = np.sqrt(weights[inside])[:, None]
            x = self.x[inside] * root
            own = loadings[inside] / root
            # The unit's block of the hat matrix has an eigenvalue of 1 for each exact fit.
            axes = np.linalg.qr(x)[0]
            values, vectors = np.linalg.eigh((axes.T @ x) @ (own.T @ axes))
            exact = axes @ vectors[:, values > 1 - 1e-8]
            hidden += ((exact.T @ own) ** 2).sum(axis=0)
        whole = np.einsum("ij,ij,i->j", loadings, loadings, 1 / weights)
        return np.asarray(hidden > _TOLERATED_LOSS * whole)


@dataclass(frozen=True, eq=False)
class Coefficients:
    """The `Source` of a regression. It holds no matrices, but builds them for each test.

    Attributes
    ----------
    predictors : gives those of each domain, and the design.
    columns : (equations, width) which of a domain's parameters go with the last columns of x.
    """

    design_df: float
    predictors: Callable[[], tuple[Sequence[DomainMatrix], Design]]
    columns: Ints

    def df(self, combinations: Floats) -> float:
        domains, design = self.predictors()
        width = self.columns.shape[1]
        parts = zip(domains, np.hsplit(combinations, len(domains)), strict=True)
        # Each equation counts as a hypothesis of its own about the same columns.
        used = [
            (domain, weights[:, self.columns].reshape(-1, width))
            for domain, weights in parts
            if weights[:, self.columns].any()
        ]
        # One estimate within one domain is judged as its line in the table is.
        single = len(combinations) == len(used) == 1
        rare = False
        for domain, weights in used:
            units = FirstStageUnits.of(design, domain.rows)
            enough = _enough(units.count if single else units.sampled, len(combinations))
            rare |= bool(domain.rare(units, enough)[-width:][weights.any(axis=0)].any())
        if not rare:
            return self.design_df
        units = FirstStageUnits.of(design, np.concatenate([domain.rows for domain, _ in used]))
        loadings = [domain.loadings(design)[:, -width:] @ weights.T for domain, weights in used]
        return effective_df.joint_df(design, units, np.vstack(loadings))

    def each(self, domain: DomainMatrix, design: Design) -> tuple[Floats, Mask, Mask]:
        """(width,) each coefficient's effective df, and whether it is rare, and unreplicated."""
        last = slice(-self.columns.shape[1], None)
        units = FirstStageUnits.of(design, domain.rows)
        loadings = domain.loadings(design)
        return (
            effective_df.each_df(design, units, loadings)[last],
            domain.rare(units, _enough(units.count, 1))[last],
            domain.unreplicated(design, loadings)[last],
        )
