"""Find predictors that put some recipients where no donor is, so that no slope can be trusted.

An examination weight is nearly the interview weight, but 0 for those who missed the examination.
A price per square foot is 0 where the area is missing. A column that stays empty may be empty for
just the recipients. In those rows the predictor is left out.
"""

from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.plan.feature_layout import FeatureLayout

_ROWS = 500
_COMPANIONS = 8


class FarRecipients:
    """Knows the marks of a frame: the rows at each end of a number, where codes lie, or empty."""

    def __init__(self, layout: FeatureLayout) -> None:
        self._layout = layout
        self._marks: list[tuple[str, Mask]] = []
        for name in layout.roles.predicting:
            column = layout.table[name]
            if name not in layout.roles.changing:
                self._add(name, column.missing)
            if layout.list[layout.place[name]].binning.coarse:
                for end in column.support[[0, -1]] if len(column.support) else ():
                    self._add(name, column.values == end)

    def of(self, rows: Ints, donors: Mask, own: str) -> list[tuple[str, Mask]]:
        """The predictors that mislead for some of these recipients, with the rows where they do."""
        if not self._marks or len(rows) < tuning.SHARING_RECIPIENTS:
            return []
        recipients = np.zeros(len(donors), dtype=bool)
        recipients[rows] = True

        # Only a mark that several recipients share, and hardly any donor, is worth a regression.
        n_recipients = self._count(recipients)
        lacking = self._count(donors) < np.minimum(tuning.SHARING_RECIPIENTS, n_recipients / 20)
        shared = n_recipients >= tuning.SHARING_RECIPIENTS
        marks = (self._marks[i] for i in np.flatnonzero(lacking & shared))
        return [
            (name, mark)
            for name, mark in marks
            if name != own and self._is_far(name, mark & recipients, donors & ~mark, own)
        ]

    def _add(self, name: str, mark: Mask) -> None:
        if np.count_nonzero(mark) >= tuning.SHARING_RECIPIENTS:
            self._marks.append((name, mark))

    @cached_property
    def _bits(self) -> Ints:
        return np.array([np.packbits(mark) for _, mark in self._marks])

    @cached_property
    def _numeric(self) -> Ints:
        """The features of the columns that are numbers."""
        table = self._layout.table
        places = self._layout.place
        return np.array([places[name] for name in places if not table[name].kind.has_levels])

    def _count(self, rows: Mask) -> Ints:
        """(marks,) how many of these rows have each mark."""
        counts: Ints = np.bitwise_count(self._bits & np.packbits(rows)).sum(axis=1)
        return counts

    def _is_far(self, name: str, marked: Mask, donors: Mask, own: str) -> bool:
        """Whether the marked rows' value is far from what the other numbers predict for them."""
        layout = self._layout
        column = layout.table[name]
        if column.missing[marked].all():
            return True
        donor_rows = _some(donors & column.observed)
        if len(donor_rows) < tuning.ENOUGH_DONORS:
            return False
        rows = np.concatenate((donor_rows, _some(marked)))
        others = self._numeric[~np.isin(self._numeric, (layout.place[name], layout.place[own]))]
        x = np.nan_to_num(layout.observed.numbers[np.ix_(others, rows)]).astype(np.float64)
        values = column.values[rows]
        deviations = _deviations(values, x, n_donors=len(donor_rows))
        # A value that does not continue the scale is suspect already.
        is_apart = _stands_apart(values[-1], values[: len(donor_rows)])
        return deviations > tuning.FAR_DEVIATIONS / (2 if is_apart else 1)


def _stands_apart(value: float, amounts: Floats) -> bool:
    """Whether the gap to the nearest amount is several times the steps between the next ones."""
    distances = np.unique(np.abs(amounts - value))[:12]
    return len(distances) > 1 and bool(distances[0] > 3 * np.median(np.diff(distances)))


def _some(rows: Mask) -> Ints:
    """Evenly spaced ones among the marked rows."""
    found = np.flatnonzero(rows)
    return found[:: 1 + len(found) // _ROWS]


def _deviations(values: Floats, x: Floats, n_donors: int) -> float:
    """The median residual of the rows after the donors, in deviations of the donors' own.

    The (rows,) `values` are regressed on the few of the (predictors, rows) `x` that go with them
    most closely. The first `n_donors` rows are the donors.
    """
    values = values - values[:n_donors].mean()
    x = x - x[:, :n_donors].mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(x[:, :n_donors], axis=1) + 1e-9
    strengths = np.abs(x[:, :n_donors] @ values[:n_donors]) / sizes
    companions = x[np.argsort(-strengths)[:_COMPANIONS]].T
    slopes = np.linalg.lstsq(companions[:n_donors], values[:n_donors])[0]
    residuals = values - companions @ slopes
    return float(np.median(np.abs(residuals[n_donors:])) / (residuals[:n_donors].std() + 1e-12))
