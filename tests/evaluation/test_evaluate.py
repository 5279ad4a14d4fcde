import numpy as np
import pandas as pd
import polars as pl
import pytest

import df_impute as dfi
from df_impute.methods import BestGuess


@pytest.fixture(scope="module")
def survey():
    return dfi.datasets.household_survey(1500)


@pytest.fixture(scope="module")
def result(survey):
    methods = {
        "draws": "proportional_odds",
        "guess": BestGuess("proportional_odds"),
        "<kept>": BestGuess("proportional_odds", keep_shares=True),
    }
    mechanisms = {"mcar": "mcar", "high": {"mechanism": "mnar", "shape": "right"}}
    return survey.evaluate("health", methods, mechanisms=mechanisms, props=[0.2, 0.4], seed=1)


def test_the_table_shows_what_accuracy_hides(result):
    table = result.to_frame().query("prop == 0.4").set_index(["mechanism", "method"])
    draws, guess, kept = (table.loc["mcar", name] for name in ("draws", "guess", "<kept>"))
    assert guess.accuracy > kept.accuracy > draws.accuracy
    assert guess.distribution_error > 0.15 > 0.06 > kept.distribution_error
    assert kept.correlation_bias > 0.3 > 0.06 > abs(draws.correlation_bias)
    assert table.loc["high", "draws"].bias < -0.3 < -0.06 < draws.bias < 0.06
    assert table.loc["high", "draws"].coverage == 0 < 0.6 <= draws.coverage
    assert np.isnan(guess.coverage)
    assert "For inference" in repr(result)
    assert "&lt;kept&gt;" in result._repr_html_()


def test_the_summary_and_the_transitions_agree_with_the_trials(result):
    keys = ["mechanism", "prop", "method"]
    table, trials = result.to_frame(), result.to_frame(repeats=True).groupby(keys, sort=False)
    np.testing.assert_allclose(table[["d", "d_se"]], trials.d.agg(["mean", "sem"]))
    right = result.transitions().query("true == imputed").groupby(keys, sort=False)["count"].sum()
    np.testing.assert_allclose(right.to_numpy() / table.hidden, table.accuracy)
    assert (table.seconds > 0).all()


def test_scores_match_the_public_metrics_on_the_hidden_cells():
    rng, seen = np.random.default_rng(0), []
    frame = pd.DataFrame({"x": rng.normal(size=300), "y": rng.integers(4, size=300)})
    frame["w"] = rng.uniform(1, 9, 300)

    def spy(task):
        seen.append(task.recipients)
        return lambda which: task.recipients[which] % 3

    survey = frame.mi.declare(ordinal="y", weights="w")
    row = survey.evaluate("y", spy, mechanisms="mar", repeats=1, m=1).to_frame().iloc[0]
    true, imputed, weights = frame.y[seen[0]], seen[0] % 3, frame.w[seen[0]]
    assert (row.hidden, row.method) == (90, "spy")
    assert row.d == pytest.approx(dfi.d_statistic(true, imputed))
    assert row.class_error == pytest.approx(dfi.metrics.mean_absolute_class_error(true, imputed))
    assert row.bias == pytest.approx(np.average(imputed - true, weights=weights))


@pytest.mark.parametrize(("column", "score"), [("employed", "accuracy"), ("weight", "rmse")])
def test_follow_ups_and_derived_columns_give_nothing_away(survey, column, score):
    found = survey.evaluate(column, "auto", mechanisms="mcar", repeats=1, m=1, seed=1).to_frame()
    assert found[score][0] < 0.8 if score == "accuracy" else found[score][0] > 10


def test_results_do_not_depend_on_the_jobs_the_library_or_the_other_methods(survey):
    settings = {"mechanisms": ["mar", "imitate"], "repeats": 2, "m": 2, "seed": 1}
    first = survey.evaluate("pay", ["pmm"], **settings, n_jobs=1).to_frame()
    second = survey.pipe(pl.from_pandas).evaluate("pay", ["cart", "pmm"], **settings, n_jobs=2)
    assert second.to_frame().filter(method="pmm")["crps"].to_list() == first.crps.tolist()


def test_nominal_columns_get_no_ordinal_scores(survey):
    found = survey.data.drop(columns="area").mi.evaluate("region", "pmm", repeats=1, m=1)
    assert "accuracy" in found.to_frame()
    assert "d" not in found.to_frame()


def test_plots(result):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    points = result.plot().axes[0].containers[0].lines[0].get_xdata()
    np.testing.assert_allclose(list(points), result.to_frame().d[:3])
    image = result.plot_transitions("high", 0.2).axes[1].images[0].get_array()
    shares = result.transitions().query("mechanism == 'high' and prop == 0.2 and method == 'guess'")
    np.testing.assert_allclose(image[:3].ravel(), shares.share)
    pyplot.close("all")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": ["pnm"]}, "Did you mean 'pmm'"),
        ({"methods": []}, "empty"),
        ({"props": 1}, "hide and keep"),
        ({"props": 0}, "hide and keep"),
        ({"repeats": 0}, "repeats"),
        ({"exclude": "health"}, "exclude="),
        ({"mechanisms": {"a": {"prop": 0.1}}}, "settings"),
    ],
)
def test_bad_input(survey, arguments, message):
    with pytest.raises(ValueError, match=message):
        survey.evaluate("health", **arguments)


@pytest.mark.parametrize("verb", ["evaluate", "variable_importance"])
@pytest.mark.parametrize("column", ["person", "pay_band"])
def test_a_carried_column_is_refused_in_the_words_of_the_verb(verb, column):
    with pytest.raises(dfi.SchemaError, match=rf"^'{column}' is never imputed \(carried along"):
        getattr(dfi.datasets.household_survey(200), verb)(column)
