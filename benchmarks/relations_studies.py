"""The studies of `benchmarks.relations`, and fast estimators for them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit


@dataclass(frozen=True)
class Relation:
    """One effect with a known truth.

    `sample(rng)` gives a complete frame, and the chance of a hole or a mask for some columns.
    `estimate(columns)` gives an estimate and its variance, on the scale that `natural` undoes.
    """

    sample: Callable
    estimate: Callable
    reads: tuple[str, ...]
    truth: float
    df: float
    schema: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    natural: Callable = np.asarray

    def draw(self, run):
        name = getattr(self.sample, "func", self.sample).__name__
        rng = np.random.default_rng([zlib.crc32(name.encode()), run])
        full, chances = self.sample(rng)
        holes = {name: full[name].mask(rng.random(len(full)) < p) for name, p in chances.items()}
        return full, full.assign(**holes)


def last_slope(y, *terms):
    """The last coefficient of a linear regression, and its variance."""
    x = np.stack([np.ones(len(y)), *terms])
    inverse = np.linalg.inv(x @ x.T)
    coefficients = inverse @ (x @ y)
    residuals = y - coefficients @ x
    return coefficients[-1], inverse[-1, -1] * (residuals @ residuals) / (len(y) - len(x))


def product(d):
    return last_slope(d["y"], d["x1"], d["x2"], d["x1"] * d["x2"])


def unit_slopes(d, size):
    """Each unit's least-squares slope of y on x, and its sampling variance."""
    x, y = (d[name].reshape(-1, size) for name in ("x", "y"))
    x = x - x.mean(axis=1, keepdims=True)
    y = y - y.mean(axis=1, keepdims=True)
    squares = np.vecdot(x, x)
    slopes = np.vecdot(x, y) / squares
    noise = ((y - slopes[:, None] * x) ** 2).sum() / (len(x) * (size - 2))
    return slopes, noise / squares


def slope_variance(size, d):
    """The cube root of a moment estimate, on which scale a variance is nearly normal."""
    slopes, noise = unit_slopes(d, size)
    total = slopes.var(ddof=1)
    variance = max(total - noise.mean(), 1e-3)
    of_total = 2 * (total**2 + noise.var()) / (len(slopes) - 1)
    of_noise = 2 * noise.mean() ** 2 / (len(slopes) * (size - 2))
    return np.cbrt(variance), (of_total + of_noise) / (9 * variance ** (4 / 3))


def cubed(roots):
    return np.asarray(roots) ** 3


def log_hazard_ratio(terms, d):
    """The first coefficient of a Cox model by Newton's method, for times without ties."""
    order = np.argsort(-d["time"])
    x, died = np.column_stack([d[name] for name in terms])[order], d["died"][order] == 1
    beta = np.zeros(len(terms))
    for _ in range(30):
        risk = np.exp(x @ beta)
        totals = risk.cumsum()
        means = (x * risk[:, None]).cumsum(axis=0)[died] / totals[died, None]
        expected = risk * (died / totals)[::-1].cumsum()[::-1]
        information = (x.T * expected) @ x - means.T @ means
        step = np.linalg.solve(information, (x[died] - means).sum(axis=0))
        beta += step
        if np.abs(step).max() < 1e-3:
            break
    return beta[0], np.linalg.inv(information)[0, 0]


def two_factors(rng, noise=0, schools=False):
    x1, x2, error, z = rng.normal(size=(4, 1000))
    frame = pd.DataFrame(rng.normal(size=(1000, noise))).add_prefix("noise")
    frame = frame.assign(x1=x1, x2=x2, z=z, y=x1 + x2 + x1 * x2 + error)
    if schools:
        frame["school"] = np.arange(1000) // 40
    return frame, {"x1": 0.3, "x2": 0.3, "z": 0.05}


def subgroup(rng):
    arm, old = rng.integers(2, size=(2, 500)).astype(float)
    base, noise, error = rng.normal(size=(3, 500))
    y = 0.5 * base + 0.2 * arm + 0.2 * old + 0.5 * arm * old + error
    frame = pd.DataFrame({"arm": arm, "old": old, "base": base, "noise": noise, "y": y})
    return frame, {"y": 0.35}


def subgroup_effect(d):
    return last_slope(d["y"], d["base"], d["arm"], d["old"], d["arm"] * d["old"])


def schools(rng, incomplete="y"):
    school = np.arange(1500) // 25
    level, slope = rng.normal(0, 0.5, (2, 60))[:, school]
    x, error = rng.normal(size=(2, 1500))
    frame = pd.DataFrame({"school": school, "x": x, "y": level + (0.5 + slope) * x + error})
    return frame, {incomplete: 0.4}


def cohort(rng):
    z = rng.normal(size=1000)
    x = 0.5 * z + 0.87 * rng.normal(size=1000)
    death, end = rng.exponential(np.exp(-x - 0.5 * z)), rng.exponential(2, 1000)
    frame = pd.DataFrame({"time": np.minimum(death, end), "died": death <= end, "z": z, "x": x})
    return frame, {"x": expit(0.7 * z - 0.4)}


# The second study of each kind was written after all tuning, and never used for it.


def wages(rng):
    """A skewed factor and a binary one, correlated, with holes that depend on a third column."""
    age, error, *others = rng.normal(size=(6, 800))
    x1 = rng.gamma(4, 0.5, 800) + 0.4 * age
    x2 = 1.0 * (rng.random(800) < expit(0.5 * (x1 - 2) + 0.3 * age))
    y = 0.4 * x1 + 0.5 * x2 - 0.6 * x1 * x2 + 0.5 * age + 0.8 * error
    frame = pd.DataFrame({f"other{i}": values + 0.3 * age for i, values in enumerate(others)})
    frame = frame.assign(age=age, x1=x1, x2=x2, y=y)
    return frame, {"x1": expit(0.7 * age - 1), "x2": 0.15, "y": 0.1, "other0": 0.1}


def wage_product(d):
    return last_slope(d["y"], d["age"], d["x1"], d["x2"], d["x1"] * d["x2"])


def trial(rng):
    """A treatment that helps the more the worse the start was. The sicker controls drop out."""
    arm, female = rng.integers(2, size=(2, 700)).astype(float)
    base, age, error = rng.normal(size=(3, 700))
    y = 0.6 * base + 0.3 * arm + 0.25 * arm * base - 0.2 * female + 0.1 * age + error
    frame = pd.DataFrame({"arm": arm, "female": female, "base": base, "age": age, "y": y})
    return frame, {"y": expit(0.5 * base - 0.4 * arm - 0.7)}


def trial_effect(d):
    return last_slope(d["y"], d["female"], d["age"], d["arm"], d["base"], d["arm"] * d["base"])


def clinics(rng):
    """Smaller groups, slopes that go with levels, and holes in both the outcome and covariate."""
    clinic = np.arange(1200) // 15
    level, own, intake = rng.normal(size=(3, 80))[:, clinic]
    z, spread, error = rng.normal(size=(3, 1200))
    x = 0.4 * intake + spread
    y = 0.6 * level + (0.3 + 0.4 * (0.6 * level + 0.8 * own)) * x + 0.8 * error
    frame = pd.DataFrame({"clinic": clinic, "z": z + 0.3 * x, "x": x, "y": y})
    return frame, {"y": expit(0.6 * frame.z - 1.2), "x": 0.2}


def registry(rng):
    """A binary exposure, a Weibull hazard, a fixed end of follow-up, and two incomplete columns."""
    z, other = rng.normal(size=(2, 700))
    x = 1.0 * (rng.random(700) < expit(0.8 * z))
    death = (rng.exponential(size=700) / np.exp(0.8 * x + 0.7 * z - 1)) ** (1 / 1.5)
    end = np.minimum(rng.exponential(6, 700), 2.0)
    frame = pd.DataFrame({"time": np.minimum(death, end), "died": death <= end})
    frame = frame.assign(x=x, z=z, other=other + 0.5 * z)
    return frame, {"x": expit(0.8 * frame.died - 1.2), "z": 0.2}


def _products(sample, **keywords):
    return Relation(sample, product, ("y", "x1", "x2"), 1.0, 996, **keywords)


def _variances(sample, **keywords):
    estimate = partial(slope_variance, 25)
    keywords |= {"schema": {"group": "school"}, "natural": cubed}
    return Relation(sample, estimate, ("y", "x"), 0.25, 59, **keywords)


STUDIES = {
    "product, 30 more columns": _products(partial(two_factors, noise=30)),
    "product, group=": _products(partial(two_factors, schools=True), schema={"group": "school"}),
    "product, method=": _products(two_factors, options={"method": {"z": "pmm"}}),
    "product, predictors=": _products(two_factors, options={"predictors": {"z": ["y"]}}),
    "subgroup": Relation(subgroup, subgroup_effect, ("y", "base", "arm", "old"), 0.5, 495),
    "slope variance": _variances(schools),
    "slope variance, x missing": _variances(
        partial(schools, incomplete="x"), options={"analysis": "y ~ x + (x | school)"}
    ),
    "hazard ratio": Relation(
        cohort, partial(log_hazard_ratio, ("x", "z")), ("time", "died", "x", "z"), 1.0, 996,
        schema={"survival": ("time", "died")},
    ),
    "second product": Relation(wages, wage_product, ("y", "age", "x1", "x2"), -0.6, 795),
    "second subgroup": Relation(
        trial, trial_effect, ("y", "female", "age", "arm", "base"), 0.25, 694
    ),
    "second slope variance": Relation(
        clinics, partial(slope_variance, 15), ("y", "x"), 0.16, 79, {"group": "clinic"},
        natural=cubed,
    ),
    "second hazard ratio": Relation(
        registry, partial(log_hazard_ratio, ("x", "z")), ("time", "died", "x", "z"), 0.8, 696,
        schema={"survival": ("time", "died")},
    ),
}  # fmt: skip
