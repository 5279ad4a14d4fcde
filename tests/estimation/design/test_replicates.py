"""Weights as agencies publish them. Agreement with R's survey is in test_against_r.py."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize
from scipy.linalg import hadamard
from statsmodels.miscmodels.ordinal_model import OrderedModel

import df_impute as dfi
from df_impute._frames.encoding import encode

from_frames = dfi.MultiplyImputed.from_frames
pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")

NAMES = [f"r{i}" for i in range(16)]
ROW = np.arange(240)
SIGNS = hadamard(16)[:, 1:].T
SDR = 1 + (SIGNS[ROW % 15] - SIGNS[(ROW + 1) % 15]) / 2**1.5
FAY = 1 + SIGNS[ROW // 2 % 15] * np.where(ROW % 2, 0.5, -0.5)[:, None]
BOOTSTRAP = np.random.default_rng(0).poisson(size=(240, 16)).astype(float)


def holding(frame, values):
    return frame.join(pd.DataFrame(values, columns=NAMES))


def weighted(frame, factors):
    return holding(frame, factors * frame[["w"]].to_numpy())


def design(kind="sdr", **options):
    return {"weights": "w", "replicates": dfi.Replicates(NAMES, kind, **options)}


def as_is(frame, kind="sdr", **options):
    return from_frames([frame, frame], **design(kind, **options))


def same(first, second):
    np.testing.assert_allclose(first.pooled.estimate, second.pooled.estimate, rtol=1e-9)
    np.testing.assert_allclose(
        first.pooled.std_error, second.pooled.std_error, rtol=1e-9, atol=1e-12
    )


@pytest.fixture
def frame(frames):
    return frames[0]


@pytest.fixture
def signed(frame):
    return weighted(frame, np.where((SDR < 1) & (ROW % 9 == 0)[:, None], -0.3, SDR))


def test_factors_serve_every_route_once_declared(frame, convert, tmp_path):
    frame = frame.assign(y=frame.y.mask(ROW % 5 == 0))[["w", "x", "y"]]
    whole = convert(weighted(frame, SDR)).mi.declare(**design())
    factored = convert(holding(frame, SDR)).mi.declare(**design(factors=True))
    options = {"model": "linear", "variance": "replicates", "seed": 1, "n_jobs": 1}
    same(whole.adjusted_mean("y", **options), factored.adjusted_mean("y", **options))

    factored.impute(m=2, seed=1, method="linear").save(tmp_path / "factors.dfi")
    loaded = dfi.load(tmp_path / "factors.dfi", library="pandas")
    expected = whole.impute(m=2, seed=1, method="linear").total("y", where="x > 0")
    same(loaded.pipe(lambda d: d[d.x > 0]).total("y"), expected)


@pytest.mark.parametrize("mean_weight", [1, 1.1, 0.01, 2000])
def test_undeclared_factors_are_refused_on_any_scale(frame, convert, mean_weight):
    frame["w"] *= mean_weight / frame.w.mean()
    with pytest.raises(dfi.DataError, match="pass factors=True"):
        convert(holding(frame, SDR)).mi.declare(**design())
    with pytest.raises(dfi.DataError, match="drop factors=True"):
        convert(weighted(frame, SDR)).mi.declare(**design(factors=True))


@pytest.mark.parametrize("times", [0.01, 0.2, 0.5, 2, 100])
def test_a_main_weight_on_another_scale_is_refused(frame, times):
    frame = weighted(frame, FAY)
    message = r"add up to [\d.]+ times the main weight 'w'"
    with pytest.raises(dfi.DataError, match=message):
        frame.assign(w=frame.w * times).mi.declare(**design("fay", rho=0.5))
    piped = as_is(frame, "fay", rho=0.5).pipe(lambda d: d.assign(w=d.w * times))
    with pytest.raises(dfi.DataError, match=message):
        piped.total("y")


def test_a_slight_difference_of_scale_stops_only_totals(frame):
    frame = weighted(frame, SDR)
    off = as_is(frame.assign(w=frame.w * 1.2))
    same(off.mean("y"), as_is(frame).mean("y"))
    with pytest.raises(dfi.DataError, match=r"add up to 0\.8333 times"):
        off.total("y")


def test_replicates_merged_to_the_wrong_rows_are_refused(frame):
    frame = weighted(frame, SDR)
    with pytest.raises(dfi.DataError, match="do not rise and fall"):
        as_is(frame.assign(w=np.random.default_rng(0).permutation(frame.w)))


@pytest.mark.parametrize("rows", [1, 2, 3, 10, 40])
def test_no_small_domain_is_taken_for_another_scale(frame, rows):
    imputed = as_is(weighted(frame, BOOTSTRAP), "bootstrap", mse=True)
    for first in range(0, 200, 20):
        piped = imputed.pipe(lambda d, first=first: d[first : first + rows])
        same(piped.total("y"), imputed.total("y", where=f"{first} <= row < {first + rows}"))


def test_a_domain_that_the_replicates_treat_as_one_gets_no_false_zero(frame):
    factors = FAY[ROW // 10]
    factors[230:] = 1
    imputed = as_is(weighted(frame, factors).round(4), "fay", rho=0.5)
    with pytest.warns(dfi.ImputationWarning, match="one sampled unit"):
        assert np.isnan(imputed.mean("y", where="row < 10").pooled.std_error)
    with pytest.raises(dfi.DataError, match="one PSU"):
        imputed.regress("y ~ x", where="row < 10")
    assert imputed.mean("y", where="row < 11").pooled.std_error > 0.01
    assert imputed.mean("y", where="row >= 230").pooled.std_error == pytest.approx(0)


def test_replicates_of_another_kind_are_pointed_out(frame):
    with pytest.warns(dfi.ImputationWarning, match=r'0\.5 times as much as those of kind="brr"'):
        as_is(weighted(frame, FAY), "brr")
    as_is(weighted(frame, FAY), "brr", scale=1 / 16)


def test_blanks_in_place_of_all_zeros_are_zeros(frame, convert):
    blank = as_is(convert(weighted(frame, np.where(BOOTSTRAP, BOOTSTRAP, np.nan))), "bootstrap")
    same(blank.total("y"), as_is(weighted(frame, BOOTSTRAP), "bootstrap").total("y"))
    assert f"count as 0: {(BOOTSTRAP == 0).sum():,} of them" in repr(blank.total("y"))


def test_rows_without_a_main_weight_need_no_replicates(frame):
    frame = weighted(frame, SDR)
    expected = as_is(frame).regress("y ~ x", where="row >= 20")
    frame.loc[:19, "w"] = 0
    frame.loc[:9, NAMES] = np.nan
    frame.loc[10:14, NAMES] = -9
    same(as_is(frame).regress("y ~ x"), expected)


@pytest.mark.parametrize(
    ("kind", "factors", "cells", "value", "message"),
    [
        ("sdr", SDR, (7, 3), np.nan, "'r3' is blank in rows 7. .* leave no row out"),
        ("bootstrap", BOOTSTRAP, (7, 3), np.nan, "'r3' is blank in rows 7. Other rows"),
        ("bootstrap", SDR, (ROW, 3), np.nan, "'r3' is blank .* the whole sample"),
        ("bootstrap", BOOTSTRAP, 7, np.nan, "Rows 7 have a weight"),
        ("sdr", SDR, 7, -9, "Rows 7 have a weight"),
    ],
)
def test_lost_replicate_weights_are_refused(frame, kind, factors, cells, value, message):
    factors = factors.copy()
    factors[cells] = value
    with pytest.raises(dfi.DataError, match=message):
        as_is(weighted(frame, factors), kind)


def scores_of(family, d):
    """statsmodels' scores of each row, as a function of its parameters, and a start for these."""
    x = sm.add_constant(d[["x"]].to_numpy())
    if family == "gaussian":
        return lambda b: x * (d.y.to_numpy() - x @ b)[:, None], np.zeros(2)
    if family == "ordered_logit":
        model = OrderedModel(d.grade.to_numpy(), x[:, 1:], distr="logit")
    else:
        kind, outcome = {
            "logit": (sm.Logit, d.event),
            "probit": (sm.Probit, d.event),
            "poisson": (sm.Poisson, d["count"]),
            "negative_binomial": (sm.NegativeBinomial, d["count"]),
            "multinomial": (sm.MNLogit, d.grade),
        }[family]
        model = kind(outcome.to_numpy(), x)
    return model.score_obs, model.fit(disp=0).params.ravel(order="F")


@pytest.mark.parametrize(
    ("family", "outcome"),
    [
        ("gaussian", "y"),
        ("logit", "event"),
        ("probit", "event"),
        ("poisson", "count"),
        ("negative_binomial", "count"),
        ("ordered_logit", "grade"),
        ("multinomial", "grade"),
    ],
)
def test_negative_weights_enter_the_estimating_equations(signed, family, outcome):
    scores, start = scores_of(family, signed)

    def slope(name):
        root = optimize.root(lambda b: signed[name].to_numpy() @ scores(b), start, tol=1e-9).x
        return root[0 if family == "ordered_logit" else 1]

    deviations = np.array([slope(name) for name in NAMES]) - slope("w")
    table = as_is(signed).regress(f"{outcome} ~ x", family).to_frame()
    ours = table[table.term.str.endswith("x")].std_error.iloc[0]
    assert ours == pytest.approx(np.sqrt(4 / 16 * deviations @ deviations), rel=1e-5)


def test_a_replicate_that_negative_weights_dominate_is_left_out(signed):
    imputed = as_is(signed.assign(rare=np.isin(ROW, [9, 54])))
    with (
        pytest.warns(dfi.ImputationWarning, match="two or three rows"),
        pytest.warns(dfi.ImputationWarning, match="other replicates"),
    ):
        result = imputed.regress("y ~ rare").pooled
    kept = [name for name in NAMES if signed[name][9] > 0]
    rest = signed.drop([9, 54])
    means = np.array([np.average(rest.y, weights=rest[name]) for name in kept])
    assert result.std_error[0] ** 2 == pytest.approx(4 * np.mean((means - result.estimate[0]) ** 2))


def test_negative_weights_count_in_an_adjusted_mean(signed):
    signed = signed[["w", "x", "y", *NAMES]].assign(small=np.isin(ROW, [9, 10, 54, 99]))
    expected = as_is(signed).mean("y", by="small")
    survey = signed.mi.declare(**design())
    same(survey.adjusted_mean("y", method="observed", by="small", variance="replicates"), expected)

    holed = survey.pipe(lambda d: d.assign(y=d.y.mask(ROW % 4 == 1)))
    refitted, linearised = (
        holed.adjusted_mean("y", model="cart", variance=variance, seed=1).pooled.std_error
        for variance in ("replicates", "influence")
    )
    assert refitted == pytest.approx(linearised, rel=0.5)


@pytest.fixture
def implicates(frames):
    """Each is calibrated to its own imputed areas, and one row counts in only one of them."""
    factors = [np.where(each.area == "north", 1.2, 0.8) for each in frames]
    factors[1][0] = 0
    return [each.assign(w=each.w * factor) for each, factor in zip(frames, factors, strict=True)]


def test_each_implicate_keeps_its_own_weights(frames, implicates, convert, tmp_path):
    original = frames[0].where(np.all([each == frames[0] for each in frames], axis=0))
    totals = [each.w @ each.y for each in implicates]
    imputed = from_frames(map(convert, implicates), original=convert(original), weights="w")
    imputed.save(tmp_path / "own.dfi")
    for route in [
        imputed,
        dfi.load(tmp_path / "own.dfi"),
        imputed.pipe(lambda d: d[::-1]),
        dfi.MultiplyImputed.from_long(imputed.to_long(original=True, row="line"), weights="w"),
    ]:
        assert route.total("y").pooled.draws[:, 0] == pytest.approx(totals)
        assert "Each imputation has its own weights in 'w'" in repr(route.total("y"))
    # mice would put the original's weights into every imputation.
    assert np.isnan(imputed.to_long("mice")["w"].to_numpy()[:240]).all()


def test_frames_share_what_their_designs_have_in_common(frames, implicates):
    def designs(frames, **declared):
        imputed = from_frames(frames, **declared)
        names = imputed._sample.columns
        return list(
            imputed._sample.designs(encode(f, imputed._declarations, names) for f in frames)
        )

    first, second, *_ = designs(implicates, weights="w", strata="stratum", psu="psu")
    assert first.stages is second.stages
    assert (first.weights != second.weights).any()
    blank = [weighted(each, np.where(BOOTSTRAP, BOOTSTRAP, np.nan)) for each in frames]
    first, second, *_ = designs(blank, **design("bootstrap"))
    assert first is second
