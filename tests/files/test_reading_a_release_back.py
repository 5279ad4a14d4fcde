"""A written release, opened again: it is analysed, and kept, as the result that it came from."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import df_impute as dfi

OPTIONS = {"n_jobs": 1, "iterations": 2}
NUMBER = {".dta": "mi_m", ".sav": "Imputation_"}
pytestmark = pytest.mark.filterwarnings("error::df_impute.ImputationWarning")


@pytest.fixture(params=NUMBER)
def path(request, tmp_path):
    return tmp_path / f"release{request.param}"


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    answers = pd.DataFrame(
        {
            "smokes": rng.choice(["yes", "no"], 200),
            "cars": rng.choice(["0", "1", "2+"], 200),  # written as 1, 2 and 3
            "zone": rng.choice(["0", "1", "2"], 200),
            "owns": pd.array(rng.random(200) < 0.5, dtype="boolean"),
            "height": rng.normal(170, 9, 200).round(1),
        }
    )
    answers = answers.mask(rng.random(answers.shape) < 0.15)
    return answers.assign(id=range(200), w=rng.uniform(1, 3, 200))


def read_back(imputed, path, library="pandas", **declarations):
    imputed.write(path)
    long = dfi.read(path, library=library)
    return dfi.MultiplyImputed.from_long(
        long.data, long.schema, imputation=NUMBER[path.suffix], key="mi_id", **declarations
    )


def test_its_words_booleans_and_numbered_levels_are_kept(people, path):
    survey = people.mi.declare(ids="id")
    first = survey.impute(2, seed=1, **OPTIONS)
    second = survey.impute(keep=read_back(first, path), seed=2, **OPTIONS)
    for ours, theirs in zip(first, second, strict=True):
        assert_frame_equal(ours, theirs)


def test_its_skip_values_are_no_corrections(people, path):
    frame = people.drop(columns="id").assign(
        packs=(people.w * 3).round().where(people.smokes == "yes")
    )
    survey = frame.mi.declare(filters={"packs": "smokes == 'yes'"}, skip_values={"packs": 0})
    first = survey.impute(2, seed=1, **OPTIONS)
    second = survey.impute(keep=read_back(first, path), seed=2, **OPTIONS)
    assert_frame_equal(first[1], second[1])


def test_a_recoded_column_does_not_lose_its_draws_unnoticed(people):
    first = people.mi.declare(ids="id").impute(2, seed=1, **OPTIONS)
    recoded = people.assign(smokes=people.smokes.map({"yes": "ja", "no": "nein"}))
    with pytest.warns(dfi.ImputationWarning, match="other answers in 'smokes'"):
        recoded.mi.declare(ids="id").impute(keep=first, seed=2, **OPTIONS)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_an_original_without_weights_serves_for_tables_and_checks(people, path, library):
    survey = people.mi.declare(ids="id", weights="w").calibrate({"smokes": {"yes": 90, "no": 310}})
    first = survey.impute(2, seed=1, **OPTIONS)
    again = read_back(first, path, library, weights="w")
    ours, theirs = (each.summary("height").to_frame() for each in (first, again))
    for heading in ("Overall", "Imputed"):
        assert list(ours[heading]) == list(theirs[heading])
    assert "height" in str(again.diagnostics())


def test_the_stack_is_not_taken_for_one_sample(people, path):
    people.mi.declare(ids="id").impute(2, seed=1, **OPTIONS).write(path)
    long = dfi.read(path)
    with pytest.warns(dfi.ImputationWarning, match="stacks 3 copies of 200 rows"):
        long.mean("w")
    with pytest.warns(dfi.ImputationWarning, match="from_long"):
        long.impute(1, columns="height", predictors=["w"], **OPTIONS)
    long.mean("w", by=NUMBER[path.suffix])
    long.mean("w", where=f"{NUMBER[path.suffix]} == 0")
