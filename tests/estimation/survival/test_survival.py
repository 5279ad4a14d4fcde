"""Cox models and Kaplan-Meier estimates as users meet them, and the guard on their imputations."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from lifelines import CoxPHFitter, KaplanMeierFitter

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
MODEL = "Surv(t, d) ~ x + z"


@pytest.fixture(scope="module")
def cohort():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 200))
    death, end = rng.exponential(10 * np.exp(-x / 2)), rng.uniform(0, 30, 200)
    frame = pd.DataFrame({"t": np.minimum(death, end).round(1), "d": death < end, "z": z})
    frame = frame.assign(arm=rng.choice(["a", "b"], 200), relapsed=rng.random(200) < 0.5)
    return frame.assign(x=np.where(rng.random(200) < 0.3, np.nan, x))


def impute(frame, **declared):
    return frame.mi.declare(**declared).impute(m=3, seed=1, n_jobs=1)


@pytest.fixture(scope="module")
def undeclared(cohort):
    return impute(cohort)


@pytest.fixture(scope="module")
def declared(cohort):
    return impute(cohort, survival=("t", "d"))


def reloaded(imputed, folder):
    imputed.save(folder / "cohort.dfi")
    return dfi.load(folder / "cohort.dfi")


ROUTES = {
    "as it is": lambda imputed, _: imputed,
    "sliced": lambda imputed, _: imputed[1:],
    "piped": lambda imputed, _: imputed.pipe(lambda d: d[d.x > -1]),
    "saved": reloaded,
    "piped and saved": lambda imputed, folder: reloaded(imputed.pipe(lambda d: d), folder),
}


@pytest.mark.parametrize("route", ROUTES)
def test_covariates_imputed_without_the_outcome_are_refused(undeclared, declared, route, tmp_path):
    with pytest.raises(dfi.DataError, match=r"'x' without .* declare\(survival=\('t', 'd'\)\)"):
        ROUTES[route](undeclared, tmp_path).regress(MODEL)
    ROUTES[route](declared, tmp_path).regress(MODEL)


def test_a_new_name_hides_nothing(undeclared):
    with pytest.raises(dfi.DataError, match="'twice' without"):
        undeclared.pipe(lambda d: d.assign(twice=2 * d.x)).regress("Surv(t, d) ~ twice")


def test_another_outcome_is_refused_but_not_the_same_in_other_words(declared):
    with pytest.raises(dfi.DataError, match=r"for Surv\(t, d\), not for Surv\(t, relapsed\)"):
        declared.regress("Surv(t, relapsed) ~ x")
    declared.regress("Surv(t / 12, d == 1) ~ x")
    declared.regress("Surv(min(t, 10), d and t <= 10) ~ x")
    renamed = declared.pipe(lambda d: d.rename(columns={"t": "months"}))
    with pytest.warns(dfi.ImputationWarning, match="pipe dropped"):
        renamed.regress("Surv(months, d) ~ x")


def test_a_stated_model_counts_as_the_declaration(cohort):
    stated = cohort.mi.impute(m=2, seed=1, n_jobs=1, analysis=MODEL)
    stated[::-1].regress(MODEL)
    with pytest.raises(dfi.DataError, match="not for"):
        stated.regress("Surv(t, relapsed) ~ x")


def test_what_we_did_not_impute_is_fitted(undeclared, cohort):
    undeclared.regress("Surv(t, d) ~ z + arm")
    dfi.MultiplyImputed.from_frames(list(undeclared), original=cohort).regress(MODEL)
    with pytest.warns(dfi.ImputationWarning, match="rows were selected"):
        undeclared.regress("Surv(t, d) ~ z", where="x > 0")


@pytest.mark.parametrize(
    "fit",
    [
        lambda d, event: CoxPHFitter().fit(d[["t", event, "x"]], "t", event),
        lambda d, event: smf.phreg("t ~ x", d, status=d[event].astype(int)).fit(),
        lambda d, event: d.mi.declare().regress(f"Surv(t, {event}) ~ x"),
    ],
    ids=["lifelines", "statsmodels", "ours"],
)
def test_pool_says_so_too(undeclared, declared, fit):
    with pytest.warns(dfi.ImputationWarning, match="without the survival outcome"):
        assert "biases hazard ratios" in repr(undeclared.pool(lambda d: fit(d, "d")))
    with pytest.warns(dfi.ImputationWarning, match="another outcome"):
        declared.pool(lambda d: fit(d, "relapsed"))
    declared.pool(lambda d: fit(d, "d"))


def test_hazard_ratios_are_printed_beside_their_logarithms(cohort, flavour):
    model = flavour(cohort).mi.declare().complete_cases().regress(MODEL)
    theirs = CoxPHFitter().fit(cohort[["t", "d", "x", "z"]].dropna(), "t", "d")
    assert model.pooled.estimate == pytest.approx(theirs.params_.to_numpy(), abs=1e-4)
    assert f"{theirs.hazard_ratios_['x']:.3f} (" in repr(model)


def test_likelihood_ratios_of_cox_models(cohort):
    twice = dfi.MultiplyImputed.from_frames([cohort.dropna()] * 2)
    full, small = twice.regress(MODEL), twice.regress("Surv(t, d) ~ z")
    fits = [CoxPHFitter().fit(cohort.dropna(), "t", "d", formula=f) for f in ("x + z", "z")]
    expected = 2 * (fits[0].log_likelihood_ - fits[1].log_likelihood_)
    for method in ("D2", "D3", "D4"):
        assert full.compare(small, method).statistic == pytest.approx(expected, rel=1e-6)


def test_a_column_that_is_constant_in_each_stratum_has_no_estimate(cohort):
    with pytest.warns(dfi.ImputationWarning, match="within the strata"):
        model = cohort.mi.declare().regress("Surv(t, d) ~ arm + z + strata(arm)")
    assert np.isnan(model.pooled.estimate).tolist() == [True, False]


def test_one_and_two_are_never_read_in_silence(cohort):
    survey = cohort.assign(d=cohort.d + 1).mi.declare(survival=("t", "d"))
    for estimate in (lambda: survey.regress("Surv(t, d) ~ z"), survey.survival):
        with pytest.warns(dfi.ImputationWarning, match="2 was taken for the event"):
            assert estimate().title.endswith("event: d == 2")


def test_kaplan_meier_limits_and_curves_equal_lifelines(cohort):
    result = cohort.mi.declare(survival=("t", "d")).survival([5, 10], by="arm")
    [axes] = result._figure(None, 0.95, managed=False).axes
    for line, (arm, rows) in zip(axes.lines, cohort.groupby("arm"), strict=True):
        theirs = KaplanMeierFitter().fit(rows.t, rows.d)
        ours = result.to_frame().set_index("arm").loc[arm]
        limits = theirs.confidence_interval_.asof([5, 10]).to_numpy()
        assert ours[["conf_low", "conf_high"]].to_numpy() == pytest.approx(limits)
        assert ours.at_risk.tolist() == [(rows.t >= t).sum() for t in (5, 10)]
        assert line.get_ydata() == pytest.approx(theirs.predict(line.get_xdata()).to_numpy())
        assert line.get_xdata()[-1] == rows.t.max()


def test_before_the_first_event_and_after_the_last_row():
    frame = pd.DataFrame({"t": [2.0, 3, 5, 6, 2, 4], "d": [1, 0, 1, 0, 1, 1], "g": [*"aaaabb"]})
    with pytest.warns(dfi.ImputationWarning) as caught:
        table = frame.mi.declare(survival=("t", "d")).survival([1, 9], by="g").to_frame()
    np.testing.assert_array_equal(table.estimate, [1, np.nan, 1, 0])
    np.testing.assert_array_equal(table.conf_low, [1, np.nan, 1, np.nan])
    assert "nobody was followed that long" in str(caught[0].message)


def test_survival_needs_the_declaration_and_times(undeclared, declared):
    with pytest.raises(dfi.SchemaError, match="declare"):
        undeclared.survival(5)
    with pytest.raises(ValueError, match="at= takes"):
        declared.survival([-1])
