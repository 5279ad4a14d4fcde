"""Find follow-up questions whose filter was not declared.

A questionnaire skips the follow-up both after "no" and after "don't know". Among the donors its
skip code then means "no", and as a predictor it would turn every "don't know" into "no" too.
"""

import numpy as np

from df_impute._arrays.array_types import Ints, Mask
from df_impute._imputation import tuning
from df_impute._imputation.methods.task import Target
from df_impute._schema.questionnaire import Questionnaire


def undeclared_follow_ups(target: Target, questionnaire: Questionnaire) -> list[str]:
    """The columns that are skipped both after some answers to `target` and where it is missing."""
    recipients = np.flatnonzero(target.column.missing)
    donors = np.flatnonzero(target.teaches)
    if not len(recipients) or not len(donors):
        return []
    found = []
    for name in questionnaire.with_skip_codes:
        column = questionnaire.table[name]
        if name == target.column.name or name in questionnaire.followers(target.column.name):
            continue
        answered = column.answered
        if answered[recipients].mean() >= tuning.RARELY_ANSWERED * answered[donors].mean():
            continue
        answers = target.binning.bins(target.seen)
        if _some_answer_closes(answers, asked=~column.skipped[donors]):
            found.append(name)
    return found


def _some_answer_closes(answers: Ints, asked: Mask) -> bool:
    """Whether there is an answer after which the follow-up was not asked. Both are (donors,)."""
    expected = np.bincount(answers) * asked.mean()
    found = np.bincount(answers, asked)
    closes = (expected >= tuning.EXPECTED_ASKED) & (found <= tuning.STRAY_SHARE * expected)
    return bool(closes.any())
