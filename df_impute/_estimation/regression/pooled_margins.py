"""Average predictions and their comparisons, in every domain of every frame, pooled."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._arrays.columns import Label
from df_impute._arrays.grouping import members
from df_impute._arrays.levels import positions
from df_impute._estimation.design.df_sources import Support
from df_impute._estimation.design.variance import Design, rescaled
from df_impute._estimation.pooling.rubins_rules import Analysis, Key, Pooled, pool
from df_impute._estimation.regression.counterfactuals import FocalColumn, ModelRows
from df_impute._estimation.regression.marginal_means import (
    Comparison,
    DomainMargins,
    Scenario,
    as_they_are,
    margins,
    slope_of_log,
)
from df_impute._estimation.regression.pooled_regression import DomainData, sizes_of
from df_impute._estimation.regression.single_fit import joint_covariance, no_spread
from df_impute._numerics.linear.maximum_likelihood import WITH_CLASSES


@dataclass(frozen=True, eq=False)
class MarginRequest:
    """What to estimate about one column.

    Attributes
    ----------
    at : the values that it is set to, or None for a slope.
    terms : the name of each estimate that `compare` gives.
    limits : for a slope, the column's least and greatest value and its standard deviation.
    are_levels : the values are categories, each of which rests on rows of its own.
    """

    focal: FocalColumn
    at: Sequence[Label] | None
    compare: Comparison
    terms: Sequence[str]
    fixed_covariates: bool
    limits: tuple[float, float, float] = (0, 0, 0)
    are_levels: bool = False

    @property
    def classes(self) -> Sequence[Label | None]:
        """Those of the outcome that have estimates of their own, or else just None."""
        regression = self.focal.regression
        return regression.classes if regression.family in WITH_CLASSES else [None]

    @property
    def is_effect(self) -> bool:
        return self.at is None or self.compare is not as_they_are

    def pooled(self) -> Pooled:
        """By domain, then class, then term. Domains without rows are left out."""
        regression = self.focal.regression
        outcome = regression.formula.outcome.text
        prefixes = ["" if label is None else f"{outcome}[{label}]:" for label in self.classes]
        terms = [prefix + term for prefix in prefixes for term in self.terms]
        keys = [(term, *domain) for domain in regression.universe.domains for term in terms]
        frames = enumerate(zip(regression.scenes(), regression.universe.designs(), strict=True))

        def analyses() -> Iterator[Analysis]:
            for frame, (scene, design) in frames:
                rows = self.focal.rows_of(frame, scene)
                parts = members(scene.domain, len(regression.universe.domains))
                problems = regression.problems_in(scene, design)
                yield self._analysis(keys, problems, [rows.take(part) for part in parts], design)

        pooled = pool(analyses())
        if regression.rare_terms:
            pooled = pooled.with_effective_df()
        return pooled.take(np.flatnonzero(pooled.sizes["n"] > 0))

    def _analysis(
        self, keys: list[Key], problems: list[DomainData], rows: list[ModelRows], design: Design
    ) -> Analysis:
        from scipy import sparse

        regression = self.focal.regression
        basis = None if regression.model_based else design
        count = len(keys) // len(problems)
        found = [self._margins(*each, basis, count) for each in zip(problems, rows, strict=True)]
        places = [
            problem.rows if np.isfinite(each.df) else problem.rows[:0]
            for problem, each in zip(problems, found, strict=True)
        ]
        estimate = np.concatenate([each.estimate for each in found])
        covariance = joint_covariance(estimate, [each.spread for each in found], places, basis)
        if basis is None and not self.fixed_covariates:
            # A model's errors are unrelated to its covariates, so the two variances add up.
            influence = [each.from_covariates for each in found]
            spreads = [np.zeros((0, count)) if each is None else each for each in influence]
            covariance = covariance + joint_covariance(estimate, spreads, places, design)
        if basis is not None and self.are_levels:
            lonely = np.concatenate(
                [self._lonely(*each, design) for each in zip(problems, rows, strict=True)]
            )
            covariance = rescaled(covariance, np.where(lonely, np.nan, 1.0))

        support = None
        if regression.df_source is not None:
            gradients = sparse.block_diag([each.gradient for each in found])
            support = Support(regression.df_source, sparse.csr_array(gradients))
        df = np.repeat([each.df for each in found], count)
        sizes = sizes_of(problems, count)
        return Analysis(keys, estimate, covariance, df, sizes, basis is not None, support)

    def _margins(
        self, problem: DomainData, rows: ModelRows, design: Design | None, count: int
    ) -> DomainMargins:
        """Those of one domain, or a stand-in if it has no fit."""
        regression = self.focal.regression
        found = margins(
            regression,
            problem,
            design,
            self._scenarios(rows),
            self.compare,
            fixed_covariates=self.fixed_covariates,
        )
        if found is not None:
            return found
        gradient = np.zeros((count, regression.layout.size))
        return DomainMargins(
            np.full(count, np.nan), no_spread(count, design), None, gradient, np.inf
        )

    def _scenarios(self, rows: ModelRows) -> Iterator[Scenario]:
        if self.at is not None:
            yield from ([rows.at(value)] for value in self.at)
            return
        below, above, distance = rows.around(self.limits)
        yield [above._replace(multiplier=1 / distance), below._replace(multiplier=-1 / distance)]
        if self.compare is slope_of_log:
            yield [above._replace(multiplier=0.5), below._replace(multiplier=0.5)]

    def _lonely(self, problem: DomainData, rows: ModelRows, design: Design) -> Mask:
        """The estimates that need a level which lies in one PSU, and so has no variance."""
        assert self.at is not None
        column = rows.column
        codes = positions(self.at, column.levels) if column.kind.has_levels else self.at
        row, level = np.nonzero(np.equal.outer(column.values, np.array(codes, dtype=float)))
        alone = design.within_one_unit(problem.rows[row], level, len(self.at))
        alone &= np.bincount(level, minlength=len(self.at)) > 0
        marked: Floats = np.tile(np.where(alone, np.nan, 1.0), (len(self.classes), 1))
        return np.asarray(np.isnan(self.compare(marked)).ravel())
