"""Every name that a user is offered is in the manual, or has help of its own."""

import re
from pathlib import Path

import pytest

import df_impute as dfi

MANUAL = "".join(p.read_text("utf-8") for p in (Path(__file__).parents[1] / "docs").glob("*.md"))
SURVEY = dfi.datasets.household_survey(200)
OFFERED = {
    "dfi": lambda: dfi,
    "Survey": lambda: SURVEY,
    "Schema": lambda: SURVEY.schema,
    "MultiplyImputed": lambda: SURVEY.impute(m=2, seed=1),
    "Estimates": lambda: SURVEY.impute(m=2, seed=1).mean("age"),
}


@pytest.mark.parametrize("name", OFFERED)
def test_offered_names_are_documented(name):
    owner = OFFERED[name]()
    text = MANUAL + type(owner).__doc__
    offered = [each for each in dir(owner) if not each.startswith("_")]
    assert all(hasattr(owner, each) for each in offered)
    assert not [each for each in offered if not re.search(rf"[`.]{each}\b|{each}( :|=)", text)]
