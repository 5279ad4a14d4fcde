"""Simulated data with known coefficients, in the shapes of the two published applications."""

import numpy as np
import pandas as pd

SCHOOL_FORMULA = "took_part ~ sex + languages + humanities + sciences + school_mark"
SCHOOL_TRUTH = np.array([0.5, -0.3, -0.2, 0.0, 0.3, 0.25])
SCHOOL_VARIANCE = 0.3


def schools(rng, pupils=1857, count=32, holes=True):
    """Pupils in schools, with the missing shares of the Thuringia study in 2010.

    Marks are missing together, and more often for those who did not take part. Two schools lack
    their mean mark. `places` is the true number of participants in a school, plus up to one.
    """
    school = np.sort(np.arange(pupils) % count)
    level, ability = rng.normal(size=count)[school], rng.normal(size=pupils)
    marks = 0.3 * level + 0.6 * ability + 0.75 * rng.normal(size=(3, pupils))
    sex = rng.integers(2, size=pupils)
    x = np.column_stack([np.ones(pupils), sex, *marks, level])
    intercepts = rng.normal(0, SCHOOL_VARIANCE**0.5, count)[school]
    took_part = x @ SCHOOL_TRUTH + intercepts + rng.normal(size=pupils) > 0
    names = ["sex", "languages", "humanities", "sciences", "school_mark"]
    frame = pd.DataFrame(x[:, 1:], columns=names).assign(took_part=took_part * 1.0, school=school)
    frame["places"] = (np.bincount(school, took_part) + rng.integers(2, size=count))[school]
    if holes:
        unmarked = rng.random(pupils) < np.where(took_part, 0.09, 0.16)
        for name in names[1:4]:
            frame.loc[unmarked | (rng.random(pupils) < 0.005), name] = np.nan
        frame.loc[rng.random(pupils) < 0.038, "sex"] = np.nan
        frame.loc[rng.random(pupils) < 0.013, "took_part"] = np.nan
        frame.loc[school < 2, "school_mark"] = np.nan
    return frame


SHARE_COVARIATES = ["adl", "chronic", "grip", "age", "male", "education", "income", "worth"]


def elderly(rng, family, rows=13_635):
    """A completed frame and its original, with the size and missing shares of the SHARE example.

    Three of the eight covariates have holes, which makes seven patterns. The imputations are the
    true values with some noise, so that no single model takes all the weight.
    """
    x = rng.normal(size=(rows, 8)) + 0.5 * rng.normal(size=(rows, 1))
    index = x @ [-0.06, -0.01, 0.05, -0.06, -0.04, 0.08, 0.02, 0.01]
    if family == "poisson":
        y = rng.poisson(np.exp(3 + index))
    else:
        y = np.digitize(4 * index + rng.normal(size=rows), [-1.3, -0.4, 0.4, 1.2])
    filled = pd.DataFrame(x, columns=SHARE_COVARIATES).assign(y=y)
    original = filled.copy()
    for name, share in {"grip": 0.06, "income": 0.62, "worth": 0.64}.items():
        holes = rng.random(rows) < share
        original.loc[holes, name] = np.nan
        filled.loc[holes, name] += 0.5 * rng.normal(size=holes.sum())
    return filled, original
