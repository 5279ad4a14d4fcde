"""Random questionnaires, checked by a plain implementation of their rules."""

import re
import warnings

import pandera.errors
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from schema.plain_rules import names_in, violations

import df_impute as dfi
from df_impute.testing import frames, schemas

METHODS = ["auto", "cart", "pmm", "parametric", "joint_normal"]


def questions(schema):
    return sorted(name for name in schema._declarations.mentioned if re.fullmatch(r"q\d", name))


def impute(survey, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        imputed = survey.impute(m=2, seed=1, iterations=2, n_jobs=1, **options)
    assert not [w for w in caught if w.category is not dfi.ImputationWarning]
    assume(not any("no observed value" in str(w.message) for w in caught))
    return imputed


@settings(max_examples=60)
@given(st.data(), schemas(), st.sampled_from(METHODS))
def test_no_completed_frame_breaks_a_rule(data, schema, method):
    frame = data.draw(frames(schema))
    for completed in impute(frame.mi.declare(schema), method=method):
        assert violations(schema, frame, completed, questions(schema))[:1] == []


@settings(max_examples=30)
@given(st.data(), schemas())
def test_chosen_columns_are_filled_with_whatever_steers_them(data, schema):
    frame = data.draw(frames(schema))
    needed = [data.draw(st.sampled_from(questions(schema)))]
    for name in needed:
        texts = [schema.filters.get(name), schema.derived.get(name), *schema.narrow.get(name, ())]
        texts += list(reasons) if (reasons := schema.skip_values.get(name)) else []
        needed += {other for text in texts if text for other in names_in(text)} - set(needed)
    for completed in impute(frame.mi.declare(schema), columns=needed[:1]):
        assert violations(schema, frame, completed, sorted(needed))[:1] == []


@settings(max_examples=15)
@given(st.data(), schemas(), st.sampled_from(["pandas", "polars"]))
def test_pandera_accepts_valid_and_completed_frames(data, schema, library):
    frame = data.draw(frames(schema, library=library))
    schema.to_pandera(library).validate(frame)
    schema.to_pandera(library, completed=True).validate(impute(frame.mi.declare(schema))[0])


@settings(max_examples=15)
@given(st.data(), schemas(), st.sampled_from(["pandas", "polars"]))
def test_broken_frames_are_refused_or_blanked(data, schema, library):
    assume(schema.bounds or schema.filters)
    frame = data.draw(frames(schema, valid=False, library=library))
    with pytest.raises(dfi.DataError, match="breaks"):
        frame.mi.declare(schema)
    with pytest.raises(pandera.errors.SchemaError):
        schema.to_pandera(library).validate(frame)
    survey = frame.mi.declare(schema, invalid="blank")
    try:
        completed = impute(survey)[0]
    except dfi.DataError as error:
        # Spoiling may leave a hole that nothing can fill, such as a bracket above its bound.
        assume(not str(error).startswith("No value of"))
        raise
    assert violations(schema, None, completed, questions(schema))[:1] == []


@given(schemas())
def test_schemas_survive_json(schema):
    assert dfi.Schema.from_json(schema.to_json()) == schema
    assert dfi.Schema()._extended(schema) == schema


def test_the_plain_rules_do_catch_an_imputation_that_ignores_the_schema():
    survey = dfi.datasets.household_survey(300)
    with warnings.catch_warnings(action="ignore"):
        bare = survey.data.drop(columns="pay_band").mi.impute(m=1, seed=1)[0]
    names = ["employed", "pay", "height", "weight", "bmi"]
    found = " ".join(violations(survey.schema, survey.data, bare, names))
    for fault in ("pay is filled under a closed", "pay is outside its bracket", "bmi is not"):
        assert fault in found
