"""Frames as users bring them."""

import datetime as dt
import subprocess
import sys
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import df_impute as dfi
from df_impute._imputation.methods.registry import NAMES

N = 60
HOLES = np.arange(N) % 7 == 3


def base(n=N):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    return pd.DataFrame(
        {"x": x, "y": np.where(np.arange(n) % 5 == 0, np.nan, x + rng.normal(size=n))}
    )


def impute(frame, **options):
    return frame.mi.impute(**{"m": 1, "seed": 1, "iterations": 2, "n_jobs": 1} | options)


def cells(frame, name):
    return [None if pd.isna(x) else x for x in frame[name].to_list()]


def holed(values):
    return [None if HOLES[row] else values[row % len(values)] for row in range(N)]


WORDS, WHOLE, FRACTIONS = ["b", "a", "c"], list(range(-20, 127, 3)), list(np.arange(50) / 7)
DAYS = [dt.date(2020, 1, day) for day in range(1, 29)]
MOMENTS = [dt.datetime(2020, 1, day, 12, 0, 0, day) for day in range(1, 29)]
SPANS = [dt.timedelta(minutes=minutes) for minutes in range(30)]
TIMES = [dt.time(hour) for hour in range(24)]
MONEY = [Decimal(cents) / 100 for cents in range(101, 5000, 99)]
HUGE = [2**60 + step for step in range(50)]

PANDAS = [
    (WORDS, pd.CategoricalDtype(["c", "unused", "b", "a"])),
    (WORDS, pd.CategoricalDtype(["c", "b", "a"], ordered=True)),
    ([3, 1, 2], "category"),
    (list(pd.interval_range(0, 3)), pd.CategoricalDtype(pd.interval_range(0, 3))),
    (WORDS, "str"), (WORDS, "string"), (WORDS, object), (["a", 1, 2.5], object),
    ([True, False], "boolean"), ([True, False], object), (WHOLE, object), (MONEY, object),
    (WHOLE, "Int8"), (HUGE, "Int64"), (FRACTIONS, "Float32"), (FRACTIONS, "float32"),
    (FRACTIONS, "float16"), (FRACTIONS, pd.SparseDtype(float)),
    (WHOLE, "int8[pyarrow]"), (FRACTIONS, "float[pyarrow]"), ([True, False], "bool[pyarrow]"),
    (WORDS, pd.ArrowDtype(pa.string())), (MONEY, pd.ArrowDtype(pa.decimal128(8, 2))),
    (WORDS, pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
    (DAYS, "date32[pyarrow]"), (DAYS, object), (MOMENTS, "datetime64[ns]"),
    (MOMENTS, "datetime64[us, Europe/Berlin]"), (MOMENTS, "timestamp[us][pyarrow]"),
    (SPANS, "timedelta64[ns]"), (DAYS, "period[D]"),
]  # fmt: skip
POLARS = [
    (WORDS, pl.Enum(["c", "unused", "b", "a"])), (WORDS, pl.Categorical), (WORDS, pl.String),
    ([True, False], pl.Boolean), (WHOLE, pl.Int8), (HUGE, pl.UInt64), (FRACTIONS, pl.Float32),
    (MONEY, pl.Decimal(8, 2)), (DAYS, pl.Date), (MOMENTS, pl.Datetime("ns", "Europe/Berlin")),
    (SPANS, pl.Duration), (TIMES, pl.Time),
]  # fmt: skip


@pytest.mark.parametrize("method", ["auto", "parametric"])
@pytest.mark.parametrize(
    ("library", "values", "dtype"),
    [pytest.param(pd, *case, id=f"pandas-{case[1]}") for case in PANDAS]
    + [pytest.param(pl, *case, id=f"polars-{case[1]}") for case in POLARS],
)
def test_dtypes_and_observed_cells_survive(library, values, dtype, method):
    if library is pd:
        frame = base().assign(z=pd.Series(holed(values), dtype=dtype))
    else:
        frame = pl.from_pandas(base()).with_columns(z=pl.Series(holed(values), dtype=dtype))
    before = cells(frame, "z")
    completed = impute(frame, method=method)[0]
    after = cells(completed, "z")
    assert list(completed.dtypes) == list(frame.dtypes)
    assert [new for old, new in zip(before, after, strict=True) if old is not None] == [
        old for old in before if old is not None
    ]
    assert None not in after
    assert {type(x) for x in after} <= {type(x) for x in before}
    assert cells(frame, "z") == before


def test_nan_and_null_in_one_polars_column_are_both_filled():
    frame = pl.DataFrame({"x": range(30), "y": [1.5, None, float("nan"), 2.5, 4.0] * 6})
    assert np.isfinite(impute(frame)[0]["y"].to_numpy()).all()


@pytest.mark.parametrize("method", ["auto", "linear", "joint_normal"])
def test_whole_numbers_stay_whole(flavour, method):
    drawn = np.array(cells(impute(flavour((base() * 50).round()), method=method)[0], "y"))
    assert (drawn == drawn.round()).all()


@pytest.mark.parametrize(
    "index",
    [
        np.random.default_rng(0).permutation(N),
        [7] * N,
        [f"p{row}" for row in range(N)],
        pd.MultiIndex.from_product([range(N // 2), ["a", "b"]], names=["x", "wave"]),
    ],
    ids=["shuffled", "duplicated", "text", "multi"],
)
def test_the_index_is_kept_and_changes_no_draw(index):
    frame = base()
    frame.iloc[4] = np.nan
    survey = frame.set_axis(index).mi.declare(derived={"twice": "2 * y"})
    completed = impute(survey)[0]
    expected = impute(frame.mi.declare(derived={"twice": "2 * y"}))[0].set_axis(index)
    pd.testing.assert_frame_equal(completed, expected)
    assert completed.notna().all(axis=None)


def test_odd_column_names(flavour):
    names = ["pay per month", 'it\'s "so"', "größe", "^a$", "estimate", "mi"]
    frame = pd.concat([base(), base() ** 2, base() ** 3], axis=1).set_axis(names, axis=1)
    survey = flavour(frame).mi.declare(bounds={"^a$": (0, None)}, rules=["`pay per month` < 9"])
    completed = impute(survey)[0]
    assert list(completed.columns) == names
    assert not np.isnan(completed.to_numpy().astype(float)).any()
    survey.schema.to_pandera(
        "pandas" if isinstance(completed, pd.DataFrame) else "polars"
    ).validate(completed)


def test_integer_column_names():
    frame = base().set_axis([0, 1], axis=1)
    survey = frame.mi.declare(bounds={1: (-9, 9)}, rules=["`0` < 9"])
    completed = impute(survey, columns=[1])[0]
    assert list(completed.columns) == [0, 1]
    assert completed[1].notna().all()
    survey.schema.to_pandera().validate(completed)


def test_text_ids_are_carried_along(flavour):
    frame = base(5000).assign(key=[f"id-{row}" for row in range(5000)])
    imputed = impute(flavour(frame))
    assert cells(imputed[0], "key") == frame.key.to_list()
    assert cells(imputed[0], "y") == cells(impute(flavour(base(5000)))[0], "y")
    assert "an id or free text" in imputed._completed.run.notes["key"]


def test_empty_and_constant_columns(flavour):
    frame = base().assign(empty=np.nan, nothing=None, same=holed([4.0]), word=holed(["a"]))
    with pytest.warns(dfi.ImputationWarning, match="'empty', 'nothing' has no observed value"):
        completed = impute(flavour(frame))[0]
    assert set(cells(completed, "empty")) == {None}
    assert set(cells(completed, "same")) == {4}
    assert set(cells(completed, "word")) == {"a"}


TINY = {
    "one hole": lambda: base().assign(y=base().x.mask(np.arange(N) == 3) ** 2),
    "one column": lambda: base()[["y"]],
    "three observed": lambda: base().assign(y=[1.0, 2.0, 4.0] + [np.nan] * (N - 3)),
    "one row": lambda: base()[1:2],
    "complete": lambda: base().dropna(),
}


@pytest.mark.parametrize("method", NAMES)
@pytest.mark.parametrize("case", TINY)
def test_tiny_problems(case, method):
    frame = TINY[case]()
    if method in ("logistic", "multinomial", "proportional_odds") or "ordinal" in method:
        frame = frame.assign(y=pd.cut(frame.y, [-9, 0, 1.5, 3, 99]))
    assert impute(frame, method=method)[0].notna().all(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[:0], "empty"),
        (lambda d: d.assign(x=d.x.mask(HOLES, np.inf)), "'x' is infinite in rows 3, 10"),
        (lambda d: d.assign(w=np.where(HOLES, -1.0, 1)), "'w' is missing or negative in rows 3"),
        (lambda d: d.assign(w=np.where(HOLES, np.nan, 1)), "'w' is missing or negative in rows 3"),
        (lambda d: d.assign(w=0.0), "Every weight in 'w' is 0"),
    ],
)
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
def test_unusable_frames_are_refused(flavour, change, message):
    with pytest.raises(dfi.DataError, match=message):
        flavour(change(base().assign(w=1.0))).mi.declare(weights="w")


@pytest.mark.parametrize("names", [["x", "x"], [1, "1"]])
def test_duplicate_names_are_refused(names):
    with pytest.raises(dfi.DataError, match="More than one column"):
        impute(base().set_axis(names, axis=1))


def test_rows_of_no_weight_are_imputed_but_do_not_count(flavour):
    frame = base().assign(w=(np.arange(N) % 10 != 0) * 1.0)
    imputed = impute(flavour(frame).mi.declare(weights="w"), m=2)
    means = [np.average(cells(completed, "y"), weights=frame.w) for completed in imputed]
    assert imputed.mean("y").to_frame()["estimate"][0] == pytest.approx(np.mean(means))


def test_a_lazy_frame_is_collected_and_validated():
    lazy = pl.from_pandas(base()).lazy()
    assert impute(lazy)[0].equals(impute(lazy.collect())[0])
    with pytest.raises(dfi.DataError, match="below its bound"):
        lazy.mi.declare(bounds={"x": (0, None)})


def test_spellings_are_one_answer_and_blanks_are_missing(flavour):
    job = ["Yes", "yes ", "YES", "no", "", " "] * 10
    frame = pd.DataFrame({"job": job, "pay": [1.0, 2, None, None, None, None] * 10})
    with pytest.warns(dfi.ImputationWarning, match="differ only in case or outer space.*'job'"):
        completed = impute(flavour(frame).mi.declare(filters={"pay": "job == 'yes'"}))[0]
    said = [answer.strip().lower() for answer in cells(completed, "job")]
    assert set(said) == {"yes", "no"}
    assert [pay is not None for pay in cells(completed, "pay")] == [x == "yes" for x in said]
    assert cells(completed, "job")[:4] == job[:4]


def test_two_encodings_of_an_accent_are_one_answer(flavour):
    frame = pd.DataFrame(
        {"job": ["caf\u00e9", "cafe\u0301", "bar"] * 20, "pay": [1.0, None, None] * 20}
    )
    with pytest.warns(dfi.ImputationWarning, match="differ only"):
        completed = impute(flavour(frame).mi.declare(filters={"pay": "job == 'caf\u00e9'"}))[0]
    assert [pay is not None for pay in cells(completed, "pay")] == [True, True, False] * 20


def test_blank_lines_of_a_file_are_not_taken_silently_for_respondents(flavour):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"))
    frame.loc[:9, "a"] = frame.loc[[30, 59]] = np.nan
    with pytest.warns(dfi.ImputationWarning, match="Rows 30, 59 hold no answer"):
        impute(flavour(frame))
    frame.loc[10:19, "b"] = frame.loc[20:29, "c"] = np.nan
    with warnings.catch_warnings(action="error"):
        impute(flavour(frame))


def test_lists_are_carried_along():
    frame = base().assign(tags=[[row] for row in range(N)])
    for given in (frame, pl.from_pandas(frame)):
        assert impute(given)[0]["tags"].to_list() == frame.tags.to_list()


def test_a_bare_frame_does_not_load_pandera():
    script = (
        "import sys, pandas, df_impute\n"
        "pandas.DataFrame({'x': [1, 1, None]}).mi.impute(m=1)[0]\n"
        "assert 'pandera' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
