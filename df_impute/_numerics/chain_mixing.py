"""Whether chains have mixed, by the rank-based measures of Vehtari et al. (2021).

Every function takes (chains, draws, ...) and treats each trailing position by itself. One that is
constant or holds a NaN gets NaN, and so does everything if the chains have fewer than four draws.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats

_FEWEST_DRAWS = 4


def r_hat(draws: Floats) -> Floats:
    """Split R-hat: the larger of that of the ranks, and that of the distances from the median.

    Examples
    --------
    >>> draws = np.random.default_rng(1).normal(size=(4, 1000))
    >>> float(r_hat(draws).round(2)), bool(r_hat(draws + np.arange(4)[:, None]) > 1.4)
    (1.0, True)
    """

    def larger(halves: Floats) -> float:
        folded = np.abs(halves - np.median(halves))
        bulk = _scale_reduction(_normal_scores(halves))
        tails = _scale_reduction(_normal_scores(folded))
        return float(np.fmax(bulk, tails))

    return _for_each(larger, draws)


def effective_size(draws: Floats) -> Floats:
    """How many independent draws would locate the centre of the distribution as well (bulk ESS).

    Examples
    --------
    >>> draws = np.random.default_rng(1).normal(size=(4, 1000))
    >>> float(effective_size(np.repeat(draws, 5, axis=1)).round(-3))
    4000.0
    """
    return _for_each(lambda halves: _effective_size(_normal_scores(halves)), draws)


def autocovariance(draws: Floats) -> Floats:
    """Each chain's autocovariance at the lags 0, 1, ..., in the shape of `draws`."""
    length = draws.shape[1]
    # Padding to twice the length keeps the transform from wrapping the end round to the start.
    spectrum = np.fft.rfft(draws - draws.mean(axis=1, keepdims=True), 2 * length, axis=1)
    return np.asarray(np.fft.irfft(np.abs(spectrum) ** 2, axis=1)[:, :length] / length)


def _for_each(measure: Callable[[Floats], float], draws: Floats) -> Floats:
    """Apply a measure to the half chains of each quantity. A trend makes the halves disagree."""
    draws = np.asarray(draws, dtype=float)
    result = np.full(draws.shape[2:], np.nan)
    half = draws.shape[1] // 2
    if draws.shape[1] >= _FEWEST_DRAWS:
        halves = np.concatenate([draws[:, :half], draws[:, -half:]])
        for place in np.ndindex(result.shape):
            own = halves[:, :, *place]
            if np.isfinite(own).all() and np.ptp(own) > 0:
                result[place] = measure(own)
    return result


def _normal_scores(values: Floats) -> Floats:
    """The normal quantiles of the ranks among all chains, with Blom's offsets."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2  # ties share their mean rank
    return np.asarray(special.ndtri((ranks - 3 / 8) / (values.size + 1 / 4))[which])


def _variances(chains: Floats) -> tuple[float, float]:
    """The variance within the chains, and an estimate of the whole that counts their gaps too."""
    # Taking off the first draw gives a constant chain a variance of exactly zero.
    within = float((chains - chains[:, :1]).var(axis=1, ddof=1).mean())
    between = float(chains.mean(axis=1).var(ddof=1))
    return within, within * (1 - 1 / chains.shape[1]) + between


def _scale_reduction(chains: Floats) -> float:
    within, whole = _variances(chains)
    with np.errstate(divide="ignore", invalid="ignore"):  # chains that are stuck apart give inf
        return float(np.sqrt(np.divide(whole, within)))


def _effective_size(chains: Floats) -> float:
    """Geyer's rule: sum pairs of autocorrelations while they are positive, and never rising."""
    within, whole = _variances(chains)
    correlation = 1 - (within - autocovariance(chains).mean(axis=0)) / whole
    correlation[0] = 1
    pairs = correlation[: len(correlation) // 2 * 2].reshape(-1, 2).sum(axis=1)
    n_positive = int(np.argmax(np.append(pairs[:-1], 0) <= 0))
    never_rising = np.minimum.accumulate(pairs[:n_positive])
    autocorrelation_time = 2 * never_rising.sum() - 1 + max(correlation[2 * n_positive], 0)
    # Chains that alternate could otherwise claim any size.
    return float(chains.size / max(autocorrelation_time, 1 / np.log10(chains.size)))
