"""Random numbers that belong to a row, whatever other rows come with it.

A generator would deal its numbers out in the order of the batch. So each row gets a key from its
own content, and each random number is a hash of that key and of what the number is for.
"""

import zlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from df_impute._arrays.array_types import Floats
from df_impute._runtime.compiling import kernel

Keys: TypeAlias = npt.NDArray[np.uint64]


def row_keys(values: Floats, ids: Sequence[Sequence[Any]], seed: int) -> Keys:
    """A key for each row of (columns, rows) `values`, and of these columns of ids.

    Rows that are equal in everything are numbered, since they would otherwise all get one draw.
    """
    codes = [[zlib.crc32(str(label).encode()) for label in column] for column in ids]
    words = np.vstack([values, *codes]) + 0.0  # which makes -0.0 the same as 0.0
    words[np.isnan(words)] = np.inf  # NaN has many bit patterns
    keys = _hash_columns(words.view(np.uint64), np.uint64(seed % 2**64))
    order = keys.argsort(kind="stable")
    ordered = keys[order]
    earlier_copies = np.arange(len(keys)) - np.searchsorted(ordered, ordered)
    keys[order] += earlier_copies.astype(np.uint64)
    return keys


@kernel
def uniforms(keys: Keys, purpose: int, tries: int, count: int) -> Floats:
    """(keys * tries, count) numbers between 0 and 1. Each `purpose` has its own."""
    numbers = np.empty((len(keys) * tries, count))
    for row in range(len(keys)):
        start = _mixed(_mixed(keys[row]) + np.uint64(purpose))
        for attempt in range(tries):
            for i in range(count):
                bits = _mixed(start + np.uint64(attempt * count + i))
                numbers[row * tries + attempt, i] = (bits >> np.uint64(11)) * 2.0**-53
    return numbers


@kernel
def _hash_columns(words: Keys, seed: np.uint64) -> Keys:
    keys = np.empty(words.shape[1], np.uint64)
    for row in range(len(keys)):
        key = _mixed(seed)
        for column in range(len(words)):
            key = _mixed(key ^ words[column, row])
        keys[row] = key
    return keys


@kernel
def _mixed(word: Any) -> Any:
    """SplitMix64: every bit of the result depends on every bit of the word."""
    word = (word + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))
