"""Each declaration, on a questionnaire of the kind that users have."""

import numpy as np
import pandas as pd
import pandera.errors
import pytest
from pandera.config import config_context
from schema.plain_rules import violations

import df_impute as dfi

N = 300
ROWS = np.arange(N)
JOBS = {"second": "employed == 'yes'", "pay": "second == 'yes'"}


def completed(frame, m=3, method="auto", **declared):
    imputed = frame.mi.declare(**declared).impute(
        m=m, seed=1, method=method, iterations=3, n_jobs=1
    )
    return [plain(each) for each in imputed]


def plain(frame):
    columns = {
        name: [np.nan if pd.isna(x) else x for x in frame[name].to_list()] for name in frame.columns
    }
    return pd.DataFrame(columns)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def jobs(rng):
    employed, second = rng.random(N) < 0.7, rng.random(N) < 0.5
    frame = pd.DataFrame(
        {
            "age": rng.integers(18, 70, N),
            "employed": np.where(employed, "yes", "no"),
            "second": pd.Series(np.where(second, "yes", "no")).where(employed),
            "pay": np.where(employed & second, rng.integers(100, 900, N), np.nan),
        }
    )
    frame.loc[ROWS < 60, ["employed", "second", "pay"]] = np.nan
    return frame


@pytest.fixture
def incomes(rng):
    age = rng.integers(18, 70, N)
    return pd.DataFrame({"age": age, "pay": np.round(np.exp(7 + age / 80 + rng.normal(0, 0.3, N)))})


def test_follow_ups_exist_exactly_where_each_frame_opens_them(jobs, flavour):
    frames = completed(flavour(jobs), filters=JOBS)
    for frame in frames:
        assert violations(dfi.Schema(filters=JOBS), jobs, frame, list(jobs)) == []
        assert 0 < frame.pay[:60].notna().sum() < 60
    assert not frames[0].pay.isna().equals(frames[1].pay.isna())


def test_an_answered_follow_up_opens_its_missing_filters(jobs, flavour):
    jobs.loc[:19, "pay"] = 500
    for frame in completed(flavour(jobs), filters=JOBS):
        assert (frame.loc[:19, ["employed", "second"]] == "yes").all(axis=None)


def test_a_skipped_predictor_predicts(rng, flavour):
    partner = rng.random(N) < 0.5
    age = np.where(partner, rng.integers(20, 70, N), np.nan)
    truth = np.where(partner, 50 * age, 500) + rng.normal(0, 30, N)
    frame = pd.DataFrame(
        {"partner": partner, "age": age, "pay": np.where(ROWS < 80, np.nan, truth)}
    )
    for each in completed(flavour(frame), filters={"age": "partner"}):
        assert np.corrcoef(each.pay[:80], truth[:80])[0, 1] > 0.95
        assert each.age.isna().sum() == (~partner).sum()


def test_all_failures_come_in_one_report_or_are_blanked(jobs, flavour):
    closed = np.flatnonzero(jobs.employed == "no")[:7]
    jobs.loc[closed, "pay"], jobs.loc[:1, "age"] = 300, 999
    declared = {"filters": JOBS, "bounds": {"age": (0, 120)}}
    with pytest.raises(dfi.DataError) as error, config_context(validation_enabled=False):
        flavour(jobs).mi.declare(**declared)
    for part in ("closed: 7 rows", f"row {closed[0]}: pay=300", "120: 2 rows", 'invalid="blank"'):
        assert part in str(error.value)
    for frame in completed(flavour(jobs), invalid="blank", **declared):
        assert frame.pay[closed].isna().all()
        assert frame.age.max() < 70


def test_blanking_an_input_blanks_what_was_computed_from_it(incomes, flavour):
    incomes.loc[0, "pay"] = 10**7
    incomes["yearly"] = (12 * incomes.pay).mask(ROWS == 1, 5)
    declared = {"bounds": {"pay": (0, 10**5)}, "derived": {"yearly": "12 * pay"}}
    for frame in completed(flavour(incomes), invalid="blank", **declared):
        assert frame.pay[0] < 10**5
        assert (frame.yearly == 12 * frame.pay).all()


@pytest.mark.parametrize(
    ("filters", "message"),
    [
        ({"pay": "second == 'yes'", "second": "pay > 0"}, "cycle"),
        ({"pay": "employd == 'yes'"}, "Did you mean 'employed'"),
        ({"pai": "employed == 'yes'"}, "Did you mean 'pay'"),
        ({"pay": "employed == 'yse'"}, "Did you mean 'yes'"),
        ({"pay": "(age > 1) & (age < 9)"}, "instead of &"),
        ({"pay": "employed > 'no'"}, "ordinal="),
        ({"pay": "age"}, "not true or false"),
    ],
)
def test_wrong_filters_are_explained(jobs, flavour, filters, message):
    with pytest.raises(dfi.SchemaError, match=message):
        flavour(jobs).mi.declare(filters=filters)


@pytest.mark.parametrize("method", ["auto", "cart", "pmm", "linear"])
def test_brackets_without_donors_are_drawn_inside_and_not_at_their_edges(incomes, flavour, method):
    bands = {"gap": (1800, 2200), "top": (4000, None)}
    band = np.select([incomes.pay.between(1800, 2199), ROWS < 30], ["gap", "top"], None)
    frame = incomes.assign(band=band, pay=incomes.pay.where(pd.isna(band) & (incomes.pay < 4000)))
    survey = flavour(frame).mi.declare(brackets={"pay": dfi.Brackets("band", bands)})
    imputed = survey.impute(m=2, seed=1, method=method, n_jobs=1)
    pay = pd.concat(plain(each).pay for each in imputed)
    gap, top = (pay[np.tile(band == name, 2)] for name in bands)
    assert gap.between(1800, 2199).all()
    assert top.between(4000, 40_000).all()
    assert max(gap.value_counts(normalize=True).max(), top.value_counts(normalize=True).max()) < 0.1
    assert any("fallback" in what for _, what in imputed._completed.run.chains[0].events)
    assert plain(imputed[0]).band.isna().sum() == pd.isna(band).sum()


def test_a_known_total_is_split_within_the_brackets_of_its_parts(incomes, rng):
    frame = incomes.assign(rent=rng.integers(100, 900, N)).eval("sum = pay + rent")
    frame = frame.assign(low=frame.rent.where(ROWS < 20) // 5 * 5).eval("high = low + 5")
    frame[["pay", "rent"]] = frame[["pay", "rent"]].where(pd.Series(ROWS >= 20), axis=0)
    brackets = {"rent": dfi.Brackets(lower="low", upper="high")}
    for each in completed(frame, m=1, brackets=brackets, derived={"sum": "pay + rent"}):
        assert (each.pay + each.rent == frame["sum"]).all()
        assert each.rent[:20].between(frame.low[:20], frame.high[:20], "left").all()


def test_top_codes_are_kept_unless_declared_censored(incomes, flavour):
    frame = incomes.assign(pay=incomes.pay.clip(upper=2500))
    top = frame.pay == 2500
    assert (completed(flavour(frame), m=1)[0].pay[top] == 2500).all()
    drawn = pd.concat(each.pay[top] for each in completed(flavour(frame), censored={"pay": 2500}))
    assert drawn.min() >= 2500
    assert drawn.mean() == pytest.approx(incomes.pay[top].mean(), rel=0.1)


def test_a_bound_on_a_missing_column_holds(rng, flavour):
    age = rng.integers(16, 40, N)
    frame = pd.DataFrame({"age": age, "first_job": rng.integers(14, age + 1)})
    frame = frame.mask(rng.random((N, 2)) < 0.3)
    for each in completed(flavour(frame), bounds={"first_job": (14, "age")}):
        assert each.first_job.between(14, each.age).all()
    frame.loc[5] = [12, np.nan]
    with pytest.raises(dfi.DataError, match=r"No value of 'first_job'.*row 5"):
        completed(flavour(frame), bounds={"first_job": (14, "age")})
    with pytest.raises(dfi.SchemaError, match="nothing lies between"):
        dfi.Schema(bounds={"age": (14, 12)})


def test_derived_columns_follow_their_inputs_and_do_not_predict_them(rng, flavour):
    inputs = pd.DataFrame({"kg": rng.normal(80, 12, N), "m": rng.normal(1.75, 0.1, N)})
    inputs = inputs.mask(rng.random((N, 2)) < 0.2)
    frame = inputs.assign(bmi=inputs.kg / inputs.m**2)[["bmi", "kg", "m"]]
    derived = {"size": "'large' if bmi >= 30 else 'other'", "bmi": "kg / m ** 2"}
    imputed = flavour(frame).mi.declare(derived=derived).impute(m=2, seed=1, n_jobs=1)
    for each in map(plain, imputed):
        np.testing.assert_allclose(each.bmi, each.kg / each.m**2)
        assert ((each["size"] == "large") == (each.bmi >= 30)).all()
    assert imputed._completed.run.predictors["kg"] == ["m"]


def test_skip_values_depend_on_the_reason(flavour):
    frame = pd.DataFrame({"wave": ROWS % 3, "account": ROWS % 2 == 0, "balance": ROWS + 1.0})
    frame["balance"] = frame.balance.where(frame.account & (frame.wave > 0) & (ROWS > 20))
    [each] = completed(
        flavour(frame),
        m=1,
        filters={"balance": "account and wave > 0"},
        skip_values={"balance": {"not account": 0}},
        derived={"assets": "total(balance, wave)"},
    )
    assert ((each.balance == 0) == ~frame.account).all()
    assert (each.balance.isna() == (frame.account & (frame.wave == 0))).all()
    assert (each.assets == each.balance.fillna(0) + each.wave).all()


def test_a_skip_code_stands_unless_its_steering_answer_is_missing(jobs, flavour):
    own_skip = np.flatnonzero(jobs.pay.notna())[:5]
    jobs["pay"] = jobs.pay.fillna(-99).mask(np.isin(ROWS, own_skip), -99)
    for frame in completed(flavour(jobs), filters=JOBS, skip_codes=[-99]):
        assert frame.pay[own_skip].isna().all()
        assert (frame.pay[:60].notna() == (frame.second[:60] == "yes")).all()
        assert frame.pay.min() >= 100


def test_flags_tell_skips_from_nonresponse(incomes, flavour):
    flag = np.array(["A", "C", "D", "T"])[ROWS % 4]
    frame = incomes.assign(flag=flag, pay=incomes.pay.where(ROWS % 4 > 1))
    for each in completed(flavour(frame), flags=dfi.Flags({"pay": "flag"})):
        assert (each.pay.isna() == (flag == "A")).all()


def test_ranges_of_codes(incomes, flavour):
    frame = incomes.assign(pay=incomes.pay.mask(ROWS < 9, -ROWS - 1).mask(ROWS > 290, 99_998))
    [each] = completed(flavour(frame), m=1, missing_codes={"pay": [(None, -1), (99_990, None)]})
    assert each.pay.between(1, 9999).all()
    assert each.pay[9:290].equals(incomes.pay[9:290].astype(each.pay.dtype))


def test_a_module_is_asked_in_some_waves_only(incomes, flavour):
    frame = incomes.assign(wave=ROWS % 3 + 1, rent=ROWS % 17)
    frame[["pay", "rent"]] = frame[["pay", "rent"]].where((frame.wave != 2) & (ROWS > 30), axis=0)
    [each] = completed(flavour(frame), m=1, filters={("pay", "rent"): "wave in [1, 3]"})
    assert each[["pay", "rent"]].isna().eq(frame.wave == 2, axis=0).all(axis=None)


def test_pandera_finds_an_empty_cell_in_a_completed_frame(jobs, flavour):
    frame = flavour(jobs.assign(second=jobs.second.mask(ROWS > 280)))
    library = "pandas" if isinstance(frame, pd.DataFrame) else "polars"
    schema = dfi.Schema(filters=JOBS)
    schema.to_pandera(library).validate(frame)
    with pytest.raises(pandera.errors.SchemaError, match="'second' is empty"):
        schema.to_pandera(library, completed=True).validate(frame)


def test_the_life_course_survey_has_its_shape_and_imputes_cleanly():
    survey = dfi.datasets.life_course_survey(400)
    schema, frame = survey.schema, survey.data
    assert frame.shape[1] == 213
    assert len(schema._declarations.with_ancestors(["job_bonus"])) - 1 == 5
    assert frame.job_band.notna().any()
    names = [name for name in frame if name.startswith(("age", "job_")) and name != "job_band"]
    imputed = survey.impute(m=1, seed=1, iterations=1, columns=names)
    assert violations(schema, frame, imputed[0], names) == []
    truth = dfi.datasets.life_course_survey(400, complete=True).data
    assert truth.job_income[frame.job_income.notna()].equals(frame.job_income.dropna())


def test_a_total_may_be_reached_only_by_closing_a_filter(rng):
    first = rng.integers(0, 100, 60).astype(float)
    frame = pd.DataFrame({"first": first, "second": np.where(first >= 20, 30 + first, np.nan)})
    frame["both"] = frame.sum(axis=1)
    frame.loc[0] = [np.nan, np.nan, 5.0]
    declared = {"filters": {"second": "first >= 20"}, "derived": {"both": "total(first, second)"}}
    [each] = completed(frame, m=1, bounds={"second": (0, None)}, **declared)
    assert each["first"][0] == 5
