import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import df_impute as dfi


def linear(n, seed=0):
    rng = np.random.default_rng(seed)
    x, colour = rng.normal(size=n), rng.integers(3, size=n)
    return pd.DataFrame(
        {
            "x": x,
            "colour": pd.Categorical.from_codes(colour, ["red", "green", "blue"]),
            "y": 2 * x + 10 * colour + rng.normal(0, 0.5, n),
        }
    )


@pytest.fixture(scope="module")
def fitted():
    return dfi.Imputer(seed=1).fit(linear(600))


@parametrize_with_checks([dfi.Imputer(seed=0)])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_hole_in_a_once_complete_column_is_filled_from_the_training_relation(flavour):
    truth = linear(200, 1).set_axis(range(500, 300, -1))
    new = flavour(truth.assign(y=truth.y.mask(truth.x > 0)))
    filled = dfi.Imputer(seed=1).fit(flavour(linear(600))).transform(new)
    assert type(filled) is type(new)
    assert list(filled.dtypes) == list(new.dtypes)
    assert np.std(filled["y"].to_numpy() - truth.y.to_numpy()) < 0.7
    assert isinstance(new, pl.DataFrame) or filled.index.equals(new.index)


@pytest.mark.parametrize("method", ["auto", "cart", "pmm", "parametric", "joint_normal"])
def test_new_rows_teach_nothing(method):
    train = linear(400).assign(z=lambda d: d.x + np.random.default_rng(2).normal(size=400))
    imputer = dfi.Imputer(method=method, seed=1).fit(train)
    asked = linear(300, 3).assign(z=0.0)
    # Many more rows, incomplete too, in which y runs the other way and far higher.
    misleading = linear(3000, 4).assign(y=lambda d: 500 - 20 * d.x, z=np.nan)
    filled = imputer.transform(pd.concat([asked.assign(y=np.nan), misleading]))[:300]
    assert abs(np.mean(filled.y - asked.y)) < 0.5
    assert np.std(filled.y - asked.y) < 2


def test_complete_new_rows_change_no_draw(fitted):
    asked = linear(50, 3).assign(y=np.nan)
    others = linear(500, 4).assign(y=1e6, colour="purple")
    together = fitted.transform(pd.concat([others, asked]))
    assert together.y[500:].tolist() == fitted.transform(asked).y.tolist()


def test_new_rows_change_nothing_that_a_model_sees():
    rng = np.random.default_rng(0)
    seen = []

    def spy(task):
        seen.append((task.features.numbers[:, task.donors].copy(), task.y.copy()))
        return lambda which: task.rng.choice(task.y, len(which))

    train = linear(300).assign(school=rng.integers(10, size=300))
    imputer = dfi.Imputer(dfi.Schema(group="school"), method=spy, seed=1).fit(train)
    for shift in (0, 50):
        imputer.transform(train[:100].assign(x=train.x + shift, y=np.nan))
    np.testing.assert_array_equal(seen[0][0], seen[-1][0])
    np.testing.assert_array_equal(seen[0][1], train.y)


@pytest.mark.parametrize("library", [pd, pl])
def test_one_row_with_an_untyped_hole(fitted, library):
    filled = fitted.transform(library.DataFrame({"y": [20.3], "colour": [None], "x": [0]}))
    assert list(filled.columns) == ["x", "colour", "y"]
    assert filled["colour"].to_list() == ["blue"]
    filled = fitted.transform(library.DataFrame({"y": [None], "colour": ["green"], "x": [0]}))
    assert filled["y"].to_list() == [pytest.approx(10, abs=2)]


def test_rows_that_come_one_at_a_time_get_independent_draws(fitted):
    rows = [pd.DataFrame({"x": [i * 1e-9], "colour": ["red"], "y": [np.nan]}) for i in range(20)]
    assert 0.25 < np.std([fitted.transform(row).y.item() for row in rows]) < 0.9


def test_reordered_and_unseen_levels(fitted):
    colours = pd.Categorical(["blue", "pink", None, "red"], ["pink", "blue", "red"])
    new = pd.DataFrame({"x": 0.0, "colour": colours, "y": [None, None, 10, None]})
    for frame in (new, pl.from_pandas(new).cast({"colour": pl.Enum(colours.categories)})):
        filled = fitted.transform(frame)
        assert filled["colour"].to_list() == ["blue", "pink", "green", "red"]
        blue, pink, _, red = filled["y"].to_list()
        assert (blue, red) == (pytest.approx(20, abs=2), pytest.approx(0, abs=2))
        assert -8 < pink < 28
    assert new.colour.isna().sum() == 1


def test_dates_booleans_and_whole_numbers(flavour):
    days = pd.Series(pd.date_range("2020-01-01", periods=60))
    frame = pd.DataFrame({"day": days, "late": days > days[30], "count": range(60)})
    new = frame[::10].convert_dtypes().mask(np.eye(6, 3, dtype=bool))
    filled = dfi.Imputer(seed=1).fit(flavour(frame)).transform(flavour(new))
    assert list(filled.dtypes) == list(flavour(new).dtypes)
    assert filled["day"].to_list()[0] in days[:12].tolist()
    assert filled["late"].to_list()[1] is False
    assert abs(filled["count"].to_list()[2] - 20) < 6


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_new_rows_obey_the_schema(library):
    survey = dfi.datasets.household_survey(900, library=library)
    data = survey.data[[name for name in survey.data.columns if name != "bmi"]]
    imputer = dfi.Imputer(survey.schema, seed=1).fit(data[:600])
    filled = imputer.transform(data[600:])
    survey.schema.to_pandera(library, completed=True).validate(filled)
    assert (
        imputer.get_feature_names_out().tolist() == list(filled.columns) == [*data.columns, "bmi"]
    )


def test_codes_and_censoring():
    train = linear(300).assign(x=lambda d: d.x.mask(d.index % 9 == 0, -99))
    schema = dfi.Schema(missing_codes={"x": [-99]}, censored={"y": 22})
    new = pd.DataFrame({"x": [-99, 2], "colour": ["red", "blue"], "y": [2, 22]})
    filled = dfi.Imputer(schema, seed=1).fit(train).transform(new)
    assert filled.x[0] == pytest.approx(1, abs=1)
    assert filled.y[1] > 22


def test_a_panel_may_repeat_training_persons():
    panel = linear(240).assign(person=np.arange(240) // 3, wave=np.arange(240) % 3)
    imputer = dfi.Imputer(dfi.Schema(panel=("person", "wave")), seed=1).fit(panel)
    filled = imputer.transform(panel[:6].assign(y=panel.y.mask(panel.wave == 1)))
    assert filled.person.tolist() == [0, 0, 0, 1, 1, 1]
    np.testing.assert_allclose(filled.y, panel.y[:6], atol=3)


def test_bad_new_rows_are_refused(fitted):
    with pytest.raises(dfi.DataError, match="lack 'colour'"):
        fitted.transform(linear(3).drop(columns="colour"))
    with pytest.raises(dfi.DataError, match="without 'more'"):
        fitted.transform(linear(3).assign(more=1))
    with pytest.raises(dfi.DataError, match="'x' was continuous"):
        fitted.transform(linear(3).assign(x="tall"))
    bounded = dfi.Imputer(dfi.Schema(bounds={"x": (-9, 9)})).fit(linear(50))
    with pytest.raises(dfi.DataError, match="row 1: x=10"):
        bounded.transform(linear(3).assign(x=[0, 10, 0]))


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_pipelines(output, flavour):
    frame = linear(300)
    x = frame[["x"]].assign(copy=frame.x + frame.y / 50, other=frame.y)
    x = x.mask(np.random.default_rng(0).random(x.shape) < 0.1)
    pipeline = make_pipeline(dfi.Imputer(seed=1), LinearRegression()).set_output(transform=output)
    assert cross_val_score(pipeline, flavour(x), frame.x, cv=2, error_score="raise").min() > 0.8


def test_set_output_pickling_and_repeats():
    x = linear(100)[["x", "y"]].to_numpy(copy=True)
    x[::5, 1] = np.nan
    imputer = dfi.Imputer()
    filled = imputer.fit_transform(x)
    np.testing.assert_array_equal(filled, imputer.transform(x))
    again = pickle.loads(pickle.dumps(imputer))
    np.testing.assert_array_equal(again.transform(x[:30]), imputer.transform(x[:30]))
    assert imputer.set_output(transform="polars").transform(x[:30]).columns == ["x0", "x1"]
