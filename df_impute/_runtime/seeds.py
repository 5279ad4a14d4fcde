"""The `seed=` of every verb."""

import operator
from typing import TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.Generator | None


def fixed_seed(seed: Seed) -> int:
    """A seed that can be recorded, so that even an unseeded run can be repeated."""
    if seed is None or isinstance(seed, np.random.Generator):
        return int(np.random.default_rng(seed).integers(2**53))
    if not hasattr(seed, "__index__") or seed < 0:
        raise ValueError(f"seed must be a whole number of at least 0, or None; got {seed!r:.40}.")
    return operator.index(seed)
