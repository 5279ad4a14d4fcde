"""Delete answers, and with them whatever would give them away."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from df_impute._arrays.array_types import Mask
from df_impute._arrays.columns import Column
from df_impute._schema.questionnaire import Questionnaire
from df_impute._schema.three_valued_logic import NO, UNKNOWN, YES, number, truth


def with_follow_ups(questionnaire: Questionnaire, deleted: Mapping[str, Mask]) -> dict[str, Mask]:
    """These cells, their brackets and flags, and the cells that they steered or computed.

    A follow-up stays where the other answers still settle its filter. Elsewhere even its skip code
    goes, as that too tells what the deleted answer was.
    """
    before = questionnaire.known
    after = dict(before)  # what is known once the cells are gone
    gone = dict(deleted)
    schema = questionnaire.schema

    def forget(name: str) -> None:
        after[name] = before[name]._replace(
            values=np.where(gone[name], np.nan, before[name].values),
            unanswered=np.where(gone[name], YES, before[name].unanswered),
        )

    for name in deleted:
        forget(name)
    for name in questionnaire.descendants(deleted):
        touched = np.logical_or.reduce([gone[n] for n in schema.parents[name] if n in gone])
        unsettled = np.zeros_like(touched)
        asked = before[name].asked

        # Its filter can no longer be decided.
        condition = questionnaire.filters.get(name)
        if condition is not None:
            now = truth(condition, after)
            unsettled = touched & ((now == UNKNOWN) | (now != truth(condition, before)))
            asked = np.where(unsettled, now, asked)
        # Its skip value would tell the reason for the skip.
        for reason, _ in questionnaire.skip_values.get(name, ()):
            if reason is not None:
                unsettled |= (asked == NO) & (truth(reason, after) != truth(reason, before))
        # It can no longer be computed.
        if name in questionnaire.formulas:
            computed = number(questionnaire.formulas[name], after)
            unsettled |= touched & (asked != NO) & np.isnan(computed.values)

        gone[name] = unsettled | gone.get(name, False)
        forget(name)
        after[name] = after[name]._replace(asked=asked)
    for name, rows in list(gone.items()):
        for companion in schema.companions.get(name, ()):
            gone[companion] = rows | gone.get(companion, False)
    return gone


def without(questionnaire: Questionnaire, deleted: Mapping[str, Mask]) -> Questionnaire:
    """The questionnaire as it would be had these answers never been given."""
    table = questionnaire.table
    gone = with_follow_ups(questionnaire, deleted)
    blanked = {name: _blank(table[name], rows) for name, rows in gone.items() if name in table}
    return Questionnaire(questionnaire.schema, table | blanked)


def _blank(column: Column, rows: Mask) -> Column:
    return replace(
        column,
        values=np.where(rows, np.nan, column.values),
        skipped=column.skipped & ~rows,
        low=None if column.low is None else np.where(rows, -np.inf, column.low),
        high=None if column.high is None else np.where(rows, np.inf, column.high),
    )
