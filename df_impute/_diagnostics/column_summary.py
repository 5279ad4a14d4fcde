"""What a run did to each column, and how its draws compare with the observed values."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._arrays.columns import Column
from df_impute._diagnostics.audit import ColumnAudit
from df_impute._diagnostics.completed_predictors import Completion
from df_impute._diagnostics.distribution_tests import DistributionTest, compare
from df_impute._imputation.chain import convergence
from df_impute._imputation.run import Run
from df_impute._numerics.chain_mixing import r_hat

# Each of these imputations gets its own propensity model for every column.
ADJUSTED_IMPUTATIONS = 5
_FEWEST_CELLS = 10
_SPANS = ("observed_min", "observed_max", "imputed_min", "imputed_max")
COLUMNS = (
    *("column", "kind", "method", "predictors", "observed", "imputed", "unfilled", "fallbacks"),
    *("r_hat", "mixed", "test", "statistic", "distance", "p_value", "p_completed"),
    *("adjusted_distance", "adjusted_p_value", "note"),
    *("donors", *_SPANS, "pull", "unseen", "attention"),
)


def diagnose(run: Run, audits: Mapping[str, ColumnAudit]) -> list[dict[str, Any]]:
    """A line for each column: those that were filled, and then those with a note or with holes."""
    unmixed = convergence.unmixed(run)
    adjusted = _adjusted_tests(run)
    fallbacks = Counter[str]()
    for (name, _), count in run.events.items():
        fallbacks[name] += count
    with_holes = [name for name, column in run.table.items() if column.missing.any()]
    lines = []
    for name in dict.fromkeys((*run.methods, *run.notes, *with_holes)):
        line: dict[str, Any] = dict.fromkeys(COLUMNS, np.nan)
        line |= {
            "column": name,
            "kind": "",
            "method": run.methods.get(name, ""),
            # What another program's models used is unknown.
            "predictors": "" if run.supplied else ", ".join(run.predictors.get(name, ())),
            "imputed": 0.0,
            "unfilled": _unfilled(run, name),
            "fallbacks": fallbacks[name] / len(run.chains),
            "r_hat": column_r_hat(run, name),
            "mixed": name not in unmixed,
            "test": "",
            "note": run.notes.get(name, ""),
        }
        if name in run.table:
            line["kind"] = str(run.table[name].kind)
            line["observed"] = float(np.count_nonzero(run.table[name].observed))
        if name in run.methods:
            line |= _comparison(run, name, adjusted[name])
            line |= _audit_figures(run.table[name], audits[name])
        lines.append(line)
    return lines


def share_missing(column: Column) -> float:
    """Among the rows that did not skip the question."""
    return float(column.missing.sum() / max((~column.skipped).sum(), 1))


def column_r_hat(run: Run, name: str) -> float:
    """R-hat of the mean of a column's drawn cells, if there are enough to tell anything."""
    if name not in run.iterated or len(run.chains) < 2 or len(run.rows[name]) < _FEWEST_CELLS:
        return np.nan
    return float(r_hat(convergence.later_sweeps(run.traces(name)[:, :, 0])))


def _comparison(run: Run, name: str, adjusted: list[DistributionTest]) -> dict[str, Any]:
    """The imputed against the observed values of one column."""
    column = run.table[name]
    observed = column.values[column.observed]
    drawn = [run.cells(chain, name)[1] for chain in range(len(run.chains))]
    plain = _median([compare(observed, values, column.kind.has_levels) for values in drawn])
    balanced = _median(adjusted)
    return {
        "imputed": float(np.mean([len(values) for values in drawn])),
        "test": "chi-squared" if column.kind.has_levels else "Kolmogorov-Smirnov",
        **plain._asdict(),
        "adjusted_distance": balanced.distance,
        "adjusted_p_value": balanced.p_value,
    }


def _audit_figures(column: Column, audit: ColumnAudit) -> dict[str, float]:
    figures = {"donors": float(audit.donors), "unseen": audit.pairs.cells if audit.pairs else 0.0}
    if not column.kind.has_levels:
        figures |= dict(zip(_SPANS, (*audit.observed, *audit.drawn), strict=True))
    if audit.pull is not None:
        figures["pull"] = audit.pull.size
    return figures


def _adjusted_tests(run: Run) -> dict[str, list[DistributionTest]]:
    """Each column's tests at equal response propensity, in the first few imputations."""
    found: dict[str, list[DistributionTest]] = {name: [] for name in run.methods}
    for chain in range(min(len(run.chains), ADJUSTED_IMPUTATIONS)):
        completion = Completion(run, chain)
        for name, tests in found.items():
            column = run.table[name]
            weights, comparable = completion.balance(name)
            observed = column.values[column.observed]
            imputed = run.cells(chain, name)[1][comparable]
            tests.append(compare(observed, imputed, column.kind.has_levels, weights))
    return found


def _unfilled(run: Run, name: str) -> float:
    """The cells that were asked, or may have been, and are still empty."""
    if name not in run.rows:
        needed = name in run.table and not run.is_carried(name)
        return float(np.count_nonzero(run.table[name].missing)) if needed else 0.0
    counts = []
    for draws in run.chains:
        empty = np.isnan(draws.values[name]) & ~draws.skipped.get(name, np.False_)
        counts.append(np.count_nonzero(empty))
    return float(np.mean(counts))


def _median(tests: list[DistributionTest]) -> DistributionTest:
    def of_known(values: Floats) -> float:
        known = values[~np.isnan(values)]
        return float(np.median(known)) if len(known) else np.nan

    return DistributionTest(*map(of_known, np.array(tests).T))
