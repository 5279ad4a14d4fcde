"""`estimate`, and the replicates that are made for it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")

DESIGN = {"weights": "w", "strata": "stratum", "psu": "psu"}


def total(frame, weights):
    return weights @ frame["y"].to_numpy()


def mean(frame, weights):
    return np.average(frame["y"], weights=weights)


def test_a_domain_that_pipe_left_keeps_the_full_samples_units(frames):
    part = frames[0].mi.declare(**DESIGN).pipe(lambda d: d[(d.row > 55) & (d.x > 0)])
    assert part.estimate(total).pooled.std_error == pytest.approx(part.total("y").pooled.std_error)


def test_domains_keep_their_covariance(clustered):
    ours = clustered.estimate(total, by="area").pooled
    np.testing.assert_allclose(ours.covariance, clustered.total("y", by="area").pooled.covariance)


def test_made_replicates_are_calibrated(frames):
    survey = frames[0].mi.declare(**DESIGN).calibrate({"kind": {"a": 2000, "b": 1500, "c": 2000}})
    counted = survey.estimate(lambda d, w: {"a": w @ (d.kind == "a"), "y": w @ d.y}).pooled
    assert counted.std_error[0] < 1e-3
    assert counted.std_error[1] == pytest.approx(survey.total("y").pooled.std_error[0], rel=0.03)


def test_many_units_share_replicates_by_the_seed():
    frame = pd.DataFrame({"y": np.random.default_rng(0).normal(size=1500)})
    first, again, other = (frame.mi.estimate(total, seed=seed).pooled for seed in (1, 1, 2))
    assert first.std_error == again.std_error != other.std_error
    assert first.std_error == pytest.approx(frame.mi.total("y").pooled.std_error, rel=0.1)
    assert first.df == 511


def test_the_variance_of_a_median_is_right():
    """The jackknife fails here. With the true standard error, the ratio below would be 1."""

    def median(frame, weights):
        running = np.cumsum(weights)
        return frame["y"][int(np.searchsorted(running, running[-1] / 2))]

    rng = np.random.default_rng(0)
    samples = (
        pl.DataFrame({"y": rng.normal(size=600), "psu": np.arange(600) % 60}) for _ in range(30)
    )
    errors = [d.sort("y").mi.declare(psu="psu").estimate(median).pooled.std_error for d in samples]
    ratio = np.array(errors) / np.sqrt(np.pi / 2 / 600)
    assert 0.85 < ratio.mean() < 1.15
    assert ratio.std() < 0.3


@pytest.mark.parametrize(
    ("function", "terms"),
    [
        (mean, ["mean"]),
        (lambda d, w: np.polyfit(d.x, d.y, 1, w=w**0.5), ["statistic[0]", "statistic[1]"]),
        (lambda d, w: (d.y * w).groupby(d.kind).sum(), ["a", "b", "c"]),
        (lambda d, w: pd.DataFrame({"size": [w.sum()]}), ["size"]),
    ],
)
def test_what_a_function_may_return(frames, function, terms):
    assert frames[0].mi.declare(**DESIGN).estimate(function).labels == terms


@pytest.mark.parametrize("result", [None, "1", {}, np.eye(2), {1: 1.0, "1": 2.0}])
def test_what_it_may_not(frames, result):
    with pytest.raises(dfi.DataError, match="must return a number"):
        frames[0].mi.estimate(lambda d, w: result)


def test_a_function_may_change_its_arguments(frames):
    def careless(frame, weights):
        weights /= weights.sum()
        frame["y"] += 1
        return weights @ frame.y - 1

    survey = frames[0].mi.declare(**DESIGN)
    ours, plain = (survey.estimate(function).pooled for function in (careless, mean))
    np.testing.assert_allclose([ours.estimate, ours.std_error], [plain.estimate, plain.std_error])


def test_a_function_that_ignores_its_weights_gets_no_standard_error(frames):
    with pytest.warns(dfi.ImputationWarning, match="second argument"):
        result = frames[0].mi.declare(**DESIGN).estimate(lambda d, w: d.y @ d.w)
    assert np.isnan(result.pooled.std_error).all()


def test_columns_behind_a_failure_are_found_too():
    def strict(frame, weights):
        if frame.x.isna().any():
            raise ValueError("holes")
        return (frame.y * weights).sum() / weights.sum()

    frame = pd.DataFrame({"x": [None, 1, 1, 1], "y": [9, None, 2, 4], "other": None})
    assert frame.mi.complete_cases().estimate(strict).pooled.estimate == 3


def test_rows_that_were_not_asked_are_left_out_with_a_word():
    frame = pd.DataFrame({"job": [1, 1, 1, 0], "y": [1, 2, 6, None]})
    survey = frame.mi.declare(filters={"y": "job == 1"})
    assert survey.estimate(mean).pooled.estimate == 3
    with pytest.warns(dfi.ImputationWarning, match="only the rows that were asked 'y'"):
        survey.estimate(lambda d, w: np.average(d.y.fillna(0), weights=w))


def test_replicates_on_another_scale_serve_no_total(frames):
    signs = np.random.default_rng(0).choice([0.98, 1.02], (8, 240))
    columns = {f"r{i}": 1.1 * frames[0].w * line for i, line in enumerate(signs)}
    replicates = dfi.Replicates(list(columns), "bootstrap", scale=1)
    survey = frames[0].assign(**columns).mi.declare(weights="w", replicates=replicates)
    with pytest.raises(dfi.DataError, match="add up to"):
        survey.estimate(total)
