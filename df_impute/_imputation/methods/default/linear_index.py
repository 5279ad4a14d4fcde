"""The index: a linear prediction of a column, along which donors and recipients are matched."""

from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Kind
from df_impute._imputation.methods.task import Task
from df_impute._numerics.linear.discriminants import optimal_scores
from df_impute._numerics.linear.random_effects import draw_effects
from df_impute._numerics.linear.ridge import Ridge
from df_impute._numerics.linear.term_selection import WORKSPACE, add_terms, with_all_products
from df_impute._runtime.caching import cached_property

_ROWS_PER_TERM = 4


class Index(NamedTuple):
    """A fit's predictions, and how many terms it has."""

    donors: Floats  # (outputs, donors)
    recipients: Floats  # (outputs, recipients)
    n_terms: int


class IndexModel:
    """Ridge regressions of one task's donors under one set of weights.

    Choices (the scale, class scores, added terms) are made on a pilot sample. What a wrong choice
    costs grows with the number of recipients, and so does the pilot.
    """

    def __init__(self, task: Task, weights: Floats) -> None:
        self.task = task
        self.weights = weights
        self.few = task.sample(min(max(4 * len(task.recipients), 2000), 25_000))

    @cached_property
    def pilot(self) -> Ridge:
        """The fit to the pilot sample. It has main effects alone until `fit` bends it."""
        return self._ridge(self.task.design.terms, self.few, WORKSPACE)

    def fit(self, outputs: Floats, bend: bool = True) -> Index:
        """Predict (outputs, donors), which should be standardised.

        With `bend`, products, powers and hinges join the main effects.
        """
        task = self.task
        if bend and len(task.design.terms) > 1:
            coefficients, fitted = self._bend(outputs[:, self.few])
            if self.full is self.pilot and not len(task.predictors.shrunken):
                recipients = self.pilot.predict(coefficients, task.recipients)
                return Index(fitted, recipients, len(self.pilot.terms))
        return self.index(*self.with_effects(outputs, self.full.solve(outputs)))

    @cached_property
    def full(self) -> Ridge:
        """The fit to all donors, with the terms that the pilot has when this is first used."""
        if isinstance(self.few, slice):
            return self.pilot
        return self._ridge(self.pilot.terms, slice(None))

    def with_effects(self, outputs: Floats, coefficients: Floats) -> tuple[Floats, list[Floats]]:
        """Draw the effects of each shrunken feature, and refit the rest around them.

        Gives the (outputs, terms) coefficients, and (outputs, levels) effects for each feature.
        """
        task = self.task
        if not len(task.predictors.shrunken):
            return coefficients, []
        shrunken = task.predictors.shrunken
        levels = [task.features.bins[task.donors, f].astype(np.intp) for f in shrunken]
        effects = [np.zeros((len(outputs), task.features.n_bins[f])) for f in shrunken]
        offset = np.zeros_like(outputs)  # the sum of all effects
        for is_last in (False, True):
            residuals = outputs - self.full.fitted(coefficients)
            for level, effect in zip(levels, effects, strict=True):
                offset -= effect[:, level]
                for output, left in enumerate(residuals - offset):
                    effect[output] = draw_effects(left, level, effect.shape[1], task.rng)
                offset += effect[:, level]
            if not is_last:
                coefficients = self.full.solve(outputs - offset)
        return coefficients, effects

    def index(self, coefficients: Floats, effects: list[Floats]) -> Index:
        """The predictions from what `with_effects` gives."""
        task = self.task
        donors = self.full.fitted(coefficients)
        recipients = self.full.predict(coefficients, task.recipients)
        for feature, effect in zip(task.predictors.shrunken, effects, strict=True):
            donors += effect[:, task.features.bins[task.donors, feature]]
            recipients += effect[:, task.features.bins[task.recipients, feature]]
        return Index(donors, recipients, len(self.full.terms))

    def class_scores(self, at_most: int) -> Floats:
        """(scores, donors): uncorrelated scores for the classes, the most predictable first.

        An ordinal column's first score is its rank. It gets another only if the predictors
        clearly sort its levels in some other way too.
        """
        codes, values = self.task.classes
        shares = np.bincount(codes, self.weights) / self.weights.sum()
        ordinal = self.task.target.column.kind is Kind.ORDINAL
        ranks: Floats = np.arange(float(len(values)))
        ranks -= shares @ ranks
        ranks /= (shares @ (ranks * ranks)) ** 0.5 or 1
        if len(values) <= 2 or (ordinal and at_most == 1):
            return ranks[codes][None]
        count = 1 if ordinal else min(at_most, len(values) - 1)
        scores, explained = optimal_scores(
            self.pilot, codes[self.few], shares, ranks[None][: int(ordinal)], count, self.task.rng
        )
        # Three times about the largest eigenvalue that noise gives a (classes, terms) matrix.
        chance = 3 * (len(values) ** 0.5 + len(self.pilot.terms) ** 0.5) ** 2
        if ordinal and explained[1] <= chance:
            scores = scores[:1]
        return scores.take(codes, axis=1)

    def prefers_logs(self) -> bool:
        """Whether positive values fit better on the log scale, by the Box-Cox likelihood."""
        y = self.task.tame_y[self.few]
        weights = self.pilot.weights
        plain, _, scale = standardised(y)
        logs = np.log(y)
        scales = np.concatenate((plain, logs[None] - logs.sum() / len(y)))
        raw, logged = (scales - self.pilot.fitted(self.pilot.solve(scales))) ** 2 @ weights
        geometric_mean = np.exp((logs @ weights) / weights.sum())  # puts both in y's own units
        return bool(logged * geometric_mean**2 < raw * scale**2)

    def _bend(self, outputs: Floats) -> tuple[Floats, Floats]:
        """Add terms to the pilot. Gives its coefficients, and its fitted values."""
        task = self.task
        if not task.is_rough:
            terms = with_all_products(task.design.terms, outputs.shape[1])
            if terms is not task.design.terms:
                self.pilot = self._ridge(terms, self.few, WORKSPACE)
        room = len(self.pilot.rows) // _ROWS_PER_TERM - len(self.pilot.terms)
        return add_terms(self.pilot, task.design.knots, outputs, room)

    def _ridge(self, terms: Floats, donors: Ints | slice, room: int = 0) -> Ridge:
        task = self.task
        return Ridge(terms, task.features.numbers, task.donors[donors], self.weights[donors], room)


def standardised(y: Floats) -> tuple[Floats, float, float]:
    """(1, n) standardised values, with their centre and scale."""
    centre = float(y.sum()) / len(y)
    centred = y - centre
    scale = float(centred @ centred / len(y)) ** 0.5 or 1.0
    centred /= scale
    return centred[None], centre, scale
