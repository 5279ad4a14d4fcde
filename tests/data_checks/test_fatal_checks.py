"""Codes and blank lines stop every route to a number, and clean data never does."""

import re
import warnings

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

N = 400
RNG = np.random.default_rng(0)
Z = RNG.normal(size=N)
Y = np.where(RNG.random(N) < 0.2, np.nan, Z + RNG.normal(size=N))
BMI = (25 + 3 * Z).round(1)
ROWS = np.arange(N)


def coded(answers, code, rows=30):
    return pd.DataFrame({"x": np.where(rows > ROWS, code, answers), "y": Y})


def as_is(frame, **declarations):
    return dfi.MultiplyImputed.from_frames([frame, frame], **declarations)


@pytest.mark.parametrize(
    ("answers", "code", "rows"),
    [
        *((BMI, code, 30) for code in (-9, -1, 88.8, 99.9, 999, 999.9, -999.9, 9999.99)),
        (BMI, 999, 1),
        (Z, -9, 30),
        (18 + ROWS % 72, 99, 6),
        (18 + ROWS % 72, -9, 1),
        (1 + ROWS % 5, 8, 10),
        (1 + ROWS % 5, -1, 10),
        (ROWS % 4, 9, 200),
        (ROWS % 7 - 3, -9, 10),
        (ROWS % 50 * 100, -2, 10),
    ],
)
def test_a_code_stops_with_both_remedies(answers, code, rows):
    frame = coded(answers, code, rows)
    with pytest.raises(dfi.DataError, match=f"'x' holds {code} in {rows} of") as stopped:
        frame.mi.impute(m=1)
    message = str(stopped.value)
    mended = eval("frame" + re.search(r"\.mi\.declare\(.*\n\)", message, re.S)[0])
    assert mended.schema == dfi.Schema(missing_codes={"x": [code]})
    real = eval(f"frame.mi.declare({re.search(r'bounds={.*}', message)[0]})")
    assert real.impute(m=1)[0].x.equals(frame.x)


@pytest.mark.parametrize(
    "answers",
    [
        ROWS % 100,
        ROWS % 19 - 9,
        np.minimum(60 + ROWS % 70, 99),
        ROWS % 3 - 1,
        np.resize([4, 6, 8], N),
        np.resize([0, 99], N),
        np.resize([199, 299, 499, 699, 999], N),
        np.append(BMI[1:], 1234),
        np.append(ROWS[12:] % 60, [65, 70, 72, 75, 76, 78, 80, 99, 99, 99, 99, 99]),
    ],
    ids=["percent", "scale", "top code", "sign", "cylinders", "fee", "prices", "outlier", "hours"],
)
def test_real_numbers_pass(answers):
    with warnings.catch_warnings(action="error"):
        mean = as_is(pd.DataFrame({"x": answers})).mean("x")
    assert mean.to_frame().estimate[0] == pytest.approx(answers.mean())


ROUTES = {
    "impute": lambda d: d.mi.impute(m=2, columns="y"),
    "exclude": lambda d: d.mi.impute(m=2, exclude="x").mean("x"),
    "from_frames": as_is,
    "target": lambda d: d.mi.adjusted_mean("x"),
    "predictor": lambda d: d.mi.adjusted_mean("y"),
    "other bound": lambda d: d.mi.declare(bounds={"x": (0, None)}).impute(m=2),
    "scale": lambda d: d.mi.declare(ordinal="x").impute(m=2),
}


@pytest.mark.parametrize("route", ROUTES)
def test_every_route_is_guarded(flavour, route):
    with pytest.raises(dfi.DataError, match="'x' holds 99 in"):
        ROUTES[route](flavour(coded(1 + ROWS % 5, 99)))


def test_a_code_is_found_in_float32_and_beside_marks_and_typing_errors():
    single = coded(BMI, 999.9).astype("float32")
    marked = single.assign(x=single.x.astype(str).mask(ROWS == 50, "."))
    mistyped = single.assign(x=single.x.mask(ROWS == 50, 2510))
    for frame in (single, marked, mistyped):
        with pytest.raises(dfi.DataError, match=r"'x': \[999.9\]"):
            frame.mi.impute(m=1)


def test_a_code_that_pipe_brings_in_is_pointed_out():
    piped = as_is(coded(BMI, 25)).pipe(lambda d: d.assign(x=d.x.mask(ROWS < 9, -9)))
    with pytest.warns(dfi.ImputationWarning, match="'x' holds -9"):
        piped.mean("x")


def test_a_skip_value_is_no_code():
    frame = coded(BMI, -9).assign(adult=ROWS >= 30)
    survey = frame.mi.declare(filters={"x": "adult"}, skip_values={"x": -9})
    assert (survey.impute(m=1)[0].x[:30] == -9).all()


@pytest.mark.parametrize(
    ("answers", "code"), [(ROWS % 90, -1), (ROWS % 11, -1), (1 + ROWS % 7, 9), (ROWS * 80, 9999)]
)
def test_a_code_that_touches_the_answers_is_pointed_out(answers, code):
    with pytest.warns(dfi.ImputationWarning, match=rf"'x': \[{code}\]"):
        coded(answers, code).mi.impute(m=1)


def answers(share):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(N, 3)), columns=list("abc"))
    return frame.mask(rng.random((N, 3)) < share)


@pytest.mark.parametrize(
    ("share", "blank"),
    [(0.05, ROWS >= 390), (0.05, ROWS // 20 == 5), (0, ROWS % 50 == 7), (0, ROWS == N - 1)],
    ids=["below", "between", "scattered", "last"],
)
def test_blank_lines_are_refused_unless_they_have_an_id(flavour, share, blank):
    frame = answers(share).mask(np.tile(blank[:, None], 3))
    with pytest.raises(dfi.DataError, match="hold no answer at all"):
        flavour(frame).mi.impute(m=1)
    lines = flavour(frame.assign(key=np.where(blank, np.nan, ROWS))).mi.declare(ids="key")
    with pytest.raises(dfi.DataError, match="hold no answer at all"):
        lines.impute(m=1)
    people = flavour(frame.assign(key=ROWS)).mi.declare(ids="key")
    assert not np.isnan(people.impute(m=1)[0]["a"].to_numpy()).any()


def test_one_blank_line_is_refused_where_everybody_else_has_a_sex():
    frame = answers(0.05).assign(sex=ROWS % 2).mask(np.tile(ROWS[:, None] == 7, 4))
    with pytest.raises(dfi.DataError, match="Rows 7 hold no answer at all"):
        frame.mi.impute(m=1)


def test_rows_that_are_empty_by_chance_or_by_refusal_are_people():
    with warnings.catch_warnings(action="error"):
        answers(0.4).mi.impute(m=1, seed=1, iterations=1)
        refusals = answers(0).mask(np.tile(ROWS[:, None] >= 390, 3), -9)
        refusals.mi.declare(missing_codes=[-9]).impute(m=1, seed=1, iterations=1)
