"""Write declarations that a user can paste from a message."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from df_impute._arrays.columns import Label
from df_impute._schema.keywords import ALL_COLUMNS

SHOWN = 5  # columns that a message spells out


def declaration(lines: Sequence[str]) -> str:
    return "".join([".mi.declare(\n", *(f"    {line}\n" for line in lines), ")"])


def shared(entries: Mapping[str, Any]) -> dict[Any, Any]:
    """Columns with the same entry share it, under a tuple of their names."""
    columns = defaultdict(list)
    for name, entry in entries.items():
        columns[repr(entry)].append(name)
    return {x[0] if len(x) == 1 else tuple(x): entries[x[0]] for x in columns.values()}


def code_lines(
    missing: Mapping[str, Sequence[Label]], skipped: Mapping[str, Sequence[Label]]
) -> list[str]:
    return [
        f"{keyword}={_grouped(codes)},"
        for keyword, codes in (("missing_codes", missing), ("skip_codes", skipped))
        if any(codes.values())
    ]


def _grouped(codes: Mapping[str, Sequence[Label]]) -> dict[Any, Any]:
    """Words that recur are given for all columns."""
    uses = Counter(code for found in codes.values() for code in found if isinstance(code, str))
    common: list[Label] = []
    if max(uses.values(), default=0) > SHOWN:
        # A short one such as "DK" may be an answer elsewhere.
        common = [word for word in uses if len(word) > 2]
    own = {name: [code for code in found if code not in common] for name, found in codes.items()}
    for_all = {ALL_COLUMNS: common} if common else {}
    return {**for_all, **shared({name: found for name, found in own.items() if found})}


def first_of(problems: Sequence[str]) -> list[str]:
    """One line for each of the first few columns, and one that counts the rest."""
    lines = list(problems[:SHOWN])
    if len(problems) > SHOWN:
        lines.append(f"The same goes for {len(problems) - SHOWN:,} more.")
    return lines
