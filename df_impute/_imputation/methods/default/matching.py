"""Find each recipient's neighbours along an index and within a tree's leaves, and pick one."""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation import tuning
from df_impute._imputation.methods.default.linear_index import Index, IndexModel
from df_impute._imputation.methods.default.local_slopes import cells_of, local_slopes
from df_impute._imputation.methods.donors import Neighbours
from df_impute._imputation.methods.task import Task
from df_impute._numerics.trees.growing import Tree, grow, stump
from df_impute._runtime.compiling import kernel, lean_kernel

# Keeps the tilt finite where the index all but separates the classes.
_LEAST_CLASS_VARIANCE = 0.02
# An amount's outlying residual must not win every tilt. In deviations.
_LARGEST_RESIDUAL = 3.0
_HEAPS_IN_THE_TREE = 2
_DEVIATION_OF_A_SIZE = 0.6  # of the absolute value of a standard normal


class Matching:
    """Among a few neighbours, favours those whose value is likelier at the recipient's own index.

    This tilt stands in for a shift, which a class cannot take. Without it, recipients at the edge
    of the donors would be drawn toward the middle.

    Parameters
    ----------
    residuals : (scores, donors)
        What the index leaves of each score. Scores past the indexed ones are whole.
    outputs, split_variances
        What the tree is grown on, and what a split must gain.
    origins, unit
        For amounts: the donors' places from which they are shifted by whole multiples of `unit`.
        The tilt makes up only for the rest of the distance.
    """

    def __init__(
        self,
        model: IndexModel,
        index: Index,
        residuals: Floats,
        outputs: Floats,
        split_variances: float,
        origins: Floats | None = None,
        unit: float = 0.0,
    ) -> None:
        task = model.task
        self._rng = task.rng
        self._unit = unit
        is_final = not task.is_rough and not task.resampled
        self._n_candidates = tuning.CANDIDATES if is_final else tuning.FEW_CANDIDATES
        tree = _tree(model, outputs, split_variances)
        window = _window(task, len(index.donors), is_amount=unit > 0)
        keys, wanted = _places(index, window)
        self._neighbours = Neighbours(tree, keys, wanted, model.weights, window, task.rng)

        # A donor's log odds are its slopes times its distances from the recipient.
        self._at_donors = index.donors if origins is None else origins
        self._at_recipients = index.recipients
        self._slopes = _slopes(residuals[: len(index.donors)], unit > 0)
        has_room = len(task.y) >= tuning.DONORS_PER_LOCAL_SLOPE * index.n_terms
        if has_room and not task.is_rough:
            cells = cells_of(tree, self._neighbours.order, 2 * window)
            centred, local = local_slopes(model, cells, residuals)
            self._at_donors = np.concatenate((self._at_donors, local.donors))
            self._at_recipients = np.concatenate((self._at_recipients, local.recipients))
            self._slopes = np.concatenate((self._slopes, centred))

    def pick(self, which: Ints) -> Ints:
        """A donor for each of these recipients."""
        candidates = self._neighbours.several(which, self._n_candidates)
        chosen = np.empty(len(which), np.intp)
        _tilt(
            candidates,
            which,
            self._at_donors,
            self._at_recipients,
            self._slopes,
            self._unit,
            self._rng.random(len(which)),
            np.empty(self._n_candidates),
            chosen,
        )
        return chosen


def tree_outputs(task: Task, scores: Floats, residuals: Floats, deviation: float) -> Floats:
    """(outputs, donors) for an amount: its residual and that one's size, itself, and its heaps.

    All have about the residuals' deviation, so that each counts alike in a split.
    """
    outputs = [residuals[0], np.abs(residuals[0]) / _DEVIATION_OF_A_SIZE, scores[0] * deviation]
    for heap in task.target.binning.masses[:_HEAPS_IN_THE_TREE]:
        on_heap = task.y == heap.value
        share = np.count_nonzero(on_heap) / len(on_heap)
        if 0 < share < 1:
            outputs.append(on_heap * (deviation / (share * (1 - share)) ** 0.5))
    return np.array(outputs)


def _tree(model: IndexModel, outputs: Floats, split_variances: float) -> Tree:
    task = model.task
    if task.is_rough:
        return stump(len(task.donors), len(task.recipients))
    return grow(
        task.features,
        task.predictors.for_trees,
        task.donors,
        task.recipients,
        outputs,
        model.weights,
        min_leaf=tuning.LEAST_LEAF,
        min_variances=split_variances + tuning.SPLIT_VARIANCES_PER_OUTPUT * (len(outputs) - 1),
        min_gain=1e-6,
    )


def _window(task: Task, n_indices: int, is_amount: bool) -> float:
    """The weight of donors on each side of a recipient that count as its neighbours."""
    width = tuning.WINDOW_OF_AMOUNTS if is_amount else tuning.WINDOW
    window: float = max(width * len(task.y) ** 0.5, tuning.LEAST_WINDOW) / n_indices
    if task.resampled and not task.has_classes:
        # The outcome's likelihood may favour a residual that few neighbours have.
        window = max(window, tuning.WINDOW_OF_CANDIDATES * len(task.y))
    return window * tuning.WINDOW_WITHIN_BRACKETS if task.within_brackets else window


def _places(index: Index, window: float) -> tuple[Floats, Floats]:
    """The donors' and the recipients' places on one line."""
    if len(index.donors) == 1:
        return index.donors[0], index.recipients[0]
    n_donors = index.donors.shape[1]
    everyone = np.concatenate((index.donors, index.recipients), axis=1)
    path = _winding(everyone, n_donors / (2 * window))
    return path[:n_donors], path[n_donors:]


def _slopes(residuals: Floats, is_amount: bool) -> Floats:
    """How a value's normal log density changes with the index: its residual over the variance."""
    variances = np.vecdot(residuals, residuals)[:, None] / residuals.shape[1]
    if not is_amount:
        return residuals / (variances + _LEAST_CLASS_VARIANCE)  # type: ignore[no-any-return]
    deviation = float(variances[0, 0]) ** 0.5 + 1e-9
    standard = np.minimum(np.maximum(residuals / deviation, -_LARGEST_RESIDUAL), _LARGEST_RESIDUAL)
    return np.asarray(standard / deviation)


@lean_kernel
def _tilt(
    candidates: Ints,
    which: Ints,
    at_donors: Floats,
    at_recipients: Floats,
    slopes: Floats,
    unit: float,
    uniforms: Floats,
    odds: Floats,
    chosen: Ints,
) -> None:
    """Choose one of each row of (recipients, candidates), each with its own odds."""
    count = candidates.shape[1]
    for i in range(len(which)):
        largest = -np.inf
        for k in range(count):
            donor = candidates[i, k]
            log_odds = 0.0
            for score in range(len(slopes)):
                distance = at_recipients[score, which[i]] - at_donors[score, donor]
                if unit > 0 and score == 0:
                    distance -= unit * np.rint(distance / unit)
                log_odds += slopes[score, donor] * distance
            # A choice among so few achieves only (count - 1) / count of the tilt.
            odds[k] = log_odds * count / (count - 1)
            largest = max(largest, odds[k])

        total = 0.0
        for k in range(count):
            total += np.exp(odds[k] - largest)
            odds[k] = total
        winner = 0
        for k in range(count - 1):
            winner += odds[k] < uniforms[i] * total
        chosen[i] = candidates[i, winner]


@kernel
def _winding(indices: Floats, n_cells: float) -> Floats:
    """Places along a path that winds through the space of the (indices, rows), strip by strip.

    Rows that are close on the path are close in every index.
    """
    n_indices, n_rows = indices.shape
    means = np.empty(n_indices)
    spreads = np.empty(n_indices)
    volume = 1.0
    for s in range(n_indices):
        total = squares = 0.0
        for i in range(n_rows):
            total += indices[s, i]
            squares += indices[s, i] * indices[s, i]
        means[s] = total / n_rows
        spreads[s] = np.sqrt(max(squares / n_rows - means[s] * means[s], 0.0)) + 1e-9
        volume *= spreads[s]

    # Cells are about cubes, so an index that varies more gets more strips.
    side = (volume / n_cells) ** (1 / n_indices)
    keys = np.empty(n_rows)
    for s in range(n_indices):
        n_strips = max(np.rint(min(spreads[s] / side, np.sqrt(n_cells))), 1.0)
        for i in range(n_rows):
            z = (indices[s, i] - means[s]) / spreads[s]
            place = 0.5 + 0.499 * z / np.sqrt(1.5 + z * z)  # roughly uniform between 0 and 1
            strip = np.floor(place * n_strips)
            # Every other strip runs backwards, so that the path has no jumps.
            along = keys[i] if strip == 2 * np.floor(strip / 2) else 1 - keys[i]
            keys[i] = (strip + along) / n_strips if s else place
    return keys
