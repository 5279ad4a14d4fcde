"""Complete-data estimators in plain numpy, independent of the library's own.

Each takes arrays and gives ``{name: (estimate, variance)}``.
"""

import numpy as np


def mean(name, y, weights=None, clusters=None):
    return {name: regression(y, {}, weights, clusters)["intercept"]}


def shares(y, cuts, prefix=""):
    """P(y < cut), with the Agresti-Coull adjustment."""
    n = len(y) + 1.96**2
    found = {f"{prefix}P(y<{cut})": ((y < cut).sum() + 1.96**2 / 2) / n for cut in cuts}
    return {name: (p, p * (1 - p) / n) for name, p in found.items()}


def correlation(name, x, y):
    """On Fisher's scale. Its variance assumes normal data, so it is off even before deletion."""
    return {f"corr {name}": (np.arctanh(np.corrcoef(x, y)[0, 1]), 1 / (len(y) - 3))}


def regression(y, terms, weights=None, clusters=None, logistic=False, prefix=""):
    """Least squares or logistic regression, with sandwich variances."""
    x = np.column_stack([np.ones(len(y)), *terms.values()])
    weights = np.ones(len(y)) if weights is None else weights
    beta = np.zeros(x.shape[1])
    for _ in range(25 if logistic else 1):
        fitted = 1 / (1 + np.exp(-x @ beta)) if logistic else x @ beta
        bread = np.linalg.inv((x.T * weights * (fitted * (1 - fitted) if logistic else 1)) @ x)
        beta += (step := bread @ (x.T @ (weights * (y - fitted))))
        if np.abs(step).max() < 1e-4:
            break
    scores = x.T * weights * (y - (fitted if logistic else x @ beta))
    if clusters is not None:
        scores = np.array([np.bincount(clusters.astype(int), row) for row in scores])
    units = scores.shape[1]
    correction = units / (units - (x.shape[1] if clusters is None else 1))
    variances = ((bread @ scores) ** 2).sum(axis=1) * correction
    names = [prefix + name for name in ("intercept", *terms)]
    return dict(zip(names, zip(beta, variances, strict=True), strict=True))


def slopes(*args, **kwargs):
    return dict(list(regression(*args, **kwargs).items())[1:])


def random_effects(y, x1, x2):
    """Swamy and Arora's estimator on (2 waves, persons) arrays."""

    def fit(x, y, lost=0):
        beta, _, rank, _ = np.linalg.lstsq(x, y)
        return beta, ((y - x @ beta) ** 2).sum() / (len(y) - rank - lost)

    x = np.stack([np.ones_like(y), x1, x2], axis=-1)
    within = fit(x[1] - x[0], y[1] - y[0])[1] / 2
    between = 2 * fit(x.mean(axis=0), y.mean(axis=0))[1]
    theta = 1 - np.sqrt(min(within / between, 1))
    x, y = (x - theta * x.mean(axis=0)).reshape(-1, 3), (y - theta * y.mean(axis=0)).ravel()
    beta, variance = fit(x, y)
    variances = variance * np.diag(np.linalg.inv(x.T @ x))
    return {
        f"RE {name}": pair
        for name, *pair in zip(("intercept", "x1", "x2"), beta, variances, strict=True)
    }
