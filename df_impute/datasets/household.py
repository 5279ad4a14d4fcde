"""A small synthetic household survey."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import polars as pl
from scipy.special import expit

from df_impute._runtime import limits, memory
from df_impute._schema.compound_declarations import Brackets
from df_impute.schema import Schema
from df_impute.survey import Survey

_REGIONS = ["north", "east", "south", "west"]
_EDUCATION = ["basic", "secondary", "tertiary"]
_HEALTH = ["poor", "fair", "good"]
_BANDS = {"low": (0, 1500), "middle": (1500, 3000), "high": (3000, None)}

SCHEMA = Schema(
    ids=["person"],
    ordinal={"education": _EDUCATION, "health": _HEALTH},
    filters={"pay": "employed == 'yes'", "cigarettes": "smokes == 'yes'"},
    brackets={"pay": Brackets("pay_band", _BANDS)},
    derived={"bmi": "weight / (height / 100) ** 2"},
    weights="w",
    strata="region",
    psu="area",
)
_BYTES_PER_PERSON = 400  # at the peak, while the frame is made


def household_survey(
    n: int = 2000,
    *,
    seed: int = 0,
    complete: bool = False,
    library: Literal["pandas", "polars"] = "pandas",
) -> Survey[Any]:
    """A synthetic, stratified cluster sample of adults, with its questionnaire declared.

    Among the employed, ``log(pay) = 7 + 0.01 age + 0.2 [secondary] + 0.5 [tertiary] -
    0.1 [female]``, plus an area effect and noise. Answers are missing at random given age and sex,
    and some who withhold their pay give a bracket.

    Parameters
    ----------
    n : int
        The number of respondents.
    seed : int
    complete : bool
        Give the same respondents before any answer was removed.
    library : {"pandas", "polars"}

    Returns
    -------
    Survey
        Its `data` is the bare frame.

    Examples
    --------
    >>> import df_impute as dfi
    >>> dfi.datasets.household_survey(500).data.shape
    (500, 16)
    """
    n = limits.positive("n", n)
    memory.require(n * _BYTES_PER_PERSON, f"A survey of {n:,} people", "Lower n.")
    rng = np.random.default_rng(seed)
    frame = _respondents(n, rng)
    if not complete:
        frame = _with_nonresponse(frame, rng)
    return Survey(pl.from_pandas(frame) if library == "polars" else frame, SCHEMA)


def _respondents(n: int, rng: np.random.Generator) -> Any:
    area = rng.permutation(n) % 60
    region = area % 4
    prosperity = rng.normal(size=60)[area]
    age = rng.integers(18, 81, n)
    female = rng.random(n) < 0.5
    education = np.digitize(0.4 * prosperity - 0.015 * (age - 45) + rng.logistic(size=n), [-1, 0.8])
    health = np.digitize(0.5 * education - 0.04 * (age - 45) + rng.logistic(size=n), [-1.5, 0.2])
    employed = rng.random(n) < expit(1 - 0.003 * (age - 42) ** 2 + 0.4 * education + 0.3 * health)
    log_pay = 7 + 0.01 * age + np.array([0, 0.2, 0.5])[education] - 0.1 * female
    pay = np.round(np.exp(log_pay + 0.08 * prosperity + rng.normal(0, 0.35, n)))
    smokes = rng.random(n) < expit(-0.5 - 0.5 * education)
    height = np.round(177 - 13 * female + rng.normal(0, 6.5, n))
    bmi = np.exp(3.2 + 0.002 * (age - 45) + rng.normal(0, 0.14, n))
    weight = np.round(bmi * (height / 100) ** 2, 1)
    return pd.DataFrame(
        {
            "person": np.arange(1, n + 1),
            "region": np.array(_REGIONS)[region],
            "area": area + 1,
            "w": np.round(np.array([80, 100, 120, 160])[region] * rng.uniform(0.8, 1.2, n), 1),
            "age": age,
            "sex": np.where(female, "female", "male"),
            "education": pd.Categorical.from_codes(education, _EDUCATION, ordered=True),
            "health": pd.Categorical.from_codes(health, _HEALTH, ordered=True),
            "employed": np.where(employed, "yes", "no"),
            "pay": np.where(employed, pay, np.nan),
            "pay_band": pd.Categorical([None] * n, categories=list(_BANDS)),
            "smokes": np.where(smokes, "yes", "no"),
            "cigarettes": np.where(smokes, 1 + rng.poisson(rng.gamma(3, 3 + age / 50)), np.nan),
            "height": height,
            "weight": weight,
            "bmi": weight / (height / 100) ** 2,
        }
    )


def _with_nonresponse(frame: Any, rng: np.random.Generator) -> Any:
    reluctance = 0.03 * (frame.age - 45) + 0.4 * (frame.sex == "male")
    odds = {"education": -3.2, "health": -2.4, "employed": -3.4, "pay": -1.0, "smokes": -3.0}
    odds |= {"cigarettes": -2.2, "height": -3.2, "weight": -2.2}
    gone = {name: rng.random(len(frame)) < expit(base + reluctance) for name, base in odds.items()}
    # Half of those who withhold their pay give a bracket. A missing filter hides its follow-up.
    gives_band = gone["pay"] & ~gone["employed"] & (rng.random(len(frame)) < 0.5)
    bands = pd.cut(frame.pay, [0, 1500, 3000, np.inf], right=False, labels=list(_BANDS))
    gone["pay"] |= gone["employed"]
    gone["cigarettes"] |= gone["smokes"]
    gone["bmi"] = gone["height"] | gone["weight"]
    blanked = {name: frame[name].mask(rows) for name, rows in gone.items()}
    return frame.assign(**blanked, pay_band=bands.where(gives_band))
