"""Sort rows by which of their covariates were imputed, the same way in every frame."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from df_impute._arrays.array_types import Ints, Mask
from df_impute._arrays.grouping import cross, members

MAX_BLOCKS = 100
COMPLETE = "(complete)"
MERGED = "(rare patterns)"


class Patterns:
    """Block 0 holds the complete cases. The others follow by size, and the merged ones come last.

    Parameters
    ----------
    holes : for each frame, a (rows, columns) array that marks the imputed cells.
    min_rows : patterns with fewer rows are merged, as are all but the largest hundred.

    Attributes
    ----------
    labels : each block's imputed columns.
    merged : how many patterns share the last block, or 0.
    """

    def __init__(self, names: Sequence[str], holes: Iterable[Mask], min_rows: int) -> None:
        # A pattern counts with the most rows that it has in any frame.
        counts: Counter[tuple[bool, ...]] = Counter()
        for marks in holes:
            codes, keys = _distinct(marks)
            counts |= Counter(dict(zip(keys, np.bincount(codes).tolist(), strict=True)))
        order = sorted(filter(any, counts), key=lambda key: (-counts[key], key))
        common = [key for key in order if counts[key] >= min_rows][: MAX_BLOCKS - 1]
        self.merged = len(order) - len(common)
        if self.merged == 1:  # nothing to merge it with
            common = order
            self.merged = 0
        self._blocks = {key: i for i, key in enumerate([(False,) * len(names), *common])}
        self.labels = [COMPLETE, *(" + ".join(np.array(names)[list(key)]) for key in common)]
        if self.merged:
            self.labels.append(MERGED)

    def split(self, holes: Mask) -> list[Ints]:
        """The positions of each block's rows."""
        codes, keys = _distinct(holes)
        merged_block = len(self._blocks)
        block = np.array([self._blocks.get(key, merged_block) for key in keys], int)
        return members(block[codes], len(self.labels))


def _distinct(holes: Mask) -> tuple[Ints, list[tuple[bool, ...]]]:
    """The number of each row's pattern, and the patterns."""
    codes, example = cross(np.packbits(holes, axis=1).T.astype(np.intp), len(holes))
    return codes, list(map(tuple, holes[example].tolist()))
