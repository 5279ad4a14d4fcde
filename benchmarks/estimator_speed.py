"""Time the descriptive estimators on NHANES adults, beside R's survey with mitools.

    python benchmarks/estimator_speed.py DATA [--runs 5]

DATA is a folder that holds nhanesraw_2009_2012.parquet, and Rscript must be on the path. Both get
the same 15 imputations. R's design objects are built before the clock starts. Each time is the
median CPU time of the calls that follow a first one, and the first estimates must agree.

survey has no Gini coefficient or relative poverty rate, so R is given their influence values in
vectorised code, and svytotal. For a function of the user's, R makes its own replicates once,
off the clock.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import df_impute  # noqa: F401 (registers df.mi)

DESIGN = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "psu": "SDMVPSU"}
COLUMNS = ["Age", "Gender", "Race1", "Education", "Poverty", "BMI", "TotChol", "DirectChol"]
STANDARD = {"band": {"20-39": 0.3966, "40-59": 0.3718, "60+": 0.2316}}

R_SCRIPT = """
suppressMessages({ library(survey); library(mitools) })
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
frames <- imputationList(split(long, long$imputation))
all <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = frames)
replicated <- lapply(all$designs, as.svrepdesign, type = "JKn")

pooled <- function(f, designs = all$designs) coef(MIcombine(lapply(designs, f)))[[1]]
from_influence <- function(f) {
  parts <- lapply(all$designs, function(s) f(s$variables$Poverty, weights(s)))
  variances <- Map(function(part, s) vcov(svytotal(matrix(part$z), s)), parts, all$designs)
  coef(MIcombine(lapply(parts, `[[`, "value"), variances))[[1]]
}
gini <- function(y, w) {
  o <- order(y); size <- sum(w); total <- sum(w * y); distances <- y
  distances[o] <- y[o] * (2 * cumsum(w[o]) - size) + total - 2 * cumsum((w * y)[o])
  value <- sum(w * distances) / (2 * size * total)
  list(value = value, z = distances / (size * total) - value * (1 / size + y / total))
}
poverty <- function(y, w) {
  o <- order(y); median <- y[o][which(cumsum(w[o]) >= sum(w) / 2)[1]]
  density <- function(at) weighted.mean(dnorm(y, at, 0.9 * sd(y) * length(y)^-0.2), w)
  value <- weighted.mean(y <= 0.6 * median, w)
  slope <- 0.6 * density(0.6 * median) / density(median)
  list(value = value, z = ((y <= 0.6 * median) - value - slope * ((y <= median) - 0.5)) / sum(w))
}
jobs <- list(
  ratio = function() pooled(function(s) svyratio(~TotChol, ~DirectChol, s)),
  `ratio by race` = function() {
    pooled(function(s) svyby(~TotChol, ~Race1, s, svyratio, denominator = ~DirectChol))
  },
  std = function() pooled(function(s) svycontrast(svyvar(~BMI, s), quote(sqrt(BMI)))),
  gini = function() from_influence(gini),
  poverty = function() from_influence(poverty),
  `poverty at a line` = function() pooled(function(s) svymean(~ as.numeric(Poverty <= 1), s)),
  `standardised mean by race` = function() pooled(function(s) {
    svyby(~BMI, ~Race1, svystandardize(s, ~band, ~Race1, c(0.3966, 0.3718, 0.2316)), svymean)
  }),
  `crosstab and its test` = function() {
    lapply(all$designs, function(s) svychisq(~ Education + Race1, s))
    pooled(function(s) svymean(~ interaction(Education, Race1), s))
  },
  `design effect` = function() {
    fits <- lapply(all$designs, function(s) svymean(~BMI, s, deff = "replace"))
    coef(MIcombine(fits))[[1]]
  },
  `ratio of two means` = function() pooled(function(s) {
    svycontrast(svyby(~BMI, ~Gender, s, svymean, covmat = TRUE), quote(male / female))
  }),
  `own function` = function() pooled(function(s) {
    withReplicates(s, function(w, d) exp(sum(w * log(d$BMI)) / sum(w)))
  }, replicated)
)
seconds <- function(job) sum(system.time(job(), gcFirst = FALSE)[1:2])
cat(jsonlite::toJSON(digits = I(12), lapply(jobs, function(job) {
  value <- job()
  c(median(replicate(as.integer(arguments[2]), seconds(job))), value)
})))
"""


def geometric_mean(frame, weights):
    return np.exp(weights @ np.log(frame["BMI"].to_numpy()) / weights.sum())


def tested(table):
    table.test()
    return table


JOBS = {
    "ratio": lambda i: i.ratio("TotChol", "DirectChol"),
    "ratio by race": lambda i: i.ratio("TotChol", "DirectChol", by="Race1"),
    "std": lambda i: i.std("BMI"),
    "gini": lambda i: i.gini("Poverty"),
    "poverty": lambda i: i.poverty("Poverty"),
    "poverty at a line": lambda i: i.poverty("Poverty", line=1),
    "standardised mean by race": lambda i: i.mean("BMI", standardize=STANDARD, by="Race1"),
    "crosstab and its test": lambda i: tested(i.crosstab("Education", "Race1")),
    "design effect": lambda i: i.mean("BMI"),
    "ratio of two means": lambda i: i.mean("BMI", by="Gender").contrast(
        "BMI[Gender=male] / BMI[Gender=female]"
    ),
    "own function": lambda i: i.estimate(geometric_mean),
}


def imputations(folder):
    nhanes = pd.read_parquet(folder / "nhanesraw_2009_2012.parquet")
    adults = nhanes.query("Age >= 20 and WTMEC2YR > 0")[[*COLUMNS, *DESIGN.values()]]
    adults = adults.assign(band=pd.cut(adults.Age, [19, 39, 59, 99], labels=[*STANDARD["band"]]))
    return adults.mi.declare(**DESIGN).impute(m=15, seed=1, n_jobs=1)


def timed(job, imputed, runs):
    """The CPU seconds that a job takes, and its first estimate."""
    value = job(imputed).to_frame().estimate[0]
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        job(imputed).to_frame()
        seconds.append(time.process_time() - start)
    return np.median(seconds), value


def in_r(imputed, runs):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "time.R")
        data = Path(folder, "long.csv")
        script.write_text(R_SCRIPT)
        imputed.to_long().to_csv(data, index=False)
        return json.loads(subprocess.check_output(["Rscript", script, data, str(runs)]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    imputed = imputations(arguments.data)
    from_r = in_r(imputed, arguments.runs)
    print(f"{len(imputed[0]):,} rows, 15 imputations, CPU seconds")
    for name, job in JOBS.items():
        seconds, value = timed(job, imputed, arguments.runs)
        r_seconds, r_value = from_r[name]
        np.testing.assert_allclose(value, r_value, rtol=1e-6, err_msg=name)
        print(f"{name:26} {seconds:.4f}   R {r_seconds:.3f}   {r_seconds / seconds:5.1f} times")


if __name__ == "__main__":
    main()
