"""Drop donors at random when they far outnumber the recipients.

The extra noise is tiny beside the sampling error, and the spread between imputations holds it.
Who is dropped depends on the predictors alone, so that no model is biased.
"""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.compiling import kernel, lean_kernel
from df_impute.imputation.task import Task

_CROWD = 3


def thinned(task: Task) -> Task:
    count, features = len(task.recipients), task.features
    # A fit takes some 350 bytes for each donor, so very large frames get fewer for each recipient.
    size = min(4000 + 15 * count, max(400_000, 3 * count // 2))
    kept = task.sample(size)
    if isinstance(kept, slice):
        return task
    bins, predictors, each = features.bins, task.predictors.all, min(5.0, size / count / 3)
    short, shortage = _shortage(
        bins, predictors, features.n_bins.max(), task.recipients, task.donors[kept], each
    )
    if not len(short):
        return task.among(kept)
    # Where recipients crowd into a rare bin of some predictor, that bin keeps more of its donors.
    needs = _largest(bins, predictors[short], task.donors, shortage[short])
    chosen = task.rng.random(len(needs)) * len(needs) < needs * size
    chosen[kept] = True
    return task.among(chosen)


@kernel
def _shortage(
    bins: Ints, predictors: Ints, n_bins: int, recipients: Ints, kept: Ints, each: float
) -> tuple[Ints, Floats]:
    """The predictors with a crowded bin that lacks `each` donors for every recipient.

    Also gives (predictors, bins): how many are lacking, for each one that was kept.
    """
    wanted, found = np.zeros((len(predictors), n_bins)), np.zeros((len(predictors), n_bins))
    short, n_short = np.empty(len(predictors), np.intp), len(predictors)
    for f in range(len(predictors)):
        short[f] = f
    _tally(bins, predictors, short, recipients, wanted)
    start, stop = 0, 256
    while n_short and start < len(kept):  # most predictors have enough after a few rows
        _tally(bins, predictors, short[:n_short], kept[start:stop], found)
        still, n_short, start, stop = short[:n_short], 0, stop, 2 * stop
        for f in still:
            lacking = False
            for b in range(n_bins):
                lacking |= (wanted[f, b] >= _CROWD) & (found[f, b] < each * wanted[f, b])
            short[n_short] = f
            n_short += lacking
    for f in short[:n_short]:
        for b in range(n_bins):
            missing = each * wanted[f, b] - found[f, b] if wanted[f, b] >= _CROWD else 0.0
            wanted[f, b] = missing / max(found[f, b], 0.25)
    return short[:n_short], wanted


@lean_kernel
def _tally(bins: Ints, predictors: Ints, among: Ints, rows: Ints, counts: Floats) -> None:
    for row in rows:
        for k in range(len(among)):
            f = np.uintp(among[k])
            counts[f, bins[np.uintp(row), np.uintp(predictors[f])]] += 1


@kernel
def _largest(bins: Ints, predictors: Ints, rows: Ints, by_bin: Floats) -> Floats:
    """For each row, the largest value among its bins, and at least 0."""
    largest = np.zeros(len(rows))
    for i in range(len(rows)):
        for f in range(len(predictors)):
            own = by_bin[f, bins[np.uintp(rows[i]), np.uintp(predictors[f])]]
            largest[i] = max(largest[i], own)
    return largest
