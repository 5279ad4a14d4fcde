"""Turn what users pass to a declaration into plain, immutable values."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from df_impute._arrays.columns import Label
from df_impute._runtime import limits
from df_impute.errors import SchemaError, described

Key = TypeVar("Key")
Value = TypeVar("Value")

# How users name one column or several.
Columns: TypeAlias = str | Sequence[str]
Names: TypeAlias = str | int | Sequence[str | int]


class Frozen(Mapping[Key, Value]):
    """A read-only dict. Unlike MappingProxyType, it can be sent to another process."""

    def __init__(self, items: Iterable[tuple[Key, Value]] = ()) -> None:
        self._items = dict(items)

    def __getitem__(self, key: Key) -> Value:
        return self._items[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)

    def __hash__(self) -> int:
        return hash(frozenset(self._items))

    def __repr__(self) -> str:
        return repr(self._items)


def assign(instance: object, **values: object) -> None:
    """Set fields of a frozen dataclass while it is being built."""
    for field, value in values.items():
        object.__setattr__(instance, field, value)


def label(value: Any) -> Label:
    plain = value.item() if isinstance(value, np.generic) else value
    if not isinstance(plain, str | int | float) or plain != plain:
        raise SchemaError(f"expected text or a number, and got {described(value)}.")
    return plain


def labels(values: Any) -> tuple[Label, ...]:
    return tuple(map(label, listed(values)))


def listed(values: Any) -> tuple[Any, ...]:
    """One value may stand for a list of one."""
    if values is None:
        return ()
    if isinstance(values, range) and values[limits.LISTED :]:
        raise SchemaError(
            f"{values} has over {limits.LISTED:,} items. Give its ends as (low, high)."
        )
    return (values,) if isinstance(values, str) or not isinstance(values, Iterable) else (*values,)


def name(value: Any) -> str:
    if not isinstance(value, str | int | float | np.generic):
        raise SchemaError(f"expected the name of a column, and got {described(value)}.")
    return str(label(value))


def names(values: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(name, listed(values))))


def optional_name(value: Any) -> str | None:
    return None if value is None else name(value)


def pair(value: Any) -> tuple[Any, Any]:
    """Two ends, with None for one that is open."""
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise SchemaError(f"expected (low, high), with None for no end; got {described(value)}.")
    low, high = (
        None if end is None or end in (math.inf, -math.inf) else label(end) for end in value
    )
    if isinstance(low, int | float) and isinstance(high, int | float) and low > high:
        raise SchemaError(f"nothing lies between {low} and {high}. Put the lower end first.")
    return low, high


def number_range(value: Any) -> tuple[Any, Any]:
    ends = pair(value)
    if any(isinstance(end, str) for end in ends):
        raise SchemaError(f"the ends of {value!r:.80} must be numbers or None.")
    return ends


def keyed(given: Any, convert: Callable[[Any], Value]) -> Frozen[Label, Value]:
    return Frozen((label(key), convert(value)) for key, value in _items(given))


def by_column(given: Any, convert: Callable[[Any], Value]) -> Frozen[str, Value]:
    """A dict by column, in which a tuple of columns may share one entry."""
    entries = []
    for key, value in _items(given):
        try:
            entries += [(column, convert(value)) for column in names(key)]
        except SchemaError as error:
            raise SchemaError(f"for {key!r:.80}: {error}") from None
    return Frozen(entries)


def _items(given: Any) -> Iterable[tuple[Any, Any]]:
    if given is not None and not isinstance(given, Mapping):
        raise SchemaError(f"expected a dict, and got {described(given)}.")
    return (given or {}).items()


def names_in(columns: Columns) -> list[str]:
    return list(dict.fromkeys(names(columns)))
