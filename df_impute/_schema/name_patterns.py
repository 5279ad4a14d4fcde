"""Patterns for column names, such as ``BRRWT*``. `*` stands for any text and `?` for one letter.

A schema may hold patterns until it meets a frame. From then on it holds that frame's names.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from df_impute._schema.compound_declarations import Flags, Replicates, is_pattern
from df_impute._schema.declarations import Declarations
from df_impute._schema.expressions import parse
from df_impute._schema.keywords import ALL_COLUMNS, CODE_KEYWORDS, KINDS
from df_impute.errors import SchemaError, few, suggestion

# Gives the columns whose answers are all among these levels.
ColumnsWithLevels = Callable[[Sequence[Any]], list[str]]

_LISTS = ("ids", "nominal")
# Each entry has a role of its own, such as a stage of sampling, and so names one column.
_ROLES = ("strata", "psu", "fpc", "panel", "survival")


def matching_names(given: Iterable[str], present: Iterable[str]) -> list[str]:
    """The names, with each pattern replaced by its columns in the frame's order.

    A column that is really called "why?" is taken by that name. Other names are not checked.
    """
    given = list(dict.fromkeys(given))
    if not any(map(is_pattern, given)):
        return given
    columns = dict.fromkeys(present)
    found: list[str] = []
    for name in given:
        if name in columns or not is_pattern(name):
            found.append(name)
            continue
        matches = list(filter(_compiled(name).fullmatch, columns))
        if not matches:
            stem = name.strip("*?")
            raise SchemaError(f"No column matches {name!r}. {suggestion(stem, columns)}")
        found += matches
    return list(dict.fromkeys(found))


def by_matching_name(entries: Mapping[str, Any], present: Sequence[str]) -> dict[str, Any]:
    """A dict by column or pattern, as a dict by column. A column's own entry comes first."""
    columns = set(present)
    result = {}
    for key, entry in entries.items():
        if key in columns or not is_pattern(key):
            result[key] = entry
        else:
            names = matching_names([key], present)
            result |= {name: entry for name in names if name not in entries}
    return result


def open_patterns(schema: Declarations, present: Iterable[str] = ()) -> list[str]:
    """The patterns that still wait for a frame."""
    names = [*schema.mentioned, *schema.variable_labels]
    if any(ALL_COLUMNS in getattr(schema, key) for key in _by_column(schema)):
        names.append(ALL_COLUMNS)
    if ALL_COLUMNS in (*schema.ids, *schema.nominal, *schema.companions):
        names.append(ALL_COLUMNS)
    known = set(present)
    return [name for name in names if is_pattern(name) and name not in known]


def spelled_out(
    schema: Declarations, present: Sequence[str], with_levels: ColumnsWithLevels
) -> Declarations:
    """The schema for a frame with the columns `present`."""
    if not open_patterns(schema, present):
        return schema
    expansion = _Expansion(schema, present, with_levels)
    declared = {}
    for keyword, value in schema.declared().items():
        try:
            declared[keyword] = expansion.of(keyword, value)
        except SchemaError as error:
            raise SchemaError(f"In {keyword}=: {error}") from None
    return Declarations(**declared)


def _by_column(schema: Declarations) -> list[str]:
    """The keywords with an entry for each column. Among codes "*" has a meaning of its own."""
    declared = schema.declared()
    return [x for x in declared if isinstance(declared[x], Mapping) and x not in CODE_KEYWORDS]


def _compiled(pattern: str) -> re.Pattern[str]:
    wildcards = {"*": "(.*)", "?": "(.)"}
    pattern = re.sub(r"\*+", "*", pattern)
    return re.compile("".join(wildcards.get(x) or re.escape(x) for x in pattern), re.DOTALL)


class _Expansion:
    def __init__(
        self, schema: Declarations, present: Sequence[str], with_levels: ColumnsWithLevels
    ) -> None:
        self.schema = schema
        self.with_levels = with_levels
        computed = [name for name in schema.derived if not is_pattern(name)]
        self.columns = dict.fromkeys([*present, *computed])

    def of(self, keyword: str, value: Any) -> Any:
        if keyword in _LISTS:
            return list(self._entries(keyword, dict.fromkeys(value)))
        if keyword in _ROLES:
            return [self._single(name) for name in value]
        if isinstance(value, Mapping):
            return self._entries(keyword, value)
        if isinstance(value, Replicates):
            return self._replicates(value)
        if isinstance(value, Flags):
            return self._flags(value)
        return self._single(value) if keyword in ("weights", "group") else value

    def _is_open(self, name: str) -> bool:
        return is_pattern(name) and name not in self.columns

    def _single(self, name: str) -> str:
        matches = matching_names([name], self.columns)
        if len(matches) > 1:
            raise SchemaError(f"{name!r} matches {few(matches)}. Name one column.")
        return matches[0]

    def _entries(self, keyword: str, entries: Mapping[str, Any]) -> dict[str, Any]:
        """A column's own entry comes before a pattern's, except that codes add up."""
        rivals = KINDS if keyword in KINDS else (keyword,)
        named = {name for rival in rivals for name in getattr(self.schema, rival)}
        result: dict[str, Any] = {}
        for key, entry in entries.items():
            if keyword in CODE_KEYWORDS:
                names = [key] if key == ALL_COLUMNS else matching_names([key], self.columns)
                result |= {name: (*result.get(name, ()), *entry) for name in names}
            elif self._is_open(key):
                names = [name for name in self._matches(keyword, key, entry) if name not in named]
                result |= dict.fromkeys(names, entry)
            else:
                result[key] = entry
        return result

    def _matches(self, keyword: str, pattern: str, entry: Any) -> list[str]:
        if keyword == "variable_labels" and not any(
            map(_compiled(pattern).fullmatch, self.columns)
        ):
            return []  # a label asks nothing of the frame
        if keyword == "ordinal" and entry and set(pattern) == {ALL_COLUMNS}:
            return self.with_levels(entry)
        names = matching_names([pattern], self.columns)
        if keyword in ("filters", "derived"):
            # A module's filter question usually shares the module's prefix.
            return [name for name in names if name not in parse(entry).names]
        return names

    def _replicates(self, replicates: Replicates) -> Replicates:
        """A pattern leaves out the main weight, so that PWGTP* means PWGTP1 to PWGTP80."""
        main = self.schema.weights and self._single(self.schema.weights)
        others = [name for name in self.columns if name != main]
        return replace(replicates, columns=matching_names(replicates.columns, others))

    def _flags(self, flags: Flags) -> Flags:
        """What the wildcards match in a column's name goes into its flag's, as in {"*": "*_"}."""
        pairs = {}
        for key, flag in flags.columns.items():
            if not self._is_open(key):
                pairs[key] = flag
                continue
            found = {}
            for match in filter(None, map(_compiled(key).fullmatch, self.columns)):
                own_flag = _filled_in(flag, match.groups())
                if own_flag in self.columns and own_flag != match[0]:
                    found[match[0]] = own_flag
            if not found:
                raise SchemaError(f"No column that matches {key!r} has a flag like {flag!r}.")
            pairs = found | pairs
        return replace(flags, columns=pairs)


def _filled_in(pattern: str, parts: Sequence[str]) -> str:
    remaining = iter(parts)
    return re.sub(r"\*+|\?", lambda _: next(remaining, ""), pattern)
