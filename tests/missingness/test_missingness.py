"""`missingness` and `suggest_filters`."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit

import df_impute as dfi


def normal_frame(n, rng, slope=0.0):
    x = rng.normal(size=(n, 3)) + rng.normal(size=(n, 1))
    x[:, 1:][rng.random((n, 2)) < expit(slope * x[:, :1] - 1)] = np.nan
    return pd.DataFrame(x, columns=list("abc"))


def test_counts_and_patterns(flavour):
    frame = pd.DataFrame(
        {"job": ["y", "y", "y", "n", None, None], "pay": [5, None, None, None, None, 7]}
    )
    holes = flavour(frame).mi.declare(filters={"pay": "job == 'y'"}).missingness()
    counts, patterns = holes.to_frame(), holes.patterns
    assert type(counts) is type(flavour(frame))
    states = ("observed", "missing", "skipped", "undetermined")
    assert [counts[state][1] for state in states] == [2, 2, 1, 1]
    found = dict(zip(patterns["missing"], patterns["rows"], strict=True))
    assert found == {"": 2, "pay": 2, "job": 1, "job, pay": 1}
    assert "4 of 6 rows" in repr(holes)


def test_names_are_escaped_in_html():
    page = pd.DataFrame({"<b>": [1, None]}).mi.missingness()._repr_html_()
    assert "&lt;b&gt;" in page


def test_littles_statistic_matches_direct_maximum_likelihood():
    frame = normal_frame(200, np.random.default_rng(0), slope=0.5)
    groups = [rows.dropna(axis=1) for _, rows in frame.groupby([frame.b.isna(), frame.c.isna()])]
    groups = [(rows.to_numpy(), frame.columns.get_indexer(rows.columns)) for rows in groups]

    def blocks(theta):
        root = np.zeros((3, 3))
        root[np.tril_indices(3)] = theta[3:]
        return [(x - theta[seen], (root @ root.T)[np.ix_(seen, seen)]) for x, seen in groups]

    def deviance(theta):
        return sum(
            len(x) * np.linalg.slogdet(s)[1] + (x @ np.linalg.inv(s) * x).sum()
            for x, s in blocks(theta)
        )

    best = minimize(deviance, [0, 0, 0, 1, 0, 1, 0, 0, 1]).x
    expected = sum(len(x) * x.mean(0) @ np.linalg.solve(s, x.mean(0)) for x, s in blocks(best))
    test = frame.mi.missingness().mcar_test
    assert test.statistic == pytest.approx(expected, rel=1e-3)
    assert test.df == 3 + 2 + 2 + 1 - 3
    copied = frame.assign(twice=2 * frame.a).mi.missingness().mcar_test
    assert (copied.statistic, copied.df) == pytest.approx(test[:2], rel=1e-3)


def test_littles_test_holds_its_level_and_has_power():
    rng = np.random.default_rng(1)

    def rejects(slope):
        frame = normal_frame(300, rng, slope).assign(kind=rng.choice(list("xyz"), 300))
        return frame.mi.missingness().mcar_test.p_value < 0.05

    assert 0.02 <= np.mean([rejects(0) for _ in range(300)]) <= 0.09
    assert all(rejects(0.7) for _ in range(10))


def test_skips_are_no_evidence_against_mcar():
    frame = normal_frame(500, np.random.default_rng(2)).assign(d=lambda d: d.b.where(d.a > 0) ** 2)
    assert frame.mi.missingness().mcar_test.p_value < 1e-6
    declared = frame.mi.declare(filters={"d": "a > 0"}).missingness().mcar_test
    assert declared == frame.mi.missingness(list("abc")).mcar_test


def test_a_test_that_would_take_too_long_is_refused():
    rng = np.random.default_rng(3)
    holes = (
        pd.DataFrame(rng.normal(size=(3000, 150)))
        .mask(rng.random((3000, 150)) < 0.5)
        .mi.missingness()
    )
    assert "choose fewer columns" in repr(holes)
    with pytest.raises(dfi.DataError, match="columns="):
        _ = holes.mcar_test


def test_suggestions_are_the_filters_that_made_the_data(flavour):
    survey = dfi.datasets.life_course_survey(2000)
    frame = survey.data.filter(regex="^(age|sex|region|care_|club_)")
    expected = {name: text for name, text in survey.schema.filters.items() if name in frame}
    assert flavour(frame).mi.suggest_filters() == expected
    assert flavour(frame).mi.declare(filters=expected).suggest_filters() == {}


def test_suggestions_can_be_declared_whatever_steers_them(flavour):
    rng = np.random.default_rng(4)
    frame = pd.DataFrame(
        {
            "interview day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(rng.integers(0, 9, 900), "D"),
            "kind": rng.choice(["it's", "b", "c"], 900),
            "age": rng.integers(0, 80, 900),
        }
    )
    opens = {
        "late": frame["interview day"] >= "2020-01-05",
        "some": frame.kind != "c",
        "working": frame.age.between(18, 64),
    }
    frame = frame.assign(
        **{n: np.where(rows, rng.normal(size=900), np.nan) for n, rows in opens.items()}
    )
    filters = flavour(frame).mi.suggest_filters()
    assert filters.keys() == opens.keys()
    assert sum(flavour(frame).mi.declare(filters=filters).missingness().to_frame()["missing"]) == 0


def interviewed(n=2000):
    rng = np.random.default_rng(6)
    answers = {name: rng.choice(["no", "yes"], n) for name in ("works", "studies", "drives")}
    return pd.DataFrame({"age": rng.integers(10, 70, n), **answers, "y": rng.normal(size=n)}), rng


@pytest.mark.parametrize(
    "rule",
    [
        "works == 'yes' or studies == 'yes'",
        "age >= 30 and (works == 'yes' or drives == 'no')",
    ],
)
def test_either_of_two_answers_may_open_a_question(flavour, rule):
    frame, rng = interviewed()
    frame["y"] = frame.y.where(frame.eval(rule) & (rng.random(len(frame)) < 0.8))
    assert flavour(frame).mi.suggest_filters() == {"y": rule}


def test_a_second_chance_to_open_a_question():
    frame, _ = interviewed()
    frame["studies"] = frame.studies.where(frame.works == "no")
    frame["y"] = frame.y.where((frame.works == "yes") | (frame.studies == "yes"))
    expected = {"studies": "works == 'no'", "y": "works == 'yes' or studies == 'yes'"}
    assert frame.mi.suggest_filters() == expected


def test_two_causes_of_nonresponse_are_no_filter():
    frame, rng = interviewed(800)
    chance = np.where(frame.works == "no", 0.07, 1) * np.where(frame.drives == "no", 0.07, 1)
    for _ in range(20):
        assert frame.assign(y=frame.y.where(rng.random(800) < chance)).mi.suggest_filters() == {}


def test_schools_and_serial_numbers_steer_nothing():
    frame, rows = interviewed()[0], np.arange(2000)
    frame = frame.assign(y=frame.y.where(rows >= 400))
    assert frame.assign(serial=rows).mi.suggest_filters() == {}
    assert frame.assign(school=(rows // 50).astype(str)).mi.suggest_filters() == {}
    assert frame.assign(school=rows // 50).mi.declare(group="school").suggest_filters() == {}
    assert frame.assign(wave=rows // 400).mi.suggest_filters() == {"y": "wave >= 1"}


def test_the_printed_table_has_only_the_columns_with_holes():
    frame = interviewed()[0]
    lines = repr(frame.assign(y=frame.y.where(frame.index < 1500)).mi.missingness()).splitlines()
    assert [line.split() for line in lines[1:3]] == [
        ["column", "observed", "missing", "share_missing"],
        ["y", "1,500", "500", "25.0%"],
    ]
    assert lines[3] == "Complete: 'age', 'works', 'studies', 'drives'."
    assert repr(frame.mi.missingness()).startswith("0 of 2,000 rows")


def test_steep_nonresponse_is_no_filter():
    assert normal_frame(20_000, np.random.default_rng(5), slope=4).mi.suggest_filters() == {}


def test_littles_test_keeps_its_size_beside_sums_of_other_columns():
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(300, 4))
    frame = pd.DataFrame(np.column_stack([parts, parts @ rng.integers(1, 4, (4, 8))]))
    test = frame.mask(rng.random(frame.shape) < 0.1).mi.missingness().mcar_test
    assert test.df > 0
    assert 0.001 < test.p_value < 0.999
