"""The errors and warnings that users see, and the phrases that they share."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from types import FrameType

# What R and Stata call our keywords, methods, families and functions.
_KNOWN_ELSEWHERE = {
    "psu": "cluster clusters",
    "weights": "pweight pw",
    "linear": "norm regress",
    "logistic": "logreg logit",
    "logit": "binomial logistic",
    "multinomial": "polyreg mlogit",
    "proportional_odds": "polr ologit",
    "ordered_logit": "polr ologit",
    "negative_binomial": "nbreg negbin",
    "gaussian": "linear normal ols",
    "sdr": "acs successive-difference",
    "forest": "rf",
    "C": "factor",
}


class DataError(ValueError):
    """The data cannot be used as it is. The message names the column and a remedy."""


class SchemaError(ValueError):
    """A declaration is malformed, or does not fit the frame."""


class ImputationWarning(UserWarning):
    """The result stands, but something about it deserves a look."""


def warn(message: str) -> None:
    """Warn, pointing at the user's own line."""
    package = str(Path(__file__).parent)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ImputationWarning, stacklevel=level)


def few(items: Collection[object], limit: int = 5) -> str:
    """List the first items, and count the rest."""
    shown = [repr(getattr(item, "item", lambda i=item: i)())[:80] for item in islice(items, limit)]
    rest = len(items) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


def described(value: object) -> str:
    """A value that a user passed, short enough for a message."""
    text = repr(value)
    return f"a {type(value).__name__}" if "\n" in text else text[:80]


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or else a few of them."""
    spelled = {str(choice).casefold(): choice for choice in choices}
    word = str(wrong).casefold()
    for ours, theirs in _KNOWN_ELSEWHERE.items():
        if word in theirs.split() and word not in spelled and ours.casefold() in spelled:
            word = ours.casefold()
    nearest = difflib.get_close_matches(word, spelled, n=1)
    if nearest:
        return f"Did you mean {spelled[nearest[0]]!r}?"
    return f"Choose from {few(list(spelled.values()), 12)}."
