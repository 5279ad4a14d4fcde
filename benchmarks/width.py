"""How the time of `impute` grows with the number of columns, and what a whole wide survey takes.

    python -m benchmarks.width [--m 15] [--data FOLDER]

FOLDER holds cchs2012_mh.parquet. Times are CPU seconds on one thread, with everything compiled.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import df_impute as dfi
from benchmarks.verbs_shapes import cchs


def generated(columns, rows=4000, missing=0.1):
    """Numbers on three common factors."""
    rng = np.random.default_rng(0)
    common = rng.normal(size=(rows, 3)) @ rng.normal(0, 0.5, (3, columns))
    frame = pd.DataFrame(common + rng.normal(size=(rows, columns))).add_prefix("x")
    return frame.mask(rng.random(frame.shape) < missing)


def seconds(survey, m):
    start = time.process_time()
    survey.impute(m, seed=1, n_jobs=1)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--m", type=int, default=15)
    parser.add_argument("--data", type=Path, help="time this survey, and not the generated frames")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    dfi.datasets.household_survey(8000).impute(1)
    dfi.Survey(generated(120, 2000)).impute(1)
    if args.data:
        shape = cchs(args.data)
        print(
            f"cchs, m={args.m}: {seconds(shape.frame.mi.declare(**shape.declared), args.m):.1f} s"
        )
        return
    narrow, wide = (seconds(dfi.Survey(generated(columns)), args.m) for columns in (30, 300))
    print(f"30 columns: {narrow:.2f} s; 300 columns: {wide:.2f} s; ratio {wide / narrow:.1f}")


if __name__ == "__main__":
    main()
