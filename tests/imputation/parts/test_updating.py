import numpy as np
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import df_impute as dfi

OPTIONS = {"seed": 1, "n_jobs": 1}
pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")


def people(n=400, seed=0):
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 65, n)
    works = rng.choice(["yes", "no"], n, p=[0.7, 0.3])
    pay = np.where(works == "yes", (40 * age + rng.normal(0, 300, n)).round(), np.nan)
    frame = pd.DataFrame({"id": np.arange(n) + 1000 * seed, "age": age, "works": works, "pay": pay})
    unknown = rng.random(n) < 0.15
    return frame.assign(
        works=frame.works.mask(unknown), pay=frame.pay.mask(unknown | (rng.random(n) < 0.25))
    )


def declared(frame, **more):
    return frame.mi.declare(ids="id", filters={"pay": "works == 'yes'"}, **more)


@pytest.fixture(scope="module")
def earlier():
    return declared(people()).impute(4, **OPTIONS)


def differences(first, second):
    """The (id, column) of the cells that differ in some imputation, among the shared rows."""
    found = set()
    for old, new in zip(first, second, strict=True):
        old = old.set_index("id")
        new = new.set_index("id").loc[old.index, old.columns]
        differs = ((old != new) & ~(old.isna() & new.isna())).stack()
        found.update(differs.index[differs])
    return found


def test_a_correction_changes_no_other_cell(earlier):
    frame = people()
    row = frame.pay.first_valid_index()
    frame.loc[row, "pay"] += 100
    updated = declared(frame).impute(keep=earlier, seed=2)
    assert differences(earlier, updated) == {(row, "pay")}
    assert "and 0 drawn anew" in " ".join(repr(updated).split())
    counts = [x.diagnostics().to_frame().set_index("column").imputed for x in (earlier, updated)]
    assert counts[0].to_dict() == counts[1].to_dict()


def test_shuffled_and_added_rows_from_a_file_in_the_other_library(earlier, tmp_path):
    earlier.save(tmp_path / "first.dfi")
    frame = pd.concat([people(), people(200, 1)]).sample(frac=1, random_state=0)
    survey = declared(pl.from_pandas(frame))
    survey.impute(keep=dfi.load(tmp_path / "first.dfi"), **OPTIONS).save(tmp_path / "second.dfi")
    updated = dfi.load(tmp_path / "second.dfi", library="pandas")
    longer = updated.resume(2, n_jobs=1)
    assert not differences(earlier, updated)
    assert not differences(earlier, longer)
    for filled in (updated[0], longer[3]):
        assert (filled.pay.notna() == (filled.works == "yes")).all()
        assert np.polyfit(*filled.query("id >= 1000").dropna()[["age", "pay"]].T.to_numpy(), 1)[
            0
        ] == pytest.approx(40, abs=6)
    assert "400 found, 200 new, 0 gone" in updated.report().methods


def test_draws_that_now_break_a_rule_are_drawn_anew(earlier):
    frame = people()
    first = earlier[0]
    closed = frame.index[frame.works.isna() & (first.works == "no")][0]
    opened = frame.index[frame.works.isna() & (first.works == "yes")][0]
    frame.loc[closed, "pay"] = 1500
    frame.loc[opened, "works"] = "no"
    capped = frame.index[(frame.works == "yes") & frame.pay.isna() & (first.pay > 1500)][0]
    frame["cap"] = np.where(frame.index == capped, 1200, 9000)
    survey = declared(frame, bounds={"pay": (None, "cap")})
    updated = survey.impute(keep=earlier, exclude="cap", **OPTIONS)
    assert {row for row, _ in differences(earlier, updated)} == {closed, opened, capped}
    for filled in updated:
        assert filled.works[closed] == "yes"
        assert np.isnan(filled.pay[opened])
        assert filled.pay[capped] <= 1200


def test_a_kept_part_gives_way_where_it_leaves_no_room():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": range(200), "a": rng.uniform(5, 9, 200), "b": rng.uniform(0, 4, 200)}
    )
    frame = frame.assign(room=20.0)
    frame.loc[:9, "a"] = np.nan
    schema = {"ids": "id", "rules": ["a + b <= room"], "bounds": dict.fromkeys("ab", (0, 10))}
    first = frame.mi.declare(**schema).impute(2, **OPTIONS)
    frame.loc[0, ["b", "room"]] = [np.nan, 3]
    updated = frame.mi.declare(**schema).impute(keep=first, exclude="room", **OPTIONS)
    assert {row for row, _ in differences(first, updated)} == {0}
    assert updated[1].a[0] + updated[1].b[0] <= 3


def test_a_questionnaire_by_group(household):
    data = household.data.assign(id=range(len(household.data)))
    schema = household.schema
    first = data.mi.declare(schema, ids="id").pipe(lambda d: d[:500]).impute(2, by="sex", **OPTIONS)
    updated = data.mi.declare(schema, ids="id").impute(keep=first, by="sex", **OPTIONS)
    assert not differences(first, updated)
    schema.to_pandera("pandas", completed=True).validate(updated[1])
    schema.to_pandera("pandas", completed=True).validate(updated.shift("pay", 50)[1])


def test_a_new_wave_takes_over_or_corrects_what_a_person_shares():
    rng = np.random.default_rng(0)
    person = np.arange(300) // 3
    long = pd.DataFrame({"p": person, "t": np.arange(300) % 3, "born": 1950.0 + person % 37})
    long["y"] = np.where(rng.random(300) < 0.2, np.nan, rng.normal(size=300))
    long.loc[long.p < 6, "born"] = np.nan
    long.loc[(long.p == 0) & (long.t == 2), "born"] = 1949
    declarations = {"panel": ("p", "t"), "constant": {"born": "p"}}
    first = long[long.t < 2].mi.declare(**declarations).impute(2, **OPTIONS)
    with pytest.warns(dfi.ImputationWarning, match="without the new waves"):
        updated = long.mi.declare(**declarations).impute(keep=first, **OPTIONS)
    assert "new waves" in " ".join(repr(updated).split())
    for old, new in zip(first, updated, strict=True):
        assert_frame_equal(old[old.p > 0], new[(new.t < 2) & (new.p > 0)])
        assert (new.groupby("p").born.nunique() == 1).all()
        assert new.born[0] == 1949


def test_rows_without_ids_are_matched_only_if_none_has_moved():
    frame = people().drop(columns=["id", "works"])
    first = frame.mi.impute(2, **OPTIONS)
    longer = pd.concat([frame, frame[:50]], ignore_index=True)
    assert_frame_equal(longer.mi.impute(keep=first)[1][:400], first[1])
    with pytest.warns(dfi.ImputationWarning, match="by position.*rows 3 "):
        frame.assign(age=frame.age + (frame.index == 3)).mi.impute(keep=first)
    for moved in (
        frame[1:],
        longer[1:],
        frame.sort_values("age"),
        frame.take([1, 0, *range(2, 400)]),
    ):
        with pytest.raises(dfi.DataError, match="ids="):
            moved.mi.impute(keep=first)


def test_imputations_made_elsewhere_can_be_kept(earlier):
    schema = earlier.schema
    supplied = dfi.MultiplyImputed.from_frames(list(earlier), schema, original=people())
    updated = declared(pd.concat([people(), people(50, 1)])).impute(keep=supplied, **OPTIONS)
    assert not differences(earlier, updated)


def test_what_cannot_be_kept_is_refused(earlier):
    survey = declared(people())
    with pytest.raises(dfi.DataError, match=r"keep=earlier\[:2\]"):
        survey.impute(2, keep=earlier)
    with pytest.raises(dfi.DataError, match="shifted"):
        survey.impute(keep=earlier.shift("pay", 10))
    with pytest.raises(dfi.DataError, match="before any pipe"):
        survey.impute(keep=earlier.pipe(lambda d: d))
    with pytest.raises(TypeError, match=r"dfi\.load"):
        survey.impute(keep="first.dfi")
    with pytest.raises(dfi.DataError, match="No row of keep="):
        declared(people(seed=1)).impute(keep=earlier)
    with pytest.raises(dfi.DataError, match="numbered anew"):
        declared(people().assign(id=range(399, -1, -1))).impute(keep=earlier)
    with pytest.raises(dfi.DataError, match="rows 0 and 400 of this frame"):
        declared(pd.concat([people(), people()[:1]])).impute(keep=earlier)
    with pytest.warns(dfi.ImputationWarning, match="made without 'height'"):
        declared(people().assign(height=np.linspace(150, 200, 400))).impute(keep=earlier)
