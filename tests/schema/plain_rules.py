"""The questionnaire's rules, one row at a time in plain Python. It shares no code with ours."""

import math
from collections.abc import Mapping
from functools import cache

import pandas as pd


class Skipped:
    """Fails every test, and spreads through arithmetic."""

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = lambda self, other: False
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = lambda self, other: self
    __truediv__ = __rtruediv__ = __pow__ = __add__
    __hash__ = None


SKIPPED = Skipped()
FUNCTIONS = {
    "skipped": lambda x: x is SKIPPED,
    "total": lambda *xs: sum(x for x in xs if x is not SKIPPED),
    "max": lambda *xs: SKIPPED if any(x is SKIPPED for x in xs) else max(xs),
}


class Rating(str):
    def __new__(cls, label, levels):
        self = super().__new__(cls, label)
        self.levels = levels
        return self

    def __lt__(self, other):
        return self.levels.index(self) < self.levels.index(other)

    def __ge__(self, other):
        return not self < other


@cache
def _compiled(text):
    return compile(text, "<rule>", "eval")


def holds(text, row):
    return eval(_compiled(text), dict(FUNCTIONS), row)


def names_in(text):
    return set(_compiled(text).co_names) - set(FUNCTIONS)


def records(frame):
    frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
    rows = frame.astype(object).to_dict("records")
    return [{name: None if pd.isna(x) else x for name, x in row.items()} for row in rows]


def violations(schema, before, after, names):
    """What is wrong with the columns `names` of a completed frame. Parents must come first.

    With None for `before`, the original answers are not compared.
    """
    rows = records(after)
    answers = [dict.fromkeys(rows[0])] * len(rows) if before is None else records(before)
    found = []
    for number, (given, filled) in enumerate(zip(answers, rows, strict=True)):
        found += [
            f"row {number}: {x}: {given} -> {filled}" for x in _row(schema, given, filled, names)
        ]
    return found


def _row(schema, given, filled, names):
    tested, amounts = {}, {}  # a skip value counts in formulas, but fails tests
    for name in names:
        value, answer = filled[name], given.get(name)
        asked = name not in schema.filters or holds(schema.filters[name], tested)
        if name in schema.derived:
            expected = holds(schema.derived[name], amounts)
            asked = asked and expected is not SKIPPED
            if asked and value is not None and not math.isclose(value, expected, abs_tol=1e-9):
                yield f"{name} is not {expected}"
        if not asked:
            if value != _skip_value(schema.skip_values.get(name), tested):
                yield f"{name} is filled under a closed filter"
            if _is_answer(schema, name, answer) or _range(schema, name, given):
                yield f"{name} was answered, but its filter is closed"
            tested[name], amounts[name] = SKIPPED, SKIPPED if value is None else value
            continue
        if value is None:
            yield f"{name} is empty"
            return
        levels = schema.ordinal.get(name)
        tested[name] = amounts[name] = Rating(value, levels) if levels else value
        yield from _cell(schema, name, given, value)
    yield from _edits(schema, tested)


def _skip_value(declared, row):
    if not isinstance(declared, Mapping):
        return declared
    return next((value for reason, value in declared.items() if holds(reason, row)), None)


def _is_answer(schema, name, answer):
    codes = (*schema.missing_codes.get(name, ()), *schema.skip_codes.get(name, ()))
    return answer is not None and answer not in codes


def _range(schema, name, given):
    if brackets := schema.brackets.get(name):
        if brackets.column:
            return brackets.ranges.get(given[brackets.column])
        ends = given[brackets.lower], given[brackets.upper]
        return None if ends == (None, None) else ends
    return None


def _cell(schema, name, given, value):
    answer, top = given.get(name), schema.censored.get(name, (None, None))[1]
    if spanned := schema.coarse.get(name, {}).get(answer):
        if value not in spanned:
            yield f"{name} is outside its coarse answer"
    elif top is not None and answer == top:
        if value < top:
            yield f"{name} is below its top code"
    elif _is_answer(schema, name, answer) and value != answer:
        yield f"{name} was changed"
    if not _is_answer(schema, name, value):
        yield f"{name} still holds a code"
    low, high = _range(schema, name, given) or (None, None)
    if (low is not None and value < low) or (high is not None and value >= high):
        yield f"{name} is outside its bracket"


def _edits(schema, row):
    for name in row:
        if row[name] is SKIPPED:
            continue
        low, high = (
            row.get(x) if isinstance(x, str) else x for x in schema.bounds.get(name, [None] * 2)
        )
        if (low is not None and row[name] < low) or (high is not None and row[name] > high):
            yield f"{name} is out of bounds"
        for condition, allowed in schema.narrow.get(name, {}).items():
            if isinstance(allowed, Mapping):
                inside = allowed["low"] <= row[name] <= allowed["high"]
            else:
                inside = row[name] in allowed
            if holds(condition, row) and not inside:
                yield f"{name} is not narrowed"
    for rule in schema.rules:
        if all(row.get(n, SKIPPED) is not SKIPPED for n in names_in(rule)) and not holds(rule, row):
            yield f"{rule} is broken"
