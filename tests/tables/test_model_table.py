import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import df_impute as dfi
from df_impute._display import figure_style

LABELS = {
    "labels": {"race": {1: "White", 2: "Asian", 4: "Black"}, "ill": {0: "No", 1: "Yes"}},
    "variable_labels": {"race": "Race", "age": "Age in years"},
}


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"race": rng.choice([1, 2, 4], 500), "age": rng.uniform(20, 80, 500)})
    frame["ill"] = (0.5 * frame.race + rng.logistic(size=500) > 1).astype(int)
    frame["sex"] = rng.choice(["f", "m"], 500)
    frame["months"] = rng.exponential(20, 500)
    return frame.assign(visits=rng.poisson(3, 500), income=rng.uniform(0, 9e4, 500))


@pytest.fixture(scope="module")
def survey(data):
    return data.mi.declare(nominal=["race"], **LABELS)


def rows(table):
    return table.to_frame().to_numpy().tolist()


def test_odds_ratios_agree_with_statsmodels(survey, data):
    fit = smf.logit("ill ~ C(race)", data).fit(disp=0)
    ratios = np.exp(np.column_stack([fit.params, fit.conf_int(0.1)]))
    model = survey.regress("ill ~ race", "logit", df=np.inf)
    table = dfi.table({"Crude": model}, level=0.9)
    assert rows(table) == [
        ["Race", "", ""],
        ["Race", "White", "Reference"],
        ["Race", "Asian", "{:.2f} ({:.2f}, {:.2f})".format(*ratios[1])],
        ["Race", "Black", "{:.2f} ({:.2f}, {:.2f})".format(*ratios[2])],
        ["n", "", "500"],
    ]
    assert table.to_frame().columns[2] == "Crude, OR (90% CI)"
    assert rows(dfi.table(model.exp(), level=0.9)) == rows(table)
    assert rows(dfi.table(model, exp=False))[0][0] == "Intercept"


@pytest.mark.parametrize(
    ("formula", "family", "measure"),
    [
        ("ill ~ age", "poisson", "RR"),
        ("visits ~ age", "poisson", "IRR"),
        ("Surv(months, ill) ~ age", "gaussian", "HR"),
        ("ill ~ age", "probit", "Coefficient"),
    ],
)
def test_each_family_has_its_measure(survey, formula, family, measure):
    table = dfi.table(survey.regress(formula, family))
    assert table.to_frame().columns[2] == f"{measure} (95% CI)"


def test_models_line_up_whatever_their_spelling_and_reference(survey):
    first = survey.regress("ill ~ age + race", "logit")
    second = survey.regress("ill ~ C(race, Treatment(4))", "logit")
    found = {level or name: cells for name, level, *cells in rows(dfi.table([first, second]))}
    assert list(found) == ["Age in years", "Race", "White", "Asian", "Black", "n"]
    assert found["White"][0] == found["Black"][1] == "Reference"
    assert found["Age in years"][1] == ""
    assert float(found["White"][1][:4]) == pytest.approx(1 / float(found["Black"][0][:4]), abs=0.01)


def test_domains_and_outcome_classes_get_columns(survey):
    model = survey.regress("race ~ age", "multinomial", by="sex")
    frame = dfi.table(model, digits=6, p_values=True).to_frame()
    assert len(frame.columns) == 2 + 8
    line = model.exp().to_frame().query("term == '4: age' and sex == 'm'").iloc[0]
    assert frame["m, Black, RRR (95% CI)"][0].startswith(f"{line.estimate:.6f}")
    assert frame["m, Black, p"][0] == f"{line.p_value:.3f}"
    assert "Black: Age in years" in repr(model)


def test_chosen_terms_are_renamed_and_the_rest_is_named(survey):
    model = survey.regress("ill ~ I(age / 10) + race + sex", "logit")
    table = dfi.table(model, terms={"sex": "Sex", "I(age / 10)": "Age, per decade"})
    assert [row[0] for row in rows(table)] == ["Sex", "Sex", "Sex", "Age, per decade", "n"]
    assert "Also in the model: Race." in table.notes
    with pytest.raises(dfi.SchemaError, match="Did you mean 'sex'"):
        dfi.table(model, terms="sexx")


def test_a_narrow_interval_gets_more_decimals(survey):
    cell = rows(dfi.table(survey.regress("ill ~ income", "logit")))[0][2]
    assert len(set(cell.translate(str.maketrans("", "", "(),")).split())) == 3


def test_fits_of_other_libraries_are_labelled_too(survey, data):
    twice = dfi.MultiplyImputed.from_frames([data, data], survey.schema)
    pooled = twice.pool(lambda d: smf.ols("visits ~ C(race) * age", d).fit())
    assert ["Race \N{MULTIPLICATION SIGN} Age in years", "Black"] in [
        x[:2] for x in rows(dfi.table(pooled))
    ]


def test_notes_say_to_which_model_they_belong(household, imputed):
    formula = "smokes ~ age + health"
    cases = household.complete_cases().regress(formula, "logit")
    table = dfi.table({"Imputed": imputed.regress(formula, "logit"), "Referee": cases})
    assert "smokes == 'yes'" in table.title
    assert table.notes[0].startswith("Referee: Complete cases: dropped")
    assert sum(note.startswith("Design:") for note in table.notes) == 1
    complete = len(household.data.dropna(subset=["smokes", "health"]))
    assert ["n", "", "600", str(complete)] in rows(table)


def test_only_estimates_are_taken(survey):
    with pytest.raises(TypeError, match="to_frame"):
        dfi.table({"A": survey.mean("age").to_frame()})
    with pytest.raises(ValueError, match="at least one"):
        dfi.table({})
    with pytest.raises(dfi.SchemaError, match="exp=False"):
        dfi.table(survey.regress("ill ~ 1", "logit"))


def test_printed_estimates_show_labels_and_frames_keep_their_terms(survey):
    model = survey.regress("visits ~ race + age + sex")
    for shown in (repr(model), model._repr_html_(), repr(survey.proportion("race"))):
        assert "Race [Black]" in shown
        assert "race[" not in shown
    assert "sex[T.m]" in repr(model)
    assert "race[T.4]" in model.to_frame().term.tolist()
    assert model.test("Race [Black]") == model.test("race[T.4]")
    assert "Race [Black]" in [tick.get_text() for tick in model.plot().axes[0].get_yticklabels()]
    by_race = survey.mean("age", by="race")
    assert "Age in years  Black" in repr(by_race)
    assert by_race.to_frame().race.tolist() == [1, 2, 4]


def test_shared_labels_are_told_apart(data):
    labels = {"race": {1: "White", 2: "Other", 4: "Other"}}
    survey = data.mi.declare(labels=labels, variable_labels={"age": "Amount", "income": "Amount"})
    found = [row[:2] for row in rows(dfi.table(survey.regress("visits ~ C(race) + age + income")))]
    assert ["race", "Other (4)"] in found
    assert ["Amount (income)", ""] in found


def test_the_report_takes_tables(imputed, monkeypatch):
    monkeypatch.setattr(figure_style, "find_spec", lambda name: None)
    table = imputed.summary("age", by="sex")
    assert table.to_html() in imputed.report(estimates={"Table 1": table}).html


def test_calls_in_a_formula_get_the_labels_of_their_columns(survey):
    formula = "I(ill == 1) ~ I(age / 10) + np.log(age) + I(race == 4) + I(sex == 'm')"
    table = dfi.table(survey.regress(formula, "logit"))
    assert table.title == "Logistic regression of ill [Yes]"
    names = ["Age in years / 10", "log(Age in years)", "Race [Black]", "I(sex == 'm')", "n"]
    assert [row[0] for row in rows(table)] == names


def test_long_labels_are_cut_in_print_but_whole_in_a_table(data):
    question = "How much did your household receive in the last twelve months, "
    labels = {"income": question + "before tax?", "age": question + "after tax?"}
    model = data.mi.declare(variable_labels=labels).regress("visits ~ income + age")
    assert "... (income)" in repr(model)
    assert labels["income"] in repr(dfi.table(model))
