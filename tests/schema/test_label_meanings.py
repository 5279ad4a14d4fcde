"""The wordings with which agencies label a code for no answer."""

import pytest

from df_impute._schema.label_meanings import of_code, says_no_answer

MISSING = [
    "skipped on web", "Invalid skip", "Respondent skipped the question", "-9. Refused",
    "DK/Refused", "Don't know (VOL.)", "(VOL) Refused", "don\x92t know", "DK, NA", "Refusal",
    "Don\u2019t know/can't remember", "NOT STATED",
    "Unknown-not ascertained", "[-1] keine Angabe", "Weiß nicht", "k.A.", "Ne sait pas", "NS/NC",
    "No sabe / No contesta", "Não respondeu", "Non risponde", "Weet niet", "Missing data",
    "98: Prefer not to say", "Item non-response", ".d don't know", "Missing - refused",
]  # fmt: skip
SKIPPED = [
    "Not applicable", "IAP", "-1. Inapplicable", "VALID SKIP", "Legitimate skip", "NIU",
    "Not in universe (NIU)", "Not applicable, no partner", "Missing: not asked in this wave",
    "[-2] trifft nicht zu", "Sans objet", "No aplica", "Não se aplica", "n.v.t.",
    "N/A (not applicable)", "Item not applicable", "Enchaînement valide",
]  # fmt: skip
UNCLEAR = ["IAP,DK,NA,uncodeable", "Not asked or Missing", "NA", "N/A", "Skipped", "DK/NAP"]
ANSWERS = [
    "Refused treatment", "Skipped breakfast", "Missing teeth", "No", "None", "Not sure", "Napkin",
    "No opinion", "Other/don't know", "Not at all", "89 or older", "Don't know anyone there", "",
    "No response to treatment", "Trifft überhaupt nicht zu", "Unknown cause", "5",
]  # fmt: skip


@pytest.mark.parametrize(("meaning", "labels"), [("missing", MISSING), ("skipped", SKIPPED)])
def test_clear_labels(meaning, labels):
    assert [label for label in labels if not says_no_answer(label)] == []
    assert [label for label in labels if of_code(label) != (meaning, True)] == []


def test_unclear_labels():
    assert all(map(says_no_answer, UNCLEAR))
    doubted = [*UNCLEAR, "", "Proxy", "Other/don't know"]
    assert [label for label in doubted if of_code(label).is_clear] == []


def test_answers_that_only_sound_like_codes():
    assert list(filter(says_no_answer, ANSWERS)) == []
