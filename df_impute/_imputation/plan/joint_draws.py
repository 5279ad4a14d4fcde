"""Decide which columns are drawn together as the parts of a total, and from what."""

from collections.abc import Mapping

import numpy as np

from df_impute._imputation.chain.guard import Guard
from df_impute._imputation.chain.joint_parts import JointParts
from df_impute._imputation.methods.task import Target
from df_impute._imputation.plan.linked_columns import Links
from df_impute._imputation.plan.totals import (
    Total,
    check_not_summed_over_holes,
    declared_totals,
    dummy_sets,
)
from df_impute._imputation.request import Request
from df_impute._schema.three_valued_logic import UNKNOWN


def plan_joint_draws(
    request: Request, links: Links, targets: Mapping[str, Target]
) -> dict[str, JointParts]:
    """For each part of a known total, what draws it together with the others."""
    questionnaire = links.questionnaire
    layout = links.layout
    totals = list(declared_totals(questionnaire))
    for total in totals:
        check_not_summed_over_holes(total, questionnaire.table[str(total.name)].decimals)
    if layout.by_default:
        totals += dummy_sets([layout.table[name] for name in layout.place], layout.teaches)

    found: dict[str, JointParts] = {}

    def can_join(name: str, total: Total) -> bool:
        if name not in targets or name in found or layout.unit_of(name):
            return False
        # Only the default looks for dummies, and a method of the user's own is always called.
        method = request.method_for(name)
        return bool(method == "auto") if total.name is None else isinstance(method, str)

    for total in totals:
        drawn = [part.column.name for part in total.parts if part.column.missing.any()]
        if drawn and all(can_join(name, total) for name in drawn):
            found |= dict.fromkeys(drawn, _joint(total, drawn, links, targets[drawn[0]]))
    return found


def _joint(total: Total, drawn: list[str], links: Links, target: Target) -> JointParts:
    """The rows, predictors and guards of one total. `drawn` names its parts that have holes."""
    questionnaire = links.questionnaire
    layout = links.layout
    has_holes = np.any([part.column.missing for part in total.parts], axis=0)
    # Where a filter is still open, it is not known which parts there are.
    is_open = np.any([questionnaire.known[name].asked == UNKNOWN for name in total.names], axis=0)
    rows = np.flatnonzero(has_holes & ~is_open & ~np.isnan(total.sums))

    # The total is observed in these rows, so it gives no draw away and may predict.
    hidden = {*total.names, *questionnaire.descendants(total.names)} - {total.name}
    allowed = set.intersection(*map(layout.allowed_predictors, drawn))
    usable = layout.mask(allowed - hidden)
    for name in drawn:
        usable |= layout.context_of(name)
    predictors = layout.predictors(usable & ~layout.redundant)

    guards = [Guard(questionnaire, name, rows, total.names) for name in total.names]
    teaches = layout.teaching(np.ones(len(has_holes), dtype=bool))
    pairs = [pair for name in drawn for pair in links.never_meet.get(name, ())]
    pairs = [pair for pair in pairs if total.name and pair.second.name in total.names]
    return JointParts(total, rows, target, predictors, guards, teaches, pairs)
