"""On a real Dask cluster of two worker processes, on loopback."""

import os
import signal
import threading
import time
from pathlib import Path

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from pandas.testing import assert_frame_equal

import df_impute as dfi


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, processes=True, **options) as cluster, Client(cluster) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def on_both(client, work, jobs):
    here, before = work(), tasks_run(client)
    with joblib.parallel_config("dask"):
        there = work()
    assert tasks_run(client) - before >= jobs
    return here, there


def test_chains_draw_the_same(client, household):
    here, there = on_both(client, lambda: household.impute(m=4, seed=1, iterations=2), jobs=4)
    assert_frame_equal(here.to_long(), there.to_long(), check_exact=True)


def test_evaluation_grids_score_the_same(client, household):
    def evaluate():
        return household.evaluate("age", ["cart", "pmm"], mechanisms="mar", repeats=2, m=2, seed=1)

    here, there = (x.to_frame() for x in on_both(client, evaluate, jobs=2))
    timings = [name for name in here.columns if "second" in name]
    assert_frame_equal(here.drop(columns=timings), there.drop(columns=timings), check_exact=True)


def test_replicate_refits_agree(client, household):
    data = household.data
    weights = {f"r{i}": data.w * (data.area % 5 != i) for i in range(5)}
    replicates = dfi.Replicates(list(weights), kind="jackknife")
    survey = data.assign(**weights).mi.declare(weights="w", replicates=replicates)
    imputed = survey.impute(m=2, seed=1, columns="smokes")
    here, there = on_both(client, lambda: imputed.regress("smokes ~ age", "logit"), jobs=4)
    assert_frame_equal(here.to_frame(), there.to_frame(), check_exact=True)


def logged_method(folder, pause=0.0):
    """A method that notes each process that unpacks it, and each that it runs in."""

    def note(what):
        with Path(folder, what).open("a") as file:
            file.write(f"{os.getpid()}\n")

    class Logged:
        def __init__(self):
            self.pause = pause

        def __setstate__(self, state):
            self.__dict__.update(state)
            note("arrived")

        def __call__(self, task):
            note("ran")
            time.sleep(self.pause)
            return dfi.methods.Cart()(task)

    return Logged()


def worker_pids(client):
    return set(client.run(os.getpid).values())


def test_the_data_is_sent_once_to_each_worker(client, household, tmp_path):
    with joblib.parallel_config("dask"):
        household.impute(m=12, seed=1, columns="health", method=logged_method(tmp_path, 0.03))
    arrived, ran = (
        np.loadtxt(tmp_path / name, int, ndmin=1).tolist() for name in ("arrived", "ran")
    )
    assert len(ran) == 12
    assert set(ran) <= worker_pids(client)
    assert [arrived.count(pid) for pid in set(ran)] == [1] * len(set(ran))


def test_a_killed_worker_changes_no_draw(client, household, tmp_path):
    ours, killed = worker_pids(client), []

    def kill_the_first_worker_to_draw():
        log, deadline = tmp_path / "ran", time.monotonic() + 60
        while not (log.exists() and log.read_text()) and time.monotonic() < deadline:
            time.sleep(0.005)
        if (pid := int(log.read_text().split()[0])) in ours:
            os.kill(pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            killed.append(pid)

    options = {"m": 4, "seed": 1, "columns": ["health", "weight"], "iterations": 2}
    killer = threading.Thread(target=kill_the_first_worker_to_draw)
    killer.start()
    with joblib.parallel_config("dask"):
        there = household.impute(method=logged_method(tmp_path, 0.1), **options)
    killer.join()
    assert killed
    assert killed[0] not in worker_pids(client)
    here = household.impute(method=logged_method(tmp_path), **options)
    assert_frame_equal(here.to_long(), there.to_long(), check_exact=True)


def test_a_cluster_of_one_thread(household, imputed):
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        LocalCluster(n_workers=1, processes=False, protocol="tcp://", **options) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        there = household.impute(m=3, seed=1, iterations=5)
    assert_frame_equal(there.to_long(), imputed.to_long(), check_exact=True)
