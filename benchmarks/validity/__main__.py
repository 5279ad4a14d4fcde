"""Measure the coverage of 95% intervals. Example: python -m benchmarks.validity ds1 --runs 200."""

import argparse
from pathlib import Path

import pandas as pd

import df_impute as dfi
from benchmarks.validity import hard_cases, held_out, published
from benchmarks.validity.peers import Mice
from benchmarks.validity.study import simulate

SPECIAL = {
    "thesis-cart": dfi.methods.Cart(min_gain=0.01),
    "mice-cart": Mice("cart"),
    "mice-pmm": Mice("pmm"),
}


def overview(table):
    """Mean and worst coverage, with correlations apart: they are off even before deletion."""
    table = table.assign(correlation=table.estimand.str.startswith("corr"))
    table["width"] /= table.groupby(["study", "estimand"]).width.transform("first")
    keys = ["study", "method"]
    plain = table[~table.correlation].groupby(keys, sort=False)
    summary = plain.agg(runs=("runs", "max"), mean=("coverage", "mean"), worst=("coverage", "min"))
    summary["worst correlation"] = table[table.correlation].groupby(keys).coverage.min()
    published = table[~table.estimand.str.startswith("extra")]
    summary["thesis's estimands"] = published.groupby(keys).coverage.mean()
    return summary.round(1).assign(**{"relative width": plain.width.mean().round(2)})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="names of studies; all of them by default")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--methods", nargs="+", default=["auto"], help=f"also {', '.join(SPECIAL)}")
    parser.add_argument("--data", type=Path, help="the folder of the two public files")
    parser.add_argument("--csv", type=Path, help="append every estimand's results to this file")
    parser.add_argument("--detail", action="store_true", help="print every estimand's results")
    args = parser.parse_args()
    studies = [*published.studies(), *hard_cases.studies(), *held_out.studies()]
    studies += hard_cases.real_studies(args.data) if args.data else []
    by_name = {study.name: study for study in studies}
    if unknown := set(args.studies) - by_name.keys():
        parser.error(f"no study {unknown}; choose from {list(by_name)}")
    methods = {name: SPECIAL.get(name, name) for name in args.methods}
    for name in args.studies or by_name:
        table = simulate(by_name[name], methods, args.runs)
        if args.csv:
            table.to_csv(args.csv, mode="a", header=not args.csv.exists(), index=False)
        with pd.option_context("display.float_format", "{:.4g}".format):
            print(
                table.to_string(index=False) if args.detail else overview(table).to_string(),
                flush=True,
            )


if __name__ == "__main__":
    main()
