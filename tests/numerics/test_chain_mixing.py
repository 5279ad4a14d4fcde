import numpy as np
import pytest
from scipy.signal import lfilter

from df_impute._numerics.chain_mixing import effective_size, r_hat


def autoregressive(rho, shape=(4, 501)):
    return lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=shape), axis=1)


@pytest.mark.parametrize(
    ("rho", "rhat", "ess"),
    [(0, 1.00069944, 1999.4046), (0.9, 1.03604694, 86.109715), (-0.5, 1.00089664, 6602.0600)],
)
def test_agrees_with_arviz(rho, rhat, ess):
    """The figures are `az.rhat` and `az.ess` of ArviZ 0.23 on the same draws."""
    assert r_hat(autoregressive(rho)) == pytest.approx(rhat)
    assert effective_size(autoregressive(rho)) == pytest.approx(ess)


def test_effective_size_of_an_autoregression():
    size = effective_size(autoregressive(0.6, (4, 10_000, 2)))
    assert size == pytest.approx([40_000 * 0.4 / 1.6] * 2, rel=0.1)


def test_r_hat_sees_shifts_trends_and_unequal_spreads():
    draws, chain = autoregressive(0), np.arange(4)[:, None]
    faults = np.stack([draws + chain, draws + np.linspace(0, 3, 501), draws * 3.0**chain], axis=2)
    assert (r_hat(faults) > 1.1).all()


def test_what_cannot_be_judged_is_nan():
    for draws in np.ones((2, 50)), np.full((2, 50), np.nan), autoregressive(0, (4, 3)):
        assert np.isnan([r_hat(draws), effective_size(draws)]).all()
