"""Drop donors at random when they far outnumber the recipients.

The extra noise is tiny beside the sampling error, and the spread between imputations holds it.
Who is dropped depends on the predictors alone, so that no model is biased.
"""

import numpy as np

from df_impute._arrays.array_types import Floats, Ints
from df_impute._imputation import tuning
from df_impute._imputation.methods.task import Task
from df_impute._runtime.compiling import kernel, lean_kernel

_CROWDED = 3  # times a bin's share of the donors
_FIRST_BATCH = 256  # of the kept donors to tally; each further batch is twice as large


def thinned(task: Task) -> Task:
    """The task with a random sample of its donors, and more of those like its recipients."""
    count = len(task.recipients)
    features = task.features
    size = tuning.BASE_DONORS + tuning.DONORS_PER_RECIPIENT * count
    size = min(size, max(tuning.MOST_DONORS, 3 * count // 2))
    if task.is_rough:
        size = min(size, max(tuning.ROUGH_DONORS, count))
    kept = task.sample(size)
    if isinstance(kept, slice):  # all of them
        return task

    bins = features.bins
    predictors = np.concatenate((task.predictors.for_trees, task.predictors.shrunken))
    crowded, ratios = _crowding(
        bins, predictors, features.n_bins.max(), task.recipients, task.donors[kept]
    )
    if not len(crowded):
        return task.among(kept)

    # Where recipients crowd into a rare group, more of its donors are kept.
    likeness = _products(bins, predictors[crowded], task.donors, ratios[crowded])
    alike = np.flatnonzero(likeness > 1)
    # Priority sampling: a donor's chance to clear the bar is in proportion to its likeness.
    priorities = likeness[alike] / task.rng.random(len(alike))
    bar = _CROWDED * len(likeness) / size
    most = size // 3
    if len(alike) > most:
        bar = max(bar, np.partition(priorities, -most)[-most])
    chosen = np.zeros(len(likeness), dtype=bool)
    chosen[kept] = True
    chosen[alike[priorities > bar]] = True
    return task.among(chosen)


@kernel
def _crowding(
    bins: Ints, predictors: Ints, n_bins: int, recipients: Ints, kept: Ints
) -> tuple[Ints, Floats]:
    """The predictors with a bin that holds clearly more than its share of the recipients.

    Also gives (predictors, bins): how many times its share such a bin holds, and 1 for the others.
    """
    wanted = np.zeros((len(predictors), n_bins))  # recipients in each bin
    found = np.zeros((len(predictors), n_bins))  # kept donors in each bin
    crowded = np.empty(len(predictors), np.intp)
    count = len(predictors)  # the first so many of `crowded` are still in doubt
    for f in range(len(predictors)):
        crowded[f] = f
    _tally(bins, predictors, crowded, recipients, wanted)

    # How many kept donors each bin needs.
    per_recipient = len(kept) / len(recipients)
    enough = np.empty(wanted.shape)
    for f in range(len(predictors)):
        for b in range(n_bins):
            # The least expected count from which this one is within four deviations, plus two.
            expected = max(np.sqrt(wanted[f, b] + 2) - 2, 0.0) ** 2
            enough[f, b] = per_recipient * min(wanted[f, b] / _CROWDED, expected)

    start = 0
    stop = _FIRST_BATCH
    while count and start < len(kept):  # most predictors have enough after some of the rows
        _tally(bins, predictors, crowded[:count], kept[start:stop], found)
        still = crowded[:count]
        count = 0
        start = stop
        stop = 2 * stop
        for f in still:
            lacking = False
            for b in range(n_bins):
                lacking |= found[f, b] < enough[f, b]
            crowded[count] = f
            count += lacking

    # The ratios take the place of the counts in `wanted`.
    for f in crowded[:count]:
        for b in range(n_bins):
            ratio = per_recipient * wanted[f, b] / max(found[f, b], 0.25)
            wanted[f, b] = ratio if found[f, b] < enough[f, b] else 1.0
    return crowded[:count], wanted


@lean_kernel
def _tally(bins: Ints, predictors: Ints, among: Ints, rows: Ints, counts: Floats) -> None:
    """Add these rows to the (predictors, bins) `counts`, for the predictors at places `among`."""
    for row in rows:
        for k in range(len(among)):
            f = np.uintp(among[k])
            counts[f, bins[np.uintp(row), np.uintp(predictors[f])]] += 1


@kernel
def _products(bins: Ints, predictors: Ints, rows: Ints, by_bin: Floats) -> Floats:
    """For each row, the product of its bins' values, short of overflow."""
    products = np.empty(len(rows))
    for i in range(len(rows)):
        product = 1.0
        for f in range(len(predictors)):
            product *= by_bin[f, bins[np.uintp(rows[i]), np.uintp(predictors[f])]]
        products[i] = min(product, 1e100)
    return products
