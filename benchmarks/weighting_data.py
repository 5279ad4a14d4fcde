"""Simulation designs, most on Loh's extract of the US BLS Consumer Expenditure Survey 2021."""

import json
from functools import cache

import numpy as np
import pandas as pd
from scipy import special

from df_impute._numerics.linear.maximum_likelihood import fit
from df_impute.estimators import GuideForestClassifier, importance_scores

TARGET, WEIGHT = "INTRDVX", "FINLWT21"


def expenditure(folder):
    """3,965 x 540: without the target's flag, constants, and the columns that Loh leaves out."""
    frame = pd.read_parquet(folder / "ce2021_loh.parquet")
    roles = json.loads((folder / "ce2021_loh_roles.json").read_text())["guide_role"]
    unused = [c for c in frame if c == "INTRDVX_" or roles.get(c) == "x" or frame[c].nunique() < 2]
    return frame.drop(columns=unused)


NINETEEN = [
    "AGE_REF", "BATHRMQ", "BEDROOMQ", "BLS_URBN", "BUILDING", "CUTENURE", "EARNCOMP", "EDUC_REF",
    "ETOTA", "FAM_TYPE", "MARITAL1", "NO_EARNR", "NUM_AUTO", "OCCUCOD1", "REF_RACE", "REGION",
    "ROOMSQ", "SEX_REF", "ST_HOUS",
]  # fmt: skip
SIX = ["AGE_REF", "BLS_URBN", "EDUC_REF", "NO_EARNR", "NUM_AUTO", "ETOTA"]
TRANSPORT = ["PUBTRAPQ", "TFAREP", "TTRANPRP", "TTRNTRIP"]
FRACTION = 0.1


def with_outlays(frame):
    return pd.concat([frame, (frame.ETOTALP + frame.ETOTALC).rename("ETOTA")], axis=1)


@cache
def _chances(folder):
    frame = with_outlays(expenditure(folder))
    x, seen = frame.drop(columns=[TARGET, WEIGHT]), frame[TARGET].notna().to_numpy()
    forest = GuideForestClassifier(n_jobs=1, random_state=0).fit(x, seen)
    return forest.oob_decision_function_[seen, 1]


def real(folder, size):
    """Section 5.1 of Loh et al.: the respondents are the population, and a forest deletes."""
    frame = with_outlays(expenditure(folder))
    x, y = frame.drop(columns=[TARGET, WEIGHT]), frame[TARGET]
    seen = y.notna().to_numpy()
    chance = _chances(folder)
    names = list(x) if size == "all" else NINETEEN
    if size == "52":
        for rows, target in ((slice(None), seen), (seen, y[seen])):
            scores = importance_scores(
                x.loc[rows], target, n_permutations=30, n_jobs=1, random_state=0
            )
            names = list(dict.fromkeys([*names, *scores.column[:20]]))
    print(f"{len(names)} predictors")
    return lambda rng: sample(x.loc[seen, names], y[seen].to_numpy(), chance, rng)


def parametric(folder, kind):
    """Their supplement's section S3: a normal y, logistic response, and 5% holes in each cause."""
    frame = with_outlays(expenditure(folder))
    causes = TRANSPORT if kind == "correlated" else SIX
    x, y = frame[causes if kind == "correlated" else NINETEEN], frame[TARGET].to_numpy()
    z, seen = (x[causes] - x[causes].mean()) / x[causes].std(), ~np.isnan(y)
    z = np.column_stack((np.ones(len(z)), z))
    chance = fit("logit", z, seen).predict(z)
    mean = fit("gaussian", z[seen], y[seen]).predict(z)
    spread = (y - mean)[seen].std()
    if kind == "constant":
        mean, spread = np.zeros(len(y)), y[seen].std()

    def draw(rng):
        holed = x.assign(**{name: x[name].mask(rng.random(len(x)) < 0.05) for name in causes})
        return sample(holed, rng.normal(mean, spread), chance, rng)

    return draw


def sample(x, y, chance, rng):
    """A simple random sample with its nonresponse, and the population's mean."""
    rows = rng.choice(len(y), round(FRACTION * len(y)), replace=False)
    answers = np.where(rng.random(len(rows)) < chance[rows], y[rows], np.nan)
    own = pd.DataFrame({"y": answers, "fraction": FRACTION})
    frame = pd.concat([x.iloc[rows].reset_index(drop=True), own], axis=1)
    return frame.mi.declare(fpc="fraction"), y.mean()


def misspecified(wrong):
    """1,000 rows with strong selection. One of the two truths is no linear function of x."""

    def draw(rng):
        x = rng.normal(size=(1000, 5))
        line, bend = (
            x[:, 0] + 0.5 * x[:, 1],
            x[:, 0] * x[:, 1] + np.abs(x[:, 0]) - (2 / np.pi) ** 0.5,
        )
        y = line + (wrong == "outcome") * bend + rng.normal(size=len(x))
        chance = special.expit(0.6 + 0.7 * line + (wrong == "response") * 0.7 * bend)
        frame = pd.DataFrame(x, columns=[*"abcde"])
        return frame.assign(y=np.where(rng.random(len(x)) < chance, y, np.nan)).mi.declare(), 0.0

    return draw
