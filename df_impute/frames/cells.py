"""Read one stored column: find its codes, settle its kind, and number its levels."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from df_impute.arrays import Floats, Mask
from df_impute.errors import DataError, few
from df_impute.frames.libraries import Labels, Numbers
from df_impute.schema.declarations import ALL_COLUMNS, Code, Declarations
from df_impute.table import Column, Kind, Label, label_key

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
# Fewer distinct numbers than this, written as text, are more likely codes than amounts.
MANY_NUMBERS = 20


def as_number(label: object) -> float | None:
    if isinstance(label, int | float):
        return float(label)
    return float(str(label)) if _NUMBER.fullmatch(str(label)) else None


def matching(stored: Numbers | Labels, codes: Sequence[Code]) -> Mask:
    """The cells that hold one of these labels or numbers, or lie in one of these ranges."""
    if not codes:
        return np.broadcast_to(False, len(stored[0]))
    if isinstance(stored, Labels):
        keys = {label_key(code) for code in codes if not isinstance(code, tuple)}
        numbers = np.array([as_number(label) for label in stored.labels], dtype=np.float64)
        hits = matching(Numbers(numbers), [c for c in codes if not isinstance(c, str)])
        hits = hits | np.array([label_key(label) in keys for label in stored.labels], dtype=bool)
        return np.append(hits, False)[stored.codes]
    found = np.zeros(len(stored.values), dtype=bool)
    for code in codes:
        if isinstance(code, tuple):
            low = -np.inf if code[0] is None else code[0]
            high = np.inf if code[1] is None else code[1]
            found |= (stored.values >= low) & (stored.values <= high)
        elif (number := as_number(code)) is not None:
            found |= (stored.values == number) | (stored.values == np.float32(number))
    return found


def coded(stored: Numbers | Labels, schema: Declarations, name: str) -> tuple[Mask, Mask]:
    """The cells with a missing code, and those with a skip code."""

    def under(key: str) -> tuple[Mask, Mask]:
        missing, skipped = schema.missing_codes.get(key, ()), schema.skip_codes.get(key, ())
        return matching(stored, missing), matching(stored, skipped)

    missing, skipped = under(name)
    # Stratum 99 or person 999 is no refusal.
    if name in schema.design_columns or name in schema.ids:
        return missing, skipped
    if ALL_COLUMNS not in schema.missing_codes and ALL_COLUMNS not in schema.skip_codes:
        return missing, skipped  # which take no memory if there are no codes
    any_missing, any_skipped = under(ALL_COLUMNS)
    return missing | (any_missing & ~skipped), skipped | (any_skipped & ~missing)


def to_column(
    name: str, stored: Numbers | Labels, schema: Declarations, empty: Mask, skipped: Mask
) -> tuple[Column, Mask, list[Label]]:
    """The column, the cells that hold no declared answer, and the labels that were respelled."""
    nothing, meanings = np.broadcast_to(False, len(empty)), schema.labels.get(name, {})
    if isinstance(stored, Numbers):
        values = np.where(empty, np.nan, stored.values) if empty.any() else stored.values
        _refuse_infinite(name, values)
        if name not in schema.ordinal and name not in schema.nominal:
            column = _numbers(name, values, skipped, stored, True)
            return replace(column, labels=meanings), nothing, []
        distinct, places = np.unique(values, return_inverse=True)
        stored = Labels(np.where(np.isnan(values), -1, places), distinct.tolist())
    codes = np.where(empty, -1, stored.codes) if empty.any() else stored.codes
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(stored.labels) + 1)[1:]
    labels = [_plain(label) for label in stored.labels]
    if _holds_numbers(name, labels, counts, stored, schema):
        lookup = _read_numbers(labels, schema.numeric.get(name, {}))
        column = _numbers(name, np.append(lookup, np.nan)[codes], skipped, Numbers(lookup), False)
        respelled: list[Label] = []
    else:
        levels = _levels(name, labels, counts, stored, schema)
        lookup, respelled = _positions(labels, counts, levels)
        ordered = name in schema.ordinal or (stored.ordered and name not in schema.nominal)
        kind = Kind.ORDINAL if ordered else Kind.BINARY if len(levels) == 2 else Kind.NOMINAL
        column = Column(name, kind, np.append(lookup, np.nan)[codes], skipped, levels)
    strays = np.isnan(lookup) & (counts > 0) & np.array([x is not None for x in labels], dtype=bool)
    unknown = np.append(strays, False)[codes] if strays.any() else nothing
    return replace(column, labels=meanings), unknown, respelled


def _refuse_infinite(name: str, values: Floats) -> None:
    if np.isinf(values).any():
        rows = np.flatnonzero(np.isinf(values))
        raise DataError(
            f"{name!r} is infinite in rows {few(rows)}. Replace these with a number, or with "
            "null to have them imputed."
        )


def _numbers(name: str, values: Floats, skipped: Mask, stored: Numbers, native: bool) -> Column:
    whole = not (np.floor(values) < values).any()
    kind = Kind.DATE if stored.is_date else Kind.COUNT if whole else Kind.CONTINUOUS
    return Column(name, kind, values, skipped, (), stored.limits, native and not stored.is_date)


def _plain(label: Any) -> Label | None:
    """A label as a plain value, or None if it is blank."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float):
        return None if label != label else int(label) if label.is_integer() else label
    if isinstance(label, int):
        return label
    return str(label) if str(label).strip() else None


def _holds_numbers(
    name: str, labels: list[Label | None], counts: Any, stored: Labels, schema: Declarations
) -> bool:
    if name in schema.numeric:
        return True
    if name in schema.ordinal or name in schema.nominal:
        return False
    used = [x for x, count in zip(labels, counts, strict=True) if count and x is not None]
    if not used or any(isinstance(x, bool) or as_number(x) is None for x in used):
        return False
    amounts = (schema.brackets, schema.censored, schema.bounds, schema.derived, [schema.weights])
    if any(name in declared for declared in amounts) and not stored.ordered:
        return True
    if not stored.categorical and not any(isinstance(x, str) for x in used):
        return True  # real numbers, in a column that a code for no answer made one of objects
    if name in schema.design_columns or len(used) <= MANY_NUMBERS or stored.ordered:
        return False
    # Digits alone may be occupation codes. Decimals, or a stray word now declared, tell otherwise.
    had_words = any(label is not None and as_number(label) is None for label in labels)
    return had_words or any(isinstance(label_key(x), str) and "." in str(x) for x in used)


def _read_numbers(labels: list[Label | None], meanings: Mapping[Label, float]) -> Floats:
    given = {label_key(label): number for label, number in meanings.items()}
    found = [None if x is None else given.get(label_key(x), as_number(x)) for x in labels]
    return np.array(found, dtype=np.float64)


def _levels(
    name: str, labels: list[Label | None], counts: Any, stored: Labels, schema: Declarations
) -> tuple[Label, ...]:
    if declared := schema.ordinal.get(name):
        # The order of a coded column may be given by its value labels.
        held = {label_key(label) for label in labels}
        coded_as = {label_key(text): code for code, text in schema.labels.get(name, {}).items()}
        if held.isdisjoint(coded_as) and all(label_key(x) in coded_as for x in declared):
            return tuple(cast(Label, _plain(coded_as[label_key(x)])) for x in declared)
        return declared
    own = Labels(np.arange(len(labels)), stored.labels)
    codes = np.logical_or(*coded(own, schema, name))
    codes |= matching(own, list(schema.coarse.get(name, {})))
    # Identifiers may differ in case alone. Of other spellings, the most common one stands.
    meaning = (lambda x: str(x).strip()) if name in schema.nesting else label_key
    best: dict[object, tuple[int, Label]] = {}
    for label, count, is_code in zip(labels, counts.tolist(), codes, strict=True):
        if label is not None and not is_code:
            rival = best.get(key := meaning(label), (-1, label))
            if (count, str(label)) > (rival[0], str(rival[1])):
                best[key] = (count, label)
    levels = [label for _, label in best.values()]
    if levels and all(isinstance(level, bool) for level in levels):
        return (False, True)
    if not stored.categorical:
        levels.sort(key=lambda x: (isinstance(label_key(x), str), label_key(x)))
    # A file that was read with its value labels applied has them in alphabetical order.
    code_of = {text: code for code, text in schema.labels.get(name, {}).items()}
    if all(isinstance(code_of.get(str(level)), int | float) for level in levels):
        levels.sort(key=lambda level: float(code_of[str(level)]))
    given = schema.skip_values.get(name, {})
    for label in given.values() if isinstance(given, Mapping) else [given]:
        if meaning(label) not in best and label not in levels:
            levels.append(label)
    return tuple(levels)


def _positions(
    labels: list[Label | None], counts: Any, levels: Sequence[Label]
) -> tuple[Floats, list[Label]]:
    exact = {level: place for place, level in enumerate(levels)}
    found = np.array([exact.get(label) for label in labels], dtype=np.float64)  # type: ignore[arg-type]
    respelled = []
    if strays := np.flatnonzero(np.isnan(found) & (counts > 0)).tolist():
        stripped = {str(level).strip(): place for place, level in enumerate(levels)}
        loose = {label_key(level): place for place, level in enumerate(levels)}
        for stray in strays:
            if (label := labels[stray]) is not None:
                found[stray] = stripped.get(str(label).strip(), loose.get(label_key(label), np.nan))
                if isinstance(label_key(label), str) and not np.isnan(found[stray]):
                    respelled.append(label)
    return found, respelled
