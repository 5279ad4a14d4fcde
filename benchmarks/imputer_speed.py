"""`Imputer.transform` against its own `fit`, and against miceforest's `impute_new_data`.

    python benchmarks/imputer_speed.py [--runs 3] [--parquet FILE] [--no-peer]

Both libraries learn from four fifths of the rows, with five iterations, and fill rows of the last
fifth. Times are the least CPU seconds of the runs. miceforest needs `pip install df_impute[peers]`.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
import polars as pl

import df_impute as dfi


def generated(rows, columns):
    """Numbers and labels that share three factors. All but the first column miss 10%."""
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns))
    frame = pd.DataFrame(scores + rng.normal(size=scores.shape)).add_prefix("q")
    for place, name in enumerate(frame.columns[1:]):
        if place % 2:
            frame[name] = pd.qcut(frame[name], 4, labels=list("abcd")).cat.as_unordered()
        frame[name] = frame[name].mask(rng.random(rows) < 0.1)
    return frame


def seconds(call, runs):
    times = []
    for _ in range(runs):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def peer_seconds(train, batches, runs):
    import miceforest

    kernel = miceforest.ImputationKernel(train, random_state=1)
    kernel.mice(5, num_threads=1)
    return [
        seconds(lambda new=new: kernel.impute_new_data(new).complete_data(), runs)
        for new in batches
    ]


def compare(name, frame, runs, with_peer):
    frame = frame.sample(frac=1, random_state=0, ignore_index=True)
    train = frame[: len(frame) * 4 // 5]
    rest = frame[len(train) :].reset_index(drop=True)
    batches = [rest[:20], rest]
    theirs = peer_seconds(train, batches, runs) if with_peer else [np.nan, np.nan]
    for library, convert in (("pandas", pd.DataFrame), ("polars", pl.from_pandas)):
        rows = convert(train)
        imputer = dfi.Imputer(seed=1).fit(rows)
        fit = seconds(lambda: imputer.fit(rows), runs)  # noqa: B023
        for new, peer in zip(map(convert, batches), theirs, strict=True):
            ours = seconds(lambda: imputer.transform(new), 3 * runs)  # noqa: B023
            print(
                f"| {name} | {library} | {fit:.3f} | {len(new):,} | {ours:.4f} | {ours / fit:.1%} "
                f"| {peer:.3f} | {peer / ours:.1f} |",
                flush=True,
            )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--parquet", help="a frame of numbers and categories to time instead")
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    if arguments.parquet:
        frames = {arguments.parquet: pd.read_parquet(arguments.parquet)}
    else:
        frames = {f"{n:,} x {k}": generated(n, k) for n, k in ((1000, 8), (12_000, 16))}
    print("| Frame | Library | fit | New rows | transform | Share of fit | miceforest | Ratio |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name, frame in frames.items():
        compare(name, frame, arguments.runs, not arguments.no_peer)


if __name__ == "__main__":
    main()
