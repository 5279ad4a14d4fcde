"""The standard normal distribution within limits, accurate far into either tail."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from df_impute._arrays.array_types import Floats


def truncated_normal(low: Floats, high: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """A draw between each pair of limits, and the log of the probability between them."""
    mirrored = low > -high  # the lower tail is the accurate one
    start = np.where(mirrored, -high, low)
    end = np.where(mirrored, -low, high)
    with np.errstate(divide="ignore", invalid="ignore"):
        # Invert the distribution function, in logs so that a far tail does not underflow.
        log_below_end = log_ndtr(end)
        share = -np.expm1(log_ndtr(start) - log_below_end)  # of that mass, within the limits
        log_quantile = log_below_end + np.log1p(-share * rng.random(share.shape))
        draws = np.clip(ndtri_exp(log_quantile), start, end)
        log_probability = np.where(share > 0, log_below_end + np.log(share), -np.inf)
    return np.where(mirrored, -draws, draws), log_probability
