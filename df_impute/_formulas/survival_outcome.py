"""A time and an event, as in `Surv(months, died)` or `survival=("months", "died")`."""

import ast
import re
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._arrays.columns import ArrayTable, Kind, Label
from df_impute._formulas.factors import Amounts, Categories, Factor, as_categories, factor_of
from df_impute.errors import DataError, SchemaError, few

_MOST_CAUSES = 20  # a column with more values is no status
# Words by which a label says that nothing happened. They outrank the others, as in "not dead".
_CENSORING_WORDS = {"no", "not", "none", "false", "free", "alive", "living", "survived", "censored"}
_EVENT_WORDS = {"yes", "true", "event", "dead", "died", "death", "deceased", "failed", "failure"}


class FollowUp(NamedTuple):
    """What became of each row.

    Attributes
    ----------
    time : (rows,) when follow-up ended. NaN if that is not known.
    event : (rows,) 1 if it ended in the event, 0 if it was censored. NaN if that is not known.
    level : the value that marks the event.
    doubt : a warning for the caller to give, if only a convention says which value is the event.
    """

    time: Floats
    event: Floats
    level: Label
    doubt: str | None


@dataclass(frozen=True, eq=False)
class SurvivalOutcome:
    """The two parts of a right-censored outcome. Each is a column or an expression."""

    time: Factor
    event: Factor

    @classmethod
    def of_columns(cls, time: str, event: str) -> Self:
        return cls(Factor(time, lookup=True), Factor(event, lookup=True))

    @classmethod
    def of_call(cls, call: ast.Call) -> Self:
        """From the syntax tree of ``Surv(time, event)``."""
        parts = dict(zip(("time", "event"), call.args, strict=False))
        parts |= {str(keyword.arg): keyword.value for keyword in call.keywords}
        if len(call.args) + len(call.keywords) != 2 or set(parts) != {"time", "event"}:
            raise SchemaError(
                "Surv() takes a time and an event, as in Surv(months, died) or Surv(months, "
                "status == 2). Delayed entry and interval censoring are not supported."
            )
        outcome = cls(factor_of(parts["time"]), factor_of(parts["event"]))
        if not (outcome.time.names and outcome.event.names):
            raise SchemaError("The time and the event of Surv() must each mention a column.")
        return outcome

    @property
    def names(self) -> list[str]:
        """The columns that it reads."""
        return list(dict.fromkeys([*self.time.names, *self.event.names]))

    @property
    def text(self) -> str:
        return f"Surv({self.time.text}, {self.event.text})"

    def read(self, table: ArrayTable, rows: Ints | None = None) -> FollowUp:
        """Read and check some rows, in ascending order, or else all. Cells may be empty.

        Which value is the event is decided on the whole table, so that it is the same for any rows.
        """
        everyone = np.arange(len(table[self.names[0]].values))
        rows = everyone if rows is None else rows

        time = np.full(len(everyone), np.nan)
        timed = _answering(self.time, table, rows)
        time[timed] = self._times(table, timed)

        event = np.full(len(everyone), np.nan)
        known = _answering(self.event, table, everyone)
        status = as_categories(self.event.evaluate(table, known))
        level, doubt = self._event_level(status, table)
        event[known] = np.array([each == level for each in status.levels], bool)[status.codes]
        return FollowUp(time[rows], event[rows], level, doubt)

    def _times(self, table: ArrayTable, rows: Ints) -> Floats:
        name = self.time.text
        value = self.time.evaluate(table, rows)
        if self.time.lookup and table[name].kind is Kind.DATE:
            raise DataError(
                f"The time {name!r} holds dates or durations. Give the length of follow-up as a "
                "number, such as days since entry."
            )
        if isinstance(value, Amounts) and value.values.shape[1] == 1:
            time = value.values[:, 0]
        elif isinstance(value, Categories) and _are_numbers(value.levels):
            time = np.array(value.levels, dtype=float)[value.codes]
        else:
            raise DataError(
                f"The time {name!r} must hold one number a row. The time comes first, and the "
                "event second."
            )
        if (time < 0).any():
            raise DataError(
                f"The time {name!r} is negative in rows {few(rows[time < 0])}. Declare "
                "missing_codes= for such values, or correct them."
            )
        return time

    def _event_level(self, status: Categories, table: ArrayTable) -> tuple[Label, str | None]:
        """The value that marks the event, and any doubt about it."""
        name = self.event.text
        levels = list(status.levels)
        if len(levels) > 2:  # unused levels do no harm
            levels = [levels[code] for code in np.unique(status.codes)]
        labels = table[name].labels if self.event.lookup else {}
        worded = _event_by_words({level: str(labels.get(level, level)) for level in levels})

        if set(levels) <= {0, 1}:
            if worded != 0:
                return 1, None
        elif worded is not None:
            return worded, None
        elif set(levels) == {1, 2}:
            doubt = (
                f"{name!r} holds 1 and 2, and 2 was taken for the event, as R does. If 1 is the "
                f"event, the results are wrong. {self._remedy(2)}"
            )
            return 2, doubt
        if len(levels) > _MOST_CAUSES:
            raise DataError(
                f"The event {name!r} has {len(levels):,} different values, and should be true or "
                "false. The time comes first, and the event second."
            )
        shown = [f"{level} {labels[level]}" if level in labels else level for level in levels]
        raise DataError(
            f"Cannot tell which value of {name!r} is the event: it holds {few(shown)}. "
            + self._remedy(levels[-1] if worded is None else worded)
        )

    def _remedy(self, level: Label) -> str:
        name = self.event.text
        quoted = f"`{name}`" if self.event.lookup and not name.isidentifier() else name
        test = f"{quoted} == {level!r}"
        return (
            f"Say which, as in Surv({self.time.text}, {test}), or declare "
            f"derived={{'event': {test!r}}} with survival=({self.time.text!r}, 'event')."
        )


def _answering(factor: Factor, table: ArrayTable, rows: Ints) -> Ints:
    empty = np.any([np.isnan(table[name].values[rows]) for name in factor.names], axis=0)
    return np.asarray(rows[~empty])


def _are_numbers(levels: tuple[Label, ...]) -> bool:
    return not any(isinstance(level, str) for level in levels)


def _event_by_words(labels: dict[Label, str]) -> Label | None:
    """Of two levels, the one that their labels show to be the event, if they do."""
    if len(labels) != 2:
        return None
    words = {level: set(re.findall("[a-z]+", text.casefold())) for level, text in labels.items()}
    events = [level for level in labels if not words[level] & _CENSORING_WORDS]
    if len(events) == 2:
        events = [level for level in labels if words[level] & _EVENT_WORDS]
    return events[0] if len(events) == 1 else None
