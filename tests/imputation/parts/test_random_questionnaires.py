"""Random questionnaires, checked by a plain implementation of their rules."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from schema.plain_rules import violations
from schema.test_properties import impute, questions

import df_impute as dfi
from df_impute.testing import frames, schemas

pytestmark = pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")


@settings(max_examples=20)
@given(st.data(), schemas())
def test_unchanged_answers_keep_every_draw(data, schema):
    frame = data.draw(frames(schema))
    survey = frame.mi.declare(schema)
    earlier = impute(survey)
    for old, new in zip(earlier, survey.impute(keep=earlier, seed=2, n_jobs=1), strict=True):
        assert_frame_equal(old, new)


@settings(max_examples=20)
@given(st.data(), schemas())
def test_kept_draws_break_no_rule_when_rows_change(data, schema):
    assume(not schema.panel and not schema.ids)
    frame = data.draw(frames(schema)).assign(key=lambda d: range(len(d)))
    earlier = impute(frame.mi.declare(schema, ids="key"))
    # Every third row takes the answers of the next, and so meets draws that were made for others.
    rows = np.arange(len(frame))
    rows[:-1:3] += 1
    changed = frame.take(rows).reset_index(drop=True).assign(key=frame.key)
    for completed in impute(changed.mi.declare(schema, ids="key"), keep=earlier):
        assert violations(schema, changed, completed, questions(schema))[:1] == []


@settings(max_examples=20)
@given(st.data(), schemas())
def test_an_imputer_breaks_no_rule_in_any_batch(data, schema):
    frame = data.draw(frames(schema))
    impute(frame.mi.declare(schema))
    imputer = dfi.Imputer(schema, seed=1).fit(frame)
    completed = imputer.transform(frame)
    assert violations(schema, frame, completed, questions(schema))[:1] == []
    if not (schema.group or schema.panel):
        alone = imputer.transform(frame[:1])
        assert_frame_equal(
            alone.astype(object).fillna(pd.NA), completed[:1].astype(object).fillna(pd.NA)
        )
