import numpy as np
import pandas as pd
import pytest

import df_impute as dfi


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(0)
    arm = np.repeat(["control", "drug"], 200)
    start = rng.normal(size=400)
    score = start + 0.6 * (arm == "drug") + rng.normal(size=400)
    score[np.arange(400) % 4 == 0] = np.nan
    frame = pd.DataFrame({"id": range(400), "arm": arm, "start": start, "score": score})
    return frame.mi.declare(ids="id").impute(5, by="arm", seed=1, n_jobs=1)


@pytest.mark.parametrize("where", ["arm == 'control'", "id < 200"])
def test_only_the_imputed_cells_that_pass_move(trial, where):
    moves = trial.shift("score", by=4, where=where)[2].score - trial[2].score
    np.testing.assert_allclose(moves, 4 * ((moves.index < 200) & (moves.index % 4 == 0)), atol=1e-9)


def test_a_condition_on_the_shifted_column_sees_the_values_before(trial):
    moves = trial.shift("score", by=9, where="score < 0")[0].score - trial[0].score
    assert ((moves > 1) == ((trial[0].score < 0) & (moves.index % 4 == 0))).all()


def test_one_arm_tips_where_its_effect_is_used_up(trial):
    def effect(imputed):
        return imputed.regress("score ~ arm + start")

    found = trial.tipping_point("score", effect, term="arm[T.drug]", where="arm == 'drug'")
    # A quarter of the arm is imputed, so the estimate moves by a quarter of the shift.
    assert found.value == pytest.approx(-4 * effect(trial).to_frame().conf_low[1], rel=0.1)
    assert "where arm == 'drug'" in repr(found)


def test_a_condition_that_moves_nothing_is_refused(trial):
    with pytest.raises(dfi.DataError, match="No imputed cell"):
        trial.shift("score", by=1, where="id > 1000")
    with pytest.raises(dfi.SchemaError, match="Did you mean 'drug'"):
        trial.shift("score", by=1, where="arm == 'drugs'")


@pytest.fixture(scope="module")
def visits():
    """Schooling and the arm are constant. The first ten patients never gave their schooling."""
    rng = np.random.default_rng(0)
    patient = np.arange(300) // 3
    frame = pd.DataFrame({"patient": patient, "visit": np.arange(300) % 3, "arm": patient % 2})
    frame["school"] = np.where(patient < 10, np.nan, rng.integers(8, 30, 100)[patient])
    frame["score"] = rng.normal(size=300)
    stayed = frame[(frame.visit < 2) | (patient % 5 > 0)]
    survey = stayed.mi.declare(panel=("patient", "visit"), derived={"double": "2 * score"})
    return survey.impute(2, missed_waves=True, seed=1, n_jobs=1)


def test_an_answer_from_another_wave_stays(visits):
    moves = visits.shift("school", by=-2)[0].school - visits[0].school
    assert moves[visits[0].patient < 10].mean() < -1
    assert not moves[visits[0].patient >= 10].any()
    with pytest.raises(dfi.DataError, match="another row of the same person"):
        visits.shift("arm", by=1)


def test_an_answer_from_another_wave_does_not_count_as_imputed(visits):
    counts = visits.summary(["school", "score"], by="arm").to_frame()["Imputed"]
    assert list(counts) == ["", "30 (10.0%)", "20 (6.7%)"]


def test_a_derived_column_points_to_its_parts(visits):
    with pytest.raises(dfi.DataError, match="follows when you shift 'score'"):
        visits.shift("double", by=1)


def test_one_dummy_of_a_set_is_not_moved_alone():
    rng = np.random.default_rng(0)
    frame = pd.get_dummies(rng.choice(["clerk", "farmer", "nurse"], 200), dtype=float)
    frame[:30] = np.nan
    imputed = frame.assign(age=rng.normal(size=200)).mi.impute(2, seed=1, n_jobs=1)
    with pytest.raises(dfi.DataError, match="'nurse' cannot be shifted alone"):
        imputed.shift("nurse", by=1)


def test_a_shifted_result_says_so(trial):
    assert "Shifted" not in repr(trial)
    assert "sensitivity analysis: the draws of 'score'" in repr(trial.shift("score", by=1))
