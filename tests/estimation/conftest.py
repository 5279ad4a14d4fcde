from functools import cache

import pandas as pd
import polars as pl
import pytest
from reference.analysis_cases import frozen_data

import df_impute as dfi

COLUMNS = [*"wzxy", "row", "area", "kind", "event", "count", "grade"]
COLUMNS += ["stratum", "psu", "person", "wave"]


@cache
def _frames():
    return [f[COLUMNS].reset_index(drop=True) for _, f in frozen_data().groupby("imputation")]


@pytest.fixture
def frames():
    """Four completed frames of 240 rows, in 24 PSUs in 6 strata."""
    return [frame.copy() for frame in _frames()]


@pytest.fixture
def plain(frames):
    return dfi.MultiplyImputed.from_frames(frames)


@pytest.fixture
def clustered(frames):
    return dfi.MultiplyImputed.from_frames(frames, weights="w", strata="stratum", psu="psu")


@pytest.fixture(params=[pd.DataFrame, pl.from_pandas], ids=["pandas", "polars"])
def convert(request):
    return request.param
