"""Time and peak memory of `impute` on generated rows of 16 mostly categorical columns.

    python benchmarks/scale.py                      # 400,000 and 4,000,000 rows, m=15, two threads
    python benchmarks/scale.py --rows 40000 400000  # the same ratio, in a tenth of the time

Each size runs in a fresh process. The peak is that of the whole process, from the generation of
the frame to the last completed frame.
"""

import argparse
import json
import resource
import subprocess
import sys
import time

import numpy as np
import pandas as pd

import df_impute  # noqa: F401  (registers df.mi)

LEVELS = [2, 2, 2, 2, 3, 3, 4, 5, 5, 7, 9, 12, 20]
MAX_GB, MAX_RATIO_PER_TENFOLD = 4, 15


def generate(n, missing):
    """Three numbers and 13 categories on two latent traits. Age is complete, and drives holes."""
    rng = np.random.default_rng(0)
    traits = rng.standard_normal((2, n), dtype=np.float32)

    def latent():
        return rng.normal(0, 0.6, 2).astype(np.float32) @ traits + rng.standard_normal(
            n, np.float32
        )

    age = np.clip(45 + 14 * traits[0], 16, 99).astype(np.int64)
    chance = (missing * 2 / (1 + np.exp(-(age - 45) / 20))).astype(np.float32)

    def holes():
        return rng.random(n, np.float32) < chance

    columns = {"age": age}
    columns["income"] = np.where(
        holes(), np.nan, np.round(np.exp(10 + latent() / 2.0, dtype=float), 2)
    )
    columns["hours"] = np.where(holes(), np.nan, np.clip(35 + 8 * latent(), 0, 90).astype(int))
    for i, count in enumerate(LEVELS):
        codes = np.digitize(latent(), np.linspace(-1.5, 1.5, count + 1)[1:-1]).astype(np.int8)
        codes[holes()] = -1
        labels = [f"level {j}" for j in range(count)]
        columns[f"q{i}"] = pd.Categorical.from_codes(codes, labels, ordered=i % 3 == 1)
    return pd.DataFrame(columns, copy=False)


def distinct(n, missing):
    """The first `n` distinct rows. Those that lack an income can repeat by chance."""
    frame = generate(n + n // 50 + 10, missing)
    first = ~pd.util.hash_pandas_object(frame, index=False).duplicated().to_numpy()
    frame = frame[first & (first.cumsum() <= n)].reset_index(drop=True)
    assert len(frame) == n
    return frame


def peak_gb():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9


def measure(n, options):
    settings = {"seed": 1, "n_jobs": options.threads, "iterations": options.iterations}
    distinct(20_000, options.missing).mi.impute(m=1, **settings)  # compiles
    frame = distinct(n, options.missing)
    before, start, cpu = peak_gb(), time.perf_counter(), time.process_time()
    imputed = frame.mi.impute(m=options.m, **settings)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    assert not any(completed.isna().any(axis=None) for completed in imputed)
    return {"seconds": seconds, "cpu": cpu, "before": before, "peak": peak_gb()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[400_000, 4_000_000])
    parser.add_argument("--m", type=int, default=15)
    parser.add_argument("--iterations", type=int)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--missing", type=float, default=0.1, help="share, in 15 of the columns")
    parser.add_argument("--child", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        print(json.dumps(measure(options.child, options)))
        return 0
    print("      rows  seconds  CPU seconds  peak GB before  peak GB")
    results = []
    for n in options.rows:
        command = [sys.executable, __file__, *sys.argv[1:], "--child", str(n)]
        results.append(r := json.loads(subprocess.check_output(command)))
        print(f"{n:10,} {r['seconds']:8.1f} {r['cpu']:12.1f} {r['before']:15.2f} {r['peak']:8.2f}")
    ratio, more = results[-1]["seconds"] / results[0]["seconds"], options.rows[-1] / options.rows[0]
    print(f"{more:g} times the rows took {ratio:.1f} times as long")
    return int(results[-1]["peak"] >= MAX_GB or ratio > MAX_RATIO_PER_TENFOLD * more / 10)


if __name__ == "__main__":
    sys.exit(main())
