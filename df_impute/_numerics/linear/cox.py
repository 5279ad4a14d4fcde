"""Cox's proportional hazards model, with weights, strata and Efron's rule for ties.

The rows are never sorted. Each is put in the bin of the last event time that it lived to see, and
the sums over risk sets are running sums over those bins.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._numerics.linear.algebra import Matrix, gram
from df_impute._numerics.linear.families import Family, Rows
from df_impute._numerics.linear.maximum_likelihood import Fit, newton


class RiskSets:
    """Who is at risk at each event time. Make it once, for all fits to the same outcome.

    Parameters
    ----------
    time : (n,) the end of follow-up.
    event : (n,) true or 1 for an event, and false or 0 for censoring.
    stratum : (n,) codes from 0. Each stratum has its own baseline hazard.
    efron : tied events leave the risk set one after another. Otherwise Breslow's rule applies.

    Attributes
    ----------
    times : (bins,) the distinct event times of each stratum, after a bin at minus infinity for
        the rows that were censored before any event.
    bin : (n,) each row's place in `times`.
    events : (events,) the rows with an event, in the order of their bins.
    """

    def __init__(
        self,
        time: Floats,
        event: Floats | Mask,
        stratum: Ints | None = None,
        *,
        efron: bool = True,
    ) -> None:
        self.time = time
        self.event = np.asarray(event, dtype=float)
        self.stratum = np.zeros(len(time), np.intp) if stratum is None else stratum.astype(np.intp)
        distinct, rank = np.unique(time, return_inverse=True)
        span = len(distinct) + 1
        origin = self.stratum * span
        key = origin + rank + 1  # orders by stratum, then time
        events = np.flatnonzero(event)
        origins = np.unique(origin)
        bin_keys = np.union1d(key[events], origins)

        self.times = np.append(-np.inf, distinct)[bin_keys % span]
        self.bin = np.searchsorted(bin_keys, key, side="right") - 1
        self.events = events[np.argsort(self.bin[events], kind="stable")]
        self._event_bin = self.bin[self.events]
        edges = [*np.searchsorted(bin_keys, origins).tolist(), len(bin_keys)]
        self._strata = [slice(first, end) for first, end in pairwise(edges)]

        # The k-th of d tied events finds the share k / d of them gone from the risk set.
        self._tied = np.bincount(self._event_bin, minlength=len(bin_keys))[self._event_bin]
        before = np.arange(len(events)) - np.searchsorted(self._event_bin, self._event_bin)
        self._gone = efron * before / self._tied

    def cumulative_hazard(self, predictor: Floats, weights: Floats | None = None) -> Floats:
        """(n,) the baseline cumulative hazard, where the predictor is 0, at each row's own time.

        With a predictor of zeros and `efron=False` this is the Nelson-Aalen estimate.

        Examples
        --------
        >>> RiskSets(np.array([2.0, 1, 3]), np.array([1.0, 1, 0])).cumulative_hazard(np.zeros(3))
        array([0.83333333, 0.33333333, 0.83333333])
        """
        weights = np.ones(len(predictor)) if weights is None else weights
        hazards = _hazards(self, predictor, weights)
        jumps = np.bincount(self._event_bin, hazards.jump, len(self.times)).astype(np.float64)
        return np.asarray(self.up_to(jumps)[self.bin] * np.exp(-predictor.max()))

    def up_to(self, by_bin: Floats) -> Floats:
        """Running sums over the bins of each stratum, from its start."""
        sums = np.empty(by_bin.shape)
        for stratum in self._strata:
            np.cumsum(by_bin[stratum], axis=0, out=sums[stratum])
        return sums

    def from_on(self, by_bin: Floats) -> Floats:
        """Running sums over the bins of each stratum, back from its end."""
        sums = np.empty(by_bin.shape)
        for stratum in self._strata:
            np.cumsum(by_bin[stratum][::-1], axis=0, out=sums[stratum][::-1])
        return sums

    def at_risk(self, values: Floats) -> Floats:
        """For each event, the sum of the (n,) or (n, k) `values` over those at risk."""
        sums = self.from_on(self._sum_rows @ values)[self._event_bin]
        if self._gone.any():
            tied = (self._sum_events @ values[self.events])[self._event_bin]
            sums -= (tied.T * self._gone).T
        return sums

    def while_at_risk(self, values: Floats) -> Floats:
        """For each row, the sum of the (events,) or (events, k) `values` that it was at risk of."""
        sums = self.up_to(self._sum_events @ values)[self.bin]
        if self._gone.any():
            sums[self.events] -= (self._sum_events @ (values.T * self._gone).T)[self._event_bin]
        return sums

    def mean_of_ties(self, values: Floats) -> Floats:
        """For each event, the mean of the (events,) or (events, k) `values` at its time."""
        return np.asarray(((self._sum_events @ values)[self._event_bin].T / self._tied).T)

    @cached_property
    def _sum_rows(self) -> Matrix:
        return _adder(self.bin, len(self.times))

    @cached_property
    def _sum_events(self) -> Matrix:
        return _adder(self._event_bin, len(self.times))


@dataclass(frozen=True, eq=False)
class SurvivalRows(Rows):
    """The data of a Cox model. y is the event."""

    risk_sets: RiskSets = field(kw_only=True)

    def take(self, rows: Ints) -> Self:
        sets = self.risk_sets
        some = RiskSets(sets.time[rows], sets.event[rows], sets.stratum[rows])
        return replace(super().take(rows), risk_sets=some)


def _adder(bins: Ints, count: int) -> Matrix:
    """The (count, n) matrix that sums n lines within their bins."""
    from scipy import sparse

    return sparse.csc_array(
        (np.ones(len(bins)), bins, np.arange(len(bins) + 1)), (count, len(bins))
    )


class _Hazards(NamedTuple):
    """Relative to the row with the highest predictor, so that nothing overflows."""

    risk: Floats  # (n,) exp(predictor)
    total: Floats  # (events,) the weighted risk of those at risk
    weight: Floats  # (events,) tied events share their weights equally
    jump: Floats  # (events,) in the baseline cumulative hazard


def _hazards(sets: RiskSets, predictor: Floats, weights: Floats) -> _Hazards:
    risk = np.exp(predictor - predictor.max())
    weight = sets.mean_of_ties(weights[sets.events])
    # A replicate may give no weight to anyone at risk. Such an event then counts for nothing.
    total = np.where(weight != 0, sets.at_risk(weights * risk), 1)
    return _Hazards(risk, total, weight, weight / total)


class Cox(Family):
    """The partial likelihood. It serves only the rows that its risk sets were made from."""

    def __init__(self, risk_sets: RiskSets) -> None:
        self.risk_sets = risk_sets

    def start(self, rows: Rows) -> Floats:
        return np.zeros(rows.x.shape[1])

    def log_likelihoods(self, parameters: Floats, rows: Rows) -> Floats:
        """Each event's factor of the partial likelihood, and zero for the censored."""
        sets = self.risk_sets
        predictor = rows.predictor(parameters)
        logs = np.zeros(len(predictor))
        with np.errstate(divide="ignore", invalid="ignore"):
            total = _hazards(sets, predictor, rows.weights).total
            # A step so long that a whole risk set underflows must not pass for an ascent.
            log_total = sets.mean_of_ties(np.where(total > 0, np.log(total), np.inf))
        logs[sets.events] = predictor[sets.events] - predictor.max() - log_total
        return logs

    def scores(self, parameters: Floats, rows: Rows) -> Floats:
        """The score residuals: the derivatives of the gradient by each row's weight."""
        sets = self.risk_sets
        hazards = _hazards(sets, rows.predictor(parameters), rows.weights)
        means = self._means(rows, hazards)
        scores = rows.x * self._martingale_residuals(hazards)[:, None]
        scores += hazards.risk[:, None] * sets.while_at_risk(means * hazards.jump[:, None])
        scores[sets.events] -= sets.mean_of_ties(means)
        return np.asarray(scores)

    def derivatives(self, parameters: Floats, rows: Rows) -> tuple[Floats, Floats]:
        hazards = _hazards(self.risk_sets, rows.predictor(parameters), rows.weights)
        residuals = self._martingale_residuals(hazards)
        expected = self.risk_sets.event - residuals
        # The sum over events of the covariance of x among those at risk, taken row by row.
        squares = gram(rows.x, rows.weights * expected)
        curvature = squares - gram(self._means(rows, hazards), hazards.weight)
        return (rows.weights * residuals) @ rows.x, curvature

    def predict(self, parameters: Floats, x: Floats, offset: Floats | float) -> Floats:
        """The hazard, relative to the baseline."""
        return np.exp(x @ parameters + offset)

    def _martingale_residuals(self, hazards: _Hazards) -> Floats:
        """(n,) observed minus expected events."""
        expected = hazards.risk * self.risk_sets.while_at_risk(hazards.jump)
        return np.asarray(self.risk_sets.event - expected)

    def _means(self, rows: Rows, hazards: _Hazards) -> Floats:
        """(events, p) the means of x among those at risk, weighted by their risk."""
        weighted = np.multiply(rows.x, (rows.weights * hazards.risk)[:, None], order="C")
        return self.risk_sets.at_risk(weighted) / hazards.total[:, None]


def fit_cox(
    x: Floats,
    risk_sets: RiskSets,
    weights: Floats | None = None,
    *,
    offset: Floats | float = 0.0,
    ridge: Floats | float = 0.0,
    start: Floats | None = None,
) -> Fit:
    """Maximise the weighted partial likelihood. x is (n, p), and has no constant.

    The other arguments are those of `maximum_likelihood.fit`. The result's `scores()` are the
    score residuals. For the baseline hazard, see `RiskSets.cumulative_hazard`.

    Examples
    --------
    >>> risk_sets = RiskSets(np.array([1.0, 2, 3, 4]), np.array([1.0, 1, 1, 0]))
    >>> fit_cox(np.array([[1.0], [0], [1], [0]]), risk_sets).coefficients.round(4)
    array([0.9406])
    """
    weights = np.ones(len(x)) if weights is None else weights
    rows = Rows(x, risk_sets.event, weights, offset)
    penalty = np.broadcast_to(ridge, x.shape[1]).astype(float)
    # Centring changes no coefficient, and keeps the digits of the curvature.
    centred = replace(rows, x=x - x.mean(axis=0))
    return replace(newton(Cox(risk_sets), centred, penalty, start), rows=rows)
