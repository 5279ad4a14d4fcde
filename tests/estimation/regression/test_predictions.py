"""`predictions`, `effects` and the tests of shape, where R has no frozen result to compare with."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")


@pytest.fixture
def frame(frames):
    return frames[0]


def estimates(result):
    return result.to_frame()["estimate"].to_numpy()


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("grade ~ area * x", "ordered_logit"),
        ("grade ~ area * x", "ordered_probit"),
        ("kind ~ area * x", "multinomial"),
        ("count ~ area * x", "poisson"),
    ],
)
def test_the_variance_is_that_of_the_numerical_derivative(frame, formula, family):
    frame = frame.assign(cluster=np.arange(len(frame)) % 4)

    def results(weights):
        survey = frame.assign(w=weights).mi.declare(weights="w", psu="cluster")
        model = survey.regress(formula, family, df=30)
        asked = model.predictions("area"), model.effects("x"), model.effects("x", ratio=True)
        return [each.pooled for each in asked]

    def moved(cluster, step):
        weights = frame.w * (1 + step * (frame.cluster == cluster))
        return np.concatenate([each.estimate for each in results(weights)])

    totals = np.array([(moved(i, 1e-3) - moved(i, -1e-3)) / 2e-3 for i in range(4)])
    ours = np.concatenate([each.std_error for each in results(frame.w)])
    assert ours == pytest.approx(np.sqrt(4 * totals.var(axis=0, ddof=1)), rel=2e-5)


def test_probabilities_of_classes_equal_statsmodels(frame):
    survey = frame.mi.declare()
    ours = survey.regress("grade ~ x + z", "ordered_probit").predictions("x", at=1)
    ordered = OrderedModel(frame.grade, frame[["x", "z"]]).fit(method="newton", disp=False)
    theirs = ordered.predict(frame[["x", "z"]].assign(x=1)).mean()
    assert estimates(ours) == pytest.approx(theirs.to_numpy(), rel=1e-5)

    ours = survey.regress("grade ~ x + z", "multinomial").effects("x")
    theirs = smf.mnlogit("grade ~ x + z", frame).fit(disp=False).get_margeff()
    assert ours.labels == [f"grade[{level}]:x" for level in range(4)]
    assert estimates(ours) == pytest.approx(theirs.margeff[0], rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "declared"),
    [
        ("y ~ x + area", {}, {}),
        ("y ~ x + area", {"robust": True}, {}),
        ("y ~ x + area", {"effects": "fixed"}, {"panel": ("person", "wave")}),
        ("y ~ x + area", {"effects": "random", "robust": True}, {"panel": ("person", "wave")}),
        ("count ~ x + area", {"family": "negative_binomial"}, {"weights": "w"}),
        ("Surv(y + 9, event) ~ x + area + strata(kind)", {}, {"weights": "w"}),
    ],
)
def test_an_effect_on_the_scale_of_the_link_is_the_coefficient(frames, formula, options, declared):
    model = dfi.MultiplyImputed.from_frames(frames, **declared).regress(formula, **options)
    coefficients = model.to_frame().set_index("term")
    for column, term in [("x", "x"), ("area", "area[T.south]")]:
        effect = model.effects(column, ratio="family" in options).pooled
        expected = coefficients.loc[term, ["estimate", "std_error", "df"]].tolist()
        assert [*effect.estimate, *effect.std_error, *effect.df] == pytest.approx(
            expected, rel=1e-6
        )


def test_without_a_design_the_covariates_add_their_variance(frame):
    model = frame.mi.declare().regress("y ~ area + x")
    sampled, fixed = (model.predictions("area", fixed_covariates=f).pooled for f in (False, True))
    added = (model.pooled.estimate[-1] * frame.x).var() / len(frame)
    assert sampled.std_error**2 == pytest.approx(fixed.std_error**2 + added)


def test_derived_columns_follow(frame, flavour):
    survey = flavour(frame).mi.declare(derived={"square": "x * x", "product": "square * z"})
    derived = survey.regress("event ~ x + square + product", "logit")
    written = survey.regress("event ~ x + I(x * x) + I(x * x * z)", "logit")
    for ask in (lambda m: m.predictions("x", at=[-1, 2]), lambda m: m.effects("z")):
        assert ask(derived).pooled.estimate == pytest.approx(ask(written).pooled.estimate)
        assert ask(derived).pooled.std_error == pytest.approx(ask(written).pooled.std_error)


def test_codes_labels_and_the_reference_level(frame):
    coded = frame.assign(kind=frame.kind.map({"a": 1, "b": 2, "c": 3}), event=2 - frame.event)
    labels = {"kind": {1: "Low", 2: "Mid", 3: "High"}, "event": {1: "Yes", 2: "No"}}
    model = coded.mi.declare(labels=labels).regress("event ~ C(kind, Treatment(2))", "logit")
    assert model.title.endswith("event: event == 2 (No)")
    shares = 1 - frame.groupby("kind").event.mean()
    assert model.effects("kind").labels == ["kind[1]", "kind[3]"]
    assert estimates(model.effects("kind")) == pytest.approx(shares[["a", "c"]] - shares["b"])
    assert estimates(model.predictions("kind", at="High")) == pytest.approx([shares["c"]])
    [part] = model._description.coefficients["C(kind, Treatment(2))[T.3]"].parts
    assert (part.column, part.level, part.reference) == ("kind", 3, 2)


def test_an_empty_cell_leaves_only_what_needs_it_unknown(frame):
    frame = frame[(frame.kind != "c") | (frame.area == "north")]
    with pytest.warns(dfi.ImputationWarning, match="combination of earlier"):
        model = frame.mi.declare().regress("y ~ kind * area")
    with pytest.warns(dfi.ImputationWarning, match=r"No estimate of 'kind\[c\]'"):
        assert np.isnan(estimates(model.predictions("kind"))).tolist() == [False, False, True]


def test_separation_spoils_only_its_own_level(frame):
    survey = frame.assign(event=frame.event * (frame.kind != "c")).mi.declare()
    with pytest.warns(dfi.ImputationWarning, match="perfectly"):
        model = survey.regress("event ~ kind + x", "logit")
    with pytest.warns(dfi.ImputationWarning, match=r"No estimate of 'kind\[c\]'"):
        assert np.isfinite(estimates(model.predictions("kind"))[:2]).all()
    assert np.isfinite(model.effects("x").pooled.std_error).all()


def test_a_level_in_one_psu_has_no_standard_error(frame):
    frame.loc[:4, "kind"] = "d"
    survey = frame.mi.declare(weights="w", strata="stratum", psu="psu")
    with pytest.warns(dfi.ImputationWarning, match="single PSU"):
        model = survey.regress("y ~ kind + x")
    with pytest.warns(dfi.ImputationWarning, match="single PSU"):
        errors = model.effects("kind").pooled.std_error
    assert np.isnan(errors).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("formula", "ask", "message"),
    [
        ("y ~ x", lambda m: m.predictions("z"), "no predictor"),
        ("y ~ x", lambda m: m.predictions("x", at=["high"]), "holds numbers"),
        ("y ~ x", lambda m: m.effects("x", at=[1]), "at least one other"),
        ("y ~ C(grade)", lambda m: m.predictions("grade", at=[1.5]), "No row of the model"),
        ("y ~ I(x > 0.5)", lambda m: m.effects("x"), "has no slope"),
        ("y ~ x + I(x > 0.505)", lambda m: m.effects("x"), "has no slope"),
        ("y ~ I(x - x.mean())", lambda m: m.predictions("x"), "depends on the other rows"),
        ("Surv(y + 9, event) ~ x", lambda m: m.predictions("x"), "no mean"),
        ("y ~ x", lambda m: m.test("nonlinear(x)"), "linear in 'x'"),
        ("y ~ kind", lambda m: m.test("trend(kind)"), "no order"),
        ("y ~ poly(x, 2) * area", lambda m: m.test("nonlinear(x)"), "depends on 'area'"),
    ],
)
def test_what_has_no_answer_is_refused(frame, formula, ask, message):
    model = frame.mi.declare().regress(formula)
    with pytest.raises(ValueError, match=message):
        ask(model)


def test_values_beyond_the_data_get_a_warning(plain):
    with pytest.warns(dfi.ImputationWarning, match="50 is extrapolated"):
        plain.regress("y ~ x").predictions("x", at=[0, 50])


@pytest.mark.parametrize("by", [None, "area"])
def test_the_tests_of_shape_equal_those_of_orthogonal_terms(clustered, by):
    def same(ours, theirs):
        return (ours.statistic, ours.p_value) == pytest.approx((theirs.statistic, theirs.p_value))

    powers = clustered.regress("y ~ x + I(x ** 2) + I(x ** 3) + z", by=by, df=18)
    spline = clustered.regress("y ~ bs(x, df=3) + z", by=by, df=18)  # a cubic too
    assert same(spline.test("nonlinear(x)"), powers.test("I(x ** 2)", "I(x ** 3)"))
    contrasts = clustered.regress("y ~ C(grade, Poly) + z", by=by, df=18)
    dummies = clustered.regress("y ~ C(grade) + z", by=by, df=18)
    assert same(dummies.test("trend(grade)"), contrasts.test("C(grade, Poly)[.L]"))


def test_the_figure_of_a_spline_passes_through_the_table(plain):
    model = plain.regress("event ~ bs(x, df=4)", "logit", by="area")
    result = model.predictions("x", at=[-1, 0.3, 1])
    [axes] = result._figure(None, 0.95, managed=False).axes
    assert len(axes.collections) == 2  # a band for each domain
    for line, (_, own) in zip(axes.lines, result.to_frame().groupby("area"), strict=True):
        curve = pd.Series(line.get_ydata(), line.get_xdata())
        assert len(curve) > 30
        assert curve[[-1, 0.3, 1]].tolist() == pytest.approx(own.estimate.tolist())


@pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
def test_setting_one_side_of_a_filter_warns_of_impossible_rows():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"smokes": ["yes", "no"] * 50, "age": rng.normal(50, 9, 100)})
    frame["packs"] = np.where(frame.smokes == "yes", rng.uniform(1, 3, 100), np.nan)
    frame["y"] = rng.normal(size=100)
    survey = frame.mi.declare(filters={"packs": "smokes == 'yes'"}, skip_values={"packs": 0})
    model = survey.regress("y ~ smokes + packs + age")
    with pytest.warns(dfi.ImputationWarning, match="'packs' stays as it is"):
        assert "a filter ties it to 'smokes'" in str(model.effects("smokes"))
    with pytest.warns(dfi.ImputationWarning, match="'smokes' stays as it is"):
        model.predictions("packs", at=[2])
    model.predictions("age")
    survey.regress("y ~ smokes + age").effects("smokes")
