"""Marks for no answer, and numbers, dates and waves that are held as text."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi
from df_impute._frames.text_values import in_time_order

N = 200
RNG = np.random.default_rng(0)
Z = RNG.normal(size=N)
Y = np.where(RNG.random(N) < 0.3, np.nan, Z + RNG.normal(0, 0.3, N))
GONE = np.arange(N) % 9 == 0
DAYS = pd.Series(pd.Timestamp("1995") + pd.to_timedelta((Z * 2000).round(), "D"))


def impute(frame):
    with warnings.catch_warnings(action="error", category=dfi.ImputationWarning):
        return frame.mi.impute(m=2, seed=1, n_jobs=1)


def numbers(frame, name):
    return np.array(frame[name].to_list(), dtype=float)


@pytest.mark.parametrize("mark", [" ", ".", ".b", "NA", "#DIV/0!", "-", "n.a.", "Refused"])
@pytest.mark.parametrize("spread", [1, 12])
def test_marks_among_numbers_give_the_clean_frames_result(flavour, mark, spread):
    age = (45 + spread * Z).astype(int)
    clean = impute(pd.DataFrame({"age": np.where(GONE, np.nan, age), "y": Y}))
    marked = impute(flavour(pd.DataFrame({"age": np.where(GONE, mark, age), "y": Y})))
    assert marked[1]["age"].to_list() == clean[1]["age"].to_list()
    assert marked.pipe(lambda d: d).mean("age").to_frame()["estimate"][0] == pytest.approx(
        clean.mean("age").to_frame()["estimate"][0]
    )


def test_marked_numbers_go_out_and_come_back(flavour):
    frame = flavour(pd.DataFrame({"age": np.where(GONE, ".", np.arange(N) % 50), "y": Y}))
    imputed = impute(frame)
    back = dfi.MultiplyImputed.from_long(imputed.to_long(original=True))
    means = [each.mean("age").to_frame()["estimate"][0] for each in (imputed, back)]
    assert means[0] == pytest.approx(means[1])
    assert dfi.Imputer().fit(frame).transform(frame[1:3])["age"].to_list() == [1, 2]


def test_a_declaration_gives_a_mark_another_meaning():
    frame = pd.DataFrame({"pay": np.where(GONE, "-", (50 + 9 * Z).astype(int)), "y": Y})
    zeros = impute(frame.mi.declare(numeric={"pay": {"-": 0}})).mean("y", where="pay == 0")
    assert zeros.to_frame()["n"][0] == GONE.sum()
    skipped = impute(frame.mi.declare(skip_codes={"pay": ["-"]}))[0]
    assert (skipped.pay.isna() == GONE).all()


@pytest.mark.parametrize("mark", ["NA", "#NULL!", ".", "nan"])
def test_empty_cells_among_labels_are_filled(flavour, mark):
    smokes = np.where(GONE, mark, np.where(Z > 0, "yes", "no"))
    completed = impute(flavour(pd.DataFrame({"smokes": smokes, "y": Y})))[0]
    assert set(completed["smokes"].to_list()) == {"yes", "no"}


@pytest.mark.parametrize(
    ("labels", "is_doubted"),
    [
        (["yes", "no", "DK"], True),
        (["yes", "no", "-"], True),
        (["EU", "AS", "NA"], True),
        (["SE", "FI", "DK"], False),
        (["+", "++", "-"], False),
        (["None", "Some", "Unknown"], False),
    ],
)
def test_labels_that_may_be_answers_are_kept(labels, is_doubted):
    frame = pd.DataFrame({"q": np.resize(labels, N), "y": Y})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert frame.mi.impute(m=1)[0].q.equals(frame.q)
    assert [repr(labels[-1]) in str(w.message) for w in caught] == [True] * is_doubted
    assert impute(frame.mi.declare(nominal="q"))[0].q.equals(frame.q)


def test_a_declared_level_is_no_mark():
    frame = pd.DataFrame({"q": np.resize(["yes", "no", "N/A"], N), "y": Y})
    for declared in ({"nominal": "q"}, {"levels": {"q": ["yes", "no", "N/A"]}}):
        assert impute(frame.mi.declare(**declared))[0].q.equals(frame.q)


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%Y", "%d%b%Y", "%B %d, %Y"]
)
def test_dates_as_text_give_the_result_of_dates(flavour, spelling):
    text = DAYS.dt.strftime(spelling).mask(GONE, ".")
    clean = impute(pd.DataFrame({"day": DAYS.mask(GONE), "y": Y}))
    imputed = impute(flavour(pd.DataFrame({"day": text, "y": Y})))
    np.testing.assert_array_equal(numbers(imputed[0], "y"), clean[0].y)
    assert imputed[0]["day"].to_list() == clean[0].day.dt.strftime(spelling).to_list()
    early = [x.mean("y", where="day < '1995-01-01'").to_frame()["n"][0] for x in (imputed, clean)]
    assert early[0] == early[1]


def test_dates_as_text_still_name_domains():
    days = [f"{1 + k % 25}/12/2020" for k in range(N)]
    imputed = impute(pd.DataFrame({"day": days, "y": Y}))
    assert imputed.mean("y", by="day").to_frame().day.to_list() == days[:25]
    assert imputed.mean("y", where="day == '3/12/2020'").to_frame().n[0] == 8


def test_dates_whose_day_and_month_could_be_swapped_are_refused():
    days = [f"{1 + k % 12}/{1 + k % 11}/{1800 + k}" for k in range(N)]
    with pytest.raises(dfi.DataError, match=r"'day' holds dates.*Convert it"):
        impute(pd.DataFrame({"day": days, "y": Y}))


@pytest.mark.parametrize(
    "text",
    [
        np.exp(8 + Z).astype(int).astype(str),
        [f"{minutes // 60}:{minutes % 60:02}" for minutes in (700 + 150 * Z).astype(int)],
    ],
    ids=["digits", "times"],
)
def test_amounts_as_text_predict(flavour, text):
    completed = impute(flavour(pd.DataFrame({"clue": text, "y": Y})))[0]
    assert np.corrcoef(numbers(completed, "y")[np.isnan(Y)], Z[np.isnan(Y)])[0, 1] > 0.8
    assert completed["clue"].to_list() == list(text)


@pytest.mark.parametrize("spelling", ["{}", "{:05}", "7{:03}1", "P{}"])
def test_ids_as_text_are_only_carried_along(spelling):
    imputed = impute(pd.DataFrame({"key": [spelling.format(k) for k in range(N)], "y": Y}))
    assert "an id" in imputed._completed.run.notes["key"]


def test_ages_as_text_are_pointed_out():
    frame = pd.DataFrame({"age": (45 + 12 * Z).astype(int).astype(str), "y": Y})
    with pytest.warns(dfi.ImputationWarning, match=r"numeric=\['age'\]"):
        frame.mi.impute(m=1)


def test_the_last_date_is_read(flavour):
    ends = [dt.date(9999, 12, 31), dt.date(2000, 1, 1)] * (N // 2)
    imputed = impute(flavour(pd.DataFrame({"end": ends, "y": Y})))
    assert imputed.mean("y", where="end > '9000-01-01'").to_frame()["n"][0] == N // 2


@pytest.mark.parametrize(
    "waves",
    [
        ["month 0", "month 3", "month 12"],
        ["W1", "W2", "W10"],
        ["day -7", "day -1", "day 14"],
        ["1 month", "6 months", "12 months"],
        ["Q4 2019", "Q1 2020", "Q2 2020"],
        ["Nov 2019", "Feb 2020", "Apr 2020"],
        ["30/11/2019", "01/02/2020", "15/04/2020"],
        ["wave A", "wave B", "wave C"],
    ],
)
def test_waves_are_ordered_by_their_names(waves):
    assert in_time_order(waves[::-1]) == in_time_order(sorted(waves)) == waves


def panel(waves):
    frame = pd.DataFrame({"p": np.arange(N) // 4, "wave": np.resize(waves, N), "y": Y})
    return frame.mi.declare(panel=("p", "wave"))


def test_a_panel_takes_its_waves_in_that_order():
    waves = ("month 0", "month 3", "month 12", "month 24")
    assert impute(panel(waves))._completed.run.table["wave"].levels == waves


@pytest.mark.parametrize(
    "waves", [["pre", "mid", "post", "late"], ["2 weeks", "6 weeks", "3 months", "1 year"]]
)
def test_waves_of_unknown_order_are_refused(waves):
    with pytest.raises(dfi.DataError, match="waves in 'wave'") as stopped:
        impute(panel(waves))
    assert f"ordinal={ {'wave': waves} }" in str(stopped.value)
    assert impute(panel(waves).declare(ordinal={"wave": waves}))[0].y.notna().all()
