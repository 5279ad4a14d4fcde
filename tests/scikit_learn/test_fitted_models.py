import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import df_impute as dfi
from df_impute._numerics.linear.ridge import Ridge


def related(n, seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    odds = np.column_stack((0 * x, 1.5 * x, 1.5 * z))
    y = x + 0.5 * x * z + rng.normal(size=n)
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "y": y,
            "copy": y + rng.normal(0, 0.1, n),
            "amount": np.exp(0.5 * x + rng.normal(0, 0.7, n)) * (z + rng.normal(size=n) > 0),
            "kind": np.array(list("abc"))[(odds + rng.gumbel(size=(n, 3))).argmax(axis=1)],
        }
    )


@pytest.fixture(scope="module")
def imputer():
    return dfi.Imputer(seed=1).fit(related(4000, 0))


@pytest.fixture(scope="module")
def truth():
    return related(4000, 1)


def test_near_copies_that_are_missing_together_keep_their_slopes_and_spread(imputer, truth):
    filled = imputer.transform(truth.assign(y=np.nan, copy=np.nan))
    terms = np.column_stack((truth.x, truth.x * truth.z))
    slopes, squares = np.linalg.lstsq(terms, filled.y)[:2]
    assert slopes[0] == pytest.approx(1, abs=0.08)
    assert filled.y.std() == pytest.approx(1.5, abs=0.08)
    assert (filled["copy"] - filled.y).std() == pytest.approx(0.1, abs=0.02)
    assert slopes[1] == pytest.approx(0.5, abs=0.08)
    assert squares[0] / len(truth) == pytest.approx(1, abs=0.15)


def test_an_amount_keeps_its_zeros_and_its_distribution(imputer, truth):
    amount = imputer.transform(truth.assign(amount=np.nan)).amount
    assert stats.ks_2samp(amount, truth.amount).statistic < 0.04
    for side in (truth.z > 1, truth.z < -1):
        assert (amount[side] == 0).mean() == pytest.approx(
            (truth.amount[side] == 0).mean(), abs=0.05
        )
    logs = np.log(amount[amount > 0])
    assert np.polyfit(truth.x[amount > 0], logs, 1)[0] == pytest.approx(0.5, abs=0.08)


def test_labels_keep_their_relations_in_every_direction(imputer, truth):
    filled = imputer.transform(truth.assign(kind=truth.kind.mask(truth.x > -9)))
    means = [frame.groupby("kind")[["x", "z"]].mean() for frame in (filled, truth)]
    np.testing.assert_allclose(*means, atol=0.09)
    np.testing.assert_allclose(
        *(x.kind.value_counts(normalize=True).sort_index() for x in (filled, truth)), atol=0.03
    )


def test_equal_rows_get_the_shares_of_their_donors():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=2000)
    train = pd.DataFrame({"x": x, "y": 1.0 * (rng.random(2000) < 0.2 + 0.5 * x)})
    filled = dfi.Imputer(seed=1).fit(train).transform(train.assign(y=np.nan))
    np.testing.assert_allclose(filled.groupby("x").y.mean(), train.groupby("x").y.mean(), atol=0.04)


@pytest.mark.parametrize("method", ["auto", "pmm", "cart"])
def test_a_row_gets_the_same_draws_in_any_batch(method, household):
    imputer = dfi.Imputer(household.schema, method=method, seed=1).fit(household.data[:450])
    new = household.data[450:]
    together = imputer.transform(new)
    household.schema.to_pandera("pandas", completed=True).validate(together)
    assert_frame_equal(imputer.transform(new[::-2]), together[::-2])
    alone = pd.concat(imputer.transform(new[i : i + 1]) for i in range(30))
    assert_frame_equal(alone, together[:30])
    # An unseen level sends the whole batch another way.
    stranger = pd.concat([new[:1].assign(person=-1, region="abroad"), new])
    assert_frame_equal(imputer.transform(stranger)[1:], together)


def test_a_loaded_imputer_fits_nothing_again(imputer, truth, monkeypatch):
    new = truth[:20].mask(np.eye(20, 6, dtype=bool) | np.eye(20, 6, 1, dtype=bool))
    expected = imputer.transform(new)
    loaded = pickle.loads(pickle.dumps(imputer))
    monkeypatch.setattr(Ridge, "__init__", None)
    assert_frame_equal(loaded.transform(new), expected)


def test_parts_add_up_to_an_observed_total():
    rng = np.random.default_rng(0)
    parts = pd.DataFrame(rng.integers(0, 300, (400, 3)), columns=list("abc"), dtype=float)
    frame = parts.assign(total=parts.sum(axis=1))
    schema = dfi.Schema(derived={"total": "a + b + c"}, bounds=dict.fromkeys("abc", (0, 300)))
    imputer = dfi.Imputer(schema, seed=1).fit(frame[:380])
    new = frame[380:].assign(a=np.nan, b=frame.b[380:].mask(frame.index[380:] % 2 == 0))
    new.loc[380] = [np.nan, np.nan, 5, 604]  # which only a search can meet
    filled = imputer.transform(new)
    assert (filled.a + filled.b + filled.c == new.total).all()
    assert filled[["a", "b"]].stack().between(0, 300).all()
    assert_frame_equal(imputer.transform(new[:3]), filled[:3])


def test_a_blank_follow_up_counts_as_it_did_in_training():
    rng = np.random.default_rng(0)
    works = rng.random(4000) < 0.6
    frame = pd.DataFrame({"age": rng.normal(size=4000), "works": np.where(works, "yes", "no")})
    frame["pay"] = np.where(works, rng.normal(size=4000), np.nan)
    frame["works"] = frame.works.mask(rng.random(4000) < 0.5)
    imputer = dfi.Imputer(dfi.Schema(filters={"pay": "works == 'yes'"}), seed=1).fit(frame[:2000])
    assert (imputer.transform(frame[2000:]).works == "yes").mean() == pytest.approx(0.6, abs=0.035)


def test_a_known_cluster_gets_its_effect_and_predictors_are_obeyed():
    rng = np.random.default_rng(0)
    area = np.arange(1200) % 40
    x = rng.normal(size=1200)
    frame = pd.DataFrame({"area": area, "x": x, "y": 3 * rng.normal(size=40)[area] + x})
    new = frame[::-1].assign(y=np.nan)
    filled = dfi.Imputer(dfi.Schema(psu="area"), seed=1).fit(frame).transform(new)
    assert (filled.y - frame.y).std() < 0.5
    blind = dfi.Imputer(predictors={"y": ["area"]}, seed=1).fit(frame).transform(new)
    assert abs(blind.y.corr(frame.x)) < 0.1
    assert dfi.Imputer(columns="x", seed=1).fit(frame).transform(new).y.isna().all()


def test_a_heap_is_not_smeared():
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    hours = np.where(rng.random(3000) < 0.3, 40, 38 + 4 * x + rng.normal(0, 5, 3000))
    frame = pd.DataFrame({"x": x, "hours": hours})
    filled = dfi.Imputer(seed=1).fit(frame[:1500]).transform(frame[1500:].assign(hours=np.nan))
    assert (filled.hours == 40).mean() == pytest.approx(0.3, abs=0.04)
