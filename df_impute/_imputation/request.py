"""What a call of `impute` asks for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from df_impute._arrays.array_types import Mask
from df_impute._formulas.model_columns import StatedModel


@dataclass(frozen=True)
class Request:
    """Column names in here have been checked against the table.

    Attributes
    ----------
    method : a method, or a dict of them by column
    columns : the columns to fill, or None for all
    predictors : the columns that a column may be predicted from, where they are not all
    analysis : the models that the draws must be compatible with
    left_out : dict of str to str
        Columns that cannot be modelled, with the reason.
    teaches : (n,) bool, or None
        The rows that models may learn from, if they are not all.
    """

    method: Any = "auto"
    columns: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    predictors: Mapping[str, Sequence[str]] = field(default_factory=dict)
    analysis: tuple[StatedModel, ...] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    teaches: Mask | None = None

    def method_for(self, name: str) -> Any:
        return self.method.get(name, "auto") if isinstance(self.method, Mapping) else self.method

    def named_columns(self) -> list[str]:
        """Every column that the call mentions."""
        named = [*(self.columns or ()), *self.exclude]
        if isinstance(self.method, Mapping):
            named += self.method
        for name, predictors in self.predictors.items():
            named += [name, *predictors]
        return named
