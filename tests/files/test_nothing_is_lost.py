"""What `save` writes, `load` gives back or `save` refuses. A damaged file is never other frames."""

import datetime
import decimal
import io
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
BASE = pd.DataFrame({"y": [1.0, None, 3.5, 2.0, 1.0, 4.0], "x": [1, 2, 3, 1, 2, 3]})
DAY = datetime.date(2020, 1, 1)


def objects(*values):
    return pd.Series((list(values) * 6)[:6], dtype=object)


def arrow(kind, *values):
    return pd.Series(pd.arrays.ArrowExtensionArray(pa.array((list(values) * 6)[:6], kind)))


def days(**options):
    return pd.Series(pd.date_range("2020", periods=6, **options))


KEPT = {
    "tuples": objects(("tv", "radio"), ("web",), None),
    "categories of tuples": objects((1, 2), (2, 3)).astype("category"),
    "sets": objects({1}, {2, 3}),
    "arrays": objects(np.array([1.0, np.nan]), np.array([3.0])),
    "long ids": objects(10**30, 1, None),
    "numpy numbers among text": objects(np.int64(1), "a", np.float64(2.5)),
    "dateutil zone": days(tz="dateutil/Europe/London", unit="s"),
    "named offset": days(tz=datetime.timezone(datetime.timedelta(hours=1), "CET1")),
    "arrow dictionary": arrow(pa.dictionary(pa.int8(), pa.int64()), 5, None, 3),
    "arrow lists": arrow(pa.list_(pa.int8()), [1], None),
}
REFUSED = {
    "dicts with other keys": objects({"a": 1}, {"b": 2}),
    "empty dicts": objects({}),
    "dates and times": objects(DAY, datetime.datetime(2020, 1, 2, 3)),
    "times with a zone": objects(datetime.time(1, tzinfo=datetime.UTC)),
    "bytes and text": objects(b"a", "b"),
    "decimals and integers": objects(decimal.Decimal("1.1"), 2),
    "undecodable text": objects("a\udc80", "b"),
    "offsets": objects(pd.DateOffset(days=1)),
}


def impute(frame):
    return frame.mi.impute(m=2, seed=1, iterations=1)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "survey.dfi"


@pytest.mark.parametrize("kind", KEPT)
def test_an_odd_column_comes_back(kind, path):
    imputed = impute(BASE.assign(odd=KEPT[kind]))
    imputed.save(path)
    assert_frame_equal(dfi.load(path)[1], imputed[1], check_exact=True)


@pytest.mark.parametrize("kind", REFUSED)
def test_what_would_change_is_refused(kind, path):
    with pytest.raises(dfi.DataError, match="'odd' holds"):
        impute(BASE.assign(odd=REFUSED[kind])).save(path)
    with pytest.raises(dfi.DataError, match="The index"):
        impute(BASE.set_axis(pd.Index(REFUSED[kind]))).save(path)
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("dtype", [pl.Object, pl.Struct([])], ids=str)
def test_what_polars_cannot_write_is_refused(dtype, path):
    frame = pl.from_pandas(BASE).with_columns(odd=pl.Series([{}] * 6, dtype=dtype))
    with pytest.raises(dfi.DataError, match="'odd' holds"):
        impute(frame).save(path)


def test_odd_indexes_come_back(path):
    ids = pd.MultiIndex([[2**60 + 1], [*"abc"]], [[0, -1] * 3, [0, 1, 2] * 2])
    holidays = pd.offsets.CustomBusinessDay(holidays=["2020-01-03"])
    for index in ids, pd.date_range("2020", periods=6, freq=holidays):
        impute(BASE.set_axis(index)).save(path)
        assert dfi.load(path)[0].index[::2].tolist() == index[::2].tolist()


def test_odd_declarations_come_back(path):
    frame = BASE.assign(w=1.0, r1=[1.5, 0.5] * 3, r2=[0.5, 1.5] * 3)
    replicates = dfi.Replicates(["r1", "r2"], "fay", rho=np.float32(0.5), df=np.int64(3))
    survey = frame.mi.declare(weights="w", replicates=replicates, labels={"x": {1: "s\udcfcd"}})
    impute(survey).save(path)
    assert dfi.load(path).schema == survey.schema


def test_the_other_library_gets_the_same_values_or_says_why_not(path):
    offset = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    times = objects(datetime.time(1), datetime.time(2), None)
    imputed = impute(BASE.assign(day=days(tz=offset), mixed=objects(1, 2.5, None), time=times))
    imputed.save(path)
    other = dfi.load(path, library="polars")[0]
    for name in ("day", "mixed"):
        assert other[name].to_list() == imputed[0][name].tolist()
    assert other["time"].to_list() == list(map(str, imputed[0].time))
    impute(BASE.assign(odd=KEPT["long ids"])).save(path)
    with pytest.raises(dfi.DataError, match="is whole, but cannot be opened in polars: 'odd'"):
        dfi.load(path, library="polars")


def test_odd_columns_of_an_earlier_release_open():
    frame = dfi.load(Path(__file__).parent / "saved" / "format_1_odd.dfi")[1]
    assert frame.media.tolist() == [("tv", "radio"), ("web",), ("tv", "radio")] * 2
    assert frame.y.tolist() == [1, 1, 3, 4, 2, 1]
    assert frame.day.iloc[5] == frame.index[5] == pd.Timestamp("2020-06-06", tz="Europe/London")


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def damaged(whole):
    """Flipped and cut all along, and with each member changed before it was zipped again."""
    for place in range(0, len(whole), 23):
        yield flipped(whole, place)
        yield whole[:place]
    with zipfile.ZipFile(io.BytesIO(whole)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for name, content in members.items():
        for place in range(0, len(content), 97):
            with zipfile.ZipFile(buffer := io.BytesIO(), "w") as again:
                for other, kept in (members | {name: flipped(content, place)}).items():
                    again.writestr(other, kept)
            yield buffer.getvalue()


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def test_a_damaged_file_is_refused_or_gives_the_same_frames(convert, path):
    imputed = impute(convert(BASE))
    imputed.save(path)
    refusals = 0
    for content in damaged(path.read_bytes()):
        path.write_bytes(content)
        try:
            loaded = dfi.load(path)
        except dfi.DataError:
            refusals += 1
        else:  # the byte was a time stamp or the like
            assert all(a.equals(b) for a, b in zip(loaded, imputed, strict=True))
    assert refusals > 300


@pytest.mark.skipif(sys.platform != "linux", reason="reads the names of threads from /proc")
def test_a_pandas_user_never_starts_the_threads_of_polars(path):
    """They would deadlock in a forked child."""
    program = """
import sys, pathlib, time, warnings, df_impute as dfi, polars
warnings.simplefilter("ignore")
def started():
    names = [task.read_text() for task in pathlib.Path("/proc/self/task").glob("*/comm")]
    return any(name.startswith(("polars-0", "async-executor")) for name in names)
survey = dfi.datasets.household_survey(200).declare(bounds={"age": (30, 60)}, invalid="blank")
imputed = survey.impute(m=2, iterations=1, columns="height", seed=1)
imputed.save(sys.argv[1])
dfi.load(sys.argv[1]).to_long("stata"), imputed.mean("height").to_frame(), survey.missingness()
household = dfi.datasets.household_survey(200)
household.data.mi.declare(household.schema.to_pandera())
assert not started()
polars.LazyFrame({"x": [1, 2]}).group_by("x").len().collect()
for _ in range(100):  # a new thread takes its name a moment later
    time.sleep(0 if started() else 0.05)
assert started()
"""
    subprocess.run([sys.executable, "-c", program, path], check=True)
