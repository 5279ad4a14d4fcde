"""Add later declarations to earlier ones. Both come as the keywords of a schema."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from df_impute._arrays.columns import Label, label_key
from df_impute._schema.keywords import ALL_COLUMNS, CODE_KEYWORDS, KINDS, Code

_TAG = re.compile(r"\.?([a-z_])", re.IGNORECASE)


def merged(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    """A column's new entry or kind replaces the old one, but codes add up."""
    result = _without_stale_kinds(earlier, later)
    for keyword, new in later.items():
        old = result.get(keyword)
        if keyword not in CODE_KEYWORDS:
            result[keyword] = _joined(keyword, old, new) if old else new
    _merge_codes(result, earlier.get("file_codes", {}), later)
    return result


def tag_letter(code: object) -> str | None:
    """The letter of a tagged missing value. Stata writes .a, SAS .A and pyreadstat a or A."""
    match = _TAG.fullmatch(code) if isinstance(code, str) else None
    return match[1].lower() if match else None


def _without_stale_kinds(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> dict[str, Any]:
    result = dict(earlier)
    for kind in result.keys() & KINDS:
        retyped = {name for other in KINDS if other != kind for name in later.get(other, ())}
        kept = [name for name in earlier[kind] if name not in retyped]
        result[kind] = kept if kind == "nominal" else {name: earlier[kind][name] for name in kept}
    return result


def _joined(keyword: str, old: Any, new: Any) -> Any:
    if isinstance(new, Mapping):
        return {**old, **new}
    if keyword in ("ids", "nominal", "rules"):
        return (*old, *new)
    if keyword == "flags" and replace(old, columns=new.columns) == new:
        return replace(new, columns={**old.columns, **new.columns})
    return new


def _merge_codes(
    result: dict[str, Any], from_file: Mapping[str, Mapping[Label, str]], later: Mapping[str, Any]
) -> None:
    """Change the codes in `result`. The later word on a code's meaning stands."""
    codes = {keyword: dict(result.get(keyword, {})) for keyword in CODE_KEYWORDS}
    file_codes = dict(result.get("file_codes", {}))
    labels = dict(result.get("labels", {}))

    def withdraw(name: str, stale: list[Any]) -> None:
        for by_column in codes.values():
            kept = [code for code in by_column.pop(name, ()) if code not in stale]
            if kept:
                by_column[name] = kept

    for name, own in from_file.items():
        if name in later.get("file_codes", ()):
            continue
        for code, label in own.items():
            keyword = _overriding(name, code, label, later)
            if keyword is None:
                continue
            # The reading is now the user's, and the label an ordinary one.
            spellings = [
                x for x in (code, label) if any(x in c.get(name, ()) for c in codes.values())
            ]
            withdraw(name, spellings)
            if keyword in CODE_KEYWORDS:
                codes[keyword][name] = [*codes[keyword].get(name, ()), *spellings]
            file_codes[name] = {x: text for x, text in file_codes[name].items() if x != code}
            if label:
                labels[name] = {code: label, **labels.get(name, {})}

    for keyword, other in (CODE_KEYWORDS, CODE_KEYWORDS[::-1]):
        for name, new in later.get(keyword, {}).items():
            kept = [code for code in codes[other].get(name, ()) if code not in new]
            if name in codes[other]:
                codes[other][name] = kept
            if name in codes[other] and not kept:
                del codes[other][name]
            codes[keyword][name] = [*codes[keyword].get(name, ()), *new]

    result |= codes
    result["labels"] = labels
    result["file_codes"] = {name: own for name, own in file_codes.items() if own}


def _overriding(name: str, code: Label, label: str, later: Mapping[str, Any]) -> str | None:
    """The later keyword that gives one of a file's codes a meaning, by its value or its label."""
    for key in (name, ALL_COLUMNS):
        for keyword in CODE_KEYWORDS:
            if any(_names(given, code, label) for given in later.get(keyword, {}).get(key, ())):
                return keyword
    # Whoever lists a code among the levels says that it is an answer.
    for keyword in ("levels", "ordinal"):
        if any(_names(given, code, label) for given in later.get(keyword, {}).get(name, ())):
            return keyword
    return None


def _names(given: Code, code: Label, label: str) -> bool:
    if isinstance(given, tuple):
        low, high = given
        if isinstance(code, str):
            return False
        return bool((low is None or low <= code) and (high is None or code <= high))
    if tag_letter(given) and tag_letter(given) == tag_letter(code):
        return True
    return label_key(given) == label_key(code) or (
        bool(label) and label_key(given) == label_key(label)
    )
