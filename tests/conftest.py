import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, settings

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
