"""Every block model fitted as it is written: all the rows, and a wide matrix."""

from itertools import product

import numpy as np
import statsmodels.api as sm
from scipy import optimize, special, stats


def fit_model(family, x, y, block, own):
    """Coefficients, their covariance, the log-likelihood, and the number of parameters.

    `block` is each row's pattern, 0 for the complete cases. `own` lists those that get a block.
    """
    wide = np.hstack([x, *(x * (block == j)[:, None] for j in own)])
    side = np.column_stack([~np.isin(block, own), *(block == j for j in own)]).astype(float)
    shown = np.arange(x.shape[1])
    if family.startswith("ordered"):
        estimate, covariance, value = _ordered(wide, y, side, family == "ordered_probit")
        shown = np.append(shown, wide.shape[1] + np.arange(y.max()))
    elif family in ("negative_binomial", "gaussian_by_pattern"):
        estimate, covariance, value = _dispersed(wide, y, side, family == "negative_binomial")
    else:
        result = _STATSMODELS[family](y, wide)
        estimate, covariance, value = result.params.ravel("F"), result.cov_params(), result.llf
        shown = np.flatnonzero(np.arange(len(estimate)) % wide.shape[1] < x.shape[1])
    return estimate[shown], covariance[np.ix_(shown, shown)], value, len(estimate)


def averages(family, x, y, block):
    """By criterion: the estimates, their standard errors, the inclusion, and the best model's."""
    patterns = np.arange(1, block.max() + 1)
    models = np.array(list(product([False, True], repeat=len(patterns))))
    fits = [fit_model(family, x, y, block, patterns[own]) for own in models]
    estimates, covariances, values, sizes = map(np.array, zip(*fits, strict=True))
    prices = {"aic": 2, "ric": 2 * np.log(sizes[-1] - sizes[0]), "bic": np.log(len(y))}
    found = {}
    for name, price in prices.items():
        weights = special.softmax(values - price * sizes / 2)
        mean = weights @ estimates
        variance = weights @ (np.diagonal(covariances, axis1=1, axis2=2) + (estimates - mean) ** 2)
        found[name] = mean, np.sqrt(variance), weights @ models, estimates[weights.argmax()]
    return found


_STATSMODELS = {
    "gaussian": lambda y, x: sm.OLS(y, x).fit(),
    "logit": lambda y, x: sm.Logit(y, x).fit(disp=0),
    "probit": lambda y, x: sm.GLM(y, x, sm.families.Binomial(sm.families.links.Probit())).fit(
        tol=1e-13
    ),
    "poisson": lambda y, x: sm.Poisson(y, x).fit(disp=0),
    "multinomial": lambda y, x: sm.MNLogit(y, x).fit(disp=0),
}


def _ordered(wide, y, side, probit):
    """Newton's method, with a set of thresholds for each column of `side`."""
    cuts, law = y.max(), stats.norm if probit else stats.logistic
    cdf = special.ndtr if probit else special.expit

    def edge(k):
        marks = side[:, :, None] * (k[:, None] == np.arange(cuts))[:, None, :]
        return np.hstack([-wide, marks.reshape(len(y), -1)])

    upper, lower = edge(y), edge(y - 1)
    start = law.ppf(np.cumsum(np.bincount(y))[:-1] / len(y))
    estimate = np.append(np.zeros(wide.shape[1]), np.tile(start, side.shape[1]))
    for _ in range(50):
        high, low = np.where(y < cuts, upper @ estimate, 99), np.where(y > 0, lower @ estimate, -99)
        chance = cdf(high) - cdf(low)
        a, b = law.pdf(high) / chance, law.pdf(low) / chance
        da, db = (-z if probit else -np.tanh(z / 2) for z in (high, low))
        scores = upper * a[:, None] - lower * b[:, None]
        information = scores.T @ scores - (upper.T * a * da) @ upper + (lower.T * b * db) @ lower
        step = np.linalg.solve(information, scores.sum(axis=0))
        estimate = estimate + step
        if np.abs(step).max() < 1e-8:
            return estimate, np.linalg.inv(information), np.log(chance).sum()
    raise AssertionError("no convergence")


def _dispersed(wide, y, side, counts):
    """A log dispersion for each column of `side`."""
    width = wide.shape[1]

    def loss(parameters):
        index, spread = wide @ parameters[:width], np.exp(side @ parameters[width:])
        if counts:
            return -stats.nbinom.logpmf(y, 1 / spread, 1 / (1 + spread * np.exp(index))).sum()
        return -stats.norm.logpdf(y, index, np.sqrt(spread)).sum()

    start = np.linalg.lstsq(wide, np.log(y + 0.5) if counts else y)[0]
    found = optimize.minimize(loss, np.append(start, np.zeros(side.shape[1])), jac="3-point")
    mean, spread = np.exp(wide @ found.x[:width]), np.exp(side @ found.x[width:])
    if not counts:  # the unbiased variances
        spread *= side @ (side.sum(axis=0) / (side.sum(axis=0) - width / side.shape[1]))
    weights = mean / (1 + spread * mean) if counts else 1 / spread
    return found.x, np.linalg.inv((wide.T * weights) @ wide), -found.fun
