"""The bare call on assorted real tables: does it crash, or draw values that nobody would believe?

    python -m benchmarks.assorted FOLDER/*.parquet

A table is imputed with its own holes, and again with a quarter of its cells deleted at random.
A draw's reach is how far it lies outside the column's range before deletion, in such ranges.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import df_impute as dfi


def reach(whole, holed):
    """The furthest draw's reach, and its column."""
    numbers = whole.select_dtypes("number")
    numbers = numbers.loc[:, numbers.nunique() > 1]
    drawn = pd.concat(list(holed.mi.impute(m=5, seed=1, n_jobs=1)))[numbers.columns]
    low, high = numbers.min(), numbers.max()
    beyond = np.maximum(drawn.max() - high, low - drawn.min()).fillna(0) / (high - low)
    return float(beyond.max()), beyond.idxmax()


def sweep(files):
    """One row for each table and kind of hole."""
    rows = []
    for file in files:
        whole = pd.read_parquet(file)
        deleted = whole.mask(np.random.default_rng(2).random(whole.shape) < 0.25)
        for holes, holed in [("own", whole), ("deleted", deleted)]:
            if not holed.isna().any().any():
                continue
            row = {"table": Path(file).stem, "holes": holes, "reach": 0.0, "end": "ran"}
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    row["reach"], row["detail"] = reach(whole, holed)
            except dfi.DataError as error:
                row |= {"end": "refused", "detail": str(error)[:70]}
            except Exception as error:
                row |= {"end": "crashed", "detail": repr(error)[:70]}
            rows.append(row)
    return pd.DataFrame(rows)


def summary(table):
    return {
        "runs": len(table),
        "crashed": int((table.end == "crashed").sum()),
        "refused": int((table.end == "refused").sum()),
        "reach_over_quarter": int((table.reach > 0.25).sum()),
        "reach_over_one": int((table.reach > 1.001).sum()),
    }


if __name__ == "__main__":
    table = sweep(sys.argv[1:])
    odd = table[(table.reach > 0.25) | (table.end != "ran")]
    print(odd.sort_values("reach", ascending=False).to_string(index=False))
    print(summary(table))
