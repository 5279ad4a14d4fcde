"""What a declared questionnaire costs: per sweep, in validation, and in advice.

python benchmarks/questionnaire_speed.py [sweeps] [validation] [advice]
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl

import df_impute as dfi
from df_impute._imputation.impute import read_request


def timed(job, repeats=1):
    """The best wall-clock and CPU seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter(), time.process_time()
        job()
        times.append((time.perf_counter() - start[0], time.process_time() - start[1]))
    return np.min(times, axis=0)


def show(label, seconds):
    print(f"{label:<44}{seconds[0]:9.4f} s wall{seconds[1]:9.4f} s CPU", flush=True)


def sweeps():
    def per_sweep(survey):
        short, long = (
            timed(lambda n=n: survey.impute(m=1, seed=1, iterations=n, n_jobs=1)) for n in (1, 3)
        )
        return (long - short) / 2

    dfi.datasets.life_course_survey(400).impute(m=1, seed=1, iterations=1)  # compiles
    survey = dfi.datasets.life_course_survey()
    declared, bare = per_sweep(survey), per_sweep(survey.data.mi)
    show("11,649 x 213, one sweep, declared", declared)
    show("11,649 x 213, one sweep, bare", bare)
    print(f"declared / bare: {declared[1] / bare[1]:.2f}")


def validation():
    for n, repeats in [(1000, 20), (1_000_000, 3)]:
        validate(n, repeats)


def validate(n, repeats):
    rng, columns = np.random.default_rng(0), {}
    declared = {key: {} for key in ("filters", "bounds", "ordinal", "missing_codes")}
    for topic in "abcdef":
        asked, gross = rng.random(n) < 0.6, rng.integers(500, 9000, n)
        columns[f"{topic}_any"] = np.where(asked, "yes", "no")
        columns[f"{topic}_rating"] = pd.Categorical.from_codes(rng.integers(-1, 3, n), list("LMH"))
        columns[f"{topic}_gross"] = np.where(asked, gross, np.nan)
        columns[f"{topic}_net"] = np.where(
            asked, np.where(rng.random(n) < 0.1, -9, gross // 2), np.nan
        )
        columns[f"{topic}_years"] = rng.integers(0, 50, n)
        declared["filters"][f"{topic}_gross", f"{topic}_net"] = f"{topic}_any == 'yes'"
        declared["bounds"] |= {f"{topic}_net": (0, f"{topic}_gross"), f"{topic}_years": (0, 60)}
        declared["ordinal"][f"{topic}_rating"] = list("LMH")
        declared["missing_codes"][f"{topic}_net"] = [-9]
    frame, schema = pd.DataFrame(columns), dfi.Schema(**declared)
    for library, given in {"pandas": frame, "polars": pl.from_pandas(frame)}.items():
        show(
            f"validate {n:,} x 30, {library}", timed(lambda d=given: d.mi.declare(schema), repeats)
        )


def advice():
    for shape in [(748, 9), (100_000, 30), (5000, 500)]:
        rng = np.random.default_rng(0)
        frame = pd.DataFrame(np.round(10 * rng.normal(size=shape))).mask(rng.random(shape) < 0.2)
        # Read anew each time, since a column remembers its distinct values.
        times = timed(lambda d=frame: read_request(dfi.Survey(d)._validated), 3)
        show("reading and advice, {:,} x {}".format(*shape), times)


if __name__ == "__main__":
    warnings.simplefilter("ignore", dfi.ImputationWarning)
    parts = {part.__name__: part for part in (sweeps, validation, advice)}
    for name in sys.argv[1:] or parts:
        parts[name]()
