"""The Cox fitter against the partial likelihood, written out event by event."""

import numpy as np
import pytest
from scipy import optimize

from df_impute._numerics.linear.cox import RiskSets, fit_cox


@pytest.fixture
def cohort():
    rng = np.random.default_rng(0)
    x = rng.normal([0, 50], size=(80, 2))
    time = np.ceil(4 * rng.exponential(np.exp(-x[:, 0])))  # many ties
    return x, time, rng.random(80) < 0.7, rng.integers(3, size=80), rng.uniform(0.5, 3, 80)


def partial_likelihood(beta, x, time, event, stratum, weights):
    total, risk = 0.0, weights * np.exp(x @ beta)
    for s, t in set(zip(stratum[event], time[event], strict=True)):
        tied = event & (stratum == s) & (time == t)
        at_risk = risk[(stratum == s) & (time >= t)].sum()
        gone = np.arange(tied.sum()) / tied.sum()
        total += weights[tied] @ x[tied] @ beta
        total -= weights[tied].mean() * np.log(at_risk - gone * risk[tied].sum()).sum()
    return total


@pytest.mark.parametrize("ridge", [0.0, 5.0])
def test_it_maximises_efrons_partial_likelihood(cohort, ridge):
    x, time, event, stratum, weights = cohort
    fit = fit_cox(x, RiskSets(time, event, stratum), weights, ridge=ridge)
    best = optimize.minimize(
        lambda b: ridge * b @ b / 2 - partial_likelihood(b, *cohort),
        [0, 0],
        method="Powell",
        tol=1e-12,
    )
    assert fit.coefficients == pytest.approx(best.x, abs=1e-5)
    assert fit.log_likelihood == pytest.approx(partial_likelihood(fit.coefficients, *cohort))


def test_influence_is_the_derivative_by_a_weight(cohort):
    x, time, event, stratum, weights = cohort
    sets = RiskSets(time, event, stratum)
    fit = fit_cox(x, sets, weights)
    influence = fit.scores() @ fit.covariance
    for row, step in enumerate(1e-4 * np.eye(80)[:12]):
        up, down = (fit_cox(x, sets, weights + h).coefficients for h in (step, -step))
        assert influence[row] == pytest.approx((up - down) / 2e-4, abs=1e-7)


def test_breslows_baseline_hazard(cohort):
    x, time, event, _, weights = cohort
    risk = weights * np.exp(x[:, 0])
    jumps = np.array([1 / risk[time >= t].sum() for t in time]) * weights * event
    hazard = RiskSets(time, event, efron=False).cumulative_hazard(x[:, 0], weights)
    assert hazard == pytest.approx([jumps[time <= t].sum() for t in time])


def test_a_group_without_events_is_separated_unless_there_is_a_ridge(cohort):
    _, time, event, _, _ = cohort
    x = (~event & (np.arange(80) < 40))[:, None].astype(float)
    assert fit_cox(x, RiskSets(time, event)).separated
    assert not fit_cox(x, RiskSets(time, event), ridge=0.1).separated
