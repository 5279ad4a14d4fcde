"""The declared design: domains, awkward strata, and design columns that cannot be right."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.genmod import families

import df_impute as dfi
from df_impute._estimation.descriptive import measures
from df_impute._estimation.regression import single_fit

from_frames = dfi.MultiplyImputed.from_frames
NUMBERS = ["estimate", "std_error", "df"]


def same(first, second):
    np.testing.assert_allclose(first.to_frame()[NUMBERS], second.to_frame()[NUMBERS], rtol=1e-9)


@pytest.mark.parametrize("design", [{"psu": "psu"}, {}], ids=["clusters", "rows"])
def test_rows_dropped_by_pipe_are_a_domain(frames, design):
    design = {"weights": "w", "strata": "stratum", **design}
    imputed, condition = from_frames(frames, **design), "x > 0 and psu < 2 and stratum > 0"
    piped = imputed.pipe(lambda d: d.query(condition).iloc[::-1])
    same(piped.total("y"), imputed.total("y", where=condition))
    same(piped.regress("y ~ z"), imputed.regress("y ~ z", where=condition))


def test_a_subset_declared_anew_is_not_a_domain(frames, clustered):
    subset = from_frames([f[f.psu < 2] for f in frames], clustered.schema)
    domain = clustered.total("y", where="psu < 2").to_frame()
    assert domain.std_error[0] > 1.5 * subset.total("y").to_frame().std_error[0]


def test_pipe_cannot_break_the_design(clustered, frames):
    with pytest.raises(dfi.DataError, match="dropped the design columns 'psu'"):
        clustered.pipe(lambda d: d.drop(columns="psu"))
    with pytest.raises(dfi.DataError, match="declared sample has no"):
        clustered.pipe(lambda d: d.assign(stratum=d.stratum + 1)).mean("y")
    with pytest.raises(dfi.DataError, match="more rows"):
        from_frames(frames, weights="w").pipe(lambda d: pd.concat([d, d])).mean("y")


def test_zero_weights_count_for_nothing(frames):
    frames = [f.assign(w=f.w.where(f.row % 7 > 0, 0)) for f in frames]
    wild = [f.assign(y=f.y.where(f.w > 0, -1e9)) for f in frames]
    first, second = (from_frames(each, weights="w", psu="stratum") for each in (frames, wild))
    same(first.quantile("y", 0.1), second.quantile("y", 0.1))
    same(first.regress("np.log(y + 9) ~ x"), second.regress("np.log(y + 9) ~ x"))
    assert first.mean("y").to_frame().n[0] == (frames[0].w > 0).sum()


def test_the_design_gives_the_df_however_many_coefficients(clustered):
    assert set(clustered.regress("y ~ x * kind * area").pooled.complete_df) == {24 - 6}
    assert set(clustered.mean("y", df=5).pooled.complete_df) == {5}


def test_a_lonely_psu_is_stated_and_adds_variance(frames):
    kept = [f[(f.stratum > 0) | (f.psu == 0)] for f in frames]
    design = {"weights": "w", "strata": "stratum", "psu": "psu"}
    result = from_frames(kept, **design).total("z")
    others = from_frames([f[f.stratum > 0] for f in frames], **design).total("z")
    assert "Strata with one sampled unit: 1." in repr(result)
    assert result.pooled.std_error > others.pooled.std_error


def test_a_design_without_df_is_refused(frames):
    with pytest.raises(dfi.DataError, match="no degrees of freedom"):
        from_frames(frames, strata="stratum", psu="stratum").mean("y")


def test_a_domain_inside_one_psu_gets_no_false_zero(clustered):
    with pytest.warns(dfi.ImputationWarning, match="one sampled unit"):
        table = clustered.mean("z", where="row < 10").to_frame()
    assert table.std_error.isna().all()
    with pytest.raises(dfi.DataError, match="one PSU"):
        clustered.regress("y ~ x", where="row < 10")


def test_replicates_that_miss_a_domain_are_made_up_for():
    frame = pd.DataFrame({"y": [1.0, 3, 9], "w": 1, "a": [2, 0, 1], "b": [0, 2, 1], "c": [0, 0, 3]})
    replicates = dfi.Replicates(["a", "b", "c"], "brr")
    imputed = from_frames([frame] * 2, weights="w", replicates=replicates)
    with pytest.warns(dfi.ImputationWarning, match="other replicates"):
        assert imputed.mean("y", where="y < 9").pooled.std_error == pytest.approx(1)


@pytest.mark.parametrize("nesting", [{"group": "person"}, {"panel": ("person", "wave")}])
def test_groups_and_persons_stand_in_for_psus(frames, nesting):
    same(from_frames(frames, **nesting).mean("y"), from_frames(frames, psu="person").mean("y"))


def test_fixed_effects_under_a_design_equal_person_dummies(frames):
    imputed = from_frames(frames, panel=("person", "wave"), psu="person", weights="w")
    dummies = imputed.pool(
        lambda d: smf.wls("y ~ x + C(person)", d, weights=d.w).fit(
            cov_type="cluster", cov_kwds={"groups": d.person, "use_correction": False}
        )
    ).pooled
    ours, persons = imputed.regress("y ~ x", effects="fixed").pooled, frames[0].person.nunique()
    assert ours.estimate[0] == pytest.approx(dummies.estimate[-1])
    assert ours.within[0, 0] == pytest.approx(dummies.within[-1, -1] * persons / (persons - 1))


@pytest.mark.parametrize(
    ("values", "declared", "message"),
    [
        ([1, None, 2, 2], {"strata": "d"}, r"'d' has no value in rows 1"),
        (["a", "b", None, "c"], {"psu": "d"}, r"'d' has no value in rows 2"),
        ([10, 10, 11, 10], {"fpc": "d"}, "varies within a stratum"),
        ([3, 3, 3, 3], {"fpc": "d"}, "is 3.0 in strata where 4 units"),
        (["n", "n", "n", "n"], {"fpc": "d"}, "holds text"),
        ([1, -1, 1, 1], {"weights": "d"}, "negative"),
    ],
)
def test_bad_design_columns_are_named(values, declared, message):
    with pytest.raises(dfi.DataError, match=message):
        from_frames([pd.DataFrame({"y": [1, 2, 3, 4], "d": values})] * 2, **declared)


def test_fpc_may_be_a_fraction(frames):
    frames = [f.assign(size=2400, fraction=0.1) for f in frames]
    same(from_frames(frames, fpc="size").total("y"), from_frames(frames, fpc="fraction").total("y"))


@pytest.mark.parametrize(
    "design",
    [
        {},
        {"weights": "w", "strata": "stratum", "psu": "psu"},
        {"weights": "w", "strata": "lonely", "psu": "psu"},
        {"weights": "w", "replicates": dfi.Replicates(["r0", "r1", "r2"], kind="bootstrap")},
    ],
    ids=["none", "clusters", "lone units", "replicates"],
)
def test_very_many_estimates_keep_their_variances(frames, design, monkeypatch):
    factors = np.random.default_rng(0).exponential(size=(3, 240))
    replicates = {f"r{i}": frames[0].w * factor for i, factor in enumerate(factors)}
    lonely = frames[0].stratum + 10 * (frames[0].psu == 0)
    imputed = from_frames([f.assign(lonely=lonely, **replicates) for f in frames], **design)

    def estimates():
        yield imputed.proportion(["kind", "grade"], by="wave")
        yield imputed.total("kind", by="wave")
        yield imputed.mean(["x", "y"], by="wave")
        yield imputed.quantile(["x", "y"], by="wave")
        yield imputed.corr("x", "y", "z", by="wave")
        yield imputed.regress("y ~ x", by="wave")

    joint = list(estimates())
    monkeypatch.setattr(measures, "JOINT_LIMIT", 4)
    monkeypatch.setattr(single_fit, "JOINT_LIMIT", 4)
    for whole, apart in zip(joint, estimates(), strict=True):
        same(whole, apart)
        with pytest.raises(dfi.DataError, match="no covariances"):
            apart.test(apart.labels[:2])


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_a_factor_of_many_levels_agrees_with_statsmodels(family):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"job": [f"j{i % 120:03}" for i in range(2400)], "x": rng.random(2400)})
    frame = frame.assign(y=1 + rng.poisson(3, 2400), psu=rng.integers(200, size=2400))
    ours = from_frames([frame, frame], psu="psu").regress("y ~ job + x", family).to_frame()
    model = smf.glm("y ~ job + x", frame, family=getattr(families, family.title())())
    clusters = {"groups": frame.psu, "use_correction": False}
    theirs = model.fit(cov_type="cluster", cov_kwds=clusters)
    np.testing.assert_allclose(ours.estimate, theirs.params, atol=1e-7)
    np.testing.assert_allclose(ours.std_error, theirs.bse * np.sqrt(200 / 199), rtol=1e-6)


def test_a_wide_model_in_very_many_domains_is_refused():
    rows = np.arange(3000)
    frame = pd.DataFrame({"y": rows % 7, "job": rows % 1000, "area": rows // 6})
    with pytest.raises(dfi.DataError, match="1,000 parameters in each of 500 domains"):
        from_frames([frame, frame], nominal=["job"]).regress("y ~ job", by="area")
