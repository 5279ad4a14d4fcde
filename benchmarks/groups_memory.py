"""A Dask worker's peak memory under `impute(by=)`, as the frame grows by whole groups.

    python benchmarks/groups_memory.py [--rows 50000] [--groups 2 8 16]

Each line starts a cluster of two worker processes on this machine, which must run Linux.
The peak is the most that any
worker's resident memory rose above its level after a small first run. The script fails if the draws
by group differ from those of a local run.
"""

import argparse

import joblib
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster

import df_impute  # noqa: F401 (registers df.mi)

OPTIONS = {"m": 2, "seed": 1, "iterations": 1}


def states(groups, rows):
    """Ten related numbers, of which three miss 10%."""
    rng = np.random.default_rng(0)
    n = groups * rows
    frame = pd.DataFrame(rng.normal(size=(n, 10)) + rng.normal(size=(n, 1))).add_prefix("x")
    frame.iloc[:, :3] = frame.iloc[:, :3].mask(rng.random((n, 3)) < 0.1)
    return frame.assign(state=np.arange(n) % groups)


def resident():
    return psutil.Process().memory_info().rss


def warm_up():
    states(2, 500).mi.impute(n_jobs=1, **OPTIONS)
    with open("/proc/self/clear_refs", "w") as file:  # forget the peak so far
        file.write("5")


def peak_since_warm_up():
    with open("/proc/self/status") as file:
        return next(int(line.split()[1]) * 1024 for line in file if line.startswith("VmHWM"))


def on_cluster(frame, by):
    """The imputations, and the rise of the largest worker in bytes."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        client.run(warm_up)
        before = client.run(resident)
        with joblib.parallel_config("dask"):
            imputed = frame.mi.impute(by=by, **OPTIONS)
        after = client.run(peak_since_warm_up)
    return imputed, max(after[worker] - before[worker] for worker in before)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=50_000, help="in each group")
    parser.add_argument("--groups", type=int, nargs="+", default=[2, 8, 16])
    arguments = parser.parse_args()
    print("| Groups | Frame, MB | Worker with `by=`, MB | Worker without, MB |\n|--:|--:|--:|--:|")
    for groups in arguments.groups:
        frame = states(groups, arguments.rows)
        imputed, with_by = on_cluster(frame, "state")
        local = frame.mi.impute(by="state", n_jobs=1, **OPTIONS)
        assert all(x.equals(y) for x, y in zip(imputed, local, strict=True))
        without = on_cluster(frame, None)[1]
        sizes = (frame.memory_usage().sum(), with_by, without)
        print(f"| {groups} |", *(f"{size / 1e6:,.0f} |" for size in sizes), flush=True)


if __name__ == "__main__":
    main()
