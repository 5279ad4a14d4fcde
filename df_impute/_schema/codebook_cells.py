"""The text in a codebook's cells, such as ``1=Yes; 2=No`` or ``7; 97 to 99``.

Text goes in double quotes wherever a CSV reader, a spreadsheet or our own parser could take it for
something else.
"""

import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

from df_impute._arrays.columns import Label, is_long
from df_impute._schema.keywords import Code
from df_impute.errors import SchemaError

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|[-+]?inf(?:inity)?"
_RANGE = re.compile(rf"({_NUMBER})\s+to\s+({_NUMBER})", re.IGNORECASE)
# What readers turn into a number, a boolean or a null.
_NO_TEXT = re.compile(
    rf"{_NUMBER}|true|false|none|null|-?nan|n/?a|<na>|#n/?a( n/a)?|-?1\.#(ind|qnan)|", re.IGNORECASE
)
_QUOTED = r'"(?:\\.|[^"\\])*"'
_ITEM = re.compile(rf"\s*(?:({_QUOTED}|[^;=\n]*?)\s*=)?\s*({_QUOTED}|[^;\n]*?)\s*(?:[;\n]|\Z)")
_MISTYPED_CODES = re.compile(r"-?\d+(\s*[-,:/ ]\s*-?\d+)+")
_FORMULA_SIGNS = ("=", "+", "-", "@")


def text_cell(text: str) -> str:
    """A name, a label or a condition, which fills a whole cell."""
    is_plain = text == text.strip() and text.isprintable() and not _NO_TEXT.fullmatch(text)
    if is_plain and not text.startswith((*_FORMULA_SIGNS, '"')):
        return text
    return json.dumps(text, ensure_ascii=False)


def read_text(cell: str) -> str:
    if re.fullmatch(_QUOTED, cell):
        with suppress(ValueError):
            return str(json.loads(cell))
    return cell


def value_cell(value: Label) -> str:
    if not isinstance(value, str):
        return repr(value)
    is_mistakable = _RANGE.fullmatch(value) or _MISTYPED_CODES.fullmatch(value)
    if is_mistakable or value.startswith("[") or re.search('[;="]', value):
        return json.dumps(value, ensure_ascii=False)
    return text_cell(value)


def read_value(cell: str) -> Label:
    if cell.casefold() in ("true", "false"):
        return cell.casefold() == "true"
    if re.fullmatch(r"[-+]?0\d+", cell):  # as in a postcode
        return cell
    if re.fullmatch(r"[-+]?\d+", cell):
        return int(cell)
    if re.fullmatch(_NUMBER, cell, re.IGNORECASE):
        return float(cell)
    return read_text(cell)


def list_cell(values: Iterable[Code]) -> str:
    values = list(values)
    items = []
    for value in values:
        if isinstance(value, tuple):
            low = -math.inf if value[0] is None else value[0]
            high = math.inf if value[1] is None else value[1]
            items.append(f"{low!r} to {high!r}")
        else:
            items.append(value_cell(value))
    # Alone in a cell, a long number would be read as a float.
    return _joined(items) + ";" * (len(values) == 1 and is_long(values[0]))


def read_list(cell: str) -> list[Label]:
    return [read_value(item) for item in _plain_items(cell)]


def read_codes(cell: str) -> list[Code]:
    codes: list[Code] = []
    for item in _plain_items(cell):
        if _MISTYPED_CODES.fullmatch(item):
            raise SchemaError(
                f'{item!r} is unclear. Write codes as "7; 9", and a range as "7 to 9".'
            )
        ends = _RANGE.fullmatch(item)
        codes.append((read_value(ends[1]), read_value(ends[2])) if ends else read_value(item))
    return codes


def labels_cell(labels: Mapping[Label, str]) -> str:
    items = [f"{value_cell(code)}={text and value_cell(text)}" for code, text in labels.items()]
    return _joined(items)


def read_labels(cell: str) -> dict[Label, str]:
    labels = {}
    for code, text in _items(cell):
        if code is None or ("=" in text and not re.fullmatch(_QUOTED, text)):
            raise SchemaError(f'{text[:40]!r} is unclear. Write labels as "1=Yes; 2=No".')
        labels[read_value(code)] = read_text(text)
    return labels


def _joined(items: list[str]) -> str:
    """In brackets, a list that starts with a minus is no formula to a spreadsheet."""
    text = "; ".join(items)
    is_formula = text.startswith(_FORMULA_SIGNS) and not re.fullmatch(_NUMBER, text)
    return f"[{text}]" if is_formula else text


def _bare(cell: str) -> str:
    return cell[1:-1] if cell.startswith("[-") and cell.endswith("]") else cell


def _items(cell: str) -> list[tuple[str | None, str]]:
    """Each item's text after its "=", and before it if it has one."""
    return [(item[1], item[2]) for item in _ITEM.finditer(_bare(cell)) if item[1] or item[2]]


def _plain_items(cell: str) -> list[str]:
    """An "=" in a level that was typed without quotes, as in ">= 65", is part of it."""
    items = re.findall(rf"\s*({_QUOTED}|[^;\n]*?)\s*(?:[;\n]|\Z)", _bare(cell))
    return [item for item in items if item]
