"""What a frame must satisfy under a schema, as one list for pandera and for blanking."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._frames.encoding import Reading
from df_impute._schema.declarations import Declarations
from df_impute._schema.edit_rules import Rule, edit_rules
from df_impute._schema.expressions import parse
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import NO, YES, truth


@dataclass(frozen=True)
class Check:
    """`failing` marks the rows that break a rule; blanking `suspects` there mends them.

    A check that `stands_alone` needs only its one column. The others need the frame.
    """

    description: str
    columns: tuple[str, ...]
    suspects: tuple[str, ...]
    failing: Callable[[Reading, Questionnaire], Mask]
    hint: str = ""
    stands_alone: bool = False


def checks(schema: Declarations, completed: bool = False) -> Iterator[Check]:
    """Checks on single cells first, then filters from the top down, then edit rules."""
    for name in [*(n for n, levels in schema.ordinal.items() if levels), *schema.numeric]:
        what = "is not a number" if name in schema.numeric else "is none of its declared levels"
        alone = _is_self_contained(name, schema)
        yield Check(f"{name!r} {what}", (name,), (), partial(_unknown, name), stands_alone=alone)
    for name, brackets in schema.brackets.items():
        if brackets.column:
            description = f"{brackets.column!r} is none of the brackets of {name!r}"
            yield Check(
                description, (brackets.column, name), (), partial(_unknown, brackets.column)
            )
        description = f"{name!r} is outside its bracket"
        yield Check(description, (name, *brackets.columns), (name,), partial(_outside, name))
    for name in schema.order:
        text = schema.filters.get(name)
        if text:
            columns = (name, *parse(text).names)
            description = f"{name!r} is answered although its filter ({text}) is closed"
            yield Check(description, columns, (name,), partial(_answered_unasked, name))
            if completed and not _has_own_skips(name, schema):
                description = f"{name!r} is empty although its filter ({text}) is open"
                yield Check(description, columns, (), partial(_empty, name))
        text = schema.derived.get(name)
        if text:
            columns = (name, *parse(text).names)
            description = f"{name!r} differs from {text}"
            hint = f"If only by rounding, drop {name!r} from the frame, and it is computed anew."
            yield Check(description, columns, (name,), partial(_differs, name), hint)
    for rule in edit_rules(schema):
        columns = rule.condition.names
        alone = rule.stands_alone and _is_self_contained(columns[0], schema)
        failing = partial(_broken, rule)
        yield Check(rule.description, columns, rule.suspects, failing, stands_alone=alone)


def _is_self_contained(name: str, schema: Declarations) -> bool:
    """No other column computes this one's values, or marks some of them as no answer."""
    return name not in schema.derived and not _is_flagged(name, schema)


def _is_flagged(name: str, schema: Declarations) -> bool:
    return schema.flags is not None and name in schema.flags.columns


def _has_own_skips(name: str, schema: Declarations) -> bool:
    """A skip code closes a question by itself, and a completed frame no longer shows it."""
    return _is_flagged(name, schema) or name in schema.skip_codes or "*" in schema.skip_codes


def _unknown(name: str, reading: Reading, _: Questionnaire) -> Mask:
    return reading.unknown.get(name, np.zeros(reading.length, dtype=bool))


def _outside(name: str, _: Reading, questionnaire: Questionnaire) -> Mask:
    column = questionnaire.table[name]
    assert column.low is not None and column.high is not None  # noqa: PT018
    return (
        (column.values < column.low) | (column.values >= column.high) | (column.low > column.high)
    )


def _answered_unasked(name: str, _: Reading, questionnaire: Questionnaire) -> Mask:
    recorded = questionnaire.table[name]
    known = questionnaire.known
    closed = truth(questionnaire.filters[name], known) == NO
    holds_skip_value = recorded.values == known[name].values
    failing: Mask = closed & recorded.answered & ~holds_skip_value
    return failing


def _empty(name: str, _: Reading, questionnaire: Questionnaire) -> Mask:
    asked = questionnaire.known[name].asked == YES
    failing: Mask = asked & np.isnan(questionnaire.table[name].values)
    return failing


def _differs(name: str, _: Reading, questionnaire: Questionnaire) -> Mask:
    recorded = questionnaire.table[name]
    known = questionnaire.known
    holds_skip_value = (known[name].asked == NO) & (recorded.values == known[name].values)
    failing: Mask = recorded.observed & ~holds_skip_value & questionnaire.mismatch(name, known)
    return failing


def _broken(rule: Rule, _: Reading, questionnaire: Questionnaire) -> Mask:
    failing: Mask = truth(questionnaire.bound(rule), questionnaire.known) == NO
    return failing
