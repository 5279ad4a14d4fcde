"""Coverage of 95% intervals after `impute(keep=)`, beside that of imputing anew.

    python benchmarks/updating_coverage.py [--runs 1000]

y = x + noise, and y is missing more often where x is high (a third in all). The cases add rows,
correct 5% of the answers to x, or add a wave whose y correlates 0.7 with that of the first.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import df_impute as dfi

M = 10


def sample(rng, n):
    x = rng.normal(size=n)
    y = x + rng.normal(size=n)
    holes = rng.random(n) < 1 / (1 + np.exp(0.8 - x))
    return pd.DataFrame({"id": range(n), "x": x, "y": np.where(holes, np.nan, y)})


def mean_and_slope(imputed):
    return {"mean of y": (imputed.mean("y"), 0), "slope on x": (imputed.regress("y ~ x"), 1)}


def added_rows(rng):
    frame = sample(rng, 600)
    return frame[:300].mi.declare(ids="id"), frame.mi.declare(ids="id"), mean_and_slope


def corrections(rng):
    frame = sample(rng, 600)
    mistyped = frame.assign(x=frame.x + (rng.random(600) < 0.05) * rng.normal(size=600))
    return mistyped.mi.declare(ids="id"), frame.mi.declare(ids="id"), mean_and_slope


def added_wave(rng):
    first = rng.normal(size=300)
    y = np.append(first, 0.7 * first + 0.51**0.5 * rng.normal(size=300))
    long = pd.DataFrame({"id": np.arange(600) % 300, "wave": np.arange(600) // 300})
    long["y"] = np.where(rng.random(600) < 0.25, np.nan, y)

    def estimates(imputed):
        wide = [pd.DataFrame({"a": x.y[:300].values, "b": x.y[300:].values}) for x in imputed]
        return {
            "mean of the new wave": (imputed.mean("y", where="wave == 1"), 0),
            "slope of the new wave on the old": (
                dfi.MultiplyImputed.from_frames(wide).regress("b ~ a"),
                0.7,
            ),
        }

    schema = dfi.Schema(panel=("id", "wave"))
    return dfi.Survey(long[:300], schema), dfi.Survey(long, schema), estimates


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    warnings.simplefilter("ignore")
    lines = []
    for case in (added_rows, corrections, added_wave):
        for seed in range(runs):
            before, after, estimates = case(np.random.default_rng(seed))
            earlier = before.impute(M, seed=seed, n_jobs=1)
            for way, keep in (("keep=", earlier), ("anew", None)):
                imputed = after.impute(M, keep=keep, seed=seed, n_jobs=1)
                for name, (found, truth) in estimates(imputed).items():
                    last = found.to_frame().iloc[-1]
                    covers = last.conf_low <= truth <= last.conf_high
                    lines.append((case.__name__, name, way, last.estimate - truth, covers))
    table = pd.DataFrame(lines, columns=["case", "estimate", "way", "bias", "coverage"])
    print(table.groupby(["case", "estimate", "way"], sort=False).mean().round(3).to_string())


if __name__ == "__main__":
    main()
