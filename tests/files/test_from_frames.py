"""Imputations that an agency supplies, and the long form."""

import numpy as np
import pandas as pd
import pytest

import df_impute as dfi

from_frames = dfi.MultiplyImputed.from_frames


@pytest.fixture
def original(frames):
    return frames[0].where(np.all([frame == frames[0] for frame in frames], axis=0))


def test_it_is_a_sequence_of_private_frames(frames, plain):
    assert len(plain) == len(list(plain)) == 4
    pd.testing.assert_frame_equal(plain[-1], frames[3])
    pd.testing.assert_frame_equal(plain[1:][0], frames[1])
    mean = frames[0].y.mean()
    frames[0]["y"] = 0
    plain.pipe(lambda d: d.pop("y").to_frame())
    assert plain[0].y.mean() == mean
    with pytest.raises(IndexError, match="4 imputations"):
        plain[4]


def test_rows_are_matched_by_key(frames, original, convert):
    shuffled = [convert(f.sample(frac=1, random_state=i)) for i, f in enumerate(frames)]
    for matching in [{"key": "row"}, {"key": ["person", "wave"]}, {"ids": ["row"]}]:
        imputed = from_frames(shuffled, original=convert(original), **matching)
        assert list(imputed[2]["y"]) == list(frames[2].y)


def test_without_a_key_the_pandas_index_matches_rows(frames):
    pd.testing.assert_frame_equal(from_frames([frames[0], frames[1][::-1]])[1], frames[1])


@pytest.mark.parametrize(("name", "value"), [("y", 99.0), ("kind", "d"), ("y", np.nan)])
def test_a_changed_observed_cell_is_refused(frames, original, convert, name, value):
    row = original[name].last_valid_index()
    frames[2].loc[row, name] = value
    with pytest.raises(dfi.DataError, match=f"'{name}' differ between frame 2 .* rows {row}"):
        from_frames([convert(frame) for frame in frames], original=convert(original))


def test_codes_in_the_original_are_holes_once_declared(frames, original):
    coded = original.fillna({"y": -9})
    with pytest.raises(dfi.DataError, match="missing_codes="):
        from_frames(frames, original=coded)
    assert len(from_frames(frames, original=coded, missing_codes={"y": [-9]})) == 4


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d[1:], "has the rows 0"),
        (lambda d: d.assign(row=d.row // 2), "repeat in frame 1"),
        (lambda d: d.drop(columns="x"), "has the columns 'x'"),
        (lambda d: d.assign(psu=d.psu[::-1].to_numpy()), "'psu' differ"),
        (lambda d: d.assign(w=d.w.where(d.row > 0)), "In frame 1: .*'w' has no value in rows 0"),
        (lambda d: d[:0], "no rows"),
        (lambda d: d.to_numpy(), "Expected a pandas or polars"),
    ],
)
def test_frames_that_do_not_belong_together_are_refused(frames, change, message):
    with pytest.raises(dfi.DataError, match=message):
        from_frames([frames[0], change(frames[1])], key="row", weights="w", psu="psu")


def test_the_long_form_goes_there_and_back(frames, original, convert):
    imputed = from_frames([convert(frame) for frame in frames], original=convert(original))
    with pytest.raises(dfi.DataError, match="Pass another name as row="):
        imputed.to_long(row="x")
    long = imputed.to_long(original=True, row="line")
    assert list(long["imputation"])[::240] == [0, 1, 2, 3, 4]
    back = dfi.MultiplyImputed.from_long(long, key="line")
    assert len(back) == 4
    assert list(back[3]["kind"]) == list(frames[3].kind)


def test_complete_frames_numbered_from_zero_are_all_imputations(frames):
    long = pd.concat(frame.assign(imputation=i) for i, frame in enumerate(frames))
    assert len(dfi.MultiplyImputed.from_long(long)) == 4


def test_the_long_form_of_the_long_form_is_the_same(frames):
    long = from_frames([frame.drop(columns="row") for frame in frames]).to_long()
    pd.testing.assert_frame_equal(
        dfi.MultiplyImputed.from_long(long).to_long(), long, check_like=True
    )
