"""Intervals that stay between 0 and 1, for probabilities that are no simple shares."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from df_impute._estimation.pooling.rubins_rules import Pooled
from df_impute._estimation.pooling.scales import Scale, Shown, critical_value


@dataclass(frozen=True)
class Probability(Scale):
    """Intervals that are symmetric in the log odds."""

    def show(self, pooled: Pooled, level: float) -> Shown:
        p = pooled.estimate
        with np.errstate(divide="ignore", invalid="ignore"):
            margin = critical_value(pooled.df, level) * pooled.std_error / (p * (1 - p))
            log_odds = special.logit(p)
            return Shown(p, 1.0, special.expit(log_odds - margin), special.expit(log_odds + margin))


@dataclass(frozen=True)
class Surviving(Scale):
    """Intervals that are symmetric in log(-log S). Before the first event they have no width."""

    def show(self, pooled: Pooled, level: float) -> Shown:
        share = pooled.estimate
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            margin = critical_value(pooled.df, level) * pooled.std_error / (share * -np.log(share))
            return Shown(share, 1.0, share ** np.exp(margin), share ** np.exp(-margin))
