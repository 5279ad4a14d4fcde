"""The rows of a panel in time: each person's earlier and later waves."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind
from df_impute._imputation import tuning
from df_impute._imputation.plan.nesting import Units, at_rows


class Waves:
    """All arrays that come in or go out have one entry for each row of the frame.

    Attributes
    ----------
    count : the number of waves.
    previous, next : the row of the person's adjacent recorded wave, or -1.
    """

    def __init__(self, persons: Units, waves: Floats) -> None:
        self.persons = persons
        distinct, self._wave = np.unique(waves, return_inverse=True)
        self.count = len(distinct)
        self._order = np.lexsort((waves, persons.of_row))  # by person, and then in time
        self._place = np.argsort(self._order)
        every_row = np.ones(len(waves), dtype=bool)
        self.previous = self._nearest(every_row, later=False)
        self.next = self._nearest(every_row, later=True)

    def has_later(self, answered: Mask) -> Mask:
        """The rows whose person answered in some later wave."""
        return self._nearest(answered, later=True) >= 0

    def adjacent(self, answered: Mask) -> Ints:
        """(2, rows): the previous wave, and the next one if an answer is still to come."""
        return np.array([self.previous, np.where(self.has_later(answered), self.next, -1)])

    def trend(self, column: Column) -> Floats:
        """The sum of the whole steps that most people take from each wave to the next.

        It counts the years for an age, and is 0 for most other columns.
        """
        steps = np.zeros(self.count)
        if column.kind is Kind.COUNT and column.takes_new_numbers:
            values = np.where(column.observed, column.values, np.nan)
            changes = values - at_rows(self.previous, values)
            is_step = ~np.isnan(changes) & (self._wave - self._wave[self.previous] == 1)
            for wave in np.unique(self._wave[is_step]):
                own = changes[is_step & (self._wave == wave)]
                if np.count_nonzero(own == np.median(own)) > max(len(own) / 2, tuning.FEW_STEPS):
                    steps[wave] = np.median(own)
        return np.cumsum(steps)[self._wave]

    def carried(self, values: Floats) -> Floats:
        """The person's last value before each row, or else their first one after it."""
        present = ~np.isnan(values)
        earlier = self._nearest(present, later=False)
        return at_rows(np.where(earlier >= 0, earlier, self._nearest(present, later=True)), values)

    def earlier_mean(self, values: Floats, level: float | None = None) -> Floats:
        """The mean of the person's earlier waves, or their share of `level`."""
        present = ~np.isnan(values)
        terms = np.where(present, values if level is None else values == level, 0.0)
        counts = self._earlier_sum(present)
        means = self._earlier_sum(terms) / np.where(counts > 0, counts, np.nan)
        return means.astype(np.float32).astype(np.float64)  # so that equal pasts stay equal

    def _earlier_sum(self, terms: Floats | Mask) -> Floats:
        """The sum over each row's earlier waves: a running sum, less its value at the first."""
        ordered = terms[self._order].astype(np.float64)
        before = (np.cumsum(ordered) - ordered)[self._place]
        at_first_wave = np.zeros(self.persons.count)
        is_first = self.previous < 0
        at_first_wave[self.persons.of_row[is_first]] = before[is_first]
        sums: Floats = before - at_first_wave[self.persons.of_row]
        return sums

    def _nearest(self, among: Mask, later: bool) -> Ints:
        """The person's nearest earlier or later row that is `among` these, or -1."""
        order = self._order[::-1] if later else self._order
        # For each place in the order, the last place before it that is `among`, of any person.
        last = np.maximum.accumulate(np.where(among[order], np.arange(len(order)), -1))
        before = np.append(-1, last[:-1])
        found = order[before]
        is_own = (before >= 0) & (self.persons.of_row[found] == self.persons.of_row[order])
        rows = np.empty(len(order), np.intp)
        rows[order] = np.where(is_own, found, -1)
        return rows
