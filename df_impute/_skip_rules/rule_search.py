"""Find the skip rules that the data show: groups of rows in which a column is never answered."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind, Label
from df_impute._schema.binding import literal
from df_impute._schema.expressions import quote
from df_impute._schema.questionnaire import Questionnaire
from df_impute._skip_rules.answer_pairs import FrequentAnswers

_COMPARE = {">=": np.greater_equal, ">": np.greater, "<=": np.less_equal, "<": np.less}
_MAX_GROUPS = 128
_MAX_LEVELS = 20  # more unordered labels name places or schools, which steer no question
_MAX_TESTS = 3
_EDGE_ROWS = 60
_ROWS_PER_STEP = 2.5
_SHARP = 0.7  # the response beside a cut of a measured amount, if it is no mere decline
_MAX_RESPONSE = 0.64  # so that a group has about as many rows as it needs evidence


@dataclass(frozen=True)
class Standard:
    """What it takes for a group without answers to count as skipped.

    Attributes
    ----------
    share : the group's smallest share of the rows that are still open
    response : the lowest share of answers just outside it; a gentle decline is mere nonresponse
    evidence : minus the log of the chance that so many rows are empty at that response rate
    rows, candidates : how many rows are screened, and how many steering columns then examined
    alternatives : whether to look for two answers of which either opens the question
    """

    share: float
    response: float
    evidence: float
    rows: int
    candidates: int
    alternatives: bool = False


LIKELY = Standard(
    share=0.01, response=0.25, evidence=20, rows=20_000, candidates=40, alternatives=True
)
CLEAR = Standard(share=0.05, response=0.35, evidence=30, rows=2_000, candidates=4)


class SkipRule(NamedTuple):
    """A column's filter, the rows that it closes and leaves open, and those that answered."""

    name: str
    condition: str
    closed: int
    open: int
    answered: int


class _Side(NamedTuple):
    """One comparison, such as the lower end of a range, and the rows that fail it."""

    text: str
    closed: Mask
    edge: float | None = None  # the last value at which there are answers
    least_response: float = 0.0


class _Test(NamedTuple):
    """One of the parts that `and` joins into a filter."""

    steering: tuple[str, ...]
    text: str
    closed: Mask  # by the steering answer, or because that was skipped


def skip_rules(
    questionnaire: Questionnaire,
    targets: Sequence[str],
    steering: Sequence[str],
    standard: Standard = LIKELY,
) -> Iterator[SkipRule]:
    """Columns with a filter that none of their answers breaks, the most answered first."""
    table = questionnaire.resolved
    schema = questionnaire.schema
    answered = {name: _answered(name, questionnaire) for name in targets}
    targets = [name for name in targets if answered[name].any() and not answered[name].all()]
    if not targets:
        return
    screened = _screen([table[name] for name in steering], [answered[n] for n in targets], standard)
    if not screened.any() and not standard.alternatives:
        return
    counts = {name: np.count_nonzero(table[name].observed) for name in (*steering, *targets)}
    skipped = {name: table[name].skipped for name in steering}
    parents: dict[str, Sequence[str]] = dict(schema.parents)
    search = _RuleSearch(standard, skipped, set())
    answers = FrequentAnswers([table[name] for name in steering] if standard.alternatives else [])
    n_skipped = {name: np.count_nonzero(rows) for name, rows in skipped.items()}

    # A steering column has more answers than what it steers, so its own filter is found first.
    for place, name in sorted(enumerate(targets), key=lambda target: -counts[target[1]]):
        scores = {
            steering[other]: screened[other, place] + n_skipped[steering[other]]
            for other in map(int, np.flatnonzero(screened[:, place]))
            if counts[steering[other]] > counts[name]
        }
        candidates = [
            table[other]
            for other in sorted(scores, key=lambda other: -scores[other])
            if not (skipped[other] & answered[name]).any() and not _descends(other, name, parents)
        ]
        tests = search.conjunction(candidates[: standard.candidates], answered[name])
        if standard.alternatives:
            barred = {n for n in answers.names if _descends(n, name, parents)}
            tests += search.disjunction(answers, barred, answered[name], tests)
        if tests:
            parents[name] = [other for test in tests for other in test.steering]
            skipped[name] = np.logical_or.reduce([table[name].skipped, *(t.closed for t in tests)])
            n_skipped[name] = np.count_nonzero(skipped[name])
            condition = " and ".join(test.text for test in tests)
            n_closed = int(n_skipped[name])
            n_answered = int(np.count_nonzero(answered[name]))
            yield SkipRule(name, condition, n_closed, len(skipped[name]) - n_closed, n_answered)


def _answered(name: str, questionnaire: Questionnaire) -> Mask:
    """An answer to a follow-up shows that a column was asked, too."""
    answered = questionnaire.table[name].answered
    for follower in questionnaire.followers(name):
        answered = answered | questionnaire.table[follower].answered
    return answered


def _descends(name: str, ancestor: str, parents: Mapping[str, Sequence[str]]) -> bool:
    found = [name]
    for other in found:
        found += [parent for parent in parents.get(other, ()) if parent not in found]
    return ancestor in found


def _screen(steering: list[Column], answered: list[Mask], standard: Standard) -> Floats:
    """(steering, targets): about how many rows each would close, or 0 if that could be chance.

    Each row's answers are packed into bits, so one pass over a column serves all targets.
    """
    n = len(answered[0])
    rows: Ints | slice = slice(None)
    if n > standard.rows:
        rows = np.sort(np.random.default_rng(0).choice(n, standard.rows, replace=False))
    sample = np.array([mask[rows] for mask in answered])  # (targets, screened rows)
    words = _packed(sample)
    closed = np.array(
        [_rows_in_empty_groups(column, rows, words, len(sample)) for column in steering]
    )
    closed = closed.reshape(len(steering), len(sample))

    # The exact tests are stricter. Other parts of a filter may hide half of the evidence here.
    answers = sample.sum(axis=1)
    size = sample.shape[1]
    response = np.minimum(answers / np.maximum(size - closed, 1), 0.99)
    evidence = -closed * np.log1p(-response)
    promising = (evidence >= standard.evidence / 2) & (closed >= standard.share * answers)
    return np.where(promising, closed * n / size, 0)


def _packed(answered: Mask) -> NDArray[np.uint64]:
    """(rows, words) from (targets, rows), with one bit for each target."""
    targets, rows = answered.shape
    bits = np.zeros((rows, 8 * math.ceil(targets / 64)), dtype=np.uint8)
    bits[:, : math.ceil(targets / 8)] = np.packbits(answered, axis=0).T
    return bits.view(np.uint64)


def _rows_in_empty_groups(
    column: Column, rows: Ints | slice, words: NDArray[np.uint64], targets: int
) -> Floats:
    """(targets,) the rows at those values of a column at which a target is never answered."""
    values = column.values[rows]
    order = np.flatnonzero(column.observed[rows])
    order = order[np.argsort(values[order])]
    starts = np.flatnonzero(np.diff(values[order], prepend=np.nan) != 0)
    if len(starts) < 2 or (len(starts) > _MAX_LEVELS and not _is_ordered(column)):
        return np.zeros(targets)
    starts = starts[:: math.ceil(len(starts) / _MAX_GROUPS)]
    any_answer = np.bitwise_or.reduceat(words[order], starts).view(np.uint8)
    empty = np.unpackbits(any_answer, axis=1, count=targets) == 0  # (groups, targets)
    if _is_ordered(column):  # a threshold closes only the groups at either end
        from_below = np.minimum.accumulate(empty)
        from_above = np.minimum.accumulate(empty[::-1])[::-1]
        empty = from_below | from_above
    return np.asarray(np.diff(starts, append=len(order)) @ empty, dtype=float)


@dataclass
class _RuleSearch:
    """`skipped` and `accepted` grow as filters are found, and help to find the next ones."""

    standard: Standard
    skipped: Mapping[str, Mask]
    accepted: set[str]

    def conjunction(self, candidates: list[Column], answered: Mask) -> list[_Test]:
        """Add the test that closes most of the open rows, for as long as one is convincing."""
        offers = {c: _widest_tests(c, answered) for c in candidates if _may_steer(c, answered)}
        chosen: list[_Test] = []
        open_ = np.ones(len(answered), dtype=bool)

        def merit(column: Column) -> tuple[int, int]:
            """The rows that it closes, and on a tie the simpler column."""
            closed = open_ & self._closed(column, passed[column])
            return int(np.count_nonzero(closed)), -len(column.support)

        while len(chosen) < _MAX_TESTS:
            passed = {}
            for column, offer in offers.items():
                sides = [side for side in offer if self._convinces(side, column, answered, open_)]
                if sides:
                    passed[column] = sides
            if not passed:
                break
            best = max(passed, key=merit)
            texts = [side.text for side in passed[best]]
            self.accepted.update(texts)
            closed = self._closed(best, passed[best])
            chosen.append(_Test((best.name,), " and ".join(texts), closed))
            open_ &= best.observed & ~closed
            del offers[best]
        return chosen

    def disjunction(
        self, answers: FrequentAnswers, barred: set[str], answered: Mask, tests: list[_Test]
    ) -> list[_Test]:
        """The best `a or b` among the rows that `tests` leave open, if one is convincing."""
        open_ = ~np.logical_or.reduce([np.zeros_like(answered), *(test.closed for test in tests)])
        for pair, size, response in answers.empty_pairs(open_, answered, barred):
            if size < self.standard.share * np.count_nonzero(open_):
                break
            # Each half is false where its column holds the closing answer, or was skipped.
            closed = np.logical_and(*((c.values == x) | self.skipped[c.name] for c, x in pair))
            if self._is_no_chance(size, response) and not (closed & answered).any():
                text = " or ".join(_one_of(c, c.support[c.support != x]) for c, x in pair)
                names = tuple(column.name for column, _ in pair)
                return [_Test(names, f"({text})" if tests else text, closed)]
        return []

    def _is_no_chance(self, size: int, response: float) -> bool:
        evidence = -size * np.log1p(-min(response, _MAX_RESPONSE))
        return bool(response >= self.standard.response and evidence >= self.standard.evidence)

    def _closed(self, column: Column, sides: list[_Side]) -> Mask:
        closed: Mask = np.logical_or.reduce([self.skipped[column.name], *(s.closed for s in sides)])
        return closed

    def _convinces(self, side: _Side, column: Column, answered: Mask, open_: Mask) -> bool:
        size = int(np.count_nonzero(side.closed & open_))
        if size < max(self.standard.share * np.count_nonzero(open_), 1):
            return False
        others = np.flatnonzero(open_ & column.observed & ~side.closed)
        if side.edge is not None and side.text not in self.accepted and len(others) > _EDGE_ROWS:
            # Only the response right beside a threshold tells a skip from a gradual decline.
            distances = np.abs(column.values[others] - side.edge)
            others = others[distances <= np.partition(distances, _EDGE_ROWS)[_EDGE_ROWS]]
        response = float(answered[others].mean()) if len(others) else 0.0
        return response >= side.least_response and self._is_no_chance(size, response)


def _may_steer(column: Column, answered: Mask) -> bool:
    """A serial number steers nothing, nor does a column that most of those who answered lack."""
    is_serial = column.kind is Kind.COUNT and len(column.support) == len(answered)
    return not is_serial and bool(column.observed[answered].mean() > 0.5)


def _widest_tests(column: Column, answered: Mask) -> list[_Side]:
    """The tests on a column that close as many rows as they can without closing an answer."""
    name = quote(column.name)
    seen = column.values[answered & column.observed]
    low = seen.min()
    high = seen.max()
    if _is_ordered(column) and low < high:
        below = column.observed & (column.values < low)
        above = column.observed & (column.values > high)
        if _has_steps(column):
            lower = _Side(f"{name} >= {_spelled(column, low)!r}", below, low)
            return [lower, _Side(f"{name} <= {_spelled(column, high)!r}", above, high)]
        sides = [_round_cut(column, low, below), _round_cut(column, high, above)]
        zeros = column.observed & (column.values <= 0)
        if low > 0 and zeros.sum() > below.sum() / 2:
            sides[0] = _Side(f"{name} > 0", zeros, low)  # the few small amounts are empty by chance
        return [side for side in sides if side is not None]
    open_ = np.unique(seen)
    return [_Side(_one_of(column, open_), column.observed & ~np.isin(column.values, open_))]


def _has_steps(column: Column) -> bool:
    """Any of its values may be a threshold, as with an age in years, a wave or a day."""
    if column.kind not in (Kind.COUNT, Kind.CONTINUOUS):
        return True
    distinct = len(column.support)
    if column.kind is Kind.CONTINUOUS and distinct > _MAX_LEVELS:
        return False
    return distinct <= min(_MAX_GROUPS, np.count_nonzero(column.observed) / _ROWS_PER_STEP)


def _round_cut(column: Column, edge: float, closed: Mask) -> _Side | None:
    """A cut of a measured amount at a round number. No questionnaire cuts at 115.58.

    `edge` is the last value with an answer, and the `closed` rows lie beyond it.
    """
    if not closed.any():
        return None
    beyond = column.values[closed]
    opens_above = beyond[0] < edge
    magnitude = np.floor(np.log10(max(abs(edge), 1e-9)))
    for unit in 10.0 ** np.array([magnitude, magnitude - 1]):  # one significant digit, then two
        steps = np.floor(edge / unit) if opens_above else np.ceil(edge / unit)
        cut = float(f"{steps * unit:.3g}")
        # Every edge has round numbers around it. One so near that no chance explains it is a cut.
        if abs(edge - cut) > unit / 10:
            continue
        if opens_above:
            op = ">=" if cut == edge or cut not in beyond else ">"
        else:
            op = "<=" if cut == edge else "<"
        holds = _COMPARE[op](column.values, cut)
        text = f"{quote(column.name)} {op} {_spelled(column, cut)!r}"
        return _Side(text, closed & ~holds, edge, _SHARP)
    return None


def _one_of(column: Column, values: Floats) -> str:
    """The shortest test that a column holds one of these values."""
    name = quote(column.name)
    others = np.setdiff1d(column.support, values)
    if len(values) == 1:
        return f"{name} == {_spelled(column, values[0])!r}"
    if len(others) == 1:
        return f"{name} != {_spelled(column, others[0])!r}"
    return f"{name} in {[_spelled(column, value) for value in values]!r}"


def _is_ordered(column: Column) -> bool:
    return column.kind not in (Kind.NOMINAL, Kind.BINARY)


def _spelled(column: Column, value: float) -> Label:
    if column.kind.has_levels:
        level = column.levels[int(value)]
        text = column.labels.get(level, level)
        return text if literal(text, column) == value else level  # two codes may share a label
    if column.kind is Kind.DATE:
        return str(np.datetime_as_string(np.datetime64(round(value * 1e6), "us"), unit="auto"))
    return int(value) if value.is_integer() else float(value)
