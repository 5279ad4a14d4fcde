"""A large questionnaire in a few lines, or in a spreadsheet."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from files.saved.make import SCHEMA
from hypothesis import given, settings
from hypothesis import strategies as st

import df_impute as dfi

AGREE = ["disagree", "neutral", "agree"]
ROWS = np.arange(60)


@pytest.fixture
def frame(flavour):
    columns = {f"Q{i}": np.array(AGREE)[(ROWS // i) % 3] for i in (1, 2, 10)}
    columns["Q2"] = np.where(ROWS == 5, "Refused", columns["Q2"])
    columns |= {"often": np.where(ROWS % 2, "never", "always"), "why?": ROWS, "whys": ROWS}
    columns |= {"SM0": ROWS % 2, "SM1": np.where(ROWS % 2, 5.0, np.nan), "SM1_": "D", "W": 2.0}
    columns |= {f"W{i}": np.where(ROWS // i % 2, 3.0, 1.0) for i in (1, 2, 10)}
    return flavour(pd.DataFrame(columns))


def test_patterns_give_the_schema_that_names_give(frame):
    short = {
        "ordinal": {"Q*": AGREE},
        "missing_codes": {"Q?": ["Refused"], "Q2": ["DK"]},
        "filters": {"SM?": "SM0 == 1"},
        "flags": dfi.Flags({"*": "*_"}),
        "ids": ["why?"],
        "weights": "W",
        "strata": "oft*",
        "replicates": dfi.Replicates("W*", "fay", rho=0.5),
    }
    spelled_out = dfi.Schema(
        ordinal={("Q1", "Q2", "Q10"): AGREE},
        missing_codes={"Q1": ["Refused"], "Q2": ["Refused", "DK"]},
        filters={"SM1": "SM0 == 1"},
        flags=dfi.Flags({"SM1": "SM1_"}),
        ids=["why?"],
        weights="W",
        strata="often",
        replicates=dfi.Replicates(["W1", "W2", "W10"], "fay", rho=0.5),
    )
    assert frame.mi.declare(**short).schema == spelled_out
    stored = dfi.Schema.from_json(dfi.Schema(**short).to_json())
    assert dfi.Survey(frame, stored).schema == spelled_out
    assert dfi.MultiplyImputed.from_frames([frame], ids="wh*").schema.ids == ("why?", "whys")


def test_a_column_s_own_entry_comes_before_a_pattern(frame):
    schema = frame.mi.declare(
        nominal="Q*", ordinal={"Q1": AGREE}, bounds={"whys": (0, 70), "wh*": (0, 99)}
    ).schema
    assert schema.nominal == ("Q2", "Q10")
    assert schema.bounds == {"whys": (0, 70), "why?": (0, 99)}


def test_one_order_serves_the_columns_with_its_levels(frame):
    schema = frame.mi.declare(
        ordinal=[AGREE, ["never", "sometimes", "always"]], missing_codes=["Refused"]
    ).schema
    assert set(schema.ordinal) == {"Q1", "Q2", "Q10", "often"}
    with pytest.warns(dfi.ImputationWarning, match="'Q2' has the levels .* but also 'Refused'"):
        assert set(frame.mi.declare(ordinal={"*": AGREE}).schema.ordinal) == {"Q1", "Q10"}


def test_one_order_may_be_given_by_value_labels():
    frame = pd.DataFrame({"a": ROWS % 3, "b": ROWS % 3})
    survey = frame.mi.declare(labels={"a": dict(enumerate(AGREE))}).declare(ordinal=[AGREE])
    assert list(survey.schema.ordinal) == ["a"]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"ids": "X*"}, r"In ids=: No column matches 'X\*'"),
        ({"weights": "W*"}, "Name one column"),
        ({"ordinal": [["low", "high"]]}, "No column has just the levels"),
        ({"flags": dfi.Flags({"Q*": "F*"})}, "has a flag like"),
    ],
)
def test_patterns_that_do_not_fit(frame, declared, message):
    with pytest.raises(dfi.SchemaError, match=message):
        frame.mi.declare(**declared)


def through_csv(schema):
    """The schema as pandas and polars read its codebook back from a CSV file."""
    text = schema.to_codebook().to_csv(index=False)
    assert schema.to_codebook("polars").rows() == pl.from_pandas(schema.to_codebook()).rows()
    readers = (pd.read_csv, lambda file: pl.read_csv(file, infer_schema_length=None))
    return [dfi.Schema.from_codebook(read(io.BytesIO(text.encode()))) for read in readers]


def test_every_declaration_survives_a_codebook_json_and_pandera():
    later = {
        "variable_labels": {"pay": "Pay, net; in €", "NA": "=SUM(A1)", "007": "2019"},
        "levels": {"health": ["poor", "fair", "good"], "code": ["01", 1, "NA", "7, 9"]},
        "file_codes": {"pay": {-7: "Refused", ".i": ""}},
        "flags": dfi.Flags({"pay": "pay_"}, imputed="I"),
        "strata": ["region", "region"],
        "psu": ["school", "person"],
        "survival": ("months", "died"),
        "calibration": dfi.Calibration({("sex", "region"): {("f", 1): 30}, "pay": 9e7}),
    }
    schema = dfi.Schema(**SCHEMA | later)
    assert through_csv(schema) == [schema, schema]
    assert dfi.Schema.from_json(schema.to_json()) == schema
    assert dfi.Schema.from_json(schema.to_pandera().metadata["df_impute"]) == schema
    cells = schema.to_codebook().stack().dropna()
    assert not cells.str.match(r"[=+@]|-(?!\d+$)").any()  # a spreadsheet would compute these


TEXT = st.text(st.sampled_from(list('ab1.-=;"[] \nto,é\\')), max_size=7) | st.sampled_from(
    ["NA", "None", "1 to 2", "true", "1e5", "inf", "#N/A"]
)
VALUES = st.lists(TEXT | st.integers(-(2**62), 2**62), min_size=1, max_size=3, unique=True)


@settings(max_examples=60)
@given(TEXT, TEXT, VALUES)
def test_any_text_survives_a_codebook(name, label, values):
    schema = dfi.Schema(
        variable_labels={name: label},
        ordinal={name: values},
        missing_codes={name: values},
        labels={name: dict.fromkeys(values, label)},
    )
    assert through_csv(schema) == [schema, schema]


def codebook(text):
    return dfi.Schema.from_codebook(pd.read_csv(io.StringIO(text)))


def test_a_codebook_typed_by_hand():
    typed = """Variable,Kind,Levels,Missing codes,Role,Notes,lower
    age band,Ordinal,< 30; >= 30 ,,,ask Ann,
    ,,,,,,
    pay,,,-9; 99990 to inf,,,0
    w,,,,Weight,,
    """
    assert codebook(typed) == dfi.Schema(
        ordinal={"age band": ["< 30", ">= 30"]},
        missing_codes={"pay": [-9, (99990, None)]},
        bounds={"pay": (0, None)},
        weights="w",
    )


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ('column,missing_codes\npay,"7, 9"', "missing_codes of 'pay'.*unclear"),
        ('column,value_labels\nsex,"1=f, 2=m"', "unclear"),
        ("column,mising_codes\npay,7", "Did you mean 'missing_codes'"),
        ("column,role\na,weight\nb,weight", "already the weight"),
        ("column,role\na,wave", "have a gap"),
        ("column,role\na,replicate", "what kind the replicates are"),
        ("column,kind\na,nominal\na,numeric", "two rows"),
        ("column,other\na,censored", "expected JSON"),
        ("column;kind\na;nominal", "separator"),
    ],
)
def test_mistakes_in_a_codebook(typed, message):
    with pytest.raises(dfi.SchemaError, match=message):
        codebook(typed)
