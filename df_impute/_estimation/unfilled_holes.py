"""What an analysis does about holes in the rows that it needs, and what it says of them."""

from collections.abc import Mapping
from typing import Literal, TypeAlias

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute.errors import DataError, warn

OnHoles: TypeAlias = Literal["warn", "refuse", "drop"]
"""What becomes of rows with holes: in imputations, in a survey, and in its complete cases."""


class UnfilledHoles:
    """The holes of one analysis. Of several frames, the one with the most counts.

    Attributes
    ----------
    counts : by column, the holes in the rows that the analysis wants.
    """

    def __init__(self, on_holes: OnHoles) -> None:
        self.on_holes = on_holes
        self.counts: dict[str, int] = {}
        self._lost = 0
        self._wanted = 0

    def add(self, holes: Mapping[str, Mask], wanted: Mask) -> None:
        """Count the holes of one frame, which all lie in its `wanted` rows."""
        for name, mask in holes.items():
            if mask.any():
                self.counts[name] = max(self.counts.get(name, 0), int(mask.sum()))
        self._lost = max(self._lost, int(np.any(list(holes.values()), axis=0).sum()))
        self._wanted = max(self._wanted, int(wanted.sum()))

    def react(self) -> None:
        """Refuse the holes or warn of them, unless the user has asked to drop them."""
        if self.counts and self.on_holes == "refuse":
            raise DataError(
                f"{self._share} have holes, in {self._listed}. Call impute() first, or "
                "complete_cases() to drop these rows. If they were not asked, declare filters=."
            )
        if self.counts and self.on_holes == "warn":
            remedy = "Impute these columns, or declare filters= if the rows were not asked."
            warn(f"{self.note} {remedy}")

    @property
    def note(self) -> str | None:
        """The line below the result."""
        if self.on_holes == "drop" and self.counts:
            return f"Complete cases: dropped {self._share}, for holes in {self._listed}."
        if self.on_holes == "drop":
            return "Complete cases: no row was dropped."
        if self.counts:
            return f"Left out for values that are still missing: rows of {self._listed}."
        return None

    @property
    def _share(self) -> str:
        return f"{self._lost:,} of {self._wanted:,} rows"

    @property
    def _listed(self) -> str:
        return ", ".join(f"{name} ({count:,})" for name, count in self.counts.items())
