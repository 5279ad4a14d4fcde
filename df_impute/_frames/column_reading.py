"""Read one stored column: find its codes, settle its kind, and number its levels."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from df_impute._arrays.array_types import Floats, Ints, Mask
from df_impute._arrays.columns import Column, Kind, Label, as_typed, is_long, label_key
from df_impute._arrays.levels import positions
from df_impute._frames import tagged_nulls
from df_impute._frames.label_content import Content, plain
from df_impute._frames.libraries import Labels, Numbers
from df_impute._frames.text_values import as_number, in_time_order
from df_impute._schema.declarations import Declarations
from df_impute._schema.keywords import ALL_COLUMNS, Code
from df_impute._schema.merging import tag_letter
from df_impute.errors import DataError, few


def restored(stored: Numbers | Labels) -> Numbers | Labels:
    """Long whole numbers with all their digits, and fractions as they were typed."""
    if isinstance(stored, Labels) or stored.is_date:
        return stored
    if stored.exact or stored.limits[1] < 1e38:  # integers have no fractions to restore
        return stored.exact or stored
    return stored._replace(values=as_typed(stored.values))


def matching(stored: Numbers | Labels, codes: Sequence[Code]) -> Mask:
    """The cells that hold one of these labels or numbers, or lie in one of these ranges."""
    if not codes:
        return np.broadcast_to(False, len(stored[0]))
    if isinstance(stored, Labels):
        keys = {label_key(code) for code in codes if not isinstance(code, tuple)}
        numbers = np.array([as_number(label) for label in stored.labels], dtype=np.float64)
        # A long code is matched by its key alone. As a float it would match its neighbours too.
        by_value = [code for code in codes if not isinstance(code, str) and not is_long(code)]
        hits = matching(Numbers(numbers), by_value)
        hits = hits | np.array([label_key(label) in keys for label in stored.labels], dtype=bool)
        return np.append(hits, False)[stored.codes]
    found = np.zeros(len(stored.values), dtype=bool)
    for code in codes:
        if isinstance(code, tuple):
            low = -np.inf if code[0] is None else min(_spellings(code[0], stored))
            high = np.inf if code[1] is None else max(_spellings(code[1], stored))
            found |= (stored.values >= low) & (stored.values <= high)
            continue
        number = as_number(code)
        if number is not None:
            for spelling in _spellings(number, stored):
                found |= stored.values == spelling
    letters = [ord(letter) for letter in map(tag_letter, codes) if letter]
    if letters:
        found |= np.isin(tagged_nulls.tags_of(stored.values), letters)
    return found


def codes_at(stored: Numbers | Labels, cells: Mask) -> tuple[list[Label], Ints]:
    """The different codes in these cells, and which of them each cell holds."""
    if isinstance(stored, Labels):
        used, places = np.unique(stored.codes[cells], return_inverse=True)
        return [plain(stored.labels[place]) or stored.labels[place] for place in used], places
    values = stored.values[cells]
    tags = tagged_nulls.tags_of(values)
    letters, letter_places = np.unique(tags[tags > 0], return_inverse=True)
    numbers, number_places = np.unique(values[tags == 0], return_inverse=True)
    places = np.empty(len(values), dtype=np.intp)
    places[tags > 0] = letter_places
    places[tags == 0] = len(letters) + number_places
    return [*(f".{chr(letter)}" for letter in letters), *numbers.tolist()], places


def _spellings(code: float, stored: Numbers) -> set[float]:
    """A code, and what it is after a stay in float32, where 99999999 becomes 100000000."""
    holds_floats = 1e38 < stored.limits[1] < np.inf
    if not holds_floats or abs(code) > 1e38:
        return {code}
    single = float(np.float32(code))
    return {code, single, float(label_key(single))}


def coded(stored: Numbers | Labels, schema: Declarations, name: str) -> tuple[Mask, Mask]:
    """The cells with a missing code, and those with a skip code."""

    def under(key: str) -> tuple[Mask, Mask]:
        missing = schema.missing_codes.get(key, ())
        skipped = schema.skip_codes.get(key, ())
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
    nothing = np.broadcast_to(False, len(empty))
    about: dict[str, Any] = {"labels": schema.labels.get(name, {}), "verbatim": schema.verbatim}
    if isinstance(stored, Numbers):
        values = np.where(empty, np.nan, stored.values) if empty.any() else stored.values
        _refuse_infinite(name, values)
        if name not in schema.ordinal and name not in schema.nominal:
            return replace(_numbers(name, values, skipped, stored, True), **about), nothing, []
        # Numbers that only name categories go on as labels.
        distinct, places = np.unique(values, return_inverse=True)
        stored = Labels(np.where(np.isnan(values), -1, places), distinct.tolist())
    codes = np.where(empty, -1, stored.codes) if empty.any() else stored.codes
    counts = np.bincount(codes.astype(np.intp) + 1, minlength=len(stored.labels) + 1)[1:]
    content = Content(name, stored, counts, schema)
    labels = content.labels
    respelled: list[Label] = []

    # `lookup` has the value of each stored label. The NaN after it serves the code -1.
    if content.holds_numbers:
        lookup = _read_numbers(labels, schema.numeric.get(name, {}))
        values = np.append(lookup, np.nan)[codes]
        column = _numbers(name, values, skipped, Numbers(lookup), content.replaces_text)
        about["replaces_text"] = content.replaces_text
    elif content.seconds is not None:
        lookup = content.seconds
        column = Column(name, Kind.DATE, np.append(lookup, np.nan)[codes], skipped)
        about["labels"] = dict(zip(lookup[~np.isnan(lookup)].tolist(), content.used, strict=True))
    else:
        levels = _levels(name, labels, counts, stored, schema)
        lookup, respelled = _positions(labels, counts, levels)
        ordered = name in schema.ordinal or (stored.ordered and name not in schema.nominal)
        if ordered or content.is_ordered_by_size:
            kind = Kind.ORDINAL
        elif len(levels) == 2:
            kind = Kind.BINARY
        else:
            kind = Kind.NOMINAL
        column = Column(name, kind, np.append(lookup, np.nan)[codes], skipped, levels)
        about["replaces_text"] = content.is_tagged_codes

    strays = np.isnan(lookup) & (counts > 0) & np.array([x is not None for x in labels], dtype=bool)
    unknown = np.append(strays, False)[codes] if strays.any() else nothing
    return replace(column, **about), unknown, respelled


def _refuse_infinite(name: str, values: Floats) -> None:
    if np.isinf(values).any():
        rows = np.flatnonzero(np.isinf(values))
        raise DataError(
            f"{name!r} is infinite in rows {few(rows)}. Replace these with a number, or with "
            "null to have them imputed."
        )


def _numbers(name: str, values: Floats, skipped: Mask, stored: Numbers, native: bool) -> Column:
    """A column of amounts or dates. It is `native` if its dtype can take any new number."""
    if stored.is_date:
        return Column(name, Kind.DATE, values, skipped, limits=stored.limits)
    is_whole = not (np.floor(values) < values).any()
    kind = Kind.COUNT if is_whole else Kind.CONTINUOUS
    return Column(name, kind, values, skipped, limits=stored.limits, takes_new_numbers=native)


def _read_numbers(labels: list[Label | None], meanings: Mapping[Label, float]) -> Floats:
    given = {label_key(label): number for label, number in meanings.items()}
    found = [None if x is None else given.get(label_key(x), as_number(x)) for x in labels]
    return np.array(found, dtype=np.float64)


def _levels(
    name: str, labels: list[Label | None], counts: Any, stored: Labels, schema: Declarations
) -> tuple[Label, ...]:
    """The levels of a column of labels, in their order. Codes for no answer are not among them."""
    declared = schema.ordinal.get(name)
    if declared:
        # The order of a coded column may be given by its value labels.
        held = {label_key(label) for label in labels}
        coded_as = {label_key(text): code for code, text in schema.labels.get(name, {}).items()}
        if held.isdisjoint(coded_as) and all(label_key(x) in coded_as for x in declared):
            return tuple(cast(Label, plain(coded_as[label_key(x)])) for x in declared)
        return declared
    own = Labels(np.arange(len(labels)), stored.labels)
    codes = np.logical_or(*coded(own, schema, name))
    codes |= matching(own, list(schema.coarse.get(name, {})))
    # Identifiers may differ in case alone. Of other spellings, the most common one stands.
    meaning = (lambda x: str(x).strip()) if name in schema.nesting else label_key
    best: dict[object, tuple[int, Label]] = {}
    for label, count, is_code in zip(labels, counts.tolist(), codes, strict=True):
        if label is not None and not is_code:
            key = meaning(label)
            rival = best.get(key, (-1, label))
            if (count, str(label)) > (rival[0], str(rival[1])):
                best[key] = (count, label)
    levels = [label for _, label in best.values()]
    if levels and all(isinstance(level, bool) for level in levels):
        return (False, True)
    if not stored.categorical:
        levels.sort(key=lambda x: (isinstance(label_key(x), str), label_key(x)))
    if schema.panel and name == schema.panel[1] and not stored.ordered:
        levels = in_time_order(levels) or levels
    # A file that was read with its value labels applied has them in alphabetical order.
    levels = _in_order_of_codes(levels, schema.labels.get(name, {}))
    # A skip value is a level too, even if nobody gave it as an answer.
    given = schema.skip_values.get(name, {})
    for label in given.values() if isinstance(given, Mapping) else [given]:
        if meaning(label) not in best and label not in levels:
            levels.append(label)
    return tuple(levels)


def _in_order_of_codes(levels: list[Label], value_labels: Mapping[Label, str]) -> list[Label]:
    """Sort labels by their codes. A scale with only its ends labelled has numbers between them."""
    code_of = {text: code for code, text in value_labels.items()}
    if not any(level in code_of for level in levels):
        return levels
    codes: dict[Label, Any] = {x: as_number(code_of.get(str(x), x)) for x in levels}
    return levels if None in codes.values() else sorted(levels, key=codes.__getitem__)


def _positions(
    labels: list[Label | None], counts: Any, levels: Sequence[Label]
) -> tuple[Floats, list[Label]]:
    """The level of each label that occurs, or NaN; and the labels that were respelled for it."""
    used = [label if count else None for label, count in zip(labels, counts.tolist(), strict=True)]
    found = positions(used, levels)
    respelled = []
    for label, place in zip(used, found.tolist(), strict=True):
        if label is None or place < 0 or label == levels[place]:
            continue
        # Outer space never makes another answer, but case may: "s" and "S" are two units.
        is_text = isinstance(label_key(label), str)
        if is_text and str(label).strip() != str(levels[place]).strip():
            respelled.append(label)
    return np.where(found < 0, np.nan, found), respelled
