"""Columns that add up to a known total: the parts of a declared sum, or one answer's dummies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, label_key
from df_impute._imputation import tuning
from df_impute._schema.expressions import Node
from df_impute._schema.questionnaire import Questionnaire
from df_impute.errors import DataError, few

_CHECKED_ROWS = 200


@dataclass(frozen=True, eq=False)
class Summand:
    """A column, and the factor with which it enters a total."""

    column: Column
    factor: float = 1.0

    @property
    def numbers(self) -> Floats:
        """What each level counts as."""
        return np.array([label_key(level) for level in self.column.levels], dtype=np.float64)

    def terms(self, values: Floats) -> Floats:
        """What these values add to the total."""
        if self.column.kind.has_levels:
            positions = np.nan_to_num(values, nan=-1).astype(np.intp)
            values = np.append(self.numbers, np.nan)[positions]
        return self.factor * values

    def values(self, terms: Floats) -> Floats:
        """The nearest values that the column can hold."""
        numbers = terms / self.factor
        if self.column.kind.has_levels:
            nearest = np.abs(numbers[..., None] - self.numbers).argmin(axis=-1)
            return np.asarray(nearest, dtype=np.float64)
        decimals = self.column.decimals
        return (numbers if decimals is None else np.round(numbers, decimals)) + 0.0  # never -0.0


@dataclass(frozen=True, eq=False)
class Total:
    """Parts, and what they add up to in each row (NaN where that is not known).

    `name` is the total's column, or None for dummies.
    """

    name: str | None
    parts: Sequence[Summand]
    sums: Floats

    @property
    def names(self) -> list[str]:
        return [part.column.name for part in self.parts]

    def observed_terms(self) -> Floats:
        """(parts, rows), with NaN for holes. A skipped part adds nothing."""
        terms = np.array([part.terms(part.column.values) for part in self.parts])
        holes = np.array([part.column.missing for part in self.parts])
        return np.where(holes, np.nan, np.nan_to_num(terms))


def declared_totals(questionnaire: Questionnaire) -> Iterator[Total]:
    """The derived columns that are sums, and are observed where some part is missing."""
    for name, formula in questionnaire.formulas.items():
        total = questionnaire.table[name]
        factors = None if total.kind.has_levels else _linear(formula)
        if factors is None:
            continue
        offset = factors.pop(None, 0.0)
        parts = [Summand(questionnaire.resolved[str(n)], f) for n, f in factors.items() if f]
        if len(parts) > 1 and any((total.observed & part.column.missing).any() for part in parts):
            yield Total(name, parts, np.where(total.observed, total.values - offset, np.nan))


def _linear(node: Node) -> dict[str | None, float] | None:
    """The factor of each column, and the constant under None. None if the formula is not linear."""
    if node.op == "constant":
        return {None: node.value}
    if node.op in ("column", "lookup"):
        return {node.names[0]: 1.0}
    sides = [_linear(arg) for arg in node.args]
    forms = [side for side in sides if side is not None]
    if len(forms) < len(sides):
        return None
    if node.op in ("+", "-", "total"):
        summed = dict(forms[0])
        for form in forms[1:]:
            for name, factor in form.items():
                summed[name] = summed.get(name, 0.0) + (-factor if node.op == "-" else factor)
        return summed
    if node.op == "*" and forms[0].keys() == {None}:
        forms.reverse()
    if node.op in ("*", "/") and forms[1].keys() == {None} and forms[1][None]:
        scale = forms[1][None] if node.op == "*" else 1 / forms[1][None]
        return {name: factor * scale for name, factor in forms[0].items()}
    return None


def check_not_summed_over_holes(total: Total, decimals: int | None) -> None:
    """Refuse a total that software made from the answered parts. It says nothing of the others."""
    terms = total.observed_terms()
    holes = np.isnan(terms)
    complete = _some(holes.sum(axis=0) == 0)
    rows = _some(holes.any(axis=0) & ~holes.all(axis=0) & ~np.isnan(total.sums))
    if not len(rows) or not len(complete):
        return
    slack = 1e-6 if decimals is None else 0.501 * 10.0**-decimals
    answered = ~holes[:, rows]
    own = np.nansum(terms[:, rows], axis=0)
    # (rows, complete rows): what the same holes would leave of each complete row's sum.
    theirs = answered.T @ terms[:, complete]
    ways = {
        "the sum of the answered parts alone": np.ones(len(rows)),
        "the mean of the answered parts, scaled up": len(terms) / answered.sum(axis=0),
    }
    for way, scale in ways.items():
        # A true total can fit too, where the missing parts are 0. The complete rows show how often.
        fits = np.abs(own * scale - total.sums[rows]) <= slack
        also = np.abs(theirs * scale[:, None] - terms[:, complete].sum(axis=0)) <= slack
        chances = (also.sum(axis=1) + 1) / (len(complete) + 1)
        if fits.mean() >= 0.9 and chances[fits].prod() < tuning.SUMMED_BY_CHANCE:
            raise DataError(
                f"Where some of {few(total.names)} are missing, {total.name!r} is {way} (rows "
                f"{few(rows[fits])}). That says nothing of the missing parts. Drop "
                f"{total.name!r} from the frame, and it is computed after imputing. If a blank "
                "part means 0, fill it with 0."
            )


def _some(rows: Mask) -> Ints:
    """Evenly spaced ones among the marked rows."""
    found = np.flatnonzero(rows)
    return found[:: 1 + len(found) // _CHECKED_ROWS]


def dummy_sets(columns: Sequence[Column], teaches: Mask | None) -> Iterator[Total]:
    """Sets of 0/1 columns of which exactly one is 1, in every row that has them all."""
    parts = [Summand(column) for column in columns if _is_dummy(column)]
    if len(parts) < 2 or not any(part.column.missing.any() for part in parts):
        return
    rows = slice(None) if teaches is None else teaches
    ones = np.array([part.terms(part.column.values[rows]) == 1 for part in parts])
    seen = np.array([part.column.observed[rows] for part in parts])
    bits = np.packbits(ones, axis=1)
    free = np.ones(len(parts), dtype=bool)
    for first in range(len(parts)):
        members = _exclusive_set(first, bits, free, ones, seen) if free[first] else []
        if members:
            free[members] = False
            chosen = [parts[member] for member in members]
            asked = ~np.any([part.column.skipped for part in chosen], axis=0)
            yield Total(None, chosen, np.where(asked, 1.0, np.nan))


def _is_dummy(column: Column) -> bool:
    if column.kind.has_levels:
        return len(column.levels) == 2 and set(map(label_key, column.levels)) == {0, 1}
    return len(column.support) == 2 and column.support.tolist() == [0, 1]


def _exclusive_set(first: int, bits: Ints, free: Mask, ones: Mask, seen: Mask) -> list[int]:
    """Add the later columns that are never 1 with an earlier member, until no row is all 0.

    `ones` and `seen` are (columns, rows), `bits` is `ones` packed along the rows, and `free` marks
    the columns that are in no set yet. Gives the members, or [] if they never make a whole set.
    """
    members = [first]
    candidates = np.flatnonzero(free)
    candidates = candidates[candidates > first]
    while True:
        candidates = candidates[~(bits[candidates] & bits[members[-1]]).any(axis=1)]
        if not len(candidates):
            return []
        members.append(int(candidates[0]))
        candidates = candidates[1:]
        whole = seen[members].all(axis=0)
        if np.count_nonzero(whole) < tuning.ENOUGH_DONORS:
            return []
        if (ones[members].sum(axis=0)[whole] == 1).all():
            break

    # The last levels may be so rare that no row with all the dummies has them.
    exclusive = ~(bits[candidates] & np.bitwise_or.reduce(bits[members])).any(axis=1)
    for other in candidates[exclusive].tolist():
        # A flag that marks the set's holes is 1 only there too, but it has no holes itself.
        if other == members[-1] + 1 and not seen[other].all():
            members.append(other)
    return members
