"""What a method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column
from df_impute._imputation import tuning
from df_impute._imputation.methods.persistence import Persistence
from df_impute._numerics.binning import NO_FENCES, Binning, Features, is_skewed
from df_impute._numerics.linear.term_selection import screen
from df_impute._numerics.linear.term_table import TermTable, matrix
from df_impute._runtime.caching import cached_property

Draw: TypeAlias = Callable[[Ints], Floats]
"""Takes positions among the recipients, with repeats, and gives an independent draw for each."""

Method: TypeAlias = Callable[["Task"], Draw]
"""Fits a model, with its parameters drawn anew. The chain redraws whatever a rule forbids."""

MAX_TERMS = 100
_ROWS_PER_TERM = 5
_SCREENING_ROWS = 3000
_MOST_REPRESENTED = 5.0
_FEW_VALUES = 12  # a column with no more distinct values is a scale or a count, and no amount


@dataclass(frozen=True, eq=False)
class Target:
    """What holds of a column in every sweep."""

    column: Column
    binning: Binning
    feature: int  # the column's own place among the features
    teaches: Mask  # the rows whose observed values may be learned from
    learns: Mask | bool = True  # the rows that may be learned from at all
    reach: tuple[float, float] | None = None  # of draws, if it is wider than the observed range
    persistence: Persistence | None = None  # in a panel

    @property
    def seen(self) -> Floats:
        """The observed values that may be learned from."""
        return self.column.values[self.teaches]

    def tame(self, values: Floats) -> Floats:
        """As a model should see them: within the fences. The same array if none is wild."""
        fences = self.binning.fences
        return values if fences == NO_FENCES else np.clip(values, *fences)

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints]:
        if self.column.kind.has_levels:
            counts = np.bincount(self.seen.astype(np.intp))
            return np.flatnonzero(counts).astype(np.float64), counts[counts > 0]
        return np.unique(self.seen, return_counts=True)

    @cached_property
    def support(self) -> Floats:
        return self._distinct[0]

    @property
    def counts(self) -> Ints:
        return self._distinct[1]

    @cached_property
    def ends(self) -> tuple[float, float]:
        return float(self.support[0]), float(self.support[-1])

    @cached_property
    def crowded(self) -> list[bool]:
        """For each end: a crowd marks it as a true limit, such as a scale's top or a top code."""
        # The counts of the outermost value and of the one beside it, at the bottom and the top.
        outermost = (self.counts[:2], self.counts[:-3:-1])
        return [pair[0] > max(min(0.02 * self.counts.sum(), pair[-1]), 3) for pair in outermost]

    @cached_property
    def ranged(self) -> bool:
        """Some answers are brackets, or coarse, or censored."""
        return self.column.low is not None

    @cached_property
    def has_classes(self) -> bool:
        return self.column.kind.has_levels or (len(self.support) <= 2 and not self.ranged)

    @cached_property
    def stands_for(self) -> Floats:
        """For each value in `support`, one respondent and a share of those who gave its bracket."""
        column = self.column
        assert column.low is not None and column.high is not None  # noqa: PT018
        rows = column.bracketed & column.missing & self.learns
        # Each bracket holds support[start:stop], and is shared among the respondents there.
        start = np.searchsorted(self.support, column.low[rows])
        stop = np.searchsorted(self.support, column.high[rows])
        before = np.append(0, np.cumsum(self.counts))
        share = 1 / np.maximum(before[stop] - before[start], 1)
        steps = np.bincount(start, share, len(before)) - np.bincount(stop, share, len(before))
        return np.asarray(np.minimum(1 + np.cumsum(steps)[:-1], _MOST_REPRESENTED))

    @cached_property
    def spread(self) -> float:
        return float(self.tame(self.seen).std()) or 1.0

    @cached_property
    def gap(self) -> float:
        """The usual distance between neighbouring values."""
        return float(np.median(np.diff(self.support))) if len(self.support) > 1 else 0.0

    @cached_property
    def skewed(self) -> bool:
        """An amount that may be better modelled on the logs of its positive values."""
        if len(self.support) <= _FEW_VALUES or self.support[0] < 0:
            return False
        seen = self.tame(self.seen)
        return bool(is_skewed(seen[seen > 0]))

    @cached_property
    def spikes_at_zero(self) -> bool:
        """An amount that starts at zero, and has a point mass there."""
        enough = len(self.support) > _FEW_VALUES and self.support[0] == 0
        return bool(enough and any(mass.value == 0 for mass in self.binning.masses))


@dataclass(frozen=True, eq=False)
class Predictors:
    """Which features a model may use.

    Attributes
    ----------
    plain : int array
        Features for trees and, through `design`, for linear models.
    shrunken : int array
        Clusters and features with very many levels, which linear models give random effects.
    strongest : TermTable or None
        In a wide frame, the few terms of `design` that trees and rough fits keep to.
    """

    plain: Ints
    shrunken: Ints
    design: TermTable
    strongest: TermTable | None = None

    @cached_property
    def for_trees(self) -> Ints:
        return self.plain if self.strongest is None else np.unique(self.strongest.sources)

    @cached_property
    def all(self) -> Ints:
        return np.concatenate((self.plain, self.shrunken))


@dataclass(eq=False)
class Task:
    """One column to model from the current values of the others.

    A method of your own needs only `y`, `x_donors`, `x_recipients`, `has_classes` and `rng`.

    Attributes
    ----------
    y : (donors,) float
        The donors' values: numbers, or positions in ``target.column.levels``.
    donors, recipients : int arrays
        Rows of `features`.
    rng : numpy.random.Generator
        The only source of randomness that keeps a run reproducible.
    remarks : dict of str to int
        Anything unusual that the method did, with the number of cells; the result records it.
    memory : dict
        Lasts as long as the chain, for a model that all columns share. It starts with
        ``"observed"``: the features as they were before any imputation.
    resampled : bool
        The draws are candidates, among which an outcome's likelihood will choose. They should
        reach into the tails, and so come from many donors.
    is_rough : bool
        Later sweeps will draw these cells again, so a quick fit will do.
    adjacent : (2, rows) float, or None
        In a panel, the column's values in the same person's previous and next wave.
    """

    target: Target
    y: Floats
    donors: Ints
    recipients: Ints
    features: Features
    predictors: Predictors
    rng: np.random.Generator
    remarks: dict[str, int] = field(default_factory=dict)
    memory: dict[str, Any] = field(default_factory=dict)
    max_terms: int = MAX_TERMS
    resampled: bool = False
    is_rough: bool = False
    adjacent: Floats | None = None

    @property
    def has_classes(self) -> bool:
        """The values are labels, or there are only two of them."""
        return self.target.has_classes

    @cached_property
    def tame_y(self) -> Floats:
        """`y` for fitting: a wild value still donates, but does not decide the model."""
        return self.target.tame(self.y)

    @cached_property
    def within_brackets(self) -> bool:
        """The recipients all gave a bracket, and the donors all gave a value."""
        column = self.target.column
        if column.low is None:
            return False
        return bool(column.bracketed[self.recipients].all() and column.observed[self.donors].all())

    @cached_property
    def classes(self) -> tuple[Ints, Floats]:
        """Each donor's class from 0 up, in an order that ignores labels, and each class's value."""
        bins = self.target.binning.bins(self.y)
        values = np.full(len(self.target.binning.counts), np.nan)
        values[bins] = self.y
        present = ~np.isnan(values)
        return (present.cumsum() - 1)[bins], values[present]

    @cached_property
    def design(self) -> TermTable:
        """The main effects, screened down to what the donors can support."""
        design = self.predictors.design
        if self.is_rough and self.predictors.strongest is not None:
            design = self.predictors.strongest
        room = min(self.max_terms, max(len(self.donors) // _ROWS_PER_TERM, 1))
        if len(design.terms) - 1 <= room:
            return design
        few = self.sample(_SCREENING_ROWS)
        outputs = self.indicators(6)[:, few] if self.has_classes else self._scores()[None, few]
        weights = self.rng.standard_exponential(len(outputs[0]))
        return screen(design, self.features.numbers, self.donors[few], outputs, weights, room)

    @cached_property
    def x_donors(self) -> Floats:
        """(donors, terms): standardised numbers and dummies, complete, without a constant."""
        return self._matrix(self.donors)

    @cached_property
    def x_recipients(self) -> Floats:
        """(recipients, terms), as `x_donors`."""
        return self._matrix(self.recipients)

    def screened(self) -> Predictors:
        """The predictors, with the terms that all later fits will use chosen now."""
        predictors = replace(self.predictors, design=self.design)
        few = replace(self, predictors=predictors, max_terms=tuning.STRONGEST_TERMS)
        return replace(predictors, strongest=few.design)

    def indicators(self, at_most: int) -> Floats:
        """(classes, donors) indicators. Past `at_most`, rare classes share theirs with others."""
        codes, values = self.classes
        if len(values) <= 2:
            return codes[None].astype(np.float64)
        if len(values) > at_most:
            ranks = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
            codes = (ranks % at_most)[codes]
        return np.asarray(codes == np.arange(min(len(values), at_most))[:, None], dtype=np.float64)

    def sample(self, size: int) -> Ints | slice:
        """Positions of about `size` random donors, in order."""
        if len(self.donors) <= 1.2 * size:
            return slice(None)
        # One from each stretch of rows: cheaper than a shuffle, and blind to any period in them.
        ends = np.arange(size + 1) * len(self.donors) // size
        return ends[:-1] + (self.rng.random(size) * (ends[1:] - ends[:-1])).astype(np.intp)

    def persisting(self, values: Floats, which: Ints, donors: Ints) -> Floats:
        """The values that these donors gave these recipients, with a panel's persistence."""
        persistence = self.target.persistence
        if persistence is None or self.adjacent is None:
            return values
        own = self.adjacent[:, self.recipients[which]]
        theirs = self.adjacent[:, self.donors[donors]]
        return persistence.apply(values, own, self.y[donors], theirs, self.rng)

    def among(self, donors: Ints | Mask | slice) -> Self:
        """The same task with only some of its donors."""
        return replace(self, y=self.y[donors], donors=self.donors[donors])

    def _scores(self) -> Floats:
        """(donors,) standardised values to screen terms on. A root tempers a long tail."""
        y = np.sqrt(np.abs(self.tame_y)) if self.target.skewed else self.tame_y
        scores: Floats = (y - y.mean()) / (y.std() or 1)
        return scores

    def _matrix(self, rows: Ints) -> Floats:
        return matrix(self.design.terms, self.features.numbers, rows)[1:].T.astype(np.float64)
