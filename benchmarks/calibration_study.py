"""Calibration after imputing: the coverage of its intervals, and its speed beside R's survey.

    python benchmarks/calibration_study.py coverage [--runs 1000] [--holes margin]
    python benchmarks/calibration_study.py speed DATA [--runs 3]

`coverage` draws two-stage samples from a generated population, and rakes them to sex, region and
the total of age. It deletes incomes at random given age and sex, and with `--holes margin` regions
too. `speed` needs Rscript, and a folder DATA that holds nhanesraw_2009_2012.parquet.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import df_impute as dfi

AREAS, PEOPLE_IN_AREA = 4000, 50
SAMPLED_AREAS, SAMPLED_IN_AREA = 60, 8

ESTIMATORS = {
    "mean": lambda data: data.mean("income"),
    "total": lambda data: data.total("income"),
    "mean in a region": lambda data: data.mean("income", where="region == 'c'"),
    "median": lambda data: data.quantile("income"),
    "slope": lambda data: data.regress("income ~ age"),
}


def population(rng):
    size = AREAS * PEOPLE_IN_AREA
    area = np.arange(size) // PEOPLE_IN_AREA
    age = np.round(rng.uniform(20, 70, size) + rng.normal(0, 4, AREAS)[area])
    male = rng.random(size) < 0.5
    region = np.digitize((age - 45) / 30 + rng.logistic(size=size), [-0.6, 0.7])
    noise = rng.normal(0, 1.5, AREAS)[area] + rng.normal(0, 6, size)
    return pd.DataFrame(
        {
            "area": area,
            "age": age,
            "sex": pd.Categorical.from_codes(male * 1, ["f", "m"]),
            "region": pd.Categorical.from_codes(region, ["a", "b", "c"]),
            "income": 20 + 0.4 * age + 4 * male + 4 * region + noise,
        }
    )


def true_values(people):
    income = people.income
    slope = np.polyfit(people.age, income, 1)[0]
    in_region = income[people.region == "c"].mean()
    return np.array([income.mean(), income.sum(), in_region, income.median(), slope])


def draw_sample(people, rng):
    areas = rng.choice(AREAS, SAMPLED_AREAS, replace=False)
    places = rng.random((SAMPLED_AREAS, PEOPLE_IN_AREA)).argsort(axis=1)[:, :SAMPLED_IN_AREA]
    rows = (areas[:, None] * PEOPLE_IN_AREA + places).ravel()
    return people.iloc[rows].assign(w=len(people) / len(rows))


def delete(sample, holes, rng):
    """About 25% of the incomes, and 15% of the regions."""
    risk = (sample.age - 45) / 25 + 0.5 * (sample.sex == "m")
    holed = sample.assign(income=sample.income.mask(rng.random(len(risk)) < expit(risk - 1.4)))
    if holes == "margin":
        holed["region"] = sample.region.mask(rng.random(len(risk)) < expit(-risk - 1.6))
    return holed


def intervals(data):
    """(estimators, 4) the estimate, its standard error and its limits."""
    lines = []
    for estimator in ESTIMATORS.values():
        table = estimator(data).to_frame()
        names = ("estimate", "std_error", "conf_low", "conf_high")
        lines.append([table[name].iloc[-1] for name in names])
    return lines


def coverage(runs, holes, m):
    rng = np.random.default_rng(0)
    people = population(rng)
    totals = {name: people[name].value_counts() for name in ("sex", "region")}
    calibration = dfi.Calibration(totals | {"age": people.age.sum()})
    schema = dfi.Schema(weights="w", psu="area", calibration=calibration)
    results = {"before deletion": [], "after imputing": []}
    for run in range(runs):
        sample = draw_sample(people, rng)
        results["before deletion"].append(intervals(dfi.Survey(sample, schema)))
        imputed = dfi.Survey(delete(sample, holes, rng), schema).impute(m=m, seed=run, n_jobs=1)
        results["after imputing"].append(intervals(imputed))

    truth = true_values(people)
    columns = {}
    for name, lines in results.items():
        estimate, std_error, low, high = np.transpose(lines, (2, 0, 1))
        spread = estimate.std(axis=0, ddof=1)
        columns[name, "coverage"] = 100 * ((low <= truth) & (truth <= high)).mean(axis=0)
        columns[name, "bias / SD"] = (estimate.mean(axis=0) - truth) / spread
        columns[name, "SE / SD"] = np.sqrt((std_error**2).mean(axis=0)) / spread
    print(f"{runs:,} runs, m = {m}, --holes {holes}, {time.process_time():.0f} CPU seconds")
    print(pd.DataFrame(columns, index=list(ESTIMATORS)).round(2).to_string())


R_SCRIPT = """
suppressMessages({ library(survey); library(mitools) })
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
frames <- imputationList(split(long, long$imputation))
design <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = frames)
margins <- ~ Gender + Race1 + Education + Age
first <- frames$imputations[[1]]
totals <- colSums(model.matrix(margins, first) * first$target)
jobs <- list(
  function(s) svymean(~BPSysAve, s),
  function(s) svyby(~BPSysAve, ~Race1, s, svymean),
  function(s) svyglm(BPSysAve ~ Age + Gender + BMI + Poverty, s)
)
for (job in jobs) {
  raked <- function(s) job(calibrate(s, margins, totals, calfun = "raking"))
  pooled <- function() MIcombine(lapply(design$designs, raked))
  error <- sqrt(vcov(pooled())[1, 1])
  seconds <- replicate(as.integer(arguments[2]), sum(system.time(pooled())[1:2]))
  cat(median(seconds), sprintf("%.12g", error), "\\n")
}
"""

JOBS = {
    "mean": lambda data: data.mean("BPSysAve"),
    "mean by race": lambda data: data.mean("BPSysAve", by="Race1"),
    "regression": lambda data: data.regress("BPSysAve ~ Age + Gender + BMI + Poverty"),
}


def speed(folder, runs):
    """Each job rakes all 15 frames, since education has holes, and then estimates and pools."""
    design = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "psu": "SDMVPSU"}
    counted = ["Gender", "Race1", "Education"]
    nhanes = pd.read_parquet(folder / "nhanesraw_2009_2012.parquet")
    adults = nhanes.query("Age >= 20 and WTMEC2YR > 0")
    adults = adults[["BPSysAve", "BMI", "Poverty", "Age", *counted, *design.values()]]
    adults = adults.astype(dict.fromkeys(counted, "str"))
    imputed = adults.mi.declare(**design).impute(m=15, seed=1, n_jobs=1)

    # The totals are those of a population a little older than the weights say.
    first = imputed[0]
    target = first.WTMEC2YR * (0.8 + first.Age / 200)
    totals = {name: target.groupby(first[name]).sum() for name in counted}
    totals["Age"] = float(target @ first.Age)

    with tempfile.TemporaryDirectory() as temporary:
        script, data = Path(temporary, "time.R"), Path(temporary, "long.csv")
        script.write_text(R_SCRIPT)
        long = imputed.to_long().assign(target=np.tile(target, len(imputed)))
        long.to_csv(data, index=False)
        lines = subprocess.check_output(["Rscript", script, data, str(runs)], text=True)

    print(f"{len(adults):,} rows, 15 imputations; the median CPU seconds of {runs} calls")
    for (name, job), line in zip(JOBS.items(), lines.splitlines(), strict=True):
        r_seconds, r_error = map(float, line.split())
        error = job(imputed.calibrate(totals)).to_frame().std_error[0]
        np.testing.assert_allclose(error, r_error, rtol=1e-5)
        seconds = []
        for _ in range(runs):
            start = time.process_time()
            job(imputed.calibrate(totals)).to_frame()
            seconds.append(time.process_time() - start)
        ours = np.median(seconds)
        ratio = r_seconds / ours
        print(f"{name:14} {ours:.3f} s   survey + mitools {r_seconds:.3f} s   {ratio:.1f} times")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["coverage", "speed"])
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--runs", type=int)
    parser.add_argument("--holes", choices=["margin", "outcome"], default="margin")
    parser.add_argument("--m", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.study == "coverage":
        coverage(arguments.runs or 1000, arguments.holes, arguments.m)
    elif arguments.data is None:
        parser.error("speed needs the folder DATA")
    else:
        speed(arguments.data, arguments.runs or 3)


if __name__ == "__main__":
    main()
