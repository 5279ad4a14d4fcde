"""How the files of format 2 were made. Never replace them; a new format adds its own."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

import df_impute as dfi

SCHEMA = {
    "ids": ["key*"],
    "levels": {"arm": ["a", "b"]},
    "variable_labels": {"pay": "Net pay in €"},
    "missing_codes": {"pay": [-7]},
    "skip_codes": {"pay": [".i"]},
    "file_codes": {"pay": {-7: "Refused", ".i": ""}},
    "flags": dfi.Flags({"rent": "rent_"}, imputed="I"),
    "weights": "w",
    "replicates": dfi.Replicates(["r1", "r2"], kind="sdr", factors=True),
    "calibration": dfi.Calibration({("arm", "sex"): {("a", 1): 30}, "pay": 9e4}, bounds=(0.3, 3)),
    "survival": ("months", "died"),
}


def survey_from_stata(library, n):
    """The first n rows of a file with tags, value labels and variable labels."""
    rng = np.random.default_rng(2)
    rows = np.arange(90)
    pay = pd.Series(rng.integers(900, 4000, 90), dtype=object)
    frame = pd.DataFrame(
        {
            "id": rows,
            "arm": rows % 2 + 1,
            "pay": pay.mask(rows % 9 == 0, "i").mask(rows % 7 == 1, "d"),
            "months": rng.integers(1, 60, 90),
            "died": rng.integers(0, 2, 90),
            "w": rng.uniform(1, 3, 90).round(2),
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        pyreadstat.write_dta(
            frame[:n],
            f"{folder}/a.dta",
            column_labels={"pay": "Net pay"},
            variable_value_labels={"arm": {1: "control", 2: "treated"}, "pay": {"d": "Refused"}},
            missing_user_values={"pay": ["d", "i"]},
        )
        survey = dfi.read(f"{folder}/a.dta", library=library)
    survey = survey.declare(ids="id", weights="w", survival=("months", "died"), skip_codes=[".i"])
    return survey.calibrate({"arm": {1: 400, 2: 600}})


def main(folder):
    for library in ("polars", "pandas"):
        earlier = survey_from_stata(library, 80).impute(m=2, seed=7, by="arm", iterations=2)
        imputed = survey_from_stata(library, 90).impute(keep=earlier, seed=8, by="arm")
        imputed.save(folder / f"format_2_{library}.dfi")
    imputed.pipe(lambda d: d[d.months >= 20]).save(folder / "format_2_piped.dfi")
    mean = imputed.mean("pay", where="months >= 20").to_frame()
    expected = {
        "pay": [[None if pd.isna(x) else x for x in d.pay] for d in imputed],
        "months": imputed[0].months.tolist(),
        "mean": [mean.estimate[0], mean.std_error[0]],
    }
    (folder / "format_2_expected.json").write_text(json.dumps(expected))
    (folder / "format_2_schema.json").write_text(dfi.Schema(**SCHEMA).to_json(), "utf-8")


if __name__ == "__main__":
    main(Path(__file__).parent)
