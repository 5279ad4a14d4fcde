"""Missing-indicator regression: its speed, and what its weights do.

python benchmarks/models_indicator.py time             against a brute-force fit of 128 models
python benchmarks/models_indicator.py weights 200      over so many simulated data sets
python benchmarks/models_indicator.py design 1000      the size of the test under a design
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from models_data import SHARE_COVARIATES, elderly
from scipy import special

import df_impute as dfi

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from missing_indicator import brute_force


def timing():
    formula = "y ~ " + " + ".join(SHARE_COVARIATES)
    for family in "poisson", "ordered_probit":
        filled, original = elderly(np.random.default_rng(0), family)
        imputed = dfi.MultiplyImputed.from_frames(filled, original=original)
        times = []
        for _ in range(5):
            start = time.process_time()
            result = imputed.missing_indicator(formula, family, criterion="aic", n_jobs=1)
            times.append(time.process_time() - start)
        x = filled[SHARE_COVARIATES].to_numpy()
        x = np.column_stack([np.ones(len(x)), x]) if family == "poisson" else x
        block = original[["grip", "income", "worth"]].isna().to_numpy() @ [1, 2, 4]
        start = time.process_time()
        estimate, error, *_ = brute_force.averages(family, x, filled.y.to_numpy(), block)["aic"]
        slow, fast, ours = time.process_time() - start, np.median(times), result.to_frame()
        gap = np.abs([ours.estimate - estimate, ours.std_error - error] / error).max()
        print(
            f"{family}: {fast:.3f} s against {slow:.1f} s of CPU time, {slow / fast:.0f} times as "
            f"fast; largest difference {gap:.0e} standard errors"
        )


def scenarios(rng, rows=1000, m=10):
    """y = x1 + x2 + noise, with about 30% of each covariate missing."""
    x = rng.normal(size=(rows, 2)) + 0.7 * rng.normal(size=(rows, 1))
    full = pd.DataFrame({"y": x.sum(axis=1) + 1.5 * rng.normal(size=rows)})
    full[["x1", "x2"]] = x
    seed = int(rng.integers(2**31))

    def with_holes(chance):
        return full.assign(**{n: full[n].mask(rng.random(rows) < chance) for n in ("x1", "x2")})

    at_random, by_outcome = with_holes(0.3), with_holes(special.expit(0.6 * full.y - 1.2))
    settings = {"m": m, "method": "linear", "seed": seed, "n_jobs": 1}
    yield "valid", at_random.mi.impute(**settings)
    yield "without the outcome", at_random.mi.impute(exclude=["y"], **settings)
    yield "valid, missing by y", by_outcome.mi.impute(**settings)


def weights(runs):
    lines = []
    for seed in range(runs):
        for scenario, imputed in scenarios(np.random.default_rng(seed)):
            result = imputed.missing_indicator("y ~ x1 + x2", n_jobs=1)
            inclusion = result.patterns().mean(numeric_only=True)
            for name in "complete", "fill_in", "aic", "ric", "bic", "wals":
                slope = result.estimators[name].to_frame().iloc[1]
                lines.append({
                    "scenario": scenario,
                    "estimator": name,
                    "inclusion": inclusion.get(name),
                    "bias": slope.estimate - 1,
                    "rmse": (slope.estimate - 1) ** 2,
                    "coverage": slope.conf_low <= 1 <= slope.conf_high,
                    "rejects": result.delta_test.p_value < 0.05,
                })  # fmt: skip
    summary = pd.DataFrame(lines).groupby(["scenario", "estimator"], sort=False).mean()
    print(summary.assign(rmse=summary.rmse**0.5).round(3).to_string())
    print(f"{runs} data sets; the figures are for the slope of x1")


def design(runs, rows=900, psus=30):
    """The imputations are the true values, so all δ are zero."""
    psu, rejected = np.arange(rows) % psus, 0
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        a, b, noise = rng.normal(size=(3, rows)) + 0.5 * rng.normal(size=(3, psus))[:, psu]
        full = pd.DataFrame({"a": a, "b": b, "y": a + b + noise, "w": rng.uniform(1, 4, rows)})
        full["psu"] = psu
        original = full.assign(**{n: full[n].mask(rng.random(rows) < 0.35) for n in "ab"})
        imputed = dfi.MultiplyImputed.from_frames(full, original=original, weights="w", psu="psu")
        test = imputed.missing_indicator("y ~ a + b", criterion="complete").delta_test
        rejected += test.p_value < 0.05
    print(f"rejected at the 5% level in {rejected / runs:.1%} of {runs} data sets")


if __name__ == "__main__":
    {"time": timing, "weights": weights, "design": design}[sys.argv[1]](*map(int, sys.argv[2:]))
