"""Keep what only other layers use out of `dir` and tab completion."""

from collections.abc import Callable
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)


def internal(*names: str) -> Callable[[Class], Class]:
    def hide(cls: Any) -> Any:
        cls.__dir__ = lambda self: [name for name in object.__dir__(self) if name not in names]
        return cls

    return hide
