"""Impute public surveys under their skip rules, and check the result with plain pandas.

python benchmarks/questionnaire_public.py DATA_FOLDER [case ...]

The folder holds, as Parquet files, NHANES 2009-2012 and 2013-2014 (US National Center for Health
Statistics), the 2021 Consumer Expenditure Survey (US Bureau of Labor Statistics) and the 2012
Canadian Community Health Survey on mental health (Statistics Canada).
"""

import sys
import time
import warnings
from pathlib import Path

import pandas as pd

import df_impute as dfi

NHANES = {
    **dict.fromkeys(["Education", "MaritalStatus", "Smoke100"], "Age >= 20"),
    **dict.fromkeys(["SmokeNow", "SmokeAge"], "Smoke100 == 'Yes'"),
    "DiabetesAge": "Diabetes == 'Yes'",
    "PhysActiveDays": "PhysActive == 'Yes'",
    "nPregnancies": "Gender == 'female' and Age >= 20",
    "nBabies": "nPregnancies >= 1",
    "Age1stBaby": "nBabies >= 2",
    **dict.fromkeys(["AgeFirstMarij", "RegularMarij"], "Marijuana == 'Yes'"),
    "AgeRegMarij": "RegularMarij == 'Yes'",
    "AlcoholDay": "AlcoholYear > 0",
}
# The other columns of 2013-2014 with codes for "refused" and "don't know", by the codes' width.
ONE_DIGIT = [
    "DMQMILIZ",
    "DMQADFC",
    "DMDCITZN",
    "ALQ151",
    "INQ020",
    "INQ012",
    "INQ030",
    "INQ060",
    "INQ080",
    "INQ090",
    "INQ132",
    "INQ140",
    "INQ150",
    "INDFMMPC",
    "INQ244",
]
TWO_DIGITS = [
    "DMDBORN4",
    "DMDYRSUS",
    "DMDMARTL",
    "DMDHRMAR",
    "DMDHRBR4",
    "INDFMIN2",
    "SMQ621",
    "IND235",
    "IND247",
]
THREE_DIGITS = ["SMD055", "SMD057", "SMD650", "SMQ848", "ALQ141Q", "ALQ160"]
INCOME_LEVELS = [*range(1, 11), 14, 15]
INCOME_SPANS = {12: INCOME_LEVELS[4:], 13: INCOME_LEVELS[:4]}
# Ranges that contain the amounts which the file gives for each bracket.
ASSET_BRACKETS = {
    "IRA": [0, 2000, 10_000, 50_000, 200_000, 450_000, None],
    "LIQUID": [0, 500, 1000, 2500, 10_000, 35_000, None],
}


def check(survey, may_skip=lambda name: False, **options):
    """Count the cells that break a filter, and the eligible ones that stay empty."""
    start = time.process_time()
    imputed = survey.impute(m=2, seed=1, iterations=2, n_jobs=1, **options)
    filters, frames, broken, empty = survey.schema.filters, list(imputed), 0, 0
    carried = {name for names in survey.schema._declarations.companions.values() for name in names}
    for frame in frames:
        for name in options.get("columns") or [name for name in frame if name not in carried]:
            asked = frame.eval(filters[name]) if name in filters else pd.Series(True, frame.index)
            broken += (frame[name].notna() & ~asked).sum()
            empty += (frame[name].isna() & asked & ~pd.Series(may_skip(name), frame.index)).sum()
    print(repr(survey))
    print(f"{broken} violations, {empty} empty, {time.process_time() - start:.1f} s CPU")
    return frames


def nhanes(folder):
    frame = pd.read_parquet(folder / "nhanesraw_2009_2012.parquet")
    design = {"weights": "WTINT2YR", "strata": "SDMVSTRA", "psu": "SDMVPSU"}
    codes = {("PhysActiveDays", "TVHrsDayChild", "CompHrsDayChild"): [77, 99]}
    survey = frame.mi.declare(
        ids="ID", filters=NHANES, missing_codes=codes, invalid="blank", **design
    )
    completed = check(survey)[0]
    suggested = frame.mi.suggest_filters()
    same = [
        name
        for name, rule in NHANES.items()
        if name in suggested and completed.eval(suggested[name]).equals(completed.eval(rule))
    ]
    print(f"suggest_filters selects the same rows for {len(same)} of {len(NHANES)} rules")
    print("others:", {name: suggested.get(name) for name in NHANES if name not in same})


def nhanes_codes(folder):
    frame = pd.read_parquet(folder / "nhanes_2013_2014_rawcodes.parquet")
    survey = frame.mi.declare(
        ids=["SEQN", "SMDUPCA", "SMD100BR"],
        filters={
            "SMQ020": "RIDAGEYR >= 18",
            ("SMQ040", "SMD030"): "SMQ020 == 1",
            "SMQ050Q": "SMQ040 == 3",
            "ALQ120Q": "ALQ101 == 1 or ALQ110 == 1",
            "ALQ130": "ALQ120Q > 0",
        },
        missing_codes={
            ("SMQ020", "SMQ040", "ALQ101", "ALQ110", *ONE_DIGIT): [7, 9],
            ("SMD030", "ALQ120Q", "ALQ130", *THREE_DIGITS): [777, 999],
            "SMQ852Q": [7777, 9999],
            "SMQ050Q": [66666, 77777, 99999],
            ("INDHHIN2", *TWO_DIGITS): [77, 99],
        },
        ordinal={"INDHHIN2": INCOME_LEVELS},
        coarse={"INDHHIN2": INCOME_SPANS},
    )
    frames = check(survey, lambda name: name in survey.schema.ids)
    outside = sum(
        (~completed.INDHHIN2[code == frame.INDHHIN2].isin(levels)).sum()
        for completed in frames
        for code, levels in INCOME_SPANS.items()
    )
    print(outside, "incomes outside their coarse answer")


def expenditure(folder):
    frame = pd.read_parquet(folder / "ce2021_loh.parquet")
    filters = {f"{name}X": f"{name} == '1'" for name in ("IRA", "LIQUID", "RETSURV")}
    filters["AGE2"] = "MARITAL1 == '1'"
    flags = {name: f"{name}_" for name in ("IRAX", "LIQUIDX", "LIQUID", "AGE2")}
    flags |= {"RETSURVX": "RETS_RVX"} | ({"IRA": "IRA_"} if "IRA_" in frame else {})
    ranges = {
        name: {code: (ends[code - 1], ends[code]) for code in range(1, 7)}
        for name, ends in ASSET_BRACKETS.items()
    }
    survey = frame.mi.declare(
        filters=filters,
        flags=dfi.Flags(flags),
        brackets={f"{name}X": dfi.Brackets(f"{name}B", given) for name, given in ranges.items()},
        weights="FINLWT21",
        invalid="blank",
    )
    frames = check(
        survey,
        lambda name: name in flags and frame[flags[name]] == "A",
        columns=[*filters, "IRA", "LIQUID"],
    )
    outside = 0
    for completed in frames:
        for name, given in ranges.items():
            for code, (low, high) in given.items():
                amounts = completed[f"{name}X"][frame[f"{name}B"] == code].dropna()
                outside += (~amounts.between(low, high or float("inf"), "left")).sum()
    print(outside, "amounts outside their bracket")


def community_health(folder):
    frame = pd.read_parquet(folder / "cchs2012_mh.parquet")
    filters = {"SMK_204": "SMK_202 == 'DAILY'", "AUD_02": "AUD_01 == 'YES'"}
    survey = frame.mi.declare(
        filters=filters,
        missing_codes=["DON'T KNOW", "REFUSAL", "NOT STATED"],
        skip_codes=["NOT APPLICABLE"],
        weights="WTS_M",
    ).declare(missing_codes={"FMI_05": [(99999.97, None)]}, skip_codes={"FMI_05": [99999.96]})
    check(survey, columns=[*filters, "SMK_202", "AUD_01", "INCGHH"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", dfi.ImputationWarning)
    cases = {case.__name__: case for case in (nhanes, nhanes_codes, expenditure, community_health)}
    for name in sys.argv[2:] or cases:
        print(f"\n{name}")
        cases[name](Path(sys.argv[1]))
