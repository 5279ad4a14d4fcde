"""Coverage of predictions, effects, ratios and Kaplan-Meier, before deletion and after imputing.

    python benchmarks/effects_coverage.py --runs 1000

Each run draws a weighted sample of a population whose true values are known, estimates them, then
deletes values at random given the observed ones, imputes with the default, and estimates again.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import df_impute as dfi

TIMES = [0.3, 1.0]


def covariates(n, rng):
    age = rng.normal(size=n)
    smokes = rng.random(n) < expit(-0.3 + 0.6 * age)
    bmi = 0.4 * age + rng.normal(size=n)
    return pd.DataFrame({"age": age, "smokes": smokes, "bmi": bmi})


def risk(people):
    return expit(-0.8 + 0.8 * people.smokes + 0.7 * people.age + 0.5 * people.bmi)


def hazard(people):
    return np.exp(-0.5 + 0.6 * people.smokes + 0.4 * people.age)


def sample(n, rng):
    """Older people are oversampled, and the weights undo it."""
    pool = covariates(3 * n, rng)
    chance = 0.3 + 0.5 * expit(2 * pool.age)
    return pool.assign(w=1 / chance)[rng.random(3 * n) < chance].head(n).reset_index(drop=True)


def deleted(frame, names, rng):
    """About a quarter of each column, and more among older people."""
    chance = expit(-1.3 + 0.6 * frame.age)
    holes = {name: frame[name].mask(rng.random(len(frame)) < chance) for name in names}
    return frame.assign(**holes)


def risks(n, rng):
    people = sample(n, rng)
    people = people.assign(ill=rng.random(n) < risk(people)).astype(float)

    def estimates(data):
        model = data.regress("ill ~ smokes + age + bmi", "logit")
        return {
            "adjusted risk": model.predictions("smokes"),
            "risk difference": model.effects("smokes"),
            "risk ratio": model.effects("smokes", ratio=True),
            "average slope": model.effects("bmi"),
        }

    return people, deleted(people, ["smokes", "bmi"], rng), {}, estimates


def cohort(n, rng):
    people = sample(n, rng).drop(columns="bmi")
    death, end = rng.exponential(1 / hazard(people)), rng.uniform(0, 4, n)
    people = people.assign(t=np.minimum(death, end), died=death <= end).astype(float)

    def estimates(data):
        return {"Kaplan-Meier": data.survival(TIMES, by="smokes")}

    return people, deleted(people, ["smokes"], rng), {"survival": ("t", "died")}, estimates


def true_values():
    people = covariates(2_000_000, np.random.default_rng(0))
    without, smoking = (risk(people.assign(smokes=value)).mean() for value in (0, 1))
    groups = [hazard(group) for _, group in people.groupby("smokes")]
    return {
        "adjusted risk": [without, smoking],
        "risk difference": [smoking - without],
        "risk ratio": [smoking / without],
        "average slope": [(0.5 * risk(people) * (1 - risk(people))).mean()],
        "Kaplan-Meier": [np.exp(-rates * t).mean() for rates in groups for t in TIMES],
    }


def one_run(run, options, truth):
    rng = np.random.default_rng([1, run])
    for study in options.studies:
        full, holed, declared, estimates = {"risks": risks, "cohort": cohort}[study](options.n, rng)
        imputed = holed.mi.declare(weights="w", **declared).impute(m=options.m, seed=run, n_jobs=1)
        sources = {"before": full.mi.declare(weights="w", **declared), "imputed": imputed}
        for source, data in sources.items():
            for name, result in estimates(data).items():
                rows = result.to_frame().itertuples()
                for label, row, true in zip(result.labels, rows, truth[name], strict=True):
                    covers = row.conf_low <= true <= row.conf_high
                    yield f"{name}: {label}", source, 100 * covers, 100 * (row.estimate / true - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--n", type=int, default=500)
    parser.add_argument("--m", type=int, default=5)
    parser.add_argument("--studies", nargs="+", default=["risks", "cohort"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", dfi.ImputationWarning)
    truth = true_values()
    start = time.process_time()
    rows = [row for run in range(options.runs) for row in one_run(run, options, truth)]
    table = pd.DataFrame(rows, columns=["estimate", "data", "coverage %", "bias %"])
    print(table.pivot_table(index="estimate", columns="data", sort=False).round(1).to_string())
    print(f"{options.runs:,} runs in {time.process_time() - start:.0f} CPU-seconds")


if __name__ == "__main__":
    main()
