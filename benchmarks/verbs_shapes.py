"""The inputs of `benchmarks.verbs`: one plain survey, and one awkward feature at a time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from df_impute import Replicates

LADDER = ["poor", "fair", "good", "very good", "excellent"]


@dataclass(frozen=True)
class Shape:
    """A frame, and the part that some of its columns play in the timed calls."""

    frame: pd.DataFrame
    declared: dict[str, Any]
    m: int = 5
    amount: str = "pay"  # these three have holes
    rating: str = "health"
    category: str = "job"
    covariate: str = "age"  # and these two have none
    by: str = "region"
    terms: str = "age + hours + health + job"


def labelled(latent, count, prefix):
    """`count` levels of about the same size."""
    codes = np.argsort(np.argsort(latent)) * count // len(latent)
    return pd.Categorical.from_codes(codes, [f"{prefix} {i:04}" for i in range(count)])


def plain(n, missing=0.15, jobs=6, regions=8):
    """Eight questions on one latent trait, under a stratified and clustered design."""
    rng = np.random.default_rng(0)
    trait = rng.normal(size=n)

    def latent():
        return 0.6 * trait + rng.normal(size=n)

    frame = pd.DataFrame(
        {
            "pay": np.exp(7 + latent() / 2).round(2),
            "hours": (35 + 6 * latent()).round(),
            "health": labelled(latent(), 5, "").rename_categories(LADDER),
            "job": labelled(latent(), jobs, "job"),
            "smokes": labelled(latent(), 2, "answer"),
        }
    )
    frame = frame.mask(rng.random(frame.shape) < missing).assign(
        age=(45 + 10 * latent()).round(),
        region=labelled(latent(), regions, "region"),
        took_part=latent() > -0.5,
        person=np.arange(n),
        w=rng.uniform(50, 150, n),
        stratum=np.arange(n) % 20,
        psu=np.arange(n) % 100,
    )
    design = {"weights": "w", "strata": "stratum", "psu": "psu"}
    return Shape(frame, {"ids": "person", "ordinal": {"health": LADDER}, **design})


def strings(n):
    """Text in place of every category, in the id and in the design."""
    shape = plain(n)
    names = ["health", "job", "smokes", "region", "person", "stratum", "psu"]
    texts = {name: shape.frame[name].map("{}".format, na_action="ignore") for name in names}
    return replace(shape, frame=shape.frame.assign(**texts).astype(dict.fromkeys(names, "string")))


def levels(n):
    """A category of 1,000 levels, with holes. Of the formulas only `regress factor` has it."""
    return replace(plain(n, jobs=1000), terms="age + hours + health")


def sparse(n):
    """60% missing."""
    return plain(n, missing=0.6)


def m100(n):
    """100 imputations."""
    return replace(plain(n), m=100)


def filters(n, depth=30):
    """Pay lies behind a chain of 30 filter questions, each with holes."""
    shape, rng = plain(n), np.random.default_rng(1)
    asked, gates, rules = np.ones(n, bool), {}, {}
    for i in range(depth):
        yes = rng.random(n) < 0.98
        codes = np.where(asked & (rng.random(n) > 0.05), yes, -1)
        gates[f"gate{i}"] = pd.Categorical.from_codes(codes, ["no", "yes"])
        rules[f"gate{i + 1}" if i + 1 < depth else "pay"] = f"gate{i} == 'yes' and age >= 10"
        asked &= yes & (shape.frame.age >= 10).to_numpy()
    frame = shape.frame.assign(pay=shape.frame.pay.where(asked), **gates)
    return replace(shape, frame=frame, declared=shape.declared | {"filters": rules})


def groups(n):
    """`by=` with 500 groups."""
    return replace(plain(n, regions=500), terms="age + hours")


def replicates(n, count=80):
    """80 bootstrap weights in place of strata and PSUs."""
    shape, rng = plain(n), np.random.default_rng(1)
    frame, declared = shape.frame, dict(shape.declared)
    weights = {f"w{i}": frame.w * rng.exponential(size=100)[frame.psu] for i in range(count)}
    design = [declared.pop("strata"), declared.pop("psu")]
    frame = pd.concat([frame.drop(columns=design), pd.DataFrame(weights)], axis=1)
    declared["replicates"] = Replicates(list(weights), kind="bootstrap")
    return replace(shape, frame=frame, declared=declared)


def cchs(folder):
    """The 2012 Canadian Community Health Survey on mental health (Statistics Canada), whole."""
    frame = pd.read_parquet(folder / "cchs2012_mh.parquet")
    frame["took_part"] = frame.ADM_N09 == "ON TELEPHONE"
    frame["bmi"] = pd.to_numeric(frame.pop("HWTGBMI").astype(object), errors="coerce")
    questions = tuple(name for name in frame.select_dtypes("category") if name != "ADM_RNO")
    declared = {
        "ids": "ADM_RNO",
        "weights": "WTS_M",
        "ordinal": {"GEN_01": ["POOR", "FAIR", "GOOD", "VERY GOOD", "EXCELLENT"]},
        "missing_codes": {
            questions: ["DON'T KNOW", "REFUSAL", "NOT STATED"],
            "FMI_05": [(99999.97, None)],
        },
        "skip_codes": {questions: ["NOT APPLICABLE"], "FMI_05": [99999.96]},
    }
    roles = {"amount": "bmi", "rating": "GEN_01", "category": "DHHGMS", "by": "GEO_PRV"}
    terms = "DHH_SEX + DHHGAGE + GEN_01 + DHHGMS"
    return Shape(frame, declared, m=2, covariate="DHH_SEX", terms=terms, **roles)


GENERATED = {
    shape.__name__: shape
    for shape in (plain, strings, levels, sparse, m100, filters, groups, replicates)
}
