"""Two studies that were written after the default method was tuned, and never used to tune it."""

import numpy as np
import pandas as pd

from benchmarks.validity import estimands as est
from benchmarks.validity.published import happens
from benchmarks.validity.study import Study


def _visits(rng, n):
    """Overdispersed counts, with a rate that is exponential in the predictors."""
    age, insured = rng.uniform(-1.7, 1.7, n), rng.random(n) < 0.7
    region = rng.choice(6, n, p=[0.35, 0.25, 0.15, 0.1, 0.1, 0.05])
    rate = np.exp(0.3 + 0.4 * age + 0.5 * insured + np.array([0, 0.3, -0.3, 0.5, 0, -0.6])[region])
    visits = rng.poisson(rate * rng.gamma(2, 0.5, n))
    columns = {"age": age, "insured": 1.0 * insured, "region": pd.Categorical(region, range(6))}
    gone = happens(rng, -0.3 + 0.7 * age - 0.6 * insured + 0.5 * (region == 3))
    return pd.DataFrame(columns | {"visits": visits}), {"visits": gone}


def _visit_estimands(d):
    visits, terms = d["visits"], {"age": d["age"], "insured": d["insured"]}
    found = est.mean("mean", visits) | est.mean("none", visits == 0)
    found |= est.mean("ten or more", visits >= 10) | est.mean("region 3", visits[d["region"] == 3])
    return found | est.slopes(visits, terms)


def _case_control(rng, n):
    """A skewed exposure and a nominal confounder, both missing by disease status."""
    age = rng.normal(size=n)
    smoking = (
        np.array([[0.6], [0], [-0.3]]) + np.outer([0, 0.5, -0.2], age) + rng.gumbel(size=(3, n))
    ).argmax(axis=0)
    exposure = np.exp(0.3 * age + 0.4 * (smoking == 2) + rng.normal(0, 0.7, n))
    ill = happens(rng, -1.3 + 0.6 * np.log(exposure) + 0.5 * age + np.array([0, 0.3, 0.8])[smoking])
    columns = {"age": age, "smoking": pd.Categorical(smoking, range(3)), "exposure": exposure}
    gone = {
        "exposure": happens(rng, -0.7 - 0.8 * ill + 0.3 * age),
        "smoking": happens(rng, -1.8 + 0.8 * ill),
    }
    return pd.DataFrame(columns | {"ill": 1.0 * ill}), gone


def _case_control_estimands(d):
    terms = {"log exposure": np.log(d["exposure"]), "age": d["age"]}
    terms |= {"former": d["smoking"] == 1, "current": d["smoking"] == 2}
    return est.mean("mean exposure", d["exposure"]) | est.slopes(d["ill"], terms, logistic=True)


def studies():
    yield Study("held out: doctor visits", 1200, _visits, _visit_estimands)
    yield Study("held out: exposure and disease", 1200, _case_control, _case_control_estimands)
