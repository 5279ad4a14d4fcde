"""The estimators read a run's drawn cells directly. They must see what its frames hold."""

import numpy as np
import pytest

import df_impute as dfi

DECLARED = {
    "ids": ["row"],
    "ordinal": {"kind": ["c", "a", "b"]},
    "filters": {"y": "event == 1"},
    "derived": {"double": "2 * x"},
    "weights": "w",
    "strata": "stratum",
    "psu": "psu",
}


@pytest.fixture
def imputed(frames, convert):
    frame, rng = frames[0], np.random.default_rng(0)
    frame = frame.assign(
        **{n: frame[n].mask(rng.random(240) < 0.2) for n in ["x", "kind", "event"]}
    )
    frame["y"] = frame.y.where((frame.event == 1) & (rng.random(240) < 0.8))
    return convert(frame).mi.declare(**DECLARED).impute(m=3, seed=1, method="cart", n_jobs=1)


@pytest.mark.filterwarnings("error")
def test_drawn_cells_and_built_frames_give_the_same_results(imputed):
    long = imputed.to_long(original=True)
    for copy in [imputed.pipe(lambda d: d), dfi.MultiplyImputed.from_long(long, imputed.schema)]:
        for analyse in [
            lambda i: i.mean(["y", "double"], by="kind"),
            lambda i: i.regress("kind ~ y + area", "ordered_probit", where="x > -1"),
        ]:
            assert repr(analyse(copy)) == repr(analyse(imputed))
