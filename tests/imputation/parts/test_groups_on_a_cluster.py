"""On a real Dask cluster of two worker processes, on loopback."""

import tracemalloc

import joblib
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import df_impute as dfi
from benchmarks.groups_memory import OPTIONS, states


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def peak_of_a_worker(client, frame, **keywords):
    """The imputations, and the most bytes that Python and numpy took in any worker."""
    client.run(lambda: tracemalloc.start())
    with joblib.parallel_config("dask"):
        imputed = frame.mi.impute(**OPTIONS, **keywords)
    peaks = client.run(lambda: tracemalloc.get_traced_memory()[1])
    client.run(lambda: tracemalloc.stop())
    return imputed, max(peaks.values())


def test_a_worker_draws_the_same_and_holds_only_its_groups(client):
    small = states(2, 5000)
    client.run(lambda options=OPTIONS: len(dfi.Survey(small).impute(n_jobs=1, **options)))
    large = states(40, 5000)
    few = peak_of_a_worker(client, small, by="state")[1]
    there, many = peak_of_a_worker(client, large, by="state")
    whole = peak_of_a_worker(client, large)[1]
    frame = large.memory_usage().sum()
    assert many - few < frame / 3
    assert whole - few > frame
    here = large.mi.impute(by="state", n_jobs=1, **OPTIONS)
    assert_frame_equal(here[1], there[1], check_exact=True)
