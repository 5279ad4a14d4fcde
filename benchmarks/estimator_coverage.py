"""Do the intervals of the descriptive estimators cover as well after imputing as before deletion?

    python -m benchmarks.estimator_coverage [--runs 1000] [--jobs 1] [--m 5] [--complete-cases]

The population is that of analysis_coverage.py, with a log-normal income. A sample takes 3 PSUs
from each of 15 strata, and 20 people from each PSU. About 30% of the incomes and 12% of the
tenures are missing at random.
"""

import argparse
import warnings
from functools import cache

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

import df_impute as dfi
from benchmarks.analysis_coverage import DESIGN, draw, population

STANDARD = {False: 0.7, True: 0.3}
LINE = 16_000


def in_money(people):
    return pd.DataFrame(
        {
            **{name: people[name] for name in ("w", "stratum", "psu") if name in people},
            "age": people.age,
            "old": people.age > 0,
            "schooling": people.schooling,
            "renter": people.renter,
            "spending": 15_000 * np.exp(0.2 * people.age + 0.2 * people.schooling),
            "income": 20_000 * np.exp(0.35 * (people.income - 10)),
        }
    )


def median(frame, weights):
    income = frame["income"].to_numpy()
    order = np.argsort(income)
    running = np.cumsum(weights[order])
    return income[order[np.searchsorted(running, running[-1] / 2)]]


ESTIMATORS = {
    "ratio": lambda d: d.ratio("spending", "income"),
    "std": lambda d: d.std("income"),
    "gini": lambda d: d.gini("income"),
    "poverty": lambda d: d.poverty("income"),
    "poverty of renters": lambda d: d.poverty("income", where="renter == True"),
    "poverty at a line": lambda d: d.poverty("income", line=LINE),
    "standardised mean": lambda d: d.mean("income", standardize={"old": STANDARD}),
    "crosstab, first cell": lambda d: d.crosstab("renter", "old"),
    "ratio of two means": lambda d: d.mean("income", by="renter").contrast(
        "income[renter=True] / income[renter=False]"
    ),
    "estimate(median)": lambda d: d.estimate(median),
}


@cache
def truth():
    people = in_money(population())
    income = people.income
    ranks = np.arange(1, len(income) + 1)
    is_poor = income <= 0.6 * income.median()
    values = [
        people.spending.sum() / income.sum(),
        income.std(),
        np.sort(income) @ (2 * ranks - len(income) - 1) / (len(income) * income.sum()),
        is_poor.mean(),
        is_poor[people.renter].mean(),
        (income <= LINE).mean(),
        sum(share * income[people.old == old].mean() for old, share in STANDARD.items()),
        (~people.renter & ~people.old).mean(),
        income[people.renter].mean() / income[~people.renter].mean(),
        income.median(),
    ]
    return np.array(values)


def intervals(data):
    """(estimators, 3): the first estimate of each, and its limits."""
    lines = []
    for estimator in ESTIMATORS.values():
        columns = estimator(data)._columns(0.95)  # those of to_frame, without the cost of a frame
        lines.append([columns[name][0] for name in ("estimate", "conf_low", "conf_high")])
    return lines


def run(seed, m, complete_cases):
    rng = np.random.default_rng([2, seed])
    sample = in_money(draw(rng))
    chances = {
        "income": expit(-1.4 + 0.8 * sample.age + sample.stratum / 15),
        "renter": expit(-2.2 + 0.5 * sample.age),
    }
    holes = {name: sample[name].mask(rng.random(len(sample)) < p) for name, p in chances.items()}
    survey = sample.assign(**holes).mi.declare(**DESIGN)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", dfi.ImputationWarning)
        data = [sample.mi.declare(**DESIGN), survey.impute(m=m, seed=seed, n_jobs=1)]
        return [intervals(each) for each in data + [survey.complete_cases()] * complete_cases]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--m", type=int, default=5)
    parser.add_argument("--complete-cases", action="store_true")
    arguments = parser.parse_args()
    runs = (
        delayed(run)(seed, arguments.m, arguments.complete_cases) for seed in range(arguments.runs)
    )
    # Each is (runs, kinds of data, estimators).
    estimate, low, high = np.moveaxis(Parallel(arguments.jobs)(runs), -1, 0)
    covers = 100.0 * ((low <= truth()) & (truth() <= high))
    gap = covers[:, 1] - covers[:, 0]
    names = ["before deletion", "imputed", "complete cases"]
    table = dict(zip(names, covers.mean(axis=0), strict=False))
    table["gap"] = gap.mean(axis=0)
    table["its MC error"] = gap.std(axis=0) / np.sqrt(arguments.runs)
    table["bias / sd"] = (estimate[:, 1].mean(axis=0) - truth()) / estimate[:, 1].std(axis=0)
    print(f"Coverage of 95% intervals, in percent of {arguments.runs:,} runs, m = {arguments.m}")
    print(pd.DataFrame(table, list(ESTIMATORS)).round(2).to_string())


if __name__ == "__main__":
    main()
