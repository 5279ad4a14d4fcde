"""The test of independence in two-way tables: Pearson's statistic, corrected as by Rao and Scott.

A Wald test inverts the estimated covariance of the cells, which few PSUs or sparse cells cannot
bear. Pearson's statistic needs no inverse. The covariance only sets its scale and its df, through
the design effects of the table's interactions (Rao and Scott 1984, to second order).
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._estimation.hypothesis_tests.joint_tests import JointTest, denominator_df
from df_impute._estimation.pooling.rubins_rules import Pooled
from df_impute.errors import DataError, few


class TwoWay(NamedTuple):
    """A two-way table whose cells are linear in some pooled estimates.

    Attributes
    ----------
    shares : (rows, columns) each cell's share of the whole table.
    gradient : (rows, columns, estimates) the derivatives of the shares by the estimates.
    n : the number of observations.
    unseen : (rows, columns, any) a root of whatever covariance of the shares the estimates lack.
    """

    shares: Floats
    gradient: Floats
    n: float
    unseen: Floats

    @classmethod
    def of_cells(cls, pooled: Pooled, places: Ints, n: float) -> "TwoWay":
        """From estimates of the cells' shares of the whole, at these (rows, columns) `places`."""
        gradient = np.eye(len(pooled.keys))[places]
        return cls(pooled.estimate[places], gradient, n, np.zeros((*places.shape, 0)))

    @classmethod
    def of_domains(cls, pooled: Pooled, places: Ints) -> "TwoWay":
        """From the shares of some levels within domains, at these (levels, domains) `places`.

        The levels that are not among them make one more row.
        """
        within = pooled.estimate[places]
        gradient = np.eye(len(pooled.keys))[places]
        rest = 1 - within.sum(axis=0)
        within = np.vstack([within, np.where(rest > 1e-12, rest, 0)])
        gradient = np.vstack([gradient, -gradient.sum(axis=0, keepdims=True)])

        sizes = {name: size[places[0]] for name, size in pooled.sizes.items()}
        margin = sizes["weighted_n"] / sizes["weighted_n"].sum()
        # The domains' own shares vary too. That cancels out of the test unless a cell is empty,
        # so their variance in a sample of independent rows is accurate enough.
        spread = margin / np.sqrt(sizes["kish_n"])
        margin_root = (np.eye(len(margin)) - margin[:, None]) * spread
        unseen = within[:, :, None] * margin_root
        return cls(within * margin, gradient * margin[:, None], float(sizes["n"].sum()), unseen)

    def occupied(self) -> "TwoWay":
        """Without the rows and columns that hold nothing."""
        kept = np.ix_(self.shares.any(axis=1), self.shares.any(axis=0))
        return TwoWay(self.shares[kept], self.gradient[kept], self.n, self.unseen[kept])

    def pearson(self) -> float:
        expected = np.outer(self.shares.sum(axis=1), self.shares.sum(axis=0))
        return float(self.n * np.sum((self.shares - expected) ** 2 / expected))

    def interactions(self) -> Floats:
        """(k, cells) contrasts of the shares that are zero to first order under independence.

        In a simple random sample they would be uncorrelated, with a variance of one.
        """
        rows, columns = self.shares.shape
        contrasts = np.kron(np.diff(np.eye(rows), axis=0), np.diff(np.eye(columns), axis=0))
        shares = self.shares.ravel()
        # An empty cell has no variance, and is left out, as in R's survey package.
        of_logs = contrasts * np.divide(1, shares, out=np.zeros_like(shares), where=shares > 0)
        values, vectors = np.linalg.eigh(of_logs @ contrasts.T / self.n)
        kept = values > 1e-13 * values.max()
        return np.asarray((vectors[:, kept] / np.sqrt(values[kept])).T @ of_logs)


def independence(pooled: Pooled, tables: Sequence[TwoWay]) -> JointTest:
    """Test that rows and columns are independent, in all of these tables at once.

    Pearson's statistic is that of the pooled table. The variance between imputations enters as one
    more design effect, and lowers the denominator df as it does in D1.
    """
    if any(np.isnan(table.shares).any() for table in tables):
        raise DataError("Some imputations leave a domain without rows. Merge small domains.")
    tables = [table.occupied() for table in tables]
    tables = [table for table in tables if min(table.shares.shape) > 1]
    if not tables:
        raise DataError("A test of independence needs two levels and two domains that occur.")

    effects, between = _design_effects(pooled, tables)
    trace = float(np.trace(effects))
    if not trace > 1e-9:
        raise DataError(
            "These shares have no sampling variance, as when the weights were calibrated to them, "
            "so there is nothing to test."
        )
    # An interaction of empty cells alone has no design effect, and is given that of the others.
    k = sum((table.shares.shape[0] - 1) * (table.shares.shape[1] - 1) for table in tables)
    scale = trace * k / len(effects)
    df1 = trace * scale / float(np.sum(effects**2))
    riv = (1 + 1 / pooled.m) * between / trace
    statistic = sum(table.pearson() for table in tables) / (scale * (1 + riv))
    if pooled.design_based:
        complete_df = df1 * pooled.design_df
        method = "Rao-Scott"
    else:
        complete_df = np.inf
        method = "Pearson"
    return JointTest(method, statistic, df1, denominator_df(df1, pooled.m, riv, complete_df), riv)


def _design_effects(pooled: Pooled, tables: Sequence[TwoWay]) -> tuple[Floats, float]:
    """The (k, k) covariance of the interactions within imputations, and its trace between them."""
    from scipy.linalg import block_diag

    gradients = []
    unseen = []
    for table in tables:
        contrasts = table.interactions()
        gradients.append(contrasts @ table.gradient.reshape(table.shares.size, -1))
        unseen.append(contrasts @ table.unseen.reshape(table.shares.size, -1))
    gradient = np.vstack(gradients)
    interactions = _without_single_rows(pooled, gradient).combined([()] * len(gradient), gradient)
    between = float(interactions.between_variance.sum())
    if not pooled.design_based and len(tables) == 1:
        return np.eye(len(gradient)), between
    root = block_diag(*unseen)
    return interactions.within + root @ root.T, between


def _without_single_rows(pooled: Pooled, gradient: Floats) -> Pooled:
    """A domain of one row has no variance of its own, and adds none to the test."""
    unknown = np.isnan(pooled.within_variance) & gradient.any(axis=0)
    if not unknown.any():
        return pooled
    if len(clustered := np.flatnonzero(unknown & (pooled.sizes["n"] >= 2))):
        domains = list(dict.fromkeys(pooled.keys[i][1:] for i in clustered.tolist()))
        raise DataError(
            f"The domains {few(domains)} lie in one PSU each, which gives no variance to test "
            "them with. Merge small domains."
        )
    return replace(pooled, within=np.nan_to_num(pooled.within))
