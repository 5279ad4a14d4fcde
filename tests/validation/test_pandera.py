"""The pandera schema that `declare` runs, and users' own pandera schemas."""

import datetime
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pandera.polars as pp
import polars as pl
import pytest
from pandera.config import config_context
from pandera.errors import SchemaError, SchemaErrors

import df_impute as dfi

SCHEMA = dfi.Schema(
    ordinal={"health": ["poor", "fair", "good"]},
    levels={"employed": ["yes", "no"]},
    bounds={"age": (16, 99), "pay": (0, None)},
    filters={"pay": "employed == 'yes'"},
    rules=["pay <= 400 * age"],
    missing_codes={"age": [-9]},
)
VALID = pd.DataFrame(
    {
        "age": [30, -9, 50, None],
        "health": ["Good ", None, "poor", "fair"],
        "employed": ["yes", "no", None, "yes"],
        "pay": [1800, None, None, 900],
    }
)
LIBRARIES = {"pandas": pa, "polars": pp}


def in_library(frame, library):
    return pl.from_pandas(frame) if library == "polars" else frame


@pytest.fixture(params=LIBRARIES)
def library(request):
    return request.param


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(18, 22, 200) + rng.random(200).round(1)})
    frame["score"] = rng.choice([1.0, 2.0, 5.0], 200)
    frame["region"] = rng.choice(["north", "south"], 200)
    return frame.mask(rng.random(frame.shape) < 0.2).assign(x=rng.normal(size=200))


def test_levels_and_bounds_are_checks_on_their_columns(library):
    checks = SCHEMA.to_pandera(library)
    assert isinstance(checks, LIBRARIES[library].DataFrameSchema)
    counts = {name: len(column.checks) for name, column in checks.columns.items()}
    assert counts == {"age": 2, "health": 1, "employed": 1, "pay": 1}
    assert len(checks.checks) == 2
    checks.validate(in_library(VALID, library))
    wrong = VALID.assign(age=[30, -9, 150, None], health=["good", "bad", None, None])
    with pytest.raises(SchemaErrors) as report:
        checks.validate(in_library(wrong, library), lazy=True)
    cases = report.value.failure_cases
    found = zip(cases["column"], cases["index"], map(str, cases["failure_case"]), strict=True)
    assert set(found) == {("age", 2, "150.0"), ("health", 1, "bad")}


def test_a_column_of_the_schema_works_in_another():
    own = pa.DataFrameSchema({"age": SCHEMA.to_pandera().columns["age"]})
    own.validate(VALID[["age"]])
    with pytest.raises(SchemaError, match="below its bound"):
        own.validate(pd.DataFrame({"age": [-8]}))


def test_declare_runs_that_schema_on_the_frame_itself(library, monkeypatch):
    kind, runs = LIBRARIES[library].DataFrameSchema, []
    validate = kind.validate

    def watched(self, frame, **options):
        runs.append((self, frame))
        return validate(self, frame, **options)

    monkeypatch.setattr(kind, "validate", watched)
    frame = in_library(VALID, library)
    frame.mi.declare(SCHEMA)
    [(run, seen)] = runs
    assert seen.equals(frame)
    assert run == SCHEMA.to_pandera(library)


@pytest.mark.parametrize(
    ("declared", "columns"),
    [
        ({"filters": {"x": "z == 1"}, "skip_values": {"x": 0}}, {"x": [0, 0, 2], "z": [0, 1, 1]}),
        ({"flags": dfi.Flags({"x": "z"})}, {"x": [0, 0, 2], "z": ["C", "D", "D"]}),
        ({"derived": {"x": "z - 1"}}, {"z": [2, 1, 3]}),
    ],
    ids=["skip value", "flag", "derived"],
)
@pytest.mark.parametrize("limit", [{"bounds": {"x": (1, 5)}}, {"levels": {"x": [1, 2]}}], ids=str)
def test_another_column_can_decide_whether_a_limit_is_broken(declared, columns, limit, library):
    checks = dfi.Schema(**declared, **limit).to_pandera(library)
    frame = pd.DataFrame(columns)
    checks.validate(in_library(frame.drop(1), library))
    with pytest.raises(SchemaError, match="'x' is"):
        checks.validate(in_library(frame, library))


@pytest.mark.parametrize("empty", [np.nan, None])
def test_a_batch_may_lack_the_levels_that_rules_name(empty, library):
    checks = dfi.Schema(
        filters={
            "sector": "employed == 'yes'",
            "grade": "sector in ['public', 'army'] and since < '2020-01-01'",
            "bonus": "rank == 'high'",
        },
        derived={"rank": "'high' if grade > 5 else 'low'"},
        narrow={"sector": {"employed == 'yes'": ["public", "army", "private"]}},
    ).to_pandera(library)
    batch = pd.DataFrame({"employed": ["no", "no"]})
    batch[["sector", "since", "grade", "rank", "bonus"]] = empty
    checks.validate(in_library(batch, library))
    checks.validate(in_library(batch[:0], library))
    with pytest.raises(SchemaError, match="'grade' is answered"):
        checks.validate(in_library(batch.assign(grade=3, rank="low"), library))
    working = batch.assign(employed="yes", sector="army", grade=3, rank="low")
    checks.validate(in_library(working, library))
    with pytest.raises(SchemaError, match="'bonus' is answered"):
        checks.validate(in_library(working.assign(bonus=1), library))


def test_the_values_of_a_lazy_frame_are_checked():
    checks = SCHEMA.to_pandera("polars")
    assert isinstance(checks.validate(pl.from_pandas(VALID).lazy()), pl.LazyFrame)
    with pytest.raises(SchemaError, match="'pay' is answered"):
        checks.validate(pl.from_pandas(VALID.assign(pay=1)).lazy())


@pytest.mark.parametrize("name", ["index", "check_output", "failure_case", "column", "^a$", "7"])
def test_the_report_survives_awkward_names_and_dtypes(name, library):
    frame = pd.DataFrame({name: [1, 9], "top": [5, 5], "raw": [b"\xff"] * 2, "tags": [[1], []]})
    frame = in_library(frame.set_axis(pd.MultiIndex.from_tuples([(0, 0)] * 2)), library)
    for end in (5, "top"):
        with pytest.raises(dfi.DataError, match=r"above its bound .*: 1 row\n +row 1"):
            frame.mi.declare(bounds={name: (0, end)})


@pytest.mark.parametrize("setting", ["USE_NARWHALS_BACKEND=True", "VALIDATION_DEPTH=SCHEMA_ONLY"])
def test_pandera_settings_cannot_hide_a_broken_rule(setting):
    program = """
import df_impute as dfi, pandas, polars
for library in pandas, polars:
    frame = library.DataFrame({"x": [1.0, 9.0, None], "y": [2, 2, 2]})
    for end in 5, "y":
        survey = frame.mi.declare(bounds={"x": (0, end)}, invalid="blank")
        assert "blanked in 1 rows" in repr(survey)
"""
    environment = os.environ | dict([f"PANDERA_{setting}".split("=")])
    subprocess.run([sys.executable, "-c", program], check=True, env=environment)


def test_declared_levels_hold_for_every_method(people, library):
    people.loc[0, "score"], people.loc[1, "region"] = 3, "nowhere"
    frame = in_library(people, library)
    levels = {"score": [1, 2, 5, 7], "region": ["north", "south", "east"]}
    with pytest.raises(dfi.DataError, match=r"(?s)score=3.*region='nowhere'"):
        frame.mi.declare(levels=levels)
    survey = frame.mi.declare(levels=levels, invalid="blank")
    [completed] = survey.impute(m=1, seed=1, method={"score": "linear"})
    assert set(completed["score"]) <= {1, 2, 5, 7}
    assert set(completed["region"]) == {"north", "south"}


def own_schema(pandera, **more):
    return pandera.DataFrameSchema(
        {
            "age": pandera.Column(float, pandera.Check.in_range(18, 22), nullable=True),
            "region": pandera.Column(checks=pandera.Check.isin(["south", "north"]), nullable=True),
            "absent": pandera.Column(checks=pandera.Check.ge(0), required=False),
        },
        **more,
    )


def own_model(pandera):
    class People(pandera.DataFrameModel):
        age: float = pandera.Field(ge=18, le=22, nullable=True)
        region: str = pandera.Field(isin=["south", "north"], nullable=True)

    return People


@pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
@pytest.mark.parametrize("make", [own_schema, own_model])
@pytest.mark.parametrize("written_for", LIBRARIES)
def test_levels_and_bounds_are_taken_from_a_users_schema(people, library, written_for, make):
    frame, theirs = in_library(people, library), make(LIBRARIES[written_for])
    expected = dfi.Schema(bounds={"age": (18, 22)}, levels={"region": ["south", "north"]})
    for survey in frame.mi.declare(theirs), dfi.Survey(frame, theirs):
        assert survey.schema == expected
        assert survey.data.equals(frame)
    ages = survey.impute(m=1, seed=1, method={"age": "linear"})[0]["age"]
    assert 18 <= ages.min() <= ages.max() <= 22


def test_their_bounds_respect_codes_and_blanking(people):
    people.loc[:1, "age"] = [-9, 70]
    theirs = own_schema(pa)
    with pytest.raises(dfi.DataError, match="breaks 1 of the schema's rules"):
        people.mi.declare(theirs, missing_codes=[-9])
    assert "blanked in 1 rows" in repr(
        people.mi.declare(theirs, missing_codes=[-9], invalid="blank")
    )
    assert theirs == own_schema(pa)


def test_each_kind_of_limit_and_level_is_understood():
    frame = pd.DataFrame({"q1": [1], "q2": [2], "net pay": [5.0], "health": ["poor"]})
    frame["day"] = pd.Timestamp("2021-01-01")
    health = pd.CategoricalDtype(["poor", "good"], ordered=True)
    theirs = pa.DataFrameSchema(
        {
            r"q\d": pa.Column(checks=[pa.Check.ge(0), pa.Check.ge(1, name="own")], regex=True),
            "net pay": pa.Column(checks=pa.Check.in_range(0, np.inf, include_min=False)),
            "health": pa.Column(health, coerce=True),
            "day": pa.Column(checks=pa.Check.le(datetime.datetime(2022, 1, 1))),
        }
    )
    survey = frame.mi.declare(theirs)
    assert survey.data.health.dtype == health
    assert survey.schema == dfi.Schema(
        bounds={("q1", "q2"): (1, None), "net pay": (0, None)},
        rules=["`net pay` > 0", "day <= '2022-01-01T00:00:00'"],
        ordinal={"health": ["poor", "good"]},
    )
    enum = pl.Enum(["poor", "good"])
    theirs = pp.DataFrameSchema(
        {"health": pp.Column(enum, coerce=True), r"^q\d$": pp.Column(checks=pp.Check.eq(1))}
    )
    assert pl.from_pandas(frame.assign(q2=1)).mi.declare(theirs).schema == dfi.Schema(
        ordinal={"health": ["poor", "good"]}, levels={("q1", "q2"): [1]}
    )


@pytest.mark.parametrize(
    ("theirs", "message"),
    [
        (pa.DataFrameSchema({"x": pa.Column(checks=pa.Check(lambda x: x > 0, name="up"))}), "up"),
        (pa.DataFrameSchema({"x": pa.Column(checks=pa.Check(lambda x: x > 0, name="isin"))}), "x"),
        (pa.DataFrameSchema(checks=pa.Check(lambda d: d.x > d.score, name="more")), "more"),
        (pa.DataFrameSchema({"age": pa.Column(float)}), "nullable=True"),
        (pa.DataFrameSchema({"x": pa.Column(int)}), "int64"),
        (pa.DataFrameSchema({"id": pa.Column()}), "'id' not in"),
        (pp.DataFrameSchema({"score": pp.Column(nullable=True, unique=True)}), "not unique"),
    ],
)
def test_their_other_checks_are_run(people, library, theirs, message):
    with pytest.raises(dfi.DataError, match=message), config_context(validation_enabled=False):
        in_library(people, library).mi.declare(theirs)


def test_checks_that_draws_cannot_follow_are_named(people):
    theirs = own_schema(pa, checks=pa.Check(lambda d: ~(d.age < d.score), name="older"))
    with pytest.warns(dfi.ImputationWarning, match="'older'.*imputed values may break"):
        people.mi.declare(theirs)


def test_declare_takes_back_what_to_pandera_gave(library):
    frame = in_library(VALID, library)
    checks = SCHEMA.to_pandera(library)
    assert frame.mi.declare(checks).schema == SCHEMA
    checks.columns["age"].checks.append(pa.Check.le(40))
    with pytest.raises(dfi.DataError, match="age=50"):
        frame.mi.declare(checks)


def test_other_pandera_objects_are_refused():
    with pytest.raises(dfi.SchemaError, match="got SeriesSchema"):
        VALID.mi.declare(pa.SeriesSchema(int))
