"""Panels keep their persistence, under dropout and in gaps."""

import numpy as np
import pandas as pd
import pytest

from df_impute._imputation.plan.nesting import Units
from df_impute._imputation.plan.waves import Waves


def test_a_persons_past_agrees_with_pandas():
    rng = np.random.default_rng(0)
    long = pd.DataFrame({"person": np.arange(200) // 5, "wave": np.arange(200) % 5})
    long["y"] = np.where(rng.random(200) < 0.4, np.nan, rng.integers(9, size=200))
    long = long.sample(170, random_state=0).reset_index(drop=True)
    waves = Waves(Units("person", long.person.to_numpy()), long.wave.to_numpy(float))
    y, by_person = long.y.to_numpy(), long.sort_values("wave").groupby("person").y
    means = by_person.transform(lambda x: x.expanding().mean().shift())
    carried = by_person.transform(lambda x: x.ffill().shift().fillna(x.bfill().shift(-1)))
    np.testing.assert_allclose(waves.earlier_mean(y), means.sort_index(), rtol=1e-6)
    np.testing.assert_array_equal(waves.carried(y), carried.sort_index())


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
@pytest.mark.parametrize("n_regions", [4, 40])
@pytest.mark.parametrize("pattern", ["dropout", "gaps"])
def test_people_move_and_their_pay_persists_as_it_does_in_truth(n_regions, pattern):
    rng = np.random.default_rng(1)
    region, pay = rng.integers(n_regions, size=(2000, 6)), rng.normal(size=(2000, 6))
    for wave in range(1, 6):
        stays = rng.random(2000) > 0.05
        region[stays, wave] = region[stays, wave - 1]
        pay[:, wave] = 0.8 * pay[:, wave - 1] + 0.6 * pay[:, wave]
    if pattern == "dropout":
        absent = np.maximum.accumulate((rng.random((2000, 6)) < 0.12) & (np.arange(6) > 0), axis=1)
    else:
        absent = (rng.random((2000, 1)) < 0.4) & np.isin(np.arange(6), [2, 3])
    long = pd.DataFrame({"person": np.arange(12_000) // 6, "wave": np.arange(12_000) % 6})
    long["region"] = pd.Series(region.ravel()).map("r{}".format).mask(absent.ravel())
    long["pay"] = np.where(absent, np.nan, pay).ravel()
    touched = absent[:, 1:] | absent[:, :-1]

    def persistence(region, pay):
        region, pay = (
            np.reshape(np.asarray(region), (2000, 6)),
            np.reshape(np.asarray(pay), (2000, 6)),
        )
        moves = (region[:, 1:] != region[:, :-1])[touched].mean()
        return moves, np.corrcoef(pay[:, 1:][touched], pay[:, :-1][touched])[0, 1]

    imputed = long.mi.declare(panel=("person", "wave")).impute(m=2, seed=1)
    moves, correlation = np.mean([persistence(done.region, done.pay) for done in imputed], axis=0)
    assert moves == pytest.approx(persistence(region, pay)[0], abs=0.02)
    assert correlation == pytest.approx(persistence(region, pay)[1], abs=0.04)


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
def test_an_age_goes_on_through_missed_waves():
    rng = np.random.default_rng(2)
    long = pd.DataFrame({"person": np.arange(2000) // 5, "wave": np.arange(2000) % 5})
    years = np.array([0, 2, 4, 5, 8])[long.wave]
    age = rng.integers(20, 70, 400)[long.person] + years
    long = long.assign(age=pd.Series(age).mask(rng.random(2000) < 0.35), x=rng.normal(size=2000))
    done = long.mi.declare(panel=("person", "wave")).impute(m=1, seed=1)[0]
    assert ((done.age - years).groupby(done.person).nunique() == 1).all()


def long_panel(**columns):
    n, n_waves = next(iter(columns.values())).shape
    person, wave = np.indices((n, n_waves))
    return pd.DataFrame({k: x.ravel() for k, x in dict(columns, person=person, wave=wave).items()})


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
def test_chance_repeats_do_not_hide_what_changes():
    rng = np.random.default_rng(3)
    x = rng.normal(size=(3000, 2))
    y = np.round(2 * rng.normal(size=(3000, 1)) + x + 0.3 * rng.normal(size=(3000, 2)))
    long = long_panel(x=x, y=np.where(rng.random((3000, 2)) < 0.4, np.nan, y))
    done = long.mi.declare(panel=("person", "wave")).impute(m=1, seed=1)[0]
    change = np.diff(done.y.to_numpy().reshape(3000, 2))[:, 0]
    assert np.polyfit(np.diff(x)[:, 0], change, 1)[0] == pytest.approx(1, abs=0.04)


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
def test_what_persists_is_an_answer_within_the_observed_range():
    rng = np.random.default_rng(4)
    works = rng.random((400, 3)) < 0.7
    hours = np.repeat(rng.integers(10, 40, (400, 1)), 3, axis=1)
    tenure = np.repeat(rng.integers(25, size=(400, 1)), 3, axis=1) + np.arange(3)
    tenure[rng.random(400) < 0.2, 1:] = [0, 1]
    holes = rng.random((2, 400, 3)) < 0.25
    long = long_panel(
        works=works,
        hours=np.where(works & ~holes[0], hours, np.nan),
        tenure=np.where(holes[1], np.nan, tenure),
    )
    declared = {"filters": {"hours": "works"}, "skip_values": {"hours": 0}}
    for done in long.mi.declare(panel=("person", "wave"), **declared).impute(m=3, seed=1):
        assert done.hours[done.works].min() >= 10
        assert done.tenure.min() >= 0
