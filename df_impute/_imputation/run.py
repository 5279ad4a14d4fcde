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
        The state of the chain's generator, from which it can go on.
    """

    values: dict[str, Floats]
    skipped: dict[str, Mask]
    traces: dict[str, Floats] = field(default_factory=dict)
    events: Counter[tuple[str, str]] = field(default_factory=Counter)
    random_state: dict[str, Any] = field(default_factory=dict)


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
        draws, rows = self.chains[chain], self.rows[name]
        filled = ~np.isnan(draws.values[name]) & ~self.table[name].observed[rows]
        if name in draws.skipped:
            filled &= ~draws.skipped[name]
        return rows[filled], draws.values[name][filled].astype(np.float64)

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
        draws, rows = self.chains[chain], self.rows[name]
        values, skipped = column.values.copy(), column.skipped
        values[rows] = draws.values[name]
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
