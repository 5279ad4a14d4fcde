"""The figures of Table 1: each column in each group and overall, in each completed frame.

They are those of `mean`, `std`, `quantile` and `proportion`, without the cost of standard errors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._estimation.descriptive import statistics
from df_impute._estimation.descriptive.estimands import Estimand, amounts_in
from df_impute._estimation.descriptive.measures import GroupedValues, totals_by
from df_impute._estimation.design.variance import Design
from df_impute._estimation.universe import Scene, Universe

QUARTILES = (0.25, 0.5, 0.75)


class ShownAs(Enum):
    MEAN = auto()
    MEDIAN = auto()
    SHARES = auto()


@dataclass
class Characteristic:
    """One column of the data, with a list entry for each frame.

    The arrays have a line for all groups together, and then one for each group.

    Attributes
    ----------
    observed : (rows,) the cells that were not imputed, if that is known.
    moments : (1 + groups, 2) means and standard deviations, of a number.
    quartiles : (1 + groups, 3), of a number that is shown by its median.
    counts, shares : (1 + groups, levels) unweighted counts and weighted shares.
    answered, imputed : how many of the table's rows have a value, and how many of these got it
        by imputation.
    """

    target: Estimand
    shown_as: ShownAs
    observed: Mask | None
    moments: list[Floats] = field(default_factory=list)
    quartiles: list[Floats] = field(default_factory=list)
    counts: list[Floats] = field(default_factory=list)
    shares: list[Floats] = field(default_factory=list)
    answered: list[int] = field(default_factory=list)
    imputed: list[int] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.target.names[0]

    def add_frame(self, scene: Scene, design: Design, n_groups: int) -> None:
        part = scene.answering([self.name])
        column = scene.table[self.name]
        self.answered.append(len(part.rows))
        if self.observed is not None:
            filled = ~self.observed & ~column.skipped
            self.imputed.append(int(np.count_nonzero(filled[part.rows])))

        # Each row counts twice: overall, and in its own group.
        rows = part.rows
        group = np.zeros(len(rows), np.intp)
        if n_groups:
            rows = np.tile(rows, 2)
            group = np.concatenate([group, 1 + part.domain])
        if self.target.classes is None:
            values = amounts_in(column)[rows]
            self._add_amounts(
                GroupedValues.of_groups(design, rows, group, values[None], 1 + n_groups)
            )
            return
        shape = (1 + n_groups, len(self.target.classes))
        cell = group * shape[1] + np.searchsorted(self.target.classes, column.values[rows])
        totals = totals_by(cell, shape[0] * shape[1], 1.0, design.weights[rows]).reshape(shape)
        self.counts.append(np.bincount(cell, minlength=totals.size).reshape(shape).astype(float))
        self.shares.append(totals / totals.sum(axis=1, keepdims=True))

    def _add_amounts(self, cells: GroupedValues) -> None:
        deviations = statistics.deviations.value(cells, cells.weights)
        self.moments.append(np.column_stack([cells.mean, deviations]))
        if self.shown_as is ShownAs.MEDIAN:
            at = statistics.quantile_function(cells)
            self.quartiles.append(
                np.column_stack([at(np.full(len(cells.n), q)) for q in QUARTILES])
            )


def measure(universe: Universe, characteristics: Sequence[Characteristic]) -> Floats:
    """Fill them in, reading each frame once. Gives the (1 + groups,) mean numbers of rows."""
    n_groups = len(universe.domains) if universe.by else 0
    sizes = []
    for scene, design in zip(universe.scenes(), universe.designs(), strict=True):
        in_groups = np.bincount(scene.domain, minlength=n_groups)[:n_groups]
        sizes.append([len(scene.rows), *in_groups])
        with np.errstate(divide="ignore", invalid="ignore"):  # an empty group gives NaN
            for characteristic in characteristics:
                characteristic.add_frame(scene, design, n_groups)
    return np.asarray(np.mean(sizes, axis=0))
