"""Which columns may predict the response and the outcome, and their coding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind
from df_impute._display.tree_diagrams import Describe, TreeRules, means
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.trees.prediction_trees import KeptTree
from df_impute._schema.expressions import parse
from df_impute._schema.questionnaire import Questionnaire

_FEW_VALUES = 5  # a number with no more values than this may be a flag
_BEYOND_CHANCE = 15  # rows that chance would put where next to none are


@dataclass(frozen=True, eq=False)
class Coded:
    """Columns, and the features that trees and linear models read them from."""

    columns: Sequence[Column]
    features: Features
    has_nulls: Mask

    @classmethod
    def of(cls, columns: Sequence[Column], n_rows: int, standardise: bool = False) -> Self:
        binnings = [_binning(column, standardise) for column in columns]
        features = Features.of(binnings, [column.values for column in columns], n_rows)
        return cls(columns, features, np.asarray(np.isnan(features.numbers).any(axis=1)))

    @classmethod
    def with_skips(cls, columns: Iterable[Column], n_rows: int, standardise: bool = False) -> Self:
        """A column with both skipped and missing cells gets a second one that tells them apart."""
        found = []
        for column in columns:
            found.append(column)
            if column.missing.any() and np.isnan(column.values[column.skipped]).any():
                name = f"skipped({column.name})"
                never = np.zeros(n_rows, dtype=bool)
                found.append(Column(name, Kind.BINARY, 1.0 * column.skipped, never, (False, True)))
        return cls.of(found, n_rows, standardise)

    def without_rows(self) -> Self:
        """Only what it takes to code new rows."""
        columns = [replace(column, values=np.zeros(0)) for column in self.columns]
        return replace(self, columns=columns, features=Features.of(self.features.binnings, [], 0))

    def readable(self, tree: KeptTree, describe: Describe = means) -> TreeRules:
        names = [column.name for column in self.columns]
        levels = [column.levels for column in self.columns]
        return TreeRules(tree, names, self.features.binnings, levels, describe, self.has_nulls)


def _binning(column: Column, standardise: bool) -> Binning:
    binning = Binning.of(column.kind, column.values, len(column.levels))
    if standardise or binning.edges is None or not len(binning.edges):
        return binning
    # An outlier would drag the mean so far that single precision blurred all the other values.
    return replace(binning, centre=float(binning.edges[len(binning.edges) // 2]), scale=1.0)


def declared_giveaways(questionnaire: Questionnaire, target: str) -> dict[str, str]:
    """The columns that the schema ties to the target's answer, with the reason."""
    schema = questionnaire.schema
    sources = [target]
    for name in sources:  # the list grows as derived columns lead to their inputs
        if name in schema.derived:
            sources += [n for n in parse(schema.derived[name]).names if n not in sources]
    followers = questionnaire.descendants(sources)
    reasons = dict.fromkeys(followers, f"steered by or derived from {target!r}")
    reasons |= dict.fromkeys(sources, f"{target!r} is computed from it")
    for name in (*followers, *sources):
        reasons |= dict.fromkeys(schema.companions.get(name, ()), f"describes {name!r}")
    return reasons | {target: "the target"}


def gives_response_away(column: Column, rows: Ints, responded: Mask) -> str | None:
    """Why an undeclared column looks like the target's flag, follow-up or bracket, if it does."""
    values = column.values[rows]
    present = ~np.isnan(values)
    rate = responded.mean()

    # A follow-up has values only for respondents, and a bracket only for the others.
    sides = [(responded, rate, "respondents"), (~responded, 1 - rate, "the others")]
    for side, share, who in sides:
        by_chance = present.sum() * (1 - share)
        if by_chance >= _BEYOND_CHANCE and (present & ~side).sum() <= 0.02 * by_chance:
            return f"it has values only for {who}"

    # Within each value of a flag, next to none of the variance of responding is left.
    most_values = len(rows) // 20 if column.kind.has_levels else _FEW_VALUES
    codes = present.astype(np.intp)
    if len(column.support) <= most_values:
        codes = np.searchsorted(column.support, values) + ~present
    sizes = np.bincount(codes)
    answers = np.bincount(codes, responded)
    within = (answers * (1 - answers / np.maximum(sizes, 1))).sum()
    whole = len(rows) * rate * (1 - rate)
    return "it tells who responded" if whole >= 3 and within < 0.05 * whole else None


def contains(column: Column, respondents: Ints, y: Floats) -> str | None:
    """The evidence that a number is a near copy of the target, or a total that includes it."""
    x = column.values[respondents]
    present = ~np.isnan(x)
    x = x[present]
    y = y[present]
    if column.kind.has_levels or len(x) < 30 or not np.ptp(x) or not np.ptp(y):
        return None
    correlation = np.corrcoef(x, y)[0, 1]
    if abs(correlation) > 0.97:
        return f"correlation {correlation:.2f}"
    # A total is often below other people's parts, but below its own only by losses or top codes.
    below = np.count_nonzero(x < y)
    by_chance = np.searchsorted(np.sort(x), y).sum() / len(x)
    slope = correlation * x.std() / y.std()
    below_rarely = below <= 0.02 * len(x)
    is_total = below_rarely and y.min() >= 0 and 0.7 < slope < 3 and correlation > 0.1
    if is_total and by_chance >= _BEYOND_CHANCE and below <= 0.2 * by_chance:
        return f"correlation {correlation:.2f}, and at least as large in {1 - below / len(x):.1%}"
    return None
