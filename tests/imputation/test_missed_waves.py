import numpy as np
import pandas as pd

import df_impute  # noqa: F401


def test_a_missed_wave_gets_what_everyone_has_in_that_wave():
    rng = np.random.default_rng(0)
    prices = np.array([100.0, 103.5, 101.2, 109.9])
    wave = np.arange(400) % 4
    frame = pd.DataFrame({"person": np.arange(400) // 4, "wave": wave, "prices": prices[wave]})
    frame["pay"] = rng.normal(size=400)
    panel = frame.sample(320, random_state=0).mi.declare(panel=("person", "wave"))
    imputed = panel.impute(2, missed_waves=True, seed=1, n_jobs=1)
    assert (imputed[0].prices == prices[imputed[0].wave]).all()
    assert "prices" not in repr(imputed)
