import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import df_impute as dfi

SAVED = Path(__file__).parent / "saved"


@pytest.fixture
def coded(flavour):
    frame = pd.DataFrame(
        {"y": [1, -9, 3, 4, 99, 2], "text": ["a", "b", None, "a", "b", "REFUSED"], "x": range(6)},
        index=[5, 5, 4, 3, 2, 1],
    )
    declared = {"missing_codes": {"y": [-9], "text": ["REFUSED"]}, "censored": {"y": 99}}
    return flavour(frame).mi.declare(**declared).impute(m=2, seed=1)


@pytest.mark.parametrize(
    ("layout", "names"), [("mice", [".imp", ".id"]), ("stata", ["mi_m", "mi_id"])]
)
def test_the_original_comes_first_with_nulls_for_its_codes(coded, layout, names):
    long = coded.to_long(layout)
    long = long if isinstance(long, pd.DataFrame) else long.to_pandas()
    assert long.columns.tolist() == [*names, "y", "text", "x"]
    assert long[names].to_numpy().tolist() == [[i, row] for i in range(3) for row in range(1, 7)]
    assert long.index[long.y.isna()].tolist() == [1, 4]
    assert long.index[long.text.isna()].tolist() == [2, 5]
    assert long.y[12:].tolist() == coded[1]["y"].to_list()


def test_a_stata_file_holds_imputed_text_as_labelled_numbers(imputed, tmp_path):
    imputed.to_long("stata").to_stata(tmp_path / "long.dta", write_index=False)
    long, about = pyreadstat.read_dta(tmp_path / "long.dta")
    assert about.variable_value_labels["smokes"] == {0: "no", 1: "yes"}
    assert (long.smokes[long.mi_m == 2] == 1).tolist() == (imputed[1].smokes == "yes").tolist()


def test_mice_pools_the_long_form_to_our_estimates():
    """saved/as_mids.R read this long form with as.mids, and pooled the same model."""
    loaded = dfi.load(SAVED / "format_1_pandas.dfi")
    long, in_r = loaded.to_long("mice"), json.loads((SAVED / "as_mids.json").read_text())
    assert long.columns.tolist() == in_r["columns"]
    again = dfi.MultiplyImputed.from_long(long, imputation=".imp", key=".id")
    ours = again.regress("weight ~ height + smokes").to_frame()
    np.testing.assert_allclose(ours.estimate, in_r["estimate"], rtol=1e-8)
    np.testing.assert_allclose(ours.std_error, in_r["std_error"], rtol=1e-8)


def test_mistakes_are_explained(imputed):
    with pytest.raises(ValueError, match="Did you mean 'stata'"):
        imputed.to_long("Stata ")
    with pytest.raises(dfi.DataError, match="needs the name 'mi_m'"):
        pd.DataFrame({"mi_m": [1, None]}).mi.impute(m=2).to_long("stata")
