"""Replicate weights as agencies publish them, checked against their main weight.

Nothing in a file says whether its replicates are weights or factors, or which main weight they go
with. The numbers do: over the replicates, a weighted total averages to its full-sample value.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable
from df_impute._arrays.grouping import numbers_of
from df_impute._estimation.design.variance import ReplicateWeights
from df_impute._schema.compound_declarations import Replicates
from df_impute.errors import DataError, few, warn

# A replicate of these kinds keeps every unit, so a blank cannot stand for one that was left out.
_KINDS_WITHOUT_ZEROS = ("fay", "sdr")
_ROWS_OF_A_SMALL_DOMAIN = 30  # which one replicate may well leave out altogether

# Gaps between the replicates' mean total and the main weight's, as shares of the latter.
_GAP_OF_ANOTHER_SCALE = 1 / 3
_HARMLESS_GAP = 0.02
_HARMLESS_GAP_WITH_MSE = 0.001  # there the gap itself counts as a deviation of every replicate

# The range that `_spread` is allowed. It is 1 in theory, or less with a population correction.
_USUAL_SPREAD = (0.4, 1.75)


def read_replicates(
    table: ArrayTable, declared: Replicates, main: str, weights: Floats
) -> ReplicateWeights:
    """The full replicate weights of a frame's rows, whose `weights` are in the column `main`."""
    matrix = _published(table, declared, main, weights)
    if declared.factors:
        matrix *= weights
    fault = _compare_with_main(matrix, declared, main, weights) if weights.any() else None
    return ReplicateWeights(matrix, _scales(declared), bool(declared.mse), fault)


def degrees_of_freedom(replicates: ReplicateWeights) -> float:
    """The rank of the weights, less one."""
    cross = replicates.weights @ replicates.weights.T
    return float(np.linalg.matrix_rank(cross, 1e-11 * np.trace(cross)) - 1)


def count_blanks(table: ArrayTable, declared: Replicates, weights: Floats) -> int:
    """How many replicate weights are blank, in the rows that count."""
    counted = weights > 0
    return sum(int(np.isnan(table[name].values[counted]).sum()) for name in declared.columns)


def warn_of_another_kind(
    replicates: ReplicateWeights, declared: Replicates, weights: Floats
) -> None:
    """Fay's weights that are declared as plain BRR, for example, halve every standard error."""
    if declared.scale is not None or declared.scales is not None:
        return  # the user has taken the factor from the survey's documentation
    spread = _spread(replicates, weights)
    low, high = _USUAL_SPREAD
    if not low <= spread <= high:
        warn(
            f"The replicate weights vary {np.sqrt(spread):.2g} times as much as those of kind="
            f'"{declared.kind}" usually do, so standard errors may be off by that factor. Check '
            "kind= and rho= against the survey's documentation, or give its factor as scale=."
        )


def _published(table: ArrayTable, declared: Replicates, main: str, weights: Floats) -> Floats:
    """(replicates, rows) numbers, with zeros for blanks and for the rows without a main weight."""
    matrix = np.empty((len(declared.columns), len(weights)))
    for line, name in zip(matrix, declared.columns, strict=True):
        numbers = numbers_of(table[name])
        if numbers is None:
            raise DataError(f"The replicate weight {name!r} holds text. Convert it to numbers.")
        line[:] = numbers
    counted = weights > 0
    matrix[:, ~counted] = 0

    # Calibration may push a weight below zero in some replicates, but never in all of them.
    lacking = np.flatnonzero(counted & ~(matrix >= 0).any(axis=0))
    if len(lacking):
        raise DataError(
            f"Rows {few(lacking)} have a weight in {main!r}, but all their replicate weights are "
            "blank or negative. Check how the files were merged, or give these rows a weight of 0."
        )
    blank = np.isnan(matrix)
    if blank.any():
        _check_blanks_are_zeros(matrix[:, counted], np.flatnonzero(counted), declared)
        matrix[blank] = 0
    return matrix


def _check_blanks_are_zeros(matrix: Floats, rows: Ints, declared: Replicates) -> None:
    """Some agencies leave a weight blank where a replicate omits the row. Refuse other blanks."""
    blank = np.isnan(matrix)
    faulty = blank.any(axis=1)
    if declared.kind in _KINDS_WITHOUT_ZEROS:
        reason = f'Replicates of kind "{declared.kind}" leave no row out'
    elif (matrix == 0).any():
        reason = "Other rows that a replicate leaves out have a 0"
    elif len(rows) > _ROWS_OF_A_SMALL_DOMAIN and blank.all(axis=1).any():
        faulty = blank.all(axis=1)
        reason = "No replicate leaves out the whole sample"
    else:
        return
    first = int(faulty.argmax())
    raise DataError(
        f"The replicate weight {declared.columns[first]!r} is blank in rows "
        f"{few(rows[blank[first]])}. {reason}, so these values seem to be lost. Restore them, or "
        "fill in 0 if the survey's documentation says so."
    )


def _compare_with_main(
    matrix: Floats, declared: Replicates, main: str, weights: Floats
) -> str | None:
    """Refuse the replicates of another weight. Returns why they cannot serve a total, if so."""
    totals = matrix.sum(axis=1) / weights.sum()
    other_scale = _departs_from_one(totals, _GAP_OF_ANOTHER_SCALE)
    # Beside a main weight that averages 1, factors have the right total but do not rise with it.
    unrelated = _departs_from_one(_slopes(matrix, weights), 0.5)
    rescale = (
        f"The replicate weights add up to {totals.mean():.4g} times the main weight {main!r}. "
        "Declare the weight that they were made for, or rescale the one or the others."
    )
    if not other_scale and not unrelated:
        # Means, shares and coefficients are the same on any scale.
        harmless = _HARMLESS_GAP_WITH_MSE if declared.mse else _HARMLESS_GAP
        return rescale if _departs_from_one(totals, harmless) else None

    if declared.factors:
        raise DataError(
            f"The replicates {few(declared.columns, 2)} are no factors on the weight {main!r}, "
            "as these would average 1. If they are full weights, drop factors=True."
        )
    if not _departs_from_one(matrix[:, weights > 0].mean(axis=1), _GAP_OF_ANOTHER_SCALE):
        raise DataError(
            f"The replicates {few(declared.columns, 2)} average 1 and do not match the main "
            f"weight {main!r}. If they are factors that multiply it, pass factors=True to "
            "Replicates. Otherwise put both on one scale."
        )
    if other_scale:
        raise DataError(rescale)
    raise DataError(
        f"The replicate weights {few(declared.columns, 2)} do not rise and fall with the main "
        f"weight {main!r}. Declare the weight that they were made for, and check how the files "
        "were merged."
    )


def _slopes(matrix: Floats, weights: Floats) -> Floats:
    """(replicates,) the slope of each on the main weight, or 1 if that hardly varies."""
    counted = weights > 0
    mean = weights[counted].mean()
    centred = np.where(counted, weights - mean, 0)
    if centred[counted].std() < 0.01 * mean:
        return np.ones(len(matrix))
    return np.asarray(matrix @ centred / (centred @ centred))


def _departs_from_one(ratios: Floats, tolerance: float) -> bool:
    """The mean over the replicates is further from 1 than `tolerance`, and than chance allows."""
    # Six standard errors of that mean, and one deviation for the bias that calibration leaves.
    chance = ratios.std(ddof=1) * (1 + 6 / np.sqrt(len(ratios)))
    return bool(abs(ratios.mean() - 1) > max(tolerance, chance))


def _spread(replicates: ReplicateWeights, weights: Floats) -> float:
    """The variance that the replicates give to a single row's weight, over its square."""
    squares = [np.sum((line - weights) ** 2) for line in replicates.weights]
    return float(replicates.scales @ squares / (weights @ weights))


def _scales(declared: Replicates) -> Floats:
    """What each replicate's squared deviation is multiplied by."""
    count = len(declared.columns)
    if declared.scales is not None:
        return np.multiply(declared.scales, declared.scale or 1.0)
    usual = {
        "brr": 1 / count,
        "fay": 1 / (count * (1 - (declared.rho or 0.0)) ** 2),
        "sdr": 4 / count,
        "jackknife": (count - 1) / count,
        "bootstrap": 1 / (count - 1),
    }
    return np.full(count, declared.scale or usual[declared.kind])
