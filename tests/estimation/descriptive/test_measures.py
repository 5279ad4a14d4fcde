"""What the comparison with R leaves out: other ways to ask, edges, mistakes and printing."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")


@pytest.fixture
def survey(frames):
    frame = frames[0].assign(income=np.exp(frames[0].y / 2), line=3.0, none=0.0)
    labels = {"event": {0: "Never", 1: "<b>Ever</b>"}}
    return frame.mi.declare(weights="w", strata="stratum", psu="psu", labels=labels)


def same(first, second):
    np.testing.assert_allclose(first.pooled.estimate, second.pooled.estimate)
    np.testing.assert_allclose(first.pooled.covariance, second.pooled.covariance)


def test_a_standard_by_labels_counts_or_several_columns(survey):
    shares = survey.mean("y", standardize={"event": {0: 0.25, 1: 0.75}})
    same(shares, survey.mean("y", standardize={"event": {"<b>Ever</b>": 300, "Never": 100}}))
    crossed = survey.pipe(lambda d: d.assign(both=d.area + d.event.astype(str)))
    same(
        crossed.mean("y", standardize={"event": {0: 1, 1: 3}, "area": {"north": 2, "south": 1}}),
        crossed.mean(
            "y", standardize={"both": {"north0": 2, "north1": 6, "south0": 1, "south1": 3}}
        ),
    )
    unused = survey.mean("y", standardize={"kind": {"a": 1, "b": 0, "c": 0}})
    same(unused, survey.mean("y", where="kind == 'a'"))


def test_standardised_shares_are_compared_as_means(survey):
    shares = survey.mean("event", standardize={"kind": {"a": 1, "b": 1, "c": 1}}, by="area")
    gap = shares.contrast("event[area=north] - event[area=south]").to_frame()
    assert shares.test(equal=True).p_value == pytest.approx(gap.p_value[0])


def test_a_domain_that_lacks_a_class_has_no_standardised_mean(survey):
    with pytest.warns(dfi.ImputationWarning, match="class of the standard population has no rows"):
        result = survey.mean(
            "y",
            standardize={"event": {0: 1, 1: 1}},
            by="area",
            where="event == 1 or area == 'north'",
        )
    assert np.isnan(result.pooled.std_error).tolist() == [False, True]


def test_the_relative_line_is_that_of_the_whole_sample(survey):
    line = 0.6 * survey.quantile("income").pooled.estimate[0]
    relative = survey.poverty("income", where="area == 'north'")
    fixed = survey.poverty("income", line=line, where="area == 'north'")
    assert relative.pooled.estimate == fixed.pooled.estimate
    assert f"{line:.6g} for income" in repr(relative)
    both = survey.poverty(["w", "income"], by="area").pooled
    assert both.std_error[2] == pytest.approx(relative.pooled.std_error[0])
    same(survey.poverty("income", line="line"), survey.poverty("income", line=3))


def test_edges_of_ratios_deviations_and_ginis(survey):
    with pytest.warns(dfi.ImputationWarning, match="denominator adds up to zero"):
        assert np.isnan(survey.ratio("y", "none").pooled.estimate).all()
    with pytest.warns(dfi.ImputationWarning, match="total is not positive"):
        ginis = survey.gini(["none", "line", "y"])
    assert ginis.pooled.estimate[1] == pytest.approx(0, abs=1e-12)
    assert np.isfinite(ginis.pooled.std_error[1:]).all()
    assert "Negative values of y" in repr(ginis)
    assert pd.DataFrame({"y": [1, 1, 1, 9]}).mi.std("y").to_frame().conf_low[0] > 0
    far = survey.pipe(lambda d: d.assign(y=d.y + 1e8)).std("y")
    np.testing.assert_allclose(far.pooled.std_error, survey.std("y").pooled.std_error, 1e-6)


def test_a_crosstab_prints_two_way_with_margins():
    frame = pd.DataFrame(
        {"sex": [1, 1, 1, 2, 2] * 4, "vote": ["All", "<i>", "<i>", "All", "All"] * 4}
    )
    table = frame.mi.declare(labels={"sex": {1: "F", 2: "M"}}).crosstab("sex", "vote")
    assert [line.split() for line in repr(table).splitlines()[1:5]] == [
        ["sex", "<i>", "All", "All"],
        ["F", "40.0", "(11.24)", "20.0", "(9.18)", "60.0", "(11.24)"],
        ["M", "0.0", "(0.00)", "40.0", "(11.24)", "40.0", "(11.24)"],
        ["All", "40.0", "(11.24)", "60.0", "(11.24)", "100.0"],
    ]
    assert "<i>" not in table._repr_html_()
    assert table.labels[0] == "sex[1]:vote[<i>]"


def test_a_crosstab_is_tested_alike_however_it_is_shown(clustered):
    expected = clustered.proportion("kind", by="area").test(equal=True).p_value
    for normalize in ("all", "rows", "columns"):
        table = clustered.crosstab("kind", "area", normalize=normalize)
        assert table.test().p_value == pytest.approx(expected, rel=0.05)
    by_rows = clustered.crosstab("area", "kind", normalize="rows")
    same(by_rows, clustered.proportion("kind", by="area"))


def test_a_crosstab_by_domains_tests_independence_within_them(survey):
    table = survey.crosstab("kind", "event", by="area")
    assert "area = south" in repr(table)
    assert 2 < table.test().df1 <= 4


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: s.mean("y", standardize="kind"), "share of each level"),
        (lambda s: s.mean("y", standardize={"kind": [0.5, 0.5]}), "a number for each level"),
        (lambda s: s.mean("y", standardize={"kind": {"a": -1, "b": 2}}), "not negative"),
        (lambda s: s.mean("y", standardize={"kind": {"a": 1, "b": 1}}), "no share for 'c'"),
        (lambda s: s.mean("y", standardize={"area": {"nort": 1}}), "Did you mean 'north'"),
        (lambda s: s.ratio("y", ["x", "z"]), "must be one column"),
        (lambda s: s.gini("area"), "holds labels"),
        (lambda s: s.poverty("income", line=np.nan), "is an amount"),
        (lambda s: s.poverty("none"), "Give one with line="),
        (lambda s: s.crosstab("kind", "kind"), "two columns"),
        (lambda s: s.crosstab("x", "y"), "cells"),
        (lambda s: s.crosstab("kind", "area", normalize="row"), "Did you mean 'rows'"),
    ],
)
def test_mistakes(survey, mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake(survey)
