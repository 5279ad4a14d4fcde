"""Numbers as a journal prints them."""

import math
from numbers import Integral

from df_impute.errors import described

_MOST_DIGITS = 12


def fixed(value: float, digits: int) -> str:
    if math.isnan(value):
        return "-"
    if abs(value) >= 1e15:
        return f"{value:.2g}"
    return f"{value:z,.{digits}f}"


def percent(share: float) -> str:
    """To one decimal, but never 0.0% of some, or 100.0% of not all."""
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1 - 1e-12:
        return ">99.9%"
    return f"{share:.1%}"


def digits_for(spread: float, least: int) -> int:
    """The decimals that show two digits of `spread`, and at least `least` below 100."""
    if not 0 < spread < math.inf:
        return least
    if spread >= 100:
        return 0
    return min(max(least, 1 - math.floor(math.log10(spread))), _MOST_DIGITS)


def check_digits(digits: int | None) -> None:
    if digits is not None and not (isinstance(digits, Integral) and 0 <= digits <= _MOST_DIGITS):
        raise ValueError(
            f"digits= is a number of decimals from 0 to {_MOST_DIGITS}, not {described(digits)}."
        )
