"""The numbers of missing-indicator regression, against brute force and known truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from missing_indicator import brute_force
from scipy import integrate, stats

import df_impute as dfi
from df_impute._numerics.linear.maximum_likelihood import FAMILIES, ORDERED


def sample(family, seed=0, rows=600, spoil=lambda true, noise: true + 0.7 * noise):
    """A completed frame, its original, and the x, y and patterns for the brute force."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2))
    index = 0.3 + x @ [0.5, -0.4]
    latent = index + rng.normal(size=rows)
    y = {
        "gaussian": latent,
        "poisson": rng.poisson(np.exp(index)),
        "negative_binomial": rng.poisson(np.exp(1 + index) * rng.gamma(1.5, 1 / 1.5, rows)),
    }.get(family, np.digitize(latent, [0] if family in ("logit", "probit") else [-0.2, 0.8]))
    holes = rng.random((rows, 2)) < [0.45, 0.4]
    original = pd.DataFrame(np.where(holes, np.nan, x), columns=["a", "b"]).assign(y=y)
    x = np.where(holes, spoil(x, rng.normal(size=x.shape)), x)
    filled = pd.DataFrame(x, columns=["a", "b"]).assign(y=y)
    x = x if family in ORDERED else sm.add_constant(x)
    return filled, original, (x, y, holes @ [1, 2])


def doubt(frames, original, family="gaussian", formula="y ~ a + b", **options):
    imputed = dfi.MultiplyImputed.from_frames(frames, original=original)
    return imputed.missing_indicator(formula, family, **options)


@pytest.mark.parametrize("family", FAMILIES)
@settings(max_examples=4)
@given(st.integers(0, 10_000), st.floats(-1, 1), st.floats(0.3, 2), st.floats(-2, 2))
def test_the_grand_model_is_the_complete_case_fit(family, seed, truth, noise, shift):
    filled, original, (x, y, block) = sample(
        family, seed, spoil=lambda true, random: truth * true + noise * random + shift
    )
    wide = brute_force.fit_model(family, x, y, block, [1, 2, 3])[0]
    complete = dfi.MultiplyImputed.from_frames([original.dropna()] * 2).regress("y ~ a + b", family)
    expected, result = complete.to_frame(), doubt(filled, original, family).table()
    assert wide == pytest.approx(expected.estimate[: len(wide)], abs=1e-5)
    assert result.grand.to_numpy() == pytest.approx(expected.estimate, abs=1e-5)
    assert result.complete.to_numpy() == pytest.approx(expected.estimate, abs=1e-5)
    assert result.complete_se.to_numpy() == pytest.approx(expected.std_error, rel=1e-4)


@pytest.mark.parametrize("case", [*FAMILIES, "gaussian_by_pattern"])
def test_the_averages_equal_a_fit_of_every_model(case):
    family, _, by_pattern = case.partition("_by_")
    filled, original, data = sample(family)
    result = doubt(filled, original, family, variance=by_pattern or "common")
    patterns = result.patterns().set_index("pattern").loc[["a", "b", "a + b"]]
    expected = brute_force.averages(case, *data)
    assert ((expected["aic"][2] > 0.02) & (expected["aic"][2] < 0.98)).any()  # a real mixture
    for name, (estimate, error, inclusion, best) in expected.items():
        ours, size = result.estimators[name].pooled, len(estimate)
        assert ours.estimate[:size] == pytest.approx(estimate, abs=1e-5)
        assert ours.std_error[:size] == pytest.approx(error, rel=1e-4)
        assert patterns[name].to_numpy() == pytest.approx(inclusion, abs=1e-5)
        selected = result.estimators[f"{name}_selected"].pooled
        assert selected.estimate[:size] == pytest.approx(best, abs=1e-5)


def test_wals_equals_the_textbook_steps():
    filled, original, (x, y, block) = sample("gaussian")
    z = np.hstack([x * (block == j)[:, None] for j in (1, 2, 3)])
    inverse = np.linalg.inv(x.T @ x)
    rest = z - x @ inverse @ x.T @ z
    unit = 1 / np.linalg.norm(rest, axis=0)
    values, vectors = np.linalg.eigh((rest * unit).T @ (rest * unit))
    turn = unit[:, None] * vectors / np.sqrt(values)
    s = np.sqrt(sm.OLS(y, np.hstack([x, z])).fit().scale)
    grid = np.linspace(-30, 30, 60_001)
    density = stats.norm.pdf((rest @ turn).T @ y / s - grid[:, None]) * 0.5 ** np.abs(grid)[:, None]
    mass, first, second = (integrate.trapezoid(density.T * grid**k) for k in range(3))
    mean, q = first / mass, inverse @ x.T @ z @ turn
    covariance = s**2 * (inverse + (q * (second / mass - mean**2)) @ q.T)
    ours = doubt(filled, original, criterion="wals").pooled
    assert ours.estimate == pytest.approx(inverse @ x.T @ y - s * q @ mean, abs=1e-6)
    assert ours.covariance == pytest.approx(covariance, rel=1e-4)


def test_deltas_and_their_test_are_those_of_the_wide_model():
    filled, original, (x, y, block) = sample("poisson")
    wide = sm.Poisson(y, np.hstack([x, *(x * (block == j)[:, None] for j in (1, 2, 3))]))
    wide, result = wide.fit(disp=0), doubt(filled, original, "poisson")
    deltas = result.deltas.to_frame().set_index("pattern").loc[["a", "b", "a + b"]]
    assert deltas.estimate.to_numpy() == pytest.approx(wide.params[3:], abs=1e-6)
    assert deltas.std_error.to_numpy() == pytest.approx(wide.bse[3:], rel=1e-5)
    ratio = 2 * (wide.llf - sm.Poisson(y, x).fit(disp=0).llf)
    assert result.delta_test.p_value == pytest.approx(stats.chi2.sf(ratio, 9), rel=1e-5)


def test_the_linear_test_is_all_but_the_f_test():
    filled, original, (x, y, block) = sample("gaussian", rows=80)
    wide = sm.OLS(y, np.hstack([x, *(x * (block == j)[:, None] for j in (1, 2, 3))])).fit()
    expected = wide.compare_f_test(sm.OLS(y, x).fit())[1]
    assert doubt(filled, original).delta_test.p_value == pytest.approx(expected, rel=0.02)


def test_several_imputations_are_pooled_by_rubins_rules():
    frames = [sample("logit", spoil=lambda true, e, s=s: true + s * e)[0] for s in (-1, 0.5, 1)]
    original = sample("logit")[1]
    each = [doubt(frame, original, "logit", criterion="aic").pooled for frame in frames]
    estimates = np.array([one.estimate for one in each])
    variance = np.mean([one.std_error**2 for one in each], 0) + 4 / 3 * estimates.var(0, ddof=1)
    result = doubt(frames, original, "logit", criterion="aic")
    assert result.pooled.estimate == pytest.approx(estimates.mean(axis=0))
    assert result.pooled.std_error == pytest.approx(np.sqrt(variance))
    fill_in = dfi.MultiplyImputed.from_frames(frames).regress("y ~ a + b", "logit")
    pd.testing.assert_frame_equal(result.estimators["fill_in"].to_frame(), fill_in.to_frame())


def test_the_weights_follow_the_quality_of_the_imputations():
    original = sample("gaussian", rows=3000)[1]
    valid, blind = (
        original.mi.impute(m=5, method="linear", exclude=exclude, seed=1).missing_indicator(
            "y ~ a + b"
        )
        for exclude in ([], ["y"])
    )
    assert valid.patterns().bic[1:].mean() < 0.05
    assert blind.patterns().bic[1:].min() > 0.95
    assert blind.delta_test.p_value < 0.001 < valid.delta_test.p_value
    assert blind.pooled.estimate == pytest.approx(blind.table().complete, abs=1e-3)


def test_missingness_that_follows_the_outcome_misleads_the_average():
    full = sample("gaussian", rows=3000, spoil=lambda true, _: true)[0]
    result = doubt(full, full.assign(a=full.a.mask(full.y > 0.5)))
    slopes = result.table().iloc[1]
    assert slopes.fill_in == pytest.approx(0.5, abs=0.06)
    assert slopes.bic == pytest.approx(slopes.complete)
    assert slopes.bic < 0.35
    assert "complete cases are the biased side" in repr(result)


@pytest.mark.parametrize("noise", [0.6, 3])
def test_sampled_models_give_the_enumerated_average(noise):
    rng = np.random.default_rng(1)
    full = pd.DataFrame(rng.normal(size=(2000, 4)), columns=[*"abcd"])
    full["y"] = 0.3 * full.sum(axis=1) + rng.normal(size=2000)
    holes = rng.integers(12, size=(2000, 1)) & [1, 2, 4, 8, 0] > 0
    frames = full + noise * holes * rng.normal(size=holes.shape), full.mask(holes)
    exact, sampled = (
        doubt(*frames, formula="y ~ a + b + c + d", criterion="aic", max_models=most, seed=1)
        for most in (2048, 2047)
    )
    assert "were sampled" in repr(sampled)
    assert "were sampled" not in repr(exact)
    gap = (sampled.pooled.estimate - exact.pooled.estimate) / exact.pooled.std_error
    assert np.abs(gap).max() < 0.1
    assert sampled.pooled.std_error == pytest.approx(exact.pooled.std_error, rel=0.05)
    for name in "aic", "ric", "bic":
        assert sampled.patterns()[name][1:].values == pytest.approx(
            exact.patterns()[name][1:].values, abs=0.05
        )
        selected = f"{name}_selected"
        assert sampled.estimators[selected].pooled.estimate == pytest.approx(
            exact.estimators[selected].pooled.estimate
        )


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
def test_mean_imputation_counts_the_rank_of_each_block():
    filled, original, (x, y, block) = sample("gaussian", spoil=lambda true, _: 0.1)
    result = doubt(filled, original, criterion="grand")
    sizes = result.patterns().set_index("pattern").parameters
    assert sizes[["a", "b", "a + b"]].tolist() == [2, 2, 1]
    wide = sm.OLS(y, np.hstack([x, *(x * (block == j)[:, None] for j in (1, 2, 3))])).fit()
    assert result.pooled.std_error == pytest.approx(wide.bse[:3])
    own = result.by_pattern.to_frame().query("pattern == 'a'").set_index("term").estimate
    assert own.isna().to_dict() == {"Intercept": True, "a": True, "b": False}
    assert np.isfinite(result.table().wals).all()
