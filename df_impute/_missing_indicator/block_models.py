"""The models between the fill-in and the complete-case regression, in one completed frame.

A pattern with its own block of parameters says nothing about the coefficients. So a model is a
plain fit to the complete cases and the patterns without a block, and its log-likelihood adds the
separate maxima of the others, which are found once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._estimation.regression.single_fit import ParameterLayout, Solution
from df_impute._numerics.linear.algebra import solve
from df_impute._numerics.linear.families import Rows
from df_impute._numerics.linear.maximum_likelihood import ORDERED, WITH_CLASSES, Fit, fit
from df_impute._numerics.linear.rank import basis_of
from df_impute.errors import DataError

_LAST_STEP = 1e-8  # a squared Newton step, per row. The next would be about its square
_EXACT_FIT = 1e-13  # of the complete cases' variance


class BlockFit(NamedTuple):
    """The parameters as the layout reports them. The log-likelihood lacks a constant."""

    estimate: Floats
    covariance: Floats
    df: float
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Separate:
    """A pattern on its own: the supremum of its log-likelihood, and the parameters it takes."""

    log_likelihood: float
    size: int
    separated: bool = False


class Blocks:
    """A model is named by `own`, which says for each incomplete pattern if it has a block.

    Parameters
    ----------
    complete : the fit to ``parts[0]``, which must estimate every parameter.
    parts : the rows of the complete cases, and then those of each pattern.

    Attributes
    ----------
    sizes : (patterns,) the parameters that each block adds.
    """

    def __init__(self, layout: ParameterLayout, complete: Solution, parts: Sequence[Rows]) -> None:
        self.layout = layout
        self.complete = complete
        self.counts = np.array([len(part.y) for part in parts])
        self.parts = [self._rotated(part) for part in parts]
        self.separate = [self._separate(part) for part in parts[1:]]
        self.sizes = np.array([each.size for each in self.separate], dtype=float)
        self._maxima = np.array([each.log_likelihood for each in self.separate])
        self._prepare()

    def model(self, own: Mask) -> BlockFit:
        return self._model(own, np.append(True, ~own))

    def complete_cases(self) -> BlockFit:
        return self.model(np.ones(len(self.sizes), bool))

    def statistic(self) -> float:
        """The likelihood ratio of the grand model against the fill-in model."""
        fill_in = self.model(np.zeros(len(self.sizes), bool))
        grand = self.model(np.ones(len(self.sizes), bool))
        return max(2 * (grand.log_likelihood - fill_in.log_likelihood), 0.0)

    def _prepare(self) -> None:
        """Expand each pattern's log-likelihood about the fill-in fit, to start the others from."""
        everything = _joined(self.parts)
        centre = fit(self.layout.family, everything.x, everything.y, offset=everything.offset)
        expansions = [centre.family.derivatives(centre.parameters, part) for part in self.parts]
        self._centre = centre
        self._gradients = np.array([gradient for gradient, _ in expansions])
        self._curvatures = np.array([curvature for _, curvature in expansions])

    def _model(self, own: Mask, pooled: Mask) -> BlockFit:
        """`pooled` marks the `parts` that share the parameters of the complete cases."""
        rows = _joined([part for part, joins in zip(self.parts, pooled, strict=True) if joins])
        step = solve(self._curvatures[pooled].sum(axis=0), self._gradients[pooled].sum(axis=0))
        result = self._fit_from(self._centre.parameters + step, rows)
        jacobian = self.complete.jacobian.copy()
        estimate = jacobian @ result.parameters
        if self.layout.family == "negative_binomial":
            # Alpha is fitted as its logarithm.
            estimate[-1] = jacobian[-1, -1] = np.exp(result.parameters[-1])
        df = self.complete.residual_df + len(rows.y) - self.counts[0]
        covariance = jacobian @ result.covariance @ jacobian.T
        return BlockFit(estimate, covariance, df, result.log_likelihood + self._maxima[own].sum())

    def _fit_from(self, start: Floats, rows: Rows) -> Fit:
        """The start is usually so close that a bare step or two will do, at half the cost."""
        name = self.layout.family
        family = self._centre.family
        bare_steps = 0 if name == "negative_binomial" else 3  # its steps are not Newton's
        parameters = start
        for _ in range(bare_steps):
            with np.errstate(all="ignore"):
                gradient, curvature = family.derivatives(parameters, rows)
            if not np.isfinite(curvature).all():
                break
            step = solve(curvature, gradient)
            parameters = parameters + step
            if gradient @ step < _LAST_STEP * len(rows.y):
                information = family.information(parameters, rows)
                result = Fit(
                    family, rows, self._centre.classes, parameters, information, step, True
                )
                if np.isfinite(result.log_likelihood) and (np.diag(curvature) > 0).all():
                    return result
        result = fit(name, rows.x, rows.y, offset=rows.offset, start=family.confine(start))
        if not result.converged:
            raise DataError("A fit did not converge. Simplify the model or rescale its columns.")
        return result

    def _rotated(self, part: Rows) -> Rows:
        """In the coordinates of the complete cases, where every pooled fit is accurate."""
        ordered = self.layout.family in ORDERED
        x = self.complete.basis.apply(self._with_constant(part.x))[:, int(ordered) :]
        return replace(part, x=np.asfortranarray(x), offset=np.zeros(len(x)) + part.offset)

    def _with_constant(self, x: Floats) -> Floats:
        return np.column_stack([np.ones(len(x)), x]) if self.layout.family in ORDERED else x

    def _separate(self, part: Rows) -> Separate:
        family = self.layout.family
        ordered = family in ORDERED
        x = self._with_constant(part.x)
        x = basis_of(x, part.weights).apply(x)[:, int(ordered) :]
        classes = len(np.unique(part.y)) if family in WITH_CLASSES else 0

        # A block counts only the parameters that its own rows identify.
        size = x.shape[1] * self.layout.equations
        if family == "negative_binomial":
            size += 1
        if ordered:
            size += max(classes - 1, 1)

        if classes == 1:  # a constant outcome is predicted with certainty
            return Separate(0.0, size, separated=True)
        result = fit(family, x, part.y, offset=part.offset)
        return Separate(result.log_likelihood, size, result.separated)


class LinearBlocks(Blocks):
    """Least squares from each pattern's cross products, with a `common` variance or one each."""

    def __init__(
        self, layout: ParameterLayout, complete: Solution, parts: Sequence[Rows], common: bool
    ) -> None:
        self.common = common
        self._squares: list[float] = []
        super().__init__(layout, complete, parts)

    def complete_cases(self) -> BlockFit:
        """As if there were no other rows. The grand model may differ in its standard errors."""
        own = np.ones(len(self.sizes), bool)
        return self._least_squares(own, np.append(True, ~own), common=False)

    def statistic(self) -> float:
        if not self.common:
            return super().statistic()
        # Bartlett's correction makes this all but the exact F test.
        count = self.counts.sum()
        factor = 1 - (self.layout.width + self.sizes.sum() / 2 + 1) / count
        return float(super().statistic() * factor)

    def _prepare(self) -> None:
        # Squares of y itself would lose digits, so these are of the complete cases' residuals.
        start = self.complete.fit.parameters
        joined = (np.column_stack([part.x, part.y - part.predictor(start)]) for part in self.parts)
        self._cross = np.array([each.T @ each for each in joined])

    def _model(self, own: Mask, pooled: Mask) -> BlockFit:
        return self._least_squares(own, pooled, self.common)

    def _least_squares(self, own: Mask, pooled: Mask, common: bool) -> BlockFit:
        cross = self._cross[pooled].sum(axis=0)  # (p + 1, p + 1), with the outcome last
        inverse = solve(cross[:-1, :-1], np.eye(self.layout.width))
        step = inverse @ cross[:-1, -1]  # from the coefficients of the complete cases
        squares = cross[-1, -1] - step @ cross[:-1, -1]
        if common:
            # The patterns with a block of their own still add to the one residual variance.
            squares += np.dot(self._squares, own)
            count = self.counts.sum()
            df = count - self.layout.width - self.sizes @ own
            others = 0.0
        else:
            count = self.counts[pooled].sum()
            df = count - self.layout.width
            others = self._maxima[own].sum()
        jacobian = self.complete.jacobian[:, :-1]
        return BlockFit(
            jacobian @ (self.complete.fit.coefficients + step),
            squares / df * jacobian @ inverse @ jacobian.T,
            float(df),
            _profile(squares, count) + others,
        )

    def _separate(self, part: Rows) -> Separate:
        x = basis_of(part.x, part.weights).apply(part.x)
        variance = np.exp(fit("gaussian", x, part.y, offset=part.offset).parameters[-1])
        if not self.common and variance < _EXACT_FIT * np.exp(self.complete.fit.parameters[-1]):
            raise DataError(
                f"A pattern of {len(x):,} rows is fitted exactly, and has no variance of its own. "
                'Merge it by raising min_rows=, or use variance="common".'
            )
        self._squares.append(variance * len(x))
        return Separate(_profile(variance * len(x), len(x)), x.shape[1] + (not self.common))


def _profile(squares: float, count: int) -> float:
    """The normal log-likelihood at its best variance, without the constants."""
    return float(-count / 2 * np.log(squares / count))


def _joined(parts: Sequence[Rows]) -> Rows:
    x = np.concatenate([part.x.T for part in parts], axis=1).T  # stays in column order
    y = np.concatenate([part.y for part in parts])
    offset = np.concatenate([np.asarray(part.offset) for part in parts])
    return replace(parts[0], x=x, y=y, weights=np.ones(len(y)), offset=offset)
