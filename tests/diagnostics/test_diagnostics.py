import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import df_impute as dfi
from df_impute._arrays.columns import Column, Kind
from df_impute._diagnostics.distribution_tests import compare
from df_impute._imputation.chain.convergence import unmixed
from df_impute._imputation.run import Draws, Run
from df_impute._numerics.chain_mixing import r_hat


def table(imputed):
    return imputed.diagnostics().to_frame().set_index("column")


def hot_deck(task):
    return lambda which: task.rng.choice(task.y, size=len(which))


def test_counts_and_tests_agree_with_the_completed_frames(household, imputed):
    found, data = table(imputed), household.data
    filled = [frame.pay[data.pay.isna()].dropna() for frame in imputed]
    assert found.observed["pay"] == data.pay.count()
    assert found.imputed["pay"] == np.mean([len(values) for values in filled])
    gaps = [stats.ks_2samp(data.pay.dropna(), values).statistic for values in filled]
    assert found.statistic["pay"] == pytest.approx(np.median(gaps))
    tests = [
        stats.chi2_contingency(pd.crosstab(frame.health, data.health.isna())) for frame in imputed
    ]
    assert found.statistic["health"] == pytest.approx(np.median([x.statistic for x in tests]))
    assert found.p_value["health"] == pytest.approx(np.median([x.pvalue for x in tests]))
    shares = data.health.value_counts(normalize=True, sort=False)
    fits = [stats.chisquare(d.health.value_counts(sort=False), shares * len(d)) for d in imputed]
    assert found.p_completed["health"] == pytest.approx(np.median([x.pvalue for x in fits]))
    assert found.method[["pay", "bmi", "person"]].tolist() == ["auto", "derived", ""]
    assert "pay" not in found.predictors["employed"]
    assert "an id" in found.note["person"]
    assert not found.unfilled.any()


def test_r_hat_comes_from_the_means_of_the_drawn_cells(household, imputed):
    holes = household.data.weight.isna()
    runs = [imputed]  # sweeps 5 to 12, the last eight
    for _ in range(7):
        runs.append(runs[-1].resume(1))
    means = np.array([[frame.weight[holes].mean() for frame in run] for run in runs]).T
    assert table(runs[-1]).r_hat["weight"] == pytest.approx(r_hat(means))


def test_kolmogorov_smirnov_against_scipy():
    a, b = np.random.default_rng(0).normal([[0], [0.1]], size=(2, 2000))
    assert compare(a, b, False).p_value == pytest.approx(stats.ks_2samp(a, b).pvalue, rel=0.05)
    before_and_after = stats.ks_2samp(a, np.append(a, b)).statistic
    assert compare(a, b, False).p_completed == pytest.approx(
        stats.kstwobign.sf(before_and_after * np.sqrt(4000))
    )


def test_rare_levels_do_not_inflate_the_chi_squared_test():
    rng = np.random.default_rng(0)
    draws = [np.minimum(rng.zipf(1.5, 540), 300.0) for _ in range(400)]
    assert np.mean([compare(x[:500], x[500:], True).p_value < 0.05 for x in draws]) < 0.08


def test_the_propensity_tells_selective_nonresponse_from_a_bad_method():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000)
    y = x + rng.normal(size=4000)
    frame = pd.DataFrame({"x": x, "y": y, "high": np.where(x > rng.normal(size=4000), "a", "b")})
    frame.loc[x + rng.logistic(size=4000) > 1, "y"] = None
    frame.loc[x + rng.logistic(size=4000) > 1, "high"] = None
    good, bad = (frame.mi.impute(m=3, seed=1, method=method) for method in ("auto", hot_deck))
    assert (table(good).p_value < 1e-6).all()
    assert (table(good).adjusted_p_value > 0.05).all()
    assert (table(bad).p_value > 0.01).all()
    assert (table(bad).adjusted_p_value < 1e-6).all()
    assert "does not explain" in repr(bad.diagnostics())
    assert "does not explain" not in repr(good.diagnostics())


def test_fallbacks_and_unfilled_cells_are_counted():
    frame = pd.DataFrame({"y": [*range(50), None, None], "band": [None] * 50 + ["top"] * 2})
    survey = frame.assign(x=[None, *range(51)]).mi.declare(
        brackets={"y": dfi.Brackets("band", {"top": (100, None)})}
    )
    found = table(survey.impute(m=2, seed=1, columns="y"))
    assert (found.fallbacks["y"], found.unfilled["y"], found.unfilled["x"]) == (2, 0, 1)


def test_agency_frames_get_the_same_comparisons(household, imputed):
    supplied = dfi.MultiplyImputed.from_frames(imputed, household.schema, original=household.data)
    ours, theirs = table(imputed), table(supplied)
    for column in ("observed", "imputed", "p_value"):
        assert theirs[column]["pay"] == pytest.approx(ours[column]["pay"])
    assert (theirs.method["pay"], theirs.predictors["pay"]) == ("supplied", "")
    assert "came with 3 imputations" in supplied.report().methods
    with pytest.raises(dfi.DataError, match="before any pipe"):
        imputed.pipe(lambda frame: frame).diagnostics()


@pytest.mark.parametrize(
    "columns", [{"x": [1, 2]}, {"x": [1, None]}, {"x": ["a", None, "a"], "y": [None, 2, 3]}]
)
def test_tiny_frames(columns, flavour):
    frame = flavour(pd.DataFrame(columns))
    imputed = frame.mi.impute(m=1, seed=1)
    assert type(imputed.diagnostics().to_frame()) is type(frame)
    assert "Diagnostics" in repr(imputed.diagnostics())
    assert "1 frame of" in imputed._repr_html_()


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "joint_normal"}, {"method": "cart"}, {"analysis": "weight ~ height * age"}],
)
def test_resuming_equals_one_longer_run(household, options):
    def run(sweeps):
        return household.impute(m=2, seed=3, iterations=sweeps, **options)

    short = run(2)
    before, resumed, longer = short.to_long(), short.resume(1).resume(2), run(5)
    assert_frame_equal(resumed.to_long(), longer.to_long(), check_exact=True)
    assert_frame_equal(table(resumed), table(longer))
    assert_frame_equal(short.to_long(), before)


def test_resuming_a_panel_and_a_single_pass():
    rng = np.random.default_rng(0)
    panel = pd.DataFrame({"person": np.arange(300) // 3, "wave": np.arange(300) % 3})
    panel[["x", "y"]] = np.where(rng.random((300, 2)) < 0.2, np.nan, rng.normal(size=(300, 2)))
    for survey in (panel.mi.declare(panel=("person", "wave")), panel[["wave", "x"]].mi):
        resumed = survey.impute(m=2, seed=1, iterations=2).resume(2)
        assert resumed.to_long().equals(survey.impute(m=2, seed=1, iterations=4).to_long())


def test_the_first_imputations_keep_their_record(household, imputed):
    assert_frame_equal(table(imputed[:2]), table(household.impute(m=2, seed=1, iterations=5)))


def test_slow_chains_warn_and_can_be_continued():
    def sluggish(task):
        """Follows the other column closely, while both creep toward 5."""
        other = task.features.binnings[1 - task.target.feature]
        now = other.centre + other.scale * task.features.numbers[1 - task.target.feature]
        centres = 5 + 0.9 * (now[task.recipients] - 5)
        return lambda which: centres[which] + task.rng.normal(0, 0.3, len(which))

    values = np.random.default_rng(0).normal(size=(400, 2))
    values[:200] = np.nan
    values[-1] = 8  # models see a draw only within the observed range, which must reach past 5
    frame = pd.DataFrame(values, columns=["x", "y"])
    with pytest.warns(dfi.ImputationWarning, match=r"not mixed for 'x', 'y'.*resume"):
        imputed = frame.mi.impute(m=5, seed=1, method=sluggish)
    assert imputed.diagnostics().unmixed == ["x", "y"]
    assert "Not mixed" in repr(imputed)
    assert (table(imputed).r_hat > 1.5).all()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert table(imputed.resume(50)).mixed.all()


def test_a_correlation_that_is_still_building_up_is_found():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    frame = pd.DataFrame({"x": x, "y": 0.9 * x + 0.44 * rng.normal(size=2000)})
    frame.loc[20:1009, "x"] = frame.loc[1010:, "y"] = None
    with pytest.warns(dfi.ImputationWarning, match="not mixed"):
        imputed = frame.mi.impute(m=15, seed=1, method="linear", iterations=10)
    ends = [line.get_ydata()[-1] for line in imputed.plot.traces("x").axes[2].lines]
    # The trace sees the draws as the models do: within the observed range.
    seen = [d.clip(frame.min(), frame.max(), axis=1) for d in imputed]
    assert ends == pytest.approx([d.x.corr(d.y) ** 2 for d in seen], abs=1e-4)


def simulated(rng, m, sweeps, columns, correlation):
    traces = rng.normal(size=(sweeps, m, columns, 3))
    for sweep in range(1, sweeps):
        traces[sweep] = (
            correlation * traces[sweep - 1] + (1 - correlation**2) ** 0.5 * traces[sweep]
        )
    names = tuple(map(str, range(columns)))
    chains = [Draws({}, {}, dict(zip(names, x, strict=True))) for x in traces.transpose(1, 2, 0, 3)]
    column = Column("x", Kind.CONTINUOUS, np.arange(100.0), np.zeros(100, dtype=bool))
    table = dict.fromkeys(names, column)
    run = Run(table, dict.fromkeys(names, np.arange(100)), chains, {}, {}, {}, {}, sweeps)
    return replace(run, iterated=names)


@pytest.mark.parametrize(("m", "sweeps"), [(2, 5), (2, 10), (5, 5), (15, 10)])
def test_good_chains_of_200_columns_almost_never_warn(m, sweeps):
    rng = np.random.default_rng(0)
    assert sum(bool(unmixed(simulated(rng, m, sweeps, 200, 0.4))) for _ in range(100)) <= 2


def test_frozen_chains_are_found():
    assert len(unmixed(simulated(np.random.default_rng(0), 5, 10, 20, 0.999))) == 20
