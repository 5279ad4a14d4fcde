"""One completed table as predictors, for the models that explain a run after the event."""

from functools import cached_property

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._diagnostics.distribution_tests import balancing_weights
from df_impute._display.tree_diagrams import TreeRules, means
from df_impute._imputation.methods.task import MAX_TERMS
from df_impute._imputation.run import Run
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.linear.ridge import Ridge
from df_impute._numerics.linear.term_selection import screen
from df_impute._numerics.linear.term_table import MAX_DUMMIES, TermTable
from df_impute._numerics.trees.prediction_trees import Grower, Growth

_FITTED_ROWS = 20_000
_SCREENING_ROWS = 2000
_ROWS_PER_TERM = 10
_MOST_CLASSES = 30


class Completion:
    """The columns that predicted any other, as one chain completed them."""

    def __init__(self, run: Run, chain: int) -> None:
        self.run = run
        self.chain = chain
        used = set().union(*run.predictors.values())
        self.names = [name for name in run.table if name in used]

    @cached_property
    def features(self) -> Features:
        columns = [self.run.column(self.chain, name) for name in self.names]
        binnings = [Binning.of(c.kind, c.values, len(c.levels)) for c in columns]
        return Features.of(binnings, [c.values for c in columns], len(columns[0].values))

    def balance(self, name: str) -> tuple[Floats, Mask]:
        """Weights for the observed values, and the imputed values that they make them resemble."""
        observed = np.flatnonzero(self.run.table[name].observed)
        imputed = self.run.cells(self.chain, name)[0]
        if not len(observed) or not len(imputed) or not self._predictors(name).any():
            return np.ones(len(observed)), np.ones(len(imputed), dtype=bool)
        scores = self._propensities(name, observed, imputed)
        return balancing_weights(scores[: len(observed)], scores[len(observed) :])

    def tree(self, name: str, depth: int) -> TreeRules | None:
        """The top of a CART tree of a column's observed values, if it had any predictor."""
        column = self.run.table[name]
        predictors = np.flatnonzero(self._predictors(name))
        donors = np.flatnonzero(column.observed)
        if not len(predictors) or not len(donors):
            return None
        y = column.values[donors]
        # A tree of levels predicts an indicator for each of the commonest.
        counts = np.bincount(y.astype(np.intp)) if column.levels else np.zeros(0)
        common = np.argsort(-counts)[:_MOST_CLASSES]
        outputs = (y == np.c_[common]).astype(np.float64) if column.levels else y[None]
        growth = Growth(min_gain=0.002, max_depth=depth)
        tree = Grower(self.features, predictors, donors, outputs, np.ones(len(y)), growth).tree()
        levels = [self.run.table[other].levels for other in self.names]

        def likeliest(shares: Floats) -> str:
            return f"{column.levels[common[shares.argmax()]]!s:.28} ({shares.max():.0%})"

        nulls = np.asarray(np.isnan(self.features.numbers[:, donors]).any(axis=1))
        describe = likeliest if column.levels else means
        return TreeRules(tree, self.names, self.features.binnings, levels, describe, nulls)

    def _predictors(self, name: str) -> Mask:
        own = set(self.run.predictors[name]) - {name}
        return np.array([other in own for other in self.names], dtype=bool)

    @cached_property
    def _design(self) -> TermTable:
        features = self.features
        many_levels = features.unordered & (features.n_bins > MAX_DUMMIES + 1)
        nullable = np.asarray(np.isnan(features.numbers).any(axis=1))
        return TermTable.of(features, nullable, many_levels)

    def _propensities(self, name: str, observed: Ints, imputed: Ints) -> Floats:
        """A linear probability model of nonresponse. Only the order of its predictions is used."""
        numbers = self.features.numbers
        rows = np.concatenate((observed, imputed))
        # A fixed seed, so that the same run always gets the same diagnostics.
        chosen = np.random.default_rng(0).permutation(len(rows))[:_FITTED_ROWS]
        is_imputed = chosen >= len(observed)
        outputs = is_imputed[None] - len(imputed) / len(rows)  # (1, chosen), centred
        design = self._design.keep(self._predictors(name)[self._design.sources])
        room = int(np.clip(len(rows) // _ROWS_PER_TERM, 1, MAX_TERMS // 2))
        if len(design.terms) - 1 > room:  # keep the terms that best predict nonresponse
            few = chosen[:_SCREENING_ROWS]
            ones = np.ones(len(few))
            design = screen(design, numbers, rows[few], outputs[:, : len(few)], ones, room)
        ridge = Ridge(design.terms, numbers, rows[chosen], np.ones(len(chosen)))
        scores: Floats = ridge.predict(ridge.solve(outputs), rows)[0]
        return scores
