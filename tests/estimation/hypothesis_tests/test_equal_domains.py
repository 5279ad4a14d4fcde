"""`test(equal=True)` after `by` compares each term across the domains."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import df_impute as dfi


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    answer = pd.Categorical(rng.choice(list("abc"), 5000), categories=list("abcd"))
    frame = pd.DataFrame({"answer": answer, "group": rng.choice(list("wxyz"), 5000)})
    return frame.assign(low=rng.normal(size=5000), high=rng.normal(50, size=5000))


def test_proportions_give_the_test_of_independence(frame):
    shares = dfi.MultiplyImputed.from_frames([frame] * 5).proportion("answer", by="group")
    test = shares.test(equal=True)
    # Wald's statistic for a two-way table is Neyman's, which is close to Pearson's.
    expected = chi2_contingency(pd.crosstab(frame.answer.astype(str), frame.group))
    assert test.df1 == expected.dof == 6
    assert test.statistic * test.df1 == pytest.approx(expected.statistic, rel=0.03)


def test_different_columns_are_not_compared_with_each_other(frame):
    means = dfi.MultiplyImputed.from_frames([frame] * 5).mean(["low", "high"], by="group")
    written_out = [" = ".join(f"{y}[group={g}]" for g in "wxyz") for y in ("low", "high")]
    assert means.test(equal=True).statistic == pytest.approx(means.test(*written_out).statistic)
