"""Studies of column kinds, scarce donors, questionnaires and sample designs."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import df_impute as dfi
from benchmarks.validity import estimands as est
from benchmarks.validity.published import correlated, happens
from benchmarks.validity.study import Study

BANDS = {0: (0, 1500), 1: (1500, 2500), 2: (2500, 4000), 3: (4000, None)}


def _frame(x, **columns):
    return pd.DataFrame({f"x{i + 1}": values for i, values in enumerate(x)} | columns)


def _xs(d, count=3):
    return {f"x{i + 1}": d[f"x{i + 1}"] for i in range(count)}


def _mean_and_slopes(d):
    return est.mean("mean", d["y"]) | est.slopes(d["y"], _xs(d))


def _classes(kind, rng, n):
    x = correlated(rng, n, 5, 0.3)
    latent = x[0] - 0.7 * x[1] + 0.3 * x[2] + rng.logistic(size=n)
    utility = np.stack(
        [0 * x[0], x[0] - 0.5, 0.8 * x[1] - 0.4 * x[0], 0.6 * x[2] - 0.5 * x[1] - 0.3]
    )
    y = {
        "binary": pd.Categorical((latent > 0.8).astype(int)),
        "ordinal": pd.Categorical(np.digitize(latent, [-2, -0.5, 0.5, 2]), ordered=True),
        "nominal": pd.Categorical((utility + rng.gumbel(size=(4, n))).argmax(axis=0)),
    }[kind]
    return _frame(x, y=y), {"y": happens(rng, -0.5 + 0.8 * x[0] + 0.4 * x[1])}


def _class_estimands(kind, d):
    y, found = d["y"], {}
    for level in {"binary": [1], "ordinal": [1, 3], "nominal": [1, 2, 3]}[kind]:
        rows = np.isin(y, (0, level)) if kind == "nominal" else slice(None)
        terms = {name: x[rows] for name, x in _xs(d).items()}
        found |= est.mean(f"share {level}", y == level)
        found |= est.slopes(y[rows] >= level, terms, logistic=True, prefix=f"{level}: ")
    return found


def _spike(rng, n):
    x = correlated(rng, n, 4, 0.3)
    amount = np.round(np.exp(7 + 0.5 * x[0] + 0.3 * x[1] + rng.normal(0, 0.7, n)))
    y = amount * happens(rng, 0.5 + 0.8 * x[0] - 0.5 * x[2])
    return _frame(x, y=y), {"y": happens(rng, -0.5 + 0.8 * x[0])}


def _spike_estimands(d):
    has = d["y"] > 0
    logs = est.slopes(np.log(d["y"][has]), {k: x[has] for k, x in _xs(d, 2).items()}, prefix="log ")
    return est.mean("mean", d["y"]) | est.mean("share", has) | logs


def _scarce(beyond, rng, n):
    x = correlated(rng, n, 3, 0.3)
    y = 2 * x[0] + 0.5 * x[1] + rng.normal(0, 1 if beyond else 0.5, n)
    gone = (x[0] > 1) | (rng.random(n) < 0.2) if beyond else happens(rng, -0.5 + 3 * x[0])
    return _frame(x, y=y), {"y": gone}


def _copies(rng, n):
    x = correlated(rng, n, 3, 0.3)
    y = 0.8 * x[0] + 0.4 * x[1] + rng.normal(size=n)
    band = pd.Categorical(np.digitize(y, [-1.5, -0.5, 0.5, 1.5]), range(5), ordered=True)
    gone = happens(rng, -1.3 + x[0])
    return _frame(x, y=y, band=band), {"y": gone | (rng.random(n) < 0.03), "band": gone}


def _copies_estimands(d):
    return _mean_and_slopes(d) | est.slopes(d["band"], _xs(d, 1), prefix="band ")


def _identity(rng, n):
    x = correlated(rng, n, 3, 0.3)
    height = np.round(170 + 5 * x[0] + rng.normal(0, 7, n), 1)
    weight = np.round(np.exp(3.25 + 0.08 * x[1] + rng.normal(0, 0.17, n)) * (height / 100) ** 2, 1)
    frame = _frame(x, height=height, weight=weight, y=np.round(weight / (height / 100) ** 2, 2))
    absent, (no_height, no_weight) = happens(rng, -1.3 + x[1]), rng.random((2, n)) < 0.03
    holes = {"height": absent | no_height, "weight": absent | no_weight}
    # A predictor with holes elsewhere, which the first sweep has yet to fill.
    return frame, holes | {"y": absent | no_height | no_weight, "x1": rng.random(n) < 0.35}


def _identity_estimands(d):
    found = _mean_and_slopes(d) | est.mean("mean weight", d["weight"])
    return found | est.slopes(d["height"], _xs(d, 1), prefix="height ")


def _schools(rng, n):
    school = np.arange(n) // 20
    effect, resources, intake = rng.normal(size=(3, n // 20))[:, school]
    x1, x2 = 0.5 * intake + rng.normal(size=n), rng.normal(size=n)
    y = 0.5 * x1 + 0.3 * x2 + 0.4 * resources + 0.5 * effect + rng.normal(size=n)
    frame = pd.DataFrame({"school": school, "x1": x1, "x2": x2, "x3": resources, "y": y})
    return frame, {"y": happens(rng, -0.9 + 0.6 * x1), "x3": (rng.random(n // 20) < 0.15)[school]}


def _school_estimands(d):
    y, school = d["y"], np.unique(d["school"], return_inverse=True)[1]
    others = (np.bincount(school, y)[school] - y) / np.maximum(np.bincount(school)[school] - 1, 1)
    found = est.mean("mean", y, clusters=school) | est.slopes(y, _xs(d), clusters=school)
    return found | est.mean("covariance within schools", y * others, clusters=school)


def _weighted(rng, n):
    """Selection and response both depend on a size that the frame holds only through the weight."""
    size = rng.normal(0.5, 1, n)  # a standard normal, sampled in proportion to exp(size / 2)
    x = correlated(rng, n, 3, 0.3)
    y = size + (0.5 + 0.3 * size) * x[0] + 0.3 * x[1] + rng.normal(size=n)
    return _frame(x, y=y, w=np.exp(-size / 2)), {"y": happens(rng, -0.8 + 0.6 * size + 0.5 * x[0])}


def _weighted_estimands(d):
    return est.mean("mean", d["y"], d["w"]) | est.slopes(d["y"], _xs(d), d["w"])


def _steering(answered_anyway, rng, n):
    x = correlated(rng, n, 3, 0.3)
    employed = happens(rng, 0.4 + x[0] - 0.5 * x[1])
    y = np.where(employed, 10 + x[0] + 0.5 * x[2] + rng.normal(size=n), np.nan)
    silent = happens(rng, -1 + 0.8 * x[0])
    gone = happens(rng, -1.2 + 0.5 * x[2]) | (silent & (not answered_anyway))
    return _frame(x, employed=employed.astype(float), y=y), {"employed": silent, "y": gone}


def _steering_estimands(d):
    return est.mean("share", d["employed"]) | est.mean("follow-up mean", d["y"][d["employed"] == 1])


def _bracketed(within, rng, n):
    x = correlated(rng, n, 3, 0.3)
    y = np.round(np.exp(7.7 + 0.3 * x[0] + 0.2 * x[1] + rng.normal(0, 0.45, n)))
    band = np.digitize(y, [1500, 2500, 4000])
    chance = np.clip(y / 9000, 0, 0.95) if within else np.array([0.1, 0.2, 0.4, 0.6])[band]
    silent, vague = happens(rng, -2 + 0.5 * x[0]), rng.random(n) < chance
    full = _frame(x, y=y)
    return full, full.assign(
        y=full.y.mask(silent | vague), band=np.where(vague & ~silent, band, np.nan)
    )


def _steered_by_outcome(rng, n):
    x = correlated(rng, n, 3, 0.3)
    y = x[0] + 0.5 * x[1] + 0.5 * x[0] * x[1] + rng.normal(size=n)
    return _frame(x, y=y), {"x1": happens(rng, -1 + 0.8 * y)}


def _weak_product(rng, n):
    frame, _ = _steered_by_outcome(rng, n)
    return frame, {name: happens(rng, -1.2 + 0.8 * frame.x3.to_numpy()) for name in ("x1", "x2")}


def _product_estimands(d):
    terms = _xs(d, 2) | {"x1:x2": d["x1"] * d["x2"]}
    return est.mean("mean x1", d["x1"]) | est.slopes(d["y"], terms)


def _from_population(population, incomplete, drivers, rng, n):
    frame = population.iloc[rng.integers(len(population), size=n)].reset_index(drop=True)
    z = ((frame[drivers] - population[drivers].mean()) / population[drivers].std()).sum(axis=1)
    return frame, {name: happens(rng, -1.3 + 0.5 * z.to_numpy()) for name in incomplete}


def _nhanes_estimands(d):
    terms = {"age": d["Age"], "male": d["Gender"], "bmi": d["BMI"], "education": d["Education"]}
    found = est.mean("mean bmi", d["BMI"]) | est.mean("mean pressure", d["BPSysAve"])
    return found | est.mean("graduates", d["Education"] == 4) | est.slopes(d["BPSysAve"], terms)


def _api_estimands(d):
    terms = {"meals": d["meals"], "ell": d["ell"], "parents": d["avg.ed"], "high": d["stype"] == 1}
    found = est.mean("mean score", d["api00"]) | est.mean("mean meals", d["meals"])
    return found | est.slopes(d["api00"], terms)


def studies():
    for kind in ("binary", "ordinal", "nominal"):
        yield Study(
            f"{kind} target", 1000, partial(_classes, kind), partial(_class_estimands, kind)
        )
    yield Study("spike at zero", 1000, _spike, _spike_estimands)
    yield Study("beyond the donors", 1000, partial(_scarce, True), _mean_and_slopes)
    yield Study("poor overlap", 1000, partial(_scarce, False), _mean_and_slopes)
    yield Study("near-copies", 1000, _copies, _copies_estimands)
    yield Study("identity of three columns", 1000, _identity, _identity_estimands)
    yield Study("schools", 1200, _schools, _school_estimands, {"group": "school"}, df=59)
    yield Study("informative weights", 1000, _weighted, _weighted_estimands, {"weights": "w"})
    yield Study("weak product", 1000, _weak_product, _product_estimands)
    steered = Study("covariate missing by outcome", 1000, _steered_by_outcome, _product_estimands)
    yield steered
    yield replace(steered, name=f"{steered.name} | analysis=", options={"analysis": "y ~ x1 * x2"})
    schema = {"filters": {"y": "employed == 1"}}
    for name, anyway in (("steering column", False), ("steering column, follow-up answered", True)):
        yield Study(name, 1000, partial(_steering, anyway), _steering_estimands, schema)
    schema = {"brackets": {"y": dfi.Brackets("band", BANDS)}}
    mean = lambda d: est.mean("mean", d["y"])  # noqa: E731
    yield (brackets := Study("brackets", 1000, partial(_bracketed, False), mean, schema))
    yield replace(brackets, name="brackets | ignored", schema={"ids": ["band"]})
    yield Study("refusal rising within brackets", 1000, partial(_bracketed, True), mean, schema)


def real_studies(folder):
    """Samples from the complete cases of NHANES 2009-2012 and of California's API schools."""
    people = pd.read_parquet(folder / "nhanesraw_2009_2012.parquet")
    names = ["Age", "Gender", "Race1", "Education", "Poverty", "BMI", "BPSysAve", "Diabetes"]
    people = people.loc[people.Age >= 20, names].dropna()
    people["Education"] = people.Education.cat.as_ordered()
    sample = partial(_from_population, people, ["BMI", "BPSysAve", "Education"], ["Age", "Poverty"])
    yield Study("NHANES", 1000, sample, _nhanes_estimands, population=people)
    names = ["stype", "api00", "meals", "ell", "avg.ed", "mobility", "full"]
    schools = pd.read_parquet(folder / "survey_apipop.parquet")[names].dropna()
    sample = partial(_from_population, schools, ["api00", "meals", "avg.ed"], ["ell", "full"])
    percent = {"bounds": {"mobility": (0, 100)}}  # or its 98 and 99 would pass for codes
    yield Study("API schools", 600, sample, _api_estimands, percent, population=schools)
