"""Schemas as text and from files, and conditions that must be refused."""

import json
import time

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import df_impute as dfi

EVERYTHING = dfi.Schema(
    ids=["key"],
    ordinal={"health": ["poor", "fair", "good"], "grade": [1, 2, 3]},
    nominal=["region"],
    numeric={"hours": {"99 OR MORE": 99}},
    labels={"region": {1: "north", 2: "süd"}},
    filters={("pay", "hours"): "region == 'north' and `has job`"},
    narrow={"grade": {"age < 20": [1, 2]}, "hours": {"age < 18": (None, 20)}},
    brackets={
        "pay": dfi.Brackets("band", {1: (0, 10), 2: (10, None)}),
        "rent": dfi.Brackets(lower="low", upper="high"),
    },
    coarse={"grade": {12: [1, 2]}},
    censored={"rent": 900},
    bounds={"age": (16, 80), "hours": (0, 99)},
    rules=["rent <= 50 * age"],
    derived={"both": "total(pay, rent)"},
    skip_values={"pay": {"not `has job`": 0}},
    missing_codes={"pay": [-7, (-99, -90)], "*": ["REFUSAL"]},
    skip_codes={"hours": [-1]},
    flags=dfi.Flags({"rent": "rent_"}),
    weights="w",
    strata="stratum",
    psu="psu",
    fpc="size",
    panel=("person", "wave"),
    constant={"region": "person"},
)  # fmt: skip


@pytest.mark.parametrize(
    "schema",
    [
        EVERYTHING,
        dfi.Schema(),
        dfi.Schema(weights="w", replicates=dfi.Replicates(["a", "b"], "fay", rho=0.5), group="g"),
    ],
)
def test_json_round_trip(schema):
    assert dfi.Schema.from_json(schema.to_json()) == schema
    assert dfi.Schema.from_json(schema.to_json()).to_json() == schema.to_json()
    assert dfi.Schema(**schema._declarations.declared()) == schema


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (EVERYTHING.to_json()[:200], "not the whole text"),
        ("schema.json", "pass its content"),
        ("[" * 100_000, "not the whole text"),
        (json.dumps({"format": 3, "schema": {}}), "Upgrade"),
        (json.dumps({"format": 1, "schema": {"filter": {}}}), "Did you mean 'filters'"),
        (json.dumps({"format": 1, "schema": {"bounds": {"x": [[1], 2]}}}), "bounds="),
    ],
    ids=range(6),
)
def test_bad_json_is_refused(text, message):
    with pytest.raises(dfi.SchemaError, match=message):
        dfi.Schema.from_json(text)


@settings(max_examples=8)
@given(st.data(), st.sampled_from(["pandas", "polars"]))
def test_frames_are_generated_for_a_schema_with_every_keyword(data, library):
    frame = data.draw(dfi.testing.frames(EVERYTHING, library=library))
    assert set(frame.columns) == set(EVERYTHING._declarations.mentioned)
    EVERYTHING.to_pandera(library).validate(frame.mi.declare(EVERYTHING).data)


def _doubling(depth):
    text = "x"
    for _ in range(depth):
        text = f"0 < abs({text}) < 2"
    return text


@pytest.mark.parametrize(
    "text",
    [
        "x > 1 or " * 100_000 + "x > 1",
        "(" * 4000 + "x" + ")" * 4000,
        "not " * 2000 + "x",
        "-" * 9000 + "x > 0",
        "+".join("x" * 4000) + " > 0",
        "x" + ".a" * 4000,
        "x > " + "9" * 5000,
        "x == '\0'",
        _doubling(40),
    ],
    ids=range(9),
)
def test_absurd_conditions_are_refused_at_once(text):
    start = time.process_time()
    with pytest.raises(dfi.SchemaError) as error:
        dfi.Schema(filters={"y": text})
    assert time.process_time() - start < 0.5
    assert len(str(error.value)) < 600


@pytest.mark.parametrize(
    "text", ["open({path!r}, 'w')", "x.tofile({path!r})", "[open({path!r}, 'w') for _ in x]"]
)
def test_conditions_are_never_run(text, tmp_path):
    path = tmp_path / "made"
    document = {"format": 1, "schema": {"derived": {"y": text.format(path=str(path))}}}
    with pytest.raises(dfi.SchemaError):
        pd.DataFrame({"x": [1]}).mi.declare(dfi.Schema.from_json(json.dumps(document)))
    assert not path.exists()


def test_a_huge_power_is_cheap():
    survey = pd.DataFrame({"x": [1.0, 2.0]}).mi.declare(derived={"y": "x + 9 ** 9 ** 9 ** 9"})
    assert survey.impute(m=1)[0].y.isna().all()


def test_filter_chains_may_be_long():
    depth = 40
    frame = pd.DataFrame(np.ones((6, depth))).add_prefix("q")
    frame.iloc[0, :-1] = np.nan
    filters = {f"q{step}": f"q{step - 1} == 1" for step in range(1, depth)}
    assert frame.mi.declare(filters=filters).impute(m=1, iterations=1)[0].notna().all(axis=None)


ROWS = np.arange(120)
REGIONS = {1: "north", 2: "east", 3: "south"}


@pytest.mark.parametrize("with_labels", [False, True])
def test_spss_metadata(tmp_path, with_labels):
    frame = pd.DataFrame(
        {
            "region": np.where(ROWS < 10, 9, ROWS % 3 + 1),
            "health": np.where(ROWS > 110, 8, ROWS // 40 + 1),
            "age": np.where(ROWS % 9 == 0, 98, 20 + ROWS // 2),
        }
    )
    pyreadstat.write_sav(
        frame,
        tmp_path / "a.sav",
        variable_value_labels={
            "region": REGIONS | {9: "Refused"},
            "health": {1: "poor", 2: "fair", 3: "good", 8: "Not applicable"},
            "age": {79: "79 or older", 98: "No answer"},
        },
        missing_ranges={"region": [9], "health": [8], "age": [{"lo": 97, "hi": 99}]},
        variable_measure={"region": "nominal", "health": "ordinal", "age": "scale"},
    )
    read, metadata = pyreadstat.read_sav(
        tmp_path / "a.sav", user_missing=True, apply_value_formats=with_labels
    )
    survey = read.mi.declare(
        dfi.Schema.from_metadata(metadata), rules=["health >= 'fair' or age < 60"]
    )
    counts = survey.missingness().to_frame().set_index("column")
    assert counts.missing.to_dict() == {"region": 10, "health": 0, "age": 14}
    assert counts.skipped.to_dict() == {"region": 0, "health": 9, "age": 0}
    assert survey.schema.nominal == ("region",)
    assert survey.impute(m=1, seed=1)[0].region.nunique() == 3


@pytest.mark.parametrize("user_missing", [False, True])
def test_stata_metadata(tmp_path, user_missing):
    region = pd.Series(ROWS % 3 + 1, dtype=object).mask(ROWS < 10, "a").mask(ROWS > 114, "b")
    pay = pd.Series(ROWS * 10.5, dtype=object).mask(ROWS % 12 == 0, "a")
    pyreadstat.write_dta(
        pd.DataFrame({"region": region, "pay": pay, "children": ROWS % 4}).assign(
            rooms=pd.Series(ROWS % 5, dtype=object).mask(ROWS < 3, "a")
        ),
        tmp_path / "a.dta",
        variable_value_labels={"region": REGIONS | {"a": "refused", "b": "not asked"}},
        missing_user_values={"region": ["a", "b"], "pay": ["a"], "rooms": ["a"]},
    )
    read, metadata = pyreadstat.read_dta(tmp_path / "a.dta", user_missing=user_missing)
    schema = dfi.Schema.from_metadata(metadata)
    completed = read.mi.declare(schema, rules=["rooms < 9"]).impute(m=1, seed=1)[0]
    assert schema.labels["region"] == REGIONS
    assert set(completed.region.dropna()) == {1, 2, 3}
    assert completed.region.isna().sum() == 5 * user_missing
    assert completed.pay.astype(float).notna().all()
