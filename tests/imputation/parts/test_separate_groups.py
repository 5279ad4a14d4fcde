import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import df_impute as dfi

OPTIONS = {"m": 3, "seed": 1, "n_jobs": 1}


def trial(n=600, seed=0):
    """The slope of y on x is 1 under the drug and -1 under control. Both have holes."""
    rng = np.random.default_rng(seed)
    arm = rng.choice(["control", "drug"], n)
    x = rng.normal(size=n)
    y = np.where(arm == "drug", x, -x) + rng.normal(0, 0.7, n)
    frame = pd.DataFrame({"arm": arm, "site": rng.integers(2, size=n), "x": x, "y": y})
    return frame.assign(x=frame.x.mask(rng.random(n) < 0.2), y=frame.y.mask(rng.random(n) < 0.3))


def panel(persons=80):
    rng = np.random.default_rng(0)
    person = np.arange(4 * persons) // 4
    y = rng.normal(size=persons)[person] + rng.normal(0, 0.5, len(person))
    long = pd.DataFrame({"p": person, "t": np.arange(len(person)) % 4, "arm": person % 2, "y": y})
    return long[(long.t == 0) | (rng.random(len(long)) > 0.2)].reset_index(drop=True)


def test_each_arm_keeps_its_own_slope_even_under_a_linear_method():
    imputed = trial(2000).mi.impute(by="arm", method="linear", **OPTIONS)
    slopes = imputed.regress("y ~ x", by="arm").to_frame().query("term == 'x'")
    assert slopes.estimate.tolist() == pytest.approx([-1, 1], abs=0.08)
    assert "each of the 2 groups of arm" in repr(imputed)


def test_a_group_owes_nothing_to_the_others():
    frame = trial()
    control = frame.arm == "control"
    changed = frame.assign(y=frame.y.where(control, frame.y + 100))
    first, second = (x.mi.impute(by="arm", **OPTIONS)[2] for x in (frame, changed))
    assert_frame_equal(first[control], second[control])
    assert second.y[~control].min() > 90


def test_the_draws_are_the_same_for_any_library_and_jobs():
    frame = trial()
    ours = frame.mi.impute(by=["arm", "site"], **OPTIONS)
    theirs = pl.from_pandas(frame).mi.impute(3, by=["arm", "site"], seed=1, n_jobs=2)
    np.testing.assert_array_equal(ours.to_long().y, theirs.to_long()["y"])


def test_a_questionnaire_by_group_is_valid_and_goes_on_after_loading(household, tmp_path):
    short = household.impute(by="sex", iterations=2, **OPTIONS)
    household.schema.to_pandera("pandas", completed=True).validate(short[1])
    short.save(tmp_path / "short.dfi")
    longer = dfi.load(tmp_path / "short.dfi").resume(2, n_jobs=1)
    straight = household.impute(by="sex", iterations=4, **OPTIONS)
    assert_frame_equal(longer.to_long(), straight.to_long())
    np.testing.assert_allclose(
        longer._record.traces("pay")[:, -1], straight._record.traces("pay")[:, -1]
    )
    further = household.impute(by="sex", iterations=5, **OPTIONS).resume(1, n_jobs=1)
    assert_frame_equal(further[0], household.impute(by="sex", iterations=6, **OPTIONS)[0])
    assert further._record.traces("pay").shape == (3, 6, 3)
    assert longer.diagnostics().to_frame().unfilled.sum() == 0
    opened = longer.shift("employed", by=1, where="sex == 'female'")
    household.schema.to_pandera("pandas", completed=True).validate(opened[0])


def test_groups_that_need_fewer_sweeps_get_as_many_as_the_others():
    frame = trial()
    frame.loc[(frame.arm == "drug") & (frame.index % 3 == 0), "y"] = np.nan
    chosen = frame.mi.impute(by="arm", **OPTIONS)
    sweeps = chosen._record.sweeps
    assert sweeps > frame[frame.arm == "control"].mi.impute(**OPTIONS)._record.sweeps
    assert_frame_equal(chosen[0], frame.mi.impute(by="arm", iterations=sweeps, **OPTIONS)[0])


def test_a_complete_group_and_an_analysis_that_names_the_groups():
    frame = trial()
    frame = frame[(frame.arm == "drug") | frame.notna().all(axis=1)]
    imputed = frame.mi.impute(by="arm", analysis="y ~ x * arm", **OPTIONS).resume(1, n_jobs=1)
    effect = imputed.regress("y ~ x * arm").to_frame().estimate.iloc[-1]
    assert effect == pytest.approx(2, abs=0.25)


@pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
def test_a_column_of_by_is_never_called_omitted():
    trial().mi.impute(by="arm", exclude="arm", **OPTIONS).regress("y ~ arm")


def test_missed_waves_stay_in_their_persons_group():
    survey = panel().mi.declare(panel=("p", "t"))
    filled = survey.impute(by="arm", missed_waves=True, **OPTIONS)[0]
    assert len(filled) == 320
    assert filled.y.notna().all()
    assert (filled.arm == filled.p % 2).all()


def test_groups_that_cannot_be_modelled_are_named():
    frame = trial()
    with pytest.raises(dfi.DataError, match="arm='pilot' has 4 of the 10 rows"):
        frame.assign(
            arm=frame.arm.mask(frame.index.isin(frame.index[frame.y.isna()][:4]), "pilot")
        ).mi.impute(by="arm")
    with pytest.raises(dfi.DataError, match="arm='drug' has 0 of the 5 answers to 'y'"):
        frame.assign(y=frame.y.mask(frame.arm == "drug")).mi.impute(by="arm")
    with pytest.raises(dfi.DataError, match="by='arm' is empty in rows 7"):
        frame.assign(arm=frame.arm.mask(frame.index == 7)).mi.impute(by="arm")
    with pytest.raises(dfi.SchemaError, match="Did you mean 'arm'"):
        frame.mi.impute(by="arms")


def test_units_that_must_stay_whole():
    long = panel()
    long.loc[long.index % 5 == 0, "y"] = np.nan
    with pytest.raises(dfi.DataError, match="changes between the waves of 'p'"):
        long.mi.declare(panel=("p", "t")).impute(by="t")
    long.mi.declare(group="p").impute(by="t", **OPTIONS)
    shared = long.assign(rooms=(long.p % 7).mask(long.p < 5)).mi.declare(group="p")
    with pytest.raises(dfi.DataError, match="'rooms' has one value for each 'p'"):
        shared.impute(by="t")


@pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
def test_long_data_without_a_panel_gets_a_message():
    long = panel().assign(y=lambda d: d.y.mask(d.index % 5 == 0), row=lambda d: d.index)
    for ids in (["p"], ["t", "p"]):
        with pytest.warns(dfi.ImputationWarning, match=r"panel=\('p', wave\)"):
            long.mi.declare(ids=ids).impute(**OPTIONS)
    for declared in ({"panel": ("p", "t")}, {"group": "p"}, {"psu": "p"}):
        long.mi.declare(ids="p", **declared).impute(**OPTIONS)
    long.mi.declare(ids="row").impute(**OPTIONS)
