"""Refuse a formula that is too large before formulaic expands it, which could take days."""

import copy
import inspect
from collections.abc import Callable
from functools import cache, cached_property, wraps
from typing import Any

import numpy as np
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.transforms import TRANSFORMS

from df_impute._runtime import limits
from df_impute.errors import DataError

MAX_COLUMNS = 3000
MAX_CELLS = 300_000_000
MAX_BASIS = 500
MAX_DEGREE = 50
# `(a + b + c) ** 2` forms every ordered pair, before the repeats among them are dropped.
MAX_PRODUCTS = 250_000

_CROSSING = ("*", ":")
_POWERS = ("**", "^")


def check_terms(count: int) -> None:
    if count > MAX_COLUMNS:
        raise DataError(
            f"The formula expands to over {MAX_COLUMNS:,} terms, which is the limit. `a * b * c` "
            "holds every interaction; `(a + b + c) ** 2` holds only those of two columns."
        )


@cache
def bounded_parser() -> Any:
    return DefaultFormulaParser(operator_resolver=_BoundedOperators())


class _BoundedOperators(DefaultOperatorResolver):  # type: ignore[misc]
    @cached_property
    def operators(self) -> list[Any]:
        operators = [copy.copy(operator) for operator in super().operators]
        for operator in operators:
            if operator.symbol in (*_CROSSING, *_POWERS, "+") and operator.arity == 2:
                operator._to_terms = _bounded_expansion(operator.symbol, operator._to_terms)
        return operators


def _bounded_expansion(symbol: str, expand: Callable[..., Any]) -> Callable[..., Any]:
    def bounded(left: Any, right: Any) -> Any:
        products = 0
        if symbol in _CROSSING:
            products = len(left) * len(right)
        elif symbol in _POWERS:
            power = str(next(iter(right), ""))
            # formulaic refuses any other power.
            order = limits.positive("power", int(power), MAX_DEGREE) if power.isdigit() else 0
            products = len(left) ** order
        if products > MAX_PRODUCTS:
            raise DataError(
                f"The formula multiplies out to over {MAX_PRODUCTS:,} products, which is the "
                "limit. Cross fewer columns, or lower the power."
            )
        terms = expand(left, right)
        check_terms(len(terms))
        return terms

    return bounded


def _bounded_basis(transform: Callable[..., Any]) -> Callable[..., Any]:
    """A spline or the like that checks its size before it is built."""
    signature = inspect.signature(transform)

    @wraps(transform)
    def bounded(data: Any, *args: Any, **kwargs: Any) -> Any:
        # Names with an underscore are what formulaic adds to the user's call.
        own = {name: value for name, value in kwargs.items() if not name.startswith("_")}
        given = signature.bind(data, *args, **own).arguments
        sizes = {name: given.get(name) or 0 for name in ("df", "levels", "degree")}
        sizes["knots"] = np.size(given.get("knots", ()))
        for name, size in sizes.items():
            most = MAX_DEGREE if name == "degree" else MAX_BASIS
            if size > most:
                raise DataError(f"{name} is {size:,}, and the limit is {most:,}.")
        if len(data) * max(sizes.values()) > MAX_CELLS:
            raise DataError(f"it needs over {MAX_CELLS:,} cells, which is the limit.")
        return transform(data, *args, **kwargs)

    return bounded


BOUNDED_TRANSFORMS = {
    name: _bounded_basis(TRANSFORMS[name])
    for name in ("bs", "cr", "cs", "cc", "poly", "hashed")
    if name in TRANSFORMS
}
