"""A table of results as text and as HTML."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

ShownColumns: TypeAlias = Mapping[str, Sequence[Any]]

_MAX_ROWS = 60
_COUNTS = ("observed", "missing", "skipped", "undetermined", "bracketed", "imputed")
_FORMATS = {
    **dict.fromkeys(_COUNTS, ",.0f"),
    **dict.fromkeys(("fmi", "r_hat"), ".2f"),
    **dict.fromkeys(("distance", "adj_distance"), ".3f"),
    "share_missing": ".1%",
}


def as_text(title: str, columns: ShownColumns, notes: Sequence[str]) -> str:
    padded = []
    for name, values in columns.items():
        cells = [name, *_cells(name, values, _MAX_ROWS)]
        width = max(map(len, cells))
        align = str.rjust if isinstance(values[0], float) or name in _COUNTS else str.ljust
        padded.append([align(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return "\n".join([title, *lines, *notes])


def as_html(
    title: str, columns: ShownColumns, notes: Sequence[str], max_rows: float = _MAX_ROWS
) -> str:
    return (
        f"<p><strong>{html.escape(title)}</strong></p>{html_table(columns, max_rows)}"
        f"<p><small>{'<br>'.join(map(html.escape, notes))}</small></p>"
    )


def html_table(columns: ShownColumns, max_rows: float = math.inf) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

    cells = [_cells(name, values, max_rows) for name, values in columns.items()]
    body = "".join(row("td", line) for line in zip(*cells, strict=True))
    return f"<table><thead>{row('th', list(columns))}</thead><tbody>{body}</tbody></table>"


def _cells(name: str, values: Sequence[Any], max_rows: float) -> list[str]:
    if len(values) <= max_rows:
        return [_cell(name, value) for value in values]
    half = int(max_rows) // 2
    return [*_cells(name, values[:half], half), "...", *_cells(name, values[-half:], half)]


def _cell(name: str, value: object) -> str:
    if name in _COUNTS and isinstance(value, int):
        return f"{value:,}"
    if not isinstance(value, float) or math.isinf(value):
        return str(value)
    if math.isnan(value):
        return "-"
    if name in _FORMATS:
        return f"{value:{_FORMATS[name]}}"
    if name in ("p_value", "adj_p_value"):
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if name == "df" and value > 1e9:
        return "inf"
    if 999.95 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    if name in ("df", "n", "weighted_n", "fallbacks"):
        return f"{value:.1f}".removesuffix(".0")
    return f"{value:#.4g}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"
