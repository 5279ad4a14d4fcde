"""Time df_impute beside its peers on one frame, in one run.

    python benchmarks/speed.py survey.parquet --peers pystatistics miceforest mice-cart

Each time covers the whole call from frame to result, after a warm-up, and is given per sweep of
one chain. The peers keep their own defaults. `pip install ".[peers]"` brings the Python ones, and
the mice peers need Rscript with the mice package on PATH. Without a file, the data is synthetic.
"""

import argparse
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import df_impute as dfi

MICE = """
a <- commandArgs(TRUE); d <- read.csv(a[1]); kinds <- strsplit(a[2], "")[[1]]
for (j in which(kinds != "n")) d[[j]] <- factor(d[[j]], ordered = kinds[j] == "o")
library(mice, warn.conflicts = FALSE)
took <- system.time(mice(d, m = as.integer(a[4]), maxit = as.integer(a[5]), method = a[3],
                         printFlag = FALSE))
cat(took[["elapsed"]])
"""


def seconds(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def codes(frame):
    labelled = frame.select_dtypes("category")
    return frame.assign(**{n: x.cat.codes.replace(-1, np.nan) for n, x in labelled.items()})


def to_polars(frame):
    """With Enums, as a plain conversion would forget which categories are ordered."""
    ordered = {
        n: x.cat.categories for n, x in frame.select_dtypes("category").items() if x.cat.ordered
    }
    enums = {name: pl.Enum(levels.astype(str).tolist()) for name, levels in ordered.items()}
    return pl.from_pandas(frame).cast(dict.fromkeys(enums, pl.String)).cast(enums)


def ours(method, convert, frame, m, sweeps):
    frame = convert(frame)
    return seconds(lambda: frame.mi.impute(m=m, iterations=sweeps, method=method, seed=1))


def pystatistics(frame, m, sweeps):
    from pystatistics.mice import mice

    numbers = codes(frame).to_numpy(float)
    return seconds(lambda: mice(numbers, seed=1, n_imputations=m, max_iter=sweeps, backend="cpu"))


def miceforest(frame, m, sweeps):
    from miceforest import ImputationKernel

    return seconds(lambda: ImputationKernel(frame, num_datasets=m, random_state=1).mice(sweeps))


def r_mice(method, frame, m, sweeps):
    kinds = "".join("n" if t != "category" else "o" if t.ordered else "u" for t in frame.dtypes)
    with tempfile.TemporaryDirectory() as folder:
        codes(frame).to_csv(data := Path(folder, "data.csv"), index=False)
        (program := Path(folder, "time.R")).write_text(MICE)
        command = ["Rscript", program, data, kinds, method, str(m), str(sweeps)]
        return float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


PEERS = {"pystatistics": pystatistics, "miceforest": miceforest}
PEERS |= {f"mice-{method}": partial(r_mice, method) for method in ("cart", "pmm")}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("frame", nargs="?", type=Path, help="a Parquet file")
    parser.add_argument("--methods", nargs="*", default=["auto", "cart", "pmm"])
    parser.add_argument("--peers", nargs="*", default=["pystatistics"], choices=PEERS)
    parser.add_argument("-m", type=int, default=4)
    parser.add_argument("--sweeps", type=int, default=5)
    parser.add_argument(
        "--peer-size", type=int, nargs=2, metavar=("M", "SWEEPS"), help="less for slow peers"
    )
    parser.add_argument("--repeats", type=int, default=1, help="report the best of this many")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    warm_up = dfi.datasets.household_survey(5000).data.drop(columns=["person", "pay_band"])
    frame = pd.read_parquet(args.frame) if args.frame else warm_up
    frame = frame.astype(dict.fromkeys(frame.select_dtypes(["object", "string"]), "category"))

    def per_sweep(timer, m, sweeps):
        return min(timer(frame, m, sweeps) for _ in range(args.repeats)) / (m * sweeps)

    times = {}
    for method in args.methods:
        warm_up.mi.impute(m=1, iterations=1, method=method)
        for library, convert in (("pandas", pd.DataFrame), ("polars", to_polars)):
            times[f"{method}, {library}"] = per_sweep(
                partial(ours, method, convert), args.m, args.sweeps
            )
    table = pd.DataFrame({"seconds per sweep": times})
    print(f"{len(frame):,} rows, {frame.shape[1]} columns, m={args.m}, {args.sweeps} sweeps")
    for peer in args.peers:
        theirs = per_sweep(PEERS[peer], *args.peer_size or (args.m, args.sweeps))
        table[f"times as fast as {peer} ({theirs:.3g} s)"] = theirs / table["seconds per sweep"]
    print(table.to_string(float_format="{:.3g}".format))


if __name__ == "__main__":
    main()
