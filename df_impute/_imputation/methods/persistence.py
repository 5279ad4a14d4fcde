"""How answers persist from one wave of a panel to the next.

In each wave a person stays with their answer, or answers afresh and may repeat it by chance. With
many possible answers, few donors share a recipient's last one. They can still show who stays.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind
from df_impute._imputation import tuning


@dataclass(frozen=True, eq=False)
class Persistence:
    """One column's model of staying and moving.

    Attributes
    ----------
    adjacent : (2, rows) the rows of each person's previous and next wave, or -1.
    steps : (2, rows) what staying adds to the answer of that wave, as a year does to an age.
    staying : the chance of staying.
    support, shares : the column's observed values, and their chances as a fresh answer.
    """

    adjacent: Ints
    steps: Floats
    staying: float
    support: Floats
    shares: Floats

    @classmethod
    def find(cls, column: Column, adjacent: Ints, trend: Floats, teaches: Mask) -> Self | None:
        """The model, or None unless most people stay, beyond what chance would give.

        `trend` is the (rows,) course that the column takes for those who stay.
        """
        previous = adjacent[0]
        steps = trend - trend[adjacent]
        rows = np.flatnonzero(teaches & teaches[previous] & (previous >= 0))
        support, counts = np.unique(column.values[teaches], return_counts=True)
        # Of two answers, enough donors share the recipient's last one.
        if len(rows) < tuning.ENOUGH_DONORS or len(support) <= 2:
            return None
        shares = counts / counts.sum()
        changes = np.abs(column.values[rows] - column.values[previous[rows]] - steps[0, rows])
        by_chance = shares @ shares
        if column.kind is not Kind.NOMINAL:
            # An answer that merely drifts lands on its neighbours about as often as on itself.
            is_near = (changes > 0) & (changes < 1.5 * np.median(np.diff(support)))
            by_chance = max(by_chance, min(is_near.mean(), 0.99))
        staying = float((np.mean(changes == 0) - by_chance) / (1 - by_chance))
        if staying < tuning.LEAST_STAYING:
            return None
        return cls(adjacent, steps, staying, support, shares)

    def if_staying(self, values: Floats, asked: Mask) -> Floats:
        """(2, rows): each row's answer, were it to follow from the previous or the next wave.

        It is NaN where that wave gave none, or where it would leave the observed range.
        """
        answers = values[self.adjacent] + self.steps
        is_known = (self.adjacent >= 0) & asked[self.adjacent]
        is_within = (answers >= self.support[0]) & (answers <= self.support[-1])
        return np.where(is_known & is_within, answers, np.nan)

    def apply(
        self, drawn: Floats, own: Floats, given: Floats, theirs: Floats, rng: np.random.Generator
    ) -> Floats:
        """Replace some draws by the recipient's own answer in an adjacent wave.

        `own` and `theirs` are the (2, draws) adjacent answers of the recipients and their donors,
        and `given` is each donor's answer.
        """
        has_previous = ~np.isnan(own[0])
        nearest = np.where(has_previous, own[0], own[1])
        their_nearest = np.where(has_previous, theirs[0], theirs[1])
        stay = self.staying
        move = 1 - stay
        uniforms = rng.random(len(drawn))

        # Where a donor stayed, and did not just repeat an answer by chance, the recipient stays.
        stayed = (given == their_nearest) & (uniforms * (stay + move * self._share(given)) < stay)
        values = np.where(stayed & ~np.isnan(nearest), nearest, drawn)

        # Between two answers, a donor with other ones says nothing. Then the odds are those of the
        # steps in and out: two stays, a stay and a move in either order, or two moves.
        is_between = has_previous & ~np.isnan(own[1]) & (own != theirs).any(axis=0)
        arriving = move * self._share(own[1])
        to_previous = stay * (stay * (own[0] == own[1]) + arriving)
        to_next = arriving * stay
        point = uniforms * (to_previous + to_next + move * arriving)
        bridged = np.select([point <= to_previous, point < to_previous + to_next], own, drawn)
        return np.where(is_between, bridged, values)

    def _share(self, values: Floats) -> Floats:
        """Each value's chance as a fresh answer. An unseen value takes that of a neighbour."""
        places = np.searchsorted(self.support, values)
        return self.shares[np.minimum(places, len(self.support) - 1)]
