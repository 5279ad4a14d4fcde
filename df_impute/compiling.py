"""The one set of options under which every numba kernel is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets loops vectorise. Full fastmath would break isnan.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
    "no_cfunc_wrapper": True,
}

# Given a literal, numba would compile the kernel that it is passed to once more.
variable = cast(Callable[[int], int], np.intp)


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache the result on disk.

    numba notices changes to a kernel's own file only, so keep the kernels that it calls there too.
    """
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # a read-only install with no writable cache folder
        return cast(Function, numba.njit(**_OPTIONS)(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, compiled without reference counts.

    Counting references to each array in each call took a third of a small tree node's time.
    """
    compiled = kernel(function)
    getattr(compiled, "targetoptions", {})["_nrt"] = False  # absent if numba is switched off
    return compiled
