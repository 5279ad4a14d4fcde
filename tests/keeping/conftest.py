import matplotlib
import pytest

import df_impute as dfi

matplotlib.use("agg")


@pytest.fixture(scope="session")
def household():
    return dfi.datasets.household_survey(600)


@pytest.fixture(scope="session")
def imputed(household):
    return household.impute(m=3, seed=1, iterations=5)
