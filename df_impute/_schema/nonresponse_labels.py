"""The labels with which survey files mark a cell that holds no answer."""

import re

NOT_ASKED = re.compile(
    r"\b(not applicable|inapplicable|not asked|not in universe|(valid |legitimate )?skip(ped)?"
    r"|iap|nap|niu)\b",
    re.IGNORECASE,
)
NO_ANSWER = re.compile(
    r"refus(al|ed)( to answer)?|(don.?t|do not) know|not (stated|ascertained|answered)|no answer"
    r"|prefer not to (say|answer)|missing( data)?|#?n/a|nan|null|[.?]",
    re.IGNORECASE,
)
# What spreadsheets, Stata, SAS and Python print for an empty cell. Nobody answers so.
EMPTY_CELL = re.compile(
    r"#(N/A|NA|NULL!|DIV/0!|VALUE!|REF!|NAME\?|NUM!|SPILL!|CALC!|ERROR!)|Err:\d{3}"
    r"|\.[a-zA-Z_.]?|nan|NaN|NaT|<NA>|\\N"
)
# pandas reads these as null and polars does not, but they could be answers.
NULL_WORDS = frozenset(["NA", "N/A", "n/a", "NULL", "null"])
# Typed for no answer. Among labels they may be a country, a result or an answer of its own.
SHORTHAND = re.compile(r"n\.?a\.?|d[./]?k\.?|dk/(na|ref?|rf)|[-\u2013\u2014?]+", re.IGNORECASE)
# These are no number, but among labels they are answers like any other.
_NO_NUMBER = re.compile(r"unknown|not available|\.{3}|[*#]+", re.IGNORECASE)
_MARK = re.compile(
    "|".join(each.pattern for each in (EMPTY_CELL, NO_ANSWER, SHORTHAND, _NO_NUMBER)), re.IGNORECASE
)


def is_mark(label: str) -> bool:
    """Among numbers or dates, this text can only mean that there is no answer."""
    return bool(_MARK.fullmatch(label.strip()))


def is_abbreviation(label: object) -> bool:
    """Two capitals, as in the codes of countries and states."""
    return bool(re.fullmatch(r"[A-Z]{2}", str(label))) and label not in ("NO", "NA", "DK")
