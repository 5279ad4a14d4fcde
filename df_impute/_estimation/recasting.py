"""Make a special kind of `Estimates` from a plain one."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, TypeVar

from df_impute._estimation.estimates import Estimates

_Special = TypeVar("_Special")


def recast(estimates: Estimates[Any], kind: Callable[..., _Special], **more: Any) -> _Special:
    """The same estimates as a subclass, whose own fields are in `more`."""
    return kind(**{each.name: getattr(estimates, each.name) for each in fields(Estimates)} | more)
