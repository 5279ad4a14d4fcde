"""What `impute` says about things that should have been declared."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import df_impute as dfi
from df_impute._imputation.impute import read_request


def advice(frame, **options):
    survey = frame.mi.declare()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        read_request(survey._validated, **options)
    return [str(warning.message) for warning in caught]


def pasted(frame, message):
    return eval(
        "frame" + re.search(r"\.mi\.declare\(.*\n\)", message, re.S)[0],
        {"frame": frame, "dfi": dfi},
    )


def people(n=600):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 90, n),
            "sex": rng.choice(["f", "m"], n),
            "pay": rng.integers(1000, 9000, n),
            "score": np.where(rng.random(n) < 0.2, np.nan, rng.integers(1, 6, n)),
        }
    )


@pytest.mark.parametrize(
    ("spell", "cause"),
    [
        (lambda row, pay: "lots" if row == 5 else str(pay), "the text 'lots'"),
        (lambda row, pay: f"{pay / 100:.2f}".replace(".", ","), "a decimal comma"),
        (lambda row, pay: f"{pay - 500:,}", "a thousands mark"),
        (lambda row, pay: f"${pay}", "a unit"),
        (lambda row, pay: f"{pay} EUR", "a unit"),
        (lambda row, pay: f"{pay}-", "a unit or mark"),
        (lambda row, pay: f"CHF {pay}", "a unit"),
        (lambda row, pay: "<1000.5" if row < 9 else str(pay), "the text '<1000.5'"),
    ],
)
def test_numbers_left_as_text_are_refused(flavour, spell, cause):
    frame = people().assign(pay=lambda d: [spell(*cell) for cell in enumerate(d.pay)])
    with pytest.raises(dfi.DataError, match=f"'pay' holds numbers.*{cause}"):
        flavour(frame).mi.impute(m=1)
    assert advice(flavour(frame), exclude="pay") == []
    assert advice(flavour(frame).mi.declare(nominal="pay")) == []


def test_a_categorical_of_numbers_gets_a_warning_whose_remedy_works(flavour):
    hours = [str(age) for age in people().age[:-2]] + ["99 OR MORE", "unclear"]
    frame = flavour(people().assign(hours=pd.Categorical(hours)))
    [message] = advice(frame)
    survey = eval(f"frame.mi.declare({re.search(r'Declare (.*)[.]', message)[1]})")
    assert advice(survey) == []
    completed = survey.impute(m=1, seed=1)[0]["hours"].to_list()
    assert completed[-2] == "99 OR MORE"
    assert completed[-1] != "unclear"


def test_postcodes_are_not_taken_for_numbers():
    codes = [f"{age * 150:05}" for age in people().age[:-1]] + ["abroad"]
    assert advice(people().assign(postcode=codes)) == []


def test_codes_stop_and_labels_and_flags_warn_with_declarations_to_paste(flavour):
    frame, rows = people(), np.arange(600)
    frame = frame.assign(
        age=frame.age.mask(rows < 4, 999),
        pay=frame.pay.mask(rows < 9, -9).mask(rows < 3, -7),
        sex=frame.sex.mask(rows < 5, "REFUSAL").mask(rows > 590, "Not applicable"),
        smokes=np.where(rows < 6, 9, rows % 2 + 1),
        score_=np.where(frame.score.isna(), np.where(rows % 2, "A", "C"), "D"),
    )
    with pytest.raises(dfi.DataError) as stopped:
        advice(flavour(frame))
    survey = pasted(flavour(frame), str(stopped.value))
    [message] = advice(survey)
    survey = pasted(survey, message)
    assert survey.schema == dfi.Schema(
        missing_codes={"age": [999], "pay": [-9, -7], "sex": ["REFUSAL"], "smokes": [9]},
        skip_codes={"sex": ["Not applicable"]},
        flags=dfi.Flags({"score": "score_"}),
    )
    assert advice(survey) == []


def test_a_clear_skip_is_imputed_with_a_warning_that_can_be_pasted(flavour):
    frame = people().assign(births=lambda d: (d.pay % 4).where((d.sex == "f") & (d.age >= 30)))
    with pytest.warns(dfi.ImputationWarning, match="never observed") as caught:
        completed = flavour(frame).mi.impute(m=1, seed=1)[0]
    assert not pd.isna(completed["births"].to_list()).any()
    survey = pasted(flavour(frame), str(caught[0].message))
    assert survey.schema.filters == {"births": "sex == 'f' and age >= 30"}
    assert advice(survey) == advice(flavour(frame), columns="score") == []


def test_follow_ups_are_not_hidden_behind_other_skips():
    frame = people().assign(smokes=lambda d: (d.pay % 2).where(d.age >= 30))
    adults = {f"q{i}": (frame.pay % 7).where(frame.age >= 30) for i in range(8)}
    frame = frame.assign(**adults, packs=(frame.pay % 5).where(frame.smokes == 1))
    [message] = advice(frame)
    assert message.count("age >= 30") == 1
    assert pasted(frame, message).schema.filters["packs"] == "smokes == 1"


def test_only_the_flags_of_the_filled_columns_are_listed():
    frame = people().assign(other=lambda d: d.score)
    flag = np.where(frame.score.isna(), "C", "D")
    [message] = advice(frame.assign(score_=flag, other_=flag), columns="score")
    assert "Flags({'score': 'score_'})" in message


def test_amounts_that_read_spss_made_categorical_are_pointed_out():
    frame = people().assign(age=lambda d: d.age.astype(float).astype("category"))
    [message] = advice(frame)
    assert "numeric=['age']" in message
    assert advice(frame.mi.declare(numeric=["age"])) == []
    assert advice(frame.assign(age=(people().age * 101.0).astype("category"))) == []


def test_clusters_given_as_ids_are_pointed_out(flavour):
    frame = flavour(people().assign(area=np.arange(600) // 20, person=np.arange(600), w=2.0))
    with pytest.warns(dfi.ImputationWarning, match="'area'.*psu="):
        frame.mi.declare(ids="area", weights="w").impute(m=1)
    with warnings.catch_warnings(action="error"):
        frame.mi.declare(ids=["area", "person"], weights="w").impute(m=1)
        frame.mi.declare(psu="area", weights="w").impute(m=1)


@pytest.mark.parametrize("n", [50, 400, 5000])
@pytest.mark.parametrize("slope", [0, 1, 3])
def test_clean_data_gets_no_advice(n, slope):
    for seed in range(10):
        rng = np.random.default_rng([n, slope, seed])
        x, group = rng.normal(size=n), rng.integers(4, size=n)
        answers = {
            "count": rng.poisson(2, n),
            "visits": rng.negative_binomial(1, 0.1, n),
            "change": np.round(rng.normal(4, 2, n)),
            "likert": rng.integers(-3, 4, n),
            "sign": rng.choice([-1, 1], n),
            "percent": rng.integers(0, 100, n),
            "pay": np.round(rng.lognormal(3, 1, n)),
        }
        frame = pd.DataFrame(answers).mask(
            rng.random((n, 7)) < expit(slope * x - 0.3 * group)[:, None]
        )
        assert advice(frame.assign(x=x, age=np.round(45 + 10 * x), group=group.astype(str))) == []


def test_suggested_filters_come_with_their_row_counts():
    frame = people().assign(births=lambda d: d.score.where(d.sex == "f"))
    men, answers = (frame.sex == "m").sum(), frame.births.count()
    counts = f"closes {men} rows; {answers} of the other {600 - men} answered"
    assert counts in advice(frame)[0]
    filters = frame.mi.suggest_filters()
    assert counts in repr(filters)
    assert eval(repr(filters)) == filters == {"births": "sex == 'f'"}


def test_a_measured_amount_steers_only_at_a_round_number():
    frame = people().assign(price=np.random.default_rng(1).uniform(0, 200, 600))
    assert advice(frame.assign(q=frame.age.where(frame.price <= 115.58))) == []
    [message] = advice(frame.assign(q=frame.age.where(frame.price < 100)))
    assert "'price < 100'" in message


def test_outer_space_is_not_worth_a_warning():
    assert advice(people().assign(sex=lambda d: d.sex.mask(d.age > 80, d.sex + " "))) == []


def test_too_few_donors_are_counted():
    frame = people().assign(rare=lambda d: d.pay[:3])
    [message] = advice(frame)
    assert "'rare' has 3 for 597 holes" in message
    assert advice(frame, exclude="rare") == advice(frame[:6]) == []
