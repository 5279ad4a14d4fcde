"""Two copies of one frame must pool to what the other library prints for that frame."""

from collections import namedtuple
from contextlib import nullcontext
from types import SimpleNamespace

import lifelines
import linearmodels as lm
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.discrete import truncated_model
from statsmodels.discrete.conditional_models import ConditionalLogit, ConditionalPoisson
from statsmodels.genmod.qif import QIF
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.multivariate.multivariate_ols import MultivariateLS
from statsmodels.othermod.betareg import BetaModel
from statsmodels.stats.proportion import proportions_ztest
from statsmodels.stats.weightstats import ttest_ind

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("ignore", "error::df_impute.ImputationWarning")

N, SCHOOLS, WAVES = 120, 15, 8


def generate():
    rng = np.random.default_rng(0)
    school = np.arange(N) // WAVES
    d = pd.DataFrame(rng.normal(size=(N, 2)), columns=["x", "z"])
    level, slope = rng.normal(size=(2, SCHOOLS))[:, school]
    latent = d.x / 2 + level + slope * d.z / 2
    return d.assign(
        school=school,
        wave=np.arange(N) % WAVES,
        w=rng.uniform(50, 600, N),
        proxy=d.x + rng.normal(size=N),
        y=3 * latent + 2 * rng.normal(size=N),
        event=1 * (latent + rng.logistic(size=N) > 0),
        visits=rng.poisson(np.exp(1 + latent / 3) * rng.gamma(2, 0.5, N)) * (rng.random(N) < 0.8),
        grade=np.digitize(latent + rng.logistic(size=N), [-1, 1]),
        share=stats.logistic.cdf(latent / 2 + rng.normal(size=N)),
        time=rng.exponential(np.exp(latent / 2)),
        died=1 * (rng.random(N) < 0.8),
    )


D = generate()
X = sm.add_constant(D[["x", "z"]])
PANEL = D.set_index(["school", "wave"], drop=False)


def pooled(fit, frame=D, **design):
    return dfi.MultiplyImputed.from_frames([frame, frame], **design).pool(lambda _: fit)


def check(fit, names, estimates, std_errors, clusters, precision=0.0):
    lacking = pytest.warns(dfi.ImputationWarning, match="no standard error")
    with lacking if np.isnan(np.ravel(std_errors)).any() else nullcontext():
        result = pooled(fit)
    assert result.labels == list(names)
    assert result.pooled.estimate == pytest.approx(np.ravel(estimates), abs=precision, rel=1e-7)
    assert result.pooled.std_error == pytest.approx(
        np.ravel(std_errors), abs=precision, rel=1e-7, nan_ok=True
    )
    if clusters:
        assert set(result.pooled.complete_df) == {clusters - 1}
    else:
        assert result.pooled.complete_df.min() > 60


def check_statsmodels(fit, clusters=None):
    """Against the text of the summary, which has three or four decimals."""
    table = fit.summary().tables[1]
    if isinstance(table, pd.DataFrame):
        lines = table.reset_index().iloc[:, :3].to_numpy()
    else:
        lines = np.array(table.data[1:])[:, :3]
    names = [name.strip() for name in lines[:, 0]]
    check(fit, names, lines[:, 1].astype(float), lines[:, 2].astype(float), clusters, 5.1e-4)


# Each option, and the clusters that it rests on.
COVARIANCES = {
    "nonrobust": ("nonrobust", None, None),
    **{name: (name, None, None) for name in ("HC0", "HC1", "HC2", "HC3")},
    "HAC": ("HAC", {"maxlags": 2}, None),
    "cluster": ("cluster", {"groups": D.school}, SCHOOLS),
    "uncorrected": ("cluster", {"groups": D.school, "df_correction": False}, SCHOOLS),
    "two-way": ("cluster", {"groups": D[["school", "wave"]].to_numpy()}, WAVES),
    "hac-panel": ("hac-panel", {"time": D.wave.to_numpy(), "maxlags": 1}, SCHOOLS),
    "hac-groupsum": ("hac-groupsum", {"time": D.wave.to_numpy(), "maxlags": 1}, WAVES),
}
LEAST_SQUARES = {
    "ols": lambda: smf.ols("y ~ x + z", D),
    "arrays": lambda: sm.OLS(D.y.to_numpy(), X.to_numpy()),
    "wls": lambda: smf.wls("y ~ x + z", D, weights=D.w),
    "gls": lambda: sm.GLS(D.y, X, sigma=D.w),
}
LIKELIHOODS = {
    "glm": lambda: smf.glm("time ~ x", D, family=sm.families.Gamma(sm.families.links.Log())),
    "weighted glm": lambda: sm.GLM(D.event, X, sm.families.Binomial(), var_weights=D.w / 300),
    "logit": lambda: smf.logit("event ~ x + z", D),
    "probit": lambda: smf.probit("event ~ x + z", D),
    "poisson": lambda: smf.poisson("visits ~ x + z", D),
    "negative binomial": lambda: smf.negativebinomial("visits ~ x", D),
    "negative binomial p": lambda: sm.NegativeBinomialP(D.visits, X),
    "generalised poisson": lambda: sm.GeneralizedPoisson(D.visits, X),
    "zero-inflated": lambda: sm.ZeroInflatedPoisson(D.visits, X),
    "truncated": lambda: truncated_model.TruncatedLFPoisson(D.visits + 1, X),
    "ordered": lambda: OrderedModel(D.grade, D[["x"]]),
    "beta": lambda: BetaModel.from_formula("share ~ x", D),
}


@pytest.mark.parametrize("option", COVARIANCES)
@pytest.mark.parametrize("model", [*LEAST_SQUARES, *LIKELIHOODS])
def test_statsmodels_under_each_covariance(model, option):
    cov_type, keywords, clusters = COVARIANCES[option]
    search = {"disp": 0, "method": "bfgs", "maxiter": 200} if model in LIKELIHOODS else {}
    unfitted = (LEAST_SQUARES | LIKELIHOODS)[model]()
    fit = unfitted.fit(cov_type=cov_type, cov_kwds=dict(keywords or {}), **search)
    check_statsmodels(fit, clusters)


@pytest.mark.parametrize("option", list(COVARIANCES)[1:])
def test_a_covariance_that_was_changed_afterwards_keeps_its_names(option):
    cov_type, keywords, clusters = COVARIANCES[option]
    fit = smf.ols("y ~ x + z", D).fit().get_robustcov_results(cov_type, **(keywords or {}))
    check_statsmodels(fit, clusters)


def mixed(**options):
    return smf.mixedlm("y ~ x", D, groups="school", **options).fit()


def gee(kind, formula, cov_type="robust"):
    return kind.from_formula(formula, "school", D).fit(cov_type=cov_type)


OTHERS = {
    "quantile": (lambda: smf.quantreg("y ~ x", D).fit(), None),
    "quantile iid": (lambda: smf.quantreg("y ~ x", D).fit(vcov="iid"), None),
    "rlm": (lambda: smf.rlm("y ~ x", D).fit(), None),
    "rlm H3": (lambda: smf.rlm("y ~ x", D).fit(cov="H3"), None),
    "glsar": (lambda: sm.GLSAR(D.y, X).iterative_fit(), None),
    "hurdle": (lambda: truncated_model.HurdleCountModel(D.visits, X).fit(disp=0), None),
    "lasso": (lambda: smf.logit("event ~ x", D).fit_regularized(alpha=0.1, disp=0), None),
    "conditional logit": (lambda: ConditionalLogit(D.event, D[["x"]], groups=D.school).fit(), None),
    "conditional": (lambda: ConditionalPoisson(D.visits, D[["x"]], groups=D.school).fit(), None),
    "arima": (lambda: sm.tsa.ARIMA(D.y, order=(1, 0, 0)).fit(), None),
    "phreg": (lambda: smf.phreg("time ~ x + z", D, status=D.died).fit(), None),
    "phreg groups": (lambda: smf.phreg("time ~ x + z", D).fit(groups=D.school), SCHOOLS),
    "gee": (lambda: gee(sm.GEE, "y ~ x"), SCHOOLS),
    "gee naive": (lambda: gee(sm.GEE, "y ~ x", "naive"), SCHOOLS),
    "gee reduced": (lambda: gee(sm.GEE, "y ~ x", "bias_reduced"), SCHOOLS),
    "ordinal gee": (lambda: gee(sm.OrdinalGEE, "grade ~ 0 + x"), SCHOOLS),
    "nominal gee": (lambda: gee(sm.NominalGEE, "grade ~ x"), SCHOOLS),
    "qif": (lambda: QIF.from_formula("y ~ x", "school", D).fit(), SCHOOLS),
    "mixed": (mixed, SCHOOLS),
    "mixed slopes": (lambda: mixed(re_formula="~ z"), SCHOOLS),
    "mixed components": (lambda: mixed(re_formula="1", vc_formula={"z": "0 + z"}), SCHOOLS),
    "mixed arrays": (lambda: sm.MixedLM(D.y.to_numpy(), X.to_numpy(), D.school).fit(), SCHOOLS),
}


@pytest.mark.parametrize("model", OTHERS)
def test_statsmodels_with_covariances_of_their_own(model):
    fit, clusters = OTHERS[model]
    check_statsmodels(fit(), clusters)


@pytest.mark.parametrize("option", ["nonrobust", "HC0", "cluster"])
@pytest.mark.parametrize("convert", [pd.DataFrame, np.asarray])
def test_multinomial_terms_are_named_by_their_class(option, convert):
    cov_type, keywords, clusters = COVARIANCES[option]
    model = sm.MNLogit(10 * D.grade.to_numpy(), convert(X))
    fit = model.fit(disp=0, cov_type=cov_type, cov_kwds=dict(keywords or {}))
    names = [f"{label}: {term}" for label in (10, 20) for term in model.exog_names]
    check(fit, names, np.transpose(fit.params), np.transpose(fit.bse), clusters)


def test_several_outcomes_are_named_by_their_equation():
    fit = MultivariateLS.from_formula("y + time ~ x", D).fit()
    apart = [smf.ols(f"{outcome} ~ x", D).fit() for outcome in ("y", "time")]
    names = ["y: Intercept", "y: x", "time: Intercept", "time: x"]
    check(fit, names, [each.params for each in apart], [each.bse for each in apart], None)


@pytest.mark.parametrize("how", [{}, {"at": "mean", "method": "eydx"}, {"dummy": True}])
@pytest.mark.parametrize("model", ["logit", "probit", "poisson", "negativebinomial", "glm"])
def test_marginal_effects(model, how):
    outcome = "event" if model in ("logit", "probit") else "visits"
    unfitted = getattr(smf, model)(f"{outcome} ~ x + died", D)
    fit = unfitted.fit(disp=0, cov_type="cluster", cov_kwds={"groups": D.school})
    check_statsmodels(fit.get_margeff(**how), SCHOOLS)


def test_marginal_effects_of_gee_and_of_each_class():
    check_statsmodels(gee(sm.GEE, "y ~ x + z").get_margeff(), SCHOOLS)
    margins = smf.mnlogit("grade ~ x + z", D).fit(disp=0).get_margeff()
    names = [f"grade={label}: {term}" for label in range(3) for term in "xz"]
    check(margins, names, margins.margeff.T, margins.margeff_se.T, None)
    # The classes' shares add up to 1, so their effects add up to 0 without error.
    total = pooled(margins).contrast(dict.fromkeys(names[::2], 1))
    assert total.pooled.std_error == pytest.approx(0, abs=1e-6)


PANEL_COVARIANCES = {
    "unadjusted": ({"cov_type": "unadjusted"}, None),
    "robust": ({"cov_type": "robust"}, None),
    "entity": ({"cov_type": "clustered", "cluster_entity": True}, SCHOOLS),
    "own": ({"cov_type": "clustered", "clusters": PANEL.school // 3}, SCHOOLS // 3),
    "both": ({"cov_type": "clustered", "cluster_entity": True, "cluster_time": True}, WAVES),
    "kernel": ({"cov_type": "kernel"}, WAVES),
    "autocorrelated": ({"cov_type": "autocorrelated"}, None),
}


def check_linearmodels(fit, clusters):
    check(fit, fit.params.index, fit.params, fit.std_errors, clusters)


@pytest.mark.parametrize("option", PANEL_COVARIANCES)
@pytest.mark.parametrize(
    ("model", "formula"),
    [
        (lm.PanelOLS, "y ~ x + z + EntityEffects"),
        (lm.PooledOLS, "y ~ 1 + x"),
        (lm.RandomEffects, "y ~ 1 + x"),
    ],
)
def test_panel_models_under_each_covariance(model, formula, option):
    keywords, clusters = PANEL_COVARIANCES[option]
    check_linearmodels(model.from_formula(formula, PANEL).fit(**keywords), clusters)


def test_panel_models_of_means_differences_and_periods():
    check_linearmodels(lm.BetweenOLS.from_formula("y ~ x", PANEL).fit(), SCHOOLS)
    check_linearmodels(lm.FamaMacBeth.from_formula("y ~ 1 + x", PANEL).fit(), WAVES)
    differences = lm.FirstDifferenceOLS.from_formula("y ~ x", PANEL)
    check_linearmodels(differences.fit(), None)
    check_linearmodels(differences.fit(cov_type="clustered", cluster_entity=True), SCHOOLS)


EQUATIONS = {"a": "y ~ 1 + x", "b": "time ~ 1 + z"}
INSTRUMENTED = "y ~ 1 + [x ~ proxy + z]"
EQUATION_MODELS = {
    "2sls": lambda: lm.IV2SLS.from_formula(INSTRUMENTED, D),
    "ols": lambda: lm.IV2SLS.from_formula("y ~ 1 + x", D),
    "liml": lambda: lm.IVLIML.from_formula(INSTRUMENTED, D),
    "gmm": lambda: lm.IVGMM.from_formula(INSTRUMENTED, D),
    "cue": lambda: lm.IVGMMCUE.from_formula(INSTRUMENTED, D),
    "absorbing": lambda: lm.AbsorbingLS(D.y, X, absorb=D[["wave"]].astype("category")),
    "sur": lambda: lm.SUR.from_formula(EQUATIONS, D),
    "3sls": lambda: lm.IV3SLS.from_formula(EQUATIONS | {"a": INSTRUMENTED}, D),
}


@pytest.mark.parametrize("cov_type", ["unadjusted", "robust", "kernel", "clustered"])
@pytest.mark.parametrize("model", EQUATION_MODELS)
def test_instruments_and_systems_under_each_covariance(model, cov_type):
    keywords = {"clusters": D.school.to_numpy()} if cov_type == "clustered" else {}
    fit = EQUATION_MODELS[model]().fit(cov_type=cov_type, **keywords)
    check_linearmodels(fit, SCHOOLS if keywords else None)
    if hasattr(fit, "equations"):
        check_linearmodels(fit.equations["b"], SCHOOLS if keywords else None)


def test_a_system_by_gmm():
    check_linearmodels(lm.IVSystemGMM.from_formula(EQUATIONS, D).fit(), None)


SURVIVAL = D[["time", "died", "x", "z"]]


def check_lifelines(fit, clusters=None):
    table = fit.summary
    names = [": ".join(name) if isinstance(name, tuple) else name for name in table.index]
    check(fit, names, table["coef"], table["se(coef)"], clusters)


def cox(**how):
    return lifelines.CoxPHFitter().fit(D, "time", "died", formula="x + z", **how)


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"robust": True},
        {"weights_col": "w"},
        {"weights_col": "w", "robust": True},
        {"cluster_col": "school"},
        {"cluster_col": "school", "strata": "event", "weights_col": "w"},
    ],
    ids=str,
)
def test_cox_models(how):
    check_lifelines(cox(**how), SCHOOLS if "cluster_col" in how else None)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize(
    "fitter",
    [
        lifelines.WeibullAFTFitter,
        lifelines.LogNormalAFTFitter,
        lifelines.LogLogisticAFTFitter,
    ],
)
def test_parametric_survival_models(fitter, robust):
    check_lifelines(fitter().fit(SURVIVAL[:40], "time", "died", robust=robust))


def test_piecewise_survival_models():
    for fitter in (
        lifelines.PiecewiseExponentialRegressionFitter([1.0]),
        lifelines.CoxPHFitter(baseline_estimation_method="piecewise", breakpoints=[1.0]),
    ):
        check_lifelines(fitter.fit(SURVIVAL, "time", "died"))


def test_survival_models_without_covariates_or_with_changing_ones():
    check_lifelines(lifelines.WeibullFitter().fit(D.time, D.died))
    check_lifelines(lifelines.ExponentialFitter().fit(D.time, D.died))
    spells = SURVIVAL.assign(start=0)
    check_lifelines(lifelines.CoxTimeVaryingFitter().fit(spells, "died", stop_col="time"))


def test_a_robust_cox_model_is_not_tested_with_its_model_based_covariance():
    assert pooled(cox()).contrast("x - z").pooled.std_error > 0
    with pytest.raises(dfi.DataError, match=r"no covariances.*lifelines"):
        pooled(cox(robust=True)).contrast("x - z")


def ols(formula="y ~ x", **options):
    return smf.ols(formula, D).fit(**options)


def test_likelihoods_that_do_not_match_the_fit_are_not_compared():
    with pytest.raises(dfi.DataError, match="robust standard errors"):
        pooled(ols(cov_type="HC1")).compare(pooled(ols("y ~ 1", cov_type="HC1")), "D2")
    with pytest.raises(dfi.DataError, match="reml=False"):
        pooled(mixed()).compare(pooled(smf.mixedlm("y ~ 1", D, groups="school").fit()), "D2")


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (lambda: stats.pearsonr(D.x, D.y), "Cannot read .* PearsonRResult"),
        (lambda: stats.ttest_1samp(D.x, 0), "Cannot read"),
        (lambda: stats.spearmanr(D.x, D.y), "Cannot read"),
        (lambda: ols().t_test("x"), "Cannot read"),
        (lambda: ols().compare_lr_test(ols("y ~ 1")), "pool_test"),
        (lambda: tuple(ttest_ind(D.x, D.z)), "its p-value"),
        (lambda: tuple(proportions_ztest(50, 120, 0.5, alternative="larger")), "its p-value"),
        (lambda: (ols().params, ols().bse), "variances or standard errors"),
        (lambda: (ols("y ~ 1").params, ols("y ~ 1").bse), "variances or standard errors"),
        (lambda: (dict(ols().params), dict(ols().bse)), "variances or standard errors"),
        (lambda: (ols().params.to_numpy(), ols().conf_int()), "negative|not symmetric"),
        (lambda: ([1, 2], [[1, 2], [3, 4]]), "not symmetric"),
        (lambda: (ols(), ols()), "other things than numbers"),
        (lambda: (1.0, 1.0, 0), "the df"),
        (lambda: smf.ols("y ~ x", D), "Cannot read"),
        (lambda: smf.ols("y ~ x", D).fit_regularized(alpha=0.1), "Cannot read"),
        (lambda: smf.logit("event ~ x", D).fit(disp=0).get_margeff("all"), "no standard errors"),
        (lambda: sm.tsa.VAR(D[["x", "y"]]).fit(1), "does not give the standard errors"),
        (lambda: lifelines.KaplanMeierFitter().fit(D.time), "Cannot read"),
        (lambda: SimpleNamespace(params=[1.0], cov_params=lambda: [[1.0]]), "Cannot read"),
    ],
)
def test_what_cannot_be_read_for_certain_is_refused(result, message):
    result = result()
    with pytest.raises(dfi.DataError, match=message):
        pooled(result)


@pytest.mark.parametrize(
    "result",
    [
        (3.0, 0.25),
        [np.float32(3), np.array(0.25), 20],
        ({"gap": 3}, {"gap": 0.25}),
        (pd.Series({"gap": 3}), 0.25),
        ([3], [[0.25]]),
        namedtuple("Own", "estimate variance")(3, 0.25),
        dfi.Estimates.single(["gap"], [3], [0.25]),
    ],
)
def test_one_estimate_and_its_variance(result):
    result = pooled(result, psu="school").pooled
    assert (result.estimate, result.std_error, result.complete_df) == (3, 0.5, SCHOOLS - 1)


def by_school(model, groups=D.school):
    return model.fit(cov_type="cluster", cov_kwds={"groups": groups})


def wls():
    return smf.wls("y ~ x", D, weights=D.w)


def weighted_logit():
    return smf.glm("event ~ x", D, family=sm.families.Binomial(), var_weights=D.w)


def weighted_weibull():
    frame = SURVIVAL[:20].assign(w=D.w)
    return lifelines.WeibullAFTFitter().fit(frame, "time", "died", weights_col="w", robust=True)


def fixed_effects(**options):
    return lm.PanelOLS.from_formula("y ~ x + EntityEffects", PANEL, **options)


WEIGHTS = {"weights": "w"}
CLUSTERS = {"weights": "w", "psu": "school"}
STRATIFIED = {"strata": "stratum", "psu": "psu"}
REPLICATES = {"weights": "w", "replicates": dfi.Replicates(["r0", "r1"], "brr")}
DESIGNED = D.assign(stratum=D.school // 3, psu=D.school % 3, one=1, size=9 + 9 * (D.school // 3))
DESIGNED = DESIGNED.assign(r0=2 * D.w * (D.wave % 2), r1=2 * D.w * (1 - D.wave % 2))


@pytest.mark.parametrize(
    ("fit", "design", "message"),
    [
        (ols, WEIGHTS, "ignores the weights 'w'"),
        (lambda: smf.logit("event ~ x", D, weights=D.w).fit(disp=0), WEIGHTS, "ignores the w"),
        (lambda: smf.glm("event ~ x", D, family=sm.families.Binomial()).fit(), WEIGHTS, "ignores"),
        (lambda: smf.rlm("y ~ x", D).fit(), WEIGHTS, "ignores the weights"),
        (lambda: EQUATION_MODELS["sur"]().fit(), WEIGHTS, "ignores the weights"),
        (lambda: EQUATION_MODELS["2sls"]().fit(), WEIGHTS, "ignores the weights"),
        (cox, WEIGHTS, "ignores the weights"),
        (lambda: by_school(smf.ols("y ~ x", D)), STRATIFIED | {"fpc": "size"}, "fpc= implies"),
        (lambda: wls().fit(), WEIGHTS, "for counts or precisions"),
        (lambda: smf.glm("y ~ x", D, freq_weights=D.w).fit(cov_type="HC0"), WEIGHTS, "for counts"),
        (lambda: cox(weights_col="w"), WEIGHTS, "for counts"),
        (lambda: fixed_effects(weights=PANEL.w).fit(), WEIGHTS, "for counts"),
        (weighted_weibull, WEIGHTS, "even with robust=True"),
        (lambda: by_school(weighted_logit()).get_margeff(), CLUSTERS, "without the weights"),
        (lambda: wls().fit(cov_type="HC1"), CLUSTERS, "ignore the clusters in 'school'"),
        (ols, {"group": "school"}, "ignore the clusters in 'school'"),
        (lambda: fixed_effects().fit(), {"psu": "school"}, "ignore the clusters"),
        (lambda: by_school(wls(), D.index // 2), CLUSTERS, "60 clusters, but the sample has only"),
        (lambda: by_school(wls(), DESIGNED.psu), STRATIFIED, "start anew in each stratum"),
        (lambda: wls().fit(cov_type="HC1"), REPLICATES, "ignore the replicate weights"),
    ],
)
def test_a_fit_that_ignores_the_design_is_pointed_out(fit, design, message):
    with pytest.warns(dfi.ImputationWarning, match=message):
        result = pooled(fit(), DESIGNED, **design)
    assert message in " ".join(result.notes)


@pytest.mark.parametrize(
    ("fit", "design"),
    [
        (ols, {"weights": "one"}),
        (ols, {"strata": "stratum"}),
        (lambda: wls().fit(cov_type="HC1"), WEIGHTS),
        (lambda: by_school(wls()), CLUSTERS),
        (lambda: by_school(wls()), STRATIFIED | WEIGHTS),
        (lambda: by_school(smf.glm("y ~ x", D, var_weights=D.w)), CLUSTERS),
        (lambda: smf.gee("y ~ x", "school", D, weights=D.w).fit(), CLUSTERS),
        (lambda: cox(weights_col="w", cluster_col="school"), CLUSTERS),
        (lambda: lm.IV2SLS.from_formula(INSTRUMENTED, D, weights=D.w).fit(), WEIGHTS),
        (mixed, {"group": "school"}),
        (lambda: ols("y ~ x + C(school)"), {"group": "school"}),
        (lambda: fixed_effects().fit(), {"panel": ("school", "wave")}),
    ],
)
def test_a_fit_that_follows_the_design_gets_no_warning(fit, design):
    assert "ignore" not in repr(pooled(fit(), DESIGNED, **design))
