"""One regression in one completed frame, with the variance that the design calls for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._estimation.design.variance import Design, sum_by
from df_impute._estimation.pooling.rubins_rules import JOINT_LIMIT
from df_impute._numerics.linear.algebra import Matrix, compact, gram, gram_diagonal
from df_impute._numerics.linear.cox import Cox, SurvivalRows, fit_cox
from df_impute._numerics.linear.families import Gaussian, Rows
from df_impute._numerics.linear.maximum_likelihood import ORDERED, Fit, fit
from df_impute._numerics.linear.rank import Basis, basis_of
from df_impute._runtime.parallel import Progress, run_all
from df_impute.errors import DataError

_Kept = TypeVar("_Kept")


@dataclass(frozen=True)
class ParameterLayout:
    """The parameters that a model reports, whether or not a given frame can estimate them all.

    They are the coefficients of each equation, then the thresholds or the negative binomial's
    alpha. `width` counts the columns of x, which has no constant in an ordered or Cox model.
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
        # Without zeros among the weights, no column can have lost its rows.
        same_rows = like is not None and data.weights.all()
        basis = like.basis if like and same_rows else basis_of(*identifying(layout, data))
        start = None
        if like and (same_rows or (basis.is_plain and like.basis.is_plain)):
            start = like.fit.parameters
        x = basis.apply(with_thresholds(layout, data.x))[:, int(ordered) :]
        if isinstance(data, SurvivalRows):
            result = fit_cox(x, data.risk_sets, data.weights, offset=data.offset, start=start)
        else:
            result = fit(layout.family, x, data.y, data.weights, offset=data.offset, start=start)
        jacobian = _jacobian(layout, basis, result)
        estimate = np.where(jacobian.any(axis=1), jacobian @ result.parameters, np.nan)
        if layout.family == "negative_binomial":
            estimate[-1] = jacobian[-1, -1] = np.exp(estimate[-1])

        # Under separation, the last Newton step still moves some parameters.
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
        if isinstance(self.fit.family, Cox):  # its information grows with the events
            return float(self.fit.rows.y.sum() - len(self.fit.parameters))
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
    df = complete_df(solution, rows, design, absorbed)
    if design is None or design.replicates is None:
        spread = linearised(solution, solution.jacobian, design, absorbed)
    else:

        def estimate(replicate: Solution | None, _: Rows) -> Floats:
            if replicate is None:
                return np.full(layout.size, np.nan)
            changed = (replicate.aliased != solution.aliased).any()
            return np.where(replicate.entangled & changed, np.nan, replicate.estimate)

        weights = design.replicates.weights
        spread = np.array(refitted(layout, data, solution, weights, rows, estimate))
        spread[:, np.isnan(solution.estimate)] = np.nan
    flags = solution.aliased, solution.entangled, solution.unbounded
    return Regressed(rows, solution.estimate, spread, df, *flags)


def complete_df(solution: Solution, rows: Ints, design: Design | None, absorbed: int) -> float:
    """The degrees of freedom of a fit's variance. A fit that has no variance is refused."""
    residual_df = solution.residual_df - absorbed
    if residual_df < 1:
        count = f"{len(rows)} rows"
        if isinstance(solution.fit.family, Cox):
            count = f"{solution.fit.rows.y.sum():.0f} events"
        raise DataError(f"{count} are too few for this model. Use fewer terms.")
    if design is not None and design.within_one_unit(rows, np.zeros_like(rows), 1).item():
        raise DataError("All the rows lie in one PSU, which gives no standard error.")
    return residual_df if design is None or design.independent else design.df


def linearised(
    solution: Solution, jacobian: Floats, design: Design | None, absorbed: int
) -> Floats:
    """The `spread` of k estimates whose derivatives by the fit's parameters are `jacobian`.

    It is their (k, k) covariance without a design, and their (rows, k) influence values with one.
    """
    result = solution.fit
    bread = result.covariance @ jacobian.T
    is_linear = isinstance(result.family, Gaussian)
    unbiasing = len(result.rows.y) / (solution.residual_df - absorbed) if is_linear else 1.0
    if design is None:
        return jacobian @ bread * unbiasing
    influence: Floats = compact(result.scores()) @ bread
    if design.independent and is_linear:
        # The design gives the factor n / (n - 1). Least squares has n / (n - p), or HC1.
        influence *= np.sqrt(unbiasing * design.df / len(design.weights))
    return influence


def refitted(
    layout: ParameterLayout,
    data: Rows,
    full: Solution,
    weights: Floats,
    rows: Ints,
    keep: Callable[[Solution | None, Rows], _Kept],
) -> list[_Kept]:
    """Fit with each of the (replicates, frame's rows) `weights`, and `keep` something of each.

    `keep` gets None for a replicate that has no fit, and that replicate's data.
    """
    jobs = [(i,) for i in range(len(weights))]
    shared = layout, data, full, weights, rows, keep
    return run_all(_replicate, shared, jobs, None, len(jobs), "Refitting", worth_threads=False)


def identifying(layout: ParameterLayout, data: Rows) -> tuple[Floats, Floats]:
    """The matrix and the weights whose rank decides which coefficients can be estimated."""
    if not isinstance(data, SurvivalRows):
        return with_thresholds(layout, data.x), data.weights
    # A Cox model only compares rows of one stratum that were at risk when some event happened.
    sets = data.risk_sets
    weights = np.abs(data.weights) * np.isfinite(sets.times)[sets.bin]
    sizes = np.bincount(sets.stratum, weights)
    shares = weights / np.where(sizes > 0, sizes, 1)[sets.stratum]
    x = data.x - sum_by(sets.stratum, len(sizes), data.x, shares)[sets.stratum]
    x[:, weights @ np.abs(x) <= 1e-12 * (weights @ np.abs(data.x))] = 0  # only rounding error
    return x, weights


def with_thresholds(layout: ParameterLayout, x: Floats) -> Floats:
    """x, after a constant that stands for the thresholds if the model has any."""
    return np.column_stack([np.ones(len(x)), x]) if layout.family in ORDERED else x


def unestimated(layout: ParameterLayout, design: Design | None) -> Regressed:
    """The stand-in for a domain that could not be fitted."""
    estimate = np.full(layout.size, np.nan)
    spread = no_spread(layout.size, design)
    every = np.ones(layout.size, bool)
    none = ~every
    return Regressed(np.zeros(0, np.intp), estimate, spread, np.inf, every, none, none)


def no_spread(count: int, design: Design | None) -> Floats:
    """The `spread` of so many estimates that rest on no rows."""
    if design is None:
        return np.zeros((count, count))
    return np.zeros((len(design.replicates.scales) if design.replicates else 0, count))


def covariance_of(domains: Sequence[Regressed], design: Design | None) -> Floats:
    estimate = np.concatenate([each.estimate for each in domains])
    spreads = [each.spread for each in domains]
    return joint_covariance(estimate, spreads, [each.rows for each in domains], design)


def joint_covariance(
    estimate: Floats, spreads: Sequence[Floats], rows: Sequence[Ints], design: Design | None
) -> Floats:
    """The covariance of all the domains' estimates, or their variances if they are many.

    Each domain has its own rows, and a spread as in `Regressed`.
    """
    form = gram if len(spreads) == 1 or len(estimate) <= JOINT_LIMIT else gram_diagonal
    if design is None:
        return block_diagonal(spreads)
    if design.replicates is not None:
        return design.replicates.covariance(estimate, np.hstack(spreads), form)
    stacked = spreads[0] if len(spreads) == 1 else _in_own_columns(spreads)
    return design.covariance_of_total(stacked, np.concatenate(rows), form)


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


def _replicate(shared: tuple[Any, ...], progress: Progress, replicate: int) -> Any:
    layout, data, full, weights, rows, keep = shared
    progress.tick()
    data = replace(data, weights=weights[replicate, rows])
    return keep(_refit(layout, data, full), data)


def _refit(layout: ParameterLayout, data: Rows, full: Solution) -> Solution | None:
    if data.weights.sum() <= 0:
        return None
    try:
        solution = Solution.of(layout, data, full)
    except DataError:
        return None
    if data.weights.min() < 0 and np.linalg.eigvalsh(solution.fit.information).min() <= 0:
        return None  # negative weights outweigh the others, so there is no maximum
    return solution


def _check_outcome(layout: ParameterLayout, data: Rows) -> None:
    y = data.y[data.weights > 0]
    if not len(y):
        raise DataError("No rows are left to fit.")
    if layout.family == "cox":
        if not y.any():
            raise DataError("No row has the event, so there is nothing to fit.")
        return
    counts = layout.family in ("poisson", "negative_binomial")
    is_constant = y.max() == 0 if counts else np.ptp(y) == 0
    if is_constant and layout.family != "gaussian":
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
