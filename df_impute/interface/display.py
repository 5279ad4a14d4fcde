"""A table of results as text and as HTML."""

import html
import math
from collections.abc import Mapping, Sequence
from typing import Any

_MAX_ROWS = 60


def as_text(title: str, columns: Mapping[str, Sequence[Any]], notes: Sequence[str]) -> str:
    padded = []
    for name, values in columns.items():
        cells = [name, *_cells(name, values)]
        width = max(map(len, cells))
        align = str.rjust if isinstance(values[0], float) else str.ljust
        padded.append([align(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
    return "\n".join([title, *lines, *notes])


def as_html(title: str, columns: Mapping[str, Sequence[Any]], notes: Sequence[str]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

    cells = [_cells(name, values) for name, values in columns.items()]
    body = "".join(row("td", line) for line in zip(*cells, strict=True))
    return (
        f"<p><strong>{html.escape(title)}</strong></p>"
        f"<table><thead>{row('th', list(columns))}</thead><tbody>{body}</tbody></table>"
        f"<p><small>{'<br>'.join(map(html.escape, notes))}</small></p>"
    )


def _cells(name: str, values: Sequence[Any]) -> list[str]:
    if len(values) <= _MAX_ROWS:
        return [_cell(name, value) for value in values]
    half = _MAX_ROWS // 2
    return [*_cells(name, values[:half]), "...", *_cells(name, values[-half:])]


def _cell(name: str, value: object) -> str:
    if not isinstance(value, float) or not math.isfinite(value):
        return str(value)
    if name == "p_value":
        return "<0.001" if value < 0.001 else f"{value:.3f}"
    if name == "fmi":
        return f"{value:.2f}"
    if name in ("df", "n", "weighted_n"):
        return "inf" if name == "df" and value > 1e9 else f"{value:,.1f}".removesuffix(".0")
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:#.4g}".rstrip(".")
