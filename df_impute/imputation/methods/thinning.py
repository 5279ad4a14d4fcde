"""Drop donors at random when they far outnumber the recipients.

The extra noise is tiny beside the sampling error, and the spread between imputations holds it.
Who is dropped depends on the predictors alone, so that no model is biased.
"""

import numpy as np

from df_impute.arrays import Floats, Ints
from df_impute.compiling import kernel
from df_impute.imputation.task import Task


def thinned(task: Task) -> Task:
    count, features = len(task.recipients), task.features
    # A fit takes some 350 bytes for each donor, so very large frames get fewer for each recipient.
    size = min(4000 + 15 * count, max(400_000, 3 * count // 2))
    kept = task.sample(size)
    if isinstance(kept, slice):
        return task
    # Where recipients crowd into a rare bin of some predictor, that bin keeps more of its donors.
    predictors, each = task.predictors.all, min(5.0, size / count / 3)
    shortage = _shortage(
        features.bins, features.n_bins, predictors, task.recipients, task.donors[kept], each
    )
    if len(short := shortage.any(axis=1).nonzero()[0]):
        chances = np.zeros(len(task.donors))
        for f in short:
            np.maximum(chances, shortage[f][features.bins[task.donors, predictors[f]]], out=chances)
        chosen = task.rng.random(len(chances)) * len(chances) < chances * size
        chosen[kept] = True
        return task.among(chosen)
    return task.among(kept)


@kernel
def _shortage(
    bins: Ints, n_bins: Ints, predictors: Ints, recipients: Ints, kept: Ints, each: float
) -> Floats:
    """(predictors, bins): the donors lacking for `each` per recipient, relative to those kept."""
    most = 0
    for feature in predictors:
        most = max(most, n_bins[feature])
    wanted, found = np.zeros((len(predictors), most)), np.zeros((len(predictors), most))
    for counts, rows, weight in ((wanted, recipients, each), (found, kept, 1.0)):
        for i in range(len(rows)):
            for f in range(len(predictors)):
                counts[f, bins[np.uintp(rows[i]), np.uintp(predictors[f])]] += weight
    for f in range(len(predictors)):
        for b in range(most):
            wanted[f, b] = max(wanted[f, b] - found[f, b], 0.0) / max(found[f, b], 0.25)
    return wanted
