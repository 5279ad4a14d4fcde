"""The response model on simulated schools.

python benchmarks/models_response.py time             one chain of 20,000 sweeps
python benchmarks/models_response.py coverage 250     the intervals, over so many data sets
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
from models_data import SCHOOL_FORMULA, SCHOOL_TRUTH, SCHOOL_VARIANCE, schools

import df_impute as dfi


def fit(seed, **settings):
    survey = schools(np.random.default_rng([seed, 1])).mi.declare(group="school")
    return survey.response_model(SCHOOL_FORMULA, at_most="places", chains=1, seed=seed, **settings)


def timing():
    fit(0, iterations=10)  # compiles
    wall, cpu = time.perf_counter(), time.process_time()
    model = fit(0, iterations=20_000)
    print(model)
    print(f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU time")


def coverage(runs):
    """The summary is printed every ten runs, as the study is slow."""
    truth, lines = np.append(SCHOOL_TRUTH, SCHOOL_VARIANCE), []
    for run in range(1, runs + 1):
        model = fit(run, iterations=450, burn_in=30)
        for name, result in {"sampler": model, "complete cases": model.complete_cases}.items():
            table = result.to_frame()
            covered = (table.conf_low <= truth) & (truth <= table.conf_high)
            lines.append(table.assign(fit=name, bias=table.estimate - truth, coverage=covered))
        if run % 10 == 0 or run == runs:
            by_term = pd.concat(lines).groupby(["fit", "term"], sort=False)
            summary = by_term[["bias", "std_error", "coverage", "ess"]].mean()
            summary = summary.assign(sd=by_term.estimate.std()).round(3).to_string()
            print(f"{summary}\n{run} data sets\n", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dfi.ImputationWarning)
    timing() if sys.argv[1] == "time" else coverage(int(sys.argv[2]))
