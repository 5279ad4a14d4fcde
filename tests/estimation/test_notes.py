"""What a result says below its table about the rows that it describes."""

import numpy as np
import pandas as pd
import polars as pl

import df_impute as dfi

FRAME = pd.DataFrame(
    {
        "sex": [1, 2] * 10,
        "works": [1, 1, 1, 0] * 5,
        "pay": [3, 5, np.nan, np.nan, *[4, 6, 7, np.nan] * 4],
        "age": np.arange(20, 40),
    }
)
ASKED = {"filters": {"pay": "works == 1"}}


def impute(survey):
    return survey.impute(m=2, seed=1)


def test_a_filter_is_tied_to_the_estimates_that_it_limits():
    imputed = impute(FRAME.mi.declare(**ASKED))
    assert imputed.mean("pay").notes[0] == "Universe: those asked pay (works == 1)."
    assert imputed.regress("age ~ pay").notes[0] == "Universe: those asked pay (works == 1)."
    both = imputed.mean(["age", "pay"]).notes[0]
    assert both == "Universe: all rows; for pay, those asked (works == 1)."


def test_a_result_says_when_it_is_unweighted():
    assert "Unweighted" in repr(impute(FRAME.mi).mean("pay"))
    assert "Unweighted" not in repr(impute(FRAME.mi.declare(weights="age")).mean("pay"))


def test_rows_dropped_by_pipe_are_counted_also_after_loading(tmp_path):
    imputed = impute(FRAME.mi.declare().pipe(lambda d: d[5:]))
    imputed.save(tmp_path / "older.dfi")
    for each in (imputed, dfi.load(tmp_path / "older.dfi")):
        assert each.mean("pay").notes[0] == "Universe: the 15 of 20 rows that pipe kept."
    frames = [FRAME.assign(pay=np.arange(20) + shift) for shift in (0, 2)]
    varying = dfi.MultiplyImputed.from_frames(frames).pipe(lambda d: d[d.pay >= 10])
    assert "the 10 to 12 of 20 rows" in varying.mean("pay").notes[0]


def test_skip_values_are_mentioned_only_where_they_count():
    imputed = impute(FRAME.mi.declare(skip_values={"pay": 0}, **ASKED))
    assert "Rows that skipped 'pay'" in repr(imputed.mean("pay"))
    assert "Rows that skipped" not in repr(imputed.mean("pay", where="works == 1"))


def test_codes_come_with_their_value_labels():
    labels = {"sex": {1: "Male", 2: "Female", 9: "Refused"}}
    imputed = impute(FRAME.mi.declare(labels=labels, nominal=["sex"]))
    assert "sex: 1 Male, 2 Female." in imputed.mean("pay", by="sex").notes
    assert "sex: 1 Male, 2 Female." in imputed.regress("pay ~ sex").notes
    assert "Male" not in repr(imputed.mean("pay", where="sex == 2"))


def test_a_polars_categorical_keeps_the_order_of_first_appearance():
    """Saved files and programs rely on it, for `ordinal=` and for a logit's event."""
    frame = pl.DataFrame({"g": ["poor", "fair", "good"] * 4, "y": range(12)})
    frame = frame.with_columns(pl.col("g").cast(pl.Categorical))
    result = dfi.MultiplyImputed.from_frames([frame, frame]).regress("y ~ g")
    assert result.labels == ["Intercept", "g[T.fair]", "g[T.good]"]


def test_the_summary_names_a_column_that_was_taken_for_an_id():
    frame = pd.concat([FRAME] * 3).assign(serial=[f"p{i}x" for i in range(60)])
    assert "as ids, free text or objects: 'serial'" in repr(impute(frame.mi))
