"""Measure how often each test rejects at the 5% level, when its null is true and when it is false.

    python -m benchmarks.validity.size [SETTING ...] [--runs 1000] [--power-runs 200]

A setting is named like psus-sparse-holes, and any part of a name selects those that have it.
R's svychisq is run on the samples before deletion, if Rscript is on the path.
"""

import argparse
import shutil
import subprocess
import tempfile
import warnings
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import df_impute as dfi
from benchmarks.validity.size_cases import DESIGNS, Setting, Trial, tests_of

SETTINGS = [Setting(*each) for each in product(DESIGNS, (False, True), (False, True))]
SVYCHISQ = """
suppressMessages(library(survey)); options(warn = -1)
arguments <- commandArgs(TRUE)
samples <- read.csv(arguments[1], stringsAsFactors = TRUE)
for (d in split(samples, samples$run)) {
  d <- droplevels(d)
  design <- switch(arguments[2],
    psus = svydesign(~psu, strata = ~stratum, weights = ~w, data = d),
    replicates = svrepdesign(
      weights = ~w, repweights = "^r[0-9]", type = "Fay", rho = 0.5, data = d
    ),
    weights = svydesign(~1, weights = ~w, data = d),
    svydesign(~1, data = d)
  )
  cat(tryCatch(svychisq(~ a + g, design)$p.value, error = function(e) NaN), "\\n")
}
"""


def p_values(setting, runs, null, only=None):
    """(runs, tests), with NaN where a test was refused."""
    tests = tests_of(setting, null)
    tests = {name: test for name, test in tests.items() if not only or only in name}
    lines = []
    samples = []
    for run in range(runs):
        trial = Trial(setting, run, null)
        lines.append({name: answer(test, trial) for name, test in tests.items()})
        samples.append(trial.complete.drop(columns=["x", "y", "z"]).assign(run=run))
    table = pd.DataFrame(lines)
    if "Table, 4 x 5" in tests and not setting.holes and shutil.which("Rscript"):
        table.insert(1, "The same by R's svychisq", svychisq(pd.concat(samples), setting.design))
    return table


def answer(test, trial):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dfi.ImputationWarning)
        try:
            return test(trial)
        except (dfi.DataError, dfi.SchemaError):  # such as a level without events or rows
            return np.nan


def svychisq(samples, design):
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "test.R")
        data = Path(folder, "samples.csv")
        program.write_text(SVYCHISQ)
        samples.to_csv(data, index=False)
        output = subprocess.check_output(["Rscript", program, data, design], text=True)
    return np.array(output.split(), dtype=float)


def rejections(setting, runs, null, only):
    p = p_values(setting, runs, null, only)
    result = pd.DataFrame({"answered": p.count(), "rejected": (p < 0.05).sum()})
    result = result.rename_axis("test").reset_index()
    return result.assign(setting=setting.name, null=null, runs=runs)


def tables(results):
    """Percentages by test and setting. A refusal counts as no rejection."""
    results = results.assign(
        rejected=100 * results.rejected / results.runs,
        refused=100 - 100 * results.answered / results.runs,
    )
    for title, null, column in [
        ("Size", True, "rejected"),
        ("Refused under the null", True, "refused"),
        ("Power", False, "rejected"),
    ]:
        part = results[results.null == null]
        if len(part):
            yield title, part.pivot_table(column, "test", "setting", sort=False)


def markdown(table):
    """A column for each design, complete and with holes. A cell holds "balanced / sparse"."""
    titles = {
        "psus": "30 PSUs",
        "replicates": "Replicates",
        "weights": "Weights",
        "small": "90 rows",
        "large": "600 rows",
    }
    columns = {}
    for design, state in product(DESIGNS, ("complete", "holes")):
        pair = table.reindex(columns=[f"{design}-{c}-{state}" for c in ("balanced", "sparse")])
        if pair.notna().any(axis=None):
            title = titles[design] + (", holes" if state == "holes" else "")
            columns[title] = [
                "" if np.isnan(line).all() else "{:.1f} / {:.1f}".format(*line)
                for line in pair.to_numpy()
            ]
    lines = [["Test", *columns], ["---", *["--:"] * len(columns)]]
    lines += zip(table.index, *columns.values(), strict=True)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("settings", nargs="*", default=[""])
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--power-runs", type=int, default=200)
    parser.add_argument("--test", help="run only the tests whose name contains this")
    parser.add_argument("--csv", type=Path, help="append counts here, and report all that it holds")
    args = parser.parse_args()
    chosen = [each for each in SETTINGS if any(part in each.name for part in args.settings)]
    if not chosen:
        parser.error(f"choose from {[each.name for each in SETTINGS]}")
    results = []
    for setting, (null, runs) in product(chosen, [(True, args.runs), (False, args.power_runs)]):
        if runs:
            results.append(rejections(setting, runs, null, args.test))
        if runs and args.csv:
            results[-1].to_csv(args.csv, mode="a", header=not args.csv.exists(), index=False)
    counts = pd.read_csv(args.csv) if args.csv else pd.concat(results)
    counts = counts.drop_duplicates(["test", "setting", "null"], keep="last")
    for title, table in tables(counts):
        print(f"\n{title}, in %\n\n{markdown(table)}")


if __name__ == "__main__":
    main()
