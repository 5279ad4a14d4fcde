"""How often pooled 95% intervals cover the truth, after each ordinal method's draws.

python benchmarks/ordinal_coverage.py [SAMPLES]
"""

import sys

import numpy as np
import pandas as pd

import df_impute as dfi

METHODS = [
    "proportional_odds", "pmm", "cost_tree", "ordinal_tree", "quadratic_tree", "ordinal_forest",
    "svm", "neural_network",
]  # fmt: skip


def sample(n, rng):
    x = pd.DataFrame(rng.normal(size=(n, 4)), columns=list("abcd"))
    latent = x.a + 0.6 * x.b + rng.logistic(size=n)
    return x.assign(y=np.digitize(latent, [-2, -0.7, 0.3, 1]))


def main(samples):
    rng = np.random.default_rng(1)
    population = sample(2_000_000, rng)
    truth = np.array([(population.y == 4).mean(), np.cov(population.y, population.a)[0, 1]])
    errors, covered = ({method: [] for method in METHODS} for _ in range(2))
    for seed in range(samples):
        survey = sample(500, rng).mi.declare(ordinal="y").ampute("y", 0.35, weights="a", seed=seed)
        for method in METHODS:
            imputed = survey.impute(m=5, method=method, seed=seed, n_jobs=1)
            numbers = dfi.MultiplyImputed.from_frames([d.assign(top=d.y == 4) for d in imputed])
            share = numbers.mean("top").to_frame().iloc[0]
            slope = numbers.regress("y ~ a").to_frame().iloc[1]
            both = pd.DataFrame([share, slope])
            errors[method].append(both.estimate.to_numpy() - truth)
            covered[method].append((both.conf_low <= truth) & (truth <= both.conf_high))
        if (seed + 1) % 10 == 0 or seed + 1 == samples:
            print(f"\ntop share {truth[0]:.3f}, slope {truth[1]:.3f}; {seed + 1} samples")
            report(errors, covered)


def report(errors, covered):
    rows = {m: [*np.mean(errors[m], axis=0), *np.mean(covered[m], axis=0)] for m in METHODS}
    names = ["share bias", "slope bias", "share coverage", "slope coverage"]
    print(pd.DataFrame(rows, index=names).T.round(3).to_string(), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
