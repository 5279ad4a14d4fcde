"""Long ids and float32 numbers stay what they are."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import df_impute as dfi
from df_impute._arrays.columns import as_typed

N = 120
FIRST = 2 * 10**17 + 1
SCHOOL = np.arange(N) // 4
Y = np.random.default_rng(0).normal(size=N) + SCHOOL % 3


def as_is(frame, **declarations):
    return dfi.MultiplyImputed.from_frames([frame, frame], **declarations)


def first(estimates, column):
    return estimates.to_frame()[column][0]


LONG_IDS = {
    "int64": lambda ids: pd.DataFrame({"school": ids}),
    "uint64": lambda ids: pd.DataFrame({"school": np.array(ids, np.uint64)}),
    "nullable": lambda ids: pd.DataFrame({"school": pd.array(ids, "Int64")}),
    "arrow": lambda ids: pd.DataFrame({"school": pd.array(ids, "int64[pyarrow]")}),
    "objects": lambda ids: pd.DataFrame({"school": pd.Series(ids, dtype=object)}),
    "decimals": lambda ids: pd.DataFrame({"school": list(map(Decimal, ids))}),
    "categorical": lambda ids: pd.DataFrame({"school": pd.Categorical(ids)}),
    "text": lambda ids: pd.DataFrame({"school": list(map(str, ids))}),
    "polars": lambda ids: pl.DataFrame({"school": ids}),
    "polars-decimal": lambda ids: pl.DataFrame({"school": ids}).cast(pl.Decimal(20, 0)),
    "polars-128": lambda ids: pl.DataFrame({"school": ids}).cast(pl.Int128),
    "polars-text": lambda ids: pl.DataFrame({"school": list(map(str, ids))}),
}


def schools(dtype, y=Y):
    frame = LONG_IDS[dtype]([FIRST + int(school) for school in SCHOOL])
    columns = {"y": y, "wave": np.arange(N) % 4}
    if isinstance(frame, pd.DataFrame):
        return frame.assign(**columns)
    return frame.with_columns(**columns)


@pytest.mark.parametrize("dtype", LONG_IDS)
def test_long_ids_give_the_results_of_short_ones(dtype):
    long = schools(dtype)
    short = pd.DataFrame({"school": SCHOOL, "y": Y, "wave": np.arange(N) % 4})
    designs = [{"psu": "school"}, {"strata": "school"}, {"panel": ("school", "wave")}]
    for design in designs:
        expected = first(as_is(short, **design).mean("y"), "std_error")
        assert first(as_is(long, **design).mean("y"), "std_error") == pytest.approx(expected)
    imputed = as_is(long)
    domains = imputed.mean("y", by="school").to_frame()
    assert [int(school) for school in domains["school"]] == [FIRST + k for k in range(30)]
    assert first(imputed.mean("y", where=f"school == {FIRST + 1}"), "n") == 4
    assert first(imputed.mean("y", where=f"school in [{FIRST}, {FIRST + 2}]"), "n") == 8
    assert first(imputed.mean("y", where=f"school < {FIRST + 3}"), "n") == 12
    with pytest.raises(dfi.SchemaError, match="too long to compute with"):
        imputed.mean("y", where="school % 2 == 0")


@pytest.mark.parametrize("dtype", ["int64", "decimals", "text", "polars"])
def test_long_ids_survive_imputing_and_saving(dtype, tmp_path):
    frame = schools(dtype, np.where(np.arange(N) % 7, Y, np.nan))
    imputed = frame.mi.declare(group="school").impute(m=2, seed=1)
    imputed.save(tmp_path / "f.dfi")
    loaded = dfi.load(tmp_path / "f.dfi")
    assert loaded[0]["school"].to_list() == frame["school"].to_list()
    assert loaded._sample.df == 29
    assert first(loaded.mean("y"), "std_error") == first(imputed.mean("y"), "std_error")


def test_a_long_code_spares_its_neighbours():
    survey = schools("int64").mi.declare(missing_codes={"school": [FIRST + 1]})
    assert survey.missingness("school").to_frame()["missing"][0] == 4


def test_a_code_spares_the_integer_that_float32_would_round_it_to():
    frame = pd.DataFrame({"pay": [99_999_999, 100_000_000, 5]})
    survey = frame.mi.declare(missing_codes=[99_999_999])
    assert survey.missingness().to_frame()["missing"][0] == 1


@pytest.mark.parametrize("base", [FIRST, 10**14])
def test_frames_whose_long_ids_differ_are_refused(base):
    frame = pd.DataFrame({"school": SCHOOL + base, "y": Y})
    moved = frame.assign(school=frame.school + 1)
    with pytest.raises(dfi.DataError, match="'school' differ"):
        dfi.MultiplyImputed.from_frames([frame, moved], psu="school")


def test_a_few_huge_amounts_leave_a_column_numeric():
    product = np.append(np.arange(1, N) * 10**13, 10**16 + 1)
    mean = as_is(pd.DataFrame({"product": product})).mean("product")
    assert first(mean, "estimate") == pytest.approx(product.mean())


@pytest.mark.parametrize(("dtype", "base"), [("float64", FIRST), ("float32", 10**8)])
def test_ids_that_a_float_has_rounded_are_refused(dtype, base):
    frame = pd.DataFrame({"school": (SCHOOL + base).astype(dtype), "y": Y})
    with pytest.raises(dfi.DataError, match=r"'school' holds floats.*lost their last digits"):
        frame.mi.declare(psu="school")
    with pytest.raises(dfi.DataError, match="lost their last digits"):
        as_is(frame, strata="school")


@given(st.integers(-999_999, 999_999), st.integers(0, 12))
def test_six_digits_come_back_from_float32(digits, decimals):
    typed = float(f"{digits}e-{decimals}")
    assert as_typed(np.array([np.float32(typed)], dtype=float))[0] == typed


def test_doubles_and_exact_fractions_are_left_alone():
    values = np.append(np.random.default_rng(0).normal(size=1000), np.arange(4000) / 4 + 500_000)
    np.testing.assert_array_equal(as_typed(values), values)


TENTHS = np.arange(N) % 30 / 10


@pytest.fixture(params=["float32", "widened", "polars"])
def single(request):
    """Makes a frame's floats single, and then as pyreadstat or polars would hold them."""

    def convert(frame):
        frame = frame.astype("float32")
        if request.param == "polars":
            return pl.from_pandas(frame)
        return frame.astype(float) if request.param == "widened" else frame

    return convert


def test_float32_gives_the_results_of_the_typed_numbers(single):
    typed = pd.DataFrame({"x": TENTHS, "z": TENTHS[::-1], "y": np.arange(N) % 11.0})
    imputed = as_is(single(typed))
    for condition in ("x <= 1.1", "x < 0.7", "x in [0.1, 2.3]", "x + z == 2.9", "10 * x >= 7"):
        expected = first(as_is(typed).mean("y", where=condition), "n")
        assert first(imputed.mean("y", where=condition), "n") == expected
    assert imputed.mean("y", by="x").to_frame()["x"].to_list() == TENTHS[:30].tolist()
    formula = "y ~ I(x <= 1.1)"
    expected = first(as_is(typed).regress(formula), "estimate")
    assert first(imputed.regress(formula), "estimate") == pytest.approx(expected)


def test_declarations_meet_float32_at_their_ends(single):
    x = np.where(np.arange(N) % 7, TENTHS, np.nan)
    frame = single(pd.DataFrame({"x": x, "band": (TENTHS >= 0.7) * 1, "y": Y}))
    bands = dfi.Brackets("band", {0: (0, 0.7), 1: (0.7, None)})
    survey = frame.mi.declare(
        brackets={"x": bands}, bounds={"x": (0, 2.9)}, derived={"low": "x <= 1.1"}
    )
    completed = survey.impute(m=1, seed=1)[0]
    tenths = np.round(10 * completed["x"].to_numpy())
    assert (completed["low"].to_numpy() == (tenths <= 11)).all()
    assert ((tenths >= 7) == (TENTHS >= 0.7)).all()
    for declared in ({"censored": {"x": 2.3}}, {"missing_codes": {"x": [(2.3, 2.9)]}}):
        holes = frame.mi.declare(**declared).missingness("x").to_frame()["missing"][0]
        assert holes == np.count_nonzero(~(x < 2.3))


def test_bounds_and_levels_may_be_taken_from_the_float32_column(single):
    frame = single(pd.DataFrame({"x": TENTHS + 0.1, "y": Y}))
    bounds = {name: (frame[name].min(), frame[name].max()) for name in "xy"}
    assert "0 missing" in repr(frame.mi.declare(bounds=bounds))
    assert "0 missing" in repr(frame.mi.declare(ordinal={"x": sorted(frame["x"].unique())}))


def test_a_sum_that_was_computed_in_float32_meets_its_rule():
    parts = pd.DataFrame({"a": np.exp(Y), "b": np.exp(-Y)}).astype("float32")
    frame = parts.assign(both=parts.a + parts.b)
    frame.mi.declare(rules=["both == a + b"])
    with pytest.raises(dfi.DataError, match="120 rows"):
        frame.assign(both=frame.both * np.float32(1.00001)).mi.declare(rules=["both == a + b"])


def test_the_zeros_of_read_sas_are_zeros():
    ticked = np.arange(N) % 3 == 0
    frame = pd.DataFrame({"q": np.where(ticked, 1, 5.397605346934028e-79), "y": Y})
    assert first(as_is(frame).mean("y", where="q > 0"), "n") == 40
    assert as_is(frame).mean("y", by="q").to_frame()["q"].to_list() == [0, 1]
