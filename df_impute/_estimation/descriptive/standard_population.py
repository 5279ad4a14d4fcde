"""Direct standardisation: the mean that a group would have with the make-up of a standard."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.grouping import labels_at
from df_impute._arrays.levels import positions
from df_impute._estimation.descriptive import estimands
from df_impute._estimation.descriptive.estimands import Estimand
from df_impute._estimation.descriptive.measures import GroupedValues, Measure, totals_by
from df_impute._estimation.universe import Universe
from df_impute.errors import DataError, SchemaError, described, few, suggestion

Standard: TypeAlias = Mapping[str, Mapping[Any, float]]

_EXAMPLE = 'as in standardize={"age_group": {"young": 0.6, "old": 0.4}}'
_MOST_SHOWN = 12


class StandardPopulation:
    """Fixed shares of the levels of some columns. A class is one level of each column."""

    def __init__(self, standard: Standard) -> None:
        if not isinstance(standard, Mapping) or not standard:
            raise SchemaError(f"Give the share of each level of a column, {_EXAMPLE}.")
        self._margins = {str(name): _shares(name, given) for name, given in standard.items()}
        self.columns = list(self._margins)
        # The classes run through the last column's levels first.
        each = [np.array(list(margin.values())) for margin in self._margins.values()]
        self._shares: Floats = reduce(np.kron, each)
        self.measure = Measure(self._mean, self._influence)

    @property
    def note(self) -> str:
        parts = []
        for name, margin in self._margins.items():
            shown = [f"{level} {share:.1%}" for level, share in margin.items()]
            listed = ", ".join(shown) if len(shown) <= _MOST_SHOWN else f"{len(shown):,} levels"
            parts.append(f"{name} ({listed})")
        return f"Standardised by {' and '.join(parts)}."

    def estimands(self, universe: Universe, plain: Sequence[Estimand]) -> list[Estimand]:
        """The same targets, with each row's class beside its value."""
        lookups = {name: self._lookup(universe, name) for name in self.columns}
        return [
            replace(
                target,
                names=(*target.names, *self.columns),
                read=partial(self._read, target.names[0], lookups),
            )
            for target in plain
        ]

    def _lookup(self, universe: Universe, name: str) -> tuple[Floats, Floats]:
        """A column's sorted values, and where each stands among the standard's levels, or NaN."""
        values = estimands.levels(universe, name).classes
        assert values is not None
        labels = labels_at(universe.columns[name], values)
        given = list(self._margins[name])
        # A level may be named by its code or by its value label.
        texts = [universe.schema.labels.get(name, {}).get(label) for label in labels]
        place = positions(labels, given)
        place = np.where(place < 0, positions(texts, given), place)

        for i, (level, share) in enumerate(self._margins[name].items()):
            if share > 0 and i not in place:
                hint = suggestion(level, labels)
                raise SchemaError(f"No row has the level {level!r} of {name!r}. {hint}")
        unnamed = np.flatnonzero(place < 0)
        for scene in universe.scenes() if len(unnamed) else ():
            occurs = np.isin(values[unnamed], scene.table[name].values[scene.rows])
            if occurs.any():
                raise DataError(
                    f"standardize= has no share for {few([labels[i] for i in unnamed[occurs]])} "
                    f"of {name!r}. Give every level a share, or leave these rows out with where=."
                )
        return values, np.where(place < 0, np.nan, place)

    def _read(
        self, outcome: str, lookups: Mapping[str, tuple[Floats, Floats]], table: ArrayTable
    ) -> list[Floats]:
        amounts = estimands.amounts_in(table[outcome])
        classes: Floats = np.zeros(len(amounts))
        for name, (values, place) in lookups.items():
            level = np.append(place, np.nan)[np.searchsorted(values, table[name].values)]
            classes = classes * len(self._margins[name]) + level
        return [amounts, classes]

    def _classes(self, cells: GroupedValues, weights: Floats) -> tuple[Ints, Floats, Floats]:
        """Each cell's class within its group, and the (..., groups * classes) means and sizes."""
        count = len(cells.widths) * len(self._shares)
        place = cells.group * len(self._shares) + cells.values[1].astype(np.intp)
        sizes = totals_by(place, count, 1.0, weights)
        return place, totals_by(place, count, cells.values[0], weights) / sizes, sizes

    def _mean(self, cells: GroupedValues, weights: Floats) -> Floats:
        _, means, _ = self._classes(cells, weights)
        means = means.reshape(*means.shape[:-1], len(cells.widths), len(self._shares))
        counted = self._shares > 0  # the other classes may well be empty
        return np.asarray(means[..., counted] @ self._shares[counted])

    def _influence(self, cells: GroupedValues, mean: Floats) -> Floats:
        place, means, sizes = self._classes(cells, cells.weights)
        share = self._shares[place % len(self._shares)]
        return np.asarray(share * (cells.values[0] - means[place]) / sizes[place])


def _shares(name: str, given: Any) -> dict[Any, float]:
    """Shares or counts by level, as shares that add up to one."""
    try:
        sizes = {level: float(size) for level, size in given.items()}
    except (AttributeError, TypeError, ValueError):
        raise SchemaError(
            f"Give a number for each level of {name!r}, {_EXAMPLE}, and not {described(given)}."
        ) from None
    whole = sum(sizes.values())
    if not 0 < whole < np.inf or min(sizes.values()) < 0:
        raise SchemaError(f"The shares of {name!r} must be finite, not negative, and not all zero.")
    return {level: size / whole for level, size in sizes.items()}
