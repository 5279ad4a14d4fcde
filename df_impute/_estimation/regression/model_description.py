"""What a regression's coefficients stand for, so that a table can label them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from df_impute._arrays.columns import Label
from df_impute._estimation.level_phrases import level_phrase
from df_impute._estimation.regression.pooled_regression import Regression
from df_impute._formulas.model_matrix import TermPart
from df_impute._numerics.linear.maximum_likelihood import WITH_CLASSES
from df_impute.errors import warn

_RATIO_NAMES = {
    "logit": "OR",
    "ordered_logit": "OR",
    "multinomial": "RRR",
    "poisson": "IRR",
    "negative_binomial": "IRR",
    "cox": "HR",
}


@dataclass(frozen=True)
class Coefficient:
    """One coefficient.

    Attributes
    ----------
    parts : what its column is the product of. The intercept has none.
    equation : the class of the outcome that it is about, in a multinomial model.
    """

    parts: tuple[TermPart, ...]
    equation: Label | None = None

    @property
    def term(self) -> str:
        """The formula's term, such as ``age:C(race)``."""
        return ":".join(part.factor for part in self.parts) or "Intercept"


@dataclass(frozen=True)
class ModelDescription:
    """A fitted regression in words.

    Attributes
    ----------
    family : as `regress` names them, or "cox".
    outcome : the left side of the formula.
    coefficients : by the name in the `term` column. Thresholds and dispersion are not among them.
    ratio_name : what an exponentiated coefficient is called, such as "OR", if it has a name.
    event : of a binary or survival outcome, such as ``smokes == 2 (No)``. None for an expression.
    events : how many a Cox model has, in all domains, averaged over the imputations.
    """

    family: str
    outcome: str
    coefficients: Mapping[str, Coefficient]
    ratio_name: str | None
    event: str | None
    events: float | None

    @classmethod
    def of(cls, regression: Regression) -> Self:
        """Warns if only a convention says which value is the event."""
        formula = regression.formula
        family = regression.family
        equations = regression.classes[1:] if family == "multinomial" else [None]
        parts = regression.matrix.parts.values()
        each = [Coefficient(own, equation) for equation in equations for own in parts]
        coefficients = dict(zip(regression.coefficients, each, strict=True))

        level: Label | None = None
        events = None
        ratio_name = _RATIO_NAMES.get(family)
        if formula.survival:
            counts = []
            for scene in regression.scenes():
                follow_up = formula.survival.read(scene.table, scene.rows)
                counts.append(follow_up.event.sum())
            events = float(np.mean(counts))
            level = follow_up.level
            if follow_up.doubt:
                warn(follow_up.doubt)
        elif regression.classes and family not in WITH_CLASSES:
            level = regression.classes[1]
        if ratio_name == "IRR" and formula.offset is None and _is_binary(regression):
            ratio_name = "RR"
        outcome = (formula.survival or formula.outcome).text
        return cls(family, outcome, coefficients, ratio_name, _event(regression, level), events)


def _is_binary(regression: Regression) -> bool:
    outcomes = (regression.outcome.read(scene.table, scene.rows) for scene in regression.scenes())
    return all(np.isin(outcome, (0, 1)).all() for outcome in outcomes)


def _event(regression: Regression, level: Label | None) -> str | None:
    outcome = regression.formula.outcome
    if level is None or (level == 1 and not outcome.lookup):  # a condition speaks for itself
        return None
    return level_phrase(regression.universe, outcome.text, level)
