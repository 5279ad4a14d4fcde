"""The weighted product-limit estimate in one domain of one frame, and each row's influence."""

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._numerics.linear.cox import RiskSets


class KaplanMeier:
    """The survival curve of some rows, read at the times `at`, under any weights."""

    def __init__(self, time: Floats, event: Floats, at: Floats) -> None:
        self._sets = RiskSets(time, event)
        self._at = at
        self._step = np.searchsorted(self._sets.times, at, side="right") - 1

    @property
    def at_risk(self) -> Floats:
        """(times,) how many rows were still followed."""
        time = np.sort(self._sets.time)
        return np.asarray(len(time) - np.searchsorted(time, self._at), dtype=float)

    def survival(self, weights: Floats) -> Floats:
        """(times,) NaN after the end of follow-up, unless nobody was left by then."""
        survival = self._curve(*self._counts(weights))[self._step]
        last = self._sets.time[weights != 0].max(initial=-np.inf)
        return np.where((self._at > last) & (survival > 0), np.nan, survival)

    def extended(self, weights: Floats) -> Floats:
        """The same, but level after the end of follow-up, which a replicate may bring forward."""
        if not weights.any():
            return np.full(len(self._at), np.nan)
        return self._curve(*self._counts(weights))[self._step]

    def influence(self, weights: Floats, times: slice) -> Floats:
        """(rows, times) the derivatives of the survival by each row's weight."""
        sets = self._sets
        events, survivors = self._counts(weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Once nobody survives, the curve is zero whatever the weights.
            jump = np.where(survivors > 0, 1 / survivors, 0)
            greenwood = np.cumsum(np.where(events > 0, jump * events / (events + survivors), 0))
        step = self._step[times]
        # A row raises the curve while it is at risk, and lowers it by its own event.
        at_its_end = greenwood[sets.bin] - sets.event * jump[sets.bin]
        log_influence = np.where(sets.bin[:, None] <= step, at_its_end[:, None], greenwood[step])
        log_influence *= self._curve(events, survivors)[step]
        return log_influence

    def _counts(self, weights: Floats) -> tuple[Floats, Floats]:
        """At each event time, the weight of the events and of those who live through it."""
        sets = self._sets
        events = np.bincount(sets.bin, weights * sets.event, len(sets.times)).astype(float)
        censored = np.bincount(sets.bin, weights * (1 - sets.event), len(sets.times))
        later: Floats = np.append(sets.from_on(events + censored)[1:], 0)
        return events, censored + later

    @staticmethod
    def _curve(events: Floats, survivors: Floats) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.cumprod(
                np.where(events != 0, survivors / (events + survivors), 1.0), dtype=float
            )
