"""What a run did to each column, and how its draws compare with the observed values."""

from collections import Counter
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Column
from df_impute._diagnostics.completed_predictors import Completion
from df_impute._diagnostics.distribution_tests import UNKNOWN, DistributionTest, compare
from df_impute._imputation.chain import convergence
from df_impute._imputation.run import Run
from df_impute._numerics.chain_mixing import r_hat

# Each of these imputations gets its own propensity model for every column.
ADJUSTED_IMPUTATIONS = 5
_FEWEST_CELLS = 10
COLUMNS = (
    *("column", "kind", "method", "predictors", "observed", "imputed", "unfilled", "fallbacks"),
    *("r_hat", "mixed", "test", "statistic", "distance", "p_value", "p_completed"),
    *("adjusted_distance", "adjusted_p_value", "note"),
)


def diagnose(run: Run) -> dict[str, list[Any]]:
    """A table by column: those that were filled, and then those with a note or with holes."""
    m, unmixed, adjusted = len(run.chains), convergence.unmixed(run), _adjusted(run)
    fallbacks = Counter[str]()
    for (name, _), count in run.events.items():
        fallbacks[name] += count
    with_holes = [name for name, column in run.table.items() if column.missing.any()]
    lines = []
    for name in dict.fromkeys((*run.methods, *run.notes, *with_holes)):
        column, drawn = run.table.get(name), name in run.methods
        line: dict[str, Any] = {
            "column": name,
            "kind": str(column.kind) if column else "",
            "method": run.methods.get(name, ""),
            "predictors": ", ".join(run.predictors.get(name, ())),
            "observed": float(np.count_nonzero(column.observed)) if column else np.nan,
            "imputed": 0.0,
            "unfilled": _unfilled(run, name),
            "fallbacks": fallbacks[name] / m,
            "r_hat": column_r_hat(run, name),
            "mixed": name not in unmixed,
            "test": "",
            "note": run.notes.get(name, ""),
        }
        plain = given = UNKNOWN
        if column and drawn:
            observed, sizes, tests = column.values[column.observed], [], []
            for chain in range(m):
                values = run.cells(chain, name)[1]
                sizes.append(len(values))
                tests.append(compare(observed, values, column.kind.has_levels))
            plain, given = _median(tests), _median(adjusted[name])
            line["imputed"] = float(np.mean(sizes))
            line["test"] = "chi-squared" if column.kind.has_levels else "Kolmogorov-Smirnov"
        line |= {"adjusted_distance": given.distance, "adjusted_p_value": given.p_value}
        lines.append(line | plain._asdict())
    return {key: [line[key] for line in lines] for key in COLUMNS}


def share_missing(column: Column) -> float:
    """Among the rows that did not skip the question."""
    return float(column.missing.sum() / max((~column.skipped).sum(), 1))


def column_r_hat(run: Run, name: str) -> float:
    """R-hat of the mean of a column's drawn cells, if there are enough to tell anything."""
    if name not in run.iterated or len(run.chains) < 2 or len(run.rows[name]) < _FEWEST_CELLS:
        return np.nan
    return float(r_hat(convergence.later_sweeps(run.traces(name)[:, :, 0])))


def _adjusted(run: Run) -> dict[str, list[DistributionTest]]:
    found: dict[str, list[DistributionTest]] = {name: [] for name in run.methods}
    for chain in range(min(len(run.chains), ADJUSTED_IMPUTATIONS)):
        completion = Completion(run, chain)
        for name, tests in found.items():
            column, (weights, comparable) = run.table[name], completion.balance(name)
            observed, imputed = column.values[column.observed], run.cells(chain, name)[1]
            tests.append(compare(observed, imputed[comparable], column.kind.has_levels, weights))
    return found


def _unfilled(run: Run, name: str) -> float:
    """The cells that were asked, or may have been, and are still empty."""
    if name not in run.rows:
        needed = name in run.table and not run.is_carried(name)
        return float(np.count_nonzero(run.table[name].missing)) if needed else 0.0
    empty = [np.isnan(x.values[name]) & ~x.skipped.get(name, np.False_) for x in run.chains]
    return float(np.mean([np.count_nonzero(cells) for cells in empty]))


def _median(tests: list[DistributionTest]) -> DistributionTest:
    def of_known(values: Floats) -> float:
        known = values[~np.isnan(values)]
        return float(np.median(known)) if len(known) else np.nan

    return DistributionTest(*map(of_known, np.array(tests).T))
