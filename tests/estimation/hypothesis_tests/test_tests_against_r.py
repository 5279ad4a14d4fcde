"""Joint tests and sandwich errors, against frozen results of survey, sandwich and mitml.

To write hypotheses.json anew, run this file with Rscript on the path and tests/ on PYTHONPATH.
"""

import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import statsmodels.formula.api as smf
from estimation.reference import analysis_cases as cases

import df_impute as dfi
from df_impute._estimation.hypothesis_tests.rao_scott import TwoWay, independence

FROZEN = cases.HERE / "hypotheses.json"
LINEARISED = ["weighted", "stratified", "clustered", "lonely", "two_stage"]
REPLICATED = ["fay", "jackknife"]
WALD = {
    "linear": lambda i: i.regress("y ~ x + z + kind").test("z", "kind"),
    "logit": lambda i: i.regress("event ~ x + kind", "logit").test("kind"),
    "equal_means": lambda i: i.mean("y", by="kind").test(equal=True),
}
TABLES = {
    "table": lambda i: i.proportion("kind", by="grade").test(equal=True),
    "binary_mean": lambda i: i.mean("event", by="kind").test(equal=True),
}


@cache
def from_r():
    return json.loads(FROZEN.read_text())


@cache
def first_frame(design):
    frame = cases.frozen_data().query("imputation == 1")
    frame = frame.assign(rare=np.minimum(frame["count"], 7))
    frame = frame.assign(cell=4 * frame.rare + frame.grade)
    return dfi.MultiplyImputed.from_frames([frame] * 2, **cases.declarations(design, frame.columns))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("design", LINEARISED + REPLICATED)
@pytest.mark.parametrize("name", WALD)
def test_the_adjusted_wald_test(design, name):
    assert cases.gap(WALD[name](first_frame(design)), from_r()[design][name]) < 1e-6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("design", LINEARISED)
@pytest.mark.parametrize("name", TABLES)
def test_rao_and_scotts_test(design, name):
    assert cases.gap(TABLES[name](first_frame(design)), from_r()[design][name]) < 1e-8


@pytest.mark.parametrize("design", LINEARISED + REPLICATED)
def test_a_sparse_table_from_the_shares_of_its_cells(design):
    pooled = first_frame(design).proportion("cell").pooled
    place = {key[0]: i for i, key in enumerate(pooled.keys)}
    # An empty cell has no estimate of its own, so it is given one of zero.
    cells = np.array(
        [[place.get(f"cell[{cell}]") == i for i in place.values()] for cell in range(32)]
    )
    assert not cells.any(axis=1).all()
    pooled = pooled.combined([(cell,) for cell in range(32)], cells * 1.0)
    test = independence(pooled, [TwoWay.of_cells(pooled, np.arange(32).reshape(8, 4), 240)])
    assert cases.gap(test, from_r()[design]["sparse_table"]) < 1e-8


@pytest.mark.parametrize(
    ("design", "column", "name"),
    [
        *((design, "rare", "sparse_table") for design in LINEARISED),
        *((design, "kind", "table") for design in REPLICATED),
    ],
)
def test_shares_within_domains_come_close_with_empty_cells_or_replicates(design, column, name):
    """R works with shares of the whole, which replicates and empty cells treat a little apart."""
    ours = first_frame(design).proportion(column, by="grade").test(equal=True)
    theirs = from_r()[design][name]
    assert ours.statistic == pytest.approx(theirs["statistic"], rel=0.03)
    assert ours.p_value == pytest.approx(theirs["p_value"], rel=0.06)


def test_without_a_design_the_table_test_is_pearsons():
    assert cases.gap(TABLES["table"](first_frame("none")), from_r()["none"]["pearson"]) < 1e-8


def test_a_contrast_of_independent_means_has_welchs_df():
    contrast = first_frame("none").mean("y", by="area").contrast("y[area=north] - y[area=south]")
    assert contrast.pooled.complete_df == pytest.approx(from_r()["none"]["welch_df"])


def test_f_tests_are_pooled(plain):
    def f_test(d):
        return smf.ols("y ~ x + kind", d).fit().f_test("kind[T.b], kind[T.c]")

    assert cases.gap(first_frame("none").pool_test(f_test), from_r()["none"]["anova"]) < 1e-8
    assert cases.gap(plain.pool_test(f_test), from_r()["none"]["d2_of_f"]) < 1e-8


@pytest.mark.parametrize(
    ("name", "outcome", "options"),
    [
        ("robust_linear", "y", {"robust": True}),
        ("robust_logit", "event", {"family": "logit", "robust": True}),
        ("risk_ratio", "event", {"family": "poisson"}),
    ],
)
def test_sandwich_errors(name, outcome, options):
    model = first_frame("none").regress(f"{outcome} ~ x + kind", **options)
    assert model.pooled.std_error == pytest.approx(from_r()["none"][name], rel=1e-6)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        cases.frozen_data().to_csv(data := Path(folder, "long.csv"), index=False)
        subprocess.run(["Rscript", cases.HERE / "hypotheses.R", data, FROZEN], check=True)
