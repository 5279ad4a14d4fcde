"""How well an adjustment can work, and how well it did: overlap, balance and usable cells."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import Column
from df_impute._numerics.trees.prediction_trees import KeptTree
from df_impute._weighting.doubly_robust import Adjustment

_RARE_RESPONSE = 0.1  # of the response rate
_TOLERATED_SHARE = 0.02
_TOLERATED_LOSS = 3.0  # of effective sample size, as a factor
BALANCE_COLUMNS = ("term", "sample", "respondents", "adjusted", "gap_before", "gap_after")


def poor_overlap(fitted: Adjustment) -> str | None:
    """The figures, if part of the sample has next to no respondents like it."""
    weights = fitted.weights
    limit = _RARE_RESPONSE * fitted.responded.mean()
    rare = fitted.propensity < limit
    share = weights[rare].sum() / weights.sum()
    before = kish(weights[fitted.responded])
    after = kish(fitted.adjusted_weights)
    if share <= _TOLERATED_SHARE and after * _TOLERATED_LOSS >= before:
        return None
    return (
        f"Poor overlap: {rare.sum():,} rows ({share:.1%} of the weight) have a response propensity "
        f"below {limit:.3f}, and {(rare & fitted.responded).sum():,} of them responded. Weighting "
        f"takes the effective sample size from {before:,.0f} to {after:,.0f}."
    )


def kish(weights: Floats) -> float:
    """The size of an equally weighted sample that is as precise."""
    return float(weights.sum() ** 2 / (weights @ weights))


def balance(columns: Iterable[Column], fitted: Adjustment) -> dict[str, Any]:
    """Means in the sample, among respondents and after weighting, and the standardised gaps."""
    terms: list[str] = []
    found: list[Floats] = [np.empty((4, 0))]
    weights = np.array([fitted.weights, fitted.weights * fitted.responded, fitted.adjusted_weights])
    with np.errstate(divide="ignore", invalid="ignore"):
        for column in columns:
            for names, moments in _moments(column, column.values[fitted.rows], weights):
                terms += names
                found.append(moments)
        sample, respondents, adjusted, spread = np.concatenate(found, axis=1)
        gaps = (np.array([respondents, adjusted]) - sample) / spread
    order = [i for i in np.argsort(-np.abs(gaps[0]), kind="stable") if spread[i] > 0]
    figures = [each[order] for each in (sample, respondents, adjusted, *gaps)]
    return dict(zip(BALANCE_COLUMNS, [[terms[i] for i in order], *figures], strict=True))


def _moments(column: Column, values: Floats, weights: Floats) -> Iterator[tuple[list[str], Floats]]:
    """Terms, and a (4, terms) array: their means under the (3, rows) weights, and their spread."""
    present = ~np.isnan(values)

    # The share of each level and of the holes. A number has only the share of its holes.
    labels = [*column.levels, "missing"]
    codes = np.where(present, values, len(column.levels)) if column.levels else 1 * present
    counts = np.array([np.bincount(codes.astype(np.intp), line, len(labels)) for line in weights])
    shares = counts[:, : len(labels)] / counts.sum(axis=1, keepdims=True)
    spread = np.sqrt(shares[0] * (1 - shares[0]))
    yield [f"{column.name}[{label}]" for label in labels], np.vstack((shares, spread))

    x = values[present]
    if not column.levels and len(x) and np.ptp(x):
        own = weights[:, present] / weights[:, present].sum(axis=1, keepdims=True)
        means = own @ x
        deviation = np.sqrt(own[0] @ (x - means[0]) ** 2)
        yield [column.name], np.append(means, deviation)[:, None]


def with_donors(tree: KeptTree, leaves_of_donors: Ints) -> KeptTree:
    """The tree without the splits that set apart rows with no donor among them."""
    donors = np.bincount(leaves_of_donors, minlength=len(tree.left))
    left = tree.left.copy()
    rule = tree.rule.copy()
    for node in tree.inner[::-1].tolist():  # children come before their parents
        first = left[node]
        donors[node] = donors[first] + donors[first + 1]
        if not donors[first] or not donors[first + 1]:
            # The child that has donors takes the place of its parent.
            heir = first + (donors[first] == 0)
            left[node] = left[heir]
            rule[node] = rule[heir]
    return replace(tree, left=left, rule=rule).collapsed(left < 0)
