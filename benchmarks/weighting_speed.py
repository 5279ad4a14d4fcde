"""Time the forests against scikit-learn's, and the paper's two slowest estimators.

python benchmarks/weighting_speed.py DATA_FOLDER forests [--trees 100] [--jobs 2]
python benchmarks/weighting_speed.py DATA_FOLDER estimators [--jobs 2]
"""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from weighting_data import TARGET, WEIGHT, expenditure

import df_impute as dfi
from df_impute.estimators import GuideForestClassifier, GuideForestRegressor


def timed(label, function, *args, **options):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*args, **options)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{label:<40} {wall:6.2f} s wall {cpu:6.2f} s CPU", flush=True)
    return result


def forests(frame, trees, jobs):
    x, y = frame.drop(columns=TARGET), frame[TARGET]
    codes = x.apply(lambda c: c if c.dtype.kind in "iuf" else pd.factorize(c)[0]).astype("float32")
    seen, everyone = y.notna(), slice(None)
    cases = [
        (GuideForestClassifier, RandomForestClassifier, everyone, seen, 23, 2),
        (GuideForestRegressor, RandomForestRegressor, seen, y[seen], 180, 5),
    ]
    for ours, theirs, rows, target, tried, leaf in cases:
        settings = {"max_features": tried, "min_samples_leaf": leaf, "n_jobs": jobs}
        ours(2).fit(x.loc[rows], target)  # compile
        timed(ours.__name__, ours(trees, **settings).fit, x.loc[rows], target)
        timed(theirs.__name__, theirs(trees, **settings).fit, codes.loc[rows], target)


def estimators(frame, jobs):
    warnings.simplefilter("ignore", dfi.ImputationWarning)
    small = dfi.datasets.household_survey(300)  # compile
    small.impute(m=1, method="guide"), small.adjusted_mean("pay", n_trees=2)
    survey = frame.mi.declare(weights=WEIGHT)
    print(timed("DRF", survey.adjusted_mean, TARGET, seed=1, n_jobs=jobs))
    options = {"m": 1, "iterations": 10, "method": "guide", "seed": 1}
    timed("GMICE, 1 imputation of 10 sweeps", survey.impute, **options)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("what", choices=["forests", "estimators"])
    parser.add_argument("--trees", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    if args.what == "forests":
        forests(expenditure(args.data), args.trees, args.jobs)
    else:
        estimators(expenditure(args.data), args.jobs)
