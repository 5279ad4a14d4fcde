"""Reading `Surv(time, event)`, and which value is the event."""

import numpy as np
import pytest

from df_impute._arrays.columns import Column, Kind
from df_impute._formulas.formula import Formula
from df_impute.errors import DataError, SchemaError


def read(values, levels=(), labels=None, left="Surv(t, d)", time=(3, 1, 2, np.nan), rows=None):
    asked = np.zeros(4, bool)
    kind = Kind.NOMINAL if levels else Kind.COUNT
    table = {
        "t": Column("t", Kind.CONTINUOUS, np.array(time, float), asked),
        "d": Column("d", kind, np.array(values, float), asked, levels, labels=labels or {}),
    }
    return Formula(f"{left} ~ x", allow_survival=True).survival.read(table, rows)


@pytest.mark.parametrize(
    ("given", "level"),
    [
        ({"values": [1, 0, np.nan, 1]}, 1),
        ({"values": [1, 0, np.nan, 1], "levels": (False, True)}, 1),
        ({"values": [0, 1, np.nan, 0], "levels": ("Dead", "not dead")}, "Dead"),
        ({"values": [1, 2, np.nan, 1], "labels": {1: "Yes", 2: "No"}}, 1),
        ({"values": [2, 7, np.nan, 2], "left": "Surv(event=d == 2, time=t)"}, 1),
    ],
)
def test_codings_that_leave_no_doubt(given, level):
    follow_up = read(**given)
    np.testing.assert_array_equal(follow_up.event, [1, 0, np.nan, 1])
    np.testing.assert_array_equal(follow_up.time, [3, 1, 2, np.nan])
    assert (follow_up.level, follow_up.doubt) == (level, None)


def test_one_and_two_follow_r_with_a_warning_even_in_rows_that_hold_only_ones():
    follow_up = read([1, 1, 2, 2], rows=np.array([0, 1]))
    assert follow_up.event.tolist() == [0, 0]
    assert "Surv(t, d == 2)" in follow_up.doubt


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"values": [0, 1, 2, 1]}, "Cannot tell which"),
        ({"values": [0, 1, 0, 1], "levels": ("a", "b")}, "Cannot tell which"),
        ({"values": [0, 1, 0, 1], "labels": {0: "dead", 1: "alive"}}, "d == 0"),
        ({"values": [0, 1, 0, 1], "time": [1, -9, 2, 3]}, "negative in rows 1"),
        ({"values": [0, 1, 0, 1], "levels": ("no", "yes"), "left": "Surv(d, t)"}, "comes first"),
    ],
)
def test_what_cannot_be_read_is_refused(given, message):
    with pytest.raises(DataError, match=message):
        read(**given)


def test_strata_are_no_terms():
    formula = Formula("Surv(t / 12, d) ~ x + strata(a, `b c`)", allow_survival=True)
    assert list(formula.factors) == ["x"]
    assert formula.names == ["t", "d", "x", "a", "b c"]


@pytest.mark.parametrize(
    "text", ["Surv(a, t, d) ~ x", "Surv(t, 1) ~ x", "Surv(t, d) ~ x:strata(z)", "y ~ strata(z)"]
)
def test_malformed_survival_formulas(text):
    with pytest.raises(SchemaError):
        Formula(text, allow_survival=True)
