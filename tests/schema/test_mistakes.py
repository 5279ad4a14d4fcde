"""The mistakes of people who come from R, Stata or SPSS get the remedy, and no silent result."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

ROWS = np.arange(60)
FRAME = pd.DataFrame(
    {
        "age": 20 + ROWS,
        "job": np.where(ROWS % 3, "yes", "no"),
        "health": np.array(["poor", "poor", "Vgood", "Vgood", "exc"])[ROWS // 12],
        "pay": np.where(ROWS % 3 == 1, 900.0 + ROWS**2, np.nan),
        "pay_": np.array(["A", "D", "C"])[ROWS % 3],
        "double": 2.0 * (20 + ROWS) + 0.25,
    }
)


@pytest.mark.parametrize(
    ("declared", "remedy"),
    [
        ({"cluster": "age"}, "Did you mean 'psu'"),
        ({"weights": FRAME.age}, "the name of a column, and got a Series"),
        ({"filters": {"pay": FRAME.job == "yes"}}, "as text.*got a Series"),
        ({"filters": {"pay": "job == yes"}}, "put it in quotes"),
        ({"filters": {"pay": "job %in% c('yes')"}}, r"region in \[1, 2\]"),
        ({"derived": {"square": "age^2"}}, r"\*\*, not \^"),
        ({"derived": {"double": "2 * age"}}, "only by rounding, drop 'double'"),
        ({"ordinal": {"health": ["poor", "very good", "excellent"]}}, "'Vgood'\n.*'exc'"),
        ({"flags": dfi.Flags({"pay_": "pay"})}, "'pay' holds numbers, so it cannot flag 'pay_'"),
    ],
)
def test_declarations(declared, remedy):
    with pytest.raises((dfi.SchemaError, dfi.DataError), match=remedy):
        FRAME.mi.declare(**declared)


@pytest.mark.parametrize(
    ("formula", "remedy"),
    [
        ("double ~ age + age^2", r"I\(age \*\* 2\)"),
        ("double ~ np.log(age)**2", r"I\(np.log\(age\) \*\* 2\)"),
        ("double ~ I(age^2)", r"\*\*, not \^"),
        ("double ~ factor(age)", "Did you mean 'C'"),
        ("double ~ age + (1 | job)", "psu="),
    ],
)
def test_formulas(formula, remedy):
    with pytest.raises(dfi.SchemaError, match=remedy):
        dfi.MultiplyImputed.from_frames([FRAME, FRAME]).regress(formula)


def test_powers_of_sums_and_plain_functions_still_work():
    frame = FRAME.assign(y=np.sin(ROWS))
    model = dfi.MultiplyImputed.from_frames([frame, frame]).regress("y ~ (abs(age) + job)**2")
    assert len(model.labels) == 4


def test_methods_and_families_by_their_names_elsewhere():
    with pytest.raises(ValueError, match="Did you mean 'logistic'"):
        FRAME.mi.impute(method="logreg")
    with pytest.raises(ValueError, match="Did you mean 'logit'"):
        dfi.MultiplyImputed.from_frames([FRAME, FRAME]).regress("job ~ age", family="binomial")


def test_estimating_before_imputing():
    with pytest.raises(AttributeError, match="Impute first"):
        FRAME.mi.declare().pool(len)


def test_a_later_declaration_changes_a_kind_and_adds_flags():
    first = dfi.Schema(nominal=["a", "b"], numeric=["c"], flags=dfi.Flags({"a": "a_"}))
    later = first._extended(ordinal=["a", "c"], flags=dfi.Flags({"b": "b_"}))
    flags = dfi.Flags({"a": "a_", "b": "b_"})
    assert later == dfi.Schema(nominal=["b"], ordinal=["a", "c"], flags=flags)
