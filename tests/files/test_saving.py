import datetime
import decimal
import json
import os
import pickle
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
from polars.testing import assert_frame_equal as assert_polars_equal

import df_impute as dfi
from df_impute._diagnostics.methods_paragraph import methods_paragraph
from df_impute._files.archive import Archive

SAVED = Path(__file__).parent / "saved"
N = 40


@pytest.fixture
def path(tmp_path):
    return tmp_path / "survey.dfi"


def same(first, second):
    assert len(first) == len(second)
    for a, b in zip(first, second, strict=True):
        if isinstance(a, pl.DataFrame):
            assert_polars_equal(a, b, check_exact=True)
        else:
            assert_frame_equal(
                a, b, check_exact=True, check_index_type=True, check_column_type=True
            )


def reloaded(imputed, path, **options):
    imputed.save(path)
    return dfi.load(path, **options)


def every_dtype():
    rng = np.random.default_rng(0)
    k, x = pd.Series(rng.integers(3, size=N)), pd.Series(rng.normal(size=N))
    words = k.map(dict(enumerate(["zebra", "äpfel", "mid"])))
    days = pd.Timestamp("2020-01-01 03:00:00.123") + pd.to_timedelta(np.arange(N), "D")
    frame = pd.DataFrame(
        {
            "float32": x.astype("float32"),
            "Int8": k.astype("Int8"),
            "Float64": x.astype("Float64") ** 2,
            "boolean": (k > 0).astype("boolean"),
            "text": words,
            "string": words.astype("string[python]"),
            "object": words.astype(object),
            "flags": (x > 0).astype(object),
            "mixed": k.map({0: "some", 1: 1, 2: 2.5}).astype(object),
            "unused": pd.Categorical(words, ["zebra", "never", "mid", "äpfel"]),
            "ordered": pd.Categorical(k, [2, 7, 0, 1], ordered=True),
            "codes": pd.Categorical(k * 10, [20, 0, 10]),
            "cut": pd.cut(x, [-9, 0, 9]),
            "seconds": days.floor("s").astype("datetime64[s]"),
            "zoned": days.tz_localize("Europe/Berlin"),
            "dates": days.date,
            "span": days - pd.Timestamp("2019-01-01"),
            "month": days.to_period("M"),
            "arrow text": words.astype(pd.ArrowDtype(pa.string())),
            "arrow time": pd.Series(days.floor("s")).astype(pd.ArrowDtype(pa.timestamp("s"))),
            "arrow int": k.astype("int16[pyarrow]"),
            "decimal": [decimal.Decimal(i) / 4 for i in range(N)],
        }
    )
    frame = frame.mask(rng.random(frame.shape) < 0.1)
    return frame.assign(big=pd.array([2**60 + i for i in range(N)], "Int64"), plain=k > 1)


def test_a_round_trip_keeps_everything(household, flavour, path):
    imputed = dfi.Survey(flavour(household.data), household.schema).impute(m=2, seed=4)
    loaded = reloaded(imputed, path)
    same(loaded, imputed)
    assert loaded.schema == imputed.schema
    assert repr(loaded) == repr(imputed)
    assert repr(loaded.diagnostics()) == repr(imputed.diagnostics())
    assert repr(loaded.mean("pay", by="sex")) == repr(imputed.mean("pay", by="sex"))
    same(loaded.resume(2), imputed.resume(2))


def test_every_pandas_dtype(path):
    imputed = every_dtype().mi.declare(ids="big").impute(m=2, seed=1, iterations=1)
    loaded = reloaded(imputed, path)
    same(loaded, imputed)
    other = dfi.load(path, library="polars")
    assert other[1]["big"].to_list() == imputed[1].big.tolist()
    for name in ("text", "unused", "Int8", "boolean", "zoned", "dates", "span", "float32"):
        assert other[1][name].to_list() == imputed[1][name].tolist()
    for name in ("unused", "ordered", "codes"):
        assert repr(other.proportion(name)) == repr(imputed.proportion(name))


def test_every_polars_dtype(path):
    k = np.arange(N) % 3
    frame = pl.DataFrame(
        {
            "enum": pl.Series(np.array(["c", "a", "b"])[k], dtype=pl.Enum(["c", "x", "a", "b"])),
            "category": pl.Series(np.array(["z", "y", "x"])[k], dtype=pl.Categorical),
            "small": pl.Series(k, dtype=pl.UInt8),
            "flag": k > 0,
            "day": [datetime.date(2020, 1, 1 + i % 28) for i in range(N)],
            "time": [datetime.time(i % 24, i) for i in range(N)],
            "list": [[i] for i in range(N)],
        }
    )
    frame = frame.select(
        pl.when(pl.int_range(N) % 11 != i).then(name) for i, name in enumerate(frame.columns)
    )
    imputed = frame.mi.impute(m=2, seed=1, iterations=1)
    same(reloaded(imputed, path), imputed)
    other = dfi.load(path, library="pandas")[0]
    for name in ("enum", "category", "small", "flag"):
        assert other[name].tolist() == imputed[0][name].to_list()
    assert other.enum.cat.ordered
    assert other.small.dtype == "UInt8"


@pytest.mark.parametrize(
    ("index", "columns"),
    [
        (pd.Index([3, 3, 1, 0], name="a"), pd.RangeIndex(2)),
        (pd.Index(list("wxyz")), pd.Index([7, 2], name="item")),
        (pd.MultiIndex.from_product([["p", "q"], [1, 2]], names=[0, None]), pd.Index([1, "b"])),
        (pd.date_range("2020", periods=4, freq="MS"), pd.MultiIndex.from_product([["a"], [1, 2]])),
        (pd.RangeIndex(9, 1, -2), pd.Index(["../x", 'a "b"'])),
    ],
)
def test_the_index_and_names_survive(index, columns, path):
    frame = pd.DataFrame([[1, 2], [2, None], [3, 5], [None, 7]], index, columns)
    imputed = frame.mi.impute(m=2, seed=1)
    same(reloaded(imputed, path), imputed)


def test_the_other_library_resumes_to_the_same_draws(imputed, path):
    longer = reloaded(imputed, path, library="polars").resume(2)
    assert longer[2]["weight"].to_list() == imputed.resume(2)[2].weight.tolist()


def test_a_domain_keeps_the_full_design(household, imputed, path):
    def part(frame):
        return frame[frame.area % 3 > 0]

    for domain in (imputed.pipe(part), household.pipe(part).impute(m=2, seed=1)):
        loaded = reloaded(domain, path)
        same(loaded, domain)
        assert_frame_equal(loaded.total("weight").to_frame(), domain.total("weight").to_frame())
        assert loaded._sample.df == 56


def test_agency_frames_and_replicate_weights(household, imputed, path):
    weights = {f"r{i}": household.data.w * (household.data.area % 4 != i) for i in range(4)}
    supplied = dfi.MultiplyImputed.from_frames(
        [frame.assign(**weights) for frame in imputed],
        original=household.data.assign(**weights),
        weights="w",
        replicates=dfi.Replicates(list(weights), kind="jackknife"),
    )
    loaded = reloaded(supplied, path)
    assert repr(loaded.mean("height")) == repr(supplied.mean("height"))
    assert_frame_equal(loaded.to_long(original=True), supplied.to_long(original=True))


def test_nothing_missing(path):
    imputed = pd.DataFrame({"x": [1, 2]}).mi.impute(m=2)
    same(reloaded(imputed, path), imputed)


def test_a_method_object_must_be_given_again(household, path):
    method = dfi.methods.Cart(min_leaf=20)
    imputed = household.impute(m=2, seed=1, method={"pay": method}, iterations=2)
    loaded = reloaded(imputed, path)
    with pytest.raises(dfi.DataError, match=r"pass .Cart\(min_leaf=20"):
        loaded.resume(1)
    with pytest.raises(dfi.DataError, match="same method"):
        loaded.resume(1, method="pmm")
    same(loaded.resume(1, method={"pay": method}), imputed.resume(1))


def test_the_file_is_parquet_and_json_and_loads_without_pickle(imputed, path, monkeypatch):
    imputed.save(path)
    with zipfile.ZipFile(path) as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".json", ".parquet"}
        assert json.loads(archive.read("manifest.json"))["run"]["settings"]["seed"] == 1
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    assert len(dfi.load(path)) == 3


def test_objects_are_refused_and_leave_no_file(path):
    frame = pd.DataFrame({"x": [1, None, 3], "thing": [{1}, object(), 3]})
    with pytest.raises(dfi.DataError, match="'thing' holds Python objects"):
        frame.mi.impute(m=2).save(path)
    assert not list(path.parent.iterdir())


def test_an_interrupted_save_leaves_the_earlier_file(imputed, path, monkeypatch):
    imputed[:2].save(path)
    before = path.read_bytes()

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Archive, "write_json", interrupt)
    with pytest.raises(KeyboardInterrupt):
        imputed.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_process_that_dies_while_saving_leaves_the_earlier_file(imputed, path):
    imputed.save(path)
    before = path.read_bytes()
    script = (
        "import os, sys, df_impute as dfi; from df_impute._files.archive import Archive;"
        "Archive.write_json = lambda *_: os._exit(9); dfi.load(sys.argv[1])[:2].save(sys.argv[1])"
    )
    assert subprocess.run([sys.executable, "-c", script, path], check=False).returncode == 9
    assert path.read_bytes() == before


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_private_file_stays_private(imputed, path):
    path.touch(0o600)
    imputed.save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_damaged_and_foreign_files_are_refused(imputed, path):
    imputed.save(path)
    whole = path.read_bytes()
    flipped = whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:]
    for content in (b"", whole[: len(whole) // 2], whole[:-1], flipped, pickle.dumps([1])):
        path.write_bytes(content)
        with pytest.raises(dfi.DataError, match="truncated, damaged, or not a file that"):
            dfi.load(path)
    with pytest.raises(FileNotFoundError):
        dfi.load(path.with_name("absent"))


def test_a_newer_format_is_refused(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", '{"format": 3}')
    with pytest.raises(dfi.DataError, match=r"has format 3.*Upgrade"):
        dfi.load(path)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("name", ["pandas", "polars", "piped"])
def test_format_1_still_opens(name, library):
    """These files are never made again: every release must read them as they are."""
    loaded = dfi.load(SAVED / f"format_1_{name}.dfi", library=library)
    expected = json.loads((SAVED / "format_1_expected.json").read_text())
    for frame, columns in zip(loaded, expected["frames"], strict=True):
        rows = [i for i, age in enumerate(columns["age"]) if name != "piped" or age >= 40]
        for column, values in columns.items():
            found = [None if pd.isna(x) else x for x in frame[column].to_list()]
            assert found == [values[i] for i in rows]
    result = loaded.mean("weight", where="age >= 40").to_frame()
    assert [result["estimate"][0], result["std_error"][0]] == pytest.approx(expected["mean"])
    if name != "piped":
        assert "seed 7" in repr(loaded)
        assert "after 4 sweeps" in repr(loaded.diagnostics())


def test_a_format_1_schema_still_opens():
    schema = dfi.Schema.from_json((SAVED / "format_1_schema.json").read_text())
    assert schema.filters == {"pay": "employed == 'yes'"}
    assert schema.brackets["pay"] == dfi.Brackets("band", {1: (0, 1500), 2: (1500, None)})
    assert schema.labels["region"] == {1: "north", 2: "south"}
    assert schema.missing_codes["pay"] == (-7, (-99, -90))
    assert schema.replicates == dfi.Replicates(["r1", "r2"], kind="fay", rho=0.5)
    assert len(schema._declarations.declared()) == 22


def test_a_shifted_run_is_saved_and_reported_but_not_resumed(imputed, path):
    shifted = imputed.shift("weight", np.int64(5))
    loaded = reloaded(shifted, path)
    same(loaded, shifted)
    assert "weight were then shifted" in methods_paragraph(
        loaded._completed.run, loaded._declarations, loaded._sample, {}
    )
    with pytest.raises(dfi.DataError, match="wash out"):
        loaded.resume()
