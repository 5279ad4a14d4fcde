"""The left side of a formula, read as the family needs it."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Label
from df_impute._formulas.factors import Amounts, Categories, Factor, as_categories
from df_impute._formulas.model_matrix import Samples, learn, levels_of, recoded
from df_impute._numerics.linear.maximum_likelihood import ORDERED, WITH_CLASSES
from df_impute.errors import DataError, SchemaError, few

MAX_CLASSES = 100


class OutcomeCoding:
    """Numbers, an event coded 0 and 1, or classes coded from 0.

    Attributes
    ----------
    classes : the labels behind the codes, or () if the outcome is a number.
    note : what a result must say about the coding, if anything.
    """

    def __init__(self, factor: Factor, family: str, samples: Samples) -> None:
        self.factor = factor
        self.family = family
        self.classes: tuple[Label, ...] = ()
        self.note: str | None = None
        value = learn(factor, samples, *max(samples(), key=lambda sample: len(sample[1])))
        if isinstance(value, Amounts) and value.values.shape[1] > 1:
            raise SchemaError(f"The outcome {factor.text!r} must be a single column.")
        # Ordinal codes count as their numbers, where the family takes numbers.
        is_number = isinstance(value, Amounts) or (
            value.ordered and not any(isinstance(level, str) for level in value.levels)
        )
        if family in WITH_CLASSES:
            self._as_classes(levels_of(factor, samples), as_categories(value).ordered)
        elif family in ("logit", "probit") or not is_number:
            self._as_event(levels_of(factor, samples))

    def read(self, table: ArrayTable, rows: Ints) -> Floats:
        value = self.factor.evaluate(table, rows)
        if self.classes:
            return recoded(as_categories(value), self.classes).astype(float)
        if isinstance(value, Categories):
            y = np.array(value.levels, dtype=float)[value.codes]
        else:
            y = value.values[:, 0]
        if self.family != "gaussian" and (y < 0).any():
            raise DataError(
                f"{self.factor.text!r} is negative in rows {few(rows[y < 0])}, so it is no count. "
                "Declare missing_codes= for such values, or choose another family."
            )
        return y

    def _as_event(self, levels: tuple[Label, ...]) -> None:
        name = self.factor.text
        if set(levels) <= {0, 1}:
            self.classes = (0, 1)
        elif len(levels) == 2:
            self.classes = levels
            self.note = f"The event is {name} == {levels[1]!r}, against {levels[0]!r}."
        else:
            raise DataError(
                f"The outcome {name!r} has the values {few(levels)}, which do not suit the "
                f'{self.family} family. Model one event, as in "I({name} == {levels[-1]!r}) ~ '
                '...", or use family="ordered_logit" or "multinomial".'
            )

    def _as_classes(self, levels: tuple[Label, ...], ordered: bool) -> None:
        name = self.factor.text
        if not 2 <= len(levels) <= MAX_CLASSES:
            raise DataError(
                f"The outcome {name!r} has {len(levels):,} different values, and the {self.family} "
                f"family takes 2 to {MAX_CLASSES}. Group them, or choose another family."
            )
        if self.family in ORDERED and not ordered and len(levels) > 2:
            raise SchemaError(
                f"The levels of {name!r} have no order. Declare it, from lowest to highest: "
                f"ordinal={{{name!r}: {list(levels)!r}}}."
            )
        self.classes = levels
        self.note = f"Log odds are against {name} == {levels[0]!r}."
        if self.family in ORDERED:
            self.note = f"Order: {' < '.join(map(str, levels))}. Positive slopes raise {name}."
