import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import df_impute as dfi
from df_impute._estimation.descriptive.estimands import amount
from df_impute._tables.characteristics import Characteristic, ShownAs
from df_impute._tables.group_differences import equal_groups

DESIGN = {"weights": "w", "strata": "stratum", "psu": "psu"}
IN_R = json.loads((Path(__file__).parent / "table_one.json").read_text())


def cells(table):
    """Rows go by the column's name, or by "name/level"."""
    frame = table.to_frame()
    frame = frame.to_pandas() if isinstance(frame, pl.DataFrame) else frame
    names = frame.pop("variable").str.replace(
        r"( \(n = .*\))?, (mean|median|n) \(.*", "", regex=True
    )
    return frame.set_axis((names + "/" + frame.pop("level")).str.rstrip("/"))


def numbers(text):
    return [float(x.replace(",", "")) for x in re.findall(r"-?\d[\d,]*\d?\.?\d*", text)]


def test_figures_and_tests_agree_with_r(frames):
    survey = frames[0].mi.declare(**DESIGN)
    found = cells(survey.summary(["x", "y", "kind"], by="event", median="y", test=True, digits=9))
    for header, group in zip(["Overall", "event = 0", "event = 1"], IN_R["groups"], strict=True):
        assert numbers(found[header]["x"]) == pytest.approx([group["mean"], group["sd"]], abs=1e-8)
        assert numbers(found[header]["y"]) == pytest.approx(group["quartiles"])
        percents = [numbers(found[header][f"kind/{level}"])[1] for level in "abc"]
        assert percents == pytest.approx(100 * np.array(group["shares"]), abs=0.0501)
    assert float(found.p["kind"].lstrip("<")) == pytest.approx(IN_R["rao_scott_p"], abs=0.001)


@pytest.mark.parametrize(
    ("name", "shown_as", "weights", "key"),
    [
        ("x", ShownAs.MEAN, "w", "t"),
        ("untied", ShownAs.MEDIAN, "w", "rank_t"),
        ("count", ShownAs.MEDIAN, None, "tied_rank_t"),
    ],
)
def test_statistics_agree_with_r(frames, name, shown_as, weights, key):
    frame = frames[0].assign(untied=frames[0].y + frames[0].row / 1e6)
    estimator = frame.mi.declare(**DESIGN | {"weights": weights})._estimator(by="event")
    universe = estimator.universe([name])
    column = Characteristic(amount(universe, name), shown_as, None)
    assert equal_groups(estimator, universe, column).statistic == pytest.approx(IN_R[key] ** 2)


def test_pooled_figures_are_those_of_the_estimators(imputed):
    options = {"by": "smokes", "where": "age > 30"}
    found = cells(imputed.summary(["bmi", "pay"], median="pay", test=True, digits=8, **options))
    mean = imputed.mean("bmi", **options)
    expected = [each.to_frame().estimate[1] for each in (mean, imputed.std("bmi", **options))]
    assert numbers(found.yes["bmi"]) == pytest.approx(expected)
    assert float(found.p["bmi"]) == round(mean.test(equal=True).p_value, 3)
    quartiles = imputed.quantile("pay", [0.5, 0.25, 0.75], where="age > 30").to_frame().estimate
    assert numbers(found.Overall["pay"]) == pytest.approx(quartiles.tolist())


def test_standardised_differences_follow_their_definitions(plain, frames):
    def of_number(first, second):
        return (second.mean() - first.mean()) / np.sqrt((first.var() + second.var()) / 2)

    def of_levels(first, second):
        p, q = (
            each.value_counts(normalize=True).sort_index().to_numpy()[1:]
            for each in (first, second)
        )
        covariance = (np.diag(p + q) - np.outer(p, p) - np.outer(q, q)) / 2
        return np.sqrt((q - p) @ np.linalg.solve(covariance, q - p))

    def averaged(measure, name, by, a, b):
        return np.mean([measure(d[name][d[by] == a], d[name][d[by] == b]) for d in frames])

    found = cells(plain.summary(["y", "kind"], by="event")).SMD
    assert found["y"] == f"{averaged(of_number, 'y', 'event', 0, 1):.2f}"
    assert found["kind"] == f"{averaged(of_levels, 'kind', 'event', 0, 1):.2f}"
    largest = max(abs(averaged(of_number, "y", "kind", *pair)) for pair in ("ab", "ac", "bc"))
    assert cells(plain.summary("y", by="kind")).SMD["y"] == f"{largest:.2f}"


def test_a_share_of_two_levels_has_a_signed_difference():
    frame = pd.DataFrame({"ill": [1, 1, 1, 0, 1, 0, 0, 0], "arm": [*"aaaabbbb"]})
    found = cells(frame.mi.summary("ill", by="arm"))
    assert found.loc["ill"].tolist() == ["4 (50.0%)", "3 (75.0%)", "1 (25.0%)", "-1.15"]


def test_imputed_cells_are_counted_by_every_route(household, imputed, tmp_path):
    data = household.data
    pay = np.mean([(frame.pay.notna() & data.pay.isna()).sum() for frame in imputed])
    imputed.save(tmp_path / "saved.dfi")
    supplied = dfi.MultiplyImputed.from_frames(imputed, household.schema, original=data)
    for each in (imputed, dfi.load(tmp_path / "saved.dfi", library="polars"), supplied):
        counts = cells(each.summary(["age", "pay", "bmi"], by="smokes")).Imputed
        assert counts["age"] == "0"
        assert numbers(counts["pay"])[0] == round(pay)
        assert numbers(counts["bmi"])[0] == (data.height.isna() | data.weight.isna()).sum()
        assert numbers(counts["n"])[0] == data.smokes.isna().sum()
    piped = imputed.pipe(lambda frame: frame).summary("pay")
    assert "Imputed" not in cells(piped)
    assert "do not say which values were imputed" in repr(piped)


def test_overall_is_the_groups_together(imputed):
    found = cells(
        imputed.pipe(lambda d: d.assign(heavy=d.cigarettes > 10)).summary("age", by="heavy")
    )
    overall, *groups = (numbers(x)[0] for x in found.loc["n"][:3])
    assert overall == pytest.approx(sum(groups), abs=1)


def test_complete_cases_are_complete_in_all_the_columns(household):
    with pytest.raises(dfi.DataError, match="complete_cases"):
        household.summary(["age", "height"])
    kept = household.data.dropna(subset=["height", "health"])
    found = cells(household.complete_cases().summary(["age", "height"], by="health", digits=6))
    assert found.Overall["n"] == str(len(kept))
    assert numbers(found.Overall["age"])[0] == pytest.approx(np.average(kept.age, weights=kept.w))


def test_labelled_codes_are_levels_but_a_labelled_top_code_is_not(convert):
    frame = pd.DataFrame({"race": [1, 4, 4, 1], "age": [20, 30, 40, 80], "arm": [1, 1, 2, 2]})
    survey = convert(frame).mi.declare(
        labels={"race": {1: "White", 4: "Black"}, "age": {80: "80 and over"}, "arm": {1: "Drug"}},
        variable_labels={"race": "Race"},
    )
    table = survey.summary(["race", "age"], by="arm", smd=False)
    assert type(table.to_frame()) is type(survey.data)
    assert cells(table).index.tolist() == ["n", "Race", "Race/White", "Race/Black", "age"]
    assert cells(table).columns.tolist() == ["Overall", "Drug", "arm = 2"]
    assert cells(table).Drug["age"] == "25.0 (7.1)"


def test_a_column_that_one_group_was_not_asked_has_no_comparison(imputed):
    with pytest.warns(dfi.ImputationWarning, match="no test of 'pay'"):
        found = cells(imputed.summary(["pay", "age"], by="employed", test=True))
    assert found.loc["pay", ["no", "SMD", "p"]].tolist() == ["-", "-", "-"]
    assert found.p["age"] != "-"


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ([], {}, "at least one"),
        ("agee", {}, "Did you mean 'age'"),
        ("age", {"test": True}, "by="),
        ("age", {"median": "pay"}, "median= names 'pay'"),
        ("sex", {"median": "sex"}, "holds labels"),
        ("age", {"by": "w"}, "groups"),
        ("age", {"digits": -1}, "digits="),
    ],
)
def test_mistakes_name_their_remedy(imputed, columns, options, message):
    with pytest.raises(ValueError, match=message):
        imputed.summary(columns, **options)
