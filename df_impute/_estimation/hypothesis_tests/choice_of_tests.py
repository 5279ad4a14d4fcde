"""Choose the test that keeps its size for a given set of hypotheses."""

from collections.abc import Sequence

import numpy as np

from df_impute._arrays.array_types import Floats
from df_impute._estimation.hypothesis_tests import joint_tests
from df_impute._estimation.hypothesis_tests.hypotheses import Constraints
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest
from df_impute._estimation.hypothesis_tests.rao_scott import TwoWay, independence
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT, Pooled
from df_impute._estimation.pooling.scales import effective_size
from df_impute.errors import DataError, few


def linear(pooled: Pooled, constraints: Constraints, shares: Sequence[Sequence[str]]) -> JointTest:
    """Test linear hypotheses. `shares` lists the terms that are shares, column by column.

    A share's variance shrinks with the share itself, so Wald's test takes a chance low count for
    a precise one. Hypotheses about one share are therefore tested with the null's variance.
    """
    used = np.flatnonzero(constraints.weights.any(axis=0))
    terms = {pooled.keys[i][0] for i in used.tolist()}
    if len(terms) == 1 and any(terms <= set(column) for column in shares):
        if _all_equal(constraints, len(used)):
            part = pooled.take(used)
            return independence(part, [TwoWay.of_domains(part, np.arange(len(used))[None])])
        if len(used) == len(constraints.names) == 1:
            null = float(-constraints.constants[0] / constraints.weights[0, used[0]])
            if 0 < null < 1:
                return _score(_known(pooled.take(used)), null)
    return joint_tests.wald(_known(constraints.apply(pooled)))


def same_shares(pooled: Pooled, shares: Sequence[Sequence[str]]) -> JointTest:
    """Test that each column's shares are the same in every domain."""
    if pooled.within.ndim == 1:
        raise DataError(
            f"This result holds variances but no covariances, as it does past {JOINT_LIMIT:,} "
            "estimates. Merge levels or domains, or narrow the analysis with where=."
        )
    places: dict[object, list[int]] = {}
    for i, (term, *_) in enumerate(pooled.keys):
        places.setdefault(term, []).append(i)
    tables = [
        TwoWay.of_domains(pooled, np.array([places[term] for term in column]))
        for column in shares
        if column[0] in places
    ]
    return independence(pooled, tables)


def _all_equal(constraints: Constraints, count: int) -> bool:
    """The constraints say no more and no less than that `count` estimates are equal."""
    weights: Floats = constraints.weights
    differences = not constraints.constants.any() and np.allclose(weights.sum(axis=1), 0)
    return differences and len(weights) == count - 1 == np.linalg.matrix_rank(weights)


def _score(share: Pooled, null: float) -> JointTest:
    """The test that Wilson's interval inverts."""
    statistic = (share.estimate - null) ** 2 * effective_size(share) / (null * (1 - null))
    return JointTest("Score", float(statistic[0]), 1, float(share.df[0]), float(share.riv[0]))


def _known(pooled: Pooled) -> Pooled:
    if len(unknown := np.flatnonzero(np.isnan(pooled.std_error))):
        absent = [pooled.keys[i][0] for i in unknown.tolist()]
        raise DataError(f"There is no estimate or standard error of {few(absent)} to test.")
    return pooled
