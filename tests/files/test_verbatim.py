"""A file from 0.2.0 keeps its frames and its numbers, though its data would be refused today."""

import json
from pathlib import Path

import pytest

import df_impute as dfi

FILE = Path(__file__).parent / "saved" / "format_1_verbatim.dfi"
EXPECTED = json.loads(FILE.with_suffix(".json").read_text())


def test_it_opens_whole_also_after_saving_again(tmp_path):
    dfi.load(FILE).save(tmp_path / "again.dfi")
    for path in (FILE, tmp_path / "again.dfi"):
        assert [frame.to_csv(lineterminator="\n") for frame in dfi.load(path)] == EXPECTED["frames"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_its_estimates_stand_with_warnings(library):
    with pytest.warns(dfi.ImputationWarning) as caught:
        mean = dfi.load(FILE, library=library).mean("bmi").to_frame()
    assert [mean["estimate"][0], mean["std_error"][0]] == pytest.approx(EXPECTED["mean"])
    said = " ".join(str(warning.message) for warning in caught)
    assert "'bmi' holds -9" in said
    assert "'school'" in said


def test_its_schema_reads_new_data_as_today():
    imputed = dfi.load(FILE)
    with pytest.raises(dfi.DataError, match=r"filter .* is closed"):
        dfi.Survey(imputed[0], imputed.schema)
