"""Do the 95% intervals cover, in stratified cluster samples with nonresponse?

    python benchmarks/analysis_coverage.py [--runs 1000] [--jobs 2]

The population has 15 strata of 100 to 400 PSUs, with 50 people in each. A sample takes 3 PSUs from
each stratum and 20 people from each PSU. Income, a predictor and the domain are missing at random.
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import expit

import df_impute as dfi

PSUS = np.linspace(100, 400, 15).astype(int)
PEOPLE, SAMPLED_PSUS, SAMPLED_PEOPLE = 50, 3, 20
DESIGN = {"weights": "w", "strata": "stratum", "psu": "psu"}
ESTIMANDS = ["mean", "domain mean", "coefficient"]


@cache
def population():
    rng = np.random.default_rng(0)
    stratum = np.arange(len(PSUS)).repeat(PSUS * PEOPLE)
    psu = np.arange(PSUS.sum()).repeat(PEOPLE)

    def clustered(share):
        """Standard normal, with this intraclass correlation."""
        shared = rng.normal(size=PSUS.sum())[psu]
        return np.sqrt(share) * shared + np.sqrt(1 - share) * rng.normal(size=len(psu))

    age = clustered(0.05)
    schooling = 0.3 * age + clustered(0.1)
    renter = rng.random(len(psu)) < expit(-0.5 - 0.5 * age + 0.5 * clustered(0.5))
    income = 10 + stratum / 10 + 0.6 * age + 0.5 * schooling - 0.7 * renter + clustered(0.15)
    answers = {"age": age, "schooling": schooling, "renter": renter, "income": income}
    return pd.DataFrame({"stratum": stratum, "psu": psu, **answers})


def truth():
    people = population()
    x = np.column_stack([np.ones(len(people)), people.age, people.schooling])
    slope = np.linalg.lstsq(x, people.income)[0][2]
    return np.array([people.income.mean(), people.income[people.renter].mean(), slope])


def draw(rng):
    firsts = np.cumsum(PSUS) - PSUS
    psus = [
        f + rng.choice(n, SAMPLED_PSUS, replace=False) for f, n in zip(firsts, PSUS, strict=True)
    ]
    rows = [p * PEOPLE + rng.choice(PEOPLE, SAMPLED_PEOPLE, replace=False) for p in np.ravel(psus)]
    sample = population().take(np.ravel(rows)).reset_index(drop=True)
    weights = PSUS[sample.stratum] / SAMPLED_PSUS * PEOPLE / SAMPLED_PEOPLE
    return sample.assign(w=weights, renter=sample.renter.astype("boolean"))


def with_holes(sample, rng):
    chances = {
        "income": expit(-1.4 + 0.8 * sample.age + sample.stratum / 15),
        "schooling": expit(-1.8 - 0.6 * sample.age),
        "renter": expit(-2.2 + 0.5 * sample.age),
    }
    holes = {name: sample[name].mask(rng.random(len(sample)) < p) for name, p in chances.items()}
    return sample.assign(**holes)


def intervals(imputed):
    rows = [
        imputed.mean("income").to_frame().iloc[0],
        imputed.mean("income", where="renter == True").to_frame().iloc[0],
        imputed.regress("income ~ age + schooling").to_frame().iloc[2],
    ]
    return [(row.estimate, row.conf_low, row.conf_high) for row in rows]


def run(seed, method):
    rng = np.random.default_rng([1, seed])
    sample = draw(rng)
    imputed = (
        with_holes(sample, rng)
        .mi.declare(**DESIGN)
        .impute(m=15, seed=seed, method=method, n_jobs=1)
    )
    return intervals(dfi.MultiplyImputed.from_frames([sample] * 2, **DESIGN)), intervals(imputed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--method", default="auto")
    arguments = parser.parse_args()
    runs = (delayed(run)(seed, arguments.method) for seed in range(arguments.runs))
    estimate, low, high = np.moveaxis(Parallel(arguments.jobs)(runs), -1, 0)
    true = truth()
    coverage = ((low <= true) & (true <= high)).mean(axis=0)
    table = {
        "coverage %": 100 * coverage,
        "its MC error": 100 * np.sqrt(coverage * (1 - coverage) / arguments.runs),
        "bias": estimate.mean(axis=0) - true,
        "sd": estimate.std(axis=0, ddof=1),
        "width": (high - low).mean(axis=0),
    }
    index = pd.MultiIndex.from_product([["before deletion", arguments.method], ESTIMANDS])
    print(pd.DataFrame({name: x.ravel() for name, x in table.items()}, index).round(3))


if __name__ == "__main__":
    main()
