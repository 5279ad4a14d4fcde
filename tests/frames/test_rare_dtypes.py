"""Dtypes that the frame libraries can hold, but hardly work with."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import df_impute as dfi

ROWS = range(60)
Y = [None if row % 7 == 0 else row * 1.5 for row in ROWS]


def with_holes(values):
    return [None if row % 9 == 0 else value for row, value in zip(ROWS, values, strict=False)]


def in_arrow(values, arrow_type):
    column = pd.arrays.ArrowExtensionArray(pa.array(with_holes(values), arrow_type))
    return pd.DataFrame({"y": Y, "c": column})


def impute(frame):
    return frame.mi.declare(bounds={"y": (0, 99)}).impute(m=2, seed=1, iterations=1)


def test_string_view_is_imputed_like_other_text(tmp_path):
    frame = in_arrow("ab" * 30, pa.string_view())
    imputed = impute(frame)
    expected = impute(in_arrow("ab" * 30, pa.string()))[1].c.tolist()
    frames = [imputed[1]]
    if int(pa.__version__.partition(".")[0]) >= 21:  # before, Parquet had no such column
        imputed.save(tmp_path / "a.dfi")
        frames.append(dfi.load(tmp_path / "a.dfi")[1])
    for completed in frames:
        assert completed.c.dtype == frame.c.dtype
        assert pa.array(completed.c.array).to_pylist() == expected


def test_an_interval_in_months_and_days_is_carried_along():
    frame = in_arrow([(row, 1, 0) for row in ROWS], pa.month_day_nano_interval())
    completed = impute(frame)[0]
    assert completed.y.notna().all()
    assert pa.array(completed.c.array).equals(pa.array(frame.c.array))


@pytest.mark.skipif(not hasattr(pl, "UInt128"), reason="this polars has no UInt128")
@pytest.mark.parametrize("start", [0, 2**127])
def test_unsigned_128_bit_integers_keep_their_digits(start):
    values = [start + row % 5 for row in ROWS]
    frame = pl.DataFrame({"y": Y, "c": pl.Series(with_holes(values), dtype=pl.UInt128)})
    completed = impute(frame)[0]["c"]
    assert completed.dtype == pl.UInt128
    assert set(completed) == set(values)
    observed = np.flatnonzero(np.arange(60) % 9)
    assert completed.gather(observed).to_list() == [values[row] for row in observed]
