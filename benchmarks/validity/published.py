"""Designs from the literature on tree imputation.

The `ds` and `panel` studies follow chapters 5 and 6 of a doctoral thesis on CART imputation in the
German National Educational Panel Study; `interactions` follows Burgette and Reiter's design.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.validity import estimands as est
from benchmarks.validity.study import Study


def highest(score, share):
    return score > np.quantile(score, 1 - share)


def happens(rng, logit):
    return rng.random(len(logit)) < expit(logit)


def correlated(rng, n, count, rho):
    return np.sqrt(rho) * rng.normal(size=n) + np.sqrt(1 - rho) * rng.normal(size=(count, n))


def _weak_mar(rng, x1):
    return highest(-0.2 * x1 * rng.normal(0, 4, x1.shape) - rng.normal(0, 6, x1.shape), 0.6)


def _thesis(number, strong, rng, n):
    x1 = rng.uniform(0, 3, n)
    x2 = -x1 + rng.normal(0, 2, n)
    y = {
        1: 1.75 + x1 - 0.5 * x2 + rng.normal(0, np.sqrt(11 / 48), n),
        2: 1.75 + x1 - 0.5 * x2 + rng.chisquare(107 / 96, n) - 107 / 96,
        3: 4
        + 1.5 * (x1 - 1.5) ** 3
        + 0.25 * np.log(np.abs(x2 + 9))
        + rng.normal(0, np.sqrt(0.2), n),
    }[number]
    gone = highest(1.2 * x1 + rng.logistic(size=n), 0.6) if strong else _weak_mar(rng, x1)
    return pd.DataFrame({"x1": x1, "x2": x2, "y": np.round(y)}), {"y": gone}


def _marginal(x1, x2, y, prefix=""):
    found = est.mean(f"{prefix}mean", y) | est.shares(y, (3, 4, 6), prefix)
    return found | est.correlation(f"{prefix}x1", x1, y) | est.correlation(f"{prefix}x2", x2, y)


def _thesis_estimands(number, d):
    x1, x2, y = d["x1"], d["x2"], d["y"]
    if number != 3:
        return _marginal(x1, x2, y) | est.regression(y, {"x1": x1, "x2": x2})
    terms = {"cube": (x1 - 1.5) ** 3, "log": np.log(np.abs(x2 + 9))}
    plain = est.slopes(y, {"x1": x1, "x2": x2}, prefix="extra ")
    return _marginal(x1, x2, y) | est.regression(y, terms) | plain


def _panel(number, rng, n):
    x1 = np.stack([rng.uniform(0, 3, n), rng.uniform(0, 4, n)])
    noise = rng.normal(size=(2, n)) * np.array([[2], [np.sqrt(6) if number == 2 else 2]])
    x1[1] = x1[0] if number <= 2 else x1[1]
    noise[1] = noise[0] if number == 1 else noise[1]
    person = rng.normal(0, np.sqrt(0.1 * x1[0]) if number == 4 else 0.5, n)
    x2 = noise - x1
    y = np.round(1.75 + x1 - 0.5 * x2 + person + rng.normal(0, np.sqrt(11 / 48), (2, n)))
    wave, who = np.indices((2, n))
    columns = {"person": who, "wave": wave, "x1": x1, "x2": x2, "y": y}
    gone = np.concatenate([_weak_mar(rng, x) for x in x1])
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()}), {"y": gone}


def _panel_estimands(number, d):
    x1, x2, y = (d[name].reshape(2, -1) for name in ("x1", "x2", "y"))
    found = _marginal(x1[0], x2[0], y[0], "t1 ") | _marginal(x1[1], x2[1], y[1], "t2 ")
    persons = np.tile(np.arange(y.shape[1]), 2)
    found |= est.slopes(
        d["y"], {"x1": d["x1"], "x2": d["x2"]}, clusters=persons, prefix="extra pooled "
    )
    changes = {"x1": x1[1] - x1[0]} if number > 2 else {}
    changes |= {"x2": x2[1] - x2[0]} if number > 1 else {}
    # With two waves, the fixed effects estimator is the one on first differences.
    found |= est.slopes(y[1] - y[0], changes, prefix="FD " if number == 4 else "extra FD ")
    return found | (est.random_effects(y, x1, x2) if number < 4 else {})


def _interactions(everywhere, rng, n):
    x = np.vstack([correlated(rng, n, 4, 0.5), correlated(rng, n, 6, 0.3)])
    d = {f"x{i + 1}": values for i, values in enumerate(x)}
    terms = _interaction_terms(d)
    y = 0.5 * sum(list(terms.values())[:6]) + terms["x1:x2"] + terms["x8:x9"] + rng.normal(size=n)
    logit = 0.5 * d["x9"] + 0.4 * d["x10"] - 1.75 * everywhere
    incomplete = ["y", *list(d)[:8]] if everywhere else ["y"]
    return pd.DataFrame(d | {"y": y}), {name: happens(rng, logit) for name in incomplete}


def _interaction_terms(d):
    terms = {name: d[name] for name in ("x1", "x2", "x3", "x8", "x9")}
    return terms | {"x3^2": d["x3"] ** 2, "x1:x2": d["x1"] * d["x2"], "x8:x9": d["x8"] * d["x9"]}


def _interaction_estimands(d):
    return est.regression(d["y"], _interaction_terms(d))


def _linear(rng, n):
    x = correlated(rng, n, 8, 0.4)
    d = {f"x{i + 1}": values for i, values in enumerate(x)}
    d["x3"], d["x4"] = (x[2] > 0).astype(int), np.digitize(x[3], [-0.7, 0, 0.7])
    y = 0.5 * (d["x1"] + d["x2"] + d["x3"] + d["x7"]) + 0.3 * d["x4"] + rng.normal(size=n)
    frame = pd.DataFrame(d | {"y": y, "x4": pd.Categorical(d["x4"], range(4), ordered=True)})
    logit = -1.15 + 0.5 * d["x7"] + 0.5 * d["x8"]
    return frame, {name: happens(rng, logit) for name in ("y", "x1", "x2", "x3", "x4")}


def _linear_estimands(d):
    terms = {name: d[name] for name in ("x1", "x2", "x3", "x4", "x7")}
    return est.mean("mean", d["y"]) | est.regression(d["y"], terms)


def studies():
    for strong in (False, True):
        for i in (1, 2, 3):
            name = f"ds{i}, strong MAR" if strong else f"ds{i}"
            yield Study(name, 2000, partial(_thesis, i, strong), partial(_thesis_estimands, i))
    for i in (1, 2, 3, 4):
        schema = {"panel": ("person", "wave")}
        yield Study(f"panel{i}", 2000, partial(_panel, i), partial(_panel_estimands, i), schema)
    yield Study("interactions", 1000, partial(_interactions, False), _interaction_estimands)
    yield Study("linear", 1000, _linear, _linear_estimands)
    yield Study("linear, n = 200", 200, _linear, _linear_estimands)
    yield Study(
        "ds1, strong MAR, n = 200", 200, partial(_thesis, 1, True), partial(_thesis_estimands, 1)
    )
    yield (
        covariates := Study(
            "covariates", 1000, partial(_interactions, True), _interaction_estimands
        )
    )
    stated = {"analysis": "y ~ x1 * x2 + x3 + I(x3**2) + x8 * x9"}
    yield replace(covariates, name="covariates | analysis=", options=stated)
