"""The result of a run of chains: the drawn cells, and a record of how they were drawn."""

from collections import Counter
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from importlib.metadata import version
from typing import Any, cast

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import ArrayTable, Column


@cache
def release() -> str:
    return f"df_impute {version('df_impute')}"


class Exclusion(StrEnum):
    """Why a column takes no part in a run, or only some. Saved files hold these values."""

    CARRIED = "carried"  # an id, free text, a bracket or flag, or a replicate weight
    NEVER_OBSERVED = "never_observed"
    NEVER_ASKED = "never_asked"
    EXCLUDED = "excluded"  # by exclude=; it is still drawn if it steers another column
    NOT_REQUESTED = "not_requested"  # by columns=; it still predicts


@dataclass(frozen=True)
class Draws:
    """What one chain drew.

    Attributes
    ----------
    values, skipped : dict of str to (rows,) arrays
        The cells at `Run.rows`. Values are float16 or float32 where that loses nothing.
    traces : dict of str to (sweeps, 3) float
        The mean and standard deviation of a column's drawn cells after each sweep, and the
        strength of its association with the other columns.
    events : Counter of (column, what happened)
        Cells that the last sweep could not draw in the usual way.
    random_state : dict
        The state of the chain's generator, from which it can go on. See `random_states`.
    kept : dict of str to (rows,) bool
        The cells that `keep=` took over from an earlier run.
    """

    values: dict[str, Floats]
    skipped: dict[str, Mask]
    traces: dict[str, Floats] = field(default_factory=dict)
    events: Counter[tuple[str, str]] = field(default_factory=Counter)
    random_state: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, Mask] = field(default_factory=dict)

    @property
    def random_states(self) -> list[dict[str, Any]]:
        """One for each group, since a chain that was run in parts has a generator in each."""
        return list(self.random_state.get("groups", [self.random_state]))


@dataclass(frozen=True)
class Run:
    """A table with holes, and m ways to fill them.

    Attributes
    ----------
    table : Table
        The columns before imputation, with their filters applied.
    rows : dict of str to int array
        The cells that may differ between imputations.
    methods : dict of str to str
        The method of each column that was drawn, in the order of the visits.
    predictors : dict of str to list of str
        The predictors that each of them got.
    notes : dict of str to str
        Why a column was left out of the models or left empty, or how else it was special.
        They are only for people to read. Code decides by `exclusions`.
    settings : dict
        The arguments of the call, with the seed that it really used.
    iterated : tuple of str
        The columns that every sweep drew anew. The others were final after the first.
    software : str
        The release that drew, which a saved run remembers.
    exclusions : dict of str to Exclusion
    supplied : bool
        The imputations were made elsewhere, so their models are unknown.
    """

    table: ArrayTable
    rows: dict[str, Ints]
    chains: list[Draws]
    methods: dict[str, str]
    predictors: dict[str, list[str]]
    notes: dict[str, str]
    settings: dict[str, Any]
    sweeps: int
    best_guesses: bool = False
    iterated: tuple[str, ...] = ()
    software: str = field(default_factory=release)
    exclusions: dict[str, Exclusion] = field(default_factory=dict)
    supplied: bool = False

    def is_carried(self, name: str) -> bool:
        return self.exclusions.get(name) is Exclusion.CARRIED

    def cells(self, chain: int, name: str) -> tuple[Ints, Floats]:
        """The rows that one chain filled, and their values. Skipped cells are not among them."""
        draws = self.chains[chain]
        rows = self.rows[name]
        filled = ~np.isnan(draws.values[name]) & ~self.table[name].observed[rows]
        if name in draws.skipped:
            filled &= ~draws.skipped[name]
        return rows[filled], draws.values[name][filled].astype(np.float64)

    def kept_and_new(self, name: str) -> tuple[float, float]:
        """How many cells of a column `keep=` took over and how many it drew, per imputation."""
        filled = np.mean([len(self.cells(chain, name)[0]) for chain in range(len(self.chains))])
        kept = np.mean([np.count_nonzero(draws.kept.get(name, ())) for draws in self.chains])
        return float(kept), float(filled - kept)

    def about_parts(self) -> list[str]:
        """Sentences on `by=` and `keep=`, for the printed result and the methods paragraph."""
        sentences = []
        if by := self.settings.get("by"):
            groups = len(self.chains[0].random_states)
            sentences.append(
                f"Separate models were fitted in each of the {groups:,} groups of "
                f"{' and '.join(by)}."
            )
        if keep := self.settings.get("keep"):
            counts = [self.kept_and_new(name) for name in self.chains[0].traces]
            kept, new = np.reshape(counts, (-1, 2)).sum(axis=0)
            sentences.append(
                f"In each imputation, {kept:,.0f} cells were kept from an earlier one and "
                f"{new:,.0f} drawn anew, on average. Rows were matched by "
                f"{' and '.join(keep['key']) or 'position'}: {keep['matched_rows']:,} found, "
                f"{keep['new_rows']:,} new, {keep['dropped_rows']:,} gone."
            )
            sentences += keep["cautions"]
        return sentences

    def traces(self, name: str) -> Floats:
        """(chains, sweeps, 3): the traces of one column."""
        return np.array([draws.traces[name] for draws in self.chains])

    @property
    def events(self) -> Counter[tuple[str, str]]:
        """The cells that were not drawn in the usual way, summed over the chains."""
        return sum((draws.events for draws in self.chains), Counter())

    def column(self, chain: int, name: str) -> Column:
        """A column as one chain completed it."""
        column = self.table[name]
        if name not in self.rows:
            return column
        draws = self.chains[chain]
        rows = self.rows[name]
        values = column.values.copy()
        values[rows] = draws.values[name]
        skipped = column.skipped
        if name in draws.skipped:
            skipped = np.array(skipped)
            skipped[rows] = draws.skipped[name]
        return replace(column, values=values, skipped=skipped, low=None, high=None)


def narrowed(values: Floats) -> Floats:
    """The same numbers in the smallest float type that holds them exactly."""
    with np.errstate(over="ignore"):
        for dtype in (np.float16, np.float32):
            narrow: Any = values.astype(dtype)
            if ((narrow == values) | (values != values)).all():
                return cast(Floats, narrow)
    return values
