"""Compare coverage and CPU time with R's smcfcs and jomo, on the studies of `relations`.

    python -m benchmarks.relations_peers [product cox slopes] [--runs 24] [--m 5]

It needs Rscript with smcfcs, jomo and lme4. Times cover the imputation alone, after a warm-up.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.relations import completed, pooled, summary
from benchmarks.relations_studies import STUDIES

PEERS = {
    "product": ("smcfcs", "product, predictors="),
    "cox": ("smcfcs", "hazard ratio"),
    "slopes": ("jomo", "slope variance, x missing"),
}


def by_peer(kind, study, holed, m, seed):
    """The completed frames as arrays, and the CPU seconds."""
    with tempfile.TemporaryDirectory() as folder:
        given, drawn = Path(folder, "given.csv"), Path(folder, "drawn.csv")
        holed.astype(float).to_csv(given, index=False)
        script = Path(__file__).with_suffix(".R")
        command = ["Rscript", script, kind, given, drawn, str(m), str(seed)]
        printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        long = pd.read_csv(drawn)
    columns = {name: long[name].to_numpy(float).reshape(m, -1) for name in study.reads}
    frames = [{name: values[i] for name, values in columns.items()} for i in range(m)]
    return frames, float(printed.split()[-1])


def by_us(kind, study, holed, m, seed):
    start = time.process_time()
    return completed(study, holed, m, seed), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"all by default: {', '.join(PEERS)}")
    parser.add_argument("--runs", type=int, default=24)
    parser.add_argument("--m", type=int, default=5)
    options = parser.parse_args()
    print(f"{'study':<10}{'by':<10}  bias  mcse coverage  CPU s a run")
    for kind in options.kinds or PEERS:
        peer, name = PEERS[kind]
        study = STUDIES[name]
        completed(study, study.draw(0)[1], 1, 0)
        for label, impute in (("df_impute", by_us), (peer, by_peer)):
            intervals, seconds = [], []
            for run in range(options.runs):
                frames, took = impute(kind, study, study.draw(run)[1], options.m, run)
                intervals.append(pooled([study.estimate(d) for d in frames], study.df))
                seconds.append(took)
            bias, error, coverage = summary(study, intervals)
            figures = f"{bias:6.1f}{error:6.1f}{coverage:9.1f}{np.mean(seconds):13.3f}"
            print(f"{kind:<10}{label:<10}{figures}", flush=True)


if __name__ == "__main__":
    main()
