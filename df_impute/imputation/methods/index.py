"""The index: a linear prediction of a column, along which donors and recipients are matched."""

from typing import NamedTuple

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.caching import cached_property
from df_impute.compiling import kernel
from df_impute.imputation.task import Task
from df_impute.linear.effects import draw_effects
from df_impute.linear.kernels import forward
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
        pilot, fitted = self.pilot, None
        if bend and len(pilot.terms) > 1:
            room = len(pilot.rows) // 4 - len(pilot.terms)
            coefficients, fitted = add_terms(
                pilot, self.task.design.knots, outputs[:, self.few], room
            )
        if fitted is None or self.full is not pilot:
            coefficients, fitted = self.full.solve(outputs), None
        if fitted is None or len(self.task.predictors.shrunken):
            return self.index(*self.with_effects(outputs, coefficients))
        return Index(fitted, pilot.predict(coefficients, self.task.recipients), len(pilot.terms))

    @cached_property
    def full(self) -> Ridge:
        if isinstance(self.few, slice):
            return self.pilot
        return self._ridge(self.pilot.terms, slice(None))

    def with_effects(self, outputs: Floats, coefficients: Floats) -> tuple[Floats, list[Floats]]:
        """Draw the effects of each shrunken feature, and refit the rest around them."""
        task = self.task
        if not len(task.predictors.shrunken):
            return coefficients, []
        levels = [
            task.features.bins[task.donors, f].astype(np.intp) for f in task.predictors.shrunken
        ]
        effects = [
            np.zeros((len(outputs), task.features.n_bins[f])) for f in task.predictors.shrunken
        ]
        offset = np.zeros_like(outputs)
        for last in (False, True):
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

    def index(self, coefficients: Floats, effects: list[Floats]) -> Index:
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
        ranks: Floats = np.arange(float(len(values)))
        ranks -= shares @ ranks
        ranks /= (shares @ (ranks * ranks)) ** 0.5 or 1
        if len(values) <= 2:
            return ranks[codes][None]
        pilot, ordinal = self.pilot, self.task.target.column.kind is Kind.ORDINAL
        sums, root = pilot.class_sums(codes[self.few], len(values)), np.sqrt(shares)
        # Faint noise gives a direction even where the predictors give none.
        noise = self.task.rng.standard_normal((len(values), at_most))
        known = np.array([root, root * ranks] if ordinal else [root])
        axes = _class_axes(sums, pilot.gram, pilot.root, noise, known)
        directions, strengths, _ = np.linalg.svd(axes, full_matrices=False)
        scores: Floats = directions[:, : min(at_most, len(values) - 1)].T / root
        if ordinal:
            chance = 3 * (len(values) ** 0.5 + len(pilot.terms) ** 0.5) ** 2
            scores = np.array([ranks, scores[0]][: min(1 + (strengths[0] ** 2 > chance), at_most)])
        return scores.take(codes, axis=1)

    def prefers_logs(self) -> bool:
        """Whether positive values fit better on the log scale, by the Box-Cox likelihood."""
        y, weights = self.task.tame_y[self.few], self.pilot.weights
        (plain, _, scale), logs = standardised(y), np.log(y)
        scales = np.concatenate((plain, logs[None] - logs.sum() / len(y)))
        raw, logged = (scales - self.pilot.fitted(self.pilot.solve(scales))) ** 2 @ weights
        return bool(logged * np.exp(2 * (logs @ weights) / weights.sum()) < raw * scale**2)

    def _ridge(self, terms: Floats, donors: Ints | slice, room: int = 0) -> Ridge:
        task = self.task
        return Ridge(terms, task.features.numbers, task.donors[donors], self.weights[donors], room)


@kernel
def _class_axes(sums: Floats, gram: Floats, root: Floats, noise: Floats, known: Floats) -> Floats:
    """(classes, terms + noise): how far each class's predictors lie from the mean, whitened.

    `known` holds the directions among the classes to leave out, the roots of their shares first.
    """
    n_classes, n_terms = sums.shape
    axes = np.empty((n_classes, n_terms + noise.shape[1]))
    for c in range(n_classes):
        for term in range(n_terms):
            axes[c, term] = (sums[c, term] - sums[c, 0] * gram[0, term] / gram[0, 0]) / known[0, c]
        for extra in range(noise.shape[1]):
            axes[c, n_terms + extra] = 1e-3 * noise[c, extra]
    forward(root, axes)
    for direction in range(len(known)):
        for term in range(axes.shape[1]):
            along = 0.0
            for c in range(n_classes):
                along += known[direction, c] * axes[c, term]
            for c in range(n_classes):
                axes[c, term] -= along * known[direction, c]
    return axes


def standardised(y: Floats) -> tuple[Floats, float, float]:
    """(1, n) standardised values, with their centre and scale."""
    centre = float(y.sum()) / len(y)
    centred = y - centre
    scale = float(centred @ centred / len(y)) ** 0.5 or 1.0
    centred /= scale
    return centred[None], centre, scale


def thinned(task: Task) -> Task:
    """Drop donors at random when they far outnumber the recipients.

    The extra noise is tiny beside the sampling error, and the spread between imputations holds it.
    """
    count = len(task.recipients)
    # A fit takes some 350 bytes for each donor, so very large frames get fewer for each recipient.
    kept = task.sample(min(4000 + 15 * count, max(400_000, 3 * count // 2)))
    return task if isinstance(kept, slice) else task.among(kept)
