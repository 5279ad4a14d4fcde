"""Kernels that allocate nothing, compiled without reference counts."""

from df_impute.compiling import Function, kernel


def lean_kernel(function: Function) -> Function:
    """Counting references to each array in each call took a third of a small node's time."""
    compiled = kernel(function)
    getattr(compiled, "targetoptions", {})["_nrt"] = False  # absent if numba is switched off
    return compiled
