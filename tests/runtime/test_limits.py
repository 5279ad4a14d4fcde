"""An absurd request is refused before any work. Without its limit, each of these would hang."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

HUGE = 10**10
SURVEY = dfi.datasets.household_survey(200)
WIDE = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 26))).add_prefix("x")
NAMES = list(WIDE.columns[1:])
X, Y = WIDE[NAMES], WIDE.x0

REQUESTS = {
    "m": lambda: WIDE[:3].mi.impute(m=200_000),
    "iterations": lambda: SURVEY.impute(iterations=HUGE),
    "resume": lambda: SURVEY.impute(m=1, iterations=1).resume(HUGE),
    "imputer": lambda: dfi.Imputer(iterations=HUGE).fit(WIDE),
    "n_jobs": lambda: SURVEY.impute(m=2, n_jobs=HUGE),
    "n_trees": lambda: SURVEY.adjusted_mean("pay", n_trees=HUGE),
    "n_bootstrap": lambda: SURVEY.adjusted_mean("pay", n_bootstrap=HUGE),
    "repeats": lambda: SURVEY.evaluate("health", "pmm", repeats=HUGE),
    "m of evaluate": lambda: SURVEY.evaluate("health", "pmm", m=HUGE),
    "chains": lambda: SURVEY.response_model("smokes ~ age", chains=HUGE),
    "draws": lambda: SURVEY.response_model("smokes ~ age", iterations=HUGE),
    "max_models": lambda: WIDE.mi.impute(m=2).missing_indicator("x0 ~ x1", max_models=HUGE),
    "forest": lambda: dfi.estimators.GuideForestRegressor(HUGE).fit(X, Y),
    "permutations": lambda: dfi.estimators.importance_scores(X, Y, n_permutations=HUGE),
    "ordinal trees": lambda: dfi.methods.OrdinalForest(n_trees=HUGE),
    "candidates": lambda: dfi.methods.OrdinalForest(n_candidates=HUGE),
    "hidden": lambda: dfi.methods.NeuralNetwork(hidden=HUGE),
    "landmarks": lambda: dfi.methods.Svm(landmarks=HUGE),
    "people": lambda: dfi.datasets.household_survey(HUGE * 1000),
    "life courses": lambda: dfi.datasets.life_course_survey(HUGE),
    "generated rows": lambda: dfi.testing.frames(SURVEY.schema, max_rows=HUGE),
    "generated columns": lambda: dfi.testing.schemas(max_columns=HUGE),
    "codes": lambda: dfi.Schema(missing_codes=range(HUGE)),
    "classes": lambda: dfi.d_statistic([1], [1], levels=range(HUGE)),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_an_absurd_count_is_refused(name):
    with pytest.raises((dfi.DataError, dfi.SchemaError), match=r"limit|GB of|has over|at most"):
        REQUESTS[name]()


@pytest.mark.parametrize(
    "terms",
    [
        " * ".join(NAMES),
        f"({' + '.join(NAMES)}) ** 25",
        f"({' + '.join(NAMES)}) ** 6",
        "(x1 + x2) ** 1000000000",
        ":".join(f"({a} + {b})" for a, b in zip(NAMES[::2], NAMES[1::2], strict=False)),
        " + ".join(f"({' + '.join(NAMES[:12])}) ** 3 : x{i}" for i in range(13, 26)),
        "bs(x1, df=10**6)",
        "bs(x1, 10**6)",
        "bs(x1, degree=10**6)",
        "bs(x1, knots=np.linspace(-1, 1, 10**5))",
        "cr(x1, df=10**6)",
        "cc(x1, df=10**6)",
        "poly(x1, 10**6)",
        "hashed(x1, levels=10**9)",
        "bs(x1, df=50):bs(x2, df=50):bs(x3, df=50):bs(x4, df=50)",
    ],
    ids=lambda terms: terms[-24:],
)
def test_an_absurd_formula_is_refused(terms):
    with pytest.raises(dfi.DataError, match="limit"):
        dfi.MultiplyImputed.from_frames([WIDE, WIDE]).regress(f"x0 ~ {terms}")


@pytest.mark.parametrize("terms", ["*".join(NAMES), ":".join(f"poly({x}, 9)" for x in NAMES)])
def test_an_absurd_analysis_model_is_refused(terms):
    with pytest.raises(dfi.DataError, match="limit"):
        WIDE.mi.impute(analysis=f"x0 ~ {terms}")


def test_counts_that_cost_nothing_have_no_limit():
    tree = dfi.estimators.GuideTreeRegressor(max_depth=HUGE, min_samples_leaf=HUGE, cv=HUGE)
    assert tree.fit(X, Y).predict(X) == pytest.approx(Y.mean())
    for method in dfi.methods.Pmm(donors=HUGE), dfi.methods.Cart(min_leaf=HUGE):
        assert SURVEY.impute(m=1, iterations=1, method=method)[0].height.notna().all()
