"""How often `impute` warns that chains have not mixed, when they have and when they have not.

python benchmarks/mixing_alarms.py
"""

import warnings

import numpy as np
import pandas as pd

import df_impute as dfi


def factor_model(rng, n, columns, missing):
    """Numbers, ratings and rare events on one factor, missing completely at random."""
    values = 0.8 * rng.normal(size=(n, 1)) + rng.normal(size=(n, columns))
    values[:, 1::3] = np.clip(np.round(values[:, 1::3]), -2, 2)
    values[:, 2::3] = values[:, 2::3] > 2
    return pd.DataFrame(values).mask(rng.random(values.shape) < missing)


def rarely_together(rng, n=2000):
    """Two columns with r = 0.9 that 1% of rows share, and that are missing on opposite sides."""
    x = rng.normal(size=n)
    y = 0.9 * x + 0.44 * rng.normal(size=n)
    both, first = rng.random(n) < 0.01, rng.random(n) < 0.5
    return pd.DataFrame(
        {"x": np.where(both | first, x, np.nan), "y": np.where(both | ~first, y, np.nan)}
    )


CASES = [
    ("fine: household survey", lambda rng: dfi.datasets.household_survey(500, seed=rng), 2, 50),
    ("fine: household survey", lambda rng: dfi.datasets.household_survey(500, seed=rng), 15, 15),
    ("fine: 12 columns, 30% missing", lambda rng: factor_model(rng, 300, 12, 0.3), 5, 25),
    ("fine: 200 columns, 5% missing", lambda rng: factor_model(rng, 400, 200, 0.05), 2, 5),
    ("slow: two columns rarely together", rarely_together, 5, 15),
    ("slow: two columns rarely together", rarely_together, 15, 15),
]


def main():
    for name, make, m, runs in CASES:
        alarms = 0
        for seed in range(runs):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                make(np.random.default_rng(seed)).mi.impute(m=m, seed=seed, n_jobs=1)
            alarms += any("not mixed" in str(warning.message) for warning in caught)
        print(f"{name}, m={m}: {alarms} of {runs} runs warned", flush=True)


if __name__ == "__main__":
    main()
