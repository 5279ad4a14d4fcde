"""Time a pooled regression on NHANES adults, beside R's svyglm with mitools and statsmodels.

    python benchmarks/analysis_speed.py DATA

DATA is a folder that holds nhanesraw_2009_2012.parquet, and Rscript must be on the path. Everyone
gets the same 15 imputations. The peers' frames, and R's design objects, are built before the clock
starts. Each time is the median of five calls that follow a first one.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import df_impute  # noqa: F401 (registers df.mi)

TERMS = "Age + Gender + Race1 + Education + Poverty + BMI + Smoke100"
LINEAR, LOGIT = f"BPSysAve ~ {TERMS}", f"Diabetes ~ {TERMS}"
DESIGN = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "psu": "SDMVPSU"}

R_SCRIPT = """
suppressMessages({ library(survey); library(mitools) })
arguments <- commandArgs(TRUE)
long <- read.csv(arguments[1], stringsAsFactors = TRUE)
frames <- imputationList(split(long, long$imputation))
design <- svydesign(~SDMVPSU, strata = ~SDMVSTRA, weights = ~WTMEC2YR, nest = TRUE, data = frames)
for (i in 1:2) {
  formula <- as.formula(arguments[i + 1])
  family <- list(gaussian(), quasibinomial())[[i]]
  pooled <- function() MIcombine(with(design, svyglm(formula, family = family)))
  age <- coef(pooled())[["Age"]]
  cat(median(replicate(5, system.time(pooled())[["elapsed"]])), sprintf("%.12g", age), "\\n")
}
"""


def timed(call):
    """The seconds that a call takes, and the coefficient of age that it gives."""
    age, seconds = call(), []
    for _ in range(5):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return np.median(seconds), age


def ours(imputed, formula, family="gaussian"):
    return timed(lambda: imputed.regress(formula, family).to_frame().set_index("term").estimate.Age)


def in_r(imputed):
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "time.R"), Path(folder, "long.csv")
        script.write_text(R_SCRIPT)
        imputed.to_long().to_csv(data, index=False)
        lines = subprocess.check_output(["Rscript", script, data, LINEAR, LOGIT], text=True)
    return [tuple(map(float, line.split())) for line in lines.splitlines()]


def statsmodels_loop(frames):
    fits = [smf.ols(LINEAR, frame).fit() for frame in frames]
    estimates = pd.DataFrame([fit.params for fit in fits])
    total = np.mean([fit.bse**2 for fit in fits], axis=0) + (1 + 1 / len(fits)) * estimates.var()
    return pd.DataFrame({"estimate": estimates.mean(), "std_error": total**0.5}).estimate.Age


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    nhanes = pd.read_parquet(parser.parse_args().data / "nhanesraw_2009_2012.parquet")
    columns = ["BPSysAve", "Diabetes", *TERMS.split(" + ")]
    adults = nhanes.query("Age >= 20 and WTMEC2YR > 0")
    designed = adults[[*columns, *DESIGN.values()]].mi.declare(**DESIGN).impute(m=15, seed=1)
    plain = adults[columns].mi.impute(m=15, seed=1)
    frames = list(plain)
    r_linear, r_logit = in_r(designed)
    print(f"{len(adults):,} rows, 15 imputations")
    for name, (seconds, age), peer, (peer_seconds, peer_age) in [
        ("design-based linear", ours(designed, LINEAR), "svyglm + mitools", r_linear),
        ("design-based logit", ours(designed, LOGIT, "logit"), "svyglm + mitools", r_logit),
        ("linear", ours(plain, LINEAR), "statsmodels", timed(lambda: statsmodels_loop(frames))),
    ]:
        np.testing.assert_allclose(age, peer_age, rtol=1e-5)
        ratio = peer_seconds / seconds
        print(f"{name:20} {seconds:.3f} s   {peer:17} {peer_seconds:.3f} s   {ratio:.1f} times")


if __name__ == "__main__":
    main()
