"""Kernels that allocate nothing, compiled without reference counts."""

from collections.abc import Callable
from typing import cast

import numpy as np

from df_impute.compiling import Function, kernel

# Given a literal, numba would compile the kernel that it is passed to once more.
variable = cast(Callable[[int], int], np.intp)


def lean_kernel(function: Function) -> Function:
    """Counting references to each array in each call took a third of a small node's time."""
    compiled = kernel(function)
    getattr(compiled, "targetoptions", {})["_nrt"] = False  # absent if numba is switched off
    return compiled
