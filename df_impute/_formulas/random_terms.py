"""Take terms such as ``(x | school)`` out of a formula, since formulaic has no such syntax."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from df_impute.errors import SchemaError, few

_QUOTED = re.compile(r"`[^`]*`|'[^']*'|\"[^\"]*\"")


class RandomTerms(NamedTuple):
    """Two formulas with the same outcome.

    Attributes
    ----------
    fixed : the formula without its random terms.
    varying : the terms before the bars. The intercept always varies.
    group : the column after the bars, if there are any.
    """

    fixed: str
    varying: str
    group: str | None


def split_random_terms(text: str) -> RandomTerms:
    """Split a formula. A double bar counts as a single one, whose model includes it.

    Examples
    --------
    >>> split_random_terms("y ~ x + I(a | b) + (x | school)")
    RandomTerms(fixed='y ~ x + I(a | b) + 1', varying='y ~ 1 + (x)', group='school')
    """
    fixed = text
    varying = [f"{text[: _masked(text).find('~')].strip()} ~ 1"]
    groups = set()
    for start, bar, stop in reversed(list(_bars(text))):
        fixed = f"{fixed[:start]}1{fixed[stop + 1 :]}"
        varying.append(f"({text[start + 1 : bar].strip()})")
        groups.add(text[bar:stop].lstrip("|").strip())
    if len(groups) > 1 or any(re.search(r"[/:+*(]", _masked(group)) for group in groups):
        raise SchemaError(
            f"analysis= takes random effects of one column, and not of {few(sorted(groups))}. "
            "Keep the level whose slopes vary, such as (x | school). The wider level can be a "
            "fixed term, as in C(district)."
        )
    group = groups.pop().strip("`") if groups else None
    return RandomTerms(fixed, " + ".join(varying), group)


def _bars(text: str) -> Iterator[tuple[int, int, int]]:
    """The places of the bracket, the bar and the closing bracket of each random term."""
    masked = _masked(text)
    depth = 0
    start = bar = -1
    for place, character in enumerate(masked):
        if character in "([{":
            if depth == 0:
                start = place
                bar = -1
            depth += 1
        elif character == "|" and depth == 1 and bar < 0:
            bar = place
        elif character in ")]}":
            depth -= 1
            stands_alone = masked[:start].rstrip().endswith(("~", "+"))  # and is no call
            if depth == 0 and bar >= 0 and character == ")" and stands_alone:
                yield start, bar, place


def _masked(text: str) -> str:
    """The text with whatever is quoted blanked out, at the same length."""
    return _QUOTED.sub(lambda match: "_" * len(match[0]), text)
