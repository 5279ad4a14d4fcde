import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest

import df_impute as dfi
from df_impute._imputation.chain import engine
from df_impute._imputation.plan.planner import Plan
from df_impute._imputation.request import Request
from df_impute._imputation.run import narrowed
from df_impute._runtime import memory


def test_a_request_that_cannot_fit_is_refused_before_any_draw(household):
    def never(task):
        raise AssertionError("the work has started")

    with pytest.raises(dfi.DataError, match=r"needs about [\d,.]+ GB of memory.*Lower m"):
        household.impute(m=10**10, method=never)


def test_stacking_all_frames_is_refused_where_they_cannot_fit(imputed, monkeypatch):
    monkeypatch.setattr(memory, "_NEVER_REFUSED", 0)
    monkeypatch.setattr(memory, "capacity", lambda: 10_000)
    for work in (imputed.to_long, lambda: imputed.pipe(lambda frame: frame)):
        with pytest.raises(dfi.DataError, match="one frame at a time"):
            work()


def test_fewer_chains_run_at_once_where_memory_is_short(household, monkeypatch):
    plan = Plan(household._validated.questionnaire, Request())
    result, chain = engine.memory_needed(plan, 8, 5)
    monkeypatch.setattr(memory, "_NEVER_REFUSED", 0)
    monkeypatch.setattr(memory, "capacity", lambda: result + 3.5 * chain)
    assert engine._chains_at_once(plan, 8, 5, n_jobs=8) == 3


def test_the_estimate_is_near_the_measured_peak():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(3, size=(60_000, 8))).astype("category")
    survey = frame.mask(rng.random(frame.shape) < 0.1).mi.declare()
    plan = Plan(survey._validated.questionnaire, Request())
    survey.pipe(lambda d: d[:8000]).impute(m=1, iterations=1)  # compiles
    tracemalloc.start()
    engine.run_chains(plan, 2, 0, 1, 1, {})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.5 < peak / sum(engine.memory_needed(plan, 2, 1)) < 2


@pytest.mark.parametrize(
    ("values", "size"), [([0, 2048, np.nan], 2), ([2049], 4), ([1e6], 4), ([0.1], 8), ([1e300], 8)]
)
def test_draws_are_stored_narrow_but_exactly(values, size):
    narrow = narrowed(np.array(values, dtype=float))
    assert narrow.itemsize == size
    np.testing.assert_array_equal(narrow.astype(float), values)


def test_threads_draw_the_same(household, imputed):
    with joblib.parallel_config(n_jobs=2):
        assert household.impute(m=3, seed=1, iterations=5).to_long().equals(imputed.to_long())


@pytest.mark.parametrize("n_jobs", [0, 1.5, "all"])
def test_n_jobs_is_checked(household, n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        household.impute(m=2, n_jobs=n_jobs)
