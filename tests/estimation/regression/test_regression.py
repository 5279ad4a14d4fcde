"""Formulas, outcomes, and models that the data cannot fully support."""

import formulaic
import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

from_frames = dfi.MultiplyImputed.from_frames


@pytest.mark.parametrize(
    "terms",
    [
        "0 + kind + area",
        "kind * area * x",
        "kind:area + z",
        "x:kind",
        "C(grade) + C(kind, Treatment('b'))",
        "C(kind, contr.sum) * C(grade, Poly)",
        "C(kind, levels=['c', 'a', 'b'])",
        "bs(x, df=4) + poly(z, 2):area",
        "center(x) + I(x**2) + np.exp(z / 3) + I(count > 1)",
        "`my col` + np.abs(`my col`) + 2:z",
        "1",
    ],
)
def test_model_matrices_are_those_of_formulaic(frames, terms):
    frame = frames[0].assign(**{"my col": frames[1].x})
    x = formulaic.model_matrix(terms, frame).astype(float)
    result = from_frames([frame] * 2).regress(f"y ~ {terms}")
    assert result.labels == list(x.columns)
    np.testing.assert_allclose(result.pooled.estimate, np.linalg.lstsq(x, frame.y)[0], atol=1e-9)


def test_columns_may_be_named_like_functions(plain):
    renamed = plain.pipe(lambda d: d.rename(columns={"x": "exp", "kind": "C", "z": "a b"}))
    ours = renamed.regress("y ~ exp(exp) + C(C) + Q('a b')").pooled.estimate
    assert ours == pytest.approx(plain.regress("y ~ exp(x) + kind + z").pooled.estimate)


def test_transforms_mean_the_same_in_every_imputation(frames, plain):
    raw, centred = plain.regress("y ~ x").pooled.draws, plain.regress("y ~ center(x)").pooled.draws
    assert centred[:, 0] == pytest.approx(raw[:, 0] + raw[:, 1] * pd.concat(frames).x.mean())
    assert np.isfinite(plain.regress("y ~ bs(x, df=4)").pooled.std_error).all()


def test_declared_columns_are_factors_in_their_order(frames):
    imputed = from_frames(frames, ordinal={"kind": ["c", "a", "b"]}, nominal=["grade"])
    assert imputed.regress("y ~ kind + grade", where="grade != 0").labels == [
        *["Intercept", "kind[T.a]", "kind[T.b]", "grade[T.2]", "grade[T.3]"]
    ]
    assert imputed.regress("kind ~ x", "ordered_logit").labels == ["x", "c|a", "a|b"]
    assert imputed.regress("kind ~ 1", "multinomial").labels == ["a: Intercept", "b: Intercept"]


def test_a_binary_outcome_names_its_event(plain):
    named = plain.regress("area ~ x", "logit")
    assert "The event is area == 'south'" in repr(named)
    spelled = plain.regress("I(area == 'south') ~ x", "logit")
    assert named.pooled.estimate == pytest.approx(spelled.pooled.estimate)


@pytest.mark.parametrize(
    ("outcome", "family"),
    [("y", "gaussian"), ("event", "logit"), ("grade", "ordered_probit"), ("kind", "multinomial")],
)
def test_awkward_units_cost_no_accuracy(clustered, outcome, family):
    imputed = clustered.pipe(lambda d: d.assign(year=2010 + d.wave))
    raw = imputed.regress(f"{outcome} ~ year + I(year**2)", family).to_frame()
    tame = imputed.regress(f"{outcome} ~ wave + I(wave**2)", family).to_frame()
    squared = raw.term.str.contains("** 2", regex=False)
    columns = ["estimate", "std_error"]
    np.testing.assert_allclose(raw.loc[squared, columns], tame.loc[squared, columns], rtol=1e-7)


def test_thresholds_survive_a_change_of_coordinates(clustered):
    far = clustered.regress("grade ~ I(x + 5000)", "ordered_logit").pooled.estimate
    near = clustered.regress("grade ~ x", "ordered_logit").pooled.estimate
    np.testing.assert_allclose(far[1:] - 5000 * far[0], near[1:], atol=1e-7)


def test_a_collinear_term_is_dropped_and_reported(clustered):
    with pytest.warns(dfi.ImputationWarning, match=r"No estimate for 'I\(x - z\)'"):
        table = clustered.regress("y ~ x + z + I(x - z)").to_frame()
    pd.testing.assert_frame_equal(table[:3], clustered.regress("y ~ x + z").to_frame())
    assert table.iloc[3][["estimate", "std_error"]].isna().all()


@pytest.mark.parametrize(
    ("level", "lost"),
    [("west", ["area[T.west]"]), ("east", ["Intercept", "area[T.north]", "area[T.south]"])],
)
def test_a_level_absent_from_one_imputation_is_reported(frames, level, lost):
    for frame in frames[1:]:
        frame.loc[:19, "area"] = level
    with pytest.warns(dfi.ImputationWarning, match="a level is absent"):
        table = from_frames(frames).regress("y ~ area + x").to_frame()
    assert table.term[table.estimate.isna()].tolist() == lost


def test_separation_gives_no_confident_nonsense(clustered):
    imputed = clustered.pipe(lambda d: d.assign(event=d.event.where(d.kind != "c", 1)))
    with pytest.warns(dfi.ImputationWarning, match=r"'kind\[T.c\]'. They predict the outcome"):
        table = imputed.regress("event ~ x + kind", "logit").to_frame()
    rest = imputed.regress("event ~ x + kind", "logit", where="kind != 'c'").to_frame()
    np.testing.assert_allclose(table.std_error, [*rest.std_error, np.nan], rtol=1e-6)


def test_a_domain_that_cannot_be_fitted_leaves_the_others(clustered):
    imputed = clustered.pipe(lambda d: d.assign(event=d.event.where(d.area == "south", 0)))
    with pytest.warns(dfi.ImputationWarning, match="no fit for the domains"):
        table = imputed.regress("event ~ x", "logit", by="area").to_frame()
    south = imputed.regress("event ~ x", "logit", where="area == 'south'").to_frame()
    np.testing.assert_allclose(table.std_error, [np.nan, np.nan, *south.std_error])


def test_fixed_effects_report_what_never_varies(frames):
    imputed = from_frames([f.assign(born=f.person * 0.1) for f in frames], panel=("person", "wave"))
    with pytest.warns(dfi.ImputationWarning, match="'born'.*does not vary within persons"):
        estimate = imputed.regress("y ~ x + born", effects="fixed").pooled.estimate
    assert estimate[0] == pytest.approx(
        imputed.regress("y ~ x", effects="fixed").pooled.estimate[0]
    )


def test_alpha_is_the_overdispersion():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"y": rng.poisson(4 * rng.gamma(2, 0.5, 20_000))})
    table = from_frames([frame] * 2).regress("y ~ 1", "negative_binomial").to_frame()
    assert abs(table.estimate[1] - 0.5) < 3 * table.std_error[1] < 0.03


def test_r_squared_under_a_design_agrees_with_refitting(frames):
    frame, design = frames[0], {"weights": "w"}
    ours = from_frames([frame] * 2, **design).regress("y ~ x + z").r_squared().pooled

    def z(d):
        x, root = np.column_stack([d.x * 0 + 1, d.x, d.z]), np.sqrt(d.w.to_numpy())
        residual = np.linalg.lstsq(x * root[:, None], d.y * root)[1][0]
        spread = d.w @ (d.y - np.average(d.y, weights=d.w)) ** 2
        return np.arctanh(np.sqrt(1 - residual / spread))

    left_out = [z(frame.drop(i)) for i in frame.index]
    assert ours.estimate[0] == pytest.approx(z(frame))
    assert ours.std_error[0] == pytest.approx(np.sqrt(239 * np.var(left_out)), rel=0.05)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ xx", {}, "Did you mean 'x'"),
        ("x + z", {}, "one outcome"),
        ("y ~ x +* z", {}, "Cannot read the formula"),
        ("np.log(count) ~ x", {}, "undefined or infinite in rows"),
        ("y ~ np.log(kind)", {}, "Cannot evaluate"),
        ("y ~ C(row):C(person)", {}, "The limits are"),
        ("kind ~ x", {}, "do not suit the gaussian"),
        ("grade ~ x", {"family": "logit"}, "Model one event"),
        ("kind ~ x", {"family": "ordered_logit"}, "have no order"),
        ("x ~ z", {"family": "poisson"}, "negative"),
        ("y ~ x", {"family": "multinomial"}, "takes 2 to 100"),
        ("y ~ x", {"family": "logistic"}, "Did you mean 'logit'"),
        ("y ~ x", {"effects": "fixed"}, "needs a panel"),
        ("y ~ x + z", {"where": "row < 3"}, "too few"),
    ],
)
def test_mistakes_are_explained(plain, formula, options, message):
    with pytest.raises(ValueError, match=message):
        plain.regress(formula, **options)


@pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
def test_labelled_codes_do_not_get_one_slope_unnoticed():
    frame = pd.DataFrame({"race": [1, 2, 3] * 20, "y": np.arange(60.0) % 7})
    labels = {1: "White", 2: "Black", 3: "Other"}
    survey = frame.mi.declare(labels={"race": labels})
    with pytest.warns(dfi.ImputationWarning, match="Every value of 'race' has a label"):
        assert "taken for amounts" in str(survey.regress("y ~ race"))
    survey.regress("y ~ C(race)")
    survey.declare(nominal="race").regress("y ~ race")
    assert len(survey.declare(numeric=["race"]).regress("y ~ race").to_frame()) == 2
    frame.mi.declare(labels={"race": {1: "low", 3: "high"}}).regress("y ~ race")
