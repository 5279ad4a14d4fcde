"""The result of `adjusted_mean`: estimates, and the adjustment behind them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._display.tree_diagrams import TreeRules
from df_impute._estimation.estimates import Estimates
from df_impute._frames.libraries import Frame
from df_impute._numerics.trees.prediction_trees import KeptTree
from df_impute._weighting import overlap_and_balance
from df_impute._weighting.adjustment_problem import AdjustmentProblem, Solved
from df_impute._weighting.predictor_choice import Coded
from df_impute._weighting.working_models import WorkingModel


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class AdjustedMean(Estimates[Frame]):
    """`Estimates` that also show the adjustment. Its arrays follow the rows of the frame.

    Attributes
    ----------
    predictors : list of str
        The columns that the models were given.
    left_out : dict of str to str
        Columns that were kept from them for a reason other than your own choice.
    seed : int
        The seed that was used, with which the call can be repeated.

    Examples
    --------
    >>> import df_impute as dfi
    >>> survey = dfi.datasets.household_survey(500)
    >>> result = survey.adjusted_mean("pay", model="guide_tree", seed=1)
    >>> len(result.propensities), len(result.weights), len(result.cells)
    (500, 500, 500)
    >>> list(result.balance().columns)
    ['term', 'sample', 'respondents', 'adjusted', 'gap_before', 'gap_after']
    """

    predictors: Sequence[str]
    left_out: Mapping[str, str]
    seed: int
    _problem: AdjustmentProblem
    _solved: Solved
    _coded: Coded

    @property
    def propensities(self) -> Floats:
        """The chance to respond, from models that did not see the row. NaN outside the universe."""
        fitted = self._solved.adjustment
        if self._problem.model is None:
            # Without a model, everyone has the response rate of their domain.
            responding = fitted.total(fitted.weights * fitted.responded)[fitted.domain]
            everyone = fitted.total(fitted.weights)[fitted.domain]
            return self._by_row(responding / everyone, np.nan)
        return self._by_row(fitted.propensity, np.nan)

    @property
    def weights(self) -> Floats:
        """Sampling weights over propensities, scaled to each domain's total; 0 without a value."""
        return self._by_row(self._solved.adjustment.adjusted_weights, 0.0)

    @property
    def effective_sample_size(self) -> float:
        """Kish's, of the adjusted weights."""
        return overlap_and_balance.kish(self._solved.adjustment.adjusted_weights)

    @property
    def cells(self) -> Ints:
        """The leaf of `tree` for each row that was asked, else -1. Every cell has a respondent."""
        cells = np.full(len(self._problem.design.weights), -1)
        cells[self._asked] = self._tree.leaves(self._coded.features, self._asked)
        return cells

    @property
    def tree(self) -> TreeRules:
        """The tree behind the cells, to print or `plot`: of the response, or for "regression" of
        the outcome. Models without a single tree get a pruned GUIDE tree for this purpose.
        """
        return self._coded.readable(self._tree)

    def balance(self) -> Frame:
        """Each predictor's mean or shares in the sample, among respondents and after weighting.

        The gaps from the sample are in standard deviations, the largest before weighting first.
        """
        columns = overlap_and_balance.balance(self._coded.columns, self._solved.adjustment)
        return cast(Frame, self._library.from_dict(columns))

    @cached_property
    def _asked(self) -> Ints:
        problem = self._problem
        return problem.rows[~problem.skipped & ~problem.undetermined]

    @cached_property
    def _tree(self) -> KeptTree:
        problem = self._problem
        solved = self._solved
        features = self._coded.features
        if solved.response_tree is None:
            # Forests and linear models have no cells, so a single tree is grown for them.
            single_tree = WorkingModel("guide_tree", features)
            problem = replace(problem, model=single_tree, filter_model=None)
            solved = problem.solve(self.seed)
        of_outcome = problem.method == "regression"
        tree = solved.outcome_tree if of_outcome else solved.response_tree
        fitted = solved.adjustment
        asked = np.isin(fitted.rows, self._asked)
        respondents = asked & fitted.responded
        if tree is None:  # everyone responded, or there was nothing to split on
            y = fitted.y[respondents]
            mean = y.mean(axis=0) if of_outcome else [len(y) / asked.sum()]
            return KeptTree.stump(int(asked.sum()), np.array(mean))
        leaves = tree.leaves(features, fitted.rows[respondents])
        return overlap_and_balance.with_donors(tree, leaves)

    def _by_row(self, values: Floats, elsewhere: float) -> Floats:
        spread = np.full(len(self._problem.design.weights), elsewhere)
        spread[self._solved.adjustment.rows] = values
        return spread
