"""Scores for imputed values whose true values are known.

Values may be lists, arrays or series of either library, and are paired by position. `levels` lists
the classes from lowest to highest. Numbers and ordered dtypes do not need it.

A score for single cells rewards guessing the likeliest value, which distorts every analysis of the
completed data. Read it beside `share_distance` or `distribution_distance`.
"""

from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import ArrayLike

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Label
from df_impute._arrays.levels import positions
from df_impute._evaluation import scores
from df_impute._evaluation.scores import DParts
from df_impute._frames.libraries import PANDAS, POLARS, Labels, Library, Numbers
from df_impute._imputation.methods.ordinal.ordinal_trees import ordinal_costs
from df_impute.errors import DataError, few

__all__ = [
    "accuracy",
    "accuracy_by_class",
    "cost_matrix",
    "crps",
    "d_parts",
    "d_statistic",
    "distribution_distance",
    "mean_absolute_class_error",
    "ranked_probability_score",
    "rmse",
    "share_distance",
    "transition_table",
]

Levels = Sequence[Label] | None
_MAX_CLASSES = 1000


def d_statistic(
    true: ArrayLike, predicted: ArrayLike, levels: Levels = None, *, sizes: ArrayLike | None = None
) -> float:
    """The distance from a perfect ordinal classifier, between 0 and the root of 2.

    Parameters
    ----------
    true, predicted : array-like
    levels : list, optional
    sizes : list of float, optional
        The class sizes behind the costs. By default those of `true`, where none may be 0.

    Examples
    --------
    >>> import df_impute as dfi
    >>> round(dfi.d_statistic(list("aabc"), list("abbc"), levels=["a", "b", "c"]), 3)
    0.288
    """
    return d_parts(true, predicted, levels, sizes=sizes).d


def d_parts(
    true: ArrayLike, predicted: ArrayLike, levels: Levels = None, *, sizes: ArrayLike | None = None
) -> DParts:
    """`d_statistic` with its parts: `d`, `error_rate`, `relative_cost` and the matrix `costs`.

    Examples
    --------
    >>> d_parts([1, 1, 2, 3], [1, 2, 2, 3]).error_rate
    0.25
    """
    levels, codes = _classes(levels, True, true=true, predicted=predicted)
    counts = scores.transitions(codes[0], codes[1], len(levels))
    empty = [level for level, row in zip(levels, counts, strict=True) if not row.any()]
    if sizes is None and empty:
        raise DataError(
            f"No true value is {few(empty)}, so predicting it has an infinite "
            "cost. Pass sizes= with the class sizes of the whole sample, or drop it from levels=."
        )
    if sizes is None:
        sizes = counts.sum(axis=1)
    costs = cost_matrix(sizes)
    if len(costs) != len(levels):
        raise DataError(f"sizes= has {len(costs)} numbers for {len(levels)} levels.")
    return scores.d_parts(counts, costs)


def cost_matrix(sizes: ArrayLike) -> Floats:
    """The d-statistic's costs, ``|t - p| (N - n[t]) / n[p]``, with the true class t in rows.

    Examples
    --------
    >>> cost_matrix([10, 40]).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    counts = _numbers("sizes", sizes)
    if (counts <= 0).any():
        raise DataError("Every class size must be positive.")
    return ordinal_costs(counts, np.arange(len(counts)))


def accuracy(true: ArrayLike, predicted: ArrayLike) -> float:
    """The share of values that are right.

    Examples
    --------
    >>> accuracy(["a", "b"], ["a", "a"])
    0.5
    """
    _, codes = _classes(None, False, true=true, predicted=predicted)
    return float(np.mean(codes[0] == codes[1]))


def accuracy_by_class(
    true: ArrayLike, predicted: ArrayLike, levels: Levels = None
) -> dict[Label, float]:
    """For each true class, the share that was predicted right; NaN if it has no members.

    Examples
    --------
    >>> accuracy_by_class(["a", "a", "b"], ["a", "b", "b"])
    {'a': 0.5, 'b': 1.0}
    """
    levels, codes = _classes(levels, False, true=true, predicted=predicted)
    shares = _by_row(scores.transitions(codes[0], codes[1], len(levels)))
    return dict(zip(levels, np.diag(shares).tolist(), strict=True))


def mean_absolute_class_error(
    true: ArrayLike, predicted: ArrayLike, levels: Levels = None
) -> float:
    """By how many classes a prediction misses, on average.

    Examples
    --------
    >>> mean_absolute_class_error(["low", "low"], ["low", "high"], ["low", "middle", "high"])
    1.0
    """
    _, codes = _classes(levels, True, true=true, predicted=predicted)
    return float(np.abs(codes[0] - codes[1]).mean())


def ranked_probability_score(
    true: ArrayLike, probabilities: ArrayLike, levels: Levels = None
) -> float:
    """The mean over rows of the summed squared errors of the cumulative probabilities.

    `probabilities` has a row for each value and a column for each level.

    Examples
    --------
    >>> ranked_probability_score([1], [[0.5, 0.5, 0.0]], levels=[1, 2, 3])
    0.25
    """
    levels, (codes,) = _classes(levels, True, true=true)
    chances = _numbers("probabilities", probabilities, dimensions=2)
    if chances.shape != (len(codes), len(levels)):
        raise DataError(
            f"probabilities has the shape {chances.shape}, for {len(codes):,} values and "
            f"{len(levels)} levels. Give a column for each class, and list them all in levels=."
        )
    if (chances < 0).any() or not np.allclose(chances.sum(axis=1), 1, atol=1e-4):
        raise DataError("Each row of probabilities must sum to 1, and none may be negative.")
    errors = np.cumsum(chances, axis=1) - (codes[:, None] <= np.arange(len(levels)))
    return float((errors**2).sum(axis=1).mean())


def transition_table(
    true: ArrayLike, predicted: ArrayLike, levels: Levels = None, *, shares: bool = False
) -> Any:
    """A frame with a row for each true class, and a column for each predicted one.

    It holds counts, or with `shares` the shares of each true class. It is a polars frame if `true`
    is a polars series.

    Examples
    --------
    >>> transition_table(["a", "a", "b"], ["a", "b", "b"])
      true  a  b
    0    a  1  1
    1    b  0  1
    """
    levels, codes = _classes(levels, False, true=true, predicted=predicted)
    counts = scores.transitions(codes[0], codes[1], len(levels))
    cells = _by_row(counts) if shares else counts
    columns = dict(zip(map(str, levels), cells.T, strict=True))
    first = "true class" if "true" in columns else "true"  # a level may itself be named "true"
    return _library(true).from_dict({first: list(levels), **columns})


def share_distance(true: ArrayLike, predicted: ArrayLike, levels: Levels = None) -> float:
    """The share of values that must change class to get the true shares (total variation).

    Examples
    --------
    >>> share_distance(["a", "b"], ["b", "a"]), share_distance(["a", "b"], ["a", "a"])
    (0.0, 0.5)
    """
    _, codes = _classes(levels, False, true=true, predicted=predicted)
    return float(np.abs(scores.share_gaps(codes[0], codes[1])).sum() / 2)


def rmse(true: ArrayLike, predicted: ArrayLike) -> float:
    """The root of the mean squared error.

    Examples
    --------
    >>> rmse([1, 2], [4, 5])
    3.0
    """
    values = _numbers("true", true)
    guesses = _numbers("predicted", predicted)
    _check_paired(values, guesses)
    return float(np.sqrt(np.mean((values - guesses) ** 2)))


def crps(true: ArrayLike, draws: ArrayLike) -> float:
    """The continuous ranked probability score of `draws`, which has a row for each imputation.

    Its expectation does not depend on their number. For one row it is the mean absolute error.

    Examples
    --------
    >>> crps([0.0], [[1.0], [3.0]])
    1.0
    """
    values = _numbers("true", true)
    drawn = _numbers("draws", draws, dimensions=2)
    _check_paired(values, drawn[0])
    return scores.crps(values, drawn)


def distribution_distance(
    true: ArrayLike, predicted: ArrayLike, kind: Literal["ks", "wasserstein"] = "ks"
) -> float:
    """The largest gap between the distribution functions, or the area between them.

    Examples
    --------
    >>> distribution_distance([0, 10], [5, 5]), distribution_distance([0], [5], "wasserstein")
    (0.5, 5.0)
    """
    if kind not in ("ks", "wasserstein"):
        raise ValueError(f'kind= is "ks" or "wasserstein", and not {kind!r:.40}.')
    gap, area = scores.distances(_numbers("true", true), _numbers("predicted", predicted))
    return gap if kind == "ks" else area


def _by_row(counts: Ints) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.asarray(counts / counts.sum(axis=1, keepdims=True))


def _library(values: Any) -> Library:
    return POLARS if isinstance(values, pl.Series) else PANDAS


def _check_paired(first: Floats | Ints, second: Floats | Ints) -> None:
    if len(first) != len(second):
        raise DataError(f"{len(first):,} true values cannot be paired with {len(second):,} others.")


def _numbers(name: str, given: Any, dimensions: int = 1) -> Floats:
    try:
        values = np.array(given, dtype=np.float64, ndmin=dimensions)
    except (TypeError, ValueError):
        raise DataError(f"{name} must hold numbers only, and no nulls.") from None
    if values.ndim != dimensions or not values.size or not np.isfinite(values).all():
        shape = "a list" if dimensions == 1 else "a table"
        raise DataError(f"{name} must be {shape} of finite numbers. Drop the rows with nulls.")
    return values


def _labels(name: str, given: Any) -> Labels:
    if len(np.shape(given)) != 1 or not len(given):
        raise DataError(f"{name} must be a list, array or series with at least one value.")
    library = _library(given)
    read = library.read(given if library is POLARS else pd.Series(given))
    if isinstance(read, Numbers):  # each distinct number becomes a label
        distinct, codes = np.unique(read.values, return_inverse=True)
        numbers = [int(x) if x.is_integer() else x for x in distinct.tolist()]
        read = Labels(np.where(np.isnan(read.values), -1, codes), numbers)
    if read is None or (read.codes < 0).any():
        raise DataError(f"{name} must hold labels or numbers. Drop the rows with nulls.")
    return read


def _classes(levels: Levels, ordered: bool, **given: Any) -> tuple[Sequence[Label], list[Ints]]:
    """The levels, and each argument as positions among them."""
    read = {name: _labels(name, values) for name, values in given.items()}
    used = {name: [x.labels[i] for i in np.unique(x.codes)] for name, x in read.items()}
    if levels is None and read["true"].ordered:
        levels = read["true"].labels
    elif levels is None:
        found = {label for labels in used.values() for label in labels}
        if ordered and any(isinstance(label, str) for label in found):
            raise DataError("Text has no order of its own. Pass levels=, from lowest to highest.")
        levels = sorted(found, key=lambda label: (isinstance(label, str), label))
    levels = list(islice(levels, _MAX_CLASSES + 1))  # without reading a huge range to its end
    if len(levels) > _MAX_CLASSES or len(set(levels)) < len(levels):
        raise DataError(f"The levels must be distinct, and at most {_MAX_CLASSES:,}.")
    codes = []
    for name, labels in read.items():
        places = positions(labels.labels, levels)
        strays = [labels.labels[i] for i in np.unique(labels.codes) if places[i] < 0]
        if strays:
            raise DataError(f"{name} holds {few(strays)}, which levels= does not list.")
        codes.append(places[labels.codes])
    _check_paired(codes[0], codes[-1])
    return levels, codes
