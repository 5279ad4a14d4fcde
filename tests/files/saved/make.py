"""How the files of format 1 were made. Never replace them; a new format adds its own."""

import json
from pathlib import Path

import pandas as pd

import df_impute as dfi

SCHEMA = {
    "ids": ["person"],
    "ordinal": {"health": ["poor", "fair", "good"]},
    "nominal": ["region"],
    "numeric": {"age": {"99 OR MORE": 99}},
    "labels": {"region": {1: "north", 2: "south"}},
    "filters": {"pay": "employed == 'yes'"},
    "narrow": {"hours": {"employed == 'no'": (0, 0)}},
    "brackets": {"pay": dfi.Brackets("band", {1: (0, 1500), 2: (1500, None)})},
    "coarse": {"health": {"not good": ["poor", "fair"]}},
    "censored": {"wealth": 1e6},
    "bounds": {"first_job": (14, "age")},
    "rules": ["net <= pay"],
    "derived": {"bmi": "weight / (height / 100) ** 2"},
    "skip_values": {"pay": 0},
    "missing_codes": {"pay": [-7, (-99, -90)]},
    "skip_codes": {"pay": [-1]},
    "invalid": "blank",
    "weights": "w",
    "replicates": dfi.Replicates(["r1", "r2"], kind="fay", rho=0.5),
    "group": "school",
    "panel": ("person", "wave"),
    "constant": {"sex": "person"},
}


def save_odd_columns(folder):
    """0.2.0 wrote this file, and could not read it."""
    step = pd.DateOffset(months=1, days=1)
    days = pd.date_range("2020", periods=6, freq=step, tz="dateutil/Europe/London")
    media = [("tv", "radio"), ("web",), None] * 2
    frame = pd.DataFrame({"y": [1.0, None, 3, 4, 2, 1], "media": media, "day": days}, index=days)
    frame.mi.impute(m=2, seed=1, iterations=1).save(folder / "format_1_odd.dfi")


def main(folder):
    for library in ("polars", "pandas"):
        survey = dfi.datasets.household_survey(80, library=library)
        imputed = survey.impute(m=2, seed=7, iterations=4)
        imputed.save(folder / f"format_1_{library}.dfi")
    imputed.pipe(lambda d: d[d.age >= 40]).save(folder / "format_1_piped.dfi")
    names = ["age", "health", "employed", "pay", "smokes", "weight"]
    mean = imputed.mean("weight", where="age >= 40").to_frame()
    expected = {
        "frames": [{n: [None if pd.isna(x) else x for x in d[n]] for n in names} for d in imputed],
        "mean": [mean.estimate[0], mean.std_error[0]],
    }
    (folder / "format_1_expected.json").write_text(json.dumps(expected))
    save_odd_columns(folder)
    (folder / "format_1_schema.json").write_text(dfi.Schema(**SCHEMA).to_json())


if __name__ == "__main__":
    main(Path(__file__).parent)
