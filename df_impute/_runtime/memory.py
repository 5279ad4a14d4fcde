"""Refuse work that cannot fit in memory, before it starts."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from df_impute.errors import DataError

# A container sees the whole machine's memory, but is killed at the limit that these files give.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_NEVER_REFUSED = 2**27  # bytes; for less, the system is not even asked
_KEPT_BLOCK = 31 * 2**20  # just under the most that glibc learns from


def capacity() -> int:
    """The bytes that this process could still take, if it had the machine to itself."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for path in _LIMIT_FILES:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return int(min(limits) - psutil.Process().memory_info().rss)


def keep_freed_blocks() -> None:
    """Spare each fit the page faults on its arrays, which took a fifth of a sweep.

    glibc hands large blocks back to the system, until it has once been given back a larger one.
    """
    np.empty(_KEPT_BLOCK, dtype=np.uint8)


def require(needed: float, what: str, remedy: str) -> None:
    """Raise unless there is room for `needed` bytes."""
    if needed <= _NEVER_REFUSED:
        return
    room = capacity()
    if needed > room:
        raise DataError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and there is room for "
            f"{max(room, 0) / 1e9:,.1f} GB. {remedy}"
        )


def how_many_fit(wanted: int, each: float, besides: float) -> int:
    """How many of the `wanted` jobs can run at once, and at least one."""
    if wanted * each + besides <= _NEVER_REFUSED:
        return wanted
    return max(1, min(wanted, int((capacity() - besides) // each)))
