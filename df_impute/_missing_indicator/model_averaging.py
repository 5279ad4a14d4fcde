"""Weigh the models by information criteria: all of them, or a sample if they are too many."""

from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import special

from df_impute._arrays.array_types import Floats, Mask
from df_impute._missing_indicator.block_models import BlockFit, Blocks

CRITERIA = ("aic", "ric", "bic")
_NEGLIGIBLE = 1e-14
_STARTS_IN_ALL = 12
_FEWEST_SCANS = 20
_SCANS_IN_ALL = 200  # pooling averages the noise of sampling, so the frames share the work
_CACHED_NUMBERS = 20_000_000


class Average(NamedTuple):
    """`inclusion` is the weight of the models in which each pattern has its own block."""

    model: BlockFit
    inclusion: Floats


class Weighing(NamedTuple):
    average: Average
    best: Average


def estimator_name(criterion: str, selects: bool) -> str:
    """What results call the average by a criterion, or the best model by it."""
    return f"{criterion}_selected" if selects else criterion


def weigh(
    blocks: Blocks, max_models: int, frames: int, rng: np.random.Generator, tick: Callable[[], None]
) -> dict[str, Weighing]:
    """The average and the best model, by each criterion, in one of so many `frames`."""
    count = len(blocks.sizes)
    # What AIC, RIC and BIC charge for one parameter.
    prices = [2, 2 * np.log(max(blocks.sizes.sum(), 1)), np.log(blocks.counts.sum())]
    found = {}

    @lru_cache(max(_CACHED_NUMBERS // blocks.layout.size**2, 8))
    def cached(key: bytes) -> BlockFit:
        return blocks.model(np.frombuffer(key, bool))

    def fitted(own: Mask) -> BlockFit:
        return cached(own.tobytes())

    def penalised(price: float, own: Mask) -> float:
        tick()
        return float(fitted(own).log_likelihood - price * (blocks.sizes @ own) / 2)

    scores = [partial(penalised, price) for price in prices]
    sampled = 2**count > max_models
    # Patterns that err alike agree with each other, which makes peaks that no single change joins.
    # A peak that is hard to find by one criterion is often easy by another.
    shares = np.linspace(0, 1, max(_STARTS_IN_ALL // frames, 3))
    starts = rng.random((len(shares), count)) < shares[:, None]
    peaks = [_climb(score, start) for score in scores for start in starts] if sampled else []
    for criterion, score in zip(CRITERIA, scores, strict=True):
        if not sampled:
            models = np.array(list(product([False, True], repeat=count)), bool)
            weights = special.softmax([score(own) for own in models])
            inclusion = weights @ models
            best = models[weights.argmax()]
        else:
            scans = max(max_models // count, _FEWEST_SCANS, _SCANS_IN_ALL // frames)
            models, weights, inclusion = _sample(score, peaks, scans, rng)
            best = _climb(score, max(models, key=score))
        average = Average(_mixture(fitted, models, weights), inclusion)
        found[criterion] = Weighing(average, Average(fitted(best), best.astype(float)))
    return found


def _mixture(fitted: Callable[[Mask], BlockFit], models: Mask, weights: Floats) -> BlockFit:
    """The variance of the mixture adds the models' disagreement to their own variances."""
    used = weights > _NEGLIGIBLE
    weights = weights[used] / weights[used].sum()
    estimates = []
    within = np.zeros(1)
    df = 0.0
    for own, weight in zip(models[used], weights, strict=True):
        model = fitted(own)
        estimates.append(model.estimate)
        within = within + weight * model.covariance
        df += weight * model.df
    mean = weights @ np.array(estimates)
    gaps = np.array(estimates) - mean
    return BlockFit(mean, within + (gaps.T * weights) @ gaps, df, np.nan)


def _sample(
    score: Callable[[Mask], float], starts: list[Mask], scans: int, rng: np.random.Generator
) -> tuple[Mask, Floats, Floats]:
    """Gibbs sampling, a block at a time. Gives the models seen, their weights, and the inclusion.

    Both sides of each choice count, by their chances. The models that the first third of the
    scans met get their exact relative weights, and the later scans say how much they weigh
    together. So there is next to no noise unless the weight is spread over very many models.
    """
    peaks = sorted(np.unique([_climb(score, start) for start in starts], axis=0), key=score)
    count = len(starts[0])
    own = peaks[-1]
    # A move flips one block, or leaps between the highest peak and another.
    moves = [*np.eye(count, dtype=bool), *(own ^ peak for peak in peaks[:-1])]
    weights: dict[bytes, float] = defaultdict(float)
    inclusion = np.zeros(count)
    met: list[bytes] = []
    for scan in range(scans):
        if scan == scans // 3:
            around = ((peak ^ move).tobytes() for peak in peaks for move in moves)
            met = list(dict.fromkeys([*weights, *around]))
            weights = defaultdict(float)
        for block, move in enumerate(moves):
            other = own ^ move
            chance = float(special.expit(score(other) - score(own)))
            weights[own.tobytes()] += 1 - chance
            weights[other.tobytes()] += chance
            if block < count:
                inclusion[block] += chance if other[block] else 1 - chance
            own = other if rng.random() < chance else own

    total = sum(weights.values())
    together = sum(weights[key] for key in met)
    exact = special.softmax([score(np.frombuffer(key, bool)) for key in met])
    weights.update(zip(met, together * exact, strict=True))
    models = np.array([np.frombuffer(key, bool) for key in weights])
    shares = np.array(list(weights.values())) / total
    # The exact weights decide the inclusion as far as their models hold the weight.
    trust = together / total
    inclusion = trust * shares @ models + (1 - trust) * inclusion / scans
    return models, shares, inclusion


def _climb(score: Callable[[Mask], float], own: Mask) -> Mask:
    """Change one block at a time, for as long as that helps."""
    moved = True
    while moved:
        moved = False
        for move in np.eye(len(own), dtype=bool):
            if score(own ^ move) > score(own):
                own = own ^ move
                moved = True
    return own
