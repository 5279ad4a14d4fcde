"""The index: a linear prediction of a column, along which donors and recipients are matched."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.imputation.task import Task
from df_impute.linear.effects import draw_effects
from df_impute.linear.ridge import Ridge
from df_impute.linear.terms import WORKSPACE, add_terms
from df_impute.table import Kind


class Index(NamedTuple):
    donors: Floats  # (outputs, donors)
    recipients: Floats  # (outputs, recipients)
    n_terms: int


class IndexModel:
    """Ridge regressions of one task's donors under one set of weights.

    Choices (the scale, class scores, added terms) are made on a pilot sample. What a wrong choice
    costs grows with the number of recipients, and so does the pilot.
    """

    def __init__(self, task: Task, weights: Floats) -> None:
        self.task, self.weights = task, weights
        self.few = task.sample(min(max(4 * len(task.recipients), 2000), 25_000))
        self.pilot = self._ridge(task.design.terms, self.few, WORKSPACE)

    def fit(self, outputs: Floats, bend: bool = True) -> Index:
        """Predict (outputs, donors), which should be standardised."""
        if bend and len(self.pilot.terms) > 1:
            room = len(self.pilot.rows) // 4 - len(self.pilot.terms)
            knots = self.task.design.knots
            coefficients = add_terms(self.pilot, knots, outputs[:, self.few], room)
        if not bend or len(self.pilot.terms) == 1 or self.full is not self.pilot:
            coefficients = self.full.solve(outputs)
        coefficients, effects = self.with_effects(outputs, coefficients)
        return self.index(coefficients, coefficients, effects)

    @cached_property
    def full(self) -> Ridge:
        if isinstance(self.few, slice):
            return self.pilot
        return self._ridge(self.pilot.terms, slice(None))

    def with_effects(self, outputs: Floats, coefficients: Floats) -> tuple[Floats, list[Floats]]:
        """Draw the effects of each shrunken feature, and refit the rest around them."""
        task = self.task
        levels = [
            task.features.bins[task.donors, f].astype(np.intp) for f in task.predictors.shrunken
        ]
        effects = [
            np.zeros((len(outputs), task.features.n_bins[f])) for f in task.predictors.shrunken
        ]
        offset = np.zeros_like(outputs) if effects else outputs
        for last in (False, True) if effects else ():
            residuals = outputs - self.full.fitted(coefficients)
            for level, effect in zip(levels, effects, strict=True):
                offset -= effect[:, level]
                for output, own in enumerate(residuals - offset):
                    effect[output] = draw_effects(
                        own, level, effect.shape[1], self.weights, task.rng
                    )
                offset += effect[:, level]
            if not last:
                coefficients = self.full.solve(outputs - offset)
        return coefficients, effects

    def index(self, for_donors: Floats, for_recipients: Floats, effects: list[Floats]) -> Index:
        task = self.task
        donors = self.full.fitted(for_donors)
        recipients = self.full.predict(for_recipients, task.recipients)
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
        ranks: Floats = np.arange(len(values)) - shares @ np.arange(len(values))
        ranks /= np.sqrt(shares @ ranks**2) or 1
        if len(values) <= 2:
            return ranks[None, codes]
        ordinal = self.task.target.column.kind is Kind.ORDINAL
        sums = self.pilot.class_sums(codes[self.few], len(values))
        sums -= np.outer(sums[:, 0], self.pilot.gram[0] / self.pilot.gram[0, 0])
        root = np.sqrt(shares)
        whitened = self.pilot.whitened(sums / root[:, None])
        # Faint noise gives a direction even where the predictors give none.
        axes = np.hstack((whitened, 1e-3 * self.task.rng.standard_normal((len(values), at_most))))
        for known in (root, root * ranks) if ordinal else (root,):
            axes -= np.outer(known, known @ axes)
        directions, strengths, _ = np.linalg.svd(axes, full_matrices=False)
        scores = directions[:, : min(at_most, len(values) - 1)].T / root
        if ordinal:
            chance = 3 * (np.sqrt(len(values)) + np.sqrt(len(self.pilot.terms))) ** 2
            scores = np.vstack((ranks, scores[: int(strengths[0] ** 2 > chance)]))[:at_most]
        return np.take(scores, codes, axis=1)

    def prefers_logs(self) -> bool:
        """Whether positive values fit better on the log scale, by the Box-Cox likelihood."""
        y, weights = self.task.y[self.few], self.pilot.weights
        logs = np.log(y)
        scales = np.stack((y / y.std(), logs)) if y.std() else np.stack((logs, logs))
        scales -= scales.mean(axis=1, keepdims=True)
        raw, logged = (scales - self.pilot.fitted(self.pilot.solve(scales))) ** 2 @ weights
        return bool(logged * np.exp(2 * np.average(logs, weights=weights)) < raw * y.var())

    def _ridge(self, terms: Floats, donors: Ints | slice, room: int = 0) -> Ridge:
        task = self.task
        return Ridge(terms, task.features.numbers, task.donors[donors], self.weights[donors], room)


def thinned(task: Task) -> Task:
    """Drop donors at random when they far outnumber the recipients.

    The extra noise is tiny beside the sampling error, and the spread between imputations holds it.
    """
    count = len(task.recipients)
    # A fit takes some 350 bytes for each donor, so very large frames get fewer for each recipient.
    return task.among(task.sample(min(4000 + 15 * count, max(400_000, 3 * count // 2))))
