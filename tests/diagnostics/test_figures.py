import base64
import html.parser

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import df_impute as dfi
from df_impute._display import figure_style

NASTY = '<script>alert("x")</script> $\\frac{ & $'


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def texts(figure):
    return [text.get_text() for text in figure.findobj(pyplot.Text)]


def test_bars_are_the_observed_and_imputed_shares(household, imputed):
    health = household.data.health
    drawn = pd.concat([frame.health[health.isna()] for frame in imputed])
    expected = [x.value_counts(normalize=True, sort=False) for x in (health, drawn)]
    bars = imputed.plot.distributions("health").axes[0].patches
    np.testing.assert_allclose([bar.get_width() for bar in bars], np.concatenate(expected))


def test_densities_integrate_to_one_around_the_mean(household, imputed):
    x, y = imputed.plot("distributions", "height").axes[0].lines[-2].get_data()
    assert np.trapezoid(y, x) == pytest.approx(1, abs=0.02)
    assert x @ y / y.sum() == pytest.approx(household.data.height.mean(), abs=0.3)


def test_traces_end_at_the_imputed_values(household, imputed):
    ends = [line.get_ydata()[-1] for line in imputed.plot.traces("weight").axes[0].lines]
    holes = household.data.weight.isna()
    assert ends == pytest.approx([frame.weight[holes].mean() for frame in imputed])


def test_qq_points_are_quantiles(household, imputed):
    x, y = imputed.plot.qq("height").axes[0].lines[0].get_data()
    height = household.data.height
    assert np.median(x) == pytest.approx(height.median(), abs=0.5)
    assert np.median(y) == pytest.approx(imputed[0].height[height.isna()].median(), abs=0.5)


def test_patterns_are_counted(household, imputed):
    bars = imputed.plot.missingness(["health", "height"]).axes[0].patches
    expected = household.data[["health", "height"]].isna().value_counts()
    assert [bar.get_height() for bar in bars] == expected.tolist()


def test_the_filter_graph_and_the_tree(imputed):
    assert {"employed", "pay", "if employed == 'yes'", "bmi"} <= set(texts(imputed.plot.filters()))
    assert "bmi" not in texts(imputed.plot.filters("employed"))
    assert any(text.startswith("sex in") for text in texts(imputed.plot.tree("height", depth=1)))
    assert any("good (" in text for text in texts(imputed.plot.tree("health")))


def test_the_coefficient_plot(imputed):
    result = imputed.regress("smokes ~ age + education", "logit").exp()
    axes, frame = result.plot(level=0.9).axes[0], result.to_frame(level=0.9)[1:]
    assert [label.get_text() for label in axes.get_yticklabels()] == frame.term.tolist()
    ends = [segment[:, 0] for segment in axes.collections[0].get_segments()]
    np.testing.assert_allclose(ends, frame[["conf_low", "conf_high"]])
    assert axes.get_xscale() == "log"
    assert len(result.plot("education").axes[0].get_yticks()) == 2
    assert len(imputed.mean("pay", by="region").plot().axes[0].get_yticks()) == 4


def test_mistakes_are_explained(imputed, monkeypatch):
    with pytest.raises(ValueError, match="Did you mean 'traces'"):
        imputed.plot("trace")
    with pytest.raises(dfi.SchemaError, match="Did you mean 'pay'"):
        imputed.plot.qq("pya")
    with pytest.raises(dfi.DataError, match="'age' was not imputed"):
        imputed.plot.tree("age")
    monkeypatch.setattr(figure_style, "find_spec", lambda name: None)
    with pytest.raises(ImportError, match=r"df_impute\[plot\]"):
        imputed.plot.traces()
    assert "matplotlib is not installed" in imputed.report().html


def test_a_wide_frame_shows_the_most_incomplete_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(60, 50))).mask(rng.random((60, 50)) < 0.1)
    frame.loc[:30, 49] = None
    imputed = frame.mi.impute(m=1, iterations=1, predictors=[0])
    figure = imputed.plot.qq()
    assert (len(figure.axes), figure.axes[0].get_title("left")) == (12, "49")
    assert "of 50 columns" in figure.get_suptitle()


def test_the_report_is_self_contained_and_escapes_text(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({NASTY: rng.choice([NASTY, "b"], 80), "y": rng.normal(size=80)})
    imputed = frame.mask(rng.random((80, 2)) < 0.2).mi.declare(nominal=[NASTY]).impute(m=2, seed=5)
    result = imputed.mean("y", by=NASTY)
    report = imputed.report(tmp_path / "r.html", estimates={NASTY: result}, title=NASTY)
    assert (tmp_path / "r.html").read_text(encoding="utf-8") == report.html
    assert not pyplot.get_fignums()
    for shown in (imputed, imputed.diagnostics(), report):
        assert "script" not in dict(Page(shown._repr_html_()).tags)
    page = Page(report.html)
    assert not {"script", "link", "a", "iframe"} & set(dict(page.tags))
    assert page.text.count(NASTY) > 5
    images = [attributes["src"] for tag, attributes in page.tags if tag == "img"]
    assert len(images) == 4
    for source in images:
        assert base64.b64decode(source.removeprefix("data:image/png;base64,"))[1:4] == b"PNG"


def test_the_methods_paragraph_follows_the_run(household, monkeypatch):
    monkeypatch.setattr(figure_style, "find_spec", lambda name: None)
    imputed = household.impute(m=4, seed=11, iterations=6, method={"pay": "pmm"})
    methods, holes = imputed.report().methods, household.data.cigarettes.isna()
    asked = household.data.smokes != "no"
    for phrase in (
        "Of 600 rows",
        f"cigarettes ({holes[asked].mean():.1%})",
        "4 imputations",
        "6 iterations",
        "seed 11",
        "pay by predictive mean matching",
        "2 questionnaire filters",
        "60 PSUs",
    ):
        assert phrase in methods


def test_a_very_skewed_amount_is_shown_on_logs():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"wealth": rng.lognormal(9, 2, 900), "age": rng.normal(50, 9, 900)})
    figure = frame.mask(rng.random((900, 2)) < 0.2).mi.impute(m=2, seed=1).plot.distributions()
    figure.canvas.draw()
    axes = {each.get_title("left"): each for each in figure.axes}
    ticks = {tick.get_text(): tick.get_position()[0] for tick in axes["wealth"].get_xticklabels()}
    assert ticks["100,000"] - ticks["1,000"] == pytest.approx(np.log(100), abs=0.01)
    assert axes["age"].get_xlim()[1] > 60


def test_contrasts_have_a_line_at_zero():
    means = dfi.Estimates.single(["a", "b"], [100.0, 150.0], np.eye(2))
    assert means.plot().axes[0].get_xlim()[0] > 0
    assert means.contrast("b - a").plot().axes[0].get_xlim()[0] <= 0


def test_a_few_cells_give_no_r_hat():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["few", "many", "more"])
    frame.loc[:2, "few"] = frame.loc[:60, "many"] = frame.loc[30:99, "more"] = None
    table = frame.mi.impute(m=4, seed=1).diagnostics().to_frame().set_index("column")
    assert table.r_hat.isna().to_dict() == {"few": True, "many": False, "more": False}
