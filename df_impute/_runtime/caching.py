"""`functools.cached_property` as it is from Python 3.12 on."""

import functools
from typing import Any, Self, TypeVar, overload

Value = TypeVar("Value")


class cached_property(functools.cached_property[Value]):
    """Python 3.11 holds one lock for all instances, so that threads would fit one at a time."""

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> Value: ...
    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        # Stored on the instance, the value hides this descriptor from then on.
        value = self.func(instance)
        vars(instance)[self.attrname] = value  # type: ignore[index]
        return value
