"""The one set of options under which every numba kernel is compiled.

Whatever we use of numba's private side stands in this file, and its tests fail if numba drops it.
"""

import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher

from df_impute._runtime import interrupts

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
TRUE = cast(bool, np.True_)
FALSE = cast(bool, np.False_)


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and cache the result on disk."""
    compiled: Any
    try:
        # numba names a cache after its function, and would miss a change to one that it calls.
        function.__qualname__ += f"_{_checksum(function.__module__):08x}"
        compiled = numba.njit(cache=True, **_OPTIONS)(function)
    except (OSError, RuntimeError):  # an install without source, or with nowhere to write
        compiled = numba.njit(**_OPTIONS)(function)
    if isinstance(compiled, CPUDispatcher):  # it is a plain function if numba is switched off
        compiled.__class__ = _Kernel
    return cast(Function, compiled)


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, compiled without reference counts.

    Counting references to each array in each call took a third of a small tree node's time.
    """
    compiled = kernel(function)
    getattr(compiled, "targetoptions", {})["_nrt"] = False  # absent if numba is switched off
    return compiled


class _Kernel(CPUDispatcher):
    """numba cannot take a KeyboardInterrupt while it compiles or hands back a result."""

    __call__ = interrupts.whole(CPUDispatcher.__call__)

    def compile(self, sig: Any) -> Any:
        # Compiling one kernel may take many that it calls. Between them it is safe to stop.
        interrupts.raise_if_pressed()
        compiled = super().compile(sig)
        interrupts.raise_if_pressed()
        if self.stats.cache_misses:
            _explain_the_wait()
        return compiled


@cache
def _explain_the_wait() -> None:
    """Once, and only to a person: logs and pipes stay clean."""
    in_notebook = "ipykernel" in sys.modules
    if in_notebook or (sys.stderr is not None and sys.stderr.isatty()):
        print(
            "df_impute is compiling its inner loops for this computer. That takes some seconds, "
            "and only once after installing.",
            file=sys.stderr,
        )


@cache
def _checksum(name: str) -> int:
    """Of a module's source, and of those modules of ours from which it imports, at any depth."""
    module = sys.modules[name]
    homes = {
        value.__name__ if inspect.ismodule(value) else str(getattr(value, "__module__", ""))
        for value in vars(module).values()
    }
    imported = [_checksum(h) for h in sorted(homes - {name}) if h.startswith("df_impute.")]
    return zlib.crc32(f"{imported}{inspect.getsource(module)}".encode())
