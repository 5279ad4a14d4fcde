"""Answers that never meet in the observed rows stay apart, and no others do."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi
from df_impute._imputation.plan.never_meet import never_meeting


def found(frame):
    table = dfi.Survey(frame)._validated.questionnaire.resolved
    pairs = never_meeting(list(table.values()), list(table))
    return {frozenset((pair.first.name, pair.second.name)) for pair in pairs}


def with_holes(frame, share, rng):
    return frame.mask(rng.random(frame.shape) < share)


def test_the_search_agrees_with_a_table_of_every_pair():
    rng = np.random.default_rng(0)
    latent = rng.normal(size=900)
    noises = np.geomspace(0.05, 3, 12)
    columns = {
        f"q{i}": np.digitize(latent + noise * rng.normal(size=900), [-1, 0, 0.5, 1.5])
        for i, noise in enumerate(noises)
    }
    frame = with_holes(pd.DataFrame(columns), 0.2, rng)
    expected = set()
    for a, b in combinations(frame, 2):
        counts = pd.crosstab(frame[a], frame[b]).to_numpy()
        by_chance = np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
        if ((counts == 0) & (by_chance >= 9)).any():
            expected.add(frozenset((a, b)))
    assert 10 < len(expected) < 60
    assert found(frame) == expected


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
def test_services_need_internet_and_pay_needs_work(flavour):
    rng = np.random.default_rng(1)
    online, works = rng.random((2, 1500)) < 0.7
    full = pd.DataFrame({"age": rng.normal(size=1500), "works": np.where(works, "yes", "no")})
    full["internet"] = np.where(online, rng.choice(["dsl", "fibre"], 1500), "none")
    for service in ("films", "backup"):
        full[service] = np.where(online, rng.choice(["yes", "no"], 1500), "no internet")
    full["pay"] = np.round(rng.lognormal(7, 0.5, 1500)) * works
    frames = [pd.DataFrame({name: each[name].to_list() for name in full}) for each in
              flavour(with_holes(full, 0.3, rng)).mi.impute(m=3, seed=1)]  # fmt: skip
    done = pd.concat(frames)
    offline = done.internet == "none"
    assert ((done.films == "no internet") == offline).all()
    assert ((done.backup == "no internet") == offline).all()
    assert ((done.pay == 0) == (done.works == "no")).all()
    assert offline.mean() == pytest.approx((~online).mean(), abs=0.015)


def test_a_rare_pair_stays_possible():
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.random((2000, 2)) < 0.04, columns=["twin", "redhead"])
    assert not found(frame[~frame.all(axis=1)])


def test_a_pair_that_is_unseen_because_of_who_answered_is_drawn():
    rng = np.random.default_rng(3)
    age_group, smokes = rng.choice(["young", "middle", "old"], 2000), rng.random(2000) < 0.3
    frame = pd.DataFrame({"age": age_group, "smokes": pd.Series(smokes, dtype="boolean")})
    frame.loc[frame.age == "old", "smokes"] = None
    assert not found(frame)
    with pytest.warns(dfi.ImputationWarning):  # it may be an undeclared filter
        done = pd.concat(list(frame.mi.impute(m=10, seed=1)))
    assert done.smokes[done.age == "old"].mean() == pytest.approx(0.3, abs=0.12)
