"""The standard normal distribution within limits, accurate far into either tail."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from df_impute._arrays.array_types import Floats


def truncated_normal(low: Floats, high: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A draw between each pair of limits, and the log of the probability between them."""
    mirrored = low > -high  # the lower tail is the accurate one
    start, end = np.where(mirrored, -high, low), np.where(mirrored, -low, high)
    with np.errstate(divide="ignore", invalid="ignore"):
        top = log_ndtr(end)
        share = -np.expm1(log_ndtr(start) - top)
        draws = np.clip(ndtri_exp(top + np.log1p(-share * rng.random(share.shape))), start, end)
        return np.where(mirrored, -draws, draws), np.where(share > 0, top + np.log(share), -np.inf)
