"""Time predictions, effects, Cox and Kaplan-Meier on NHANES adults, beside R's survey with mitools.

    python benchmarks/effects_speed.py DATA

DATA is a folder that holds nhanesraw_2009_2012.parquet. The Rscript on the path needs survey,
mitools and marginaleffects. Both sides get the same imputations, and each job includes its fit.
R's design objects are built before the clock starts. Each time is the median of `--runs` calls.
The survival outcome is the age at which diabetes was diagnosed.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import df_impute  # noqa: F401 (registers df.mi)

TERMS = "Gender + Race1 + Education + Poverty + BMI + Smoke100"
LOGIT = f"diabetic ~ Age + {TERMS}"
COX = f"Surv(onset, diabetic) ~ {TERMS}"
DESIGN = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "psu": "SDMVPSU"}

JOBS = {
    "predictions": lambda i: i.regress(LOGIT, "logit").predictions("Smoke100"),
    "difference": lambda i: i.regress(LOGIT, "logit").effects("Smoke100"),
    "ratio": lambda i: i.regress(LOGIT, "logit").effects("Smoke100", ratio=True),
    "slope": lambda i: i.regress(LOGIT, "logit").effects("BMI"),
    "cox": lambda i: i.regress(COX),
    "kaplan_meier": lambda i: i.survival([50, 70], by="Smoke100"),
}

R_SCRIPT = """
suppressMessages({ library(survey); library(mitools); library(marginaleffects) })
options(warn = -1)
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
frames <- imputationList(split(long, long$imputation))
design <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = frames)
margins <- function(average, ...) function(s) {
  fit <- svyglm(as.formula(arguments[2]), s, family = quasibinomial())
  found <- do.call(average, list(fit, newdata = s$variables, wts = "WTMEC2YR", ...))
  list(found$estimate, diag(found$std.error^2, nrow(found)))
}
jobs <- list(
  predictions = margins(avg_predictions, variables = "Smoke100"),
  difference = margins(avg_comparisons, variables = "Smoke100"),
  ratio = margins(avg_comparisons, variables = "Smoke100", comparison = "lnratioavg"),
  slope = margins(avg_slopes, variables = "BMI"),
  cox = function(s) {
    fit <- svycoxph(as.formula(arguments[3]), s)
    list(coef(fit), vcov(fit))
  },
  # svykm(se = TRUE) takes minutes a frame, so R gets its faster way: a jackknife over the PSUs.
  kaplan_meier = function(s) {
    found <- withReplicates(as.svrepdesign(s), function(w, d) {
      curves <- survfit(
        Surv(onset, diabetic) ~ Smoke100, d, weights = w, se.fit = FALSE, robust = FALSE
      )
      summary(curves, times = c(50, 70))$surv
    })
    list(coef(found), vcov(found))
  }
)
for (name in arguments[-(1:4)]) {
  seconds <- replicate(as.integer(arguments[4]), system.time({
    each <- lapply(design$designs, jobs[[name]])
    pooled <<- MIcombine(lapply(each, `[[`, 1), lapply(each, `[[`, 2))
  })[c("elapsed", "user.self")])
  cat(apply(seconds, 1, median), sprintf("%.12g", coef(pooled)[1]), "\\n")
}
"""


def imputed_adults(folder, m):
    nhanes = pd.read_parquet(folder / "nhanesraw_2009_2012.parquet")
    adults = nhanes.query("Age >= 20 and WTMEC2YR > 0").dropna(subset="Diabetes")
    diabetic = adults.Diabetes == "Yes"
    adults = adults.assign(
        diabetic=1 * diabetic, onset=adults.DiabetesAge.where(diabetic, adults.Age)
    )
    columns = ["diabetic", "onset", "Age", *TERMS.split(" + "), *DESIGN.values()]
    adults = adults.dropna(subset="onset")[columns]
    return adults.mi.declare(survival=("onset", "diabetic"), **DESIGN).impute(m=m, seed=1)


def ours(job, imputed, runs):
    """Elapsed and CPU seconds, and the first estimate."""
    estimate = job(imputed).pooled.estimate[0]
    seconds = []
    for _ in range(runs):
        start = np.array([time.perf_counter(), time.process_time()])
        job(imputed).to_frame()
        seconds.append([time.perf_counter(), time.process_time()] - start)
    return *np.median(seconds, axis=0), estimate


def in_r(imputed, names, runs):
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "time.R"), Path(folder, "long.csv")
        script.write_text(R_SCRIPT)
        imputed.to_long().to_csv(data, index=False)
        command = ["Rscript", script, data, LOGIT, COX, str(runs), *names]
        lines = subprocess.check_output(command, text=True).splitlines()
    return [tuple(map(float, line.split())) for line in lines]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--m", type=int, default=15)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    options = parser.parse_args()
    imputed = imputed_adults(options.data, options.m)
    print(f"{len(imputed[0]):,} rows, {options.m} imputations")
    print(f"{'':13} {'ours':>8} {'R':>9} {'times':>7} {'by CPU':>7} {'gap':>8}")
    for name, theirs in zip(options.jobs, in_r(imputed, options.jobs, options.runs), strict=True):
        own = ours(JOBS[name], imputed, options.runs)
        elapsed, cpu, estimate = np.divide(theirs, own)
        times = f"{own[0]:6.3f} s {theirs[0]:7.2f} s {elapsed:7.1f} {cpu:7.1f}"
        print(f"{name:13} {times} {abs(estimate - 1):8.1e}")


if __name__ == "__main__":
    main()
