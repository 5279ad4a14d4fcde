"""The audit, on frames in which the faults were planted."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi
from df_impute._display import figure_style

ROWS, HOLES = 600, 100


@pytest.fixture
def full():
    rng = np.random.default_rng(0)
    division = rng.integers(4, size=ROWS)
    return pd.DataFrame(
        {
            "region": np.array(["east", "west"])[division // 2],
            "division": np.array(["atlantic", "lakes", "mountain", "pacific"])[division],
            "debt": rng.uniform(0, 1000, ROWS),
            "w": rng.uniform(1, 3, ROWS),
        }
    )


def supplied(full, changed, convert=pd.DataFrame, **declarations):
    """The true values as one imputation, and `changed` as another."""
    original = full.copy()
    original.loc[: HOLES - 1, ["division", "debt"]] = None
    frames = [convert(full), convert(changed)]
    return dfi.MultiplyImputed.from_frames(frames, original=convert(original), **declarations)


def table(imputed):
    return pd.DataFrame(imputed.diagnostics().to_frame().to_dict()).set_index("column")


def test_the_true_values_need_no_attention(full):
    imputed = supplied(full, full)
    assert repr(imputed.diagnostics()).splitlines()[1].endswith("nothing that needs attention.")
    debt = table(imputed).loc["debt"]
    assert debt.donors == ROWS - HOLES
    assert (debt.observed_min, debt.observed_max) == (
        full.debt[HOLES:].min(),
        full.debt[HOLES:].max(),
    )
    assert (debt.imputed_min, debt.imputed_max) == (
        full.debt[:HOLES].min(),
        full.debt[:HOLES].max(),
    )


def test_a_wild_cell_is_named_and_comes_first(full):
    changed = full.copy()
    changed.loc[7, "debt"] = 58e6
    imputed = supplied(full, changed, weights="w")
    found = table(imputed)
    assert found.index[0] == "debt"
    assert found.attention["debt"] == "moves the mean, out of range"
    assert "58,000,000 in row 7 of imputed[1]" in repr(imputed.diagnostics())

    typical = changed.copy()
    typical.loc[7, "debt"] = np.average(full.debt[HOLES:], weights=full.w[HOLES:])
    shift = np.average(changed.debt - typical.debt, weights=full.w)
    std_error = supplied(full, full, weights="w").mean("debt").to_frame().std_error.item()
    assert found.pull["debt"] == pytest.approx(shift / std_error, rel=0.05)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wild_cells_do_not_hide_each_other(full):
    changed = full.copy()
    changed.loc[:20, "debt"] = 1e304
    assert "moves the mean" in table(supplied(full, changed)).attention["debt"]


def test_an_ordinary_value_can_move_a_mean_by_its_weight(full):
    full.loc[3, ["debt", "w"]] = 990, 200
    assert table(supplied(full, full, weights="w")).attention["debt"] == "moves the mean"
    assert table(supplied(full, full)).attention["debt"] == ""


def test_a_negative_draw_of_a_positive_amount_is_out_of_range(full):
    changed = full.copy()
    changed.loc[0, "debt"] = -5
    assert table(supplied(full, changed)).attention["debt"] == "out of range"
    changed.loc[0, "debt"] = 1005
    assert table(supplied(full, changed)).attention["debt"] == ""


def test_a_cell_that_its_bracket_placed_is_not_out_of_range():
    frame = pd.DataFrame({"y": [*range(200), None], "band": [None] * 200 + ["top"]})
    survey = frame.mi.declare(brackets={"y": dfi.Brackets("band", {"top": (400, 410)})})
    found = table(survey.impute(m=2, seed=1)).loc["y"]
    assert found.imputed_min >= 400
    assert found.attention == ""


def test_pairs_that_never_meet_are_counted(full, convert):
    changed = full.copy()
    moved = (full.index < HOLES) & (full.region == "east")
    changed.loc[moved, "division"] = "pacific"
    imputed = supplied(full, changed, convert)
    assert "'pacific' where region is 'east'" in repr(imputed.diagnostics())
    assert table(supplied(full, changed)).unseen["division"] == moved.sum() / 2


def test_a_level_that_nobody_gave_is_named(full):
    changed = full.copy()
    changed.loc[0, "division"] = "<b>moon"
    checks = supplied(full, changed).diagnostics()
    assert "nobody answered '<b>moon'" in repr(checks)
    assert "<b>" not in checks._repr_html_()


def test_a_value_that_a_group_shares_is_one_donor():
    rng = np.random.default_rng(0)
    school = np.arange(400) // 20
    size = np.where(school < 3, np.nan, rng.normal(size=20)[school])
    frame = pd.DataFrame({"school": school, "size": size, "x": rng.normal(size=400)})
    found = table(frame.mi.declare(group="school").impute(m=2, seed=1)).loc["size"]
    assert (found.observed, found.donors) == (340, 17)
    assert "few donors" in found.attention


def test_a_method_of_ones_own_is_audited_also_after_loading(full, tmp_path, monkeypatch):
    monkeypatch.setattr(figure_style, "find_spec", lambda name: None)
    full.loc[0, "debt"] = None
    imputed = full.mi.impute(
        m=2, seed=1, method=lambda task: lambda cells: np.full(len(cells), 1e6)
    )
    imputed.save(tmp_path / "wild.dfi")
    for each in (imputed, dfi.load(tmp_path / "wild.dfi")):
        assert "1,000,000 in row 0" in repr(each.diagnostics())
        assert "1,000,000 in row 0" in each.report().html


def test_a_wide_frame_prints_briefly():
    rng = np.random.default_rng(0)
    full = pd.DataFrame(rng.normal(size=(60, 120))).add_prefix("x")
    original = full.mask(rng.random(full.shape) < 0.2)
    checks = dfi.MultiplyImputed.from_frames([original.fillna(50)], original=original).diagnostics()
    assert len(repr(checks).splitlines()) < 45
    assert len(checks.to_frame()) == 120


@pytest.mark.filterwarnings("ignore::df_impute.ImputationWarning")
def test_separate_models_count_the_donors_of_the_thinnest_group(full):
    full["arm"] = np.where(full.index < 40, "small", "large")
    full.loc[25:60, "debt"] = None
    assert table(full.mi.impute(m=2, seed=1, by="arm")).donors["debt"] == 25
    assert table(full.mi.impute(m=2, seed=1)).donors["debt"] == ROWS - 36
