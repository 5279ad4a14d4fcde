"""Standard errors and intervals that would mislead, and what is done or said about them."""

import warnings

import linearmodels
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from lifelines.statistics import logrank_test
from scipy import stats
from statsmodels.stats.oneway import anova_oneway
from statsmodels.stats.proportion import proportion_confint

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")


def as_is(frame, **design):
    return dfi.MultiplyImputed.from_frames([frame, frame], **design)


@pytest.fixture
def trial():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"centre": np.arange(120) % 3, "arm": rng.integers(2, size=120)})
    frame["x"] = rng.normal(size=120)
    frame["y"] = frame.arm + frame.x + rng.normal(size=120)
    return frame.assign(cured=frame.y > 0)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
@pytest.mark.parametrize("outcome", ["cured", "word", "amount"])
def test_an_outcome_that_is_no_count_gets_a_sandwich(trial, convert, family, outcome):
    frame = trial.assign(word=np.where(trial.cured, "yes", "no"), amount=np.exp(trial.y))
    imputed = as_is(convert(frame))
    model = imputed.regress(f"{outcome} ~ arm", family)
    # With one dummy, this is the delta method for the log of a ratio of means.
    y = frame.amount if outcome == "amount" else frame.cured
    groups = y.groupby(frame.arm)
    variance = (groups.var(ddof=0) / groups.size() / groups.mean() ** 2).sum() * 120 / 119
    assert model.pooled.std_error[1] == pytest.approx(np.sqrt(variance), rel=1e-4)
    assert "the outcome is no count" in repr(model)
    with pytest.raises(dfi.DataError, match='method="D1"'):
        model.compare(imputed.regress(f"{outcome} ~ 1", family), "D3")


def test_robust_chooses_the_standard_errors(trial):
    plain = as_is(trial).regress("cured ~ arm", "poisson", robust=False)
    expected = smf.poisson("I(1 * cured) ~ arm", trial).fit(disp=0).bse
    assert plain.pooled.std_error == pytest.approx(expected.to_numpy())
    ungrouped = as_is(trial, group="centre").regress("y ~ arm", robust=False)
    assert ungrouped.pooled.std_error == pytest.approx(smf.ols("y ~ arm", trial).fit().bse.values)
    with pytest.raises(dfi.SchemaError, match="declared sample design"):
        as_is(trial, strata="centre").regress("y ~ arm", robust=False)
    with pytest.raises(ValueError, match="True or False"):
        as_is(trial).regress("y ~ arm", robust="HC3")


def test_robust_clusters_a_panel_by_person(frames):
    def errors(robust=None, **design):
        imputed = dfi.MultiplyImputed.from_frames(frames, panel=("person", "wave"), **design)
        return imputed.regress("y ~ x", effects="fixed", robust=robust).pooled.std_error

    assert errors(robust=True) == pytest.approx(errors(psu="person"))
    assert errors(robust=True) != pytest.approx(errors())


@pytest.mark.parametrize("keyword", ["group", "psu"])
@pytest.mark.parametrize(
    "estimate",
    [
        lambda i: i.regress("y ~ arm"),
        lambda i: i.mean("y"),
        lambda i: i.pool(lambda d: (d.y.mean(), d.y.sem() ** 2)),
    ],
)
def test_a_handful_of_groups_is_explained(trial, keyword, estimate):
    with pytest.warns(dfi.ImputationWarning, match="3 values of 'centre'.* 2 df.*strata="):
        assert "3 values of 'centre'" in repr(estimate(as_is(trial, **{keyword: "centre"})))
    assert estimate(as_is(trial, group="centre", strata="centre")).pooled.df.min() > 100


@pytest.mark.parametrize(
    "values", [["yes", "no"], [True, False], [1, 0], [1.0, 0.0]], ids=lambda v: repr(v[0])
)
def test_the_mean_of_a_binary_column_has_wilsons_interval(convert, values):
    frame = pd.DataFrame({"ill": [values[0]] * 2 + [values[1]] * 38, "age": np.arange(40) - 19})
    imputed = as_is(convert(frame))
    table = imputed.mean(["ill", "age"], df=np.inf).to_frame()
    expected = proportion_confint(0.05 * 39, 39, method="wilson")
    assert (table["conf_low"][0], table["conf_high"][0]) == pytest.approx(expected)
    assert table["conf_low"][1] < 0
    assert min(imputed.total("ill").to_frame()["conf_low"]) == 0


@pytest.fixture
def holes(trial):
    frame = trial.drop(columns="cured").assign(place=[f"p{i // 1.5}" for i in range(120)])
    return frame.assign(y=frame.y.mask(frame.index % 4 == 0))


def impute(frame, declared=None, **keywords):
    return frame.mi.declare(**declared or {}).impute(m=2, seed=1, n_jobs=1, **keywords)


@pytest.mark.parametrize(
    ("declared", "keywords", "reason"),
    [
        ({}, {"exclude": ["arm"]}, "in exclude="),
        ({}, {"predictors": {"y": ["x"]}}, "not in predictors="),
        ({}, {"predictors": ["x"]}, "not in predictors="),
        ({"ids": ["arm"]}, {}, "in ids="),
    ],
)
def test_a_column_that_was_kept_out_of_the_imputation(holes, tmp_path, declared, keywords, reason):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The id 'arm' repeats")
        imputed = impute(holes, declared, **keywords)
    imputed.save(tmp_path / "saved.dfi")
    for estimate in [
        lambda: imputed.regress("y ~ x + arm"),
        lambda: imputed.regress("arm ~ np.exp(y)"),
        lambda: imputed.mean("y", by="arm"),
        lambda: imputed.mean("y", where="arm == 1"),
        lambda: imputed.corr("y", "arm"),
        lambda: imputed[::-1].pipe(lambda d: d[d.x < 2]).regress("y ~ arm"),
        lambda: dfi.load(tmp_path / "saved.dfi").regress("y ~ arm"),
    ]:
        with pytest.warns(dfi.ImputationWarning, match=rf"'y' without 'arm' \(it is {reason}"):
            assert "biased towards zero" in repr(estimate())
    # None of these relates the two.
    imputed.regress("y ~ x")
    imputed.regress("x ~ arm")
    imputed.mean(["y", "arm"])


def test_a_column_that_was_taken_for_free_text(holes):
    with pytest.warns(dfi.ImputationWarning, match="without 'place'.*free text"):
        impute(holes).mean("y", where="place != 'p1.0'")


def test_a_level_of_two_rows_is_explained(trial):
    frame = trial.assign(rare=trial.index < 2)
    with pytest.warns(dfi.ImputationWarning, match="rare.* two or three rows"):
        assert as_is(frame).regress("y ~ rare", robust=True).pooled.complete_df[1] < 2


def test_derived_columns_stand_for_their_inputs(holes):
    derived = {"derived": {"double": "2 * y", "square": "x * x"}}
    with pytest.warns(dfi.ImputationWarning, match="'y' without 'arm'"):
        impute(holes, derived, exclude=["arm"]).regress("double ~ arm")
    impute(holes, derived, predictors={"y": ["x"]}).regress("double ~ square")


def f_test(d):
    return smf.ols("y ~ C(centre)", d).fit().f_test(np.eye(3)[1:])


@pytest.mark.parametrize(
    "test",
    [
        f_test,
        lambda d: (f_test(d).fvalue, 2, 9),
        lambda d: anova_oneway(d.y, d.centre, use_var="equal"),
    ],
)
def test_pool_test_keeps_the_denominator_df(trial, test):
    small = trial[:12]
    pooled = as_is(small).pool_test(test)
    assert (pooled.df1, pooled.df2) == (2, 9)
    assert pooled.p_value == pytest.approx(f_test(small).pvalue)
    frames = [small.assign(y=small.y + shift * small.centre) for shift in (0, 0.3, 0.6)]
    assert dfi.MultiplyImputed.from_frames(frames).pool_test(test).df2 < 9


@pytest.mark.parametrize("debiased", [True, False])
def test_pool_test_reads_linearmodels(trial, debiased):
    fit = linearmodels.IV2SLS.from_formula("y ~ 1 + centre", trial[:12]).fit(debiased=debiased)
    pooled = as_is(trial).pool_test(lambda _: fit.f_statistic)
    assert pooled.p_value == pytest.approx(fit.f_statistic.pval)


def test_pool_test_reads_lifelines(trial):
    result = logrank_test(np.exp(trial.y[:60]), np.exp(trial.y[60:]))
    assert as_is(trial).pool_test(lambda _: result).p_value == pytest.approx(result.p_value)


@pytest.mark.parametrize(
    "test",
    [
        lambda d: stats.f_oneway(d.x, d.y),  # holds no df
        lambda d: tuple(stats.chisquare([5, 9])),  # a statistic and its p-value
        lambda d: smf.ols("y ~ x", d).fit().compare_f_test(smf.ols("y ~ 1", d).fit()),
        lambda d: smf.ols("y ~ x", d).fit().t_test("x"),
        lambda d: smf.ols("y ~ x", d).fit(),
        lambda d: stats.chi2_contingency([[1, 2]]),
        lambda d: None,
    ],
)
def test_pool_test_refuses_what_it_cannot_read(trial, test):
    with pytest.raises(dfi.DataError, match=r"\(statistic, df1, df2\)"):
        as_is(trial).pool_test(test)


def test_pool_test_says_when_scipy_ignores_the_design(clustered):
    with pytest.warns(dfi.ImputationWarning, match="ignores the declared design"):
        test = clustered.pool_test(lambda d: stats.chi2_contingency(pd.crosstab(d.kind, d.grade)))
    assert test.df2 < 18


def test_a_weight_that_dominates_is_pointed_out(trial):
    imputed = as_is(trial.assign(w=np.where(trial.index < 4, 50, 1)), weights="w")
    with pytest.warns(dfi.ImputationWarning, match="dominate 'Intercept'.* df=[23] "):
        assert imputed.regress("y ~ 1").pooled.complete_df == 119
    imputed.regress("y ~ 1", df=3)
