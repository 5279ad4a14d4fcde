"""Do the pooled results equal R's on real surveys?

    python benchmarks/analysis_agreement.py DATA [SURVEY ...]

DATA is a folder with the Parquet files named below, and Rscript must be on the path. Each file's
columns take the roles of the tests' analysis.R, which then runs on the same completed frames.
"""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import df_impute as dfi

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from estimation.reference import analysis_cases as cases


def standardised(values):
    return (values - values.mean()) / values.std()


def thirds(values, labels):
    return pd.qcut(values.rank(method="first"), 3, labels=labels).astype(object)


def nhanes(folder):
    d = pd.read_parquet(folder / "nhanesraw_2009_2012.parquet").query("Age >= 20 and WTMEC2YR > 0")
    design = {"w": d.WTMEC2YR, "stratum": d.SDMVSTRA, "psu": d.SDMVPSU}
    return ["none", "weighted", "clustered"], design, {
        "y": d.BPSysAve, "x": standardised(d.BMI), "z": standardised(d.Age), "area": d.Gender,
        "kind": d.HomeOwn, "event": d.Diabetes.map({"No": 0, "Yes": 1}), "count": d.DaysMentHlthBad,
        "grade": d.Education.cat.codes.replace(-1, np.nan),
    }  # fmt: skip


def recs(folder):
    d = pd.read_parquet(folder / "recs2015.parquet")
    design = {"w": d.NWEIGHT} | {f"fay{r}": d[f"BRRWT{r}"] for r in range(1, 97)}
    return ["fay"], design, {
        "y": d.DOLLAREL, "x": standardised(d.TOTSQFT_EN), "z": standardised(d.HDD65),
        "area": d.Urbanicity, "kind": d.Region, "event": d.ACUsed.astype(int),
        "count": d.DOLLARNG // 200, "grade": d.YearMade.cat.codes // 2,
    }  # fmt: skip


def schools(d):
    return {
        "y": d.api00, "x": standardised(d.meals), "z": standardised(d.enroll), "area": d.awards,
        "kind": d.stype, "event": (d["sch.wide"] == "Yes").astype(int), "count": d.emer,
        "grade": thirds(d.mobility, [0, 1, 2]),
    }  # fmt: skip


def apistrat(folder):
    d = pd.read_parquet(folder / "survey_apistrat.parquet")
    return ["stratified"], {"w": d.pw, "stratum": d.stype, "fpc0": d.fpc}, schools(d)


def apiclus2(folder):
    d = pd.read_parquet(folder / "survey_apiclus2.parquet")
    design = {"stratum": 1, "psu": d.dnum, "ssu": d.snum, "fpc1": d.fpc1, "fpc2": d.fpc2}
    return ["two_stage"], design, schools(d)


def wagepan(folder):
    d = pd.read_parquet(folder / "wagepan.parquet")
    roles = {"y": d.lwage, "x": d.expersq, "z": d.union, "kind": thirds(d.hours, ["a", "b", "c"])}
    return ["panel"], {"person": d.nr, "wave": d.year}, roles | {"grade": 0}


SURVEYS = {f.__name__: f for f in (nhanes, recs, apistrat, apiclus2, wagepan)}


def completed(design, roles, m=4):
    """Delete a further twentieth and fill at random: agreement needs no good imputations."""
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(roles).astype(object)
    answers = answers.mask(rng.random(answers.shape) < 0.05)
    frames = []
    for i in range(m):
        filled = {
            name: column.mask(column.isna(), rng.choice(column.dropna(), len(column)))
            for name, column in answers.items()
        }
        frames.append(pd.DataFrame({**filled, **design, "row": answers.index, "imputation": i + 1}))
    return pd.concat(frames).infer_objects()


def on_design_df(result, sample):
    """R gives rare levels the design's df too, so ours are set to them."""
    if not isinstance(result, dfi.Estimates) or not result.pooled.design_based:
        return result
    return replace(result, pooled=result.pooled.with_df(sample.df))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("surveys", nargs="*", default=list(SURVEYS))
    arguments = parser.parse_args()
    for survey in arguments.surveys:
        designs, design, roles = SURVEYS[survey](arguments.data)
        long = completed(design, roles)
        from_r = cases.run_r(long, designs)
        for name in designs:
            imputed = cases.imputations(long, name)
            gaps = {
                case: cases.gap(on_design_df(run(imputed), imputed._sample), from_r[name][case])
                for case, run in cases.cases(name).items()
            }
            worst = max(gaps, key=gaps.get)
            over = {case: f"{gap:.1e}" for case, gap in gaps.items() if not gap < 1e-6}
            print(
                f"{survey:9} {name:11} {len(gaps):2} cases, largest gap {gaps[worst]:.1e} "
                f"({worst}), over 1e-6: {over or 'none'}",
                flush=True,
            )


if __name__ == "__main__":
    main()
