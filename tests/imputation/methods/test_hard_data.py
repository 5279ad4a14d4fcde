"""Data that has broken other libraries' imputation models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeRegressor

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")

MAIN = ["auto", "cart", "pmm"]
OURS = [*MAIN, "bootstrap_pmm", "parametric", "joint_normal"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def drawn(imputed, name, holes):
    return np.array([frame[name].to_numpy()[holes] for frame in imputed])


@pytest.mark.parametrize("method", MAIN)
@pytest.mark.parametrize("sort", [False, True])
def test_tied_recipients_get_many_donors_whatever_the_row_order(method, sort, rng):
    frame = pd.DataFrame({"x": rng.random(3000) < 0.5, "y": rng.normal(size=3000)})
    frame["y"] = (frame.y + frame.x).mask(rng.random(3000) < 0.3)
    frame = frame.sort_values("y") if sort else frame
    holes = frame.y.isna().to_numpy()
    values = drawn(frame.mi.impute(m=10, seed=1, method=method), "y", holes)
    assert min(len(np.unique(row)) for row in values) > 400
    expected = frame.groupby("x").y.transform("mean")[holes]
    assert abs((values - expected.to_numpy()).mean()) < 0.05


@pytest.mark.parametrize("method", OURS)
def test_renamed_labels_give_the_same_draws(method):
    frame = dfi.datasets.household_survey(400).data[["age", "education", "region", "smokes"]]
    frame = frame.assign(education=frame.education.astype(object))
    names = {"basic": "z", "secondary": "m", "tertiary": "a", "yes": "0", "no": "1", "east": "zz"}

    def completed(data, levels):
        return data.mi.declare(ordinal={"education": levels}).impute(m=1, seed=1, method=method)[0]

    plain = completed(frame, ["basic", "secondary", "tertiary"])
    pd.testing.assert_frame_equal(
        completed(frame.replace(names), ["z", "m", "a"]), plain.replace(names)
    )


@pytest.mark.parametrize(("method", "error"), [("auto", 0.002), ("pmm", 0.01), ("cart", 0.03)])
def test_monthly_and_annual_income_fill_each_other(method, error, rng):
    monthly, kind = np.round(np.exp(rng.normal(7.5, 0.6, 3000))), rng.integers(4, size=3000)
    frame = pd.DataFrame({"monthly": monthly, "annual": 12 * monthly, "age": rng.normal(size=3000)})
    frame = frame.assign(monthly=frame.monthly.mask(kind == 0), annual=frame.annual.mask(kind == 1))
    done = frame.mi.impute(m=1, seed=1, method=method)[0][kind < 2]
    assert (done.annual / done.monthly / 12 - 1).abs().median() < error


@pytest.mark.parametrize("method", MAIN)
@pytest.mark.parametrize("columns", [None, ["midpoint"]])
def test_a_class_and_its_midpoint_agree_and_keep_their_relation(method, columns, rng):
    graduate = rng.random(3000) < 0.4
    band = np.digitize(graduate + rng.normal(size=3000), [-1, -0.3, 0.3, 1, 1.7])
    midpoints, holes = np.array([5, 15, 30, 50, 75, 100]) * 1000.0, rng.random(3000) < 0.3
    full = pd.DataFrame({"graduate": graduate, "band": np.array(list("fbdace"))[band]})
    full["midpoint"] = midpoints[band]
    frame = full.assign(band=full.band.mask(holes), midpoint=full.midpoint.mask(holes))
    imputed = frame.mi.impute(m=5, seed=1, method=method, columns=columns)

    def gap(data):
        return data[holes].groupby("graduate").midpoint.mean().diff().iloc[1]

    assert np.mean([gap(done) for done in imputed]) == pytest.approx(gap(full), rel=0.15)
    if columns is None:
        assert all((done.groupby("band").midpoint.nunique() == 1).all() for done in imputed)
        assert "near-copies" in imputed._completed.run.notes["band"]


@pytest.mark.parametrize("method", OURS)
def test_eight_respondents_and_thirty_predictors(method, rng):
    frame = (
        pd.DataFrame(rng.normal(size=(200, 30))).add_prefix("x").assign(asked=np.arange(200) < 12)
    )
    frame["y"] = pd.Series(rng.normal(size=8))
    imputed = frame.mi.declare(filters={"y": "asked"}).impute(m=6, seed=1, method=method)
    values = drawn(imputed, "y", np.arange(8, 12))
    assert np.abs(values).max() < 50
    assert (values.std(axis=0) > 0).all()


@pytest.mark.parametrize("method", MAIN)
def test_five_hundred_codes_keep_their_relation_to_the_sector(method, rng):
    codes = np.minimum(rng.geometric(0.008, 3000), 500)
    full = pd.DataFrame(
        {"job": pd.Categorical(codes, range(600)), "sector": (codes % 5).astype(str)}
    )
    holes = rng.random(3000) < 0.2
    done = full.assign(job=full.job.mask(holes)).mi.impute(m=1, seed=1, method=method)[0]
    assert set(done.job) <= set(full.job[~holes])
    assert (done.job.astype(int)[holes] % 5 == codes[holes] % 5).mean() > 0.9


@pytest.mark.parametrize("method", [*MAIN, "logistic", "multinomial", "proportional_odds"])
def test_perfect_separation(method, rng):
    x, holes = rng.normal(size=400), rng.random(400) < 0.25
    y = pd.Series(pd.Categorical(np.digitize(x, [-0.5, 0.5]), ordered=True))
    done = pd.DataFrame({"x": x, "y": y.mask(holes)}).mi.impute(m=1, seed=1, method=method)[0]
    assert (done.y == y)[holes].mean() > 0.8


@pytest.mark.parametrize("method", dfi.methods.NAMES)
@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"y": [1.0, 2.0, None, 4.0, 2.0, 1.0], "x": range(6)}),
        pd.DataFrame({"y": [1.0, None, 3.0, None, 2.0]}),
        pd.DataFrame({"y": [7.0, 7.0, None], "x": [1, 2, 3]}),
        pd.DataFrame({"y": [1.0, 2.0], "x": ["a", "b"]}),
    ],
    ids=["one hole", "one column", "constant", "complete"],
)
def test_tiny_frames_work_for_every_method(frame, method):
    done = frame.mi.impute(m=2, seed=1, method=method)[1]
    assert done.notna().all(axis=None)
    pd.testing.assert_frame_equal(done.where(frame.notna()), frame)


def test_the_default_keeps_heaps_and_a_spike_at_zero(rng):
    x, holes = rng.normal(size=6000), rng.random(6000) < 0.4
    ratio = np.minimum(np.round(3.5 + x + rng.normal(size=6000), 2), 5)
    amount = np.round(np.exp(5 + x + rng.normal(size=6000))) * (rng.random(6000) < 0.5)
    frame = pd.DataFrame({"x": x, "ratio": ratio, "amount": amount})
    done = frame.assign(ratio=frame.ratio.mask(holes), amount=frame.amount.mask(holes)).mi.impute(
        m=1, seed=1
    )[0]
    assert (done.ratio[holes] == 5).mean() == pytest.approx((ratio == 5).mean(), abs=0.025)
    assert (done.amount[holes] == 0).mean() == pytest.approx(0.5, abs=0.04)
    assert done.ratio.max() == 5


def test_the_default_follows_a_variance_that_depends_on_a_predictor(rng):
    wild, holes = rng.random(4000) < 0.5, rng.random(4000) < 0.4
    y = pd.Series(rng.normal(size=4000) * np.where(wild, 3, 1)).mask(holes)
    frame = pd.DataFrame({"wild": wild, "x": rng.normal(size=4000)})
    done = frame.assign(y=y + 3 * frame.x).mi.impute(m=1, seed=1)[0][holes]
    assert (done.y - 3 * done.x).groupby(done.wild).std().tolist() == pytest.approx(
        [1, 3], rel=0.15
    )


def test_dates_predict_and_are_filled_with_observed_dates(rng):
    day = rng.integers(0, 2000, 800)
    when = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D"))
    y = pd.Series(day + rng.normal(0, 50, 800))
    frame = pd.DataFrame({"when": when.mask(y.index % 10 == 0), "y": y.mask(y.index % 10 == 5)})
    done = frame.mi.impute(m=1, seed=1)[0]
    assert (done.y - day).abs().max() < 300
    assert (done.when - when).abs().max() < pd.Timedelta(days=300)
    assert set(done.when) <= set(frame.when)


def test_estimators_and_functions_serve_as_methods(rng):
    x, holes = rng.normal(size=1500), rng.random(1500) < 0.3
    y, flag = x + rng.normal(size=1500), pd.Series(x + rng.logistic(size=1500) > 0, dtype="boolean")
    frame = pd.DataFrame(
        {
            "x": x,
            "y": pd.Series(y).mask(holes),
            "flag": flag.mask(holes),
            "z": pd.Series(x).mask(holes),
        }
    )
    methods = {
        "y": DecisionTreeRegressor(min_samples_leaf=30),
        "flag": LogisticRegression(),
        "z": lambda task: lambda which: np.full(len(which), task.y.max()),
    }
    done = frame.mi.impute(m=1, seed=1, method=methods, predictors=["x"])[0][holes]
    assert (done.y - done.x).std() == pytest.approx(1, abs=0.15)
    assert done.x[done.flag].mean() - done.x[~done.flag].mean() > 0.5
    assert (done.z == frame.z.max()).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "crat"}, "Did you mean 'cart'"),
        ({"method": {"agee": "pmm"}}, "Did you mean 'age'"),
        ({"method": "linear", "columns": ["colour"]}, "'colour' is nominal"),
        ({"method": lambda task: lambda which: np.zeros(1)}, "one finite value for each"),
        ({"method": LogisticRegression(), "columns": "age"}, "is a classifier"),
        ({"m": 0}, "m must be a whole number"),
        ({"analysis": "colour ~ age"}, "has 3 levels"),
        ({"analysis": "age ~ color"}, "Did you mean 'colour'"),
    ],
)
def test_mistakes_are_explained(options, message):
    frame = pd.DataFrame({"age": [20, None, 40, 33, None, 51], "colour": [None, None, *"rgbr"]})
    with pytest.raises(ValueError, match=message):
        frame.mi.impute(**options)


def test_the_default_leaves_the_observed_range_only_on_good_evidence(rng):
    x = rng.normal(size=(5, 2000))
    y = pd.Series(3 * x[0] + rng.normal(size=2000))
    frame = pd.DataFrame(x.T).add_prefix("x")

    def share_beyond(column):
        drawn = frame.assign(y=column).mi.impute(m=3, seed=1)
        return np.mean([(~done.y.between(column.min(), column.max())).mean() for done in drawn])

    assert share_beyond(y.mask(x[0] > 1)) > 0.02
    assert share_beyond(y.mask(x[1] > 1)) == 0
    assert share_beyond(y.clip(upper=3).mask(x[0] > 1)) == 0
    assert share_beyond(y.where((x[0] < 0) & (y.index < 50))) == 0
