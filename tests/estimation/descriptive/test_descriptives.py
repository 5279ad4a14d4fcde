"""Universes, domains, awkward columns and the shape of the results."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import df_impute as dfi

from_frames = dfi.MultiplyImputed.from_frames
FIRST = ["term", "estimate", "std_error", "df", "conf_low", "conf_high", "p_value", "fmi"]


def test_results_come_in_the_library_of_the_data(frames, clustered, convert):
    imputed = from_frames([convert(frame) for frame in frames], clustered.schema)
    table = imputed.mean("y", by=["area", "event"]).to_frame()
    assert type(table) is type(imputed[0])
    assert list(table.columns[:12]) == [*FIRST, "area", "event", "n", "weighted_n"]
    assert list(table["area"]) == ["north", "north", "south", "south"]
    assert list(table["event"]) == [0, 1, 0, 1]
    cells = [f[(f.area == "south") & (f.event == 0)] for f in frames]
    assert table["estimate"][2] == pytest.approx(
        np.mean([np.average(c.y, weights=c.w) for c in cells])
    )
    assert table["n"][2] == np.mean([len(cell) for cell in cells])
    assert table["weighted_n"][2] == pytest.approx(np.mean([cell.w.sum() for cell in cells]))


@pytest.mark.filterwarnings("error")
def test_a_filtered_column_is_estimated_over_those_asked(frames):
    asked = [f.assign(y=f.y.where(f.event == 1)) for f in frames]
    imputed = from_frames(asked, filters={"y": "event == 1"})
    result = imputed.mean(["y", "x"])
    assert "all rows; for y, those asked (event == 1)" in repr(result)
    assert result.pooled.estimate == pytest.approx(
        np.mean([f[["y", "x"]].mean() for f in asked], 0)
    )
    assert imputed.mean("y", by="event").to_frame().event.tolist() == [1]


def test_holes_that_nobody_filled_are_reported(frames):
    imputed = from_frames([f.assign(y=f.y.where(f.row >= 9)) for f in frames])
    with pytest.warns(dfi.ImputationWarning, match=r"still missing: rows of y \(9\)"):
        assert imputed.regress("y ~ x").to_frame().n[0] == 231


@pytest.fixture
def rare(frames):
    """The area "east" occurs in one imputation only."""
    frames[2].loc[:19, "area"] = "east"
    return from_frames(frames, weights="w")


def test_a_domain_absent_from_some_imputations_has_a_total_and_no_mean(rare):
    with pytest.warns(dfi.ImputationWarning, match=r"No estimate of 'y\[area=east\]'"):
        assert rare.mean("y", by="area").to_frame().estimate.isna().tolist() == [True, False, False]
    east = rare[2].iloc[:20]
    assert rare.total("y", by="area").pooled.estimate[0] == pytest.approx(east.y @ east.w / 4)
    assert rare.total("y", where="area == 'east'").pooled.estimate == pytest.approx(
        east.y @ east.w / 4
    )
    assert rare.proportion("area").pooled.estimate.sum() == pytest.approx(1)


@pytest.mark.parametrize("interval", ["wilson", "agresti_coull", "korn_graubard", "logit"])
def test_intervals_of_rare_and_absent_levels_stay_inside(interval):
    answers = pd.Categorical(["no"] * 59 + ["yes"], ["no", "yes", "never"])
    imputed = from_frames([pd.DataFrame({"a": answers})] * 2)
    table = imputed.proportion("a", interval=interval).to_frame()
    assert table.term.tolist() == ["a[no]", "a[yes]", "a[never]"]
    assert (table.conf_low >= 0).all()
    assert (table.conf_high <= 1).all()
    assert table.conf_low[2] == 0
    assert 0.04 < table.conf_high[2] < table.conf_high[1]


def test_agresti_coull_is_the_textbook_interval_at_the_effective_size():
    imputed = from_frames([pd.DataFrame({"a": [True] * 10 + [False] * 40})] * 2)
    table = imputed.proportion("a", interval="agresti_coull", df=np.inf).to_frame()
    expected = proportion_confint(0.2 * 49, 49, method="agresti_coull")
    assert (table.conf_low[1], table.conf_high[1]) == pytest.approx(expected)


def test_correlations_without_a_design_follow_fisher(frames, plain):
    z = np.arctanh([f.x.corr(f.y) for f in frames])
    result = plain.corr("x", "y", "z")
    assert result.labels == ["x ~ y", "x ~ z", "y ~ z"]
    assert result.to_frame().estimate[0] == pytest.approx(np.tanh(z.mean()))
    assert result.pooled.std_error[0] ** 2 == pytest.approx(1 / 237 + 1.25 * z.var(ddof=1))


def test_the_maximum_has_no_standard_error(plain):
    with pytest.warns(dfi.ImputationWarning, match="No standard error"):
        assert plain.quantile("y", 0.999).to_frame().std_error.isna().all()


def test_labels_and_codes_have_no_mean_but_two_labels_name_their_event(frames):
    imputed = from_frames(frames, nominal=["grade"])
    assert imputed.mean("area").labels == ["area[south]"]
    for name in ["kind", "grade"]:
        with pytest.raises(dfi.DataError, match="Use proportion"):
            imputed.mean(name)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda i: i.mean("yy"), "Did you mean 'y'"),
        (lambda i: i.mean([]), "at least one column"),
        (lambda i: i.mean("y", where="x > 99"), "no rows to analyse"),
        (lambda i: i.mean("y", df=0), "positive"),
        (lambda i: i.quantile("y", 50), "between 0 and 1"),
        (lambda i: i.corr("y"), "two different"),
        (lambda i: i.proportion("kind", interval="wilsen"), "Did you mean 'wilson'"),
        (lambda i: i.mean("y").to_frame(level=95), "such as 0.95"),
        (lambda i: i[:1].mean("y"), "at least m=2"),
        (lambda i: i.pipe(lambda d: d.assign(df=1)).mean("y", by="df"), "own column 'df'"),
    ],
)
def test_mistakes_are_explained(plain, call, message):
    with pytest.raises(ValueError, match=message):
        call(plain)


def test_labels_stay_text_in_html(frames):
    imputed = from_frames([f.assign(area=f.area.replace("north", "<b>")) for f in frames])
    page = imputed.mean("y", by="area", where="area != '<b>' or x < 0")._repr_html_()
    assert "<b>" not in page
    assert page.count("&lt;b&gt;") == 2
