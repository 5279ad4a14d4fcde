"""One column's fitted model: a linear index, a tree on what it leaves, and the donors by both.

A method's draws serve the recipients that it was fitted for. This serves any row, at any time.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation.methods.cart import Cart
from df_impute._imputation.methods.default.linear_index import IndexModel, standardised
from df_impute._imputation.methods.pmm import Pmm
from df_impute._imputation.methods.registry import METHODS
from df_impute._imputation.methods.task import Task
from df_impute._numerics.binning import Features
from df_impute._numerics.linear.ridge_kernels import combine
from df_impute._numerics.linear.term_table import matrix
from df_impute._numerics.trees.prediction_trees import Grower, Growth, KeptTree
from df_impute._sklearn.fitted.donor_shelves import Shelves

_MOST_SCORES = 6
_MOST_INDICES = 3
_MOST_CLASSES = 30
_SMALLEST_LEAF = 20
# What a split must remove from the residuals' sum of squares, in their variances.
_NEEDED_VARIANCES = 30
# Only a fit that leaves less than this share of the deviation is trusted past the observed range.
_STRONG_FIT = 0.7
_ENOUGH_DONORS = 50
# Random numbers for one draw: one for each index, one for the neighbour, and one to round by.
UNIFORMS = _MOST_INDICES + 2


@dataclass(frozen=True)
class Recipe:
    """Which parts of the model a method uses. With neither of the two it uses all: the default."""

    pmm: Pmm | None = None
    cart: Cart | None = None

    @classmethod
    def of(cls, method: Any) -> "Recipe | None":
        """None for a method whose fit cannot be kept."""
        if isinstance(method, str):
            method = METHODS.get(method)
        if method is METHODS["auto"]:
            return cls()
        if isinstance(method, Pmm):
            return cls(pmm=method)
        return cls(cart=method) if isinstance(method, Cart) else None


class ColumnModel:
    """Fitted to a task's donors, which must come in a random order.

    Attributes
    ----------
    deviation : float
        Of the residuals, on the scale of `to_scale`.
    """

    def __init__(self, task: Task, recipe: Recipe, only_zeros: bool = False) -> None:
        """With `only_zeros`, donors are matched just on their chance of a zero."""
        # Whether there is any amount may depend on other things than how large it is.
        self._zeros = None
        is_positive = task.y > 0
        has_two_parts = task.target.spikes_at_zero and 5 <= is_positive.sum() < len(task.y)
        if has_two_parts and recipe == Recipe() and not only_zeros:
            self._zeros = ColumnModel(task, recipe, only_zeros=True)
            task = task.among(is_positive)

        self._y = task.y
        self._logs = False
        self._centre = 0.0
        self._scale = 1.0
        model = IndexModel(task, np.ones(len(task.y)))
        if only_zeros:
            scores = standardised(is_positive.astype(np.float64))[0]
        else:
            scores = self._scores(task, model, recipe)
        self._fit_index(task, model, scores, recipe)
        self._at_donors = self.indices(task.features, task.donors)
        residuals = scores.copy()
        residuals[: len(self._at_donors)] -= self._at_donors
        self.deviation = float(residuals[0].std())

        # The default moves a donor's amount to the row's own index. Other methods copy it.
        is_amount = not (task.has_classes or only_zeros)
        self._moves = recipe == Recipe() and is_amount and len(task.y) > 2
        if self._moves:
            self._prepare_moves(task, residuals[0])
            # The tree then looks for changes in the residuals' size too.
            residuals = np.vstack((residuals, np.abs(residuals)))

        self._tree = _grow(task, residuals, recipe)
        reach = max(len(task.y) ** 0.5 / 2, 4.0) / len(self._at_donors)
        if recipe.pmm:
            reach = recipe.pmm.donors / 2
        self._shelves = Shelves(self._leaves(task.features, task.donors), self._at_donors, reach)

    def draw(self, features: Features, rows: Ints, uniforms: Floats) -> Floats:
        """A value for each of the (rows * tries, UNIFORMS) `uniforms`."""
        if self._zeros is None:
            return self._from_donors(features, rows, uniforms)
        # Each part has a single index, so the numbers suffice for both.
        is_zero = self._zeros.draw(features, rows, uniforms) == 0
        return np.where(is_zero, 0.0, self._from_donors(features, rows, uniforms[:, 2:].copy()))

    def _from_donors(self, features: Features, rows: Ints, uniforms: Floats) -> Floats:
        indices = self.indices(features, rows)
        donors = self._shelves.pick(self._leaves(features, rows), indices, uniforms)
        if not self._moves:
            return self._y[donors]
        own = indices[0].repeat(len(donors) // len(rows))
        amounts = self.from_scale(own + self._residuals[donors])
        values = self._rounded(amounts, own, uniforms[:, -1])
        stays = np.abs(own - self._at_donors[0, donors]) < self._stays_within[donors]
        return np.where(stays, self._y[donors], values)

    def indices(self, features: Features, rows: Ints) -> Floats:
        """(indices, rows): the linear predictions."""
        indices = np.empty((len(self._coefficients), len(rows)))
        combine(self._coefficients, matrix(self._terms, features.numbers, rows), indices, 0)
        for feature, effects in self._effects:
            indices += effects[:, features.bins[rows, feature]]
        return indices

    def to_scale(self, amounts: Floats) -> Floats:
        """Amounts on the scale of the first index."""
        if self._logs:
            with np.errstate(divide="ignore"):
                amounts = np.log(np.maximum(amounts, 0))
        return (amounts - self._centre) / self._scale

    def from_scale(self, scores: Floats) -> Floats:
        amounts = self._centre + self._scale * scores
        return np.exp(np.minimum(amounts, 700)) if self._logs else amounts

    def _scores(self, task: Task, model: IndexModel, recipe: Recipe) -> Floats:
        """(scores, donors): the column as standardised numbers to predict."""
        if task.has_classes:
            if recipe.cart:
                return task.indicators(_MOST_CLASSES)
            return model.class_scores(1 if recipe.pmm else _MOST_SCORES)
        amounts = task.tame_y
        if recipe == Recipe() and task.target.skewed and amounts.min() > 0:
            self._logs = model.prefers_logs()
        scores, self._centre, self._scale = standardised(np.log(amounts) if self._logs else amounts)
        return scores

    def _fit_index(self, task: Task, model: IndexModel, scores: Floats, recipe: Recipe) -> None:
        if recipe.cart:  # an index of zero makes all donors of a leaf alike
            self._terms = task.design.terms[:1]
            self._coefficients: Floats = np.zeros((1, 1))
            self._effects: list[tuple[int, Floats]] = []
            return
        outputs = scores[:_MOST_INDICES]
        if not recipe.pmm:
            model.fit(outputs)  # which adds the products and bends that matter
        self._terms = model.full.terms
        self._coefficients, effects = model.with_effects(outputs, model.full.solve(outputs))
        self._effects = list(zip(task.predictors.shrunken.tolist(), effects, strict=True))

    def _leaves(self, features: Features, rows: Ints) -> Ints:
        if self._tree is None:
            return np.zeros(len(rows), dtype=np.intp)
        return self._tree.leaves(features, rows)

    def _prepare_moves(self, task: Task, residuals: Floats) -> None:
        target = task.target
        # In-sample residuals are too small by about p / (n - p), so inflate them.
        n_terms = len(self._terms)
        self._residuals = residuals * np.sqrt(1 + n_terms / max(len(task.y) - n_terms, n_terms))
        self._support = np.unique(task.y)

        # How near a row must be for a donor's value to stay as it is. A small move would smear a
        # heap, such as 40 hours. A wild value never moves.
        is_heaped = np.isin(task.y, [mass.value for mass in target.binning.masses])
        self._stays_within = np.where(is_heaped, self.deviation / 2, 0.0)
        self._stays_within[task.tame_y != task.y] = np.inf

        # A row whose index lies beyond every donor's may get a value beyond theirs.
        self._index_range = self._at_donors[0].min(), self._at_donors[0].max()
        self._limits = self._support[[0, -1]]
        self._decimals = target.column.decimals
        is_founded = len(task.y) >= max(_ENOUGH_DONORS, 4 * n_terms) and len(target.support) > 1
        # On logs, a slight misfit at an end would be blown up.
        is_strong = self.deviation < _STRONG_FIT and not self._logs
        if is_founded and is_strong and target.column.takes_new_numbers:
            limited_below, limited_above = target.crowded
            if not limited_below and not target.spikes_at_zero:
                self._limits[0] = 0.0 if self._support[0] >= 0 else -np.inf
            if not limited_above:
                self._limits[1] = np.inf

    def _rounded(self, amounts: Floats, own: Floats, uniforms: Floats) -> Floats:
        """One of the two adjacent observed values, at random, so that the mean is kept."""
        values = _between_observed(amounts, self._support, uniforms)
        is_far = (own < self._index_range[0]) | (own > self._index_range[1])
        if is_far.any():
            amounts = np.clip(amounts, *self._limits)
            beyond = is_far & ((amounts < self._support[0]) | (amounts > self._support[-1]))
            rounded = amounts if self._decimals is None else amounts.round(self._decimals)
            values[beyond] = rounded[beyond]
        return values


def _between_observed(amounts: Floats, support: Floats, uniforms: Floats) -> Floats:
    above = support.searchsorted(amounts)
    low = support.take(above - 1, mode="clip")
    high = support.take(above, mode="clip")
    return np.where(uniforms * (high - low) < amounts - low, high, low)


def _grow(task: Task, residuals: Floats, recipe: Recipe) -> KeptTree | None:
    """The tree, or None if it has no split."""
    if recipe.pmm:
        return None
    if recipe.cart:
        growth = Growth(min_leaf=recipe.cart.min_leaf, min_gain=recipe.cart.min_gain)
        predictors = task.predictors.all
    else:
        needed = _NEEDED_VARIANCES / len(residuals) ** 0.5 / len(task.y)
        growth = Growth(min_leaf=_SMALLEST_LEAF, min_gain=needed)
        predictors = task.predictors.plain
    if not len(predictors):
        return None
    weights = np.ones(len(task.y))
    tree = Grower(task.features, predictors, task.donors, residuals, weights, growth).tree()
    return tree if len(tree.left) > 1 else None
