"""Tests keep their size where a plain Wald test does not. benchmarks/validity/size.py has more."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import df_impute as dfi
from df_impute._estimation.hypothesis_tests import joint_tests
from df_impute._estimation.pooling.rubins_rules import Pooled

CLUSTERS = {"weights": "w", "strata": "stratum", "psu": "psu"}


def as_is(frame, **design):
    return dfi.MultiplyImputed.from_frames([frame, frame], **design)


def thirty_psus(rng, n=600):
    psu = np.arange(n) % 30
    frame = pd.DataFrame({"stratum": psu // 2, "psu": psu, "w": rng.uniform(1, 3, n)})
    return frame.assign(y=rng.normal(size=n), f=rng.choice(list("abcdefghi"), n))


def dense_table(rng):
    frame = thirty_psus(rng).assign(a=rng.integers(4, size=600), b=rng.integers(5, size=600))
    return as_is(frame, **CLUSTERS).proportion("a", by="b").test(equal=True)


def sparse_table(rng):
    a = rng.choice(4, 600, p=[0.03, 0.27, 0.3, 0.4])
    b = rng.choice(5, 600, p=[0.05, 0.15, 0.3, 0.3, 0.2])
    frame = thirty_psus(rng).assign(a=a, b=b)
    return as_is(frame, weights="w").proportion("b", by="a").test(equal=True)


def noise_factor(rng):
    return as_is(thirty_psus(rng), **CLUSTERS).regress("y ~ f").test("f")


def regions_of_three_psus(rng):
    frame = thirty_psus(rng).assign(region=lambda d: d.psu // 3)
    return as_is(frame, psu="psu").mean("y", by="region").test(equal=True)


def likelihood_ratio_in_30_rows(rng):
    imputed = as_is(thirty_psus(rng, 30))
    return imputed.regress("y ~ f").compare(imputed.regress("y ~ 1"), "D4")


def holes_by_psu(rng):
    frame = thirty_psus(rng).drop(columns="f")
    frame["x"] = rng.normal(size=30)[frame.psu] + rng.normal(size=600)
    frame["y"] = frame.y.mask(rng.random(600) < rng.uniform(0, 0.7, 30)[frame.psu])
    return frame.mi.declare(**CLUSTERS).missingness().mcar_test


@pytest.mark.parametrize(
    "test",
    [
        dense_table,
        sparse_table,
        noise_factor,
        regions_of_three_psus,
        likelihood_ratio_in_30_rows,
        holes_by_psu,
    ],
)
def test_a_true_null_is_rarely_rejected(test):
    """A test of exactly 5% would exceed the limit about once in a hundred times."""
    rejected = sum(test(np.random.default_rng(run)).p_value < 0.05 for run in range(100))
    assert rejected <= 10


def test_the_adjusted_test_keeps_size_and_power_with_holes():
    """Eight estimates from 15 df, of whose variance a third is drawn anew in each imputation."""
    rng = np.random.default_rng(0)

    def rejects(shift):
        seen = rng.normal(size=(15, 8)) * np.sqrt(2 / 3)
        units = seen + rng.normal(size=(5, 15, 8)) * np.sqrt(1 / 3)
        within = np.einsum("mua,mub->ab", units, units) / 75
        draws = shift + rng.normal(size=8) * 1.5**0.5 + rng.normal(size=(5, 8)) * 0.5**0.5
        pooled = Pooled([(i,) for i in range(8)], draws, within, np.full(8, 15.0), {}, True)
        test = joint_tests.wald(pooled)
        assert test.df2 <= 15
        return test.p_value < 0.05

    assert np.mean([rejects(0) for _ in range(1000)]) < 0.05
    assert np.mean([rejects(2.5) for _ in range(200)]) > 0.7


def test_more_hypotheses_than_design_df_are_refused():
    frame = thirty_psus(np.random.default_rng(0)).assign(job=np.arange(600) % 17)
    imputed = as_is(frame, nominal=["job"], **CLUSTERS)
    for result in (imputed.mean("y", by="job"), imputed.regress("y ~ 0 + job")):
        with pytest.raises(dfi.DataError, match="16 hypotheses, and the design has only 15 df"):
            result.test(equal=True)
    with pytest.raises(dfi.DataError, match="only 3 df"):
        imputed.regress("y ~ f", df=3).test("f")
    assert imputed.proportion("f", by="job").test(equal=True).p_value > 0.05  # inverts nothing


def test_several_means_of_independent_rows_get_hotellings_test():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 6)), columns=list("abcdef"))
    mean = frame.mean().to_numpy()
    t_squared = 12 * mean @ np.linalg.solve(frame.cov(), mean)
    test = as_is(frame).mean(list(frame)).test(*frame)
    assert test.p_value == pytest.approx(stats.f.sf(t_squared * 6 / (11 * 6), 6, 6))


@pytest.mark.parametrize("reference", ["a", "z"], ids=["rare reference", "rare level"])
def test_a_rare_level_has_about_the_df_of_its_rows(reference):
    frame = thirty_psus(np.random.default_rng(0)).assign(w=2.0, x=np.arange(600) % 7)
    frame["g"] = np.where(frame.index < 8, reference, "m")
    imputed = as_is(frame, weights="w")
    model = imputed.regress("y ~ g + x")
    _, level, slope = model.pooled.complete_df
    assert 4 < level < 8
    assert slope == 599
    assert "Fewer df for" in repr(model)
    assert model.test("g").p_value == pytest.approx(model.pooled.p_value[1])
    assert model.exp().test("g").p_value == pytest.approx(model.test("g").p_value)
    gap = imputed.mean("y", by="g").contrast(f"y[g={reference}] - y[g=m]")
    assert 4 < gap.pooled.complete_df[0] < 8
    assert set(imputed.regress("y ~ g + x", df=599).pooled.complete_df) == {599}


def test_replicate_weights_show_that_a_region_has_few_psus():
    frame = thirty_psus(np.random.default_rng(0)).assign(north=lambda d: d.psu < 4)
    left_out = {f"r{psu}": frame.w * (frame.psu != psu) * 30 / 29 for psu in range(30)}
    replicates = dfi.Replicates(list(left_out), "jackknife")
    replicated = as_is(frame.assign(**left_out), weights="w", replicates=replicates)
    expected = as_is(frame, weights="w", psu="psu").regress("y ~ north").pooled.complete_df
    assert replicated.regress("y ~ north").pooled.complete_df == pytest.approx(expected)
    assert expected[1] < 5


@pytest.mark.parametrize("family", ["gaussian", "ordered_logit", "multinomial"])
def test_the_dummies_of_clusters_get_no_false_standard_error(family):
    frame = thirty_psus(np.random.default_rng(0)).assign(school=lambda d: d.psu % 10)
    frame["y"] = np.digitize(frame.y, [-0.5, 0.5])
    with pytest.warns(dfi.ImputationWarning, match="single PSU"):
        model = as_is(frame, psu="school").regress("y ~ w + C(school)", family)
    table = model.to_frame()
    assert table.std_error[table.term.str.contains("school")].isna().all()
    assert table.std_error[table.term.str.endswith("w")].gt(0).all()
    assert table.estimate.notna().all()


def test_hypotheses_about_one_share_use_the_variance_under_the_null():
    frame = pd.DataFrame({"g": ["few"] * 20 + ["many"] * 380, "ill": np.arange(400) > 379})
    shares = as_is(frame).proportion("ill", by="g")
    expected = stats.chi2_contingency(pd.crosstab(frame.g, frame.ill), correction=False).pvalue
    assert expected > 0.2  # Wald's test sees 0 of 20 as certain, and gives 0.000004
    for test in [
        shares.test("ill[True][g=few] = ill[True][g=many]"),
        shares.test("ill[True]", equal=True),
        as_is(frame).mean("ill", by="g").test(equal=True),
    ]:
        assert test.p_value == pytest.approx(expected)
    overall = as_is(frame).mean("ill")
    assert overall.test(f"ill = {overall.to_frame().conf_high[0]}").p_value == pytest.approx(0.05)


def test_several_tables_are_tested_at_once(clustered):
    copied = clustered.pipe(lambda d: d.assign(**{"kind[2]": d.kind}))
    one = copied.proportion("kind", by="grade").test(equal=True)
    twice = copied.proportion(["kind", "kind[2]"], by="grade").test(equal=True)
    assert twice.p_value == pytest.approx(one.p_value)


def test_tables_with_a_tiny_domain():
    frame = thirty_psus(np.random.default_rng(0))
    frame["g"] = np.where(frame.index == 0, "alone", np.where(frame.y > 0, "high", "low"))
    imputed = as_is(frame, **CLUSTERS)
    with pytest.warns(dfi.ImputationWarning, match="one sampled unit"):
        assert imputed.proportion("f", by="g").test(equal=True).p_value > 0.05
    with pytest.warns(dfi.ImputationWarning, match="one sampled unit"):
        by_psu = imputed.proportion("f", by="psu")
    with pytest.raises(dfi.DataError, match="one PSU each"):
        by_psu.test(equal=True)
    with pytest.raises(dfi.DataError, match="two levels and two domains"):
        imputed.proportion("f", by="g", where="y > 0 and psu > 0").test(equal=True)


def test_the_table_test_counts_the_variance_between_imputations():
    """Half of `a` is drawn, in each frame with its own shares for each domain."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(400) % 2, "w": 1.0})
    seen = rng.random(400) < 0.5
    frames = [
        frame.assign(a=np.where(frame.index < 200, seen, rng.random(400) < shares[frame.g]))
        for shares in rng.uniform(0.35, 0.65, (20, 2))
    ]
    for design in ({}, {"weights": "w"}):
        imputed = dfi.MultiplyImputed.from_frames(frames, **design)
        table = imputed.proportion("a", by="g").test(equal=True)
        wald = imputed.regress("a ~ g").test("g")
        assert table.riv > 1
        assert (table.statistic, table.riv) == pytest.approx((wald.statistic, wald.riv), rel=0.03)
