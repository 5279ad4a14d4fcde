import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import df_impute as dfi
from df_impute._numerics.linear.maximum_likelihood import fit


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 20_000
    numbers = {name: rng.normal(size=n) for name in "xyz"}
    return pd.DataFrame(numbers).assign(skewed=rng.lognormal(0, 2, n), g=rng.choice(list("abc"), n))


def slopes(holes, *terms):
    x = np.column_stack((np.ones(len(holes)), *terms))
    return fit("logit", x, holes.to_numpy(float)).coefficients[1:]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"mechanism": "mcar"}, [0, 0, 0, 0, 0]),
        ({"weights": "x"}, [1, 0, 0, 0, 0]),
        ({"weights": "x", "shape": "left"}, [-1, 0, 0, 0, 0]),
        ({"weights": "x", "shape": "tails"}, [0, 0, 0, 1, 0]),
        ({"weights": "x", "shape": "middle"}, [0, 0, 0, -1, 0]),
        ({"weights": {"x": 3, "z": -4}}, [0.6, 0, -0.8, 0, 0]),
        ({"weights": ["x:z"]}, [0, 0, 0, 0, 1]),
        ({"mechanism": "mnar"}, [0, 1, 0, 0, 0]),
        ({}, [0.5, 0, 0.5, 0, 0]),
    ],
)
def test_a_logistic_fit_recovers_the_mechanism(frame, settings, expected):
    holes = frame.mi.ampute("y", 0.35, **settings, seed=1).y.isna()
    assert holes.sum() == 7000
    found = slopes(holes, frame.x, frame.y, frame.z, frame.x.abs(), frame.x * frame.z)
    np.testing.assert_allclose(found, expected, atol=0.1)


@pytest.mark.parametrize("prop", [0, 0.05, 0.9, 1])
def test_the_proportion_is_met_on_skewed_scores(frame, prop):
    assert frame.mi.ampute("y", prop, weights="skewed").y.isna().mean() == prop


@pytest.mark.parametrize("weights", [{"g": {"b": 1}}, ["g == 'b'"]])
def test_categorical_drivers(frame, weights):
    holes = frame.mi.ampute("y", weights=weights, seed=1).y.isna()
    found = slopes(holes, frame.g == "b", frame.g == "c")
    np.testing.assert_allclose(found, [1 / np.sqrt(2 / 9), 0], atol=0.15)


def test_patterns_and_frequencies(frame):
    holed = frame.mi.ampute(
        patterns=[["x", "y"], "z"], frequencies=[3, 1], prop=0.4, mechanism=["mcar", "mnar"], seed=1
    )
    counts = holed[list("xyz")].isna().value_counts().to_dict()
    assert counts == {(0, 0, 0): 12_000, (1, 1, 0): 6000, (0, 0, 1): 2000}
    assert frame.z[holed.z.isna()].mean() > 0.4


def test_listed_columns_do_not_drive_each_other(frame):
    holed = frame.mi.ampute(["x", "y"], 0.2, seed=1)
    assert holed[["x", "y"]].isna().sum().tolist() == [4000, 4000]
    assert abs(slopes(holed.y.isna(), frame.x)[0]) < 0.06


def test_follow_ups_go_unless_other_answers_settle_them():
    frame = pd.DataFrame(
        {
            "works": pd.Categorical(["yes", "no", "yes", "no"]),
            "age": [30, 30, 70, 10],
            "pay": [10, -99, 30, -99],
            "band": ["any", None, "any", None],
            "bonus": [1, -99, 3, -99],
            "pension": [5, -99, 7, -99],
            "double": [20, None, 60, None],
        }
    )
    survey = frame.mi.declare(
        filters={
            "pay": "works == 'yes' and age >= 16",
            "bonus": "pay > 0",
            "pension": "works == 'yes' or age > 65",
        },
        brackets={"pay": dfi.Brackets("band", {"any": (0, None)})},
        derived={"double": "2 * pay"},
        skip_codes=[-99],
    )
    holed = survey.ampute("works", 1, mechanism="mcar")
    assert holed.schema == survey.schema
    data = holed.data.astype(object).where(holed.data.notna(), None)
    assert data.pay.tolist() == data.bonus.tolist() == [None, None, None, -99]
    assert data.pension.tolist() == [None, None, 7, None]
    assert data.band.tolist() == data.double.tolist() == [None] * 4
    # Plain text forgets its levels with its last answer, but the survey remembers them.
    as_text = survey.pipe(lambda d: d.astype({"works": str}))
    assert as_text.ampute("works", 1, mechanism="mcar").data.pay.equals(holed.data.pay)
    # Skipped cells are no answers, so they neither go nor count.
    assert survey.ampute("pay", 0.5, mechanism="mcar").data.pay.isna().sum() == 1
    assert survey.ampute("pay", 1, mechanism="mcar").data.pay.dropna().tolist() == [-99, -99]


def test_every_library_gets_the_same_holes_and_keeps_its_frame(frame, flavour):
    small = frame.head(200).assign(count=np.arange(200))
    given = flavour(small)
    holed = given.mi.ampute("count", seed=1)
    assert type(holed) is type(given)
    assert "int" in str(holed["count"].dtype).lower()
    assert given["count"].sum() == small["count"].sum()
    assert holed["count"].sum() == small.mi.ampute("count", seed=1)["count"].sum()


def test_imitated_holes_follow_the_real_ones(frame):
    rng, small = np.random.default_rng(1), frame.head(3000).copy()
    small.loc[rng.random(3000) < 0.3, "z"] = np.nan
    chances = expit(-2.5 + 2 * small.z.isna() + 1.5 * (small.g == "b"))
    small.loc[rng.random(3000) < chances, "y"] = np.nan
    answered = small[small.y.notna()]
    new = small.mi.ampute("y", mechanism="imitate", seed=1).y[answered.index].isna()
    assert new.mean() == pytest.approx(small.y.isna().mean(), abs=0.001)
    found = slopes(new, answered.z.isna(), answered.g == "b", answered.x)
    np.testing.assert_allclose(found, [2, 1.5, 0], atol=0.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": "helth"}, "Did you mean 'health'"),
        ({"columns": "pay", "prop": 35}, "between 0 and 1"),
        ({"columns": "pay", "shape": "tail"}, "Did you mean 'tails'"),
        ({"columns": "employed", "weights": ["pay"]}, "not missing at random"),
        ({"columns": "pay", "weights": ["age"], "mechanism": "mnar"}, "leave out"),
        ({"columns": "pay", "weights": ["age"], "mechanism": "mcar"}, "weights="),
        ({"columns": "pay", "weights": ["aeg"]}, "Did you mean 'age'"),
        ({"columns": "pay", "weights": {"region": {"mars": 1}}}, "no level"),
        ({"columns": "pay", "weights": {"age": 0}}, "varies"),
        ({"columns": "pay", "mechanism": "imitate"}, "real holes"),
        ({"columns": "bmi"}, "derived"),
        ({"columns": "w"}, "design"),
        ({"patterns": ["pay", "age"], "frequencies": [1]}, "frequencies="),
        ({}, "Name the columns"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        dfi.datasets.household_survey(100, complete=True).ampute(**arguments)
