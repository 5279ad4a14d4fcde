"""The audit of one column's draws: what they rest on, how far they reach, and what they move."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Column, Kind
from df_impute._arrays.grouping import cross, numbers_of
from df_impute._diagnostics.unseen_pairs import UnseenPairs, unseen_pairs
from df_impute._imputation.completed_frames import Completed
from df_impute._imputation.plan.nesting import Units
from df_impute._imputation.run import Run


class Span(NamedTuple):
    """The least and the greatest of some values. Both are NaN if there are none."""

    least: float = np.nan
    greatest: float = np.nan


class Pull(NamedTuple):
    """What one drawn cell does to the mean of its completed column.

    Attributes
    ----------
    size : the absolute `shift`, in standard errors of that mean.
    shift : how far the mean lies from where it would be if the cell held the observed mean.
    """

    size: float
    shift: float
    value: float
    row: int
    imputation: int


@dataclass
class ColumnAudit:
    """One filled column, over all the imputations.

    Attributes
    ----------
    donors : the observed values that a model could learn from. A value that all rows of a
        person or group share counts once. After `by=`, those of the thinnest group with holes.
        A derived column has none.
    observed, drawn : in the column's own codes. Nominal levels have no span.
    overshoot : how far a draw left the observed range, as a share of that range. Cells that
        their own bracket or censoring placed do not count.
    new_levels : the levels that were drawn, and that nobody gave.
    pairs : the cells whose answer never meets another of their row among the observed.
    pull : that of the cell which moves the mean most, if the column has a mean.
    """

    donors: float = np.nan
    observed: Span = field(default_factory=Span)
    drawn: Span = field(default_factory=Span)
    overshoot: float = 0.0
    new_levels: Sequence[float] = ()
    pairs: UnseenPairs | None = None
    pull: Pull | None = None


def audit(run: Run, completed: Completed) -> dict[str, ColumnAudit]:
    """Audit each filled column. Only the cells are read, so any method and any file will do."""
    if not run.methods:
        return {}
    schema = completed.schema
    weights = [_weights(completed, chain) for chain in range(len(run.chains))]
    nesting = [Units.of(run.table[name]) for name in schema.nesting if name in run.table]
    groups = _groups(run, completed)
    pairs = unseen_pairs(run)
    audits = {}
    for name in run.methods:
        column = run.table[name]
        cells = [run.cells(chain, name) for chain in range(len(run.chains))]
        rows = np.concatenate([rows for rows, _ in cells])
        drawn = np.concatenate([values for _, values in cells])
        checked = ColumnAudit(pairs=pairs.get(name))
        if run.supplied or name not in schema.derived:
            checked.donors = _count_donors(column, groups, rows, nesting)
        if column.kind not in (Kind.BINARY, Kind.NOMINAL):
            checked.observed = _span(column.support)
            checked.drawn = _span(drawn)
        if column.kind.has_levels:
            checked.new_levels = np.setdiff1d(drawn, column.support).tolist()
        else:
            unplaced = drawn[~column.bracketed[rows]]
            checked.overshoot = _overshoot(checked.observed, _span(unplaced))
            checked.pull = _strongest_pull(column, cells, weights)
        audits[name] = checked
    return audits


def _weights(completed: Completed, chain: int) -> Floats | None:
    """The survey weights of one frame. An agency's frames may each have their own."""
    name = completed.schema.weights
    return None if name is None else numbers_of(completed.table(chain, [name])[name])


def _groups(run: Run, completed: Completed) -> Ints:
    """The group of each row, if `by=` gave each group its own models. Else all are in group 0."""
    by = completed.table(0, run.settings["by"]) if run.settings.get("by") else {}
    n_rows = len(next(iter(run.table.values())).values)
    return cross((column.values for column in by.values()), n_rows)[0]


def _count_donors(column: Column, groups: Ints, filled: Ints, nesting: Sequence[Units]) -> int:
    """In the thinnest of the groups that hold the `filled` rows."""
    donors = np.flatnonzero(column.observed)
    for units in nesting:
        if units.is_constant(column, declared=False):
            _, one_of_each = cross([units.of_row[donors], groups[donors]], len(donors))
            donors = donors[one_of_each]
    counts = np.bincount(groups[donors], minlength=groups.max() + 1)
    return int(counts[groups[filled]].min(initial=len(donors)))


def _span(values: Floats) -> Span:
    return Span(float(values.min()), float(values.max())) if len(values) else Span()


def _overshoot(observed: Span, drawn: Span) -> float:
    beyond = max(observed.least - drawn.least, drawn.greatest - observed.greatest)
    if not beyond > 0:  # also if nothing was observed or drawn
        return 0.0
    width = observed.greatest - observed.least
    return beyond / width if width else np.inf


def _strongest_pull(
    column: Column, cells: Sequence[tuple[Ints, Floats]], weights: Sequence[Floats | None]
) -> Pull | None:
    """`cells` holds the filled rows of each imputation, and their values."""
    if len(column.support) < 2:  # the observed values then give no standard error
        return None
    donors = np.flatnonzero(column.observed)
    observed = column.values[donors]
    pulls = []
    for imputation, (rows, drawn) in enumerate(cells):
        own = weights[imputation]
        donor_weights = np.ones(len(donors)) if own is None else own[donors]
        drawn_weights = np.ones(len(rows)) if own is None else own[rows]
        if not len(rows) or not donor_weights.any():
            continue
        total = donor_weights.sum() + drawn_weights.sum()
        mean = np.average(observed, weights=donor_weights)
        # The yardstick comes from the observed values alone, or wild draws would hide each other.
        spread = np.linalg.norm(donor_weights / total * (observed - mean))
        std_error = spread * np.sqrt(1 + len(rows) / len(donors))
        shifts = drawn_weights / total * (drawn - mean)
        cell = np.abs(shifts).argmax()
        if std_error > 0:
            size = float(abs(shifts[cell])) / float(std_error)
            pulls.append(Pull(size, shifts[cell], drawn[cell], int(rows[cell]), imputation))
    return max(pulls, default=None)
