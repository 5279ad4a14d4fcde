"""Which products and curves the draws of a run can have kept."""

from typing import TypedDict


class PlanRecord(TypedDict):
    """What one plan did for the terms of regressions, in plain values."""

    terms: dict[str, list[list[str]]]
    tested: list[str]
