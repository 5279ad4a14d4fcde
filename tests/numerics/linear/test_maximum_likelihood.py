"""The fitters, against statsmodels and against numerical derivatives."""

import numpy as np
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

from df_impute._numerics.linear.algebra import solve
from df_impute._numerics.linear.maximum_likelihood import FAMILIES, ORDERED, fit


def problem(family, n=400):
    rng = np.random.default_rng(1)
    x = np.column_stack([np.ones(n), rng.normal(size=n), rng.random(n) < 0.4])
    predictor = x @ [0.3, 0.6, -0.5]
    latent = predictor + rng.logistic(size=n)
    if family == "gaussian":
        y = latent
    elif family in ("logit", "probit"):
        y = latent > 0
    elif family in ("poisson", "negative_binomial"):
        y = rng.poisson(np.exp(predictor) * rng.gamma(2, 0.5, n))
    else:
        y = np.digitize(latent, [-1, 0.3, 1.5])
    return x[:, 1:] if family in ORDERED else x, y.astype(float)


PEERS = {
    "gaussian": lambda x, y: sm.OLS(y, x).fit(),
    "logit": lambda x, y: sm.Logit(y, x).fit(disp=0),
    "probit": lambda x, y: sm.Probit(y, x).fit(disp=0),
    "poisson": lambda x, y: sm.Poisson(y, x).fit(disp=0),
    "negative_binomial": lambda x, y: sm.NegativeBinomial(y, x).fit(disp=0, gtol=1e-9),
    "ordered_logit": lambda x, y: OrderedModel(y, x, distr="logit").fit(method="newton", disp=0),
    "ordered_probit": lambda x, y: OrderedModel(y, x).fit(method="newton", disp=0),
    "multinomial": lambda x, y: sm.MNLogit(y, x).fit(disp=0),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_maximum_is_that_of_statsmodels(family):
    x, y = problem(family)
    ours, theirs = fit(family, x, y), PEERS[family](x, y)
    expected = theirs.params.T.ravel()[: len(ours.coefficients)]
    np.testing.assert_allclose(ours.coefficients, expected, atol=1e-6)
    assert ours.log_likelihood == pytest.approx(theirs.llf, abs=1e-7)
    assert ours.converged
    assert not ours.separated


@pytest.mark.parametrize("family", FAMILIES)
def test_scores_are_the_slopes_of_the_row_likelihoods(family):
    result = fit(family, *problem(family))
    at, steps = result.parameters, 1e-6 * np.eye(len(result.parameters))
    slopes = [result.log_likelihoods(at + h) - result.log_likelihoods(at - h) for h in steps]
    np.testing.assert_allclose(result.scores(), np.transpose(slopes) / 2e-6, atol=1e-6)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_count_as_repeated_rows(family):
    x, y = problem(family)
    counts = np.random.default_rng(2).integers(0, 4, len(y))
    weighted = fit(family, x, y, counts.astype(float))
    repeated = fit(family, x.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.parameters, repeated.parameters, atol=1e-7)
    np.testing.assert_allclose(weighted.covariance, repeated.covariance, atol=1e-7)
    assert weighted.log_likelihood == pytest.approx(repeated.log_likelihood)


@pytest.mark.parametrize("family", FAMILIES)
def test_an_offset_shifts_its_coefficient_from_any_start(family):
    x, y = problem(family)
    plain = fit(family, x, y)
    shifted = fit(family, x, y, offset=0.25 * x[:, -1], start=plain.parameters * 3)
    change = (plain.coefficients - shifted.coefficients).reshape(-1, x.shape[1])
    np.testing.assert_allclose(change[:, -1], 0.25, atol=1e-6)
    np.testing.assert_allclose(change[:, :-1], 0, atol=1e-6)


@pytest.mark.parametrize("family", ["ordered_logit", "ordered_probit", "multinomial"])
def test_probabilities_cover_the_classes_that_occur(family):
    x, y = problem(family)
    result = fit(family, x, 10 * y, (y != 2).astype(float))
    assert result.classes.tolist() == [0, 10, 30]
    probabilities = result.predict(x)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(
        np.log(probabilities[y == 3, 2]), result.log_likelihoods_of(x, 10 * y)[y == 3]
    )
    assert np.isneginf(result.log_likelihoods_of(x, 10 * y)[y == 2]).all()


@pytest.mark.parametrize("family", ["logit", "probit", "ordered_logit", "multinomial"])
def test_separation_is_found_and_a_ridge_cures_it(family):
    x, _ = problem(family)
    y = (x[:, -2] > 0).astype(float)
    free, ridged = fit(family, x, y), fit(family, x, y, ridge=0.1)
    assert free.separated
    assert free.log_likelihood == pytest.approx(0, abs=1e-6)
    assert not ridged.separated
    assert np.linalg.eigvalsh(ridged.covariance).max() < 10


def test_counts_without_overdispersion_give_the_poisson_fit():
    x, _ = problem("poisson")
    y = np.random.default_rng(3).binomial(4, 0.5, len(x)).astype(float)
    result = fit("negative_binomial", x, y)
    assert result.converged
    np.testing.assert_allclose(result.coefficients, fit("poisson", x, y).coefficients, atol=1e-6)


@pytest.mark.parametrize("rank", [150, 140], ids=["regular", "singular"])
@pytest.mark.parametrize("shape", [(150,), (150, 3)])
def test_wide_systems_are_solved_in_any_units(rank, shape):
    rng = np.random.default_rng(0)
    units = 10.0 ** rng.integers(-4, 5, 150)
    x = rng.normal(size=(400, rank)) @ rng.normal(size=(rank, 150)) * units
    right = x.T @ rng.normal(size=(400, *shape[1:]))
    np.testing.assert_allclose(x.T @ (x @ solve(x.T @ x, right)), right, rtol=1e-5)
