"""Properties that hold in every kind of frame."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
from conftest import FLAVOURS
from hypothesis import given, settings
from hypothesis import strategies as st

MAKERS = [
    lambda rng, n: rng.normal(size=n),
    lambda rng, n: rng.normal(size=n).astype("float32"),
    lambda rng, n: rng.poisson(3, n).astype(float),
    lambda rng, n: np.round(rng.lognormal(7, 1, n), 2),
    lambda rng, n: pd.array(rng.integers(-100, 100, n), "Int8"),
    lambda rng, n: pd.array(rng.random(n) < 0.4, "boolean"),
    lambda rng, n: rng.choice(["north", "east", "Süd"], n),
    lambda rng, n: pd.Categorical(rng.choice(["c", "a", "b"], n), ["c", "unused", "b", "a"]),
    lambda rng, n: pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
]


@st.composite
def plain_frames(draw):
    n, rng = draw(st.integers(3, 60)), np.random.default_rng(draw(st.integers(0, 10_000)))
    columns = {}
    for number, make in enumerate(draw(st.lists(st.sampled_from(MAKERS), min_size=1, max_size=5))):
        holes = rng.random(n) < draw(st.sampled_from([0.3, 0, 0.7]))
        holes[rng.integers(n)] = False
        columns[f"c{number}"] = pd.Series(make(rng, n)).mask(holes)
    return pd.DataFrame(columns).set_axis(rng.integers(0, n, n))


def rows(frame):
    return [[None if pd.isna(x) else x for x in frame[name].to_list()] for name in frame.columns]


@settings(max_examples=25)
@given(plain_frames(), st.sampled_from(["auto", "cart", "pmm", "parametric"]))
def test_every_flavour_is_kept_filled_and_drawn_alike(plain, method):
    drawn = []
    for convert in FLAVOURS.values():
        frame = convert(plain)
        before = rows(frame)
        with warnings.catch_warnings(action="error", category=RuntimeWarning):
            completed = frame.mi.impute(m=1, seed=3, method=method, iterations=2, n_jobs=1)[0]
        assert list(completed.columns) == list(frame.columns)
        assert list(completed.dtypes) == list(frame.dtypes)
        assert isinstance(frame, pl.DataFrame) or completed.index.equals(frame.index)
        assert rows(frame) == before
        drawn.append(rows(completed))
        for old, new in zip(before, drawn[-1], strict=True):
            assert None not in new
            assert all(a is None or a == b for a, b in zip(old, new, strict=True))
    assert all(other == drawn[0] for other in drawn)
