"""Calibration by every route: margins, errors, the frames that users see, pipe, and files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimation.reference.analysis_cases import declarations, frozen_data
from estimation.reference.calibration_cases import AREAS, KINDS, TOTALS

import df_impute as dfi

LONG = frozen_data()
FRAME = LONG[LONG.imputation == 1].reset_index(drop=True)
PLAIN = FRAME[["row", "w", "z", "x", "y", "area", "kind", "event", "stratum", "psu"]]
CLUSTERED = {"weights": "w", "strata": "stratum", "psu": "psu"}


def same(first, second, rtol=1e-9):
    np.testing.assert_allclose(first.pooled.estimate, second.pooled.estimate, rtol=rtol)
    np.testing.assert_allclose(first.pooled.std_error, second.pooled.std_error, rtol=rtol)


def counts(frame, column, weights="w"):
    return pd.Series(np.array(frame[weights])).groupby(np.array(frame[column])).sum().to_dict()


def keep_positive_x(frame):
    if isinstance(frame, pl.DataFrame):
        return frame.filter(pl.col("x") > 0).sort("y")
    return frame[frame.x > 0].sort_values("y")


@pytest.fixture(scope="module")
def holed():
    frame = PLAIN.assign(kind=PLAIN.kind.mask(PLAIN.row % 7 == 0))
    return frame.assign(y=frame.y.mask(frame.row % 5 == 0)).mi.declare(ids="row", **CLUSTERED)


@pytest.fixture(scope="module")
def drawn(holed):
    return holed.impute(m=3, seed=1, n_jobs=1)


# The variance


@pytest.mark.parametrize("design", ["lonely", "two_stage", "stratified"])
def test_variance_is_that_of_the_residuals(design):
    survey = FRAME.mi.declare(**{"weights": "w"} | declarations(design, FRAME.columns))
    calibrated = survey.calibrate(TOTALS)
    x = pd.get_dummies(FRAME[["kind", "area", "z"]]).to_numpy(float)
    root = np.sqrt(FRAME.w.to_numpy())
    inside = (FRAME.y * (FRAME.x > 0)).to_numpy()
    slopes = np.linalg.lstsq(x * root[:, None], inside * root)[0]
    fixed = dfi.Survey(calibrated.data.assign(residual=inside - x @ slopes), survey.schema)
    ours = calibrated.total("y", where="x > 0").pooled.std_error
    assert ours == pytest.approx(fixed.total("residual").pooled.std_error, rel=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("design", ["clustered", "fay"])
def test_the_margins_themselves_do_not_vary(design):
    survey = FRAME.mi.declare(**declarations(design, FRAME.columns)).calibrate(TOTALS)
    totals = survey.total(["kind", "z"]).to_frame()
    assert totals.estimate.tolist() == pytest.approx([1900, 1700, 2000, 300])
    assert (totals.std_error == 0).all()
    shares = survey.proportion("kind").to_frame()
    assert (shares.conf_high - shares.conf_low < 1e-8).all()


def test_many_domains_get_the_variances_that_few_do():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": np.arange(4400) % 1100, "y": rng.integers(2, size=4400)})
    frame["sex"] = rng.choice(["f", "m"], 4400)
    survey = frame.mi.calibrate({"sex": {"f": 5e4, "m": 7e4}})
    for estimator in (survey.total, survey.proportion):
        some = estimator("y", by="g", where="g < 5").to_frame()
        every = estimator("y", by="g").to_frame()
        np.testing.assert_allclose(every[every.g < 5].std_error, some.std_error, atol=1e-7)


def test_made_replicates_are_calibrated_too():
    calibrated = PLAIN.mi.declare(**CLUSTERED).calibrate(TOTALS, bounds=(0.3, 2))
    design = calibrated._sample.design(calibrated._as_given.table(0, calibrated._sample.columns))
    factors = np.random.default_rng(0).poisson(1, (20, len(PLAIN)))
    weights = design.recalibrated(design.uncalibrated.weights * factors)
    np.testing.assert_allclose(weights @ PLAIN.z, 300)
    np.testing.assert_allclose(weights @ (PLAIN.kind == "b"), 1700)


# Kinds of margin


def test_bounds_hold():
    for method in ("raking", "linear"):
        data = PLAIN.mi.declare(weights="w").calibrate(TOTALS, method, bounds=(0.75, None)).data
        assert (data.w / PLAIN.w).min() >= 0.75 - 1e-12
        assert counts(data, "kind") == pytest.approx(KINDS)


def test_without_weights_rows_start_equal(flavour):
    survey = flavour(PLAIN.drop(columns="w")).mi.calibrate({"area": AREAS}, bounds=(0.5, 2))
    assert counts(survey.data, "area", "calibrated_weight") == pytest.approx(AREAS)
    same(
        survey.mean("y"),
        PLAIN.assign(w=2.0).mi.declare(weights="w").calibrate({"area": AREAS}).mean("y"),
    )
    assert "Unweighted" not in repr(survey.mean("y"))
    same(survey.pipe(keep_positive_x).mean("y"), survey.mean("y", where="x > 0"))


def test_codes_go_by_number_or_by_label():
    survey = PLAIN.mi.declare(weights="w", labels={"event": {0: "no", 1: "yes"}})
    by_label = survey.calibrate({"event": {"no": 3000, "yes": 2000}})
    assert counts(by_label.data, "event") == pytest.approx({0: 3000, 1: 2000})
    same(by_label.mean("y"), survey.calibrate({"event": pd.Series([3000, 2000])}).mean("y"))


def test_rows_that_were_not_asked_count_in_no_level():
    north = PLAIN.area == "north"
    frame = PLAIN.assign(kind=PLAIN.kind.where(north), y=PLAIN.y.where(north))
    survey = frame.mi.declare(weights="w", filters={("kind", "y"): "area == 'north'"})
    kinds = {"a": 1000, "b": 900, "c": 1100}
    data = survey.calibrate({"area": AREAS, "kind": kinds, "y": 9500}).data
    assert counts(data[north], "kind") == pytest.approx(kinds)
    assert (data.w * data.y).sum() == pytest.approx(9500)
    with pytest.raises(dfi.DataError, match=r"'kind'.*follows from the margins 'area', 'kind'"):
        survey.calibrate({"area": AREAS, "kind": KINDS})


def test_nonresponse_weights_can_be_the_start(holed):
    adjusted = holed.adjusted_mean("y", model="cart", predictors=["x", "z"], seed=1, n_jobs=1)
    survey = holed.pipe(lambda d: d.assign(w=adjusted.weights)).calibrate({"area": AREAS})
    assert counts(survey.data.dropna(subset="y"), "area") == pytest.approx(AREAS)
    assert np.isfinite(survey.mean("y").pooled.std_error).all()


@pytest.mark.parametrize("variance", ["influence", "bootstrap"])
def test_adjusted_mean_knows_of_calibration(variance):
    frame = PLAIN.assign(copy=PLAIN.z.mask(PLAIN.row == 3))
    survey = frame.mi.declare(**CLUSTERED)
    options = {"method": "observed", "variance": variance, "seed": 1, "n_jobs": 1}
    plain, calibrated = (
        each.adjusted_mean("copy", **options).to_frame().std_error.item()
        for each in (survey, survey.calibrate(TOTALS))
    )
    assert calibrated < plain / 3


@pytest.mark.parametrize(
    ("totals", "options", "message"),
    [
        ({"kind": {"a": 1, "b": 2, "C ": 3, "d": 4}}, {}, "'kind' has no level 'd'"),
        ({"kind": {"a": 1000, "b": 2000}}, {}, "'kind' has no count for 'c'"),
        ({"kind": KINDS | {"c": 0}}, {}, "'kind' has a count of 0 for 'c'"),
        ({"event": {0: 900, 1: 900, 2: 900}}, {}, "'event' cannot be met: no row .* has 2"),
        ({"kind": KINDS, "area": {"north": 3000, "south": 2601}}, {}, "5,600, but 'area' to 5,601"),
        ({"area": {"north": 0.5, "south": 0.5}}, {}, "'area' adds up to 1, .* shares"),
        ({"area": {"north": 48, "south": 52}}, {}, "'area' adds up to 100"),
        ({"area": AREAS, "kind": KINDS}, {"bounds": (0.9, 1.1)}, "'(area|kind)'.* Widen bounds"),
        ({"area": AREAS, "y": 1e6}, {}, "'y' cannot be met together with 'area'"),
        ({"area": AREAS, "y": 5e4}, {"method": "linear"}, "'area', 'y' gives .* negative"),
        ({"z": 300, "twice": 500}, {}, "follows from the margins 'z', 'twice', which make it 600"),
        ({"kind": 300}, {}, "'kind' holds labels"),
        ({"knid": KINDS}, {}, "Did you mean 'kind'"),
        ({"kind": KINDS}, {"method": "rake"}, "Did you mean 'raking'"),
        ({"kind": KINDS}, {"bounds": (5, 40)}, "ratio of each new weight"),
        ({"kind": KINDS | {"a": -1}}, {}, "'kind': the count .* is negative"),
        ({("kind", "area"): KINDS}, {}, "'kind' x 'area'.* one level for each"),
        ({}, {}, "Give the totals as a dict"),
    ],
)
def test_a_margin_that_cannot_be_met_is_named(totals, options, message):
    survey = PLAIN.assign(twice=2 * PLAIN.z).mi.declare(weights="w")
    with pytest.raises((dfi.DataError, dfi.SchemaError), match=message):
        survey.calibrate(totals, **options)


def test_a_replicate_that_loses_a_level_is_named():
    frame = FRAME.assign(kind=np.where(FRAME.row < 10, "rare", "common"))
    survey = frame.mi.declare(**declarations("jackknife", FRAME.columns))
    with pytest.raises(dfi.DataError, match=r"'jack0'.* 'rare' in 'kind'"):
        survey.calibrate({"kind": {"rare": 200, "common": 5000}})


def test_calibrating_again_replaces_the_totals():
    survey = PLAIN.mi.declare(**CLUSTERED)
    first = survey.calibrate({"area": AREAS})
    same(first.calibrate(TOTALS).mean("y"), survey.calibrate(TOTALS).mean("y"))
    with pytest.warns(dfi.ImputationWarning, match="'area' are no longer met"):
        second = first.calibrate({"kind": KINDS})
    assert repr(second.mean("y")).count("calibrated") == 1


# Margins with holes


def test_each_frame_is_calibrated(holed, drawn):
    before = holed.calibrate(TOTALS).impute(m=3, seed=1, n_jobs=1)
    after = drawn.calibrate(TOTALS)
    same(before.mean("y"), after.mean("y"))
    assert not np.allclose(after[0].w, after[1].w)
    for frame in [*after, *after.shift("y", 1), *after[1:], *after.resume(1, n_jobs=1)]:
        assert counts(frame, "kind") == pytest.approx(KINDS)
    assert after.to_long().w.sum() == pytest.approx(3 * 5600)
    assert after.to_long("stata").w.sum() == pytest.approx(3 * 5600)
    assert drawn[0].w.equals(PLAIN.w)


def test_holes_in_a_margin_wait_for_imputation(holed):
    survey = holed.calibrate(TOTALS)
    with pytest.raises(dfi.DataError, match="'kind' has missing values"):
        survey.mean("x")
    with pytest.warns(dfi.ImputationWarning, match="uncalibrated weights"):
        _ = survey.data
    with pytest.raises(dfi.DataError, match="Impute first, or use where="):
        survey.pipe(keep_positive_x)
    with pytest.raises(dfi.DataError, match="no count for 'c'"):
        holed.calibrate({"kind": {"a": 3000, "b": 2000}})
    assert survey.missingness().mcar_test.df


def test_complete_cases_are_calibrated_without_the_holes_in_margins(holed):
    known = holed.pipe(lambda d: d.dropna(subset="kind")).calibrate(TOTALS)
    result = holed.calibrate(TOTALS).complete_cases().mean("y")
    same(result, known.complete_cases().mean("y"))
    assert "kind (35)" in repr(result)
    same(known.complete_cases().mean("y"), known.pipe(lambda d: d.dropna()).mean("y"))


def test_pool_gets_the_new_weights(drawn):
    calibrated = drawn.calibrate(TOTALS)
    pooled = calibrated.pool(lambda d: (np.average(d.y, weights=d.w), 1.0))
    assert pooled.pooled.estimate == pytest.approx(calibrated.mean("y").pooled.estimate)
    assert "calibrated" in repr(pooled)


# pipe and files


@pytest.mark.parametrize("design", ["weighted", "clustered", "two_stage", "fay", "factors"])
def test_rows_that_pipe_drops_make_a_domain(design, convert):
    declared = {"weights": "w"} | declarations(design, FRAME.columns)
    survey = convert(FRAME).mi.declare(**declared).calibrate({"kind": KINDS, "area": AREAS})
    kept = survey.pipe(keep_positive_x)
    same(kept.total("y"), survey.total("y", where="x > 0"))
    same(kept.regress("y ~ z"), survey.regress("y ~ z", where="x > 0"))
    np.testing.assert_allclose(kept.data["w"], keep_positive_x(survey.data)["w"])
    with pytest.raises(dfi.DataError, match="before calibrating"):
        kept.declare(group="person")


def test_shown_replicates_give_the_same_variance_elsewhere():
    for design in ("fay", "factors"):
        survey = FRAME.mi.declare(**declarations(design, FRAME.columns))
        calibrated = survey.calibrate(TOTALS)
        same(dfi.Survey(calibrated.data, survey.schema).mean("y"), calibrated.mean("y"))


def test_pipe_may_not_change_calibrated_weights(drawn):
    calibrated = drawn.calibrate(TOTALS)
    same(calibrated.pipe(lambda d: d.assign(v=d.y)).mean("v"), calibrated.mean("y"))
    for change in (lambda d: d.assign(w=d.w.clip(upper=30)), lambda d: pd.concat([d, d])):
        with pytest.raises(dfi.DataError, match="before calibrating"):
            calibrated.pipe(change)


def test_calibration_survives_saving(drawn, tmp_path):
    calibrated = drawn.calibrate(TOTALS, bounds=(0.2, 4))
    assert dfi.Schema.from_json(calibrated.schema.to_json()) == calibrated.schema
    kept = calibrated.pipe(lambda d: d[d.y > 3])
    same(kept.mean("x"), calibrated.mean("x", where="y > 3"))
    same(kept[1:].mean("x"), calibrated[1:].mean("x", where="y > 3"))
    for each in (calibrated, calibrated.shift("y", 1), calibrated[:2], kept, kept[1:]):
        each.save(tmp_path / "survey.dfi")
        for library in ("pandas", "polars"):
            same(dfi.load(tmp_path / "survey.dfi", library=library).total("y"), each.total("y"))


def test_from_frames_takes_the_declaration(drawn):
    calibration = dfi.Calibration(TOTALS)
    given = dfi.MultiplyImputed.from_frames(drawn, drawn.schema, calibration=calibration)
    same(given.mean("y"), drawn.calibrate(TOTALS).mean("y"))
    bare = dfi.MultiplyImputed.from_frames(drawn, calibration=calibration)
    assert bare.total("area").pooled.estimate == pytest.approx([3000, 2600])
