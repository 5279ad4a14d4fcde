"""`Table`: a finished table of a paper, and its forms as text, HTML, Markdown and LaTeX."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, cast

from df_impute._display import text_tables
from df_impute._frames.libraries import Frame, Library
from df_impute._tables import escaping

_HTML_INDENT = "&emsp;"


class TableRow(NamedTuple):
    """A row with a `level` is indented below the row of its `variable`."""

    variable: str
    level: str | None
    cells: Sequence[str]


class Header(NamedTuple):
    """The `lines` above a column. `above` tells columns apart where only one name can stand."""

    lines: Sequence[str]
    above: Sequence[str] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Table(Generic[Frame]):
    """A table for a paper, from `summary` or `df_impute.table`. A notebook shows it as HTML.

    Labels and names stay text in every format, whatever characters they hold.

    Attributes
    ----------
    title : str
    notes : tuple of str
        What stands below the table.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.table({"Trial": dfi.Estimates.single(["gap"], [2.0], [0.25], title="Pay")})
    Pay
                       Trial
           Estimate (95% CI)
    ---  -------------------
    gap    2.00 (1.02, 2.98)
    """

    title: str
    _headers: Sequence[Header]
    _rows: Sequence[TableRow]
    notes: tuple[str, ...]
    _library: Library

    def to_frame(self) -> Frame:
        """The cells as text, after the columns variable and level, in the library of the data.

        Examples
        --------
        >>> import df_impute as dfi
        >>> dfi.table({"Trial": dfi.Estimates.single(["gap"], [2.0], [0.25])}).to_frame()
          variable level Trial, Estimate (95% CI)
        0      gap              2.00 (1.02, 2.98)
        """
        columns = {
            "variable": [row.variable for row in self._rows],
            "level": [row.level or "" for row in self._rows],
        }
        for i, header in enumerate(self._headers):
            name = ", ".join([*header.above, *header.lines])
            while name in columns:  # a group may be called "level" or "Overall"
                name += "_"
            columns[name] = [row.cells[i] for row in self._rows]
        return cast(Frame, self._library.from_dict(columns))

    def to_markdown(self) -> str:
        """A pipe table with its title and notes, for Quarto, pandoc or GitHub.

        Examples
        --------
        >>> import df_impute as dfi
        >>> result = dfi.Estimates.single(["pay_gap"], [2.0], [0.25])
        >>> "| pay\\\\_gap |" in dfi.table({"Trial": result}).to_markdown()
        True
        """
        body = self._rendered("pipe", escaping.markdown, _HTML_INDENT, ", ".join)
        title = [f"**{escaping.markdown(self.title)}**"] if self.title else []
        return "\n\n".join([*title, body, *map(escaping.markdown_paragraph, self.notes)]) + "\n"

    def to_html(self) -> str:
        """A fragment of a page. Word and LibreOffice open it as a table.

        Examples
        --------
        >>> import df_impute as dfi
        >>> result = dfi.Estimates.single(["age<5"], [2.0], [0.25])
        >>> "age&lt;5" in dfi.table({"Trial": result}).to_html()
        True
        """
        body = self._rendered("unsafehtml", escaping.html, _HTML_INDENT, "<br>".join)
        # A notebook aligns cells to the right, which would hide the indents.
        for tag in ("td", "th"):
            body = body.replace(f"<{tag}>", f'<{tag} style="text-align: left;">')
        body = body.replace('style="', 'style="padding: .15em .7em; ')
        body = body.replace('<th style="', '<th style="vertical-align: bottom; ')
        rule = "border-collapse: collapse; border-top: 2px solid; border-bottom: 2px solid"
        body = body.replace("<table>", f'<table style="{rule}">', 1)
        body = body.replace("<thead>", '<thead style="border-bottom: 1px solid">', 1)
        title = text_tables.html_title(self.title) if self.title else ""
        return f"{title}\n{body}\n{text_tables.html_notes(self.notes)}\n"

    def to_latex(self) -> str:
        """A ``table`` environment with a caption and notes. It needs the package booktabs.

        Examples
        --------
        >>> import df_impute as dfi
        >>> result = dfi.Estimates.single(["R&D"], [2.0], [0.25])
        >>> "R\\\\&D" in dfi.table({"Trial": result}).to_latex()
        True
        """
        # tabulate's own booktabs format would escape the indents and the stacked headers.
        lines = self._rendered("latex_raw", escaping.latex, r"\quad ", _stacked).splitlines()
        rules = iter([r"\toprule", r"\midrule", r"\bottomrule"])
        lines = [next(rules) if line == r"\hline" else line for line in lines]
        caption = [rf"\caption{{{escaping.latex(self.title)}}}"] if self.title else []
        notes = " ".join(map(escaping.latex, self.notes))
        below = [rf"\par\smallskip\raggedright\footnotesize {notes}"] if notes else []
        parts = [r"\begin{table}", r"\centering\small", *caption, *lines, *below, r"\end{table}"]
        return "\n".join(parts) + "\n"

    def __repr__(self) -> str:
        height = max(len(header.lines) for header in self._headers)

        def lowered(lines: list[str]) -> str:
            return "\n".join([" "] * (height - len(lines)) + lines)

        body = self._rendered("simple", escaping.plain, "  ", lowered)
        lines = [escaping.plain(self.title), *body.splitlines(), *map(escaping.plain, self.notes)]
        return "\n".join(line.rstrip() for line in lines if line)

    def _repr_html_(self) -> str:
        return self.to_html()

    def _rendered(
        self,
        layout: str,
        escape: Callable[[str], str],
        indent: str,
        join: Callable[[list[str]], str],
    ) -> str:
        """The grid in one of tabulate's layouts. `join` makes one header of its lines."""
        from tabulate import tabulate  # slow to load

        grid = []
        for row in self._rows:
            label = escape(row.variable) if row.level is None else indent + escape(row.level)
            grid.append([label, *map(escape, row.cells)])
        headers = [join([escape(line) for line in header.lines]) for header in self._headers]
        return tabulate(
            grid,
            ["", *headers],
            tablefmt=layout,
            colalign=["left", *["right"] * len(headers)],
            disable_numparse=True,
            preserve_whitespace=True,
        )


def _stacked(lines: list[str]) -> str:
    return lines[0] if len(lines) == 1 else r"\shortstack[r]{" + r"\\".join(lines) + "}"
