"""Nonlinear contrasts. Their agreement with svycontrast is tested with the other estimators'."""

import numpy as np
import pytest

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")


def test_a_ratio_of_totals_is_the_ratio_estimator(clustered):
    ours = clustered.total(["x", "y"]).contrast("x / y").to_frame()
    theirs = clustered.ratio("x", "y").to_frame()
    for name in ("estimate", "std_error", "df"):
        assert ours[name][0] == pytest.approx(theirs[name][0])


def test_functions_are_of_the_estimates_as_shown(clustered):
    model = clustered.regress("event ~ x + z", "logit")
    ours = model.exp().contrast("x / z").pooled
    np.testing.assert_allclose(ours.covariance, model.contrast("exp(x - z)").pooled.covariance)
    r = clustered.corr("x", "y")
    np.testing.assert_allclose(
        r.contrast("(x ~ y) ** 2").pooled.draws, np.tanh(r.pooled.draws) ** 2
    )
    with pytest.raises(dfi.SchemaError, match="separate calls"):
        model.exp().contrast("x / z", "x - z")


def test_an_estimate_without_a_value_spoils_only_its_own_contrasts():
    covariance = np.diag([1, 1, np.nan])
    result = dfi.Estimates.single(["a", "b", "c"], [10.0, -20.0, np.nan], covariance)
    with pytest.warns(dfi.ImputationWarning, match=r"'a \* c', 'log\(b\)'"):
        found = result.contrast("a * b = 1", {"a": 2}, "a * c", "log(b)").pooled
    np.testing.assert_allclose(found.estimate, [-201, 20, np.nan, np.nan])
    np.testing.assert_allclose(found.std_error, [np.sqrt(500), 2, np.nan, np.nan])


def test_a_divisor_near_zero_gets_a_warning():
    with pytest.warns(dfi.ImputationWarning, match="within 3 standard errors of zero"):
        dfi.Estimates.single(["a", "b"], [10.0, 1.0], np.eye(2)).contrast("a / b")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a / bb", "no term 'bb'"),
        ("abs(a)", "no function 'abs'"),
        ("a ^ 2", "Cannot read"),
        ("log(a, b)", "Cannot read"),
        ("log(2)", "says nothing"),
    ],
)
def test_mistakes(text, message):
    with pytest.raises(dfi.SchemaError, match=message):
        dfi.Estimates.single(["a", "b"], [10.0, 20.0], np.eye(2)).contrast(text)
