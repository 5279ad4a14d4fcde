"""The slopes that are left among neighbours, once the tree and the index have matched them.

A leaf's rows differ in predictors that the tree had too few rows to split on, and the index gets
their slopes wrong wherever the column is not linear in it. So the residuals are fitted once more,
within small cells of neighbours. This is a step of conditional logistic regression.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation import tuning
from df_impute._imputation.methods.default.linear_index import Index, IndexModel
from df_impute._numerics.trees.growing import Tree
from df_impute._runtime.compiling import kernel


def cells_of(tree: Tree, order: Ints, size: float) -> Ints:
    """(donors,): cut each leaf into runs of about `size` donors, who are listed in `order`."""
    return _cells(order, tree.start, tree.stop, tree.left, size)


def local_slopes(model: IndexModel, cells: Ints, residuals: Floats) -> tuple[Floats, Index]:
    """The (scores, donors) residuals less their cell's mean, and the index that tilts them.

    The coefficients solve ``X' V X b = X' e``, where X and e are centred in each cell, and V is
    the cell's variance. The ridge's own cross-products are near enough to that matrix to
    precondition it, so a step or two of conjugate gradients will do.
    """
    ridge, weights = model.full, model.weights
    centred, variances = _centred(residuals, cells, weights)
    left = centred.copy()  # what the slopes so far do not explain
    # Each (scores, terms) array has a (scores, donors) twin that holds its fitted values.
    coefficients = direction = np.zeros((len(residuals), len(ridge.terms)))
    at_donors = along = np.zeros_like(residuals)
    earlier = np.full((len(residuals), 1), np.inf)  # so the first step carries nothing over
    for _ in range(tuning.REFINING_STEPS):
        gradient = ridge.solve(left)
        fitted = ridge.fitted(gradient)
        descent = np.vecdot(fitted, left * weights)[:, None]
        carried = descent / (earlier + 1e-12)
        direction = gradient + carried * direction
        along = fitted + carried * along
        within = _centred(along, cells, weights)[0]
        change = variances * within
        length = descent / (np.vecdot(change, within * weights)[:, None] + 1e-9)
        coefficients = coefficients + length * direction
        at_donors = at_donors + length * along
        left -= length * change
        earlier = descent
    at_recipients = ridge.predict(coefficients, model.task.recipients)
    return centred, Index(at_donors, at_recipients, len(ridge.terms))


@kernel
def _cells(order: Ints, start: Ints, stop: Ints, left: Ints, size: float) -> Ints:
    cells = np.empty(len(order), np.intp)
    first_cell = 0
    for node in range(len(left)):
        if left[node] < 0:
            n_donors = stop[node] - start[node]
            n_cells = max(int(n_donors / max(size, 2.0) + 0.5), 1)
            per_donor = n_cells / n_donors
            for i in range(n_donors):
                cells[order[start[node] + i]] = first_cell + int((i + 0.5) * per_donor)
            first_cell += n_cells
    return cells


@kernel
def _centred(values: Floats, cells: Ints, weights: Floats) -> tuple[Floats, Floats]:
    """(scores, donors) values less their cell's weighted mean, and that cell's variance."""
    centred = np.empty(values.shape)
    variances = np.empty(values.shape)
    n_cells = 0
    for cell in cells:
        n_cells = max(n_cells, cell + 1)
    for score in range(len(values)):
        # Each cell's weight, sum and sum of squares. The last two become its mean and variance.
        sums = np.zeros((n_cells, 3))
        for i in range(len(cells)):
            cell = np.uintp(cells[i])
            value = values[score, i]
            sums[cell, 0] += weights[i]
            sums[cell, 1] += weights[i] * value
            sums[cell, 2] += weights[i] * value * value
        for cell in range(n_cells):
            sums[cell, 1] /= sums[cell, 0]
            sums[cell, 2] = max(sums[cell, 2] / sums[cell, 0] - sums[cell, 1] * sums[cell, 1], 0.0)
        for i in range(len(cells)):
            centred[score, i] = values[score, i] - sums[np.uintp(cells[i]), 1]
            variances[score, i] = sums[np.uintp(cells[i]), 2]
    return centred, variances
