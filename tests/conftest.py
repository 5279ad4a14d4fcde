from functools import cache

import matplotlib
import pandas as pd
import polars as pl
import pytest
from estimation.reference.analysis_cases import frozen_data
from hypothesis import HealthCheck, settings

import df_impute as dfi

matplotlib.use("agg")
settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")

FLAVOURS = {
    "pandas": lambda frame: frame,
    "pandas-nullable": pd.DataFrame.convert_dtypes,
    "pandas-arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
}


@pytest.fixture(params=FLAVOURS)
def flavour(request):
    """Converts a plain pandas frame into each kind of frame that users bring."""
    return FLAVOURS[request.param]


@pytest.fixture(scope="session")
def household():
    return dfi.datasets.household_survey(600)


@pytest.fixture(scope="session")
def imputed(household):
    return household.impute(m=3, seed=1, iterations=5)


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
