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
