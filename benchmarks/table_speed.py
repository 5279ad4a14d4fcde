"""Time Table 1 on NHANES adults, beside the same figures from R's survey with mitools.

    python benchmarks/table_speed.py DATA [--runs 3] [--m 15]

DATA is a folder that holds nhanesraw_2009_2012.parquet, and Rscript must be on the path. Both get
the same imputations, and give means, deviations, quartiles and shares, overall and by diabetes.
R's frames and design objects are built before the clock starts, and it is spared the standardised
differences, the counts, the quartiles' intervals and the rendering. Times are medians of CPU time.
"""

import argparse
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import df_impute  # noqa: F401 (registers df.mi)

MEANS = ["Age", "BMI", "BPSysAve", "TotChol"]
MEDIANS = ["Poverty", "DirectChol"]
SHARES = ["Gender", "Race1", "Education", "Smoke100"]
COLUMNS = [*MEANS, *MEDIANS, *SHARES]
DESIGN = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "psu": "SDMVPSU"}

R_SCRIPT = """
suppressMessages({ library(survey); library(mitools) })
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
frames <- imputationList(split(long, long$imputation))
design <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = frames)
formulas <- lapply(arguments[3:5], as.formula)
means <- formulas[[1]]; medians <- formulas[[2]]; both <- formulas[[3]]
average <- function(results) Reduce(`+`, results) / length(results)
describe <- function(part) list(
  means = coef(MIcombine(with(part, svymean(both)))),
  sd = average(lapply(with(part, svyvar(means)), function(v) sqrt(diag(as.matrix(v))))),
  quartiles = average(lapply(part$designs, function(d)
    unlist(svyquantile(medians, d, c(0.25, 0.5, 0.75), ci = FALSE)))))
table_one <- function() list(
  describe(design),
  describe(subset(design, Diabetes == "No")),
  describe(subset(design, Diabetes == "Yes")))
seconds <- c()
for (run in seq_len(as.integer(arguments[2]))) {
  seconds[run] <- sum(system.time(found <- table_one())[1:2])
}
yes <- found[[3]]
cat(sprintf("%.12g", c(median(seconds), yes$means[["BMI"]], yes$sd[2], yes$quartiles[c(2, 1, 3)])))
"""


def in_r(imputed, runs):
    """The seconds, and then some figures of those with diabetes."""
    formulas = ["~" + "+".join(names) for names in (MEANS, MEDIANS, MEANS + SHARES)]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "time.R")
        data = Path(folder, "long.csv")
        script.write_text(R_SCRIPT)
        imputed.to_long().to_csv(data, index=False)
        output = subprocess.check_output(["Rscript", script, data, str(runs), *formulas], text=True)
    return [float(word) for word in output.split()]


def timed(call, runs):
    call()
    seconds = []
    for _ in range(runs):
        start = time.process_time()
        call()
        seconds.append(time.process_time() - start)
    return np.median(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--m", type=int, default=15)
    options = parser.parse_args()
    nhanes = pd.read_parquet(options.data / "nhanesraw_2009_2012.parquet")
    adults = nhanes.query("Age >= 20 and WTMEC2YR > 0")[[*COLUMNS, "Diabetes", *DESIGN.values()]]
    imputed = adults.mi.declare(**DESIGN).impute(m=options.m, seed=1, n_jobs=1)

    def table(**more):
        return imputed.summary(COLUMNS, by="Diabetes", median=MEDIANS, **more)

    r_seconds, *r_figures = in_r(imputed, options.runs)
    cells = table(digits=10).to_frame().set_index("variable").Yes
    text = cells["BMI, mean (SD)"] + cells["Poverty, median (Q1, Q3)"]
    figures = [float(number) for number in re.findall(r"[\d.]+", text)]
    np.testing.assert_allclose(figures, r_figures, rtol=1e-6)

    seconds = timed(lambda: repr(table()), options.runs)
    with_tests = timed(lambda: repr(table(test=True)), options.runs)
    print(f"{len(adults):,} rows, {len(COLUMNS)} columns, {options.m} imputations")
    print(f"summary {seconds:.3f} s   R {r_seconds:.3f} s   {r_seconds / seconds:.1f} times")
    print(f"summary with tests {with_tests:.3f} s")


if __name__ == "__main__":
    main()
