"""What it costs to mistake one ordered class for another (George, Lu and Chang, 2016)."""

import numpy as np

from df_impute.arrays import Floats, Ints


def ordinal_costs(sizes: Floats | Ints, positions: Floats | Ints) -> Floats:
    """(true, predicted): the distance, times a factor that is large for predicting a rare class."""
    distances = np.abs(np.subtract.outer(positions, positions))
    return np.asarray(distances * (sizes.sum() - sizes)[:, None] / sizes, dtype=np.float64)
