"""A table of results as text and as HTML."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

ShownColumns: TypeAlias = Mapping[str, Sequence[Any]]

_MAX_ROWS = 60
_COUNTS = ("observed", "missing", "skipped", "undetermined", "bracketed", "imputed", "donors")
_FORMATS = {
    **dict.fromkeys(_COUNTS, ",.0f"),
    **dict.fromkeys(("fmi", "r_hat"), ".2f"),
    **dict.fromkeys(("distance", "adj_distance"), ".3f"),
    "share_missing": ".1%",
}


def as_text(title: str, columns: ShownColumns, notes: Sequence[str]) -> str:
    return "\n".join([title, *text_lines(columns), *notes])


def text_lines(columns: ShownColumns) -> list[str]:
    """The header and the rows, with numbers aligned right and words left."""
    padded = []
    for name, values in columns.items():
        cells = [name, *_cells(name, values, _MAX_ROWS)]
        width = max(map(len, cells))
        is_numeric = isinstance(values[0], float) or name in _COUNTS
        align = str.rjust if is_numeric else str.ljust
        padded.append([align(cell, width) for cell in cells])
    return ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def as_html(
    title: str, columns: ShownColumns, notes: Sequence[str], max_rows: float = _MAX_ROWS
) -> str:
    return html_title(title) + html_table(columns, max_rows) + html_notes(notes)


def html_title(title: str) -> str:
    return f"<p><strong>{html.escape(title)}</strong></p>"


def html_notes(notes: Sequence[str]) -> str:
    return f"<p><small>{'<br>'.join(map(html.escape, notes))}</small></p>"


def html_table(columns: ShownColumns, max_rows: float = math.inf) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

    cells = [_cells(name, values, max_rows) for name, values in columns.items()]
    body = "".join(row("td", line) for line in zip(*cells, strict=True))
    return f"<table><thead>{row('th', list(columns))}</thead><tbody>{body}</tbody></table>"


def _cells(name: str, values: Sequence[Any], max_rows: float) -> list[str]:
    """A column's cells. A long one shows its head and its tail."""
    if len(values) <= max_rows:
        return [_cell(name, value) for value in values]
    half = int(max_rows) // 2
    return [*_cells(name, values[:half], half), "...", *_cells(name, values[-half:], half)]


def _cell(name: str, value: object) -> str:
    """A value in the format that suits the column of this name."""
    if name in _COUNTS and isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float) or math.isinf(value):
        return str(value)
    if math.isnan(value):
        return "-"
    if name in _FORMATS:
        return f"{value:{_FORMATS[name]}}"
    if name in ("p_value", "adj_p_value"):
        return p_value(value)
    if name == "df" and value > 1e9:
        return "inf"
    if 999.95 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    if name in ("df", "n", "weighted_n", "fallbacks"):
        return f"{value:.1f}".removesuffix(".0")
    return f"{value:#.4g}"


def p_value(value: float) -> str:
    if math.isnan(value):
        return "-"
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"
