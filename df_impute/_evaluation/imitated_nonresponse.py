"""Each respondent's chance of not answering, from a forest (Loh, Eltinge, Cho and Li, 2019)."""

from collections.abc import Sequence

import numpy as np

from df_impute._arrays.array_types import Floats, Mask
from df_impute._arrays.columns import ArrayTable
from df_impute._numerics.binning import Binning, Features
from df_impute._numerics.trees.forest import grow_forest
from df_impute._numerics.trees.prediction_trees import Grower, Growth
from df_impute.errors import DataError, few

_TREES = 200
_FEWEST_HOLES = 10
_EXTREME = 0.002  # no chance lies nearer to 0 or 1, so that the log odds are finite


def nonresponse_chances(
    table: ArrayTable,
    columns: Sequence[str],
    predictors: Sequence[str],
    holes: Mask,
    answered: Mask,
    rng: np.random.Generator,
) -> Floats:
    """The out-of-bag chance of a hole, for the `answered` rows. Predictors may have holes too."""
    if holes.sum() < _FEWEST_HOLES or not predictors:
        raise DataError(
            f"To imitate the nonresponse in {few(columns)} takes other columns and at least "
            f'{_FEWEST_HOLES} real holes; it has {holes.sum()}. Use mechanism="mar" instead.'
        )
    used = [table[name] for name in predictors]
    binnings = [Binning.of(column.kind, column.values, len(column.levels)) for column in used]
    features = Features.of(binnings, [column.values for column in used], len(holes))
    rows = np.flatnonzero(holes | answered)
    flags = holes[None, rows].astype(np.float64)
    # Leaves that expect a few holes keep the chances from being mostly noise.
    min_leaf = max(5, int(len(rows) ** 0.5 / 4))
    growth = Growth("guide", min_leaf=min_leaf, n_tried=int(np.ceil(len(used) ** 0.5)))
    classes = holes[rows].astype(np.intp)
    grower = Grower(
        features, np.arange(len(used)), rows, flags, np.ones(len(rows)), growth, classes
    )
    chances = grow_forest(grower, _TREES, rng).out_of_bag[answered[rows], 0]
    return np.clip(chances, _EXTREME, 1 - _EXTREME)
