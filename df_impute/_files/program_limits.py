"""What Stata and SPSS accept as names and labels."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from itertools import count

from df_impute._files.release_columns import ReleaseColumn
from df_impute.errors import DataError, few


@dataclass(frozen=True)
class Limits:
    """Lengths are counted by `length`: Stata counts characters, and SPSS bytes."""

    program: str
    length: Callable[[str], int]
    unit: str
    name_rule: str
    name_pattern: re.Pattern[str]
    reserved: re.Pattern[str]
    ignores_case: bool
    longest_name: int
    longest_title: int
    longest_label: int

    def check_names(self, names: Collection[str]) -> None:
        problems = {
            f"a name {self.name_rule}": [x for x in names if not self.name_pattern.fullmatch(x)],
            f"a name has at most {self.longest_name} {self.unit}": [
                name for name in names if self.length(name) > self.longest_name
            ],
            "the program keeps that word for itself": list(filter(self.reserved.fullmatch, names)),
            "another column has that name, or the layout needs it": self._repeated(names),
        }
        lines = [f"- {few(bad, 8)}: {rule}." for rule, bad in problems.items() if bad]
        if lines:
            remedy = 'Give them other names, as in write(path, rename={"old": "new"}).'
            raise DataError("\n".join([f"{self.program} cannot hold these names:", *lines, remedy]))

    def free_name(self, stem: str, suffix: str, taken: Iterable[str]) -> str:
        """A name for a column that we add."""
        used = set(map(self._key, taken))
        for number in count(1):
            ending = suffix if number == 1 else f"{suffix}{number}"
            name = self.cut(stem, self.longest_name - len(ending)) + ending
            if self._key(name) not in used:
                break
        return name

    def fit_labels(self, column: ReleaseColumn, shorten: bool) -> None:
        """Cut the column's labels to length, or refuse those that are too long."""

        def fitted(text: str, limit: int, what: str) -> str:
            if "\0" in text:
                raise DataError(f"The {what} of {column.name!r} holds a NUL character. Remove it.")
            if self.length(text) > limit and not shorten:
                raise DataError(
                    f"{self.program} holds a {what} of at most {limit:,} {self.unit}, and "
                    f"{column.name!r} has one of {self.length(text):,}: {text[:40]!r}... Declare "
                    "a shorter one, or pass shorten_labels=True to cut all such labels."
                )
            return self.cut(text, limit)

        column.title = fitted(column.title, self.longest_title, "variable label")
        limit = self.longest_label
        column.labels = {x: fitted(text, limit, "value label") for x, text in column.labels.items()}
        column.codes = [
            code._replace(label=fitted(code.label, limit, "value label")) for code in column.codes
        ]

    def cut(self, text: str, limit: int) -> str:
        text = text[:limit]
        while self.length(text) > limit:
            text = text[:-1]
        return text

    def _key(self, name: str) -> str:
        return name.casefold() if self.ignores_case else name

    def _repeated(self, names: Collection[str]) -> list[str]:
        counts = Counter(map(self._key, names))
        return list(dict.fromkeys(name for name in names if counts[self._key(name)] > 1))


STATA = Limits(
    program="Stata",
    length=len,
    unit="characters",
    name_rule="holds only letters, digits and _, and starts with no digit",
    name_pattern=re.compile(r"[^\W\d]\w*"),
    reserved=re.compile(
        r"_(all|b|coef|cons|n|N|pi|pred|r_\w+|rc|se|skip|weight|mi_\w*)"
        r"|byte|double|float|if|in|int|long|str\d+|strL|using|with"
    ),
    ignores_case=False,
    longest_name=32,
    longest_title=80,
    longest_label=32_000,
)
SPSS = Limits(
    program="SPSS",
    length=lambda text: len(text.encode()),
    unit="bytes",
    name_rule="starts with a letter, holds only letters, digits and _ . @ # $, and ends in no dot",
    name_pattern=re.compile(r"[^\W\d_][\w.@#$]*(?<!\.)"),
    reserved=re.compile(r"ALL|AND|BY|EQ|GE|GT|LE|LT|NE|NOT|OR|TO|WITH", re.IGNORECASE),
    ignores_case=True,
    longest_name=64,
    longest_title=255,
    longest_label=120,
)
