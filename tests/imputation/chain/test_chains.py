"""Seeds, sweeps, the choice of columns, and stopping."""

import signal
import subprocess
import sys
import time

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import df_impute as dfi

SURVEY = dfi.datasets.household_survey(300)


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        pd.testing.assert_frame_equal(a, b)


@settings(max_examples=6)
@given(st.integers(0, 2**40), st.sampled_from(["auto", "cart", "pmm"]), st.integers(2, 3))
def test_draws_depend_on_the_seed_alone(seed, method, n_jobs):
    options = {"seed": seed, "method": method, "iterations": 2}
    three = SURVEY.impute(m=3, n_jobs=1, **options)
    assert_same(list(SURVEY.impute(m=5, n_jobs=n_jobs, **options))[:3], three)
    assert not three[0].equals(three[1])


def test_worker_processes_give_the_same_draws():
    with joblib.parallel_config(backend="loky", n_jobs=2):
        elsewhere = SURVEY.impute(m=2, seed=1, iterations=2)
    assert_same(elsewhere, SURVEY.impute(m=2, seed=1, iterations=2, n_jobs=1))


def test_an_unseeded_run_records_a_seed_that_repeats_it():
    first = SURVEY.impute(m=1, iterations=1)
    assert_same(SURVEY.impute(m=1, iterations=1, seed=first._completed.run.settings["seed"]), first)


def fits(survey, **options):
    names = []

    def counting(task):
        names.append(task.target.column.name)
        return lambda which: task.rng.choice(task.y, len(which))

    survey.mi.impute(m=1, method=counting, iterations=4, **options)
    return names


def test_sweeps_that_can_change_nothing_are_not_run():
    frame = SURVEY.data[["age", "sex", "health", "weight", "smokes", "cigarettes"]]
    assert fits(frame[["age", "sex", "health"]]) == ["health"]
    assert fits(frame[["age", "health", "weight"]]) == ["health", "weight"] * 4
    assert fits(frame[["age", "health", "weight"]], predictors={"health": ["age"]}) == [
        "health",
        "weight",
    ]
    steered = frame[["age", "cigarettes", "smokes"]].mi.declare(
        filters={"cigarettes": "smokes == 'yes'"}
    )
    assert fits(steered) == ["smokes", "cigarettes"]


def test_chosen_columns_and_predictors_are_honoured_and_recorded():
    imputed = SURVEY.impute(
        m=1, seed=1, columns=["pay", "health"], exclude=["sex"], method={"pay": "pmm"},
        predictors={"health": ["age", "sex", "weight"]},
    )  # fmt: skip
    run, done = imputed._completed.run, imputed[0]
    assert run.methods == {"employed": "auto", "pay": "pmm", "health": "auto"}
    assert run.predictors["health"] == ["age", "weight"]
    assert not {"pay", "sex", "person"} & set(run.predictors["employed"])
    assert {"w", "region", "area"} <= set(run.predictors["pay"])
    pd.testing.assert_series_equal(done.weight, SURVEY.data.weight)
    assert done.pay.notna().equals(done.employed == "yes")


def test_chains_start_from_observed_values():
    seen = []

    def looking(task):
        seen.append(task.x_donors)
        return lambda which: task.y[: len(which)]

    frame = pd.DataFrame({"a": [None, *range(39)], "b": [0, 0, 0, 10] * 9 + [10, 0, None, None]})
    frame.mi.impute(m=1, seed=1, method={"a": looking}, iterations=1)
    assert len(np.unique(seen[0])) == 2


@pytest.mark.parametrize("order", ["df_impute, pandas, polars", "polars, pandas, df_impute"])
def test_the_accessor_registers_and_a_bare_run_is_quiet_and_light(order):
    program = f"""
import sys, {order}
for library in pandas, polars:
    assert len(library.DataFrame({{"x": [1.0, None, 2.0, 4.0]}}).mi.impute(m=2)) == 2
assert not {{"sklearn", "pandera", "formulaic", "scipy.stats", "matplotlib"}} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_every_chain():
    program = """
import signal, threading, time, df_impute as dfi
signal.signal(signal.SIGINT, signal.default_int_handler)
calls, started = [], threading.Event()
def slow(task):
    calls.append(time.sleep(0.01))
    if len(calls) > 5 and not started.is_set():
        started.set(), print("running", flush=True)
    return lambda which: task.rng.choice(task.y, len(which))
try:
    dfi.datasets.household_survey(200).impute(m=4, iterations=10**6, n_jobs=2, method=slow)
except KeyboardInterrupt:
    before = len(calls)
    time.sleep(0.3)
    print(len(calls) - before)
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True
    ) as run:
        assert run.stdout.readline() == "running\n"
        time.sleep(0.1)
        run.send_signal(signal.SIGINT)
        assert int(run.communicate(timeout=60)[0]) <= 2


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
def test_a_column_is_drawn_again_if_its_predictor_moves_with_a_follow_up():
    rng = np.random.default_rng(0)
    x, a, b, z, noise = rng.normal(size=(5, 400))
    frame = pd.DataFrame({"x": x, "a": a, "b": np.where(a > 0, b, np.nan), "c": a + noise, "z": z})
    frame.loc[:99, ["a", "b", "c"]] = np.nan
    frame.loc[100:110, "c"] = frame.loc[250:, "z"] = np.nan
    predictors = {"a": ["x"], "c": ["a"], "b": ["z"], "z": ["b"]}
    done = frame.mi.declare(filters={"b": "a > 0"}).impute(m=1, seed=1, predictors=predictors)[0]
    assert done.a[:100].corr(done.c[:100]) > 0.5


@pytest.mark.filterwarnings("error::df_impute.ImputationWarning")
def test_a_nearly_exact_product_does_not_make_the_chains_stick():
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 20, 750)
    height = (60 + 6 * age) * rng.normal(1, 0.04, 750)
    bmi = (16 + age / 4) * rng.normal(1, 0.1, 750)
    full = pd.DataFrame({"age": age, "height": height, "bmi": bmi})
    frame = full.mask(rng.random((750, 3)) < [0, 0.1, 0.1]).assign(weight=bmi * height**2 / 1e4)
    notes = frame.mi.impute(m=15, seed=1)._completed.run.notes
    assert "terms found" not in notes.get("weight", "")
