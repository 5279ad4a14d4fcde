"""Users' text as text, in each format. Each function gives one line."""

import re
from html import escape

_CONTROLS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
# Every dialect reads a character reference as text, whereas they differ in what "\" escapes.
_MARKDOWN = str.maketrans(
    {character: "\\" + character for character in "\\`*_[]{}#"}
    | {character: f"&#{ord(character)};" for character in "|$~^@"}
    | {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
)
_MINUS = re.compile(r"(?<![^ (])-(?=\d)")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    # At the start of a row, these would be read as options of the "\\" that ended the last one.
    | {character: "{" + character + "}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        # pdflatex knows these only as mathematics.
        "≤": r"$\leq$",
        "≥": r"$\geq$",
    }
)


def plain(text: str) -> str:
    return _CONTROLS.sub(" ", text).strip()


def html(text: str) -> str:
    return escape(plain(text))


def markdown(text: str) -> str:
    return plain(text).translate(_MARKDOWN)


def markdown_paragraph(text: str) -> str:
    """As `markdown`, for text that begins a line and so could begin a list."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", markdown(text))


def latex(text: str) -> str:
    escaped = plain(text).translate(_LATEX)
    escaped = re.sub("-(?=-)", "-{}", escaped)  # two hyphens would become a dash
    return _MINUS.sub("$-$", escaped)
