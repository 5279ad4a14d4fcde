"""Which products and curves the draws of a run can have kept."""

from collections.abc import Sequence
from typing import TypedDict

from df_impute._imputation.run import Run


class PlanRecord(TypedDict):
    """What one plan did for the terms of regressions, in plain values."""

    terms: dict[str, list[list[str]]]
    tested: list[str]


def distinct_records(runs: Sequence[Run]) -> list[PlanRecord]:
    """The records of all plans behind some runs, each once."""
    records = [record for run in runs for record in run.settings.get("kept_terms", ())]
    return list({repr(record): record for record in records}.values())
