"""Pooling other libraries' results, limiting cases, and tests of hypotheses."""

import pickle

import lifelines
import linearmodels
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import df_impute as dfi
from df_impute._imputation.completed_frames import Listed

from_frames = dfi.MultiplyImputed.from_frames


def same(first, second, columns=("estimate", "std_error", "df")):
    tables = [each.to_frame().set_index("term")[list(columns)] for each in (first, second)]
    pd.testing.assert_frame_equal(*tables, check_like=True, rtol=1e-6)


def test_statsmodels_fits_pool_like_our_own(plain):
    def ols(formula):
        return plain.pool(lambda d: smf.ols(formula, d).fit())

    theirs, ours = ols("y ~ x + kind"), plain.regress("y ~ x + kind")
    same(theirs, ours)
    same(theirs.r_squared(adjusted=True), ours.r_squared(adjusted=True))
    assert theirs.test("kind").p_value == pytest.approx(ours.test("kind").p_value)
    expected = ours.compare(plain.regress("y ~ x"), "D2")
    assert theirs.compare(ols("y ~ x"), "D2").p_value == pytest.approx(expected.p_value)


def test_multinomial_fits_are_aligned_by_their_full_names(plain):
    formulas = iter(["grade ~ x + z", "grade ~ z + x"] * 2)
    theirs = plain.pool(lambda d: smf.mnlogit(next(formulas), d).fit(disp=0))
    same(theirs, plain.regress("grade ~ x + z", "multinomial"))


def test_linearmodels_fits_pool_like_our_own(frames):
    imputed = from_frames(frames, panel=("person", "wave"))
    model = linearmodels.PanelOLS.from_formula
    theirs = imputed.pool(
        lambda d: model("y ~ x + z + EntityEffects", d.set_index(["person", "wave"])).fit()
    )
    same(theirs, imputed.regress("y ~ x + z", effects="fixed"), ["estimate", "std_error"])


@pytest.mark.filterwarnings("ignore:Starting with pandas")
@pytest.mark.parametrize("fitter", [lifelines.CoxPHFitter, lifelines.WeibullAFTFitter])
def test_lifelines_fits_are_pooled_and_their_df_assumption_is_stated(frames, plain, fitter):
    def survival(d):
        return fitter().fit(d[["w", "event", "x"]], "w", "event")

    result, fits = plain.pool(survival), [survival(frame) for frame in frames]
    assert result.pooled.estimate == pytest.approx(np.mean([f.params_ for f in fits], axis=0))
    assert result.pooled.within_variance == pytest.approx(
        np.mean([f.standard_errors_**2 for f in fits], axis=0)
    )
    assert "count as infinite" in repr(result)


def test_a_design_gives_its_df_to_a_foreign_fit(clustered):
    with pytest.warns(dfi.ImputationWarning, match="ignores the weights"):
        result = clustered.pool(lambda d: smf.ols("y ~ x", d).fit())
    assert set(result.pooled.complete_df) == {18}
    assert "must apply the design itself" in repr(result)


def test_a_pair_is_aligned_by_name(plain):
    def shuffled(d):
        means = d[["x", "y"]].mean()
        return dict(means), d[["y", "x"]].cov() / len(d), len(d) - 1

    result = plain.pool(shuffled)
    same(result, plain.mean(["x", "y"]))
    same(result.contrast("y - x"), plain.mean(["x", "y"]).contrast("y - x"))


def test_our_own_estimates_can_be_pooled(plain):
    def mean(d):
        return dfi.Estimates.single(["y"], [d.y.mean()], [d.y.sem() ** 2], df=len(d) - 1)

    same(plain.pool(mean), plain.mean("y"))


def test_an_absent_term_is_reported(frames):
    frames[1].loc[:19, "area"] = "west"
    with pytest.warns(dfi.ImputationWarning, match=r"'area\[T.west\]', which some imputations"):
        table = from_frames(frames).pool(lambda d: smf.ols("y ~ area + x", d).fit()).to_frame()
    assert table.term[table.std_error.isna()].tolist() == ["area[T.west]"]


@pytest.mark.filterwarnings("error")
def test_limiting_values(plain):
    agreeing = plain.pool(lambda d: (0.1, 4.0)).to_frame().iloc[0]
    assert agreeing[["std_error", "df", "fmi", "riv"]].tolist() == [2, np.inf, 0, 0]
    assert agreeing.conf_high == pytest.approx(0.1 + 2 * stats.norm.ppf(0.975))
    assert plain.pool(lambda d: (0.1, 4.0), df=7).pooled.df == pytest.approx(7 * 8 / 10)
    census = plain.pool(lambda d: (d.y.mean(), 0.0), df=7).to_frame().iloc[0]
    assert census[["df", "fmi"]].tolist() == [3, 1]


def test_diagnostics_follow_their_definitions(plain):
    draws = iter([1.0, 2.0, 3.0, 6.0])
    result = plain.pool(lambda d: (next(draws), 35.0))
    row = result.to_frame().iloc[0]
    assert row.riv == pytest.approx(1.25 * (14 / 3) / 35)
    assert row.mc_error == pytest.approx(np.sqrt(14 / 3 / 4))
    assert row.relative_efficiency == pytest.approx(1 / (1 + row.fmi / 4))
    upper = stats.logistic.cdf(stats.logistic.ppf(row.fmi) + 1.96 * np.sqrt(2 / 4))
    assert result.imputations_needed() == np.ceil(1 + (upper / 0.05) ** 2 / 2)


def test_best_guesses_are_not_pooled(frames, plain):
    guesses = dfi.MultiplyImputed(
        Listed(frames, plain._declarations, True), plain.schema, plain._sample
    )
    with pytest.raises(dfi.DataError, match="best guesses"):
        guesses.pipe(lambda d: d).mean("y")


def test_a_contrast_of_domains_equals_the_regression_coefficient(clustered):
    means = clustered.mean("y", by="area")
    gap = means.contrast("y[area=south] - y[area=north]").to_frame()
    slope = clustered.regress("y ~ area").to_frame()
    np.testing.assert_allclose(gap.iloc[0, 1:8].tolist(), slope.iloc[1, 1:8].tolist())


def test_hypotheses_may_be_written_in_many_ways(plain):
    model = plain.regress("y ~ x + kind")
    expected = model.test("kind[T.b]", "kind[T.c]").statistic
    for result in [
        model.test("kind"),
        model.test(["kind[T.b] = kind[T.c]", {"kind[T.b]": 1, "kind[T.c]": 2}]),
        model.test("`kind[T.b]` = kind[T.c] / 2 = 0"),
        plain.regress("y ~ x + C(kind, Treatment('c'))").test("kind"),
        model.compare(plain.regress("y ~ x")),
    ]:
        assert result.statistic == pytest.approx(expected)
    slope = model.to_frame().iloc[1]
    assert model.test("2 * x = 1").statistic == pytest.approx(
        ((slope.estimate - 0.5) / slope.std_error) ** 2
    )


def test_equal_means_are_a_zero_factor(frames):
    imputed = from_frames(frames, weights="w")
    assert imputed.mean("y", by="kind").test(equal=True).statistic == pytest.approx(
        imputed.regress("y ~ kind").test("kind").statistic
    )


def test_few_imputations_fall_back_from_reiters_df(clustered):
    with pytest.warns(dfi.ImputationWarning, match="Reiter"):
        assert 0 < clustered[:2].regress("y ~ kind").test("kind").df2 < 18


def test_statistics_are_pooled_by_d2(plain):
    def ratio(d):
        return 2 * (smf.ols("y ~ kind", d).fit().llf - smf.ols("y ~ 1", d).fit().llf), 2

    expected = plain.regress("y ~ kind").compare(plain.regress("y ~ 1"), "D2")
    assert plain.pool_test(ratio).p_value == pytest.approx(expected.p_value)
    assert plain.pool_test(lambda d: stats.chi2_contingency(pd.crosstab(d.kind, d.grade))).df1 == 6

    def wald(use_f):
        def test(d):
            return smf.ols("y ~ x + z", d).fit().wald_test("x, z", use_f=use_f, scalar=True)

        return plain.pool_test(test)

    assert wald(True).statistic == pytest.approx(wald(False).statistic)


def test_exponentiated_tables_keep_their_tests_and_drop_thresholds(plain):
    model = plain.regress("grade ~ x + z", "ordered_logit")
    logs, ratios = model.to_frame()[:2], model.exp().to_frame()
    columns = ["estimate", "conf_low", "conf_high"]
    np.testing.assert_allclose(ratios[columns], np.exp(logs[columns]))
    np.testing.assert_allclose(ratios.p_value, logs.p_value)


def test_results_can_be_sent_to_another_process(plain):
    model = plain.regress("y ~ center(x) + C(kind)")
    same(pickle.loads(pickle.dumps(model)).r_squared(), model.r_squared())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i, m: m.test("kinds"), "Did you mean 'kind'"),
        (lambda i, m: m.test("x * Intercept"), "not linear"),
        (lambda i, m: m.test("x", "2 * x"), "singular"),
        (lambda i, m: m.test(), "Name the terms"),
        (lambda i, m: m.exp().test("x = 1"), "pooled as logarithms"),
        (lambda i, m: m.compare(i.regress("y ~ x"), "D3"), 'Use method="D1"'),
        (lambda i, m: m.compare(i.regress("y ~ z")), "terms left out"),
        (lambda i, m: m.compare(i.regress("event ~ x")), "same outcome"),
        (lambda i, m: m.compare(i.regress("y ~ x", where="z > 0")), "different rows"),
        (lambda i, m: i.mean("y").r_squared(), "needs a fitted model"),
        (lambda i, m: i.pool(lambda d: d.y.mean()), "Cannot read estimates"),
        (lambda i, m: i.pool(lambda d: ([1, 2], [1, 2, 3])), "shape"),
        (lambda i, m: i.pool_test(lambda d: stats.ttest_1samp(d.y, 0)), "chi-squared"),
    ],
)
def test_mistakes_are_explained(clustered, call, message):
    with pytest.raises(ValueError, match=message):
        call(clustered, clustered.regress("y ~ x + kind"))
