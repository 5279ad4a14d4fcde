"""`dfi.read` and `from_metadata`, on files that pyreadstat writes."""

import datetime
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest

import df_impute as dfi

ROWS = np.arange(240)
X = np.random.default_rng(0).normal(size=len(ROWS))
LEVELS = {k: f"level {k}" for k in range(1, 6)}


@pytest.fixture(params=["pandas", "polars"])
def library(request):
    return request.param


def tagged(values, **rows):
    column = pd.Series(values, dtype=object)
    for tag, where in rows.items():
        column[where] = tag
    return column


def stata(folder, labels, **columns):
    frame = pd.DataFrame({"x": X, **columns})
    tags = {
        name: sorted({x for x in (*frame[name], *labels.get(name, ())) if isinstance(x, str)})
        for name in columns
    }
    pyreadstat.write_dta(
        frame, folder / "in.dta", variable_value_labels=labels, missing_user_values=tags
    )
    return folder / "in.dta"


def spss(folder, columns, **options):
    pyreadstat.write_sav(pd.DataFrame({"x": X, **columns}), folder / "in.sav", **options)
    return folder / "in.sav"


def holes(survey, name):
    """How many cells of a column are missing, and how many skipped."""
    counts = survey.missingness(name).to_frame()
    return counts["missing"][0], counts["skipped"][0]


def quietly_imputed(survey):
    with warnings.catch_warnings(action="error", category=dfi.ImputationWarning):
        return survey.impute(m=2, seed=1, iterations=1)


@pytest.fixture
def gss(tmp_path):
    """As in the General Social Survey: .i has no label, and .d has one only in some columns."""
    return stata(
        tmp_path,
        {
            "hours": {59: "59 or more"},
            "vote": {1: "yes", 2: "no", "d": "dk", "s": "skipped on web"},
        },
        hours=tagged(ROWS % 60, i=ROWS < 30, d=ROWS >= 230),
        vote=tagged(ROWS % 2 + 1, d=ROWS % 40 == 3, s=ROWS % 40 == 4),
    )


def test_tagged_columns_are_numbers(gss, library):
    survey = dfi.read(gss, library=library)
    hours = survey.data["hours"].to_numpy()
    assert np.nanmean(hours) == pytest.approx((ROWS % 60)[30:230].mean())
    assert survey.schema.nominal == ("vote",)
    assert survey.schema.labels == {"hours": {59: "59 or more"}, "vote": {1: "yes", 2: "no"}}
    assert (holes(survey, "hours"), holes(survey, "vote")) == ((10, 30), (12, 0))


def test_the_account_counts_each_code(gss):
    lines = [line.split() for line in repr(dfi.read(gss)).splitlines()]
    assert [".i", "(none)", "skipped?", "30", "'hours'"] in lines
    assert [".d", "dk", "missing", "16", "'hours',", "'vote'"] in lines
    assert ["skip_codes={'*':", "['.i']},"] in lines


@pytest.mark.parametrize("code", [[".i"], ["i"], {"hours": [".i"]}])
def test_an_unclear_code_is_pointed_out_until_it_is_declared(gss, library, code):
    survey = dfi.read(gss, library=library)
    with pytest.warns(dfi.ImputationWarning, match=r"(?s)not make clear.*\.i.*'hours'"):
        survey.impute(m=1, iterations=1)
    for keyword, empty in (("skip_codes", 30), ("missing_codes", 0)):
        declared = survey.declare(**{keyword: code})
        assert "?" not in repr(declared)
        completed = quietly_imputed(declared)[0]["hours"]
        assert (completed.null_count() if library == "polars" else completed.isna().sum()) == empty


def test_tags_move_with_their_rows_and_are_saved(gss, library, tmp_path):
    survey = dfi.read(gss, library=library).declare(skip_codes=[".i"])
    assert holes(survey.pipe(lambda d: d[::-2]), "hours") == (5, 15)
    imputed = quietly_imputed(survey)
    imputed.save(tmp_path / "a.dfi")
    for other in ("pandas", "polars"):
        loaded = dfi.load(tmp_path / "a.dfi", library=other)
        np.testing.assert_array_equal(loaded[1]["hours"], imputed[1]["hours"])
        assert loaded.mean("hours").to_frame()["n"][0] == 210


def test_lost_tags_are_reported(gss):
    survey = dfi.read(gss).declare(skip_codes=[".i"]).pipe(pd.DataFrame.convert_dtypes)
    with pytest.warns(dfi.ImputationWarning, match="no cell of the frame has a tag"):
        survey.impute(m=1, iterations=1)


def test_user_missing_values_and_ranges(tmp_path, library):
    pay = np.select([ROWS < 5, ROWS < 12, ROWS < 21], [-1, -8, -9], 1000 + ROWS)
    land = np.select([ROWS < 4, ROWS % 2 == 0], ["XX", "DK"], "DE")
    path = spss(
        tmp_path,
        {"pay": pay, "land": land},
        variable_value_labels={
            "pay": {-1: "Trifft nicht zu", -9: "Keine Angabe"},
            "land": {"DE": "Germany", "DK": "Denmark", "XX": "Refused"},
        },
        missing_ranges={"pay": [{"lo": -np.inf, "hi": -1}], "land": ["XX"]},
        column_labels={"pay": "Nettolohn in €"},
    )
    survey = dfi.read(path, library=library)
    assert (holes(survey, "pay"), holes(survey, "land")) == ((16, 5), (4, 0))
    assert survey.schema.variable_labels == {"pay": "Nettolohn in €"}
    assert "missing_codes={'pay': [-8]}" in repr(survey)
    assert holes(survey.declare(skip_codes={"pay": [-8]}), "pay") == (9, 12)
    assert holes(survey.declare(skip_codes=["keine Angabe"]), "pay") == (7, 14)


def test_a_labelled_code_can_be_made_an_answer(tmp_path):
    path = stata(tmp_path, {"q": {1: "yes", 2: "no", 8: "Don't know"}}, q=np.array([1, 2, 8] * 80))
    assert holes(dfi.read(path), "q") == (80, 0)
    survey = dfi.read(path).declare(levels={"q": [1, 2, 8]})
    assert holes(survey, "q") == (0, 0)
    assert survey.schema.labels["q"][8] == "Don't know"


@pytest.mark.parametrize(
    ("labels", "missing", "skipped"),
    [
        (LEVELS | {-9: "missing", -8: "inapplicable", -7: "proxy", -1: "dk"}, {-9, -7, -1}, {-8}),
        ({-2: "very bad", 2: "very good", -9: "Refused"}, {-9}, set()),
        (LEVELS | {9: "Refused to give a level"}, {9}, set()),
        ({1: "interview", 2: "refusal", 3: "no contact"}, set(), set()),
        ({0: "answered", 1: "missing"}, set(), set()),
        ({1: "trifft zu", 2: "teils", 3: "trifft nicht zu", -2: "trifft nicht zu"}, set(), {-2}),
        ({1: "DE", 2: "FR", 3: "DK"}, set(), set()),
    ],
)  # fmt: skip
def test_codes_that_are_only_labelled(tmp_path, labels, missing, skipped):
    schema = dfi.read(stata(tmp_path, {"q": labels}, q=np.resize(list(labels), len(ROWS)))).schema
    assert set(schema.missing_codes.get("q", ())) == missing
    assert set(schema.skip_codes.get("q", ())) == skipped


@pytest.mark.parametrize(
    ("values", "labels", "measure", "kind"),
    [
        (ROWS % 5 + 1, LEVELS, "unknown", "nominal"),
        (ROWS % 5 + 1, LEVELS, "ordinal", "ordinal"),
        (ROWS % 5 + 1, LEVELS, "scale", "nominal"),  # which is SPSS's default
        (ROWS % 5 + 1, {k: f"{k} years" for k in range(1, 6)}, "nominal", None),
        (ROWS % 60, {0: "none", 1: "one", 59: "59 or more"}, "nominal", None),
        (ROWS % 60, {}, "ordinal", None),
        (ROWS % 11, {0: "left", 5: "centre", 10: "right"}, "unknown", None),
        (ROWS % 5, {0: "never", 1: "1", 2: "2", 3: "3", 4: "always"}, "unknown", None),
    ],
)
def test_kinds(tmp_path, values, labels, measure, kind):
    options = {"variable_value_labels": {"q": labels}}
    path = spss(tmp_path, {"q": values}, variable_measure={"q": measure, "x": "scale"}, **options)
    schema = dfi.read(path).schema
    assert ("q" in schema.nominal, "q" in schema.ordinal) == (kind == "nominal", kind == "ordinal")


@pytest.mark.parametrize("suffix", ["sav", "dta", "xpt"])
def test_dates_text_and_zeros(tmp_path, library, suffix):
    long_text = "é" * (90 if suffix == "xpt" else 1500)
    frame = pd.DataFrame(
        {
            "day": [datetime.date(2020, 2, 29), None, datetime.date(1959, 1, 1)],
            "moment": pd.to_datetime(["2020-01-01 10:30:05", None, "2021-01-01 00:00:00"]),
            "text": [long_text, "", "007"],
            "zero": [0, 1, 2],
        }
    )
    write = getattr(pyreadstat, {"xpt": "write_xport"}.get(suffix, f"write_{suffix}"))
    write(frame, tmp_path / f"a.{suffix}")
    data = dfi.read(tmp_path / f"a.{suffix}", library=library).data
    assert isinstance(data, pl.DataFrame) == (library == "polars")
    assert data["day"][0] == datetime.datetime(2020, 2, 29)
    assert data["moment"][0] == datetime.datetime(2020, 1, 1, 10, 30, 5)
    assert (data["text"][0], data["text"][2]) == (long_text, "007")
    assert pd.isna(data["text"][1])
    assert pd.isna(data["day"][1])
    assert data["zero"].to_list() == [0, 1, 2]


def test_a_date_that_was_not_asked_stays_empty(tmp_path):
    frame = pd.DataFrame({"x": X, "wed": tagged(ROWS + 20_000, a=ROWS < 20, b=ROWS > 230)})
    pyreadstat.write_dta(
        frame,
        tmp_path / "a.dta",
        variable_value_labels={"wed": {"a": "not applicable", "b": "refused"}},
        missing_user_values={"wed": ["a", "b"]},
        variable_format={"wed": "%td"},
    )
    imputed = quietly_imputed(dfi.read(tmp_path / "a.dta"))
    assert imputed[0].wed.isna().sum() == 20
    imputed.write(tmp_path / "b.dta")
    back = pyreadstat.read_dta(tmp_path / "b.dta", user_missing=True)[0]
    assert back.wed[[0, 20]].tolist() == [
        "a",
        datetime.date(1960, 1, 1) + datetime.timedelta(20_020),
    ]


def test_a_label_that_cannot_be_read_is_pointed_out(tmp_path):
    unknown = "Bilmiyorum"
    labels = {"age": {999: unknown}, "q": LEVELS | {9: unknown}, "hours": {99: "99 or more"}}
    path = stata(
        tmp_path,
        labels,
        age=np.where(ROWS < 9, 999, 20 + ROWS % 50),
        q=np.where(ROWS < 9, 9, ROWS % 5 + 1),
        hours=np.where(ROWS < 9, 99, ROWS % 40),
    )
    survey = dfi.read(path)
    assert repr(survey).endswith("answers: 999 'Bilmiyorum' in 'age'; 9 'Bilmiyorum' in 'q'")
    with pytest.warns(dfi.ImputationWarning, match=r"missing_codes={'age': \[999\]}"):
        survey.impute(m=1, iterations=1)


@pytest.mark.parametrize("version", [5, 8])
def test_special_missing_values_of_a_transport_file(tmp_path, version):
    frame = pd.DataFrame(
        {"text": ["abc", "B", "", "A"], "x": [1, 2, 3, 4], "y": [1, None, None, 0]}
    )
    pyreadstat.write_xport(frame, tmp_path / "a.xpt", file_format_version=version)
    content = (tmp_path / "a.xpt").read_bytes()
    (tmp_path / "a.xpt").write_bytes(content.replace(b"." + bytes(7), b"S" + bytes(7), 1))
    survey = dfi.read(tmp_path / "a.xpt", columns="y").declare(skip_codes=[".S"])
    assert holes(survey, "y") == (1, 1)
    assert survey.data.y.dropna().tolist() == [1, 0]


@pytest.mark.skipif(not hasattr(pyreadstat, "write_sas7bdat"), reason="an older pyreadstat")
def test_a_sas_file_with_its_catalog(tmp_path, monkeypatch):
    frame = pd.DataFrame({"q": tagged(ROWS % 2 + 1.0, N=ROWS < 7, R=ROWS > 236)})
    options = {"missing_user_values": {"q": ["N", "R"]}, "variable_format": {"q": "YESNO"}}
    pyreadstat.write_sas7bdat(frame, tmp_path / "a.sas7bdat", **options)
    assert holes(dfi.read(tmp_path / "a.sas7bdat"), "q") == (10, 0)

    # pyreadstat cannot write a catalog.
    formats = {"YESNO": {1.0: "yes", 2.0: "no", "N": "Not asked", "R": "Refused"}}
    catalog = (None, SimpleNamespace(value_labels=formats))
    monkeypatch.setattr(pyreadstat, "read_sas7bcat", lambda path, encoding: catalog)
    (tmp_path / "formats.sas7bcat").touch()
    survey = dfi.read(tmp_path / "a.sas7bdat")
    assert holes(survey, "q") == (3, 7)
    assert survey.schema.labels == {"q": {1: "yes", 2: "no"}}


def test_columns_and_patterns(gss):
    survey = dfi.read(gss, columns=["h*", "x"])
    assert survey.data.columns.tolist() == ["hours", "x"]
    assert survey.schema.file_codes["hours"][".d"] == "dk"  # from a column that was not read
    with pytest.raises(dfi.SchemaError, match="Did you mean 'hours'"):
        dfi.read(gss, columns="hour")


def test_text_in_an_old_encoding(tmp_path):
    path = stata(tmp_path, {"q": {1: "caf#", 2: "no"}}, q=ROWS % 2 + 1)
    path.write_bytes(path.read_bytes().replace(b"caf#", b"caf\xe9"))
    with pytest.warns(dfi.ImputationWarning, match="Western European"):
        assert dfi.read(path).schema.labels["q"][1] == "café"
    assert dfi.read(path, encoding="windows-1251").schema.labels["q"][1] == "caf\u0439"


def test_files_that_cannot_be_read(gss):
    with pytest.raises(FileNotFoundError):
        dfi.read(gss.with_name("other.dta"))
    with pytest.raises(ValueError, match=r"dfi\.load"):
        dfi.read("survey.csv")
    gss.write_bytes(gss.read_bytes()[:3000])
    with pytest.raises(dfi.DataError, match="truncated"):
        dfi.read(gss)


def by_metadata(path):
    frame, metadata = pyreadstat.read_dta(path, user_missing=True)
    return frame.mi.declare(dfi.Schema.from_metadata(metadata))


def test_from_metadata_reads_codes_alike_and_completes_with_numbers(gss):
    survey = by_metadata(gss)
    assert (holes(survey, "hours"), holes(survey, "vote")) == ((10, 30), (12, 0))
    completed = quietly_imputed(survey.declare(skip_codes=["i"]))[0]
    assert all(map(pd.api.types.is_numeric_dtype, completed.dtypes))


def test_from_metadata_keeps_an_amount_with_labelled_codes(tmp_path):
    labels = {"pay": {999992: "more", 999993: "the same", 999994: "less"}}
    assert by_metadata(stata(tmp_path, labels, pay=ROWS * 100)).schema.nominal == ()


def test_from_metadata_orders_a_scale_with_only_its_ends_labelled(tmp_path):
    options = {"variable_value_labels": {"q": {0: "left", 3: "right"}}}
    path = spss(tmp_path, {"q": ROWS % 4}, variable_measure={"q": "ordinal"}, **options)
    frame, metadata = pyreadstat.read_sav(path, apply_value_formats=True)
    shares = frame.mi.declare(dfi.Schema.from_metadata(metadata)).proportion("q")
    assert shares.labels == ["q[left]", "q[1]", "q[2]", "q[right]"]


def test_pipe_may_drop_a_described_column_but_not_rename_it(gss):
    survey = dfi.read(gss)
    assert holes(survey.pipe(lambda d: d[["x", "hours"]]), "hours") == (10, 30)
    with pytest.raises(dfi.SchemaError, match="no column 'hours'"):
        survey.pipe(lambda d: d.rename(columns={"hours": "time"}))
