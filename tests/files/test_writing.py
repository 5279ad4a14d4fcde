"""`imputed.write`: what another program finds in the file."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import df_impute as dfi

SAVED = Path(__file__).parent / "saved"
ROWS = np.arange(120)
HEALTH = ["poor", "fair", "good"]
NUMBER = {"dta": "mi_m", "sav": "Imputation_"}


@pytest.fixture(params=["dta", "sav"])
def path(request, tmp_path):
    return tmp_path / f"release.{request.param}"


def opened(path, **options):
    """The original and each imputation, and the file's metadata."""
    long, about = getattr(pyreadstat, f"read_{path.suffix[1:]}")(path, **options)
    parts = long.groupby(NUMBER[path.suffix[1:]])
    return [part.reset_index(drop=True) for _, part in parts], about


def impute(frame, **declared):
    return frame.mi.declare(**declared).impute(m=2, seed=1, iterations=1)


@pytest.fixture
def release(flavour):
    health = np.select([ROWS < 8, ROWS < 12], ["REFUSED", "NOT ASKED"], np.array(HEALTH)[ROWS % 3])
    frame = pd.DataFrame(
        {
            "id": [f"{row:04}" for row in ROWS],
            "health": health,
            "hours": pd.Series(["5", "12", "40", "99 OR MORE"] * 30).mask(ROWS % 11 == 0),
            "region": np.where(ROWS % 13 == 0, 9, ROWS % 2 * 10 + 10),
            "pay": np.select([ROWS % 10 == 0, ROWS % 10 == 1], [-1, -9], 1000.5 + ROWS),
            "w": 1.0 + ROWS % 3,
        }
    )
    return impute(
        flavour(frame),
        ids="id",
        ordinal={"health": HEALTH},
        numeric={"hours": {"99 OR MORE": 99}},
        nominal="region",
        labels={"region": {10: "north", 20: "south", 9: "Refused"}},
        variable_labels={"pay": "Net pay in €"},
        missing_codes={"health": ["REFUSED"], "region": [9], "pay": [-9]},
        skip_codes={"health": ["NOT ASKED"], "pay": [-1]},
        derived={"twice": "2 * pay"},
        weights="w",
    )


def test_labels_order_numbers_and_flags(release, path):
    release.write(path)
    (original, *frames), about = opened(path)
    labels = about.variable_value_labels
    assert [labels["health"][code] for code in (1, 2, 3)] == HEALTH
    assert labels["region"] == {9: "Refused", 10: "north", 20: "south"}
    assert labels["hours"] == {99: "99 OR MORE"}
    assert about.column_names_to_labels["pay"] == "Net pay in €"
    for frame, ours in zip(frames, release, strict=True):
        assert frame.id.tolist() == ours["id"].to_list()
        assert frame.region.tolist() == ours["region"].to_list()
        assert frame.hours.tolist() == [float(x[:2]) for x in ours["hours"]]
        assert frame.health.map(labels["health"])[12:].tolist() == ours["health"].to_list()[12:]
        assert frame.health_imp.tolist() == (ROWS < 8).tolist()
        assert frame.pay_imp.tolist() == frame.twice_imp.tolist() == (ROWS % 10 == 1).tolist()
    assert original.region.isna().tolist() == (ROWS % 13 == 0).tolist()
    assert "w_imp" not in original


def test_skip_codes_stay_and_the_file_reads_back(release, path):
    release.write(path)
    layers, about = opened(path, user_missing=True)
    for frame in layers:
        assert (frame.pay == -1).tolist() == (ROWS % 10 == 0).tolist()
        assert about.variable_value_labels["health"][frame.health[9]] == "NOT ASKED"
    # Stata imputes only a plain missing value. SPSS leaves the code in the original.
    assert pd.isna(layers[0].pay[1]) if path.suffix == ".dta" else layers[0].pay[1] == -9

    survey = dfi.read(path)
    back = dfi.MultiplyImputed.from_long(
        survey.data, survey.schema, imputation=NUMBER[path.suffix[1:]], key="mi_id", weights="w"
    )
    for column in ("estimate", "std_error"):
        expected = release.mean(["pay", "hours"]).to_frame()[column].to_numpy()
        np.testing.assert_allclose(back.mean(["pay", "hours"]).to_frame()[column], expected)


def test_the_stata_lines(release, tmp_path):
    lines = release.write(tmp_path / "a.dta", rename={"w": "wt"}).splitlines()
    assert lines == [
        f'use "{(tmp_path / "a.dta").as_posix()}", clear',
        "mvdecode pay, mv(-1=.a)",
        "mi import flong, m(mi_m) id(mi_id) imputed(health hours region pay) passive(twice) clear",
        "mi svyset _n [pweight=wt]",
    ]


@pytest.mark.parametrize(
    ("design", "line"),
    [
        ({"strata": "s", "psu": "p"}, "mi svyset p [pweight=w], strata(s)"),
        (
            {"psu": ["p", "q"], "fpc": ["N", "M"]},
            "mi svyset p [pweight=w], fpc(N) || q, fpc(M)",
        ),
        (
            {"replicates": dfi.Replicates("r?", "fay", rho=0.5, mse=True)},
            "mi svyset [pweight=w], brrweight(r1 r2) vce(brr) fay(0.5) mse",
        ),
    ],
)
def test_svyset(tmp_path, design, line):
    frame = pd.DataFrame({"y": np.where(ROWS < 5, np.nan, ROWS), "s": ROWS % 2, "p": ROWS % 6})
    frame = frame.assign(w=2.0, q=ROWS, N=50, M=400, r1=1 + ROWS % 2 * 2, r2=3 - ROWS % 2 * 2)
    assert line in impute(frame, weights="w", **design).write(tmp_path / "a.dta").splitlines()


def test_calibrated_weights_are_written(path):
    frame = pd.DataFrame({"y": np.where(ROWS < 5, np.nan, ROWS), "sex": ["f", "m"] * 60})
    imputed = frame.mi.declare().calibrate({"sex": {"f": 600, "m": 300}}).impute(m=2, seed=1)
    lines = imputed.write(path, columns=["y", "sex"])
    for layer in opened(path)[0]:
        assert layer.groupby("sex").calibrated_weight.sum().tolist() == pytest.approx([600, 300])
    assert ("[pweight=calibrated_weight]" in lines) == (path.suffix == ".dta")


def test_tags_stay_tags_in_stata_and_become_user_missing_in_spss(tmp_path, path):
    hours = pd.Series(ROWS % 50, dtype=object).mask(ROWS < 9, "i").mask(ROWS > 114, "d")
    pyreadstat.write_dta(
        pd.DataFrame({"x": ROWS, "hours": hours}),
        tmp_path / "in.dta",
        variable_value_labels={"hours": {"d": "don't know"}},
        missing_user_values={"hours": ["d", "i"]},
    )
    impute(dfi.read(tmp_path / "in.dta", library="polars"), skip_codes=[".i"]).write(path)
    for frame in opened(path, user_missing=True)[0]:
        assert set(frame.hours[:9]) == {"i" if path.suffix == ".dta" else -109}
    assert opened(path)[0][1].hours.isna().tolist() == (ROWS < 9).tolist()


def test_a_column_that_starts_with_many_tags(tmp_path):
    pay = pd.Series(ROWS + 0.5, dtype=object).mask(ROWS < 105, "i").mask(ROWS == 110)
    impute(pd.DataFrame({"x": ROWS, "pay": pay}), skip_codes=["i"]).write(tmp_path / "a.dta")
    assert opened(tmp_path / "a.dta", user_missing=True)[0][1].pay[104:106].tolist() == ["i", 105.5]


def test_cells_behind_a_closed_filter(tmp_path):
    job = pd.Series(["yes", "no"] * 60).mask(ROWS < 20)
    frame = pd.DataFrame({"job": job, "pay": np.where((job == "yes") & (ROWS < 110), ROWS, np.nan)})
    impute(frame, filters={"pay": "job == 'yes'"}).write(tmp_path / "a.dta")
    (original, *frames), _ = opened(tmp_path / "a.dta", user_missing=True)
    assert (original.pay == "i").tolist() == (job == "no").tolist()
    for frame in frames:
        assert (frame.pay_imp[:20] == 1).tolist() == (frame.job[:20] == 2).tolist()
    assert original.pay_imp.isna().tolist() == (frames[0].pay_imp != frames[1].pay_imp).tolist()


@pytest.mark.parametrize(
    ("marks", "options", "new"),
    [("CAD", {}, "F"), ("CAD", {"imputed": "I"}, "I"), ([1, 2, 0], {}, 3)],
)
def test_declared_flags_are_brought_up_to_date(path, marks, options, new):
    flag = np.select([ROWS < 5, ROWS < 9], list(marks[:2]), marks[2])
    frame = pd.DataFrame({"x": ROWS, "rent": np.where(ROWS < 9, np.nan, ROWS), "rent_": flag})
    flags = dfi.Flags({"rent": "rent_"}, [marks[0]], [marks[1]], **options)
    impute(frame, flags=flags).write(path)
    original, first, _ = opened(path)[0]
    assert original.rent_.tolist() == flag.tolist()
    assert first.rent_.tolist() == [new] * 5 + flag[5:].tolist()


def test_dates_long_text_and_long_ids(flavour, path):
    frame = pd.DataFrame(
        {
            "key": 2**60 + ROWS,
            "note": pd.Series([f"{'é' * 1500}{row}" for row in ROWS]).mask(ROWS == 1),
            "day": pd.Series(pd.date_range("1959-12-01", periods=120)).mask(ROWS == 3),
            "moment": pd.date_range("2020-01-01 10:30:05", periods=120, freq="h"),
            "yes": pd.array(np.where(ROWS == 7, None, ROWS % 2 == 0), dtype="boolean"),
            "größe": ROWS / 3,
        }
    )
    imputed = impute(flavour(frame), ids=["key", "note"])
    imputed.write(path)
    original, first, _ = opened(path)[0]
    assert first.key[5] == str(2**60 + 5)
    assert first.note[:2].tolist() == [frame.note[0], ""]
    assert first.day[0] == datetime.date(1959, 12, 1)
    assert pd.isna(original.day[3])
    assert pd.Timestamp(first.day[3]) == imputed[0]["day"][3]
    assert first.moment.tolist() == frame.moment.tolist()
    assert first.yes[:2].tolist() == [1, 0]
    assert first["größe"].tolist() == frame["größe"].tolist()


def test_labelled_text_stays_text_in_spss(path):
    frame = pd.DataFrame({"x": ROWS, "land": np.where(ROWS < 4, "XX", ["DE", "DK"] * 60)})
    labels = {"DE": "Germany", "DK": "Denmark", "XX": "Not asked"}
    impute(frame, labels={"land": labels}, skip_codes={"land": ["XX"]}).write(path)
    first = opened(path, user_missing=True, apply_value_formats=True)[0][1]
    assert first.land.tolist() == frame.land.map(labels).tolist()
    assert (opened(path)[0][1].land[4] == "DE") == (path.suffix == ".sav")


def test_more_codes_than_spss_can_list(tmp_path):
    frame = pd.DataFrame({"x": ROWS, "y": np.r_[-9:-4, 999, ROWS[6:]]})
    impute(frame, missing_codes={"y": [-9, -8, 999]}, skip_codes={"y": [(-7, -5)]}).write(
        tmp_path / "a.sav"
    )
    assert opened(tmp_path / "a.sav", user_missing=True)[0][0].y.tolist() == frame.y.tolist()
    assert opened(tmp_path / "a.sav")[0][0].y.isna().tolist() == (ROWS < 6).tolist()


def test_an_order_that_the_codes_do_not_show_is_reported(path):
    frame = pd.DataFrame({"x": ROWS, "q": np.where(ROWS < 4, np.nan, ROWS % 3 + 1)})
    with pytest.warns(dfi.ImputationWarning, match="'q' keeps its codes"):
        impute(frame, ordinal={"q": [3, 2, 1]}).write(path)


@pytest.mark.parametrize(
    ("name", "declared", "message"),
    [
        ("net pay", {}, "'net pay': a name"),
        ("n" * 65, {}, "at most"),
        ("with", {}, "keeps that word"),
        ("mi_id", {}, "layout needs it"),
        ("y", {"variable_labels": {"y": "x" * 300}}, "shorten_labels"),
    ],
)
def test_what_the_format_cannot_hold_leaves_no_file(path, name, declared, message):
    imputed = impute(pd.DataFrame({name: [1.0, None, 3, 4]}), **declared)
    path.write_text("earlier")
    with pytest.raises(dfi.DataError, match=message):
        imputed.write(path)
    assert [file.read_text() for file in path.parent.iterdir()] == ["earlier"]
    imputed.write(path, rename={name: "n" * 32}, shorten_labels=True)
    first = opened(path)[0][1]
    assert first.columns[-1] == ("n" * 28 if path.suffix == ".dta" else "n" * 32) + "_imp"
    assert first.iloc[:, -1].tolist() == [0, 1, 0, 0]


def test_columns_with_similar_names_keep_their_own_labels(tmp_path):
    names = ["q11", *"abcdefghi", "q1"]
    frame = pd.DataFrame(dict.fromkeys(names, ROWS % 2))
    labels = {name: {0: f"no {name}", 1: f"yes {name}"} for name in names}
    imputed = dfi.MultiplyImputed.from_frames([frame, frame], original=frame, labels=labels)
    imputed.write(tmp_path / "a.dta")
    assert opened(tmp_path / "a.dta")[1].variable_value_labels == labels


def test_a_failure_while_writing_leaves_no_file(path, monkeypatch):
    def fail(frame, draft, **options):
        draft.write_text("half")
        raise pyreadstat.ReadstatError("Unable to write data")

    monkeypatch.setattr(pyreadstat, f"write_{path.suffix[1:]}", fail)
    with pytest.raises(dfi.DataError, match="was not written"):
        impute(pd.DataFrame({"y": [1.0, None, 3, 4]})).write(path)
    assert not list(path.parent.iterdir())


def test_the_long_forms_keep_order_and_numbers(release, tmp_path):
    for layout in ("mice", "stata"):
        long = release.to_long(layout)
        long = long if isinstance(long, pd.DataFrame) else long.to_pandas()
        assert long.health.cat.categories.tolist() == HEALTH
        assert long.hours[120:240].tolist() == [float(x[:2]) for x in release[0]["hours"]]
        assert set(long.region.dropna()) == {10, 20}


def test_r_gets_our_estimates_from_the_file(path):
    """saved/release.R read both files with haven, and pooled with mice and with survey."""
    imputed = dfi.load(SAVED / "format_1_pandas.dfi")
    in_r = json.loads((SAVED / "release.json").read_text())[path.suffix[1:]]
    imputed.write(path)
    long = dfi.read(path).declare(ordinal="health")
    number = NUMBER[path.suffix[1:]]
    from_file = dfi.MultiplyImputed.from_long(
        long.data, long.schema, imputation=number, key="mi_id"
    )
    in_memory = dfi.MultiplyImputed.from_frames(list(imputed))
    for unweighted in (in_memory, from_file):
        ours = unweighted.regress("health ~ age + sex", "ordered_logit").to_frame()
        np.testing.assert_allclose(ours.estimate, in_r["polr"], atol=2e-3)
    mean = imputed.mean("pay").to_frame()
    np.testing.assert_allclose([mean.estimate[0], mean.std_error[0]], in_r["mean"], rtol=1e-8)
