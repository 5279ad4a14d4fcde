"""One regression in one completed frame, with the variance that the design calls for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._estimation.design.variance import Design
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT
from df_impute._numerics.linear.algebra import Matrix, compact, gram, gram_diagonal
from df_impute._numerics.linear.families import Rows
from df_impute._numerics.linear.maximum_likelihood import ORDERED, Fit, fit
from df_impute._numerics.linear.rank import Basis, basis_of
from df_impute._runtime.parallel import Progress, run_all
from df_impute.errors import DataError


@dataclass(frozen=True)
class ParameterLayout:
    """The parameters that a model reports, whether or not a given frame can estimate them all.

    They are the coefficients of each equation, then the thresholds or the negative binomial's
    alpha. `width` counts the columns of x, which for an ordered family has no constant.
    """

    family: str
    width: int
    classes: int = 0

    @property
    def equations(self) -> int:
        return self.classes - 1 if self.family == "multinomial" else 1

    @property
    def size(self) -> int:
        thresholds = self.classes - 1 if self.family in ORDERED else 0
        return self.equations * self.width + thresholds + (self.family == "negative_binomial")

    def per_parameter(self, columns: Mask) -> Mask:
        flags = np.tile(columns, self.equations)
        return np.pad(flags, (0, self.size - len(flags)))


@dataclass(frozen=True, eq=False)
class Solution:
    """A fit in accurate coordinates, and the way back to the layout's parameters.

    Attributes
    ----------
    estimate : (size,) NaN for what cannot be estimated.
    jacobian : (size, k) the derivatives of `estimate` by the fit's parameters.
    aliased : (size,) left out as collinear with earlier columns.
    entangled : (size,) these, and the parameters whose meaning changes because of it.
    unbounded : (size,) sent to infinity by separation.
    """

    fit: Fit
    basis: Basis
    estimate: Floats
    jacobian: Floats
    aliased: Mask
    entangled: Mask
    unbounded: Mask

    @classmethod
    def of(cls, layout: ParameterLayout, data: Rows, like: Self | None = None) -> Self:
        """Fit. `like` is a solution for the same rows with other weights."""
        _check_outcome(layout, data)
        ordered = layout.family in ORDERED
        x = np.column_stack([np.ones(len(data.y)), data.x]) if ordered else data.x
        same = like is not None and data.weights.all()
        basis = like.basis if like and same else basis_of(x, data.weights)
        warm = like is not None and (same or (basis.is_plain and like.basis.is_plain))
        result = fit(
            layout.family,
            basis.apply(x)[:, int(ordered) :],
            data.y,
            data.weights,
            offset=data.offset,
            start=like.fit.parameters if like and warm else None,
        )
        jacobian = _jacobian(layout, basis, result)
        estimate = np.where(jacobian.any(axis=1), jacobian @ result.parameters, np.nan)
        if layout.family == "negative_binomial":
            estimate[-1] = jacobian[-1, -1] = np.exp(estimate[-1])

        units = np.tile(basis.scale[int(ordered) :], layout.equations)
        units = np.pad(units, (0, layout.size - len(units)), constant_values=1)
        unbounded = result.separated & (np.abs(jacobian @ result.drift) * units > 1e-5)
        if not result.converged and not unbounded.any():
            raise DataError("The fit did not converge. Simplify the model or rescale its columns.")
        estimate[unbounded] = np.nan
        aliased = layout.per_parameter(~basis.kept[int(ordered) :])
        entangled = layout.per_parameter(basis.entangled[int(ordered) :])
        if ordered:
            entangled[layout.width :] = basis.entangled[0]
        return cls(result, basis, estimate, jacobian, aliased, entangled, unbounded)

    @property
    def residual_df(self) -> float:
        dispersion = self.fit.classes is None
        count = len(self.fit.coefficients if dispersion else self.fit.parameters)
        return float(len(self.fit.rows.y) - count)


@dataclass(frozen=True, eq=False)
class Regressed:
    """One domain's estimates, with what their variance is computed from.

    `spread` is the (size, size) model-based covariance if the design is None, the (replicates,
    size) estimates if it has replicate weights, and otherwise the (rows, size) influence values.
    """

    rows: Ints
    estimate: Floats
    spread: Floats
    df: float
    aliased: Mask
    entangled: Mask
    unbounded: Mask


def regress(
    layout: ParameterLayout, data: Rows, rows: Ints, design: Design | None, absorbed: int = 0
) -> Regressed:
    """Fit the `rows` of a frame. `absorbed` counts the fixed effects that were taken out."""
    solution = Solution.of(layout, data)
    result, residual_df = solution.fit, solution.residual_df - absorbed
    if residual_df < 1:
        raise DataError(f"{len(rows)} rows are too few for this model. Use fewer terms.")
    bread = result.covariance @ solution.jacobian.T
    if design is None:
        spread = solution.jacobian @ bread
        if layout.family == "gaussian":
            spread *= len(rows) / residual_df
    elif design.replicates is None:
        spread = compact(result.scores()) @ bread
        if design.independent and layout.family == "gaussian":
            # The design gives the factor n / (n - 1). Least squares has n / (n - p), or HC1.
            spread *= np.sqrt((design.df / len(design.weights)) * len(rows) / residual_df)
    else:
        jobs = [(i,) for i in range(len(design.replicates.weights))]
        shared = layout, data, solution, design.replicates.weights, rows
        spread = np.array(
            run_all(_replicate, shared, jobs, None, len(jobs), "Refitting", worth_threads=False)
        )
        spread[:, np.isnan(solution.estimate)] = np.nan
    if design is not None and design.within_one_unit(rows, np.zeros_like(rows), 1).item():
        raise DataError("All the rows lie in one PSU, which gives no standard error.")
    df = residual_df if design is None or design.independent else design.df
    flags = solution.aliased, solution.entangled, solution.unbounded
    return Regressed(rows, solution.estimate, spread, df, *flags)


def unestimated(layout: ParameterLayout, design: Design | None) -> Regressed:
    """The stand-in for a domain that could not be fitted."""
    lines = layout.size if design is None else 0
    lines = len(design.replicates.scales) if design and design.replicates else lines
    none, every = np.zeros(layout.size, bool), np.ones(layout.size, bool)
    estimate, spread = np.full(layout.size, np.nan), np.zeros((lines, layout.size))
    return Regressed(np.zeros(0, np.intp), estimate, spread, np.inf, every, none, none)


def covariance_of(domains: Sequence[Regressed], design: Design | None) -> Floats:
    """The joint covariance of all the domains' estimates, or their variances if they are many."""
    spreads, count = [each.spread for each in domains], len(domains) * len(domains[0].estimate)
    form = gram if len(domains) == 1 or count <= JOINT_LIMIT else gram_diagonal
    if design is None:
        return block_diagonal(spreads)
    if design.replicates is not None:
        estimate = np.concatenate([each.estimate for each in domains])
        return design.replicates.covariance(estimate, np.hstack(spreads), form)
    stacked = spreads[0] if len(spreads) == 1 else _in_own_columns(spreads)
    rows = np.concatenate([each.rows for each in domains])
    return design.covariance_of_total(stacked, rows, form)


def block_diagonal(covariances: Sequence[Floats]) -> Floats:
    """The same for independent domains, from the covariance of each."""
    from scipy.linalg import block_diag

    if len(covariances) > 1 and sum(map(len, covariances)) > JOINT_LIMIT:
        return np.concatenate([np.diag(each) for each in covariances])
    return np.asarray(block_diag(*covariances))


def _in_own_columns(blocks: Sequence[Floats]) -> Matrix:
    """`sparse.block_diag` of blocks of one width, which need no search for their zeros."""
    from scipy import sparse

    owner = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
    entries = np.concatenate(blocks)[:, None], owner, np.arange(len(owner) + 1)
    return sparse.bsr_array(entries, (len(owner), len(blocks) * blocks[0].shape[1])).tocsr()


def _replicate(
    shared: tuple[ParameterLayout, Rows, Solution, Floats, Ints], progress: Progress, replicate: int
) -> Floats:
    layout, data, solution, weights, rows = shared
    progress.tick()
    return _refit(layout, replace(data, weights=weights[replicate, rows]), solution)


def _refit(layout: ParameterLayout, data: Rows, full: Solution) -> Floats:
    failed = np.full(layout.size, np.nan)
    if data.weights.sum() <= 0:
        return failed
    try:
        solution = Solution.of(layout, data, full)
    except DataError:
        return failed
    if data.weights.min() < 0 and np.linalg.eigvalsh(solution.fit.information).min() <= 0:
        return failed  # negative weights outweigh the others, so there is no maximum
    changed = (solution.aliased != full.aliased).any()
    return np.where(solution.entangled & changed, np.nan, solution.estimate)


def _check_outcome(layout: ParameterLayout, data: Rows) -> None:
    y = data.y[data.weights > 0]
    if not len(y):
        raise DataError("No rows are left to fit.")
    counts = layout.family in ("poisson", "negative_binomial")
    if layout.family != "gaussian" and (y.max() == 0 if counts else np.ptp(y) == 0):
        raise DataError("The outcome has the same value in every row, so there is nothing to fit.")


def _jacobian(layout: ParameterLayout, basis: Basis, result: Fit) -> Floats:
    """The linear map from the fit's parameters to the layout's, with zeros for absent ones."""
    rotation = np.eye(len(basis.kept))[:, basis.kept]
    if basis.rotation is not None:
        rotation = rotation @ basis.rotation
    jacobian = np.zeros((layout.size, len(result.parameters)))
    fitted = len(result.coefficients)
    if result.classes is None:
        jacobian[: layout.width, :fitted] = rotation
        if layout.family == "negative_binomial":
            jacobian[-1, -1] = 1
        return jacobian
    classes = result.classes.astype(np.intp)
    if layout.family in ORDERED:  # what the rotation gave to the constant moves the thresholds
        thresholds = layout.width + classes[:-1]
        jacobian[: layout.width, :fitted] = rotation[1:, 1:]
        jacobian[thresholds, :fitted] = -rotation[0, 1:]
        jacobian[thresholds, fitted + np.arange(len(thresholds))] = 1
    elif classes[0] == 0:  # without the reference class, no log odds mean what they should
        jacobian = np.kron(np.eye(layout.equations)[:, classes[1:] - 1], rotation).astype(float)
    return jacobian
