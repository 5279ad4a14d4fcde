"""Missing-indicator regression on awkward data, under a design, and in each frame library."""

import numpy as np
import pandas as pd
import pytest
from missing_indicator.test_indicator import doubt, sample

import df_impute as dfi

from_frames = dfi.MultiplyImputed.from_frames


def test_every_library_gives_the_same_tables(flavour):
    filled, original, _ = sample("poisson")
    result = doubt(flavour(filled), flavour(original), "poisson")
    expected = doubt(filled, original, "poisson")
    assert type(result.table()) is type(result.patterns()) is type(flavour(filled))
    assert list(result.table()["aic"]) == pytest.approx(expected.table().aic)


def test_flags_stand_in_for_the_original():
    filled, original, _ = sample("gaussian")
    marked = filled.assign(fa=original.a.isna(), fb=np.where(original.b.isna(), 7, 3))
    imputed = from_frames(marked)
    result = imputed.missing_indicator("y ~ a + b", flags={"a": "fa", "b": "fb == 7"})
    pd.testing.assert_frame_equal(result.table(), doubt(filled, original).table())
    with pytest.raises(dfi.DataError, match="original="):
        imputed.missing_indicator("y ~ a + b")
    with pytest.raises(dfi.DataError, match="write a condition"):
        imputed.missing_indicator("y ~ a + b", flags={"b": "fb"})
    with pytest.raises(dfi.SchemaError, match="no column 'aa'"):
        imputed.missing_indicator("y ~ a + b", flags={"aa": "fa"})


def test_a_derived_covariate_is_imputed_where_its_input_is():
    survey = sample("gaussian")[1].mi.declare(derived={"twice": "2 * a"})
    imputed = survey.impute(m=2, seed=1)
    for each in imputed, from_frames(imputed, survey.schema, original=survey.data):
        patterns = each.missing_indicator("y ~ twice").patterns()
        assert patterns.n.tolist() == [survey.data.a.count(), survey.data.a.isna().sum()]


def test_rows_with_an_imputed_outcome_are_left_out():
    filled, original, _ = sample("gaussian")
    result = doubt(filled, original.assign(y=original.y.mask(original.index < 50)))
    pd.testing.assert_frame_equal(result.table(), doubt(filled[50:], original[50:]).table())
    assert "50 rows whose outcome was imputed" in repr(result)


def test_domains_equal_separate_analyses():
    filled, original = (f.assign(g=["p", "q"] * 300) for f in sample("poisson")[:2])
    both = doubt(filled, original, "poisson", by="g")
    alone = doubt(filled, original, "poisson", where="g == 'q'")
    for part in "table", "patterns":
        own = getattr(both, part)().query("g == 'q'").drop(columns="g").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, getattr(alone, part)())


def test_an_imputed_condition_is_part_of_the_pattern():
    filled, original, _ = sample("gaussian")
    result = doubt(filled, original, formula="y ~ a", where="b > 0")
    assert result.patterns().n[0] == len(original.dropna().query("b > 0"))


def test_an_offset_is_used_in_every_model():
    filled, original = (f.assign(t=0.5) for f in sample("poisson")[:2])
    plain, shifted = (doubt(filled, original, "poisson", offset=t).table() for t in (None, "t"))
    assert (plain.aic - shifted.aic).tolist() == pytest.approx([0.5, 0, 0], abs=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "ordered_probit"])
def test_units_do_not_matter(family):
    filled, original, _ = sample(family)
    moved = (frame.assign(a=1e6 + 1e3 * frame.a, b=frame.b / 1e6) for frame in (filled, original))
    ours, expected = (
        doubt(*frames, family).table().set_index("term").aic
        for frames in (moved, (filled, original))
    )
    assert [ours.a * 1e3, ours.b / 1e6] == pytest.approx([expected.a, expected.b], rel=1e-6)


@pytest.mark.parametrize("family", ["logit", "poisson", "ordered_logit", "multinomial"])
def test_rare_patterns_are_merged_and_separation_is_reported(family):
    full = sample(family)[0]
    rare = full.index[full.y == 0][:3]
    original = full.assign(a=full.a.mask(full.index.isin(rare[:2])), b=full.b.drop(rare[1:]))
    with pytest.warns(dfi.ImputationWarning, match="rare patterns.*predicted perfectly"):
        result = doubt(full, original, family)
    assert result.patterns().pattern.tolist() == ["(complete)", "(rare patterns)"]
    assert result.patterns().n.tolist() == [597, 3]
    assert np.isfinite(result.table().aic_se).all()


def test_a_design_allows_the_two_ends_and_refuses_the_averages():
    rng = np.random.default_rng(0)
    design = {"w": rng.uniform(1, 5, 600), "psu": np.arange(600) // 6, "g": ["p", "q"] * 300}
    original = sample("gaussian")[1].assign(**design)
    imputed = original.mi.declare(weights="w", psu="psu").impute(m=5, exclude=["y"], seed=1)
    with pytest.raises(dfi.DataError, match="ignore_design=True"):
        imputed.missing_indicator("y ~ a + b")
    result = imputed.missing_indicator("y ~ a + b", criterion="fill_in", by="g")
    expected = imputed.regress("y ~ a + b", by="g")
    assert result.pooled.covariance == pytest.approx(expected.pooled.covariance)
    result = imputed.missing_indicator("y ~ a + b", criterion="complete")
    complete = imputed.pipe(lambda d: d[original.notna().all(axis=1)]).regress("y ~ a + b")
    pd.testing.assert_frame_equal(result.to_frame(), complete.to_frame())
    assert result.delta_test.p_value < 0.01
    assert "bic" not in result.table()
    assert "design is ignored" in repr(imputed.missing_indicator("y ~ a", ignore_design=True))


def test_one_delta_under_a_design_gets_its_t_test():
    filled, original = (f.assign(psu=np.arange(600) % 6) for f in sample("gaussian")[:2])
    imputed = from_frames(filled, original=original, psu="psu")
    result = imputed.missing_indicator("y ~ 0 + a", criterion="complete")
    assert result.delta_test.p_value == pytest.approx(result.deltas.to_frame().p_value.item())


def test_complete_cases_that_cannot_carry_the_model_are_refused():
    filled, original, _ = sample("gaussian")
    with pytest.raises(dfi.DataError, match="The 2 complete cases are too few"):
        doubt(filled, filled.assign(a=filled.a[:2]))
    frames = (f.assign(c=original.a.isna() * 1) for f in (filled, original))
    with pytest.raises(dfi.DataError, match="no estimate of 'c'"):
        doubt(*frames, formula="y ~ a + c")
    with pytest.raises(dfi.DataError, match="nothing to doubt"):
        doubt(filled, filled)
    with pytest.raises(dfi.DataError, match="fitted exactly"):
        doubt(filled, filled.assign(a=filled.a[2:]), variance="pattern")


@pytest.mark.parametrize(
    "options",
    [
        {"criterion": "bicc"},
        {"criterion": "wals", "family": "poisson"},
        {"criterion": "wals", "select": True},
        {"variance": "own"},
        {"min_rows": 0},
        {"max_models": 0.5},
        {"df": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match="|".join(options)):
        doubt(*sample("poisson")[:2], **options)


def test_ratios_are_those_of_the_chosen_criterion():
    result = doubt(*sample("ordered_logit")[:2], "ordered_logit", criterion="aic")
    assert result.exp().to_frame().estimate.tolist() == pytest.approx(
        np.exp(result.table().aic[:2])
    )
    assert "Exponentiated" in repr(result.exp())


def test_names_are_escaped_in_html():
    frames = (f.rename(columns={"a": "<i>"}) for f in sample("gaussian")[:2])
    page = doubt(*frames, formula="y ~ `<i>` + b", select=True)._repr_html_()
    assert "&lt;i&gt;" in page
    assert "<i>" not in page
