"""Every estimator of the missing-indicator approach, in one completed frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._estimation.design.variance import Design
from df_impute._estimation.regression.single_fit import (
    ParameterLayout,
    Regressed,
    Solution,
    regress,
    unestimated,
)
from df_impute._missing_indicator.block_models import BlockFit, Blocks, LinearBlocks
from df_impute._missing_indicator.model_averaging import estimator_name, weigh
from df_impute._missing_indicator.wals import MAX_AUXILIARY, wals
from df_impute._numerics.linear.families import Rows
from df_impute.errors import DataError, few


class Split(NamedTuple):
    """A domain's data, its rows in the frame, and the positions of each block's rows in these."""

    data: Rows
    rows: Ints
    blocks: Sequence[Ints]


@dataclass
class DomainComparison:
    """One domain of one frame. The arrays have an entry for each block, the complete cases first.

    Attributes
    ----------
    models : by estimator, if the rows are independent.
    ends : by estimator, under a design.
    inclusion : by criterion.
    separate : each block's own fit.
    statistic : the likelihood ratio for all the blocks, if the rows are independent.
    """

    counts: Ints
    weighted: Floats
    separate: list[Regressed]
    sizes: Floats
    separated: Mask
    models: dict[str, BlockFit] = field(default_factory=dict)
    ends: dict[str, Regressed] = field(default_factory=dict)
    inclusion: dict[str, Floats] = field(default_factory=dict)
    statistic: float = np.nan


@dataclass(frozen=True)
class Comparer:
    """Fits all the estimators to one domain of one frame."""

    layout: ParameterLayout
    terms: Sequence[str]
    common_variance: bool
    max_models: int
    frames: int

    def compare(
        self,
        split: Split,
        design: Design | None,
        rng: np.random.Generator,
        tick: Callable[[], None],
    ) -> DomainComparison:
        """A `design` leaves no likelihood to average by, so only the two ends are fitted."""
        parts = [split.data.take(block) for block in split.blocks]
        complete = self._complete_cases(parts[0])
        separate = [
            self._separate(part, split.rows[block], design)
            for part, block in zip(parts, split.blocks, strict=True)
        ]
        counts = np.array([len(block) for block in split.blocks])
        weighted = np.array([part.weights.sum() for part in parts])
        sizes = np.full(len(counts), np.nan)
        separated = np.zeros(len(counts), bool)
        result = DomainComparison(counts, weighted, separate, sizes, separated)
        if design is None:
            self._average(result, complete, parts, rng, tick)
            return result
        own = regress(self.layout, parts[0], split.rows[split.blocks[0]], design)
        fill_in = regress(self.layout, split.data, split.rows, design)
        result.ends = {"complete": own, "fill_in": fill_in, "grand": own}
        return result

    def _average(
        self,
        result: DomainComparison,
        complete: Solution,
        parts: list[Rows],
        rng: np.random.Generator,
        tick: Callable[[], None],
    ) -> None:
        """Fill in the `result` with the models that weigh likelihoods."""
        present = np.flatnonzero(result.counts)  # where= may empty a pattern in this frame
        parts = [parts[i] for i in present]
        others = present[1:]  # all but the complete cases
        linear = self.layout.family == "gaussian"
        blocks: Blocks
        if linear:
            blocks = LinearBlocks(self.layout, complete, parts, self.common_variance)
        else:
            blocks = Blocks(self.layout, complete, parts)
        result.statistic = blocks.statistic()
        result.sizes[1:] = 0
        result.sizes[others] = blocks.sizes
        result.separated[others] = [each.separated for each in blocks.separate]

        result.models["complete"] = blocks.complete_cases()
        result.models["fill_in"] = blocks.model(np.zeros(len(others), bool))
        result.models["grand"] = blocks.model(np.ones(len(others), bool))
        for criterion, weighing in weigh(blocks, self.max_models, self.frames, rng, tick).items():
            for selects, each in ((False, weighing.average), (True, weighing.best)):
                name = estimator_name(criterion, selects)
                result.models[name] = each.model
                result.inclusion[name] = np.full(len(result.counts), np.nan)
                result.inclusion[name][others] = each.inclusion
        if linear and (len(result.counts) - 1) * self.layout.width <= MAX_AUXILIARY:
            result.models["wals"] = wals(parts) if len(others) else result.models["complete"]

    def _complete_cases(self, data: Rows) -> Solution:
        """The fit that all the others are judged by, so it must estimate every parameter."""
        start = f"The {len(data.y):,} complete cases"
        remedy = "Use fewer terms or merge rare levels, or trust the imputations and use regress."
        if len(data.y) <= self.layout.size:
            raise DataError(f"{start} are too few for {self.layout.size} parameters. {remedy}")
        try:
            solution = Solution.of(self.layout, data)
        except DataError as error:
            raise DataError(f"{start} cannot be fitted. {error}") from None
        lost = np.isnan(solution.estimate)
        if lost.any():
            raise DataError(
                f"{start} give no estimate of {few(np.array(self.terms)[lost])}: a level is "
                f"absent, terms are collinear, or they predict the outcome perfectly. {remedy}"
            )
        if self.layout.family == "gaussian":
            residual_spread = np.exp(solution.fit.parameters[-1] / 2)
            if residual_spread <= 1e-13 * np.abs(data.y).max() + 1e-40:
                raise DataError(
                    f"{start} are fitted exactly. Drop the terms that define the outcome."
                )
        return solution

    def _separate(self, part: Rows, rows: Ints, design: Design | None) -> Regressed:
        try:
            own = regress(self.layout, part, rows, design)
        except DataError:
            return unestimated(self.layout, design)
        return replace(own, estimate=np.where(own.entangled, np.nan, own.estimate))
