"""The most that may be asked for, so that a slip of the finger is refused and does not hang.

Each limit lies far beyond any sound analysis. docs/scaling.md lists them.
"""

import operator
from typing import Any

from df_impute.errors import DataError

IMPUTATIONS = 100_000
ITERATIONS = 1_000_000
CHAINS = 1_000
TREES = 100_000
RESAMPLES = 100_000  # bootstrap samples and permutations
REPEATS = 10_000
CANDIDATES = 10_000
MODELS = 2**20
UNITS = 5_000  # of a hidden layer, or landmarks of a kernel
JOBS = 10_000
LISTED = 1_000_000  # items in one list of levels, codes or columns
GENERATED_ROWS = 100_000
GENERATED_COLUMNS = 1_000
# For numbers that cost nothing, such as the size of a leaf. Kernels hold them in 64 bits.
ANY = 2**63 - 1


def positive(name: str, value: Any, most: int = ANY, *, least: int = 1) -> int:
    """An argument that counts something, as a plain int."""
    if isinstance(value, bool) or not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r:.40}.")
    if value > most:
        raise DataError(f"{name}={value!s:.40} is past the limit of {most:,}. Ask for less.")
    return operator.index(value)
