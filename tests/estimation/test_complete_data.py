"""Estimators on a survey that was not imputed, and on its complete cases."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")

DESIGN = {"weights": "w", "strata": "stratum", "psu": "psu"}
ESTIMATORS = {
    "mean": lambda d, **k: d.mean("income", **k),
    "standardised": lambda d, **k: d.mean("income", standardize={"event": {0: 1, 1: 3}}, **k),
    "total": lambda d, **k: d.total("income", **k),
    "proportion": lambda d, **k: d.proportion("band", **k),
    "quantile": lambda d, **k: d.quantile("income", **k),
    "corr": lambda d, **k: d.corr("x", "income", **k),
    "std": lambda d, **k: d.std("income", **k),
    "ratio": lambda d, **k: d.ratio("x", "income", **k),
    "gini": lambda d, **k: d.gini("income", **k),
    "poverty": lambda d, **k: d.poverty("income", **k),
    "crosstab": lambda d, **k: d.crosstab("kind", "band", **k),
    "regress": lambda d, **k: d.regress("x ~ income", **k),
    "estimate": lambda d, **k: d.estimate(lambda f, w: (f["income"] * w).sum() / w.sum(), **k),
}


@pytest.fixture
def whole(frames):
    income = np.exp(frames[0].y / 2)
    return frames[0].assign(income=income, band=np.where(income > 4, "high", "low"))


@pytest.fixture
def holed(whole):
    """The first PSU is lost altogether."""
    lost = (whole.row < 10) | (whole.row % 6 == 0)
    return whole.assign(income=whole.income.mask(lost), band=whole.band.mask(lost), lost=lost)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_holes_are_refused_or_dropped_as_a_domain(holed, convert, name):
    estimator = ESTIMATORS[name]
    survey = convert(holed).mi.declare(**DESIGN)
    with pytest.raises(dfi.DataError, match=r"48 of 240 rows.*impute\(\).*complete_cases\(\)"):
        estimator(survey)
    cases = estimator(survey.complete_cases())
    assert "dropped 48 of 240 rows" in repr(cases)
    assert "imputation" not in repr(cases)
    kept = holed.mi.declare(**DESIGN).pipe(lambda d: d[~d.lost])
    np.testing.assert_allclose(cases.pooled.estimate, estimator(kept).pooled.estimate)
    rtol = 0.02 if name == "estimate" else 1e-9  # whose replicates differ in their signs
    np.testing.assert_allclose(cases.pooled.std_error, estimator(kept).pooled.std_error, rtol)
    assert (cases.pooled.df == 18).all()
    assert type(cases.to_frame()) is type(survey.data)


def test_only_holes_in_the_rows_in_use_count(holed):
    survey = holed.mi.declare(**DESIGN)
    assert survey.mean("income", where="lost == False").pooled.sizes["n"] == 192
    assert survey.mean("x", where="lost == False and income > 4").pooled.m == 1
    weightless = holed.assign(w=holed.w * ~holed.lost).mi.declare(**DESIGN)
    assert weightless.mean("x", by="band", where="income > 1").pooled.m == 1
    for keywords in [{"by": "band"}, {"where": "income > 4"}]:
        with pytest.raises(dfi.DataError, match="48 of"):
            survey.mean("x", **keywords)
    with pytest.raises(dfi.DataError, match="48 of"):  # the median needs everyone
        survey.poverty("income", where="lost == False")


def test_complete_cases_are_complete_in_all_the_columns(holed):
    both = holed.mi.complete_cases().mean(["x", "income"]).to_frame()
    assert both.estimate[0] == pytest.approx(holed.x[~holed.lost].mean())


def test_the_schema_applies_as_it_does_after_imputing():
    frame = pd.DataFrame(
        {
            "job": ["yes"] * 5 + ["no"] * 3,
            "pay": [10, 20, 30, 45, -9, None, None, None],
            "age": [30, 40, 55, 60, 35, None, 20, 70],
        }
    )
    survey = frame.mi.declare(
        filters={"pay": "job == 'yes'"}, missing_codes={"pay": [-9]}, derived={"twice": "2 * pay"}
    )
    with pytest.raises(dfi.DataError, match=r"1 of 5 rows have holes, in pay \(1\)"):
        survey.mean("pay")
    cases = survey.complete_cases()
    assert cases.mean("twice").pooled.estimate == 52.5
    assert cases.estimate(lambda d, w: np.average(d.twice, weights=w)).pooled.estimate == 52.5
    # The hole in age lies in a row that was not asked.
    assert "dropped 1 of 5 rows, for holes in pay (1)." in repr(cases.regress("pay ~ age"))


def test_undeclared_codes_stop_an_estimate():
    hours = np.r_[np.arange(200) % 40 + 10, [9999] * 12]
    frame = pd.DataFrame({"hours": hours, "age": np.arange(212) % 50 + 18})
    survey = frame.mi.declare(derived={"yearly": "52 * hours"})
    with pytest.raises(dfi.DataError, match="9999"):
        survey.mean("hours")
    with pytest.raises(dfi.DataError, match="9999"):
        survey.mean("age", where="hours > 40")
    with pytest.raises(dfi.DataError, match="9999"):
        survey.mean("yearly")
    assert survey.mean("age").pooled.m == 1


def test_refusals_and_clusters_that_were_not_declared_get_a_warning(whole):
    refusing = whole.assign(kind=whole.kind.mask(whole.row < 9, "Refused"))
    with pytest.warns(dfi.ImputationWarning, match="Refused"):
        refusing.mi.proportion("kind")
    with pytest.warns(dfi.ImputationWarning, match="psu="):
        whole.mi.declare(weights="w", ids="psu").mean("y")


def test_one_frame_gives_the_textbooks_results(whole):
    ours = whole.mi.mean("y").to_frame().iloc[0]
    theirs = stats.ttest_1samp(whole.y, 0).confidence_interval()
    assert [ours.conf_low, ours.conf_high, ours.df, ours.fmi] == pytest.approx([*theirs, 239, 0])
    assert whole.mi.std("y").pooled.estimate == pytest.approx(whole.y.std())

    table = stats.chi2_contingency(pd.crosstab(whole.kind, whole.area))
    assert whole.mi.crosstab("kind", "area").test().p_value == pytest.approx(table.pvalue)

    full, small = (smf.ols(text, whole).fit() for text in ("y ~ x + kind", "y ~ x"))
    test = whole.mi.regress("y ~ x + kind").compare(whole.mi.regress("y ~ x"))
    assert test.p_value == pytest.approx(full.compare_f_test(small)[1])
    assert "riv" not in repr(test)
    assert whole.mi.regress("y ~ x").r_squared().to_frame().estimate[0] == pytest.approx(
        small.rsquared
    )


@pytest.mark.parametrize("method", ["D2", "D3", "D4"])
def test_likelihood_ratios_of_one_frame_are_the_plain_test(whole, method):
    formulas = ("event ~ x + kind", "event ~ x")
    full, small = (whole.mi.regress(text, "logit") for text in formulas)
    ratio = 2 * np.subtract(*(smf.logit(text, whole).fit(disp=0).llf for text in formulas))
    test = full.compare(small, method)
    assert (test.method, test.p_value) == (
        "Likelihood ratio",
        pytest.approx(stats.chi2.sf(ratio, 2)),
    )


def test_complete_cases_of_two_models_must_be_the_same_rows(holed):
    cases = holed.mi.complete_cases()
    full = cases.regress("y ~ x + income")
    with pytest.raises(dfi.DataError, match="different rows"):
        full.compare(cases.regress("y ~ x"))
    assert full.compare(cases.regress("y ~ x", where="not missing(income)")).df1 == 1
    with pytest.raises(dfi.DataError, match="Impute first"):
        full.imputations_needed()
