"""The errors and warnings that users see, and the phrases that they share."""

import difflib
import sys
import warnings
from collections.abc import Collection, Iterable
from itertools import islice
from pathlib import Path
from types import FrameType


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


def suggestion(wrong: object, choices: Iterable[object]) -> str:
    """A sentence that offers the nearest choice, or else a few of them."""
    spelled = {str(choice).casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(wrong).casefold(), spelled, n=1)
    if nearest:
        return f"Did you mean {spelled[nearest[0]]!r}?"
    return f"Choose from {few(list(spelled.values()), 12)}."
