"""A file carries format 2 only where release 0.2.0 could not read it whole."""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from files.saved.make_format_2 import SCHEMA

import df_impute as dfi

SAVED = Path(__file__).parent / "saved"
ROWS = np.arange(80)
FRAME = pd.DataFrame(
    {
        "y": np.where(ROWS % 9 == 1, np.nan, ROWS * 1.5),
        "arm": ["a", "b"] * 40,
        "w": 2.0,
        "r1": 1.0 + ROWS % 2 * 2,
        "r2": 3.0 - ROWS % 2 * 2,
    }
)
FAY = {"weights": "w", "replicates": dfi.Replicates(["r1", "r2"], "fay", rho=0.5)}


def impute(frame=FRAME, by=None, **declared):
    return frame.mi.declare(**declared).impute(m=2, seed=1, iterations=1, by=by)


CASES = {
    "plain": (1, impute),
    "replicates": (1, lambda: impute(**FAY)),
    "piped": (1, lambda: impute().pipe(lambda d: d[d.arm == "a"])),
    "shifted": (1, lambda: impute().shift("y", 1)),
    "shifted in one arm": (2, lambda: impute().shift("y", 1, where="arm == 'a'")),
    "variable labels": (2, lambda: impute(variable_labels={"y": "Pay"})),
    "calibrated": (2, lambda: impute().calibrate({"arm": {"a": 50, "b": 70}})),
    "by": (2, lambda: impute(by="arm")),
    "kept": (2, lambda: FRAME.mi.impute(keep=impute(FRAME[:60]))),
    "marks": (2, lambda: impute(FRAME.assign(arm=FRAME.arm.mask(ROWS < 5, "NA")))),
    "own weights": (
        2,
        lambda: dfi.MultiplyImputed.from_frames([FRAME, FRAME.assign(w=3.0)], weights="w"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_format_of_a_saved_file(case, tmp_path):
    expected, make = CASES[case]
    imputed = make()
    imputed.save(tmp_path / "a.dfi")
    with ZipFile(tmp_path / "a.dfi") as archive:
        assert json.loads(archive.read("manifest.json"))["format"] == expected
    loaded = dfi.load(tmp_path / "a.dfi")
    assert loaded.schema == imputed.schema
    pd.testing.assert_frame_equal(loaded[1], imputed[1])


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (FAY | {"flags": dfi.Flags({"y": "y_"})}, 1),
        ({"survival": ("months", "died")}, 2),
        ({"levels": {"arm": ["a", "b"]}}, 2),
        ({"ids": "key*"}, 2),
        ({"flags": dfi.Flags({"y": "y_"}, imputed="I")}, 2),
        (FAY | {"replicates": dfi.Replicates(["r1", "r2"], "sdr")}, 2),
        (FAY | {"replicates": dfi.Replicates(["r1", "r2"], "brr", factors=True)}, 2),
    ],
)
def test_the_format_of_a_schema(declared, expected):
    text = dfi.Schema(**declared).to_json()
    assert json.loads(text)["format"] == expected
    assert dfi.Schema.from_json(text) == dfi.Schema(**declared)
    if expected == 1:  # release 0.2.0 would stop at a key that it does not know
        assert "factors" not in text
        assert "imputed" not in text


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("name", ["pandas", "polars", "piped"])
def test_format_2_still_opens(name, library):
    """These files are never made again: every release must read them as they are."""
    loaded = dfi.load(SAVED / f"format_2_{name}.dfi", library=library)
    expected = json.loads((SAVED / "format_2_expected.json").read_text())
    rows = [i for i, months in enumerate(expected["months"]) if name != "piped" or months >= 20]
    for frame, pay in zip(loaded, expected["pay"], strict=True):
        assert [None if pd.isna(x) else x for x in frame["pay"]] == [pay[row] for row in rows]
    result = loaded.mean("pay", where="months >= 20").to_frame()
    assert [result["estimate"][0], result["std_error"][0]] == pytest.approx(expected["mean"])
    assert loaded.schema.survival == ("months", "died")
    assert loaded.schema.variable_labels == {"pay": "Net pay"}
    if name != "piped":
        assert loaded[0]["w"].sum() == pytest.approx(1000)
        original = loaded.to_long(original=True)[:90]
        skipped = dfi.Survey(original, dfi.Schema(skip_codes=[".i"])).missingness("pay")
        assert skipped.to_frame()["skipped"][0] == 9  # every ninth row but row 36


def test_a_format_2_schema_still_opens():
    text = (SAVED / "format_2_schema.json").read_text("utf-8")
    assert dfi.Schema.from_json(text) == dfi.Schema(**SCHEMA)
